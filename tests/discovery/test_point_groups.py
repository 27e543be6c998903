import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from lieflow.discovery.candidates.point_groups import get_point_group, list_point_groups
from lieflow.errors import InputError

ORDERS = {"Cs": 2, "Ci": 2, "C3v": 6, "C5h": 10, "S4": 4, "S6": 6, "D2d": 8, "D64h": 256}
ORDERS |= {"Td": 24, "Th": 24, "Oh": 48, "Ih": 120}


def test_finite_groups_are_closed_under_multiplication():
    for group in list_point_groups("O3", [2, 3, 4, 7, 39]):
        if group.order:
            products = (group.components[:, None] @ group.components).reshape(-1, 9)
            distances, _ = KDTree(group.components.reshape(-1, 9)).query(products)
            assert distances.max() < 1e-9, group.name


@pytest.mark.parametrize("name", ["C2", "C7", "C200", "D2", "D5", "D39", "T", "O", "I"])
def test_rotation_groups_have_the_angles_of_scipy(name):
    angles = Rotation.from_matrix(get_point_group(name).components).magnitude()
    expected = Rotation.create_group(name).magnitude()
    np.testing.assert_allclose(sorted(angles), sorted(expected), atol=1e-7)


@pytest.mark.parametrize("name", ORDERS)
def test_groups_with_reflections_are_half_rotations(name):
    determinants = np.linalg.det(get_point_group(name).components)
    assert (len(determinants), round(determinants.sum())) == (ORDERS[name], 0)


@pytest.mark.parametrize("name", ["C1h", "S3", "D1", "C4d", "X2"])
def test_get_point_group_refuses_nonstandard_name(name):
    with pytest.raises(InputError, match=name):
        get_point_group(name)
