"""Whether point k of one cloud corresponds to point k of another."""

import numpy as np

from lieflow.discovery.preprocessing.sampling import CloudBatch

QUERY_COUNT, REFERENCE_COUNT, MAX_POINT_COUNT = 100, 600, 64
MAX_ROLLED_RATIO, MAX_SHUFFLED_RATIO = 0.6, 0.05
MIN_SORTED_FRACTION = 0.98


def are_points_ordered(points: np.ndarray, present: np.ndarray, rng: np.random.Generator) -> bool:
    """Return whether permuting a cloud's centred `points` makes it much less like other clouds."""
    cloud_count, length = present.shape
    if length == 1 or cloud_count < 2:
        return length == 1
    split = min(QUERY_COUNT, cloud_count // 2)
    window = np.s_[split : split + REFERENCE_COUNT, :MAX_POINT_COUNT]
    references = _compute_invariants(points[window], present[window])
    rows, identity = np.arange(split)[:, None], np.tile(np.arange(length), (split, 1))

    def compute_mismatch(permutations: np.ndarray) -> float:
        index = rows, permutations[:, :MAX_POINT_COUNT]
        return _compute_nearest_mse(_compute_invariants(points[index], present[index]), references)

    given = compute_mismatch(identity)
    # Rolling keeps the runs of nearby points in a scan or a mesh, which correspond to nothing.
    rolled = compute_mismatch((identity + rng.integers(1, length, (split, 1))) % length)
    # Shuffling detects the order of a regular polygon, which rolling only rotates.
    shuffled = compute_mismatch(rng.permuted(identity, axis=1))
    return given < MAX_ROLLED_RATIO * rolled or given < MAX_SHUFFLED_RATIO * shuffled


def are_points_sorted(batch: CloudBatch) -> bool:
    """Return whether points are sorted by a coordinate or angle, an order that rotation changes."""
    batch = batch.select_clouds(np.s_[:QUERY_COUNT])
    if batch.points.shape[1] < 3:
        return False
    angles = [np.arctan2(p[..., 1], p[..., 0]) for p in (batch.points, batch.subtract_centres())]
    keys = np.stack([*np.moveaxis(batch.points, -1, 0), *angles, *np.mod(angles, 2 * np.pi)])
    steps = np.diff(keys, axis=2) * (batch.present[:, 1:] & batch.present[:, :-1])
    is_monotone = (steps > 0).any(2) != (steps < 0).any(2)
    return bool(is_monotone.mean(1).max() > MIN_SORTED_FRACTION)


def _compute_invariants(points: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return lengths and signed volumes by point index, and the mask of those that are known."""
    previous, second_previous = np.roll(points, 1, 1), np.roll(points, 2, 1)
    has_pair = present & np.roll(present, 1, 1)
    values = [
        np.linalg.norm(points, axis=2),
        np.linalg.norm(points - previous, axis=2),
        np.tanh(np.vecdot(np.cross(points, previous), second_previous)) / 2,
    ]
    mask = np.hstack([present, has_pair, has_pair & np.roll(present, 2, 1)]).astype(np.float32)
    return np.log1p(np.hstack(values)) * mask, mask


def _compute_nearest_mse(
    queries: tuple[np.ndarray, np.ndarray], references: tuple[np.ndarray, np.ndarray]
) -> float:
    """Return the mean squared difference to the nearest reference, over values known in both."""
    (a, mask_a), (b, mask_b) = queries, references
    squares = (a * a) @ mask_b.T + mask_a @ (b * b).T - 2 * a @ b.T
    overlaps = mask_a @ mask_b.T
    is_comparable = overlaps >= 0.7 * overlaps.max(1, keepdims=True)
    errors = np.where(is_comparable, squares / np.maximum(overlaps, 1), np.inf)
    return float(errors.min(1).mean()) + 1e-6
