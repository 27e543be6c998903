"""Each reader, on small files written to the data set's published layout."""

import gzip
import io
import json
import os
import pickle
import tracemalloc
import zipfile
from collections import OrderedDict
from itertools import product

import lmdb
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

from lieflow.config.views import parse_dataset_settings
from lieflow.data import furniture
from lieflow.data.images.io import stack_images
from lieflow.data.images.loading import build_split, load_dataset
from lieflow.data.images.rasterizer import rasterize_triangles
from lieflow.data.images.rendering import render_meshes
from lieflow.data.images.transforms import build_z_poses
from lieflow.errors import InputError

PATTERNS = {
    "mnist": "t*-images*",  # sorts the test file first
    "coil20": "coil-20-proc.zip",
    "smallnorb": "smallnorb-*",
    "modelnet10_so3": "*.lmdb",
    "abo": "abo-benchmark-material",
    "complex_brdfs": "specular",
    "own": "views.csv",
}


def find_paths(directory, source):
    return sorted(directory.rglob(PATTERNS[source], recurse_symlinks=True))


def create_settings(source, size=12, **options):
    values = {"source": source, "size": size, "unseen_share": 0.1, "test_pairs": 2, **options}
    return parse_dataset_settings(values)


def read_dataset(directory, source, size=12, **options):
    settings = create_settings(source, size, **options)
    return load_dataset(settings, find_paths(directory, source), np.random.default_rng(0))


def encode_image(color, kind="PNG", mode="L", size=(24, 24)):
    content = io.BytesIO()
    Image.new(mode, size, color).save(content, kind)
    return content.getvalue()


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def encode_idx(images):
    return np.array([2051, *images.shape], ">i4").tobytes() + images.tobytes()


def encode_norb(array):
    magic = 0x1E3D4C55 if array.dtype == np.uint8 else 0x1E3D4C54
    sizes = [*array.shape, 1, 1][: max(3, array.ndim)]
    return gzip.compress(np.array([magic, array.ndim, *sizes], "<i4").tobytes() + array.tobytes())


@pytest.fixture
def digits(rng):
    return rng.integers(0, 256, (5, 28, 28), np.uint8)


def test_read_mnist_uses_official_test_split(tmp_path, digits):
    write_file(tmp_path / "raw/t10k-images-idx3-ubyte.gz", gzip.compress(encode_idx(digits[3:])))
    assert read_dataset(tmp_path, "mnist", 28).test_mask is None
    write_file(tmp_path / "raw/train-images.idx3-ubyte", encode_idx(digits[:3]))
    data = read_dataset(tmp_path, "mnist", 28)
    np.testing.assert_array_equal(data.images[:, 0], digits)
    assert data.test_mask.tolist() == [False, False, False, True, True]


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("byte_count", [0, 10, 1000])
def test_read_mnist_rejects_truncated_file(tmp_path, digits, suffix, byte_count):
    content = gzip.compress(encode_idx(digits)) if suffix else encode_idx(digits)
    write_file(tmp_path / f"t10k-images-idx3-ubyte{suffix}", content[:byte_count])
    with pytest.raises(InputError, match=r"t10k-images-idx3-ubyte.* is truncated"):
        read_dataset(tmp_path, "mnist")


def test_read_coil_sorts_views_numerically(tmp_path):
    with zipfile.ZipFile(tmp_path / "coil-20-proc.zip", "w") as archive:
        for step in (10, 2, 0):
            archive.writestr(f"coil-20-proc/obj7__{step}.png", encode_image(step))
        archive.writestr("__MACOSX/coil-20-proc/._obj7__0.png", b"")
    data = read_dataset(tmp_path, "coil20")
    assert data.images[:, 0, 0, 0].tolist() == [0, 2, 10]
    np.testing.assert_allclose(data.poses, build_z_poses(np.radians([0, 10, 50])))


def test_read_smallnorb_parses_poses(tmp_path):
    for part, code, instance in (("training", "46789", 4), ("testing", "01235", 0)):
        stem = f"smallnorb-5x{code}x9x18x6x2x96x96-{part}"
        stereo = np.full((2, 2, 96, 96), 200, np.uint8)
        stereo[:, 0] = 50
        info = np.array([[instance, 0, 0, 1], [instance, 8, 18, 5]], "<i4")
        for kind, array in (("dat", stereo), ("cat", np.array([3, 3], "<i4")), ("info", info)):
            last = write_file(tmp_path / f"{stem}-{kind}.mat.gz", encode_norb(array))
    data = read_dataset(tmp_path, "smallnorb")
    assert (data.images == 50).all()
    assert data.test_mask.tolist() == [False, False, True, True]
    assert (len(set(data.objects)), len(set(data.orbits))) == (2, 4)
    # The up axis tilts towards the camera by the elevation; an azimuth of pi flips the x axis.
    np.testing.assert_allclose(data.poses[:2, 2, 1], np.sin(np.radians([30, 70])), atol=1e-6)
    np.testing.assert_allclose(data.poses[:2, 0, 0], [1, -1], atol=1e-6)
    last.unlink()
    with pytest.raises(InputError, match="testing-info"):
        read_dataset(tmp_path, "smallnorb")


