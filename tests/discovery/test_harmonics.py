import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import eval_legendre

from lieflow.discovery.features.harmonics import (
    compute_tangents,
    compute_wigner_blocks,
    evaluate_harmonics,
    rotate_coefficients,
    split_degrees,
    sum_harmonics,
)


def sample_directions(rng):
    return Rotation.random(20, rng=rng).apply([0, 0, 1])


def test_harmonics_obey_addition_theorem(rng):
    a, b = sample_directions(rng), sample_directions(rng)
    blocks = zip(*(split_degrees(evaluate_harmonics(x)) for x in (a, b)), strict=True)
    for degree, (y_a, y_b) in enumerate(blocks, 1):
        expected = eval_legendre(degree, np.vecdot(a, b))
        np.testing.assert_allclose(np.vecdot(y_a, y_b), expected, atol=1e-10)


def test_sum_harmonics_matches_direct_sum(rng):
    directions, weights = sample_directions(rng), rng.normal(size=(2, 20))
    sums = sum_harmonics(directions[None], weights[None])[0]
    np.testing.assert_allclose(sums, weights @ evaluate_harmonics(directions), atol=1e-10)


def test_actions_match_rotated_directions(rng):
    directions = sample_directions(rng)
    matrices = Rotation.random(20, rng=rng).as_matrix() * rng.choice([-1, 1], (20, 1, 1))
    matrices[:3] = [np.eye(3), np.diag([1, -1, -1]), np.diag([-1, -1, 1])]  # Gimbal lock.
    values = evaluate_harmonics(directions)
    expected = evaluate_harmonics(np.matvec(matrices, directions))
    for length in (3, 48, 224):
        rotated = rotate_coefficients(values[:, None, :length], matrices)[:, 0]
        np.testing.assert_allclose(rotated, expected[:, :length], atol=1e-9)
    blocks = map(np.matvec, compute_wigner_blocks(matrices), split_degrees(values), strict=True)
    np.testing.assert_allclose(np.hstack(list(blocks)), expected, atol=1e-5)


def test_tangents_match_finite_differences(rng):
    directions, step = sample_directions(rng), 1e-6 * rng.normal(size=3)
    values = evaluate_harmonics(directions)
    change = evaluate_harmonics(Rotation.from_rotvec(step).apply(directions)) - values
    np.testing.assert_allclose(step @ compute_tangents(values[:, None]), change, atol=1e-9)
