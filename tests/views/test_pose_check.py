from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lieflow.data import furniture
from lieflow.data.images.pose_check import check_poses, score_poses
from lieflow.data.images.rendering import render_meshes
from lieflow.data.images.transforms import build_z_poses
from lieflow.errors import InputError

VIEW_COUNTS = {"tumbling": 100, "upright": 60, "shiny": 24, "moving_light": 18}


@pytest.fixture(scope="module")
def renders():
    rng = np.random.default_rng(0)
    meshes = list(furniture.meshes(1, rng).values())
    return {
        scene: render_meshes(meshes, scene, view_count, 16, rng)
        for scene, view_count in VIEW_COUNTS.items()
    }


@pytest.mark.parametrize("scene", VIEW_COUNTS)
def test_check_poses_accepts_true_poses_and_rejects_shuffled(scene, renders, rng):
    data = renders[scene]
    check_poses(data)
    assert score_poses(data).mean > 0.4
    with pytest.raises(InputError, match="do not belong to these images"):
        check_poses(replace(data, poses=rng.permutation(data.poses)))


@pytest.mark.parametrize("scene", ["tumbling", "upright"])
@pytest.mark.parametrize(
    ("convert_poses", "cause"),
    [
        (lambda poses: poses.mT, "inverted"),
        (lambda poses: np.float32([[1], [-1], [-1]]) * poses, "y axis pointing down"),
    ],
)
def test_check_poses_names_wrong_convention(scene, convert_poses, cause, renders):
    data = renders[scene]
    with pytest.raises(InputError, match=cause):
        check_poses(replace(data, poses=convert_poses(data.poses)))


def test_check_poses_names_wrong_viewing_axis(renders):
    data = renders["tumbling"]
    with pytest.raises(InputError, match="looking along -x"):
        check_poses(replace(data, poses=data.poses[:, [2, 0, 1]]))


def test_check_poses_ignores_object_frame(renders, rng):
    data, frame = renders["upright"], Rotation.random(rng=rng).as_matrix().astype(np.float32)
    assert score_poses(replace(data, poses=data.poses @ frame)) == pytest.approx(score_poses(data))


def test_check_poses_accepts_cluttered_background(renders, rng):
    """As in ABO, where the environment behind the object changes with the view."""
    data = renders["upright"]
    clutter = rng.integers(0, 160, data.images.shape, np.uint8)
    cluttered = replace(data, images=np.where(data.images == 0, clutter, data.images))
    check_poses(cluttered)
    with pytest.raises(InputError, match="inverted"):
        check_poses(replace(cluttered, poses=data.poses.mT))


def test_check_poses_rejects_radians_given_as_degrees(renders):
    radians = np.tile(2 * np.pi * np.arange(24) / 24, 10)
    with pytest.raises(InputError, match="probably radians"):
        check_poses(replace(renders["shiny"], poses=build_z_poses(np.radians(radians))))


def test_score_poses_skips_sparse_views(renders):
    data = renders["shiny"]
    sparse = replace(
        data, images=data.images[::3], poses=data.poses[::3], objects=data.objects[::3]
    )
    assert score_poses(sparse) is None
