"""All tests of one candidate on the poses of the clouds, and the size of any violation."""

from dataclasses import dataclass

import numpy as np

from lieflow.discovery import thresholds
from lieflow.discovery.candidates.frame_fitting import Candidate, get_projector
from lieflow.discovery.candidates.spectra import Spectrum
from lieflow.discovery.features.harmonics import MAX_DEGREE
from lieflow.discovery.features.moments import NEIGHBOR_COUNT, Features
from lieflow.discovery.inference import high_order, statistics
from lieflow.discovery.inference.poses import (
    Poses,
    estimate_poses,
    get_multiplication_table,
    get_pose_moments,
)
from lieflow.discovery.inference.refinement import compute_torques, refine_frame
from lieflow.discovery.inference.screening import compute_order_p_value
from lieflow.discovery.inference.statistics import PairStatistic
from lieflow.discovery.inference.strata import Strata, build_strata, subtract_stratum_means
from lieflow.discovery.inference.templates import match_templates

MAX_REFINEMENT_COUNT = 3
SHAPE_COMPONENT_COUNT = 16
DIVERGENCE_PER_CORRELATION = {1: 2**0.5, 3: 27**0.5}
"""By a group's dimension: the divergence at which a product of two equal vectors in independent
poses has a mean equal to its root mean square, to first order."""


@dataclass(frozen=True, eq=False)
class Assessment:
    """The tests of `candidate`, whose frame has been refined."""

    candidate: Candidate
    features: Features
    poses: Poses
    strata: Strata
    p_values: dict[str, float]
    """By the names in `thresholds.TEST_WEIGHTS`, each corrected for its own multiplicity."""
    frequencies: list[PairStatistic]
    """One for each partition."""
    tilts: list[PairStatistic]
    """For the pooled clouds and for the shapes; empty if the group contains every rotation."""
    harmonics: tuple[high_order.Harmonics, high_order.Harmonics] | None
    """Of the pose angles and of the points, for a group of dimension 1."""
    neighbors: PairStatistic | None
    """For a continuous group and many shapes, which the strata separate poorly."""

    @property
    def p_value(self) -> float:
        """The p-value of all tests together."""
        return statistics.combine_p_values(self.p_values)

    @property
    def is_rejected(self) -> bool:
        """Whether the tests reject the group."""
        return self.p_value < thresholds.SIGNIFICANCE_LEVEL

    @property
    def divergence(self) -> float:
        """The chi-square divergence of the poses of a shape from uniform."""
        levels = self.frequencies[: self.strata.shape_level + 1]
        return max(0, *(float(statistic.estimate) for statistic in levels))

    @property
    def imbalance(self) -> float:
        """`divergence` as the fraction of the poses whose absence would cause it."""
        return self.to_imbalance(self.divergence)

    @property
    def displacement(self) -> float:
        """The root mean square rotation, in radians, by which the poses miss their positions."""
        squares = [float(tilt.estimate) - 2 * tilt.standard_error for tilt in self.tilts[-1:]]
        return min(max([0, *squares]) ** 0.5, 1)

    def to_imbalance(self, divergence: float) -> float:
        """Convert a chi-square divergence to a fraction, which is 1 if only one pose occurs."""
        return min(divergence / (1 + divergence) / (1 - 1 / self.poses.label_count), 1)


def assess_candidate(
    candidate: Candidate,
    features: Features,
    spectra: list[Spectrum],
    rng: np.random.Generator,
    spectrum_p_value: float = 1.0,
    resolution: float = thresholds.RESOLUTION,
) -> Assessment:
    """Refine the frame of a `candidate` other than C1, and run the tests that apply to it.

    A displacement of at most `resolution` is not a violation.
    """
    group = candidate.group
    # Under a continuous group, independent draws never coincide.
    features = features.drop_repeats() if group.dimension else features
    candidate, poses, strata = _factorize_clouds(candidate, features, resolution, rng)
    p_values = {"spectrum": spectrum_p_value}
    # The spectra cannot tell a group of high order from its continuous parent.
    if group.has_axis and not candidate.is_high_order:
        p_values["spectrum_orders"] = compute_order_p_value(candidate, spectra)
    assessment = _run_pose_tests(candidate, features, poses, strata, p_values, resolution)
    # Rounding breaks a tie between poses the same way each time, which only templates undo.
    is_rounded = resolution > thresholds.RESOLUTION
    is_open = is_rounded or assessment.p_value >= thresholds.FIRST_STAGE_LEVEL
    if is_open and group.order and strata.shapes.any():
        matched = match_templates(group, features, poses, strata, rng)
        if matched is not None:
            return _run_pose_tests(candidate, features, *matched, p_values, resolution)
    return assessment


