import json

import numpy as np
import pytest
import torch

from lieflow.data.point_clouds import PointClouds, to_point_clouds
from lieflow.errors import InputError

CLOUDS = np.random.default_rng(0).normal(size=(5, 4, 3))


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor, list, np.ndarray.tolist])
def test_to_point_clouds_accepts_arrays_tensors_and_lists(convert):
    clouds = to_point_clouds(convert(CLOUDS))
    assert clouds.shape == (5, 4, 3)
    np.testing.assert_array_equal(clouds, CLOUDS)
    np.testing.assert_array_equal(list(clouds), CLOUDS)
    np.testing.assert_array_equal(clouds[:, 1, :2], CLOUDS[:, 1, :2])


def test_to_point_clouds_does_not_copy_an_array():
    assert np.shares_memory(np.asarray(to_point_clouds(CLOUDS)), CLOUDS)


def test_to_point_clouds_takes_a_matrix_as_samples():
    assert to_point_clouds(CLOUDS[0]).shape == (4, 1, 3)


def test_point_clouds_select_keeps_annotations_of_ragged_clouds():
    clouds = PointClouds.from_sizes(CLOUDS[0], [1, 3], types=np.arange(4))[[1, 0]]
    np.testing.assert_array_equal(clouds[0], CLOUDS[0, 1:])
    assert clouds.pad(clouds.types, -1).tolist() == [[1, 2, 3], [0, -1, -1]]
    assert json.loads(json.dumps(clouds.summarize()))["point_count"] == 4


@pytest.mark.parametrize(
    ("zero_index", "missing_count"),
    [
        pytest.param(np.s_[1:, 3], 4, id="padding"),
        pytest.param(np.s_[2, 1], 1, id="masked point"),
        pytest.param(np.s_[:, 2:], 10, id="padding in every cloud"),
        pytest.param(np.s_[:, 0], 0, id="central atom first"),
        pytest.param(np.s_[:, 3], 0, id="central atom last"),
    ],
)
def test_to_point_clouds_marks_only_zero_padding_as_missing(zero_index, missing_count):
    array = CLOUDS.copy()
    array[zero_index] = 0
    clouds = to_point_clouds(array)
    assert np.count_nonzero(~clouds.present) == missing_count
    assert ("padding" in clouds.describe()) == bool(missing_count)


def test_to_point_clouds_keeps_the_origin_in_ragged_clouds():
    assert to_point_clouds([np.zeros((1, 3)), CLOUDS[0]]).present.all()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("a.csv", "not a path"),
        ([], "empty"),
        (np.ones(3), r"shape \(3,\)"),
        (np.ones((5, 3, 4)), "points have 4 coordinates"),
        ([np.ones((4, 2)), np.ones((4, 3))], "2 and 3 coordinates"),
        (CLOUDS.astype(complex), "real numbers"),
        ([CLOUDS[0], CLOUDS[1, :2] * np.inf], "Cloud 1 .* NaN or infinity"),
    ],
)
def test_to_point_clouds_names_the_cause_of_invalid_data(data, cause):
    with pytest.raises(InputError, match=cause):
        to_point_clouds(data)
