"""Nested partitions of the canonical clouds, from one stratum to a few clouds in each."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform

from lieflow.discovery import thresholds
from lieflow.discovery.features.neighbors import find_nearest
from lieflow.discovery.inference.poses import sum_by_index

MAX_ANCHOR_COUNT = 512
STRATUM_COUNTS = (1, 4, 16, 64, 256)
MIN_SHAPE_STRATUM_SIZE = 5


@dataclass(frozen=True, eq=False)
class Strata:
    """Each partition is a (clouds,) array of stratum indices from 0."""

    partitions: list[np.ndarray]
    """From coarse to fine. The first has one stratum."""
    shape_level: int
    """The index of the coarsest partition that separates the shapes."""
    has_templates: bool = False
    """Whether the shapes recur, and each has a template of its own."""

    @property
    def shapes(self) -> np.ndarray:
        """The partition at `shape_level`."""
        return self.partitions[self.shape_level]


def build_strata(vectors: np.ndarray, shape_variance: float) -> Strata:
    """Cluster the first clouds by Ward's method, and assign the others to their nearest one.

    A stratum of one shape may have `shape_variance` beyond the variance of the noise.
    """
    count = min(len(vectors) // 2, MAX_ANCHOR_COUNT)
    anchors = (vectors[:count] - vectors[:count].mean(0)).astype(float)
    gram = anchors @ anchors.T
    squares = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
    tree = ward(np.sqrt(np.maximum(squareform(squares, checks=False), 0)))
    # The variance within the clusters after each merge.
    variances = np.cumsum(tree[:, 2] ** 2 / 2) / np.arange(1, count)
    limit = thresholds.SHAPE_NOISE_FACTOR * variances[count // 2] + shape_variance
    shape_count = count - np.searchsorted(variances, limit, "right")
    shape_count = min(shape_count, len(vectors) // MIN_SHAPE_STRATUM_SIZE)
    counts = sorted({shape_count, count, *(k for k in STRATUM_COUNTS if 1.5 * k < count)})
    nearest = find_nearest(vectors, vectors[:count])[:, 0]
    partitions = [fcluster(tree, k, "maxclust")[nearest] for k in counts[:-1]] + [nearest]
    partitions = [np.unique(partition, return_inverse=True)[1] for partition in partitions]
    return Strata(partitions, counts.index(shape_count))


def compute_stratum_means(values: np.ndarray, partition: np.ndarray) -> np.ndarray:
    """Return the (strata, ...) means of the rows of `values`."""
    sizes = np.bincount(partition).astype(values.dtype)
    return (sum_by_index(values, partition, len(sizes)).T / sizes).T


def subtract_stratum_means(values: np.ndarray, partition: np.ndarray) -> np.ndarray:
    """Return each row of `values` minus the mean of its stratum."""
    return values - compute_stratum_means(values, partition)[partition]
