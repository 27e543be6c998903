"""One pass through the stages, from a cleaned batch of clouds to a group and its verdict."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lieflow.discovery import thresholds
from lieflow.discovery.candidates.frame_fitting import (
    Candidate,
    fit_candidates,
    list_fixed_candidates,
)
from lieflow.discovery.candidates.registration import SearchSpace
from lieflow.discovery.candidates.spectra import (
    Spectrum,
    combine_spectra,
    compute_element_spectrum,
    compute_moment_spectra,
    register_similar_clouds,
)
from lieflow.discovery.features.moments import Features, compute_features
from lieflow.discovery.inference.assessment import Assessment, assess_candidate
from lieflow.discovery.inference.closure import (
    find_largest_closed,
    has_screw_motion,
    list_high_order_rings,
)
from lieflow.discovery.inference.refinement import (
    estimate_centre_correction,
    estimate_stretch_correction,
)
from lieflow.discovery.inference.selection import (
    TRIVIAL,
    Reason,
    Selection,
    select_group,
)
from lieflow.discovery.preprocessing.correspondence import are_points_ordered
from lieflow.discovery.preprocessing.normalization import (
    Coordinates,
    compute_radii,
    normalize_points,
)
from lieflow.discovery.preprocessing.sampling import CloudBatch
from lieflow.discovery.record import Verdict

MAX_COORDINATE_REFIT_COUNT = 4
MOMENTS_SOURCE = "moments and alignment"


@dataclass(frozen=True, eq=False)
class Problem:
    """What stays the same in every pass."""

    batch: CloudBatch
    space: SearchSpace
    unordered: bool
    is_assembly: bool
    grid_step: float
    rng: np.random.Generator
    on_stage: Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Analysis:
    """The result of one pass."""

    coordinates: Coordinates
    ordered: bool
    features: Features
    selection: Selection
    spectra: list[Spectrum]
    pair_elements: np.ndarray
    """(pairs, 3, 3) elements that map clouds onto similar ones."""
    is_thinned: bool = False


def analyze_clouds(problem: Problem, coordinates: Coordinates) -> Analysis:
    """Select a group in `coordinates`, refitting them if they are estimates."""
    best = analysis = _run_pass(problem, coordinates)
    for _ in range(MAX_COORDINATE_REFIT_COUNT):
        if (refitted := _refit_coordinates(problem, analysis)) is None:
            break
        analysis = _run_pass(problem, refitted)
        # The refit serves a rejected group, and may spoil the coordinates of an accepted one.
        best = max(analysis, best, key=lambda result: result.selection.accepted.group.size)
    return best


def estimate_fixed_point(
    problem: Problem,
    analysis: Analysis,
    assessment: Assessment,
    start: np.ndarray,
    shapes: np.ndarray,
) -> np.ndarray:
    """Return the centre, near `start`, about which the centroids follow the clouds' poses."""
    stretch = analysis.coordinates.stretch
    centroids = problem.batch.centroids[find_rows(problem.batch, assessment.features)]
    return start + stretch @ estimate_centre_correction(
        (centroids - start) @ np.linalg.inv(stretch).T,
        assessment.candidate,
        assessment.poses,
        shapes,
        is_absorbed=analysis.coordinates.centre is not None,
    )


def _run_pass(problem: Problem, coordinates: Coordinates) -> Analysis:
    problem.on_stage("computing features")
    batch, rng = problem.batch, problem.rng
    points, log_radii = normalize_points(batch, coordinates, 0.0, rng)
    ordered = not problem.unordered and are_points_ordered(points, batch.present, rng)
    features = compute_features(batch, points, log_radii, ordered, rng)
    too_few = Selection(TRIVIAL, Verdict.UNDETERMINED, Reason.TOO_FEW_CLOUDS)
    analysis = Analysis(coordinates, ordered, features, too_few, [], np.zeros((0, 3, 3)))
    if len(batch) < 2:
        return analysis

    problem.on_stage("testing groups")
    positions = np.zeros((len(batch), 3))
    if coordinates.centre is None:
        positions = (batch.centroids - batch.centroids.mean(0)) @ np.linalg.inv(
            coordinates.stretch
        ).T
        positions /= compute_median_radius(problem, coordinates)
    if not problem.space.is_planar and has_screw_motion(features, positions, rng):
        analysis = replace(
            analysis, selection=Selection(TRIVIAL, Verdict.NONE, Reason.SCREW_MOTION)
        )
    elif len(batch) >= thresholds.MIN_CLOUD_COUNT and not problem.is_assembly:
        analysis = run_group_tests(problem, analysis)
        if analysis.selection.verdict != Verdict.UNDETERMINED:
            return analysis
    return _check_closure(problem, analysis, positions)


