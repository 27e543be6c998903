import os

import pytest

from lieflow.data import locate
from lieflow.data.locate import locate_datasets
from lieflow.workflow.plan import Plan


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


@pytest.mark.parametrize(
    ("names", "source", "expected"),
    [
        (["a/b/ModelNet10-subset.zip"], "modelnet10", ["a/b/ModelNet10-subset.zip"]),
        (["ModelNet10-subset.zip", "x/ModelNet10/bed/a.off"], "modelnet10", ["x/ModelNet10"]),
        (["ModelNet10/a.off", "ModelNet10.zip"], "modelnet10", ["ModelNet10.zip"]),
        (["ModelNet10-SO3.zip", ".partial/ModelNet10.zip"], "modelnet10", None),
        (["FashionMNIST/t10k-images-idx3-ubyte.gz"], "mnist", None),
        (
            ["m/t10k-images.idx3-ubyte", "m/train-images-idx3-ubyte.gz", "train-images.idx3-ubyte"],
            "mnist",
            ["m/t10k-images.idx3-ubyte", "m/train-images-idx3-ubyte.gz"],
        ),
        (["complex_brdfs/specular/a.png"], "complex_brdfs", ["complex_brdfs/specular"]),
        (["s/train_20V.Rawjpg.lmdb/data.mdb"], "modelnet10_so3", ["s/train_20V.Rawjpg.lmdb"]),
    ],
)
def test_locate_datasets_finds_source(names, source, expected, tmp_path):
    create_files(tmp_path, *names)
    assert locate_datasets(tmp_path).get(source) == (expected and [tmp_path / n for n in expected])


def test_locate_datasets_follows_links_and_survives_cycles(tmp_path):
    create_files(tmp_path, "shared/coil-20-proc/a.png", "data/README")
    (tmp_path / "data/link").symlink_to(tmp_path / "shared")
    (tmp_path / "shared/cycle").symlink_to(tmp_path / "data")
    assert locate_datasets(tmp_path / "data") == {"coil20": [tmp_path / "data/link/coil-20-proc"]}
    dataset = tmp_path / "shared/coil-20-proc"
    assert locate_datasets(dataset) == {"coil20": [dataset]}


def test_planning_does_not_enter_large_directories(tmp_path, monkeypatch):
    create_files(tmp_path, *(f"abo-benchmark-material/{i}/render/0.jpg" for i in range(30)))
    create_files(tmp_path, *(f"other_images/{i}/0.jpg" for i in range(30)))
    monkeypatch.setattr(locate, "MAX_DIRECTORY_ENTRIES", 10)
    scanned, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: scanned.append(str(path)) or scandir(path))
    assert "abo" in Plan({"data": str(tmp_path)}, None).views.files
    assert sum(path.startswith(str(tmp_path)) for path in scanned) == 3
