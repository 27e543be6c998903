"""The general implementation, against scipy and against the closed forms."""

import numpy as np
import pytest
import roma
import torch
from scipy import linalg, stats

from lieflow.groups.algebra import build_named_basis
from lieflow.groups.base import Group
from lieflow.groups.hypotheses import hypothesis_group

NAMES = ["SO4", "SE2", "SE3", "SO1_3", "GL3"]


def append_ones(group, points):
    return torch.cat([points, torch.ones_like(points[..., :1])], -1) if group.is_affine else points


@pytest.mark.parametrize("name", NAMES)
def test_exp_matches_scipy_and_log_inverts_it(name, rng):
    group = hypothesis_group(name)
    coordinates = group.sample_coordinates(200).double() * torch.logspace(-6, 0, 200)[:, None]
    expected = linalg.expm(np.tensordot(coordinates, group.basis, 1))
    np.testing.assert_allclose(group.exp(coordinates), expected, atol=1e-7)
    np.testing.assert_allclose(group.log(torch.tensor(expected)), coordinates, atol=1e-7)
    np.testing.assert_allclose(group.exp(coordinates.float()), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["SO2", "SO3", "GL2_M"])
def test_closed_forms_match_general_implementation(name, rng):
    fast, general = hypothesis_group(name), Group(build_named_basis(name))
    coordinates = general.sample_coordinates(200).double()
    g = general.exp(coordinates)
    torch.testing.assert_close(fast.exp(coordinates), g, atol=1e-7, rtol=0)
    torch.testing.assert_close(fast.log(g), general.log(g), atol=1e-5, rtol=0)


def test_log_returns_nan_outside_the_group():
    matrices = torch.stack([torch.eye(4), 2 * torch.eye(4), torch.tensor([-1.0, 1, 1, 1]).diag()])
    assert hypothesis_group("SO4").log(matrices).isnan().all(1).tolist() == [False, True, True]


@pytest.mark.parametrize(
    "basis", [*map(build_named_basis, NAMES), [np.kron(np.eye(3), [[0, -9], [9, 0]])]]
)
def test_prior_reaches_its_bounds_and_stays_within_them(basis, rng):
    group = hypothesis_group({"basis": basis, "prior": {"max_angle": 2, "max_stretch": 0.5}})
    a = torch.tensordot(group.sample_coordinates(5000), group.get_basis(), 1)
    angles, stretches = (torch.linalg.matrix_norm(a + sign * a.mT, 2) / 2 for sign in (-1, 1))
    assert 0.9 < torch.hypot(angles / 2, stretches / 0.5).max() < 1.0001


def test_prior_is_uniform_in_its_ball(rng):
    radii = hypothesis_group("SO4").sample_coordinates(4000).norm(dim=1) / np.pi
    assert stats.kstest(radii**6, "uniform").pvalue > 0.01


@pytest.mark.parametrize("name", NAMES)
def test_registration_recovers_pose_and_invariants_are_constant(name, rng):
    group = hypothesis_group(name)
    g = group.sample_prior(100) @ group.sample_prior(100)
    cloud = append_ones(group, torch.randn(1, 9, group.point_dimension))
    moved = cloud @ g.mT
    expected = group.compute_invariants(cloud).expand(100, -1, -1)
    torch.testing.assert_close(group.compute_invariants(moved), expected, atol=1e-3, rtol=0)
    moved[:, :2] = 0  # missing points
    torch.testing.assert_close(group.register_clouds(cloud, moved), g, atol=1e-3, rtol=0)


def test_registration_of_noisy_clouds_matches_procrustes(rng):
    group, sources = hypothesis_group("SO4"), torch.randn(50, 12, 4)
    targets = sources @ group.sample_prior(50).mT + 0.2 * torch.randn(50, 12, 4)
    expected = roma.special_procrustes(targets.mT @ sources)
    torch.testing.assert_close(group.register_clouds(sources, targets), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["SE3", "SO1_3", "GL3"])
def test_whitening_inverts_an_element_up_to_rotation(name, rng):
    group = hypothesis_group(name)
    size, g = group.point_dimension, group.sample_prior(1)[0]
    white = size**0.5 * torch.cat([torch.eye(size), -torch.eye(size)])[None]
    product = group.compute_whitening(append_ones(group, white) @ g.T) @ g
    torch.testing.assert_close(product @ product.T, torch.eye(group.space), atol=1e-3, rtol=0)
