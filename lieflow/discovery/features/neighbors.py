"""Nearest neighbors by brute force, which is faster than a tree in a hundred dimensions."""

import numpy as np

CHUNK_SIZE = 512


def find_nearest(
    queries: np.ndarray, references: np.ndarray, count: int = 1, query_count: int | None = None
) -> np.ndarray:
    """Return (queries, count) indices, for the first `query_count` queries if that is given.

    An array passed as both `queries` and `references` is not its own neighbor.
    """
    exclude_self, queries = queries is references, queries[:query_count]
    indices = np.empty((len(queries), count), int)
    mean = references.mean(0)
    centred = references - mean
    half_norms = np.square(centred).sum(1) / 2
    for start in range(0, len(queries), CHUNK_SIZE):
        scores = (mean - queries[start : start + CHUNK_SIZE]) @ centred.T
        scores += half_norms
        if exclude_self:
            np.fill_diagonal(scores[:, start:], np.inf)
        rows = np.arange(len(scores))
        for rank in range(count):  # For a small `count`, this is faster than a partition.
            indices[start + rows, rank] = nearest = scores.argmin(1)
            scores[rows, nearest] = np.inf
    return indices
