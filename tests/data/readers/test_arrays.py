import os

import numpy as np
import pytest
import torch

from lieflow.data.readers import read_clouds
from lieflow.errors import InputError

CLOUDS = np.random.default_rng(0).normal(size=(2, 3, 3))
SAVERS = {
    "a.npy": lambda path, value: np.save(path, np.array([value])),
    "a.npz": lambda path, value: np.savez(path, np.array([value])),
    "a.pt": lambda path, value: torch.save({"points": value}, path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_read_array_never_runs_a_pickle(name, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    SAVERS[name](tmp_path / name, Payload())
    with pytest.raises(InputError, match="pickled"):
        read_clouds(tmp_path / name)
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize(
    ("arrays", "labels", "expected"),
    [
        ({"species": [*"OHH"]}, None, "OHHOHH"),
        ({"numbers": [[8, 1, 1], [1, 1, 8]]}, None, "811118"),
        ({"kind": [[0], [1]]}, "kind", "000111"),
    ],
)
def test_read_array_reads_point_types(arrays, labels, expected, tmp_path):
    np.savez(tmp_path / "a.npz", points=CLOUDS, energy=[1.0, 2.0], **arrays)
    clouds = read_clouds(tmp_path / "a.npz", types=labels)
    assert "".join(clouds.type_names[index] for index in clouds.types) == expected
    assert clouds.source.omitted == ("arrays energy",)


def test_read_array_refuses_types_of_another_shape(tmp_path):
    np.savez(tmp_path / "a.npz", points=CLOUDS, elements=[*"OHHH"])
    with pytest.raises(InputError, match=r"elements has shape \(4,\)"):
        read_clouds(tmp_path / "a.npz")
    assert read_clouds(tmp_path / "a.npz", types="none").types is None


def test_read_array_reads_ragged_tensors(tmp_path):
    torch.save([torch.ones(2, 3), torch.ones(5, 3, dtype=torch.bfloat16)], tmp_path / "a.pt")
    assert read_clouds(tmp_path / "a.pt").sizes.tolist() == [2, 5]


def test_read_array_takes_the_only_matrix(tmp_path, rng):
    points = rng.normal(size=(5, 4, 3))
    np.savez(tmp_path / "a.npz", y=np.arange(5), X=points)
    np.testing.assert_array_equal(read_clouds(tmp_path / "a.npz"), points)
    np.savez(tmp_path / "a.npz", V=points, X=points)
    with pytest.raises(InputError, match="--array: V, X"):
        read_clouds(tmp_path / "a.npz")
