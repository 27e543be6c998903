"""Fill values, outliers, duplicated clouds and rounding: artifacts that a test would misread."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from lieflow.data.point_clouds import format_count
from lieflow.discovery import thresholds
from lieflow.discovery.preprocessing.sampling import CloudBatch
from lieflow.errors import InputError

MIN_POINTS_FOR_OUTLIERS = 5
MEDIAN_ITERATION_COUNT = 12
MAX_LISTING_COUNT, MAX_FILL_VALUE_COUNT = 5, 4
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MAX_GRID_POINT_COUNT = 20_000


def remove_fill_values(batch: CloudBatch) -> CloudBatch:
    """Mark the points that hold a fill value, such as -9999, as missing.

    A fill value is the smallest or largest coordinate, and is far from the other values. It may
    be nearer if it recurs where data would not: among noisy values, or as whole points. A
    coordinate that most points share is an offset, unless it fills whole points.

    Raises
    ------
    InputError
        If all points are identical.
    """
    coordinates = batch.points[..., : batch.dimension]
    values = coordinates[batch.present]
    if not len(values) or (values == values[0]).all():
        raise InputError("All the points are identical, so there is nothing to rotate.")
    lowest, highest = values.min(), values.max()
    others = values[(values > lowest) & (values < highest)]
    if not len(others) or not (spread := np.ptp(others)):
        return batch
    present, omitted = batch.present, batch.omitted
    for value, gap in (lowest, others.min() - lowest), (highest, highest - others.max()):
        if gap <= thresholds.RECURRING_FILL_VALUE_GAP * spread:
            continue
        matches = (coordinates == value) & present[..., None]
        is_fill = matches.any(2)
        count, fills_points = is_fill.sum(), (matches.all(2) == is_fill).all()
        sample = others[:MAX_GRID_POINT_COUNT]
        is_noisy = len(np.unique(sample)) > len(sample) / 2
        is_recurring = count > 2 and (is_noisy or fills_points)
        is_offset = count >= present.sum() * (1 if fills_points else 0.5)
        if (is_recurring or gap > thresholds.FILL_VALUE_GAP * spread) and not is_offset:
            present = present & ~is_fill
            omitted += (f"{format_count(count, 'point')} with the value {value:g}",)
    if present is batch.present:
        return batch
    # The data may have a second fill value.
    cleaned = _mask_points(batch, present, omitted)
    return remove_fill_values(cleaned) if len(omitted) < MAX_FILL_VALUE_COUNT else cleaned


def limit_outliers(batch: CloudBatch, clip: bool) -> CloudBatch:
    """Leave out rare gross outliers and, if `clip`, move other outliers towards their cloud.

    Both depend on distances alone, so they commute with rotations and keep every symmetry.
    """
    radii = np.linalg.norm(batch.subtract_centres(), axis=2)
    medians = _compute_medians(radii, batch.present)
    has_outlier = radii.max(1) > thresholds.OUTLIER_RADIUS * medians
    rows = np.flatnonzero(has_outlier & (batch.sizes >= MIN_POINTS_FOR_OUTLIERS) & (medians > 0))
    if not len(rows):
        return batch
    affected = batch.select_clouds(rows)
    centres = affected.centroids
    for _ in range(MEDIAN_ITERATION_COUNT):  # Weiszfeld's algorithm for the geometric median.
        radii = np.linalg.norm(affected.subtract_centres(centres), axis=2)
        medians = _compute_medians(radii, affected.present)[:, None] + np.finfo(float).tiny
        weights = affected.present / np.maximum(radii / medians, 1) ** 2
        centres = np.vecmat(weights, affected.points) / weights.sum(1, keepdims=True)
    offsets = affected.subtract_centres(centres)
    ratios = np.linalg.norm(offsets, axis=2) / medians
    points, present, omitted = batch.points.copy(), batch.present.copy(), batch.omitted
    is_gross = ratios > thresholds.GROSS_OUTLIER_RADIUS
    if 0 < is_gross.sum() < thresholds.MAX_OUTLIER_FRACTION * present.sum():
        present[rows] &= ~is_gross
        omitted += (format_count(is_gross.sum(), "outlying point"),)
    if clip:
        scales = np.maximum(ratios / thresholds.CLIP_RADIUS, 1)
        points[rows] = centres[:, None] + offsets / scales[..., None]
    return _mask_points(replace(batch, points=points), present, omitted)


def remove_duplicates(batch: CloudBatch, grid_step: float) -> CloudBatch:
    """Keep one of each set of identical clouds, unless the copies are independent draws.

    They can be only if the data is free of noise, which shows in that a repeated cloud also
    occurs in other poses. Those copies are kept and marked in `is_repeat`, except that data which
    was listed k times is reduced to one listing.
    """
    # A sum over the points, so that a copy with its points permuted has the same hash.
    x, y, z = np.moveaxis(batch.points, -1, 0)
    projections = x + 2**0.5 * y + 3**0.5 * z
    bits = (projections + 0.0).view(np.uint64)
    if batch.types is not None:
        bits = bits + (batch.types * batch.present).astype(np.uint64)
    bits = (bits ^ (bits >> 31)) * HASH_MULTIPLIER
    bits ^= bits >> 29
    hashes = bits.sum(1)
    _, first, inverse, counts = np.unique(hashes, True, True, True)
    if len(first) == len(batch):
        return batch
    # Copies with the same order of points are adjacent, so that one listing keeps each order.
    order = np.lexsort((bits @ np.arange(bits.shape[1], dtype=np.uint64), inverse))
    copy_numbers = np.empty(len(batch), int)
    copy_numbers[order] = np.arange(len(batch)) - np.repeat(np.cumsum(counts) - counts, counts)
    if len(first) >= thresholds.MIN_CLOUD_COUNT and not _is_noise_free(
        batch, first, counts > 1, grid_step
    ):
        is_kept = copy_numbers == 0
    else:
        listing_count = _count_listings(inverse[np.argsort(batch.indices)], counts)
        is_kept = copy_numbers % listing_count == 0
    batch = replace(batch, is_repeat=copy_numbers > 0)
    if is_kept.all():
        return batch
    omitted = (*batch.omitted, format_count((~is_kept).sum(), "duplicated cloud"))
    return replace(batch.select_clouds(is_kept), omitted=omitted)


def estimate_grid_step(batch: CloudBatch) -> float:
    """Return the spacing of the grid that the coordinates were rounded to, or 0 if none."""
    cloud_count = MAX_GRID_POINT_COUNT // batch.points.shape[1] + 1
    points = batch.points[:cloud_count][batch.present[:cloud_count]]
    gaps = np.concatenate([np.diff(np.unique(values)) for values in points.T])
    multiples = gaps / gaps.min(initial=np.inf)
    is_on_grid = len(gaps) and np.allclose(multiples, multiples.round(), rtol=0.01)
    return float(gaps.min()) if is_on_grid else 0.0


def _is_noise_free(
    batch: CloudBatch, first: np.ndarray, is_repeated: np.ndarray, grid_step: float
) -> bool:
    """Return whether most repeated clouds have the sorted radii of another distinct cloud."""
    if not batch.has_shapes:
        # Single points have no invariant before their centre is known.
        is_discrete = len(batch) > thresholds.MAX_MULTIPLICITY * len(first)
        return is_discrete or bool(np.mean(is_repeated) > 0.9)
    distinct = batch.select_clouds(first)
    radii = np.sort(np.linalg.norm(distinct.subtract_centres(), axis=2))[:, -8:]
    distances, _ = KDTree(radii).query(radii[is_repeated], [2], p=np.inf)
    return bool(np.median(distances) <= max(grid_step, 1e-4 * np.median(radii)))


def _count_listings(sequence: np.ndarray, counts: np.ndarray) -> int:
    """Return k if the `sequence` of cloud identifiers lists one data set k times, else 1."""
    for count in range(MAX_LISTING_COUNT, 1, -1):
        if (counts % count).any() or len(sequence) < count * thresholds.MIN_CLOUD_COUNT:
            continue
        # With few distinct clouds a common divisor may be chance, so the order must repeat too.
        listings = sequence.reshape(count, -1)
        if len(counts) >= thresholds.MIN_CLOSURE_CLOUD_COUNT or (listings == listings[0]).all():
            return count
    return 1


def _compute_medians(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return the upper median of each row's present values."""
    ascending = np.sort(np.where(present, values, np.inf))
    return ascending[np.arange(len(values)), present.sum(1) // 2]


def _mask_points(batch: CloudBatch, present: np.ndarray, omitted: tuple[str, ...]) -> CloudBatch:
    points = batch.points * present[..., None]
    batch = replace(batch, points=points, present=present, omitted=omitted)
    return batch.select_clouds(present.any(1))
