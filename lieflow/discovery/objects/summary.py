"""The point group of one object in three lines."""

from lieflow.data.point_clouds import format_count
from lieflow.discovery.record import SymmetryRecord, Verdict


def format_object_summary(symmetry: SymmetryRecord) -> str:
    """Return the lines "Group", "Verdict" and "Data"."""
    return "\n".join(
        [
            f"Group:   {_format_group(symmetry)}",
            f"Verdict: {symmetry.verdict}: {_format_reason(symmetry)}",
            f"Data:    {symmetry.evidence['description']}; searched {symmetry.hypothesis}",
        ]
    )


def _format_group(symmetry: SymmetryRecord) -> str:
    text = f"{symmetry.group}, {f'order {symmetry.order}' if symmetry.order else 'continuous'}"
    if symmetry.axis is not None:
        text += f", axis ({', '.join(f'{value:z.3f}' for value in symmetry.axis)})"
    if symmetry.looser_group:
        text += f"; {symmetry.looser_group} holds within {symmetry.looser_tolerance:.3g}"
    return text


def _format_reason(symmetry: SymmetryRecord) -> str:
    evidence = symmetry.evidence
    if symmetry.verdict == Verdict.NONE:
        text = "no other element maps the object onto itself"
    else:
        measure = "an RMSD of " * (evidence["deviation_measure"] == "rmsd")
        text = f"every element maps the object onto itself within {measure}{symmetry.tolerance:.3g}"
    if missing_count := evidence["missing_chains"]:
        text += f", but for {format_count(missing_count, 'missing chain')}"
    exact_names = [entry["group"] for entry in evidence["groups"][1:] if entry["exact"]]
    if exact_names and symmetry.verdict in (Verdict.APPROXIMATE, Verdict.PARTIAL):
        text += f"; {exact_names[-1]} is exact"
    if helix := evidence["helix"]:
        text += (
            f"; the chains are helical, with a rise of {helix['rise']:.3g} "
            f"and a twist of {helix['twist']:z.1f} degrees"
        )
    return text
