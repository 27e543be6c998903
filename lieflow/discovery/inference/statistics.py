"""Tests that pose labels are uniform and independent, given the strata and the canonical clouds.

The null distribution is that of labels drawn independently and uniformly, so its moments are known
exactly. Tail probabilities come from the chi-square distribution with the same three moments.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lieflow.discovery import thresholds
from lieflow.discovery.inference.poses import sum_by_index

MIN_P_VALUE = 1e-300
MAX_PATTERN_SIZE, PATTERN_BEAM_WIDTH, MAX_PATTERN_TABLE_SIZE = 10, 24, 1_000_000
PATTERN_EXCEPTION_RATE = 0.05
"""The prior probability that a stratum does not follow the pattern, as when it mixes two shapes."""


@dataclass(frozen=True)
class PairStatistic:
    """A sum over the ordered pairs of clouds in a stratum, with mean 0 under the null hypothesis.

    Its mean otherwise is `sensitivity` times a squared effect size. `value` may be an array.
    """

    value: np.ndarray
    variance: float
    third_cumulant: float
    sensitivity: float

    @property
    def estimate(self) -> np.ndarray:
        """The unbiased estimate of the squared effect size."""
        return self.value / max(self.sensitivity, 1e-12)

    @property
    def standard_error(self) -> float:
        """The standard deviation of `estimate` under the null hypothesis."""
        return self.variance**0.5 / max(self.sensitivity, 1e-12)

    def compute_p_value(self, margin: float = 0.0) -> np.ndarray:
        """Return the p-value of the hypothesis that the effect size is at most `margin`."""
        scale, freedom = self._match_chi_square()
        statistic = np.maximum(self.value / scale + freedom, 0)
        if not margin:
            return special.chdtrc(freedom, statistic)
        # Patnaik's approximation of the noncentral distribution by a scaled central one.
        shift = margin**2 * self.sensitivity / scale
        ratio = (freedom + 2 * shift) / (freedom + shift)
        return special.chdtrc((freedom + shift) / ratio, statistic / ratio)

    def compute_upper_bound(self) -> float:
        """Return the upper confidence limit of the squared effect size."""
        scale, freedom = self._match_chi_square()
        statistic = max(float(self.value), 0) / scale + freedom
        shift = statistic - freedom
        # Solve shift = value + z * (standard deviation of the statistic at that shift).
        z_score = special.ndtri(thresholds.CONFIDENCE_LEVEL)
        root = np.sqrt(4 * z_score**2 + 4 * shift + 2 * freedom)
        shift += z_score * (2 * z_score + root)
        return float(shift * scale / max(self.sensitivity, 1e-12))

    def _match_chi_square(self) -> tuple[float, float]:
        """Return c and v such that c (chi-square with v degrees of freedom - v) has its moments."""
        variance = max(self.variance, 1e-24)
        scale = max(self.third_cumulant / (4 * variance), 1e-2 * variance**0.5)
        return scale, variance / (2 * scale**2)


def count_cells(labels: np.ndarray, partition: np.ndarray, label_count: int) -> np.ndarray:
    """Return the (..., strata, labels) contingency tables of (..., clouds) `labels`."""
    rows = labels.reshape(-1, len(partition))
    size = (partition.max() + 1) * label_count
    cells = rows + partition * label_count + size * np.arange(len(rows))[:, None]
    counts = np.bincount(cells.ravel(), minlength=size * len(rows))
    return counts.reshape(*labels.shape[:-1], -1, label_count)


def compute_frequency_statistic(tables: np.ndarray) -> PairStatistic:
    """Count the pairs in a stratum that share a label: with one stratum, Pearson's test.

    The squared effect size is the chi-square divergence of the labels from uniform.
    """
    sizes = _get_stratum_sizes(tables)
    label_count = tables.shape[-1]
    pairs = float((sizes * (sizes - 1)).sum())
    triples = float((sizes * (sizes - 1) * (sizes - 2)).sum())
    value = np.einsum("...sk,...sk->...", tables, tables) - sizes.sum() - pairs / label_count
    return _create_statistic(value, pairs, pairs, pairs, triples, label_count)


def compute_aligned_frequency_p_value(table: np.ndarray, products: np.ndarray) -> float:
    """Run Pearson's test on the sum of the rows of `table`, each relabelled to agree with the rest.

    Unrelated shapes label one pose differently. `products[:, r]` is the relabelling by element r.
    The p-value is multiplied by the number of ways to relabel, so any search among them is valid.
    """
    shape_count, label_count = table.shape
    options = table[np.argsort(-table.sum(1))][:, products.T]
    rows = np.zeros_like(table)
    for index in np.tile(np.arange(shape_count), 3):
        rows[index] = options[index, (options[index] @ (rows.sum(0) - rows[index])).argmax()]
    p_value = compute_frequency_statistic(rows.sum(0)[None]).compute_p_value()
    return float(p_value * float(label_count) ** (shape_count - 1))


def compute_missing_pattern_p_value(table: np.ndarray, products: np.ndarray) -> float:
    """Test whether the rows of `table` lack one set of labels, up to a relabelling of each row.

    For a fixed set, the likelihood ratio with a random relabelling has mean 1 under the null
    hypothesis. Markov's inequality and a union bound over the sets make any search valid.
    """
    sizes, label_count = table.sum(1), table.shape[1]
    if table.size * label_count > MAX_PATTERN_TABLE_SIZE:
        return 1.0
    is_empty = (table == 0)[:, products].astype(np.float32)  # (rows, label, relabelling)
    max_size, best = min(label_count // 3, MAX_PATTERN_SIZE), 0.0
    # A beam search; each set contains the identity and keeps the relabellings that it fits.
    patterns, fits = [frozenset([0])], is_empty[:, :1]
    for size in range(2, max_size + 1):
        gains = np.minimum(-sizes * np.log1p(-size / label_count), 50)[:, None, None]
        ratios = np.exp(gains) * (fits @ is_empty.mT) / label_count
        scores = np.log(PATTERN_EXCEPTION_RATE + (1 - PATTERN_EXCEPTION_RATE) * ratios).sum(0)
        for row, pattern in enumerate(patterns):
            scores[row, list(pattern)] = -np.inf
        top = np.argsort(-scores, axis=None)[: min(PATTERN_BEAM_WIDTH, np.isfinite(scores).sum())]
        rows, labels = np.unravel_index(top, scores.shape)
        patterns = [patterns[row] | {label} for row, label in zip(rows, labels, strict=True)]
        fits = fits[:, rows] * is_empty[:, labels]
        best = max(best, scores.max() - np.log(max_size * special.comb(label_count - 1, size - 1)))
    return float(np.exp(-best))


def compute_missing_pose_ratio(table: np.ndarray) -> float:
    """Return the likelihood ratio of "each row of `table` lacks one label" to uniform labels.

    If each row does lack a label, the ratio is below r with probability at most r.
    """
    gains = -table.sum(1) * np.log1p(-1 / table.shape[1])
    ratios = (table == 0).mean(1) * np.exp(np.minimum(gains, 50))
    logarithm = np.log(PATTERN_EXCEPTION_RATE + (1 - PATTERN_EXCEPTION_RATE) * ratios).sum()
    return float(np.exp(min(logarithm, 50)))


def compute_mean_statistic(
    values: np.ndarray, labels: np.ndarray, partition: np.ndarray, label_count: int
) -> PairStatistic:
    """Sum the dot products of (clouds, d) centred `values` over the pairs that share a label.

    The effect size is the root mean square difference of a label's mean from the overall mean.
    """
    values = values.astype(float)
    sizes = np.bincount(partition)
    _, cells = np.unique(partition * label_count + labels, return_inverse=True)
    cell_sums = sum_by_index(values, cells, cells.max() + 1)
    stratum_sums = sum_by_index(values, partition, len(sizes))
    norms = np.square(values).sum(1)
    value = np.square(cell_sums).sum() - np.square(stratum_sums).sum() / label_count
    value -= norms.sum() * (1 - 1 / label_count)
    if len(sizes) == 1:
        grams = (values.T @ values)[None]
        quadratics = np.vecdot(values @ grams[0], values)
    else:
        grams = sum_by_index(values[:, :, None] * values[:, None], partition, len(sizes))
        quadratics = np.vecdot(np.matvec(grams[partition], values), values)
    squares = np.square(grams).sum() - np.square(norms).sum()
    triangles = np.vdot(grams @ grams, grams) - 3 * norms @ quadratics + 2 * (norms**3).sum()
    # The sum of cubed dot products is small for centred values. It is bounded and not computed.
    cubes = squares * norms.mean() / 2
    pairs = float((sizes * (sizes - 1)).sum())
    return _create_statistic(value, pairs, squares, cubes, triangles, label_count)


def compute_empty_cell_p_value(tables: np.ndarray) -> np.ndarray:
    """Test the number of empty cells, with the translated Poisson approximation."""
    mean, variance = compute_empty_cell_moments(tables)
    count = np.count_nonzero(tables == 0, axis=(-2, -1)) - (mean - variance)
    return np.where(count > 0.5, special.gammainc(np.maximum(count, 0.5), variance), 1.0)


def compute_empty_cell_moments(tables: np.ndarray) -> tuple[float, float]:
    """Return the mean and variance of the number of empty cells under the null hypothesis."""
    sizes, m = _get_stratum_sizes(tables), tables.shape[-1]
    means = m * (1 - 1 / m) ** sizes
    variances = means + m * (m - 1) * (1 - 2 / m) ** sizes - means**2
    return float(means.sum()), max(float(variances.sum()), MIN_P_VALUE)


def compute_rare_pose_p_value(tables: np.ndarray) -> np.ndarray:
    """Test the smallest count of a pooled table, with the union bound over its labels."""
    total, label_count = int(_get_stratum_sizes(tables).sum()), tables.shape[-1]
    return label_count * special.bdtr(tables.min((-2, -1)), total, 1 / label_count)


def compute_t_test_p_value(samples: np.ndarray) -> np.ndarray:
    """Test whether the mean over the first axis of `samples` is positive."""
    errors = samples.std(0, ddof=1) / np.sqrt(len(samples)) + 1e-12
    return special.stdtr(len(samples) - 1, -samples.mean(0) / errors)


def compute_mean_upper_bound(samples: np.ndarray) -> np.ndarray:
    """Return the upper confidence limit of the mean over the first axis, taken as at least 0."""
    errors = samples.std(0, ddof=1) / np.sqrt(len(samples))
    quantile = special.stdtrit(len(samples) - 1, thresholds.CONFIDENCE_LEVEL)
    return np.maximum(samples.mean(0), 0) + quantile * errors


def combine_p_values(p_values: dict[str, float]) -> float:
    """Return the weighted Bonferroni p-value, by Sidak's formula so that it stays below 1."""
    ratio = min(p_value / thresholds.TEST_WEIGHTS[name] for name, p_value in p_values.items())
    return max(float(-np.expm1(-ratio)), MIN_P_VALUE)


def get_test_level(name: str) -> float:
    """Return the p-value below which the test `name` alone rejects a group."""
    return float(-np.log1p(-thresholds.SIGNIFICANCE_LEVEL) * thresholds.TEST_WEIGHTS[name])


def _get_stratum_sizes(tables: np.ndarray) -> np.ndarray:
    return tables.reshape(-1, *tables.shape[-2:])[0].sum(1).astype(float)


def _create_statistic(
    value: np.ndarray, pairs: float, squares: float, cubes: float, triangles: float, m: int
) -> PairStatistic:
    """Attach the cumulants of the sum of k_ij (1[labels equal] - 1/m), from sums of the kernel."""
    variance = 2 * (m - 1) / m**2 * max(squares, 0)
    third_cumulant = (m - 1) / m**3 * (8 * triangles + 4 * (m - 2) * cubes)
    return PairStatistic(value, variance, third_cumulant, pairs / m)
