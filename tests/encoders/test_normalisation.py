import numpy as np
import pytest

from lieflow.data.point_clouds import to_point_clouds
from lieflow.data.synthetic import TETRAHEDRON
from lieflow.encoders.normalisation import Normaliser
from lieflow.errors import InputError
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.groups.targets import build_target_group

TET, C3 = build_target_group(finite="T"), build_target_group(cyclic=3)


def fit_normaliser(points, hypothesis="SO3"):
    clouds = to_point_clouds(points)
    normaliser = Normaliser(hypothesis_group(hypothesis, "polar"), clouds.shape[1])
    normaliser.fit_padding(clouds)
    normaliser.fit_frame(clouds)
    return normaliser


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize("centre", [(0, 0, 0), (3, -2000, 1)])
def test_centre_is_exact_for_uneven_poses(centre, unit, rng):
    poses = rng.choice(TET.elements, 300, p=np.arange(1, 13) / 78)
    normaliser = fit_normaliser(unit * (TETRAHEDRON @ poses.mT + centre))
    np.testing.assert_allclose(normaliser.centre / unit, centre, atol=0.03)
    assert 0.5 < normaliser.unit / unit < 2


def test_centre_of_conjugated_group(rng):
    clouds = TETRAHEDRON[:, :2] @ C3.draw(3000, rng).mT @ np.array([[3, 1], [0, 1]]) + (5, 7)
    np.testing.assert_allclose(fit_normaliser(clouds, "GL2").centre, (5, 7), atol=0.1)


def test_point_at_origin_is_real_and_masked_point_is_missing(rng):
    clouds = TETRAHEDRON @ TET.draw(50, rng).mT
    clouds[0, 2] = 0
    normalised = fit_normaliser(clouds)(to_point_clouds(clouds[:1]))
    assert normalised[0].any(1).tolist() == [True, True, False, True]


def test_ragged_clouds_are_padded(rng):
    clouds = [rng.normal(size=(5, 3)), np.zeros((2, 3)), rng.normal(size=(3, 3))]
    normaliser = fit_normaliser(clouds)
    assert normaliser(to_point_clouds(clouds)).any(2).sum(1).tolist() == [5, 2, 3]
    assert normaliser(to_point_clouds(clouds[2:])).any(2).tolist() == [[True] * 3 + [False] * 2]


def test_fit_frame_rejects_zero_clouds():
    with pytest.raises(InputError, match="Every coordinate"):
        fit_normaliser(np.zeros((5, 4, 3)))
