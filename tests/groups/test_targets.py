import numpy as np
import pytest
import roma
import torch
from scipy import stats
from scipy.spatial.transform import Rotation

from lieflow.config.base import parse_settings
from lieflow.config.datasets import TargetSettings
from lieflow.errors import InputError
from lieflow.groups.algebra import build_named_basis
from lieflow.groups.generators import check_target
from lieflow.groups.targets import build_target_group
from lieflow.metrics.elements import compute_frobenius_distances

SO3 = build_named_basis("SO3")
ROTATION = [[0, -1], [1, 0]]


@pytest.mark.parametrize(
    ("entry", "order"),
    [({"cyclic": 4}, 4), ({"finite": "T"}, 12), ({"finite": "O"}, 24), ({"finite": "I"}, 60)],
)
def test_finite_target_is_closed(entry, order):
    elements = build_target_group(**entry).get_grid()
    products = (elements[:, None] @ elements.mT).reshape(-1, *elements.shape[1:])
    assert (compute_frobenius_distances(elements, elements) < 1e-9).sum() == len(elements) == order
    assert compute_frobenius_distances(products, elements).min(1).max() < 1e-9


def test_circle_target_finds_nearest_element(rng):
    circle = build_target_group(axis=[0, 1, -2])
    np.testing.assert_allclose(circle.draw(9, rng) @ [0, 1, -2], [[0, 1, -2]] * 9, atol=1e-12)
    samples = rng.normal(size=(50, 3, 3))
    distances = np.linalg.norm(samples - circle.find_nearest(samples), axis=(1, 2))
    np.testing.assert_allclose(
        distances, compute_frobenius_distances(samples, circle.get_grid(9999)).min(1), atol=1e-6
    )


def test_rounded_generators_give_the_icosahedral_group(rng):
    expected = Rotation.create_group("I").as_matrix()
    elements = build_target_group(generators=rng.choice(expected, 3).round(4)).elements
    assert len(elements) == 60
    assert compute_frobenius_distances(expected, elements).min(1).max() < 2e-3


@pytest.mark.parametrize("entry", [{"finite": "T"}, {"axis": [1, 2, 0]}, {"basis": SO3}])
def test_moved_target_fixes_its_centre_and_preserves_its_metric(entry, rng):
    frame = np.eye(3) + 0.3 * rng.normal(size=(3, 3))
    target = build_target_group(**entry, conjugate_by=frame, centre=[1, 2, 3])
    elements = target.draw(50, rng)
    np.testing.assert_allclose(elements @ [1, 2, 3, 1], [[1, 2, 3, 1]] * 50, atol=1e-9)
    images = elements[:, :3, :3] @ frame
    np.testing.assert_allclose(images @ images.mT, [frame @ frame.T] * 50, atol=1e-9)
    np.testing.assert_allclose(target.find_nearest(elements), elements, atol=1e-7)


def test_connected_target_samples_haar_measure(rng):
    elements = build_target_group(basis=SO3 + 0.5 * SO3[0]).draw(4000, rng)
    angles = Rotation.from_matrix(elements).magnitude()
    assert stats.kstest(angles, lambda a: (a - np.sin(a)) / np.pi).pvalue > 0.01
    assert stats.kstest(elements[:, 2, 2], stats.uniform(-1, 2).cdf).pvalue > 0.01


def test_connected_target_nearest_element_matches_procrustes(rng):
    samples = Rotation.random(200, rng=rng).as_matrix() + 0.05 * rng.normal(size=(200, 3, 3))
    expected = roma.special_procrustes(torch.tensor(samples))
    nearest = build_target_group(basis=SO3).find_nearest(samples)
    np.testing.assert_allclose(nearest, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"generators": [[[1, 1], [0, 1]]]}, r"a\.generators: \[\[\[1.0, 1.0.*at most 1000"),
        ({"generators": [[[0.5, 0], [0, 0.5]]]}, "do not generate a group"),
        ({"generators": [ROTATION], "observed": [4]}, r"a\.observed: .*4 elements.*got 4"),
        ({"basis": SO3[:2]}, r"a\.basis: it is not closed"),
        ({"basis": [[[0, 1], [1, 0]]]}, "not compact"),
        ({"basis": [[[0.1, -1], [1, 0.1]]]}, "not compact"),
        ({"cyclic": 3, "conjugate_by": [[1, 1], [1, 1]]}, r"a\.conjugate_by: .*singular"),
        ({"finite": "T", "centre": [1, 2]}, "3D, but `centre` is 2D"),
        ({"generators": [ROTATION], "basis": [ROTATION]}, "exactly one"),
    ],
)
def test_invalid_target_names_cause(entry, message):
    with pytest.raises(InputError, match=message):
        check_target(parse_settings(TargetSettings, entry, "a"), "a")
