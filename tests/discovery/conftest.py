import numpy as np
import pytest
from scipy.spatial.transform import Rotation


@pytest.fixture(scope="session")
def frame():
    return Rotation.from_rotvec([0.4, -1.1, 0.7]).as_matrix()


@pytest.fixture(scope="session")
def create_group(frame):
    """Return scipy's group of a name, in `frame` or in the plane."""

    def create_elements(name, planar=False):
        elements = Rotation.create_group(name).as_matrix()
        return elements[:, :2, :2] if planar else frame @ elements @ frame.T

    return create_elements


@pytest.fixture
def apply_poses(rng):
    """Return noisy clouds of a few random shapes in the given poses."""

    def create_clouds(poses, shape_count=3, noise=0.01):
        size = poses.shape[-1]
        shapes = rng.normal(size=(shape_count, 16, size)) * [1, 0.7, 0.5][:size]
        clouds = rng.choice(shapes, len(poses)) @ poses.mT
        return clouds + noise * rng.normal(size=clouds.shape)

    return create_clouds


@pytest.fixture(scope="session")
def assert_exact():
    def check_symmetry(symmetry, name, elements):
        assert (symmetry.group, symmetry.verdict, symmetry.order) == (name, "exact", len(elements))
        distances = np.linalg.norm(elements[:, None] - symmetry.elements, axis=(2, 3))
        assert distances.min(1).max() < 0.02 * np.sqrt(2)

    return check_symmetry
