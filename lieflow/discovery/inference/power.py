"""Violations planted in the data, which show what the tests of an accepted group can detect."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.discovery import thresholds
from lieflow.discovery.candidates.frame_fitting import get_projector
from lieflow.discovery.features.harmonics import rotate_coefficients, split_degrees
from lieflow.discovery.features.neighbors import find_nearest
from lieflow.discovery.inference import statistics
from lieflow.discovery.inference.assessment import (
    Assessment,
    compute_table_p_values,
    estimate_residual_rotations,
)
from lieflow.discovery.inference.poses import (
    get_multiplication_table,
    get_pose_moments,
    score_poses,
    sum_by_index,
)
from lieflow.discovery.inference.screening import Screening
from lieflow.discovery.inference.strata import compute_stratum_means

VISIBILITY_REPLICATE_COUNT = 8
MAX_TABLE_SIZE = 2_000_000


@dataclass(frozen=True)
class Power:
    """The result of the planted violations, and the upper bounds that they calibrate."""

    missing_pose_count: int
    rejected_count: int
    """Of `thresholds.PLANTED_REPLICATE_COUNT` replicates."""
    divergence_bound: float
    imbalance_bound: float
    displacement_bound: float
    pose_contrast: float
    """Near 1 if the poses of a shape differ, and near 0 if they differ only by noise."""
    missing_pose_ratio: float
    """The likelihood ratio of one missing pose in each shape; 0 for a continuous group."""
    missed_energy_bound: float
    """As in `Screening`; 0 for a group without an axis, which fixes no harmonic by chance."""

    @property
    def has_invariant_shapes(self) -> bool:
        """Whether each shape has the group by itself, so that no pose can be missing."""
        return self.pose_contrast <= thresholds.MAX_POSE_CONTRAST

    @property
    def is_sufficient(self) -> bool:
        """Whether a group that is not rejected may be called exact."""
        is_detected = self.rejected_count == thresholds.PLANTED_REPLICATE_COUNT
        is_balanced = is_detected and self.imbalance_bound <= thresholds.MAX_IMBALANCE_BOUND
        is_balanced &= self.missing_pose_ratio <= thresholds.MAX_MISSING_POSE_RATIO
        is_aligned = self.displacement_bound <= thresholds.MAX_DISPLACEMENT_BOUND
        is_aligned &= self.missed_energy_bound <= thresholds.MAX_MISSED_ENERGY_BOUND
        return is_aligned and (is_balanced or self.has_invariant_shapes)


def measure_power(assessment: Assessment, screening: Screening, rng: np.random.Generator) -> Power:
    """Plant missing poses and tilted poses in the clouds of `assessment`."""
    label_count, partitions = assessment.poses.label_count, assessment.strata.partitions
    missing_count = int(np.ceil(thresholds.PLANTED_MISSING_FRACTION * label_count - 1e-9))
    labels = _plant_missing_poses(assessment, missing_count, rng)

    # A partition sees only part of the planted divergence, so its bound is scaled up to match.
    planted_divergence, bounds = missing_count / (label_count - missing_count), [np.inf]
    for partition, statistic in zip(partitions, assessment.frequencies, strict=True):
        tables = statistics.count_cells(labels[:VISIBILITY_REPLICATE_COUNT], partition, label_count)
        seen = statistics.compute_frequency_statistic(tables).estimate.mean()
        if seen > 0:
            bounds.append(statistic.compute_upper_bound() * max(planted_divergence / seen, 1))

    for level, partition in enumerate(partitions):
        chunk_count = len(labels) * (partition.max() + 1) * label_count // MAX_TABLE_SIZE + 1
        chunks = np.array_split(labels, min(chunk_count, len(labels)))
        labels = np.vstack([c[~_is_rejected(c, assessment, level)] for c in chunks])
        if not len(labels):
            break
    one_sided = assessment.neighbors.compute_upper_bound() if assessment.neighbors else 0
    bound = min(max(min(bounds), one_sided, assessment.divergence), label_count - 1)
    return Power(
        missing_count,
        thresholds.PLANTED_REPLICATE_COUNT - len(labels),
        bound,
        assessment.to_imbalance(bound),
        _compute_displacement_bound(assessment, rng),
        measure_pose_contrast(assessment),
        measure_missing_pose_ratio(assessment),
        screening.missed_energy_bound * assessment.candidate.group.has_axis,
    )


def _plant_missing_poses(
    assessment: Assessment, missing_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return (replicates, clouds) labels of the clouds after each is moved to a new random pose.

    A pose is defined only relative to a template, and a real violation would not use the tests'
    own. So the poses are drawn relative to a second template, fitted from another random start.
    Shapes that share no natural frame then miss different labels, which is harder to detect.
    """
    candidate, poses, shapes = assessment.candidate, assessment.poses, assessment.strata.shapes
    moments = get_pose_moments(assessment.features, candidate.frame)
    means = compute_stratum_means(rotate_coefficients(moments, poses.elements.mT), shapes)
    offsets = score_poses(candidate.group, means, rng).argmax(1)
    table, count = get_multiplication_table(candidate.group), poses.label_count
    inverse_offsets = table.argmin(1)[offsets]  # The identity has the label 0.
    replicate_count = thresholds.PLANTED_REPLICATE_COUNT
    shuffled = rng.permuted(np.tile(np.arange(count), (replicate_count, 1)), axis=1)
    draws = rng.integers(missing_count, count, (replicate_count, len(shapes)))
    return table[np.take_along_axis(shuffled, draws, 1), inverse_offsets[shapes]]


