"""NumPy, HDF5 and PyTorch files. No file can run code: pickled objects are refused."""

import io
import math
import pickle
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from lieflow.config.groups import MAX_DIMENSION
from lieflow.data.parsing import translate_parser_errors
from lieflow.data.point_clouds import PointClouds, attach_labels, encode_types, to_point_clouds
from lieflow.data.readers.files import (
    BINARY_LIMIT,
    ReadOptions,
    check_size,
    check_zip_size,
    get_suffix,
    is_gzipped,
    read_bytes,
)
from lieflow.errors import InputError

COORDINATE_NAMES = ("points", "data", "positions", "pos", "coordinates", "coords")
ELEMENT_NAMES = ("elements", "species", "symbols", "atomic_numbers", "numbers")
MAX_PROBED_ARRAY_COUNT = 8
_UNNAMED = ""

type _Container = tuple[Collection[str], Callable[[str], Any]]
"""The names of a file's arrays, and a function that loads one."""


def read_array(path: Path, options: ReadOptions) -> PointClouds:
    """Read one array of coordinates, and an array of point types if the file has one."""
    check_size(path, path.stat().st_size, BINARY_LIMIT)
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    file = io.BytesIO(read_bytes(path, BINARY_LIMIT)) if is_gzipped(path) else path
    format_name, open_container = {
        ".npy": ("NumPy", _open_numpy),
        ".npz": ("NumPy", _open_numpy),
        ".h5": ("HDF5", _open_hdf5),
        ".hdf5": ("HDF5", _open_hdf5),
        ".pt": ("PyTorch", _open_torch),
        ".pth": ("PyTorch", _open_torch),
    }[get_suffix(path)]
    with translate_parser_errors(path, format_name), open_container(file, path) as (names, load):
        label_name = _find_name(names, options.label, (), path, "label")
        free_names = [name for name in names if name != label_name]
        default_names = free_names if len(free_names) == 1 else COORDINATE_NAMES
        name = _find_name(names, options.array, default_names, path, "array")
        if name is None and len(free_names) <= MAX_PROBED_ARRAY_COUNT:
            # Beside labels and other one-dimensional arrays, only one can hold coordinates.
            matrices = [other for other in free_names if getattr(load(other), "ndim", 0) > 1]
            name = matrices[0] if len(matrices) == 1 else None
        if name is None:
            raise InputError(
                f"{path} has no array named 'points'. Name one with --array: "
                f"{_format_names(names)}."
            )
        type_name = None
        if options.types != "none":
            type_name = _find_name(names, options.types, ELEMENT_NAMES, path, "types")
        coordinates = load(name)
        types = None if type_name is None else load(type_name)
        labels = None if label_name is None else load(label_name)
    try:
        clouds = to_point_clouds(coordinates, MAX_DIMENSION)
        if labels is not None:
            clouds = attach_labels(clouds, labels, f"--label {label_name}")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error

    used = [f"array {name}"] if name else []
    used += [f"labels from array {label_name}"] if label_name else []
    if types is not None:
        types, type_names = encode_types(_broadcast_types(types, clouds, f"{path}: {type_name}"))
        clouds = replace(clouds, types=types, type_names=type_names)
        used.append(f"types from array {type_name}")
    unused = [other for other in names if other not in (name, label_name, type_name)]
    omitted = [f"arrays {_format_names(unused)}"] if unused else []
    source = replace(clouds.source, used=tuple(used), omitted=(*clouds.source.omitted, *omitted))
    return replace(clouds, source=source)


def _find_name(
    names: Collection[str], name: str | None, defaults: Collection[str], path: Path, option: str
) -> str | None:
    if not name:
        return next((default for default in defaults if default in names), None)
    if name.strip("/") not in names:
        raise InputError(
            f"{path} has no array named {name!r} for --{option}. It has: {_format_names(names)}."
        )
    return name.strip("/")


def _format_names(names: Collection[str]) -> str:
    listed = ", ".join(list(names)[:20]) or "no named array"
    return f"{listed} and {len(names) - 20:,} more" if len(names) > 20 else listed


def _broadcast_types(labels: Any, clouds: PointClouds, name: str) -> np.ndarray:
    """Return a label for each point, from one per point, per point index or per cloud."""
    if isinstance(labels, list) and np.ndim(labels[0]):
        labels = np.concatenate(labels)
    labels = np.squeeze(np.asarray(labels))
    if labels.shape in (clouds.shape[:2], (len(clouds.points),)):
        return labels.ravel()
    if labels.shape == clouds.shape[1:2] and not clouds.is_ragged:
        return np.tile(labels, len(clouds))
    if labels.shape == (len(clouds),):
        return np.repeat(labels, clouds.sizes)
    raise InputError(
        f"{name} has shape {labels.shape}, which is not one type for each point or cloud of "
        f"{clouds.shape[:2]}. Give another array with --types, or --types none."
    )


@contextmanager
def _open_numpy(file: Path | IO[bytes], path: Path) -> Iterator[_Container]:
    with file.open("rb") if isinstance(file, Path) else file as stream:
        is_zip = stream.read(2) == b"PK"
        stream.seek(0)
        if not is_zip:
            _check_npy_header(stream, path)
            stream.seek(0)
            yield [_UNNAMED], lambda _: np.load(file, "r" if file is path else None)
            return
        with zipfile.ZipFile(stream) as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}

            def load_member(name: str) -> np.ndarray:
                _check_npy_header(archive.open(members[name]), path)
                return np.lib.format.read_array(archive.open(members[name]))

            yield members, load_member


def _check_npy_header(stream: IO[bytes], path: Path) -> None:
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled objects. Unpickling can run any code, so save plain numbers, "
            "and pad shorter clouds with zeros."
        )
    check_size(path, math.prod(shape) * dtype.itemsize, BINARY_LIMIT)


@contextmanager
def _open_hdf5(file: Path | IO[bytes], path: Path) -> Iterator[_Container]:
    import h5py

    with h5py.File(file, "r") as root:
        names: list[str] = []
        root.visit(names.append)

        def load_dataset(name: str) -> np.ndarray:
            check_size(path, root[name].nbytes, BINARY_LIMIT)
            return root[name][()]

        yield [name for name in names if isinstance(root[name], h5py.Dataset)], load_dataset


@contextmanager
def _open_torch(file: Path | IO[bytes], path: Path) -> Iterator[_Container]:
    import torch

    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            check_zip_size(path, archive, BINARY_LIMIT)
    if not isinstance(file, Path):
        file.seek(0)
    try:
        stored = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds pickled objects other than tensors. Unpickling can run "
            "any code, so save a tensor, or a list or dict of tensors."
        ) from error
    stored = stored if isinstance(stored, dict) else {_UNNAMED: stored}
    values = {str(name): value for name, value in stored.items()}

    def load_tensors(name: str) -> Any:
        # An expanded tensor is larger than its storage.
        value = values[name]
        items = value if isinstance(value, list | tuple) else [value]
        check_size(path, sum(getattr(item, "nbytes", 0) for item in items), BINARY_LIMIT)
        return value

    yield values, load_tensors
