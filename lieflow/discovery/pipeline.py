"""`discover`: name the symmetry group of a set of clouds."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from lieflow.config.groups import MAX_DIMENSION
from lieflow.data.point_clouds import PointClouds, attach_labels, to_point_clouds
from lieflow.discovery import thresholds
from lieflow.discovery.analysis import (
    Analysis,
    Problem,
    analyze_clouds,
    estimate_fixed_point,
)
from lieflow.discovery.candidates.registration import SearchSpace
from lieflow.discovery.evidence import collect_evidence
from lieflow.discovery.inference.selection import Reason
from lieflow.discovery.objects.api import discover_object
from lieflow.discovery.preprocessing import cleaning
from lieflow.discovery.preprocessing.correspondence import are_points_sorted
from lieflow.discovery.preprocessing.normalization import (
    are_centroids_informative,
    compute_radii,
    estimate_centre,
    estimate_coordinates,
)
from lieflow.discovery.preprocessing.sampling import list_sample_limits, sample_batch
from lieflow.discovery.record import Verdict
from lieflow.discovery.result import Symmetry
from lieflow.discovery.retests import resolve_artifacts
from lieflow.errors import InputError

HYPOTHESES = {2: ["SO2", "GL2"], 3: ["SO3", "O3", "SO2"]}
"""By the dimension of the data, the default first."""


def discover(
    points: Any,
    hypothesis: str | None = None,
    *,
    labels: Any = None,
    label_kind: str = "scalar",
    tolerance: float | None = None,
    unordered: bool = False,
    seed: int = 0,
    progress: bool = False,
) -> Symmetry:
    """Name the largest subgroup of `hypothesis` that leaves the clouds' distribution unchanged.

    One molecule, assembly or mesh gives its own point group instead; see `docs/objects.md`.
    With labels, it is they that must stay unchanged; see `docs/labels.md`.

    Parameters
    ----------
    points
        The result of `read_clouds`; an array or tensor of clouds x points x d or samples x d; or
        a list of clouds of any lengths. d is 2 to 16. All-zero points pad an array.
    hypothesis
        "SO2" (the default) or "GL2" in 2D; "SO3" (the default), "O3" or "SO2" in 3D. With labels
        or d > 3: "SO<d>", "SO<p>_<q>", "O3" or "GL<d>", which is the default if d > 3 or
        `label_kind` is not "scalar".
    labels
        For each cloud a class, a number or an array. The default is the labels that `read_clouds`
        read, if any.
    label_kind
        How an element g acts on a label: "scalar" leaves it unchanged, "vector" gives g y, and
        "tensor" gives g Y g^T.
    tolerance
        For one object: name the largest group that holds within this distance, in the units of
        `points`.
    unordered
        Whether to ignore the order of the points. By default a correspondence is detected.
    seed
        Of the sample of the clouds and of all random draws in the tests.
    progress
        Whether to show the current stage on standard error.

    Returns
    -------
    Symmetry
        The group in the data's frame, its verdict and the evidence.

    Raises
    ------
    InputError
        If `points` or `labels` is invalid, `hypothesis` does not fit the dimension, or `seed` is
        negative.
    """
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    clouds = to_point_clouds(points, MAX_DIMENSION)
    if labels is not None:
        clouds = attach_labels(clouds, labels)
    if clouds.labels is None and label_kind != "scalar":
        raise InputError(f"label_kind is {label_kind!r}, but there are no labels.")
    clouds = _merge_points(clouds, hypothesis)
    if clouds.labels is not None or clouds.dimension > 3:
        if tolerance is not None:
            raise InputError(f"tolerance applies to one object, not to {clouds.describe()}.")
        # Imported here, since the other routes do not need torch.
        from lieflow.discovery.algebra.api import discover_algebra

        with _create_stage_bar(progress) as bar:
            return discover_algebra(
                clouds, hypothesis, label_kind, unordered, seed, bar.set_description_str
            )
    allowed = HYPOTHESES[clouds.dimension]
    if hypothesis and hypothesis not in allowed:
        raise InputError(
            f"The hypothesis {hypothesis!r} does not fit {clouds.dimension}D points. "
            f"Choose one of: {', '.join(allowed)}."
        )
    if symmetry := discover_object(clouds, hypothesis, tolerance, unordered=unordered):
        return replace(symmetry, method="object_matching")
    if len(clouds) == 1:
        # A scan has no point-to-point symmetry, so its points are tested as samples.
        clouds = replace(clouds, offsets=np.arange(len(clouds.points) + 1), faces=None)
        # They are stored part by part, which would read as correlated frames.
        clouds = clouds.select(np.random.default_rng(seed).permutation(len(clouds)))
        hypothesis = hypothesis or ("O3" if clouds.dimension == 3 else None)
    hypothesis = hypothesis or allowed[0]
    with _create_stage_bar(progress) as bar:
        rng, on_stage = np.random.default_rng(seed), bar.set_description_str
        prepare = partial(_prepare_problem, clouds, hypothesis, unordered, rng, on_stage)
        problem, analysis = _analyze_samples(prepare, list_sample_limits(clouds), len(clouds))
    candidate = analysis.selection.candidate
    return Symmetry.from_group(
        candidate.group,
        analysis.coordinates.stretch @ candidate.frame,
        _compute_centre(problem, analysis)[: clouds.dimension],
        verdict=analysis.selection.verdict,
        hypothesis=hypothesis,
        evidence=collect_evidence(clouds, problem, analysis),
        method="pose_tests",
    )


def _create_stage_bar(progress: bool) -> tqdm:
    return tqdm(bar_format="{desc} {elapsed}", leave=False, disable=not progress)


def _merge_points(clouds: PointClouds, hypothesis: str | None) -> PointClouds:
    """Make each cloud one vector if `hypothesis` has that size, as GL4 has for x, y, px, py."""
    count, point_count, size = clouds.shape
    merged_size = point_count * size
    if (
        point_count == 1
        or merged_size > MAX_DIMENSION
        or hypothesis not in (f"GL{merged_size}", f"SO{merged_size}")
    ):
        return clouds
    vectors = np.asarray(clouds).reshape(count, merged_size)
    return replace(
        to_point_clouds(vectors, MAX_DIMENSION), labels=clouds.labels, source=clouds.source
    )


def _prepare_problem(
    clouds: PointClouds,
    hypothesis: str,
    unordered: bool,
    rng: np.random.Generator,
    on_stage: Callable[[str], None],
    max_count: int,
) -> Problem:
    """Sample and clean the clouds."""
    if clouds.source.kind == "molecule" and clouds.types is not None:
        # Atoms of one element are interchangeable, however a file numbers them.
        unordered |= len(np.unique(clouds.types)) < clouds.shape[1]
    batch = cleaning.remove_fill_values(sample_batch(clouds, unordered, rng, max_count))
    grid_step = cleaning.estimate_grid_step(batch)
    unordered = unordered or are_points_sorted(batch)
    batch = cleaning.remove_duplicates(batch, grid_step)
    batch = cleaning.limit_outliers(batch, clip=hypothesis != "GL2")
    space = SearchSpace(hypothesis, is_planar=clouds.dimension == 2)
    return Problem(batch, space, unordered, clouds.is_assembly, grid_step, rng, on_stage)


def _analyze_samples(
    prepare: Callable[[int], Problem], limits: list[int], cloud_count: int
) -> tuple[Problem, Analysis]:
    """Analyze a sample of each size in `limits`, until the verdict is not `undetermined`."""
    problem = prepare(limits[0])
    analysis = resolve_artifacts(problem, _select_centering(problem))
    verdict = analysis.selection.verdict
    # Only all of the clouds show whether copies are draws, or the data was listed twice.
    may_be_relisted = problem.batch.is_repeat.any() and cloud_count <= limits[-1]
    is_open = verdict == Verdict.UNDETERMINED or (verdict != Verdict.EXACT and may_be_relisted)
    if len(limits) == 1 or not is_open:
        return problem, analysis
    del problem, analysis  # The larger sample needs their memory.
    return _analyze_samples(prepare, limits[1:], cloud_count)


def _select_centering(problem: Problem) -> Analysis:
    """Analyze each cloud about its own centroid if that shows anything, else about one centre."""
    batch, linear = problem.batch, problem.space.hypothesis == "GL2"
    if batch.has_shapes:
        analysis = analyze_clouds(problem, estimate_coordinates(batch, True, linear))
        full_dimension = 3 if problem.space.hypothesis in ("SO3", "O3") else 1
        is_isotropic = analysis.selection.candidate.group.dimension == full_dimension
        if not (is_isotropic and are_centroids_informative(batch, problem.rng)):
            return analysis
    return analyze_clouds(problem, estimate_coordinates(batch, False, linear))


def _compute_centre(problem: Problem, analysis: Analysis) -> np.ndarray:
    """Return the group's fixed point that is nearest to the origin."""
    batch, selection, centre = problem.batch, analysis.selection, analysis.coordinates.centre
    if centre is None:
        is_closed = selection.reason == Reason.CLOSURE
        centre = batch.centroids.mean(0) if is_closed else estimate_centre(batch.centroids)
    if assessment := selection.assessment:
        centre = estimate_fixed_point(
            problem, analysis, assessment, centre, assessment.strata.shapes
        )
    group, frame = (
        selection.candidate.group,
        analysis.coordinates.stretch @ selection.candidate.frame,
    )
    mean_element = group.discretize(2).mean(0) * (group.dimension < 3)
    centre = centre - frame @ mean_element @ np.linalg.solve(frame, centre)
    radius = np.median(compute_radii(batch.subtract_centres(), batch.sizes))
    radius = radius if batch.has_shapes else np.median(compute_radii(batch.points, batch.sizes))
    return centre if np.linalg.norm(centre) > thresholds.RESOLUTION * radius else np.zeros(3)
