"""Features of each cloud that rotate with it, and invariants that do not.

All scaling and mixing of channels is fitted to invariants, so it is the same whatever pose each
cloud is in. Fitting it to all clouds therefore biases no test.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from lieflow.discovery import thresholds
from lieflow.discovery.features.harmonics import (
    YZX,
    compute_tangents,
    count_coefficients,
    evaluate_harmonics,
    split_degrees,
    sum_harmonics,
)
from lieflow.discovery.features.neighbors import find_nearest
from lieflow.discovery.preprocessing.sampling import CloudBatch

SHELL_COUNT, TYPE_CHANNEL_COUNT = 3, 4
VECTOR_COUNT, DIRECTION_COUNT = 24, 4
LOW_DEGREE = 6
LOW_DEGREE_LENGTH = count_coefficients(LOW_DEGREE)
CHUNK_POINT_COUNT = 8192
BASIS_CLOUD_COUNT = 150
NEIGHBOR_COUNT, MAX_PAIRED_CLOUD_COUNT = 8, 3000


@dataclass(frozen=True, eq=False)
class Features:
    """Arrays with one row for each cloud."""

    moments: np.ndarray
    """(clouds, channels, 224) harmonic moments: sharp, to be averaged over many clouds."""
    descriptors: np.ndarray
    """(clouds, channels, 3 or 48) coefficients: smooth, to compare and register two clouds."""
    scalars: np.ndarray
    """(clouds, k) invariants that `descriptors` lacks: size, radial profile and composition."""
    invariants: np.ndarray
    """(clouds, k), by which clouds of similar shape are found."""
    points: np.ndarray
    """(clouds, points, 3), normalized; missing points are zero."""
    indices: np.ndarray
    is_repeat: np.ndarray

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: np.ndarray | slice) -> Features:
        return Features(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def inertia(self) -> float:
        """The mean squared change of `descriptors` per squared radian of rotation."""
        tangents = compute_tangents(self.descriptors[:BASIS_CLOUD_COUNT])
        return float(np.square(tangents).sum(2).mean()) + 1e-12

    @cached_property
    def similar_pairs(self) -> np.ndarray:
        """(2, pairs) rows of clouds of which one is among the other's nearest, by `invariants`."""
        invariants = self.invariants[:MAX_PAIRED_CLOUD_COUNT]
        nearest = find_nearest(invariants, invariants, NEIGHBOR_COUNT)
        rows = np.arange(count := len(nearest))[:, None]
        keys = np.unique(np.minimum(rows, nearest) * count + np.maximum(rows, nearest))
        return np.array(np.divmod(keys, count))

    def drop_repeats(self) -> Features:
        """Return the distinct clouds, unless they are so few that the distribution is discrete."""
        limit = max(thresholds.MIN_DISTINCT_CLOUD_COUNT, len(self) / thresholds.MAX_MULTIPLICITY)
        is_sufficient = np.count_nonzero(~self.is_repeat) >= limit
        return self[~self.is_repeat] if is_sufficient and self.is_repeat.any() else self

    def to_vectors(self, descriptors: np.ndarray) -> np.ndarray:
        """Return one vector for each cloud: its rotated `descriptors`, then its `scalars`."""
        return np.hstack([descriptors.reshape(len(self), -1), self.scalars])


def compute_features(
    batch: CloudBatch,
    points: np.ndarray,
    log_radii: np.ndarray,
    ordered: bool,
    rng: np.random.Generator,
) -> Features:
    """Compute the features of `batch` from the result of `normalize_points`.

    If `ordered`, point k of one cloud corresponds to point k of another.
    """
    shells, profile = _compute_shell_moments(batch, points)
    parts = [shells]
    if points.shape[1] > 1:
        parts.append(_compute_axis_moments(points))
    if ordered:
        vectors = _compute_principal_vectors(points)
        leading = vectors[:, :DIRECTION_COUNT]
        power = np.square(leading).sum(2).mean(0)
        directions, weights = _split_polar(leading / np.sqrt(power + 1e-3 * power.max())[:, None])
        parts.append(weights[..., None] * evaluate_harmonics(directions))
        descriptors, profile = vectors[..., YZX], profile[:, SHELL_COUNT:] / 10
    else:
        blocks = split_degrees(shells[..., :LOW_DEGREE_LENGTH])
        # A degree that a symmetric shape lacks holds only noise, which must stay small.
        floor = 0.03 * np.max([np.square(block).sum(2).mean(0) for block in blocks], axis=0) + 1e-6
        descriptors = np.concatenate(
            [_whiten_channels(b, floor) / n for n, b in enumerate(blocks, 2)], 2
        )
    moments = np.concatenate(parts, axis=1)
    del parts, shells  # They are as large as `moments`, which sets the peak memory.
    for block in split_degrees(moments):
        block[:] = _whiten_channels(block)
    scalars = np.column_stack([profile - profile.mean(0), np.clip(log_radii, -10, 10) / 2])
    scalars = scalars.astype(np.float32)
    # The first rows of the Gram matrix determine the rest.
    grams = [(b[:, :6] @ b.mT).reshape(len(b), -1) for b in split_degrees(descriptors)]
    invariants = np.hstack([scalars, *grams])
    # Without jitter, equal shapes would all have the same few nearest neighbors.
    scale = 0.02 * np.sqrt(invariants.var(0).mean() + 1e-2 * np.square(invariants).mean())
    invariants += scale * rng.standard_normal(invariants.shape, np.float32)
    return Features(
        moments, descriptors, scalars, invariants, points, batch.indices, batch.is_repeat
    )


