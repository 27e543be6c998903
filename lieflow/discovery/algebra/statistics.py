"""What both models share: spectra of generators, and tests on held-out clouds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

BLOCK_COUNT = 32
REJECTION_SIGMAS = 3.0


@dataclass(frozen=True)
class Violation:
    """How far some transformations are from being symmetries. `docs/labels.md` gives the units."""

    deviation: float
    bound: float
    """The 95% upper limit of `deviation`."""
    sigmas: float
    """The evidence that `deviation` exceeds the test's resolution."""

    @property
    def is_rejected(self) -> bool:
        """Whether the transformations are not symmetries."""
        return self.sigmas > REJECTION_SIGMAS


def select_worst(violations: list[Violation]) -> Violation:
    """Return the violation with the largest bound, among the rejections if there are any."""
    return max(violations, key=lambda violation: (violation.is_rejected, violation.bound))


def estimate_mean(values: np.ndarray, null_value: float = 0.0) -> tuple[float, float, float]:
    """Return the mean of `values`, its 95% upper limit, and the z-score of mean > `null_value`.

    The standard error is that of contiguous blocks, so neighbouring values may be correlated.
    """
    blocks = np.array_split(values.astype(float), min(BLOCK_COUNT, len(values)))
    mean = float(values.mean())
    error = np.std([block.mean() for block in blocks], ddof=1) / np.sqrt(len(blocks)) + 1e-12
    p_value = stdtr(len(blocks) - 1, (null_value - mean) / error)
    return mean, float(max(mean, 0) + 1.7 * error), float(np.clip(-ndtri(p_value), 0, 37))


def decompose_gram(gram: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted sensitivities in the span of orthonormal `basis`, and their generators."""
    rows = basis.reshape(len(basis), -1)
    values, vectors = np.linalg.eigh(rows @ gram @ rows.T)
    return np.sqrt(np.maximum(values, 0)), np.tensordot(vectors.T, basis, 1)


def split_blocks(count: int, period: int) -> np.ndarray:
    """Return a (count,) mask that holds out every `period`-th of many contiguous blocks."""
    return np.arange(count) * (BLOCK_COUNT * period) // count % period == period - 1
