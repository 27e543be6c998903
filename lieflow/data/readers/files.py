"""The options, size limits and decompression that all readers share."""

import gzip
import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lieflow.data.parsing import translate_parser_errors
from lieflow.errors import InputError

MIB = 2**20
BINARY_LIMIT = 1024 * MIB
TEXT_LIMIT = 256 * MIB
MIN_REGULAR_CLOUDS = 5
"""After this many clouds of one length, a shorter last cloud is taken as truncated."""


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_clouds`."""

    array: str | None = None
    cloud: str | None = None
    columns: Sequence[str] = ()
    types: str | None = None
    assembly: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    label: str | None = None


def get_suffix(path: Path) -> str:
    """Return the lower-case suffix that names the format: `.pdb` for `1ABC.PDB.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzipped(path: Path) -> bool:
    """Return whether the name of `path` ends in `.gz`."""
    return path.suffix.lower() == ".gz"


def check_size(path: Path, byte_count: int, limit: int) -> None:
    """Raise `InputError` if `byte_count`, the size of the contents of `path`, exceeds `limit`."""
    if byte_count > limit:
        raise InputError(
            f"{path} is too large: it holds at least {byte_count / MIB:,.0f} MiB, and the limit "
            f"is {limit // MIB:,} MiB. Save a random subset of its clouds."
        )


def check_zip_size(path: Path, archive: zipfile.ZipFile, limit: int) -> None:
    """Raise `InputError` if the members of `archive` decompress to more than `limit` bytes."""
    check_size(path, sum(member.file_size for member in archive.infolist()), limit)


def read_bytes(path: Path, limit: int) -> bytes:
    """Return the contents of `path`, decompressed if it ends in `.gz`.

    Raises
    ------
    InputError
        If the file is unreadable, empty, truncated, or holds more than `limit` bytes.
    """
    try:
        check_size(path, path.stat().st_size, limit)
        contents = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if is_gzipped(path):
        with translate_parser_errors(path, "gzip"), gzip.open(io.BytesIO(contents)) as file:
            # Seeking measures the contents without storing them. The trailer's size is unreliable.
            check_size(path, file.seek(limit + 1), limit)
            file.seek(0)
            contents = file.read()
    if not contents:
        raise InputError(f"{path} is empty.")
    return contents


def check_last_cloud(path: Path, sizes: np.ndarray, last_name: str) -> None:
    """Raise `InputError` if all clouds have one length but the last, which is shorter."""
    if len(sizes) > MIN_REGULAR_CLOUDS and not np.ptp(sizes[:-1]) and sizes[-1] < sizes[0]:
        raise InputError(
            f"{path} looks truncated: its last {last_name} has {sizes[-1]:,} of the {sizes[0]:,} "
            "points that all others have. Restore it or remove it."
        )
