"""Reading a data set from its zip archive or from the extracted directory."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lieflow.errors import InputError


@contextmanager
def open_members(source: Path) -> Iterator[tuple[list[str], Callable[[str], bytes]]]:
    """Yield the relative paths in the zip or directory `source`, and a function that reads one.

    Raises
    ------
    InputError
        If the zip archive is corrupt.
    """
    if source.is_dir():
        names = [path.relative_to(source).as_posix() for path in source.rglob("*")]
        yield names, lambda name: (source / name).read_bytes()
        return
    try:
        with zipfile.ZipFile(source) as archive:
            yield archive.namelist(), archive.read
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise InputError(
            f"{source} is damaged ({error}). Delete it and download it again."
        ) from error
