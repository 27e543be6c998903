"""The result in three lines. Keys that older files lack are read with `get`."""

from typing import Any

from lieflow.data.point_clouds import format_count
from lieflow.discovery import thresholds
from lieflow.discovery.record import SymmetryRecord, Verdict


def format_summary(symmetry: SymmetryRecord) -> str:
    """Return the lines "Group:", "Verdict:" and "Data:"."""
    return (
        f"Group:   {_format_group(symmetry)}\n"
        f"Verdict: {symmetry.verdict}: {_format_reason(symmetry)}\n"
        f"Data:    {_format_data(symmetry)}"
    )


def _format_group(symmetry: SymmetryRecord) -> str:
    text = f"{symmetry.group}, {f'order {symmetry.order}' if symmetry.order else 'continuous'}"
    if symmetry.axis is not None:
        text += f", axis ({', '.join(f'{x:z.3f}' for x in symmetry.axis)})"
    if symmetry.evidence.get("scattered"):
        text += ", of the orientations only: the clouds are scattered"
    if other := symmetry.evidence["runner_up"]:
        text += f"; {other['group']} is {other['verdict']}"
    return text


def _format_reason(symmetry: SymmetryRecord) -> str:
    evidence, verdict = symmetry.evidence, symmetry.verdict
    reason, planted = evidence.get("reason"), evidence.get("planted")
    clouds = format_count(evidence["clouds_used"], _get_unit(evidence))
    rounding = ""
    if reason == "rounding":
        rounding = f", to within rounding to {evidence['rounding_step']:.3g}"
    if evidence["closed"]:
        text = "every element maps the clouds onto each other"
        return text if verdict == Verdict.EXACT else f"{text}, but they are too few to test"
    if reason == "screw_motion":
        return "a screw motion relates the clouds: they are helical, and have no point group"
    if reason == "correlated_frames":
        return "the frames are correlated, and too few of them are independent"
    if planted:
        bound = f"deviation at most {evidence['deviation_bound']:.1%}"
        detected = f"{planted['rejected_count']} of {planted['replicate_count']}"
        text = f"{bound}{rounding}; the tests reject {detected} planted violations"
        if planted["invariant_shapes"]:
            text = f"{bound}{rounding}; each cloud has the group by itself"
        if verdict == Verdict.EXACT:
            return text
        return f"not rejected, but {_format_doubt(planted)}: {text}"
    if verdict == Verdict.EXACT:
        return f"no test rejects the group on {evidence['held_out']:,} held-out clouds"
    if verdict == Verdict.APPROXIMATE:
        text = f"off by {evidence['deviation']:.1%}, at {evidence['sigmas']:.0f} sigma on {clouds}"
        return f"{text}; rounding may be the cause" if rounding else text
    if verdict == Verdict.PARTIAL:
        return f"a cloud has {evidence['partial']['share']:.0%} of the other elements on average"
    if verdict == Verdict.NONE:
        return f"{clouds} reject every other group"
    if reason == "too_few_clouds":
        return f"no group maps the {clouds} onto each other, and they are not a sample to test"
    return f"too few clouds to choose among the groups: {evidence['clouds_used']:,}"


def _get_unit(evidence: dict[str, Any]) -> str:
    """Return "point" if each sample is a single point, else "cloud"."""
    is_single = evidence.get("input", {}).get("point_count") == evidence["clouds"]
    return "point" if is_single else "cloud"


def _format_doubt(planted: dict[str, Any]) -> str:
    """Name what keeps a group that is not rejected from being exact."""
    if planted.get("missed_energy_bound", 0) > thresholds.MAX_MISSED_ENERGY_BOUND:
        return "too few clouds to confirm its axis"
    is_open = planted.get("missing_pose_ratio", 0) > thresholds.MAX_MISSING_POSE_RATIO
    if is_open and not planted["invariant_shapes"]:
        return f"too few clouds of each shape to show that it has all {planted['pose_count']} poses"
    return "too few clouds"


def _format_data(symmetry: SymmetryRecord) -> str:
    evidence = symmetry.evidence
    count = format_count(evidence["clouds"], _get_unit(evidence))
    if evidence["clouds_used"] < evidence["clouds"]:
        count = f"{evidence['clouds_used']:,} of {count}"
    if evidence.get("thinned"):
        count += " (correlated frames, thinned)"
    order = "ordered" if evidence["ordered"] else "unordered"
    centre = "each about its own centre" if evidence["own_centres"] else "about a common centre"
    layout = centre if _get_unit(evidence) == "point" else f"{order}, {centre}"
    parts = [f"{count}, {layout}", f"searched {symmetry.hypothesis}"]
    if description := evidence.get("description"):
        parts.append(f"read {description}")
    if omitted := evidence.get("omitted"):
        parts.append(f"not tested: {', '.join(omitted)}")
    return "; ".join(parts)
