"""Rigid motions as 4 x 4 matrices: superposition, and candidates from a pair of anchor points."""

import numpy as np

MAX_ANCHOR_COMPARISONS = 20_000_000
MAX_CANDIDATES = 3000
IMAGES_PER_ANCHOR = 12


def make_affine(matrices: np.ndarray, translations: np.ndarray | float = 0.0) -> np.ndarray:
    """Return (n, 4, 4) operations from (n, 3, 3) `matrices` and (n, 3) `translations`."""
    operations = np.zeros((len(matrices), 4, 4))
    operations[:, :3, :3], operations[:, :3, 3], operations[:, 3, 3] = matrices, translations, 1
    return operations


def transform_points(operations: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply (n, 4, 4) `operations` to (p, 3) `points`, giving (n, p, 3)."""
    return points @ operations[:, :3, :3].mT + operations[:, None, :3, 3]


def get_determinants(operations: np.ndarray) -> np.ndarray:
    """Return +1 for each proper operation and -1 for each improper one."""
    return np.sign(np.linalg.det(operations))


def project_to_orthogonal(
    matrices: np.ndarray, determinants: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return the orthogonal matrices with `determinants` that are nearest to `matrices`."""
    left, _, right = np.linalg.svd(matrices)
    left[..., -1] *= (determinants * get_determinants(left @ right))[..., None]
    return left @ right


def superpose_points(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    determinants: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Return the (n, 4, 4) operations that map `sources` to `targets` with least squared error.

    `sources` and `targets` broadcast to (n, p, 3), and `weights` is (n, p).
    """
    weights = (weights / np.maximum(weights.sum(1, keepdims=True), 1))[:, None]
    source_means, target_means = weights @ sources, weights @ targets
    covariances = (weights * (targets - target_means).mT) @ (sources - source_means)
    matrices = project_to_orthogonal(covariances, determinants)
    return make_affine(matrices, (target_means - source_means @ matrices.mT)[:, 0])


def get_principal_frame(points: np.ndarray) -> np.ndarray:
    """Return the principal axes of centred `points` as columns, the longest last."""
    return np.linalg.eigh(points.T @ points).eigenvectors


def compute_angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (n, m) angles between two sets of operations; pi where determinants differ."""
    traces = first[:, :3, :3].reshape(-1, 9) @ second[:, :3, :3].reshape(-1, 9).T
    angles = np.arccos(np.clip((traces - 1) / 2, -1, 1))
    return np.where(get_determinants(first)[:, None] == get_determinants(second), angles, np.pi)


def select_distinct(operations: np.ndarray, resolution: float, limit: int) -> np.ndarray:
    """Return the indices of the first `limit` operations that are `resolution` radians apart."""
    remaining = np.arange(len(operations))
    selected: list[int] = []
    flat = operations[:, :3, :3].reshape(-1, 9)
    min_trace = 1 + 2 * np.cos(resolution)
    while len(remaining) and len(selected) < limit:
        selected.append(int(remaining[0]))
        remaining = remaining[1:][flat[remaining[1:]] @ flat[remaining[0]] < min_trace]
    return np.array(selected, int)


def match_anchor_pairs(points: np.ndarray, invariants: np.ndarray, tolerance: float) -> np.ndarray:
    """Return (n, 4, 4) candidate operations about the origin, both proper and improper.

    A symmetry maps two anchor points to two points with the same `invariants` (p, k) and the same
    separation, and is determined by them. Pairs that differ by more than `tolerance` are dropped,
    and of the rest the closest matches are returned. The anchors are extreme points of the convex
    hull, which every triangulation of a surface has among its vertices.
    """
    squared_radii = (points**2).sum(1)
    first = squared_radii.argmax()
    heights = points @ points[first] / np.sqrt(squared_radii[first])
    second = (squared_radii - 0.999 * heights**2).argmax()

    first_errors, second_errors = (
        np.abs(invariants - invariants[anchor]).max(1) for anchor in (first, second)
    )
    seconds = np.flatnonzero(second_errors <= tolerance)
    firsts = np.argsort(first_errors, kind="stable")[: (first_errors <= tolerance).sum()]
    firsts = firsts[: MAX_ANCHOR_COMPARISONS // len(seconds)]
    squared = squared_radii[firsts, None] + squared_radii[seconds]
    squared -= 2 * points[firsts] @ points[seconds].T
    errors = np.abs(np.sqrt(np.abs(squared)) - np.linalg.norm(points[first] - points[second]))
    errors = np.maximum(np.maximum(errors, second_errors[seconds]), first_errors[firsts, None])

    count = min(IMAGES_PER_ANCHOR, len(seconds))
    columns = np.argpartition(errors, count - 1, axis=1)[:, :count]
    errors = np.take_along_axis(errors, columns, 1).ravel()
    best = np.argsort(errors, kind="stable")[: min((errors <= tolerance).sum(), MAX_CANDIDATES)]
    images = points[np.stack([firsts[best // count], seconds[columns.ravel()[best]]], 1)]
    covariances = images.mT @ points[[first, second]]
    return make_affine(
        np.concatenate([project_to_orthogonal(covariances, sign) for sign in (1, -1)])
    )
