"""Repeated tests, where rounding, correlated frames or a poor frame may explain a rejection."""

from dataclasses import replace

import numpy as np

from lieflow.discovery import thresholds
from lieflow.discovery.analysis import (
    MOMENTS_SOURCE,
    Analysis,
    Problem,
    compute_median_radius,
    compute_spectra,
    propose_candidates,
    run_group_tests,
)
from lieflow.discovery.candidates import learned
from lieflow.discovery.candidates.frame_fitting import (
    Candidate,
    fit_candidates,
)
from lieflow.discovery.candidates.spectra import (
    combine_spectra,
    compute_moment_spectra,
)
from lieflow.discovery.features.harmonics import MAX_DEGREE
from lieflow.discovery.features.moments import Features, compute_features
from lieflow.discovery.inference.assessment import Assessment, assess_candidate
from lieflow.discovery.inference.dependence import (
    drop_static_frames,
    estimate_autocorrelation,
    is_rejected_despite_correlation,
    thin_frames,
)
from lieflow.discovery.inference.power import measure_missing_pose_ratio, measure_pose_contrast
from lieflow.discovery.inference.screening import screen_candidates
from lieflow.discovery.inference.selection import (
    TRIVIAL,
    Reason,
    Selection,
    decide_verdict,
    select_group,
)
from lieflow.discovery.inference.statistics import combine_p_values, get_test_level
from lieflow.discovery.preprocessing.normalization import (
    normalize_points,
)
from lieflow.discovery.record import Verdict

ROUNDING_SHORTLIST_SIZE = 4


def resolve_artifacts(problem: Problem, analysis: Analysis) -> Analysis:
    """Return `analysis`, or the result of a repeated test that supersedes it."""
    for retest in (_test_dithered_clouds, _test_independent_frames, _test_flow_candidates):
        if analysis.selection.reason == Reason.TESTS:
            analysis = retest(problem, analysis)
    return analysis


def _test_dithered_clouds(problem: Problem, analysis: Analysis) -> Analysis:
    """Test a rejected group again under noise that masks the rounding of coordinates."""
    if not problem.grid_step or not _is_rounding_suspected(analysis.selection):
        return analysis
    batch, radius = problem.batch, compute_median_radius(problem, analysis.coordinates)
    if (step := problem.grid_step / radius) < thresholds.RESOLUTION / 3:
        return analysis
    # Rounding shows as (step / noise)^2 sqrt(clouds), so more clouds need more noise.
    dither = radius * min(step * (len(batch) / 5) ** 0.25, thresholds.MAX_DITHER)
    points, log_radii = normalize_points(batch, analysis.coordinates, dither, problem.rng)
    dithered = compute_features(batch, points, log_radii, analysis.ordered, problem.rng)
    resolution = float(np.hypot(thresholds.RESOLUTION, thresholds.ROUNDING_ERROR * step))
    if (rejected := _find_rejected_for_rounding(problem, analysis, dithered, resolution)) is None:
        return analysis
    # The rounding errors of a cloud's points average out in its orientation.
    max_tilt = resolution * min(thresholds.ROUNDING_TILT / np.sqrt(np.median(batch.sizes)), 1)
    max_tilt = max(max_tilt, thresholds.RESOLUTION)
    if any(t.compute_p_value(max_tilt) < get_test_level("tilt") for t in rejected.tilts[-1:]):
        return analysis
    candidate, spectra = rejected.candidate, compute_moment_spectra(dithered)
    screening = screen_candidates([candidate], spectra)[candidate]
    if candidate.is_high_order:
        screening = replace(screening, p_value=1.0, missed_energy_bound=0.0)
    p_value = screening.p_value
    assessment = assess_candidate(candidate, dithered, spectra, problem.rng, p_value, resolution)
    if assessment.p_value < thresholds.MARGINAL_P_VALUE:
        return analysis
    selection = decide_verdict(assessment, screening, problem.rng)
    limit = thresholds.MAX_ROUNDING_DISPLACEMENT
    is_tilted = any(
        t.compute_p_value(limit) < thresholds.SIGNIFICANCE_LEVEL for t in rejected.tilts
    )
    # Dither blurs the shapes, so it must not overrule the counts of their poses.
    is_uneven = candidate.group.order and (
        rejected.p_values["shape_frequency"] < get_test_level("shape_frequency")
    )
    if assessment.is_rejected or is_tilted or is_uneven or selection.verdict != Verdict.EXACT:
        selection = Selection(candidate, Verdict.APPROXIMATE, assessment=rejected)
    elif selection.power and rejected.strata.has_templates:
        # Under dither the shapes would seem not to recur, or to have the group by themselves.
        power = replace(
            selection.power,
            missing_pose_ratio=measure_missing_pose_ratio(rejected),
            pose_contrast=measure_pose_contrast(rejected),
        )
        verdict = Verdict.EXACT if power.is_sufficient else Verdict.UNDETERMINED
        selection = replace(selection, power=power, verdict=verdict)
    selection = replace(selection, reason=Reason.ROUNDING, p_values=analysis.selection.p_values)
    return replace(analysis, selection=selection)


