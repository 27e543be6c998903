"""ModelNet10-SO(3) of Liao et al.: JPEG renders in LMDB directories, with pickled quaternions."""

import codecs
import io
import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lmdb
import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.data.images.io import NamedImage, load_image, stack_images
from lieflow.data.images.types import MultiViewDataset
from lieflow.errors import InputError

TRAINING_DIRECTORIES = ("train_100V.Rawjpg.lmdb", "train_20V.Rawjpg.lmdb")
TEST_DIRECTORY = "test_20V.Rawjpg.lmdb"
KEY_MAP_NAME = "imgId2dbId.pkl"  # optional; maps each view's name to its database key
# A quaternion is the camera's orientation. The makers state no axes: these are the ones in which
# Mohlin et al. (2020) project the poses onto the images, converted to y up.
CAMERA_AXES = Rotation.from_euler("z", np.pi)


class _ArrayUnpickler(pickle.Unpickler):
    """Loads dictionaries of NumPy arrays, and rejects every other global."""

    _rebuild_array = np.empty(0).__reduce__()[0]
    _rebuild_scalar = np.float64().__reduce__()[0]
    allowed_globals: dict[tuple[str, str], Any] = {  # noqa: RUF012
        ("collections", "OrderedDict"): OrderedDict,
        ("_codecs", "encode"): codecs.encode,
        ("numpy", "ndarray"): np.ndarray,
        ("numpy", "dtype"): np.dtype,
        ("numpy.core.multiarray", "_reconstruct"): _rebuild_array,
        ("numpy._core.multiarray", "_reconstruct"): _rebuild_array,
        ("numpy.core.multiarray", "scalar"): _rebuild_scalar,
        ("numpy._core.multiarray", "scalar"): _rebuild_scalar,
    }

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self.allowed_globals:
            raise pickle.UnpicklingError(f"it references {module}.{name}, which is not plain data")
        return self.allowed_globals[module, name]


def read_modelnet_so3(root: Path, size: int) -> MultiViewDataset:
    """Read the LMDB directories in `root`, with their official test split."""
    training = [root / name for name in TRAINING_DIRECTORIES if (root / name).is_dir()]
    if not training:
        raise InputError(f"{root} has neither {' nor '.join(TRAINING_DIRECTORIES)}.")
    directories = [training[0], root / TEST_DIRECTORY]
    tables = [
        _read_pickled_table(directory / "viewID2quat.pkl", _parse_quaternion)
        for directory in directories
    ]
    images = (
        image
        for directory, table in zip(directories, tables, strict=True)
        for image in _read_images(directory, list(table))
    )
    keys = [key for table in tables for key in table]
    quaternions = np.array([quaternion for table in tables for quaternion in table.values()])
    poses = CAMERA_AXES * Rotation.from_quat(quaternions, scalar_first=True).inv()
    return MultiViewDataset(
        "SO3",
        stack_images(images, len(keys), size),
        poses=poses.as_matrix().astype(np.float32),
        objects=np.array([key.partition(".")[0] for key in keys]),
        test_mask=np.arange(len(keys)) >= len(tables[0]),
    )


def _read_pickled_table[T](path: Path, parse_value: Callable[[Any], T]) -> dict[str, T]:
    try:
        with path.open("rb") as file:
            table = _ArrayUnpickler(file, encoding="latin1").load()
        return {_decode_key(key): parse_value(table[key]) for key in sorted(table)}
    except (OSError, EOFError, TypeError, ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"Cannot read {path} as a table of views: {error}.") from error


def _parse_quaternion(value: Any) -> np.ndarray:
    return np.asarray(value, dtype=float).reshape(4)


def _decode_key(key: Any) -> str:
    return key.decode() if isinstance(key, bytes) else str(key)


def _read_images(directory: Path, keys: list[str]) -> Iterator[NamedImage]:
    key_map_path = directory / KEY_MAP_NAME
    key_map = _read_pickled_table(key_map_path, _decode_key) if key_map_path.exists() else {}
    try:
        with (
            lmdb.open(str(directory), readonly=True, lock=False) as database,
            database.begin() as transaction,
        ):
            for key in keys:
                if (content := transaction.get(key_map.get(key, key).encode())) is None:
                    raise InputError(f"{directory} has a quaternion for {key}, but no image.")
                yield load_image(directory / key, io.BytesIO(content))
    except lmdb.Error as error:
        raise InputError(f"{directory} is not a readable LMDB directory: {error}.") from error
