import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from lieflow.errors import NumericalError
from lieflow.groups.targets import build_target_group
from lieflow.metrics import elements
from lieflow.metrics.elements import solve_transport

TET, CIRCLE = build_target_group(finite="T"), build_target_group(axis=[0, 0, 1])


@pytest.mark.parametrize("target", [TET, CIRCLE])
def test_w1_equals_optimal_assignment_cost(target, rng):
    a, b = Rotation.random(150, rng=rng).as_matrix(), target.draw(150, rng)
    cost = np.linalg.norm(a[:, None] - b, axis=(2, 3))
    assert elements.compute_w1_between(a, b) == pytest.approx(
        cost[linear_sum_assignment(cost)].mean()
    )


def test_geodesic_distance_equals_rotation_angle(rng):
    a, b = Rotation.random(40, rng=rng), Rotation.random(40, rng=rng)
    angles = elements.compute_geodesic_distances(a.as_matrix(), b.as_matrix()).diagonal()
    np.testing.assert_allclose(angles, (a * b.inv()).magnitude(), atol=1e-6)


@pytest.mark.parametrize("target", [TET, CIRCLE])
def test_w1_floor_matches_perfect_sampler(target, rng):
    perfect = elements.compute_w1(target.draw(200 * 100, rng), target, seed=0, block=200)
    assert elements.estimate_w1_floor(target, 200, repeats=200) == pytest.approx(perfect, rel=0.1)


def test_scores_of_identity_match_closed_form():
    scores = elements.compute_scores(np.tile(np.eye(3), (20_000, 1, 1)), TET, seed=0)
    # Tet has eight rotations by 120 degrees and three by 180.
    assert scores["w1"] == pytest.approx((8 * np.sqrt(6) + 3 * np.sqrt(8)) / 12, abs=0.02)
    assert scores["w1_geodesic"] == pytest.approx((8 * 2 / 3 + 3) * np.pi / 12, abs=0.02)
    assert (scores["precision"], scores["coverage"]) == pytest.approx((0, 1 / 12))


def test_scores_of_scaled_rotations_have_no_geodesic_w1():
    scores = elements.compute_scores(1.01 * TET.get_grid(), TET, seed=0)
    assert scores["precision"] == pytest.approx(0.01 * np.sqrt(3))
    assert np.isnan(scores["w1_geodesic"])


def test_scores_reject_nan():
    with pytest.raises(NumericalError, match="NaN"):
        elements.compute_scores(np.full((5, 3, 3), np.nan), TET, seed=0)
    with pytest.raises(NumericalError, match="NaN"):
        solve_transport(np.full((3, 3), np.nan), np.ones(3), np.ones(3))


@pytest.mark.filterwarnings("ignore:numItermax")
def test_solve_transport_rejects_early_stop(rng):
    with pytest.raises(NumericalError, match="did not converge"):
        solve_transport(rng.random((50, 50)), np.ones(50), np.ones(50), max_iterations=5)


def test_rounded_reference_barely_changes_w1(rng):
    circle = build_target_group(axis=[1, 2, 2])
    samples = circle.draw(1500, rng)
    exact = elements.compute_w1_between(samples, circle.draw(1500, np.random.default_rng([0, 1])))
    assert elements.compute_w1(samples, circle, seed=0) == pytest.approx(exact, abs=3e-4)


@pytest.mark.parametrize("sample_count", [1000, 9999, 10001])
def test_w1_floor_matches_block_size(sample_count, rng):
    target = build_target_group(finite="I")
    scores = [elements.compute_w1(target.draw(sample_count, rng), target, s) for s in range(12)]
    floor = elements.estimate_w1_floor(target, elements.get_block_size(sample_count, 5000), 60)
    assert np.mean(scores) == pytest.approx(floor, rel=0.1)


@pytest.mark.parametrize("target", [TET, CIRCLE])
def test_matched_mass_rejects_guess_and_collapse(target, rng):
    guess, rotations_by_pi = Rotation.random(20_000, rng=rng), Rotation.create_group("C2")
    assert elements.compute_matched_mass(target.draw(20_000, rng), target) > 0.97
    assert elements.compute_matched_mass(guess.as_matrix(), target) < 0.01
    cell_count = len(target.get_grid(elements.ARC_COUNT))
    collapsed = elements.compute_matched_mass(rotations_by_pi.as_matrix(), target)
    assert collapsed == pytest.approx(2 / cell_count)


def test_scores_on_connected_target_separate_perfect_sampler_from_subgroup(rng):
    target = build_target_group(basis=np.cross(np.eye(3)[:, None], np.eye(3)))
    perfect, subgroup = Rotation.random(4000, rng=rng).as_matrix(), CIRCLE.draw(1000, rng)
    floor = elements.estimate_w1_floor(target, 200, repeats=20)
    assert elements.compute_w1(perfect, target, 0, block=200) == pytest.approx(floor, rel=0.03)
    assert elements.compute_matched_mass(perfect, target) > 0.95
    assert elements.compute_coverage(perfect, target) > 0.99
    assert elements.compute_matched_mass(subgroup, target) < 0.35
    assert elements.compute_coverage(subgroup, target) < 0.1