def _run_pose_tests(
    candidate: Candidate,
    features: Features,
    poses: Poses,
    strata: Strata,
    spectrum_p_values: dict[str, float],
    resolution: float,
) -> Assessment:
    group, labels, label_count = candidate.group, poses.labels, poses.label_count
    tables = [statistics.count_cells(labels, p, label_count) for p in strata.partitions]
    frequencies = [statistics.compute_frequency_statistic(table) for table in tables]
    p_values = dict(spectrum_p_values)
    for level, table in enumerate(tables):
        for name, p_value in compute_table_p_values(table, strata, level).items():
            p_values[name] = min(p_values.get(name, np.inf), float(p_value))
    table, products = tables[strata.shape_level], get_multiplication_table(group)
    p_values["missing_pattern"] = statistics.compute_missing_pattern_p_value(table, products)
    if _has_few_shapes(table):
        p_values["shape_pattern"] = statistics.compute_aligned_frequency_p_value(table, products)

    pooled_and_shapes = [strata.partitions[0], strata.shapes]
    tilts = []
    if group.dimension < 3:
        for partition in pooled_and_shapes:
            rotations = estimate_residual_rotations(poses.descriptors, partition)
            tilts.append(
                statistics.compute_mean_statistic(rotations, labels, partition, label_count)
            )
        p_values["tilt"] = 2 * min(float(tilt.compute_p_value(resolution)) for tilt in tilts)
    residuals = _compute_shape_residuals(features, poses, strata.shapes)
    shape = statistics.compute_mean_statistic(residuals, labels, strata.partitions[0], label_count)
    p_values["deformation"] = float(shape.compute_p_value(resolution))

    harmonics = None
    if group.dimension == 1:
        by_pose = [high_order.compute_pose_harmonics(poses, p) for p in pooled_and_shapes]
        strongest = min(by_pose[::-1], key=lambda result: result.p_values.min())
        harmonics = strongest, high_order.compute_point_harmonics(features.points, candidate.frame)
        # Order k gets a share of the level in proportion to 1 / k.
        orders = np.arange(1, thresholds.MAX_AXIS_ORDER + 1)
        p_values["pose_harmonics"] = 2 * (1 / orders).sum() * (strongest.p_values * orders).min()
        p_values["point_harmonics"] = len(orders) * harmonics[1].p_values.min()
    elif group.has_axis and high_order.count_axis_rotations(candidate) > MAX_DEGREE:
        p_values["point_harmonics"] = high_order.compute_point_harmonics_p_value(
            features.points, candidate
        )
    neighbors = None
    if group.dimension and len(table) > thresholds.MAX_ALIGNED_SHAPE_COUNT:
        neighbors = _compute_neighbor_statistic(candidate, features)
        p_values["neighbor_poses"] = float(neighbors.compute_p_value(resolution))
    return Assessment(
        candidate, features, poses, strata, p_values, frequencies, tilts, harmonics, neighbors
    )


def _compute_neighbor_statistic(candidate: Candidate, features: Features) -> PairStatistic:
    """Sum, over pairs of similar clouds, the products of the degree-1 moments that must average 0.

    Given the orbits the products are uncorrelated. The squared effect size is the chi-square
    divergence of poses that favor one side, which no template or stratum is needed to see.
    """
    vectors = get_pose_moments(features, candidate.frame)[..., :3]
    vectors -= vectors @ get_projector(candidate.group)[0]
    products = np.prod(vectors[features.similar_pairs], axis=0).sum((1, 2), dtype=float)
    variance = float(products @ products) + 1e-24
    # The skewness is that of separate cliques with one degree of freedom each, which is its most.
    freedom = len(products) / NEIGHBOR_COUNT**2 * 2
    third_cumulant = variance**1.5 * np.sqrt(8 / freedom)
    factor = DIVERGENCE_PER_CORRELATION[candidate.group.dimension]
    sensitivity = np.sqrt(variance * len(products)) / factor
    return PairStatistic(products.sum(), variance, third_cumulant, sensitivity)


def compute_table_p_values(tables: np.ndarray, strata: Strata, level: int) -> dict[str, np.ndarray]:
    """Run the tests of the (..., strata, labels) `tables` of partition number `level`."""
    frequency = statistics.compute_frequency_statistic(tables).compute_p_value()
    empty_cells = statistics.compute_empty_cell_p_value(tables)
    if level == 0:
        rare_pose = statistics.compute_rare_pose_p_value(tables)
        p_values = {"pose_frequency": frequency, "rare_pose": rare_pose}
    else:
        count = len(strata.partitions) - 1
        p_values = {"stratum_frequency": count * frequency, "empty_cells": count * empty_cells}
    if level == strata.shape_level:
        p_values["shape_frequency"] = frequency
        if not _has_few_shapes(tables):
            p_values["shape_pattern"] = empty_cells
    return p_values


def estimate_residual_rotations(descriptors: np.ndarray, partition: np.ndarray) -> np.ndarray:
    """Return each cloud's (3,) torque about its stratum's mean, scaled to radians."""
    torques, inertias = compute_torques(descriptors, partition)
    return torques / (np.linalg.trace(inertias).mean() / 3 + 1e-12)


def _has_few_shapes(tables: np.ndarray) -> bool:
    return 1 < tables.shape[-2] <= thresholds.MAX_ALIGNED_SHAPE_COUNT


def _factorize_clouds(
    candidate: Candidate, features: Features, resolution: float, rng: np.random.Generator
) -> tuple[Candidate, Poses, Strata]:
    """Estimate poses and strata, and repeat while they show an error in the frame."""
    shape_variance = (thresholds.SHAPE_TOLERANCE**2 + (3 * resolution) ** 2) * features.inertia
    for iteration in range(MAX_REFINEMENT_COUNT + 1):
        poses = estimate_poses(candidate, features, rng)
        strata = build_strata(features.to_vectors(poses.descriptors), shape_variance)
        if candidate.source == "catalogue" or iteration == MAX_REFINEMENT_COUNT:
            break
        previous, candidate = candidate, refine_frame(candidate, poses, strata.shapes)
        if np.linalg.norm(candidate.frame - previous.frame) < thresholds.RESOLUTION / 5:
            break
    return candidate, poses, strata


def _compute_shape_residuals(features: Features, poses: Poses, shapes: np.ndarray) -> np.ndarray:
    """Return the leading principal components within shapes, relative to a cloud's radius."""
    residuals = subtract_stratum_means(features.to_vectors(poses.descriptors), shapes)
    axes = np.linalg.eigh(residuals.T @ residuals)[1][:, -SHAPE_COMPONENT_COUNT:]
    return residuals @ axes / np.sqrt(1.5 * features.inertia)
