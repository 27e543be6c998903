"""The `evidence` of `symmetry.json`: how the verdict was reached, and what the figure shows."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import ndtri

from lieflow.data.point_clouds import PointClouds
from lieflow.discovery import thresholds
from lieflow.discovery.analysis import (
    Analysis,
    Problem,
    compute_median_radius,
    estimate_fixed_point,
    find_rows,
)
from lieflow.discovery.candidates.point_groups import get_point_group
from lieflow.discovery.inference.assessment import Assessment
from lieflow.discovery.inference.poses import (
    ANGLE_COUNT,
    estimate_poses,
    get_label_elements,
    get_multiplication_table,
)
from lieflow.discovery.inference.selection import Reason, Selection
from lieflow.discovery.inference.statistics import count_cells
from lieflow.discovery.inference.strata import subtract_stratum_means
from lieflow.discovery.preprocessing.normalization import estimate_centre
from lieflow.discovery.record import Verdict

MAX_LISTED_GROUP_COUNT = 8
ANGLE_BIN_COUNT = 72
MAX_HISTOGRAM_CLOUD_COUNT = 2000
MEASURES = ("sigmas", "p_value", "deviation", "displacement", "imbalance")


def collect_evidence(clouds: PointClouds, problem: Problem, analysis: Analysis) -> dict[str, Any]:
    """Return a dictionary that `json` can serialize. `docs/discovery.md` lists its keys."""
    selection, assessment = analysis.selection, analysis.selection.assessment
    used_count = len(assessment.features if assessment else analysis.features)
    evidence = {
        "clouds": len(clouds),
        "clouds_used": used_count,
        "held_out": len(analysis.features) // 2 if analysis.spectra else 0,
        "ordered": bool(analysis.ordered),
        "own_centres": analysis.coordinates.centre is None,
        "scattered": _are_positions_scattered(problem, analysis),
        "closed": selection.reason == Reason.CLOSURE,
        "reason": selection.reason.value,
        "sources": ["catalogue", *(spectrum.source for spectrum in analysis.spectra)],
        "source": selection.candidate.source,
        "resolution": thresholds.RESOLUTION,
        "threshold": round(_to_z_score(thresholds.SIGNIFICANCE_LEVEL), 2),
        "thinned": analysis.is_thinned,
        "rounding_step": problem.grid_step or None,
        "input": clouds.summarize(),
        "description": clouds.describe(),
        "omitted": list(problem.batch.omitted),
        **_summarize_tests(selection),
        "runner_up": None,
        "partial": None,
        "tested": _list_tested_groups(selection),
        "samples": _to_rotation_vectors(analysis.pair_elements),
        "turns": _compute_angle_histogram(problem, analysis),
    }
    if other := selection.runner_up:
        verdict = "possible" if other.verdict == Verdict.UNDETERMINED else other.verdict.value
        name = other.candidate.group.name
        evidence["runner_up"] = {"group": name, "verdict": verdict, **_summarize_tests(other)}
    if assessment and selection.verdict == Verdict.PARTIAL:
        evidence["partial"] = _list_partial_elements(assessment, analysis, clouds.dimension)
    return evidence


def _are_positions_scattered(problem: Problem, analysis: Analysis) -> bool:
    """Return whether the clouds lie at positions that their shapes and poses do not explain."""
    assessment, stretch = analysis.selection.assessment, analysis.coordinates.stretch
    if assessment is None or analysis.coordinates.centre is not None:
        return False
    centroids = problem.batch.centroids[find_rows(problem.batch, assessment.features)]
    shapes = assessment.strata.shapes
    centre = estimate_fixed_point(problem, analysis, assessment, estimate_centre(centroids), shapes)
    inverses = (assessment.candidate.frame @ assessment.poses.elements).mT @ np.linalg.inv(stretch)
    residuals = subtract_stratum_means(np.matvec(inverses, centroids - centre), shapes)
    radius = compute_median_radius(problem, analysis.coordinates)
    return bool(np.median(np.linalg.norm(residuals, axis=1)) > thresholds.MIN_SCATTER * radius)


def _summarize_tests(selection: Selection) -> dict[str, Any]:
    summary: dict[str, Any] = dict.fromkeys([*MEASURES, "p_values", "planted"])
    summary["deviation_bound"] = selection.closure_residual
    if (assessment := selection.assessment) is None:
        return summary
    imbalance = assessment.imbalance
    if assessment.harmonics and assessment.p_values["pose_harmonics"] < thresholds.MARGINAL_P_VALUE:
        # The sectors of the count tests miss a period that is finer than they are.
        divergence = 2 * float(assessment.harmonics[0].strengths.max())
        imbalance = max(imbalance, assessment.to_imbalance(divergence))
    summary |= {
        "sigmas": _to_z_score(assessment.p_value),
        "p_value": assessment.p_value,
        "deviation": max(assessment.displacement, imbalance),
        "displacement": assessment.displacement,
        "imbalance": imbalance,
        "p_values": {name: min(float(p), 1.0) for name, p in assessment.p_values.items()},
    }
    if power := selection.power:
        summary["deviation_bound"] = max(power.imbalance_bound, power.displacement_bound)
        summary["planted"] = {
            "pose_count": assessment.poses.label_count,
            "missing_pose_count": power.missing_pose_count,
            "replicate_count": thresholds.PLANTED_REPLICATE_COUNT,
            "rejected_count": power.rejected_count,
            "missing_pose_ratio": power.missing_pose_ratio,
            "missed_energy_bound": power.missed_energy_bound,
            "invariant_shapes": power.has_invariant_shapes,
            "imbalance_bound": power.imbalance_bound,
            "displacement_bound": power.displacement_bound,
        }
    return summary


def _list_tested_groups(selection: Selection) -> list[dict[str, Any]]:
    """Return the selected group and the larger ones that fit best, the largest first."""
    p_values = {}
    if selection.assessment:
        p_values[selection.candidate.group] = selection.assessment.p_value
    for candidate, p_value in selection.p_values.items():
        if (
            len(p_values) < MAX_LISTED_GROUP_COUNT
            and candidate.group.size > selection.candidate.group.size
        ):
            p_values.setdefault(candidate.group, p_value)
    groups = sorted(p_values, key=lambda group: group.size, reverse=True)
    return [{"group": group.name, "sigmas": _to_z_score(p_values[group])} for group in groups]


def _list_partial_elements(
    assessment: Assessment, analysis: Analysis, dimension: int
) -> dict[str, Any]:
    """Return, for each cloud, the elements that move it to a pose that its shape has."""
    poses, shapes = assessment.poses, assessment.strata.shapes
    elements = get_label_elements(assessment.candidate.group)
    table = get_multiplication_table(assessment.candidate.group)
    counts = count_cells(poses.labels, shapes, poses.label_count)
    has_element = counts[shapes[:, None], table.T[poses.labels]] > 0
    frame = analysis.coordinates.stretch @ assessment.candidate.frame
    order = assessment.features.indices.argsort()
    return {
        "elements": (frame @ elements @ np.linalg.inv(frame))[:, :dimension, :dimension].tolist(),
        "share": float(has_element[:, 1:].mean()),
        "clouds": assessment.features.indices[order].tolist(),
        "has": [np.flatnonzero(row).tolist() for row in has_element[order]],
    }


def _to_rotation_vectors(elements: np.ndarray) -> list[list[float]]:
    """Return the rotation vector of each element g, or of -g if g is a reflection."""
    rotations = elements * np.linalg.det(elements)[:, None, None]
    return Rotation.from_matrix(rotations).as_rotvec().round(3).tolist()


def _compute_angle_histogram(problem: Problem, analysis: Analysis) -> list[int] | None:
    """Return a histogram of the clouds' angles about the axis, relative to the commonest one."""
    candidate, features = analysis.selection.candidate, analysis.features
    if not (candidate.group.has_axis or problem.space.is_planar) or len(features) < 2:
        return None
    about_axis = replace(candidate, group=get_point_group("SO2"))
    bins = estimate_poses(about_axis, features[:MAX_HISTOGRAM_CLOUD_COUNT], problem.rng).angle_bins
    assert bins is not None
    # The offset within a bin keeps 1,024 angles from aliasing into the coarser bins.
    angles = bins - np.bincount(bins).argmax() + problem.rng.random(len(bins)) - 0.5
    coarse = np.rint(angles * ANGLE_BIN_COUNT / ANGLE_COUNT).astype(int) % ANGLE_BIN_COUNT
    return np.bincount(coarse, minlength=ANGLE_BIN_COUNT).tolist()


def _to_z_score(p_value: float) -> float:
    return max(float(-ndtri(p_value)), 0.0)
