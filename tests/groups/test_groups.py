import math

import numpy as np
import pytest
import torch
from scipy import linalg, stats
from scipy.spatial.transform import Rotation

from lieflow.errors import InputError
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.groups.linear import compute_exp_2d, compute_log_2d

GROUPS = [("SO2", "polar"), ("SO3", "polar")]
GROUPS += [(name, paths) for name in ("GL2_L", "GL2_M") for paths in ("exponential", "polar")]


@pytest.mark.parametrize("name", ["SO2", "SO3", "GL2_L"])
def test_exp_matches_scipy_expm(name, rng):
    group = hypothesis_group(name)
    coordinates = rng.normal(size=(50, group.dimension)) * np.logspace(-9, 0.3, 50)[:, None]
    expected = linalg.expm(np.tensordot(coordinates, group.get_basis().numpy(), 1))
    np.testing.assert_allclose(group.exp(torch.tensor(coordinates)), expected, atol=1e-9)


@pytest.mark.parametrize(("name", "paths"), GROUPS)
def test_exp_inverts_log_on_prior_samples(name, paths, rng):
    group = hypothesis_group(name, paths)
    g = group.sample_prior(2000)
    torch.testing.assert_close(group.exp(group.log(g)), g, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("angle", [0, 1e-7, math.pi - 1e-6, math.pi])
@pytest.mark.parametrize(("name", "paths"), GROUPS)
def test_log_is_accurate_near_zero_and_pi(name, paths, angle, rng):
    group = hypothesis_group(name, paths)
    axes = Rotation.random(20, rng=rng).apply([0, 0, 1]) if name == "SO3" else [[0, 0, 1]]
    rotations = Rotation.from_rotvec(angle * np.vstack([axes, [0, 0, 1]])).as_matrix().round(15)
    g = torch.tensor(rotations[:, : group.space, : group.space], dtype=group.dtype)
    torch.testing.assert_close(group.exp(group.log(g)), g, atol=1e-5, rtol=0)
    halfway = group.exp(group.log(g) / 2)
    torch.testing.assert_close(halfway @ halfway, g, atol=1e-5, rtol=0)


def test_matrix_log_matches_scipy_or_returns_nan(rng):
    g = compute_exp_2d(torch.tensor(rng.normal(size=(20, 2, 2))))
    np.testing.assert_allclose(compute_log_2d(g), [linalg.logm(m) for m in g.numpy()], atol=1e-8)
    assert compute_log_2d(torch.tensor([[-1.0, 0], [0, -2]]).double()).isnan().any()


def test_rotation_priors_are_uniform(rng):
    plane, space = hypothesis_group("SO2"), hypothesis_group("SO3")
    angles_2d = plane.log(plane.sample_prior(4000))[:, 0]
    assert stats.kstest(angles_2d, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01
    angles = space.log(space.sample_prior(4000)).norm(dim=1)
    assert stats.kstest(angles, lambda a: (a - np.sin(a)) / np.pi).pvalue > 0.01


@pytest.mark.parametrize(("name", "paths"), GROUPS[2:])
def test_linear_priors_bound_determinants(name, paths, rng):
    determinants = hypothesis_group(name, paths).sample_prior(20_000).det()
    assert 0 < determinants.min() < 0.3
    assert 1.95 < determinants.max() <= 2


@pytest.mark.parametrize(("name", "paths"), GROUPS)
def test_registration_recovers_pose_and_invariants_are_constant(name, paths, rng):
    group = hypothesis_group(name, paths)
    g, cloud = group.sample_prior(30), torch.randn(1, 9, group.space, dtype=group.dtype)
    transformed = cloud @ g.mT
    expected = group.compute_invariants(cloud).expand(30, -1, -1)
    torch.testing.assert_close(group.compute_invariants(transformed), expected, atol=1e-4, rtol=0)
    transformed[:, :2] = 0  # missing points
    torch.testing.assert_close(group.register_clouds(cloud, transformed), g, atol=1e-4, rtol=1e-6)


@pytest.mark.parametrize("name", ["SO2", "SO3", "GL2_L"])
def test_registration_of_degenerate_shapes_stays_in_group(name, rng):
    group = hypothesis_group(name, "polar")
    sources, targets = torch.randn(2, 200, 4, group.space, dtype=group.dtype)
    targets[:20, :, 0] = 0
    g = group.register_clouds(sources, targets)
    assert g.det().min() > 0
    torch.testing.assert_close(group.exp(group.log(g)), g, atol=1e-4, rtol=0)


def test_whitening_rejects_collinear_points(rng):
    line = torch.randn(50, 4, 1) * torch.tensor([0.3, 1.7])
    with pytest.raises(InputError, match="on one line"):
        hypothesis_group("GL2_L", "polar").compute_whitening(line)


def test_hypothesis_group_rejects_unknown_name():
    with pytest.raises(InputError, match=r"'SU2'.*SO2, SO3, O3, GL2, GL2_L, GL2_M, SO<n>"):
        hypothesis_group("SU2")


def test_free_so2_algebra_has_four_matrix_entries(rng):
    group = hypothesis_group("SO2", algebra="free")
    g, coordinates = group.sample_prior(20), torch.randn(20, 4)
    expected = np.array([linalg.logm(matrix).real.ravel() for matrix in g.double().numpy()])
    np.testing.assert_allclose(group.log(g), expected, atol=1e-5)
    expected = linalg.expm(coordinates.view(20, 2, 2).numpy())
    np.testing.assert_allclose(group.exp(coordinates), expected, atol=1e-4)
    with pytest.raises(InputError, match="needs a 2D hypothesis"):
        hypothesis_group("SO3", algebra="free")
