"""Whitened coordinates on the subspace that the points span."""

from dataclasses import dataclass
from typing import Self

import numpy as np

RANK_TOLERANCE = 1e-4  # of a singular value, relative to the largest, once the columns are scaled


@dataclass(frozen=True, eq=False)
class Whitening:
    """The map x -> `x @ axes / scales`, after which the points' second moment is the identity."""

    axes: np.ndarray
    """(d, rank) orthonormal columns."""
    scales: np.ndarray
    """(rank,) root mean square of the points along each axis."""

    @classmethod
    def from_points(cls, points: np.ndarray, tolerance: float = RANK_TOLERANCE) -> Self:
        """Fit (n, d) `points`, which are not all zero."""
        # The rank must not depend on the unit of each coordinate.
        units = np.sqrt((points**2).mean(0))
        scaled = points / np.where(units > 0, units, 1)
        values, vectors = np.linalg.eigh(scaled.T @ scaled)
        span = np.linalg.qr(units[:, None] * vectors[:, values > tolerance**2 * values[-1]]).Q
        _, scales, rotation = np.linalg.svd(points @ span, full_matrices=False)
        return cls(span @ rotation.T, scales / np.sqrt(len(points)))

    @property
    def rank(self) -> int:
        """The dimension of the span."""
        return len(self.scales)

    @property
    def complement(self) -> np.ndarray:
        """(d, d - rank) orthonormal columns along which no point extends."""
        return np.linalg.svd(self.axes).U[:, self.rank :]

    @property
    def matrix(self) -> np.ndarray:
        """(rank, d): maps a column vector to whitened coordinates."""
        return (self.axes / self.scales).T

    @property
    def inverse(self) -> np.ndarray:
        """(d, rank): maps it back."""
        return self.axes * self.scales

    def restore_generators(self, generators: np.ndarray) -> np.ndarray:
        """Return (..., d, d) generators, which are zero on the complement of the span."""
        return self.inverse @ generators @ self.matrix
