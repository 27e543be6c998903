"""The CSV that lists a user's turntable photographs. The workflow reads it, so no torch here."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lieflow.data.readers.files import ReadOptions
from lieflow.data.readers.tables import Table, read_table
from lieflow.errors import InputError

IMAGE_COLUMNS = ("image", "file", "filename", "path")
DEGREES = re.compile(r"(angle)?[\W_]*(deg|degrees?|°)\W*")
RADIANS = re.compile(r"(angle)?[\W_]*(rad|radians?)\W*")


class Listing(NamedTuple):
    """The path, object name and angle of each listed image."""

    images: list[Path]
    objects: list[str]
    radians: np.ndarray


def read_listing(listing: Path) -> Listing:
    """Read a CSV of image paths relative to it, object names, and angles.

    Raises
    ------
    InputError
        If a column or a cell is missing, the angle column's name gives no unit, or an image does
        not exist or is listed twice.
    """
    table = read_table(listing, ReadOptions())
    radians = _parse_radians(table)
    objects = table.get_text(_find_column(table, ("object",)))
    objects = objects.str.normalize("NFKC").str.casefold()
    names = table.get_text(_find_column(table, IMAGE_COLUMNS))
    paths = [listing.parent / name.replace("\\", "/") for name in names]
    lines: dict[Path, int] = {}
    for line, path in zip(names.index, paths, strict=True):
        if not path.is_file():
            raise InputError(f"{listing}, line {line}: the image {path} does not exist.")
        if lines.setdefault(path, line) != line:
            raise InputError(f"{listing} lists {path.name} on lines {lines[path]} and {line}.")
    return Listing(paths, objects.tolist(), radians)


def _find_column(table: Table, names: tuple[str, ...]) -> str:
    name = next((name for name in names if name in table.cells), None)
    if name is None:
        raise InputError(
            f"{table.path} needs a column named {names[0]}. {table.describe_columns()}"
        )
    return name


def _parse_radians(table: Table) -> np.ndarray:
    names = [name for name in table.cells if DEGREES.fullmatch(name) or RADIANS.fullmatch(name)]
    if not names:
        raise InputError(
            f"{table.path} has no angles with a unit: name their column angle_deg or angle_rad. "
            f"{table.describe_columns()}"
        )
    angles = table.get_numbers(names[:1])[:, 0]
    if DEGREES.fullmatch(names[0]):
        return np.radians(angles)
    if (largest := np.abs(angles).max()) > 4 * np.pi:
        raise InputError(
            f"{table.path} has an angle of {largest:g} radians, which exceeds 4 pi. "
            "If these are degrees, name the column angle_deg."
        )
    return angles