def run_group_tests(problem: Problem, analysis: Analysis) -> Analysis:
    """Propose candidates for the features of `analysis`, and select one."""
    features = analysis.features
    spectra, pair_elements = compute_spectra(problem, features)
    candidates = propose_candidates(problem, spectra, MOMENTS_SOURCE)
    selection = select_group(candidates, spectra, features, problem.space.hypothesis, problem.rng)
    return replace(analysis, selection=selection, spectra=spectra, pair_elements=pair_elements)


def compute_spectra(problem: Problem, features: Features) -> tuple[list[Spectrum], np.ndarray]:
    """Return the held-out spectra, and the elements that registered a pair of clouds well."""
    features = features.drop_repeats()
    elements, weights = register_similar_clouds(features, problem.space, problem.rng)
    alignment = compute_element_spectrum("alignment", elements, weights)
    return [*compute_moment_spectra(features), alignment], elements[weights >= 0.5]


def propose_candidates(problem: Problem, spectra: list[Spectrum], source: str) -> list[Candidate]:
    """Return the groups of the hypothesis, each in the frame that fits `spectra` best."""
    fitted = fit_candidates(combine_spectra(spectra), problem.space, source)
    return list_fixed_candidates(problem.space) + fitted


def _check_closure(problem: Problem, analysis: Analysis, positions: np.ndarray) -> Analysis:
    """Accept a group that permutes the clouds, which needs no test."""
    features = analysis.features
    elements, weights = register_similar_clouds(features, problem.space, problem.rng, split=False)
    if not analysis.spectra:
        analysis = replace(analysis, pair_elements=elements[weights >= 0.5])
    spectrum = compute_element_spectrum("alignment", elements, weights)
    candidates = propose_candidates(problem, [spectrum], "alignment")
    candidates += list_high_order_rings(
        candidates, elements[weights >= 0.5], problem.space, len(features)
    )
    accepted = analysis.selection.candidate
    closed = find_largest_closed([accepted, *candidates], features, positions)
    if closed is None or len(closed[0].group.components) < (accepted.group.order or 0):
        return analysis
    is_sufficient = len(features) >= thresholds.MIN_CLOSURE_CLOUD_COUNT
    verdict = Verdict.EXACT if is_sufficient else Verdict.UNDETERMINED
    selection = Selection(closed[0], verdict, Reason.CLOSURE, closure_residual=closed[1])
    return replace(analysis, selection=selection)


def _refit_coordinates(problem: Problem, analysis: Analysis) -> Coordinates | None:
    """Return the centre and stretch that suit the rejected group of best fit, if they differ."""
    coordinates, selection = analysis.coordinates, analysis.selection
    if coordinates.centre is None and problem.space.hypothesis != "GL2":
        return None
    assessment = selection.best_rejected
    if assessment is None and selection.verdict == Verdict.NONE and selection.p_values:
        # In clean data, the error of a mean can make every group fit poorly.
        best_fit = next(iter(selection.p_values))
        assessment = assess_candidate(best_fit, analysis.features, [], problem.rng)
    if assessment is None:
        return None
    # Shapes that nearly coincide share a stratum, and hide an error that finer strata show.
    level = assessment.strata.shape_level
    for partition in assessment.strata.partitions[level : level + 3]:
        centre, stretch = coordinates.centre, coordinates.stretch
        if centre is not None:
            centre = estimate_fixed_point(problem, analysis, assessment, centre, partition)
        if problem.space.hypothesis == "GL2":
            rows = find_rows(problem.batch, assessment.features)
            points = Coordinates(centre, stretch).transform_batch(problem.batch)[rows]
            stretch = stretch @ estimate_stretch_correction(
                points, assessment.candidate, assessment.poses, partition
            )
        if np.any(centre != coordinates.centre) or np.any(stretch != coordinates.stretch):
            return Coordinates(centre, stretch)
    return None


def compute_median_radius(problem: Problem, coordinates: Coordinates) -> float:
    """Return the median radius of the clouds, in the data's units."""
    radii = compute_radii(coordinates.transform_batch(problem.batch), problem.batch.sizes)
    return float(np.median(radii[radii > 0]))


def find_rows(batch: CloudBatch, features: Features) -> np.ndarray:
    """Return the rows of `batch` that `features` describes, which are in the same order."""
    return np.flatnonzero(np.isin(batch.indices, features.indices))
