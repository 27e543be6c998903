import numpy as np
import pytest
from scipy import stats

from lieflow.discovery import thresholds
from lieflow.discovery.inference import statistics


def test_weights_sum_to_one():
    assert sum(thresholds.TEST_WEIGHTS.values()) == pytest.approx(1)


def test_frequency_statistic_matches_pearson(rng):
    table = rng.multinomial(5000, [0.26, 0.25, 0.25, 0.24])
    p_value = statistics.compute_frequency_statistic(table[None]).compute_p_value()
    assert p_value == pytest.approx(stats.chisquare(table).pvalue, rel=0.02)


@pytest.mark.parametrize(("stratum_count", "label_count"), [(1, 60), (5, 4), (25, 24), (200, 2)])
def test_table_tests_hold_their_level(stratum_count, label_count, rng):
    partition = np.arange(600) % stratum_count
    labels = rng.integers(label_count, size=(5000, 600))
    tables = statistics.count_cells(labels, partition, label_count)
    frequency = statistics.compute_frequency_statistic(tables).compute_p_value()
    assert 0.005 < np.mean(frequency < 0.01) < 0.016
    assert np.mean(statistics.compute_empty_cell_p_value(tables) < 0.01) < 0.016
    pooled = tables.sum(1, keepdims=True)
    assert np.mean(statistics.compute_rare_pose_p_value(pooled) < 0.01) < 0.016


@pytest.mark.parametrize("stratum_count", [1, 30])
def test_mean_statistic_has_its_stated_null_distribution(stratum_count, rng):
    partition, values = np.arange(300) % stratum_count, rng.standard_t(6, (300, 3)) * [1, 0.5, 0.1]
    results = [
        statistics.compute_mean_statistic(values, labels, partition, 6)
        for labels in rng.integers(6, size=(800, 300))
    ]
    assert np.var([r.value for r in results]) == pytest.approx(results[0].variance, rel=0.2)
    assert stats.kstest([r.compute_p_value() for r in results], "uniform").pvalue > 1e-3


def test_upper_bound_covers_true_divergence(rng):
    probabilities = np.array([0.32, 0.27, 0.23, 0.18])
    divergence = 4 * np.square(probabilities).sum() - 1
    bounds = [
        statistics.compute_frequency_statistic(table[None]).compute_upper_bound()
        for table in rng.multinomial(500, probabilities, 1000)
    ]
    assert 0.93 < np.mean(np.array(bounds) >= divergence) < 0.999


def test_pattern_tests_detect_relabelled_rows_and_hold_their_level(rng):
    products = np.add.outer(np.arange(24), np.arange(24)) % 24

    def sample_table(weights, row_count, size):
        rows = rng.multinomial(size, weights / weights.sum(), row_count)
        return np.array([np.roll(row, rng.integers(24)) for row in rows])

    missing, uneven = rng.permutation(np.arange(24) >= 4), rng.permutation(np.linspace(1, 2, 24))
    for compute_p_value, weights, shape in [
        (statistics.compute_missing_pattern_p_value, missing, (25, 24)),
        (statistics.compute_aligned_frequency_p_value, uneven, (4, 1000)),
    ]:
        assert compute_p_value(sample_table(weights, *shape), products) < 1e-5
        null = [compute_p_value(sample_table(np.ones(24), *shape), products) for _ in range(200)]
        assert np.mean(np.array(null) < 0.05) <= 0.05


@pytest.mark.parametrize(("row_count", "size"), [(1, 100), (25, 60), (100, 10)])
def test_missing_pose_ratio_is_rarely_small_if_poses_are_missing(row_count, size, rng):
    tables = rng.multinomial(size, np.arange(24).clip(max=1) / 23, (500, row_count))
    ratios = np.array([statistics.compute_missing_pose_ratio(table) for table in tables])
    assert np.mean(ratios <= thresholds.MAX_MISSING_POSE_RATIO) < 0.03
    full = np.ones((row_count, 24), int)
    assert statistics.compute_missing_pose_ratio(full) < thresholds.MAX_MISSING_POSE_RATIO
