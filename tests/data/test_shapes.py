import zipfile

import numpy as np
import pytest
import trimesh

from lieflow.data import furniture, modelnet
from lieflow.data.meshes import read_off, surface_cloud
from lieflow.data.shapes import build_shapes
from lieflow.data.synthetic import (
    ARROW,
    CanonicalShapes,
    generate_clouds,
    sample_distinct_shapes,
    sample_orbit_clouds,
)
from lieflow.errors import InputError
from lieflow.groups.targets import build_target_group

TRIANGLE = "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"


def write_archive(path, mesh=TRIANGLE):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("ModelNet10/bed/train/bed_0001.off", mesh)
        archive.writestr("ModelNet10/bed/test/bed_0002.off", mesh)
        archive.writestr("__MACOSX/ModelNet10/bed/train/._bed_0001.off", b"\0\5")
    return path


def test_sample_meshes_reads_zip_and_directory_alike(tmp_path, rng):
    zipped = write_archive(tmp_path / "deep" / "ModelNet10.zip")
    zipfile.ZipFile(zipped).extractall(tmp_path / "unpacked")
    for source in (zipped, tmp_path / "unpacked" / "ModelNet10"):
        areas = {name: mesh.area for name, mesh in modelnet.sample_meshes(source, 1, rng).items()}
        assert areas == {"bed_0001": 0.5}


@pytest.mark.parametrize(
    ("mesh", "cause"),
    [
        ("OFF\n3 0 0\n0 0 0\n1 0 0\n0 1 0\n", "no faces"),
        (TRIANGLE.replace("0 1 0\n3", "2 0 0\n3"), "no faces with any area"),
        (TRIANGLE.replace("3 0 1 2", "3 0 1 7"), "face index outside"),
        (TRIANGLE.replace("1 0 0", "nan 0 0"), "not finite"),
        ("<html>", "not a readable OFF"),
    ],
)
def test_sample_meshes_rejects_invalid_mesh(mesh, cause, tmp_path, rng):
    with pytest.raises(InputError, match=rf"bed_0001\.off.*{cause}"):
        modelnet.sample_meshes(write_archive(tmp_path / "ModelNet10.zip", mesh), 1, rng)


@pytest.mark.parametrize(
    "corrupt", [lambda b: b[:-30], lambda b: b.replace(b"3 0 1 2", b"3 0 2 1")]
)
def test_sample_meshes_rejects_corrupt_archive(corrupt, tmp_path, rng):
    path = write_archive(tmp_path / "ModelNet10.zip")
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(InputError, match=r"ModelNet10\.zip is damaged.*download it again"):
        modelnet.sample_meshes(path, 1, rng)


def test_read_off_accepts_header_without_newline(real_data):
    mesh = read_off((real_data / "formats/modelnet40_glued_header.off").read_bytes(), "bathtub")
    assert (len(mesh.vertices), len(mesh.faces)) == (700, 664)


def test_read_off_refuses_a_file_cut_within_its_faces():
    lines = trimesh.creation.box().export(file_type="off").strip().splitlines(keepends=True)
    with pytest.raises(InputError, match=r"chair_0001\.off is truncated"):
        read_off("".join(lines[:-3]).encode(), "chair_0001.off")


def test_surface_cloud_samples_by_area(rng):
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
    mesh = trimesh.Trimesh(np.vstack([corners, 3 * corners + [0, 0, 1]]), [[0, 1, 2], [3, 4, 5]])
    cloud = surface_cloud(mesh, 5000, rng)
    assert (cloud[:, 2] > 0).mean() == pytest.approx(0.9, abs=0.015)
    assert np.linalg.norm(cloud, axis=1).max() == pytest.approx(1)
    np.testing.assert_allclose(cloud.mean(0), 0, atol=1e-12)


def test_furniture_has_ten_classes_of_distinct_meshes(rng):
    meshes = furniture.meshes(3, rng)
    assert len({name.split("_")[0] for name in meshes}) == 10
    assert len({round(mesh.area, 9) for mesh in meshes.values()}) == 30


def test_orbit_clouds_use_only_observed_elements(rng):
    target = build_target_group(cyclic=4, observed=[0, 1, 3])
    tips = sample_orbit_clouds(ARROW[None], target, rng, clouds=99)[:, 0].round(5)
    assert set(map(tuple, tips)) == {(0, 1), (-1, 0), (1, 0)}


@pytest.mark.parametrize(("mask", "missing"), [(0, 0), (0.05, 6), (0.1, 12)])
@pytest.mark.parametrize("shuffle", [False, True])
def test_orbit_clouds_mask_exact_point_count(mask, missing, shuffle, rng):
    shape, target = rng.normal(size=(1, 128, 3)), build_target_group(finite="I")
    clouds = sample_orbit_clouds(shape, target, rng, clouds=20, mask=mask, shuffle=shuffle)
    present = clouds.any(2)
    assert set((~present).sum(1)) == {missing}
    radii = np.linalg.norm(clouds, axis=2), np.linalg.norm(shape, axis=2) * present
    assert np.allclose(*radii, atol=1e-5) != shuffle


def test_distinct_shapes_do_not_repeat(rng):
    shapes = sample_distinct_shapes(rng.normal(size=(2, 99, 3)), 50, 16, rng)
    clouds = sample_orbit_clouds(shapes, build_target_group(finite="T"), rng, clouds=50)
    assert len(np.unique(np.linalg.norm(clouds, axis=2).round(3), axis=0)) == 50


@pytest.mark.parametrize(
    ("source", "options", "expected_shape"),
    [
        ("arrow", {}, (1, 13, 2)),
        ("listed", {"shapes": [[[0, 1], [2, 3]]] * 3}, (3, 2, 2)),
        ("furniture", {"per_class": 1, "points": 8}, (10, 8, 3)),
    ],
)
def test_generate_clouds_depends_only_on_shapes_and_seed(source, options, expected_shape, tmp_path):
    canonical = build_shapes(source, **options)
    assert canonical.shapes.shape == expected_shape
    build_shapes(source, **options).save(tmp_path / "shapes.npz")
    loaded = CanonicalShapes.load(tmp_path / "shapes.npz")
    target = (
        build_target_group(cyclic=4) if expected_shape[2] == 2 else build_target_group(finite="T")
    )
    first, repeated, other = (
        generate_clouds(shapes, target, seed, clouds=20)
        for shapes, seed in ((canonical, 0), (loaded, 0), (loaded, 1))
    )
    np.testing.assert_array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_build_shapes_keeps_mesh_coordinates_without_normalize(tmp_path):
    archive = write_archive(tmp_path / "ModelNet10.zip", TRIANGLE.replace("1 0 0", "100 0 0"))
    (shape,) = build_shapes("modelnet", archive, per_class=1, points=2000, normalize=False).shapes
    np.testing.assert_allclose(shape.mean(0), [100 / 3, 1 / 3, 0], rtol=0.05)


@pytest.mark.parametrize(("group", "factor"), [({"finite": "C1"}, 3), ({"cyclic": 1}, 1)])
def test_rotation_noise_rotates_whole_cloud(group, factor, rng):
    target = build_target_group(**group)
    basis = np.eye(target.elements.shape[1])
    clouds = sample_orbit_clouds(basis[None], target, rng, clouds=4000, rotation_noise=0.1)
    np.testing.assert_allclose(clouds @ clouds.mT, np.broadcast_to(basis, clouds.shape), atol=1e-5)
    squared_angles = np.square(clouds - basis).sum((1, 2)) / 2
    assert squared_angles.mean() == pytest.approx(factor * 0.1**2, rel=0.07)