@pytest.mark.parametrize("sign", [1, -1])
def test_read_smallnorb_infers_azimuth_direction(sign, tmp_path, rng):
    steps = np.array(list(product([6, 8], range(0, 36, 2))))
    degrees = np.column_stack([5 * steps[:, 0] - 60, sign * 10 * steps[:, 1]])
    poses = Rotation.from_euler("XZ", degrees, degrees=True).as_matrix()
    triangles = torch.tensor(rng.uniform(-0.5, 0.5, (3, 8, 3, 3))).float()
    masks = [rasterize_triangles(t, torch.tensor(poses).float(), 24).mask for t in triangles]
    stereo = (255 * torch.cat(masks)).byte()[:, None].repeat(1, 2, 1, 1).numpy()
    info = np.array([[toy, *step, 0] for toy in range(3) for step in steps], "<i4")
    for index, part in enumerate(("training", "testing")):
        classes = np.full(len(info), index, "<i4")
        for kind, array in (("dat", stereo), ("cat", classes), ("info", info)):
            write_file(tmp_path / f"smallnorb-5x-{part}-{kind}.mat.gz", encode_norb(array))
    actual = read_dataset(tmp_path, "smallnorb", 16).poses[: len(poses)]
    np.testing.assert_allclose(actual @ actual[0].T, poses @ poses[0].T, atol=1e-5)


@pytest.fixture
def modelnet_so3(tmp_path):
    for part, name in (("train_20V", "bed_0001"), ("test_20V", "bed_0516")):
        directory = tmp_path / "ModelNet10-SO3" / f"{part}.Rawjpg.lmdb"
        quaternions = {
            f"{name}.v{k:03}": np.array([np.cos(k / 2), 0, 0, np.sin(k / 2)]) for k in (1, 2)
        }
        write_file(directory / "viewID2quat.pkl", pickle.dumps(quaternions, protocol=2))
        with (
            lmdb.open(str(directory), map_size=2**20) as database,
            database.begin(write=True) as transaction,
        ):
            for k, key in enumerate(quaternions):
                transaction.put(key.encode(), encode_image(100 * k, "JPEG"))
    return directory


def test_read_modelnet_so3_parses_quaternions(tmp_path, modelnet_so3):
    data = read_dataset(tmp_path, "modelnet10_so3")
    assert data.images[:, 0, 0, 0].tolist() == [0, 100, 0, 100]
    assert (data.orbits.tolist(), data.test_mask.tolist()) == ([0, 0, 1, 1], [0, 0, 1, 1])
    # The quaternions rotate the camera, so the object rotates the other way.
    np.testing.assert_allclose(data.poses[1] @ data.poses[0].T, build_z_poses(-1)[0], atol=1e-6)


@pytest.mark.parametrize("key_type", [str, np.bytes_])
def test_read_modelnet_so3_applies_key_map(key_type, tmp_path, modelnet_so3):
    key_map = {"bed_0516.v001": "bed_0516.v002", "bed_0516.v002": "bed_0516.v001"}
    key_map = OrderedDict((key_type(key), key_type(value)) for key, value in key_map.items())
    write_file(modelnet_so3 / "imgId2dbId.pkl", pickle.dumps(key_map, protocol=2))
    assert read_dataset(tmp_path, "modelnet10_so3").images[:, 0, 0, 0].tolist() == [0, 100, 100, 0]


def test_read_modelnet_so3_rejects_pickled_code(tmp_path, modelnet_so3):
    class MaliciousPickle:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_file(modelnet_so3 / "viewID2quat.pkl", pickle.dumps(MaliciousPickle()))
    with pytest.raises(InputError, match=r"viewID2quat\.pkl.*not plain data"):
        read_dataset(tmp_path, "modelnet10_so3")
    assert not (tmp_path / "ran").exists()


def test_read_abo_inverts_camera_poses(tmp_path, rng):
    camera_to_world = np.tile(np.eye(4), (2, 1, 1))
    camera_to_world[:, :3, :3] = Rotation.random(2, rng).as_matrix()
    views = [{"index": k, "pose": pose.ravel().tolist()} for k, pose in enumerate(camera_to_world)]
    for name in ("B01", "B02", "B03"):
        root = tmp_path / "abo-benchmark-material" / name
        write_file(
            root / "metadata.json", json.dumps({"envs": ["a", "b"], "views": views}).encode()
        )
        for lighting, view in np.ndindex(2, 2):
            write_file(
                root / f"render/{lighting}/render_{view}.jpg", encode_image("red", "JPEG", "RGB")
            )
    data = read_dataset(tmp_path, "abo", objects=2)
    assert data.images.shape == (8, 3, 12, 12)
    assert len(set(data.orbits)) == 4
    np.testing.assert_allclose(data.poses[-1] @ camera_to_world[1, :3, :3], np.eye(3), atol=1e-6)


