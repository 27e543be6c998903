"""The result of `discover_algebra` in four lines."""

from typing import Any

from lieflow.data.point_clouds import format_count
from lieflow.discovery.record import SymmetryRecord, Verdict


def format_algebra_summary(symmetry: SymmetryRecord) -> str:
    """Return the lines "Group:", "Verdict:", "Method:" and "Data:"."""
    return (
        f"Group:   {_format_group(symmetry)}\n"
        f"Verdict: {symmetry.verdict}: {_format_reason(symmetry)}\n"
        f"Method:  {_format_method(symmetry)}\n"
        f"Data:    {_format_data(symmetry)}"
    )


def _format_group(symmetry: SymmetryRecord) -> str:
    evidence, dimension = symmetry.evidence, len(symmetry.lie_algebra)
    text = f"{symmetry.group}, order {symmetry.order}"
    if dimension:
        shares = {entry["dimension"]: entry["share"] for entry in evidence["dimension_shares"]}
        others = [
            f", {other} in {share:.0%}" for other, share in shares.items() if other != dimension
        ]
        support = f"in {shares.get(dimension, 0):.0%} of resamples{''.join(others)}"
        text = f"{symmetry.group}, dimension {dimension} ({support})"
    if symmetry.axis is not None:
        text += f", axis ({', '.join(f'{x:z.3f}' for x in symmetry.axis)})"
    for test in evidence.get("tested", []):
        if test["verdict"] == Verdict.UNDETERMINED:
            text += f"; {_format_name(test)} is possible"
        elif test["verdict"] == Verdict.APPROXIMATE and test["dimension"] != dimension:
            text += f"; {_format_name(test)} is approximate"
        elif test["verdict"] == Verdict.EXACT and symmetry.verdict != Verdict.EXACT:
            text += f"; {_format_name(test)} is exact"
    if larger := evidence.get("beyond_hypothesis"):
        text += f"; within GL{len(symmetry.centre)}, {_format_name(larger)} is {larger['verdict']}"
    return text


def _format_name(test: dict[str, Any]) -> str:
    return test["group"] + (f" (dimension {test['dimension']})" if test["dimension"] else "")


def _format_reason(symmetry: SymmetryRecord) -> str:
    evidence = symmetry.evidence
    if symmetry.verdict == Verdict.EXACT:
        text = f"deviation at most {evidence['deviation_bound']:.1%}"
        text += " in the predicted part of the labels" * (symmetry.label_kind is not None)
        if planted := evidence["planted"]:
            text += f"; the test rejects a planted violation at {planted['sigmas']:.0f} sigma"
        return text
    if symmetry.verdict == Verdict.APPROXIMATE:
        return (
            f"off by {evidence['deviation']:.1%}, at {evidence['sigmas']:.0f} sigma; every other "
            f"generator changes the data at least {evidence['gap']:.1f} times as much"
        )
    return {
        "tests": "no generator and no rotation preserves the labels",
        "no_signal": "the labels cannot be predicted from the points, so they show no symmetry",
        "no_algebra": "no continuous symmetry stands out, and finite groups are not searched here",
        "low_power": "too few clouds to confirm a group",
    }[evidence["reason"]]


def _format_method(symmetry: SymmetryRecord) -> str:
    if symmetry.label_kind is None:
        return "null space of the derivatives of the distribution's moments"
    fraction = symmetry.evidence["explained_fraction"]
    text = "null space of a trained predictor's gradients"
    text += ", and a search over rotations" * symmetry.evidence.get("rotations_searched", False)
    labels = "labels" if symmetry.label_kind == "scalar" else f"{symmetry.label_kind} labels"
    return f"{text}; the predictor explains {fraction:.1%} of the variance of held-out {labels}"


def _format_data(symmetry: SymmetryRecord) -> str:
    evidence, size = symmetry.evidence, len(symmetry.centre)
    count = format_count(evidence["clouds"], "cloud")
    if evidence["clouds_used"] < evidence["clouds"]:
        count = f"{evidence['clouds_used']:,} of {count}"
    parts = [f"{count}, about the origin", f"searched {symmetry.hypothesis}"]
    if evidence["rank"] < size:
        parts.append(
            f"the points span {evidence['rank']} of {size} dimensions, and the group acts on those"
        )
    parts.append(f"read {evidence['description']}")
    if evidence["omitted"]:
        parts.append(f"not tested: {', '.join(evidence['omitted'])}")
    return "; ".join(parts)