def measure_missing_pose_ratio(assessment: Assessment) -> float:
    """Return the likelihood ratio of one missing pose: of each shape if they recur, else of all."""
    poses, strata = assessment.poses, assessment.strata
    if assessment.candidate.group.dimension:
        return 0.0
    is_by_shape = strata.has_templates and poses.label_count <= thresholds.MAX_RESOLVED_POSE_COUNT
    partition = strata.shapes if is_by_shape else strata.partitions[0]
    table = statistics.count_cells(poses.labels, partition, poses.label_count)
    return statistics.compute_missing_pose_ratio(table)


def measure_pose_contrast(assessment: Assessment) -> float:
    """Return the fraction of the clouds' non-invariant energy that recurs within their shapes."""
    if assessment.candidate.group.dimension == 3:
        return 1.0  # Its invariant part is empty, so noise could not be told from a faint shape.
    shapes, blocks = assessment.strata.shapes, split_degrees(assessment.poses.descriptors)
    pairs = zip(blocks, get_projector(assessment.candidate.group), strict=False)
    parts = np.concatenate([block - block @ projector for block, projector in pairs], axis=2)
    sizes, energy = np.bincount(shapes), np.square(parts).sum() + 1e-12
    products = np.square(sum_by_index(parts, shapes, len(sizes))).sum() - energy
    return float(products / (sizes @ (sizes - 1)) / (energy / len(shapes)))


def _is_rejected(labels: np.ndarray, assessment: Assessment, level: int) -> np.ndarray:
    partitions = assessment.strata.partitions
    tables = statistics.count_cells(labels, partitions[level], assessment.poses.label_count)
    p_values = compute_table_p_values(tables, assessment.strata, level)
    return np.any([p < statistics.get_test_level(name) for name, p in p_values.items()], axis=0)


def _compute_displacement_bound(assessment: Assessment, rng: np.random.Generator) -> float:
    """Return the bound on the tilt, divided by the fraction of a planted tilt that is measured."""
    features, descriptors = assessment.features, assessment.poses.descriptors
    vectors = rng.normal(0, thresholds.PLANTED_TILT / 3**0.5, (len(features), 3))
    vectors[:, :2] *= features.points[..., 2].any()
    vectors[:, 2] *= assessment.candidate.group.dimension == 0
    if not assessment.tilts or not vectors.any():  # Any rotation of a pose is in the group.
        return 0.0
    tilted = rotate_coefficients(descriptors, Rotation.from_rotvec(vectors).as_matrix())
    bounds = [1.0]
    partitions = assessment.strata.partitions[0], assessment.strata.shapes
    for partition, statistic in zip(partitions, assessment.tilts, strict=True):
        means = compute_stratum_means(features.to_vectors(descriptors), partition)
        nearest = find_nearest(features.to_vectors(tilted), means)[:, 0]
        change = estimate_residual_rotations(tilted, np.unique(nearest, return_inverse=True)[1])
        change -= estimate_residual_rotations(descriptors, partition)
        if (slope := np.vdot(change, vectors) / np.vdot(vectors, vectors)) > 0:
            bounds.append(statistic.compute_upper_bound() ** 0.5 / min(slope, 1))
    return float(max(min(bounds), assessment.displacement))