def _find_rejected_for_rounding(
    problem: Problem, analysis: Analysis, dithered: Features, resolution: float
) -> Assessment | None:
    """Return the assessment of the best-fitting group whose rejection rounding could explain."""
    selection, rejected = analysis.selection, analysis.selection.best_rejected
    if rejected and rejected.candidate.is_high_order:
        return rejected if _is_explained_by_rounding(rejected, selection) else None
    # Rounding marks each pose, so only dithered invariants pair a cloud with its other poses.
    features = replace(analysis.features, invariants=dithered.invariants)
    spectra, _ = compute_spectra(problem, features)
    screenings = screen_candidates(propose_candidates(problem, spectra, MOMENTS_SOURCE), spectra)
    fits = {candidate: screening.fit for candidate, screening in screenings.items()}
    group = selection.candidate.group
    if group.dimension == 3 and selection.verdict == Verdict.APPROXIMATE:
        # It is reported for any data without a near group, however poorly it fits.
        group = selection.accepted.group
    # Dither also hides a faint finite group, so the continuous one must fit better than it does.
    min_fit = max((fits[c] for c in fits if c.group is group), default=0)
    min_fit *= not _is_grid_symmetry(selection.candidate)
    larger = [c for c in fits if c.group.size > group.size and fits[c] >= min_fit]
    if group.order and group is not selection.accepted.group:
        larger += [c for c in fits if c.group is group]
    # Rounding leaves no trace in these spectra that would reject all rotations.
    is_anisotropic = {c: screenings[c].p_value < thresholds.MARGINAL_P_VALUE for c in larger}
    larger = [c for c in larger if c.group.dimension < 3 or not is_anisotropic[c]]
    shortlist = sorted(larger, key=fits.__getitem__, reverse=True)[:ROUNDING_SHORTLIST_SIZE]
    parent = None
    for rank, candidate in enumerate(shortlist):
        # Dither could hide in a subgroup the violation that a better-fitting group shows.
        orders = [other.group.order for other in shortlist[:rank] if other.group.order]
        if candidate.group.order and any(order % candidate.group.order == 0 for order in orders):
            continue
        assessment = assess_candidate(candidate, features, spectra, problem.rng, 1.0, resolution)
        if parent and candidate.group.order and _shares_violation(assessment, parent):
            continue
        if _is_explained_by_rounding(assessment, selection):
            return assessment
        parent = parent or (assessment if candidate.group.dimension == 1 else None)
    is_selected = rejected is not None and rejected.candidate.group is group
    if (
        rejected
        and rejected.candidate.group.dimension < 3
        and (is_selected or rejected.candidate.group.order)
    ):
        return rejected if _is_explained_by_rounding(rejected, selection) else None
    return None


def _shares_violation(finite: Assessment, parent: Assessment) -> bool:
    """Return whether `finite` forbids the period that rejects its continuous `parent` too.

    It would then pass under dither for the same reason that the parent would.
    """
    p_value = finite.p_values.get("spectrum_orders", 1.0)
    return p_value < min(parent.p_values["spectrum_orders"] ** 0.5, thresholds.SIGNIFICANCE_LEVEL)


def _is_grid_symmetry(candidate: Candidate) -> bool:
    elements = candidate.frame @ candidate.group.discretize(5) @ candidate.frame.T
    return bool(np.abs(elements - elements.round()).max() < 0.1)


def _is_explained_by_rounding(rejected: Assessment, selection: Selection) -> bool:
    """Return False for uneven poses, which rounding does not cause but dither would blur."""
    if rejected.imbalance > thresholds.MAX_ROUNDING_IMBALANCE:
        return False
    if rejected.candidate.group.dimension:
        return not selection.candidate.is_high_order and not _has_foreign_period(rejected)
    pooled = {name: rejected.p_values[name] for name in ("pose_frequency", "rare_pose")}
    return combine_p_values(pooled) >= thresholds.SIGNIFICANCE_LEVEL


