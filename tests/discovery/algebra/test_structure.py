import numpy as np
import pytest
from scipy.linalg import block_diag, expm

from lieflow.discovery.algebra.coordinates import Whitening
from lieflow.discovery.algebra.standard_form import standardize_algebra
from lieflow.discovery.algebra.structure import compute_closure_error, fit_algebra
from lieflow.groups.algebra import (
    build_euclidean_basis,
    build_linear_basis,
    build_orthogonal_basis,
    compute_span,
    orthonormalize_basis,
)

J = np.array([[0.0, -1], [1, 0]])
PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]], np.eye(2)])
U2 = np.array([np.kron(m.real, np.eye(2)) + np.kron(m.imag, J) for m in 1j * PAULI])
GL3, GL4, SO3 = build_linear_basis(3), build_linear_basis(4), build_orthogonal_basis(3)
ALGEBRAS = [
    ("SO2", [np.kron(np.diag([1, 2]), J)]),
    ("SO2 x SO2", [np.kron(np.diag(row), J) for row in np.eye(2)]),
    ("SO3", [block_diag(generator, 0) for generator in SO3]),
    ("SO3", [block_diag(generator, generator) for generator in SO3]),
    ("SO3 x SO2", [*(block_diag(g, 0 * J) for g in SO3), block_diag(0 * SO3[0], J)]),
    ("SO5", build_orthogonal_basis(5)),
    ("SO1_1", build_orthogonal_basis(1, 1)),
    ("SO1_3 x scaling", [*build_orthogonal_basis(1, 3), np.eye(4)]),
    ("SO1_3", np.diag([3, 1, 1, 1]) @ build_orthogonal_basis(1, 3) / [3, 1, 1, 1]),
    ("SO2_2", build_orthogonal_basis(2, 2)),
    ("SU2", U2[:3]),
    ("U2", U2),
    ("Sp4", np.kron(J, np.eye(2)) @ compute_span(GL4 + GL4.mT)),
    ("SL3", compute_span(GL3 - np.trace(GL3, axis1=1, axis2=2)[:, None, None] * np.eye(3) / 3)),
    ("GL3", GL3),
    ("R", [np.diag([1.0, 1, 0])]),
    ("scaling", [np.eye(3)]),
    ("unnamed", build_euclidean_basis(2)),
]


def perturb_basis(basis, rng):
    """Return `basis` in a skewed frame, and an estimate of that which is off by about 0.02."""
    size = len(basis[0])
    frame = expm(0.4 * rng.normal(size=(size, size)) / np.sqrt(size))
    skewed = orthonormalize_basis(frame @ np.array(basis) @ np.linalg.inv(frame))
    return skewed, orthonormalize_basis(skewed + 0.02 / size * rng.normal(size=skewed.shape))


@pytest.mark.parametrize(("name", "basis"), ALGEBRAS, ids=[name for name, _ in ALGEBRAS])
def test_fit_algebra_closes_and_names_noisy_generators(name, basis, rng, compute_distance):
    expected, estimate = perturb_basis(basis, rng)
    size = expected.shape[1]
    algebra = fit_algebra(estimate, np.eye(size), 0.1)
    standard, _ = standardize_algebra(algebra, Whitening(np.eye(size), np.ones(size)))
    assert algebra.name == name
    assert compute_closure_error(orthonormalize_basis(standard)) < 1e-3
    assert compute_distance(standard, expected) < 0.03 * len(basis) ** 0.5


def test_fit_algebra_refuses_random_subspace(rng):
    assert fit_algebra(orthonormalize_basis(rng.normal(size=(4, 4, 4))), np.eye(4), 0.1) is None


def test_standardize_algebra_gives_rotation_with_period_two_pi(rng):
    algebra = fit_algebra(perturb_basis(ALGEBRAS[0][1], rng)[1], np.eye(4), 0.1)
    (generator,), frame = standardize_algebra(algebra, Whitening(np.eye(4), np.ones(4)))
    standard = frame @ generator @ np.linalg.inv(frame)
    np.testing.assert_allclose(standard, -standard.T, atol=1e-9)
    np.testing.assert_allclose(expm(2 * np.pi * generator), np.eye(4), atol=1e-8)
    assert np.abs(expm(np.pi * generator) - np.eye(4)).max() > 0.5