def _compute_shell_moments(batch: CloudBatch, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return mean harmonics by soft radial shell and point type, and each channel's weight."""
    type_codes = None if batch.types is None else _encode_types(batch.types[batch.present])
    sizes = batch.sizes.astype(np.float32)[:, None, None]
    moments, totals = [], []
    step = max(CHUNK_POINT_COUNT // points.shape[1], 1)
    for rows in (np.s_[start : start + step] for start in range(0, len(points), step)):
        directions, radii = _split_polar(points[rows])
        outer, inner = radii**2, 1 - radii**2
        weights = radii[:, None] * np.stack([outer * outer, outer * inner, inner * inner], axis=1)
        if type_codes is not None and batch.types is not None:
            codes = type_codes[batch.types[rows] * batch.present[rows]]
            weights = np.hstack([weights, radii[:, None] * codes.mT])
        weights /= sizes[rows]
        moments.append(sum_harmonics(directions, weights))
        totals.append(10 * weights.sum(2))
    return np.concatenate(moments), np.concatenate(totals)


def _encode_types(types: np.ndarray) -> np.ndarray | None:
    """Return a code for each type index: one-hot if there are few types, else fixed and random."""
    distinct = np.unique(types)
    if len(distinct) < 2:
        return None
    codes = np.eye(len(distinct))
    if len(distinct) > TYPE_CHANNEL_COUNT:
        codes = np.random.default_rng(0).normal(0, 0.5, (len(distinct), 2 * TYPE_CHANNEL_COUNT))
    table = np.zeros((distinct.max() + 1, codes.shape[1]), np.float32)
    table[distinct] = codes
    return table


def _compute_axis_moments(points: np.ndarray) -> np.ndarray:
    """Return harmonics of each cloud's principal axes, which stay sharp if no shape recurs."""
    variances, axes = np.linalg.eigh(points.mT @ points)
    gaps = np.diff(variances, axis=1) / (variances[:, -1:] + 1e-12)
    weights = np.tanh(4 * np.stack([gaps[:, 0], gaps.min(1), gaps[:, 1]], axis=1))
    projections = axes.mT @ points.mT
    squares = projections * projections
    skews = np.vecdot(squares, projections) / (np.vecdot(squares, np.abs(projections)) + 1e-3)
    moments = weights[..., None] * evaluate_harmonics(axes.mT)
    # An axis has no sign, so the odd degrees take theirs from the skewness along it.
    for block in split_degrees(moments)[::2]:
        block *= np.tanh(4 * skews)[..., None]
    return moments


def _compute_principal_vectors(points: np.ndarray) -> np.ndarray:
    """Return the linear combinations of ordered points that have the most variance."""
    length = points.shape[1]
    rows = points[:BASIS_CLOUD_COUNT].mT.reshape(-1, length)
    basis = np.linalg.svd(rows, full_matrices=False)[2][:VECTOR_COUNT]
    return (basis / length**0.5) @ points


def _whiten_channels(block: np.ndarray, floor: np.ndarray | float = 1e-6) -> np.ndarray:
    """Mix the channels of one degree to equal power, with a ridge for the nearly empty ones."""
    rows = block.swapaxes(0, 1).reshape(block.shape[1], -1)
    gram = (rows @ rows.T).astype(float) / len(block)
    scales = 1 / np.sqrt(gram.diagonal() + floor)
    powers, axes = np.linalg.eigh(gram * np.outer(scales, scales))
    mixing = ((axes / np.sqrt(powers + 0.05)).T * scales).astype(np.float32)
    return (mixing @ rows).reshape(len(rows), len(block), -1).swapaxes(0, 1)


def _split_polar(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return directions, and radii mapped to [0, 1) so that no point has unbounded influence."""
    squares = np.einsum("...i,...i->...", points, points)
    radii = np.sqrt(squares)
    return points / np.maximum(radii, 1e-12)[..., None], radii / np.sqrt(1 + squares)
