import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation

from lieflow.config.views import parse_dataset_settings
from lieflow.data import furniture
from lieflow.data.images.loading import VIEWS_PER_COPY, build_split
from lieflow.data.images.rasterizer import rasterize_triangles
from lieflow.data.images.rendering import SCENES, render_meshes
from lieflow.data.images.splits import split_dataset
from lieflow.data.images.transforms import build_z_poses, rotate_images


def rasterize_mesh(mesh, poses, size):
    triangles = torch.tensor(mesh.triangles, dtype=torch.float32)
    return rasterize_triangles(triangles, torch.as_tensor(poses, dtype=torch.float32), size)


def test_rasterizer_matches_box_silhouette_area(rng):
    sides, poses = np.array([0.4, 0.8, 1.4]), Rotation.random(10, rng).as_matrix()
    area = 4 * rasterize_mesh(trimesh.creation.box(sides), poses, 200).mask.float().mean((1, 2))
    np.testing.assert_allclose(area, np.abs(poses[:, 2]) @ (sides.prod() / sides), rtol=0.02)


def test_rasterizer_selects_nearest_surface(rng):
    ball = trimesh.creation.icosphere(3, radius=0.9)
    surface = rasterize_mesh(ball, Rotation.random(2, rng).as_matrix(), 32)
    position, normal = surface.position[surface.mask], surface.normal[surface.mask]
    np.testing.assert_allclose(position.norm(dim=1), 0.9, atol=0.01)
    assert position[:, 2].min() > -0.1
    assert (normal * position / 0.9).sum(1).quantile(0.02) > 0.98


def test_rotate_images_matches_scene_rotation():
    bar = trimesh.creation.box(bounds=[(0.1, -0.1, -0.1), (0.8, 0.2, 0.1)])
    upright, rotated = rasterize_mesh(bar, build_z_poses([0, 1]), 64).mask.float()[:, None, None]
    assert (
        rotate_images(upright, torch.tensor([1.0])) - rotated
    ).abs().sum() < 0.15 * rotated.sum()
    quarter = rotate_images(upright, torch.tensor([np.pi / 2]))
    np.testing.assert_allclose(quarter[0, 0], np.rot90(upright[0, 0]), atol=1e-4)


def test_pair_rotation_maps_source_to_target(rng):
    """A ball far off center shows the x and y of one point, and two views fix its z."""
    degenerate = trimesh.Trimesh([(-1, -1, -1)] * 3, [(0, 1, 2)], process=False)
    marker = trimesh.creation.icosphere(1, radius=0.15).apply_translation([0.5, 0.3, 0.1])
    bounds = degenerate + degenerate.copy().apply_scale(-1)  # invisible, and fixes the center
    views = render_meshes([marker + bounds] * 2, "tumbling", 12, 48, rng)
    pairs = split_dataset(views, 0.5, 50, rng).tests["ood"]

    def compute_centroid(images):
        mask, axis = (images[:, 0] > 0).float(), (torch.arange(48) + 0.5) / 24 - 1
        return torch.stack([mask.sum(1) @ axis, -mask.sum(2) @ axis], 1) / mask.sum((1, 2))[:, None]

    start, end, g = compute_centroid(pairs.source), compute_centroid(pairs.target), pairs.rotation
    height = (0.35 / 3 - start.square().sum(1, keepdim=True)).clamp(min=0).sqrt()
    errors = [
        (torch.einsum("nij,nj->ni", g, torch.cat([start, z], 1))[:, :2] - end).norm(dim=1)
        for z in (height, -height)
    ]
    assert torch.minimum(*errors).median() < 0.02


def test_moving_light_moves_only_the_shadow(rng):
    pillar = trimesh.creation.cylinder(0.2, 1.5)
    images = render_meshes([pillar], "moving_light", 4, 32, rng).images[:, 0].astype(int)
    shadow = images < images[:, :1, :1] - 30
    left, right = shadow[:, :, :12].sum((1, 2)), shadow[:, :, 20:].sum((1, 2))
    assert len({int(image[0, 0]) for image in images}) == 1  # open ground is lit alike
    assert left[1] != right[1]
    assert (left[1] - right[1]) * (left[3] - right[3]) < 0


@pytest.mark.parametrize("scene", ["upright", "tumbling", "moving_light", "shiny"])
def test_render_meshes_gives_distinct_views(scene, rng):
    views = render_meshes(furniture.meshes(1, rng).values(), scene, 7, 16, rng)
    assert len(np.unique(views.images, axis=0)) == 70


def test_stretched_copies_add_only_training_views(tmp_path):
    for index, part in enumerate(("train", "train", "test")):
        (tmp_path / "box" / part).mkdir(parents=True, exist_ok=True)
        trimesh.creation.box([1, 2, 3 + index]).export(tmp_path / f"box/{part}/box_{index}.off")
    values = {"source": "modelnet10", "scene": "upright", "per_class": 2, "unseen_per_class": 1}
    values |= {"views": 12, "size": 12, "unseen_share": 0.1, "test_pairs": 1000}
    plain, augmented = (
        build_split(parse_dataset_settings(values | {"stretched_copies": count}), [tmp_path])
        for count in (0, 3)
    )
    assert len(augmented.training.images) == len(plain.training.images) + 2 * 3 * VIEWS_PER_COPY
    for name in ("in", "ood"):
        expected, actual = (split.tests[name].target.unique(dim=0) for split in (plain, augmented))
        assert torch.equal(expected, actual)


def test_upright_scene_has_smallnorb_cameras(rng):
    up = SCENES["upright"].sample_poses(2000, rng)[:, :, 2]
    np.testing.assert_allclose(up[:, 0], 0, atol=1e-9)  # no roll
    elevations = np.degrees(np.arctan2(up[:, 2], up[:, 1]))
    np.testing.assert_allclose([elevations.min(), elevations.max()], [30, 70], atol=0.2)