def _has_foreign_period(assessment: Assessment) -> bool:
    """Return whether the poses have a period about the axis that a square grid cannot cause."""
    if assessment.harmonics is None:
        return False
    p_values = assessment.harmonics[0].p_values[:MAX_DEGREE]
    is_grid_axis = np.abs(assessment.candidate.frame[:, 2]).max() > 0.99
    if is_grid_axis and p_values.argmin() + 1 in (4, 8):
        return False
    p_value = min(MAX_DEGREE * p_values.min(), assessment.p_values["spectrum_orders"])
    return p_value < thresholds.SIGNIFICANCE_LEVEL


def _is_rounding_suspected(selection: Selection) -> bool:
    """Return whether a group larger than an exact one may have been rejected for rounding alone."""
    if selection.verdict != Verdict.EXACT:
        return True
    if selection.candidate.is_high_order:
        return bool(selection.runner_up)
    return bool(selection.best_rejected) or _is_grid_symmetry(selection.candidate)


def _test_independent_frames(problem: Problem, analysis: Analysis) -> Analysis:
    """Select again from nearly independent frames, if the poses are serially correlated."""
    first = analysis.selection
    if first.verdict == Verdict.EXACT and not first.runner_up:
        return analysis
    if len(autocorrelation := estimate_autocorrelation(analysis.features)) == 1:
        return analysis
    features = drop_static_frames(analysis.features)
    lag = (
        len(estimate_autocorrelation(features))
        if len(features) >= thresholds.MIN_CLOUD_COUNT
        else 1
    )
    thinned = _test_thinned(problem, analysis, thin_frames(features, 2 * lag - 1))
    if lag > 1 and thinned.selection.verdict == Verdict.UNDETERMINED and thinned.selection.power:
        # Twice the frames have more power, but their correlation could reject a larger group.
        denser = _test_thinned(problem, analysis, thin_frames(features, lag))
        is_same = denser.selection.candidate.group is thinned.selection.candidate.group
        thinned = denser if is_same and denser.selection.verdict == Verdict.EXACT else thinned
    second = thinned.selection
    is_smaller = second.candidate.group.size < first.candidate.group.size
    if second.verdict != Verdict.EXACT:
        imbalance = first.assessment.imbalance if first.assessment else 1
        is_larger = second.candidate.group.size > first.candidate.group.size
        is_named = is_larger or (second.power and first.verdict != Verdict.EXACT)
        return thinned if is_named or imbalance > thresholds.MAX_CORRELATED_IMBALANCE else analysis
    assessment = assess_candidate(second.candidate, analysis.features, [], problem.rng)
    if is_rejected_despite_correlation(assessment, autocorrelation):
        nearly = Selection(assessment.candidate, Verdict.APPROXIMATE, assessment=assessment)
        return replace(analysis, selection=nearly)
    # The thinned frames may be too few to show a finite group that all frames show.
    best_fit = first.candidate if first.power else next(iter(first.p_values), first.candidate)
    is_blurred = second.candidate.group.dimension and all(
        (candidate.group.order or 0) > 2 for candidate in (first.candidate, best_fit)
    )
    return analysis if is_blurred or (is_smaller and first.verdict == Verdict.EXACT) else thinned


def _test_thinned(problem: Problem, analysis: Analysis, features: Features) -> Analysis:
    if len(features) < thresholds.MIN_CLOUD_COUNT:
        selection = Selection(TRIVIAL, Verdict.UNDETERMINED, Reason.CORRELATED_FRAMES)
        return replace(analysis, selection=selection)
    return run_group_tests(problem, replace(analysis, features=features, is_thinned=True))


def _test_flow_candidates(problem: Problem, analysis: Analysis) -> Analysis:
    """Add frames from a flow's samples, if the spectra were too noisy to fit frames to."""
    features, spectra, selection = analysis.features, analysis.spectra, analysis.selection
    if (
        problem.space.is_planar
        or analysis.coordinates.centre is not None
        or len(features) < learned.MIN_CLOUD_COUNT
        or selection.verdict not in (Verdict.NONE, Verdict.UNDETERMINED)
        or (selection.power and not selection.candidate.group.has_axis)
        or max(spectrum.z_score for spectrum in spectra) >= thresholds.MIN_SPECTRUM_Z_SCORE
    ):
        return analysis
    problem.on_stage("training the flow")
    seed = int(problem.rng.integers(2**31))
    flow = learned.compute_flow_spectrum(features.points[len(features) // 2 :], seed)
    candidates = propose_candidates(problem, spectra, MOMENTS_SOURCE)
    candidates += fit_candidates(combine_spectra([flow]), problem.space, "flow")
    # The flow's samples are not clouds, so they propose frames and test nothing.
    selection = select_group(candidates, spectra, features, problem.space.hypothesis, problem.rng)
    return replace(analysis, selection=selection, spectra=[*spectra, flow])