def test_read_complex_brdfs_limits_objects(tmp_path):
    for number, step in np.ndindex(3, 2):
        path = tmp_path / f"complex_brdf/specular/{[2, 10, 9][number]}/rgba_{step:05}.png"
        write_file(path, encode_image((number, 0, 200, 255 * step), mode="RGBA"))
    data = read_dataset(tmp_path, "complex_brdfs", objects=2)
    assert data.images[:, :, 0, 0].tolist() == [[0, 0, 0], [0, 0, 200], [0, 0, 0], [2, 0, 200]]
    np.testing.assert_allclose(data.poses, build_z_poses(np.radians([0, 15, 0, 15])))


@pytest.fixture
def read_custom(tmp_path):
    write_file(tmp_path / "pictures/a.png", encode_image(10))
    write_file(tmp_path / "pictures/b.png", encode_image(20 * 257, mode="I;16"))
    write_file(tmp_path / "small.png", encode_image(0, size=(20, 24)))
    write_file(tmp_path / "broken.png", encode_image(0)[:45])

    def read_listing(text):
        path = write_file(tmp_path / "views.csv", text.encode())
        return read_dataset(tmp_path, "own", csv=str(path))

    return read_listing


@pytest.mark.parametrize(
    "text",
    [
        "image,object,angle_deg\npictures/a.png,cup,0\npictures/b.png,cup,22.5\n",
        "\ufeffMy scans;;\r\nFile;Object;Angle (°)\r\npictures\\a.png;cup;0\r\n;;\r\n"
        "pictures\\b.png;Cup ;22,5\r\n",
        "object\tangle [rad]\tpath\n1\t0\tpictures/a.png\n1\t0.39269908\tpictures/b.png",
    ],
)
def test_read_listing_accepts_csv_dialects(read_custom, text):
    data = read_custom(text)
    assert (data.images[:, 0, 0, 0].tolist(), data.orbits.tolist()) == ([10, 20], [0, 0])
    np.testing.assert_allclose(data.poses, build_z_poses([0, np.pi / 8]), atol=1e-6)


@pytest.mark.parametrize(
    ("unit", "row", "message"),
    [
        ("", "pictures/b.png,cup,5", r"views\.csv has no angles with a unit"),
        ("_rad", "pictures/b.png,cup,90", "If these are degrees"),
        ("_deg", "gone.png,cup,5", r"views\.csv, line 3: the image .*gone\.png does not exist"),
        ("_deg", "small.png,cup,5", r"small\.png is 20 x 24 pixels, but .*a\.png is 24 x 24"),
        ("_deg", "broken.png,cup,5", r"Cannot read .*broken\.png as an image"),
        ("_deg", "pictures/a.png,cup,5", "lines 2 and 3"),
        ("_deg", "pictures/b.png,,5", "line 3: column 'object' is empty"),
        ("_deg", "pictures/b.png,cup,left", "line 3: column 'angle_deg' holds 'left'"),
    ],
)
def test_read_listing_rejects_invalid_row(read_custom, unit, row, message):
    with pytest.raises(InputError, match=message):
        read_custom(f"image,object,angle{unit}\npictures/a.png,cup,0\n{row}\n")


def test_build_split_rejects_wrong_angles(tmp_path, rng):
    views = render_meshes(furniture.meshes(1, rng).values(), "shiny", 24, 16, rng)
    for index, image in enumerate(views.images):
        Image.fromarray(image[0]).save(tmp_path / f"{index}.png")

    def split_listing(angles, **options):
        rows = [f"{i}.png,{i // 24},{angles[i % 24]}" for i in range(len(views.images))]
        path = write_file(tmp_path / "views.csv", "\n".join(["image,object,deg", *rows]).encode())
        return build_split(create_settings("own", csv=str(path), **options), [path])

    angles = 15 * np.arange(24)
    assert len(split_listing(angles).training.images) == 9 * 20
    with pytest.raises(InputError, match=r"views\.csv: .*do not belong to these images"):
        split_listing(7 * angles % 360)
    assert len(split_listing(7 * angles % 360, check_poses=False).training.images) == 9 * 20


def test_stack_images_allocates_result_once():
    colors = ["gray"] * 3 + ["red"] * 497
    tracemalloc.start()
    images = stack_images(((c, Image.new("RGB", (64, 64), c)) for c in colors), len(colors), 64)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert images[[0, -1], :, 0, 0].tolist() == [[128] * 3, [255, 0, 0]]
    assert peak_bytes < 1.4 * images.nbytes  # the grayscale array's pages are never touched


def test_real_datasets_have_published_sizes(real_data):
    if not (find_paths(real_data, "mnist") and find_paths(real_data, "coil20")):
        pytest.skip("needs MNIST and COIL-20 in LIEFLOW_TEST_DATA")
    assert len(read_dataset(real_data, "mnist", 28).images) in (10_000, 70_000)
    coil = read_dataset(real_data, "coil20", 32)
    assert coil.images.shape == (20 * 72, 1, 32, 32)
    assert len(set(coil.objects)) == 20
