"""Harmonics about an axis beyond the degree of the moments: axes of high order."""

from dataclasses import dataclass
from math import gcd

import numpy as np
from scipy import fft, special

from lieflow.discovery import thresholds
from lieflow.discovery.candidates.frame_fitting import Candidate
from lieflow.discovery.candidates.point_groups import list_axial_groups
from lieflow.discovery.features.harmonics import MAX_DEGREE
from lieflow.discovery.inference.poses import ANGLE_COUNT, SECTOR_COUNT, Poses
from lieflow.discovery.inference.statistics import PairStatistic, count_cells
from lieflow.groups.z_rotations import create_z_rotations

BATCH_COUNT = 30
MAX_PROPOSAL_P_VALUE = 1e-6
MIN_PROPOSAL_STRENGTH = 0.25
Z_PARITIES = np.array([0, 1, 0])
"""Of the channels of `compute_point_harmonics`."""


@dataclass(frozen=True, eq=False)
class Harmonics:
    """The evidence for each order from 1 to `thresholds.MAX_AXIS_ORDER`."""

    strengths: np.ndarray
    """Estimates of the squared modulus of the mean."""
    p_values: np.ndarray
    sums: np.ndarray
    """Complex, with the order along the last axis."""

    def find_period(self) -> int:
        """Return the greatest common divisor of the strong orders, or 0 if there are none."""
        strengths = self.strengths * (self.p_values < MAX_PROPOSAL_P_VALUE)
        is_strong = strengths > MIN_PROPOSAL_STRENGTH * strengths.max()
        return gcd(*(np.flatnonzero(is_strong) + 1))


def compute_pose_harmonics(poses: Poses, partition: np.ndarray) -> Harmonics:
    """Run Rayleigh's test on each multiple of the pose angle, within each stratum and component."""
    assert poses.angle_bins is not None
    component_count = poses.label_count // SECTOR_COUNT
    bins = poses.labels // SECTOR_COUNT * ANGLE_COUNT + poses.angle_bins
    tables = count_cells(bins, partition, component_count * ANGLE_COUNT)
    tables = tables.reshape(-1, component_count, ANGLE_COUNT).astype(np.float32)
    sums = _transform_histograms(tables)
    sizes = tables.sum(2, dtype=float)
    pairs, triples = (sizes * (sizes - 1)).sum(), (sizes * (sizes - 1) * (sizes - 2)).sum()
    values = np.square(np.abs(sums)).sum((0, 1), dtype=float) - sizes.sum()
    statistic = PairStatistic(values, pairs, 2 * triples, pairs)
    return Harmonics(statistic.estimate, statistic.compute_p_value(), sums)


def compute_point_harmonics(points: np.ndarray, frame: np.ndarray) -> Harmonics:
    """Test the mean of each harmonic of the points' azimuths, over batches of clouds.

    This detects a fine structure within the clouds, such as the teeth of a gear.
    """
    count = len(points) - len(points) % BATCH_COUNT
    x, y, z = frame.T.astype(np.float32) @ points[:count].reshape(-1, 3).T
    bins = np.rint(np.arctan2(y, x) * (ANGLE_COUNT / (2 * np.pi))).astype(int) % ANGLE_COUNT
    cells = (bins.reshape(BATCH_COUNT, -1) + ANGLE_COUNT * np.arange(BATCH_COUNT)[:, None]).ravel()
    squares = x * x + y * y
    radial = squares / (1 + squares)
    tables = [
        np.bincount(cells, weights, BATCH_COUNT * ANGLE_COUNT).reshape(BATCH_COUNT, -1)
        for weights in (4 * radial * (1 - radial) ** 3, radial * np.tanh(z), 2 * radial**3)
    ]
    sums = _transform_histograms(np.stack(tables, axis=1))
    p_values = _test_complex_means(sums).min(0) * len(tables)
    p_values[:MAX_DEGREE] = 1  # The spectra cover these orders, with a margin for the frame.
    return Harmonics(np.square(np.abs(sums.mean(0))).sum(0), p_values, sums)


def compute_point_harmonics_p_value(points: np.ndarray, candidate: Candidate) -> float:
    """Test a finite `candidate` with an axis of order n on the points' harmonic of order n."""
    elements, order = candidate.group.components, count_axis_rotations(candidate)
    sums = compute_point_harmonics(points, candidate.frame).sums[..., order - 1]
    phases = np.exp(1j * order * np.arctan2(elements[:, 1, 0], elements[:, 0, 0]))
    factors = phases[:, None] * elements[:, 2, 2:] ** Z_PARITIES / len(elements)
    is_reversing = np.linalg.det(elements[:, :2, :2]) < 0
    symmetrized = sums * factors[~is_reversing].sum(0) + sums.conj() * factors[is_reversing].sum(0)
    residuals = sums - symmetrized
    missed, total = (np.square(np.abs(values.mean(0))).sum() for values in (residuals, sums))
    if missed <= thresholds.POINT_HARMONICS_MARGIN * total:
        return 1.0
    # A residual may have one real degree of freedom and not two, so the tail is widened.
    return float(np.sqrt(_test_complex_means(residuals).min()) * len(Z_PARITIES))


def count_axis_rotations(candidate: Candidate) -> int:
    """Return the order of the z axis of a finite `candidate`."""
    elements = candidate.group.components
    return int(np.sum((elements[:, 2, 2] > 1 - 1e-9) & (np.linalg.det(elements) > 0)))


def propose_high_order_candidates(
    parent: Candidate, hypothesis: str, by_pose: Harmonics, by_point: Harmonics
) -> list[Candidate]:
    """Return finite subgroups of the continuous `parent` with the period that the data shows."""
    if (period := by_pose.find_period()) > MAX_DEGREE:
        source, sums = "pose harmonics", by_pose.sums[..., period - 1]
        # A reversing element at azimuth a takes the pose angle t to 2a - t.
        is_reversing = np.linalg.det(parent.group.components[:, :2, :2]) < 0
        phases = np.angle(sums[:, 0] @ sums[:, is_reversing]) / 2
    elif not period and (period := by_point.find_period()) > MAX_DEGREE:
        source, means = "point harmonics", by_point.sums[..., period - 1].mean(0)
        phases = np.angle(means[np.abs(means).argmax()]) - np.array([0, np.pi / 2])
    else:
        return []
    frames = parent.frame @ create_z_rotations(phases / period)
    orders = [order for order in range(MAX_DEGREE + 1, period + 1) if period % order == 0]
    return [
        Candidate(group, frame, source)
        for order in orders
        for group in list_axial_groups(hypothesis, order)
        if len(group.components) <= order * len(parent.group.components)
        for frame in (frames if group.frame_period else [parent.frame])
    ]


def _transform_histograms(tables: np.ndarray) -> np.ndarray:
    """Return the sums of exp(i k angle) for the orders k from 1."""
    return fft.rfft(tables)[..., 1 : thresholds.MAX_AXIS_ORDER + 1].conj()


def _test_complex_means(samples: np.ndarray) -> np.ndarray:
    """Return the p-values of the F test that the means over the first axis are zero."""
    count = len(samples)
    ratios = count * np.square(np.abs(samples.mean(0))) / (samples.var(0, ddof=1) + 1e-12)
    return special.fdtrc(2, 2 * (count - 1), ratios)
