import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from lieflow.data.images.transforms import build_z_poses
from lieflow.views.representations import SO2Representation, SO3Representation

DEGREE = 8


def compute_matrices(rho, rotations):
    rotations = torch.as_tensor(rotations, dtype=torch.float32)
    return rho(torch.eye(rho.dimension).expand(len(rotations), -1, -1), rotations).mT


@pytest.fixture(params=["circle", "random", "octahedral"])
def case(request, rng):
    if request.param == "circle":
        return SO2Representation(DEGREE), build_z_poses(rng.uniform(-np.pi, np.pi, 24))
    if request.param == "random":
        return SO3Representation(DEGREE), Rotation.random(24, rng).as_matrix()
    return SO3Representation(DEGREE), Rotation.create_group("O").as_matrix()  # includes gimbal lock


def test_representation_is_homomorphism(case):
    rho, a = case
    b = np.roll(a, 5, axis=0)
    product = compute_matrices(rho, a) @ compute_matrices(rho, b)
    torch.testing.assert_close(compute_matrices(rho, a @ b), product, atol=2e-5, rtol=0)


def test_representation_is_orthogonal(case):
    rho, rotations = case
    d = compute_matrices(rho, rotations)
    torch.testing.assert_close(d @ d.mT, torch.eye(rho.dimension).expand_as(d), atol=2e-5, rtol=0)


def test_wigner_blocks_match_characters(rng):
    rotations = Rotation.random(20, rng)
    d, theta = (
        compute_matrices(SO3Representation(DEGREE), rotations.as_matrix()),
        rotations.magnitude(),
    )
    np.testing.assert_allclose(d[:, 1:4, 1:4], rotations.as_matrix(), atol=1e-6)
    for k in range(DEGREE + 1):
        trace = d.diagonal(dim1=1, dim2=2)[:, k**2 : (k + 1) ** 2].sum(1)
        character = np.sin((2 * k + 1) * theta / 2) / np.sin(theta / 2)
        np.testing.assert_allclose(trace, character, atol=1e-4)


def test_so2_representation_has_each_frequency_once():
    phases = (
        torch.linalg.eigvals(compute_matrices(SO2Representation(3), build_z_poses(0.4))[0])
        .angle()
        .sort()
        .values
    )
    np.testing.assert_allclose(phases, 0.4 * np.arange(-3, 4), atol=1e-5)


def test_estimate_angle_recovers_rotation_angle(case):
    rho, rotations = case
    z = torch.randn(len(rotations), 6, rho.dimension)
    angles = rho.estimate_angle(z, rho(z, torch.as_tensor(rotations, dtype=torch.float32)))
    np.testing.assert_allclose(angles, Rotation.from_matrix(rotations).magnitude(), atol=1e-3)
