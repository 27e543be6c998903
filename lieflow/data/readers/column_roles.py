"""Which columns of a table are coordinates, cloud identifiers and point types.

A role is inferred only where one reading is plausible. Otherwise the error names the column and
the option that settles it.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from lieflow.config.groups import MAX_DIMENSION
from lieflow.data.readers.elements import parse_element
from lieflow.data.readers.files import MIN_REGULAR_CLOUDS, ReadOptions
from lieflow.data.readers.tables import Table
from lieflow.errors import InputError

MAX_TYPES = 32
"""A column with more distinct values gives point types only if `--types` names it."""

_ID_SUFFIX = r"([ _.-]?(id|idx|index|number|no|name))?"
_CLOUD_NAME = re.compile(
    rf"(cloud|frame|model|sample|shape|object|event|molecule|mol|conformer|structure){_ID_SUFFIX}"
)
_POINT_NAME = re.compile(r"point([ _-]?(id|index|number))?")
_ELEMENT_NAME = re.compile(r"(atom[ _]?)?(element|species|symbol)|atomic[ _]?number")
_LABEL_NAME = re.compile(rf"((atom|point|particle)[ _]?)?(label|class|type|category){_ID_SUFFIX}")
# The names of velocities, normals, forces, errors and so on, without their axis.
_VECTOR_NAME = re.compile(
    r"[adefinpqsv]|vel(ocity)?|acc\w*|norm(al)?s?|forces?|momentum|box|err(or)?|sigma|std|sd"
)
_QUANTITY_NAME = re.compile("vel|acc|gyr|mag|rot|ang|quat|norm|force|err|std|size|scale|min|max")
MIN_NAMED_POINTS = 3
"""This many sets of columns, such as head_x and neck_x, are landmarks unless a name says not."""

type _Codes = dict[str, np.ndarray]
"""For each column that varies, its rows' values numbered in order of first appearance."""


class ColumnRoles(NamedTuple):
    """The names of the columns in each role, and the cloud of each row."""

    points: list[list[str]]
    """The coordinate columns of each point in a row."""
    identifiers: list[str]
    types: list[str]
    point_numbers: list[str]
    """Columns that order the rows of a cloud."""
    cloud_indices: np.ndarray
    """(rows,) indices, in order of first appearance."""


def assign_roles(table: Table, options: ReadOptions) -> ColumnRoles:
    """Apply `options.columns`, `options.cloud` and `options.types`, and infer those not given.

    Raises
    ------
    InputError
        If an option names no column, or a column's role is ambiguous.
    """
    identifiers = parse_names(table, options.cloud, "--cloud")
    types = parse_names(table, options.types, "--types")
    free_names = [name for name in table.cells if name not in (*identifiers, *types)]
    points = _parse_points(table, options.columns) or _infer_points(table, free_names)
    assigned = {*identifiers, *types, *(name for point in points for name in point)}
    codes = {name: _factorize(table.cells[name]) for name in table.cells if name not in assigned}
    is_molecule = any(has_elements(table, name) for name in [*codes, *types])
    if not options.cloud:
        identifiers = _infer_identifiers(table, codes, len(points), is_molecule)
    codes = {name: column for name, column in codes.items() if name not in identifiers}

    is_row_per_sample = not identifiers and (options.cloud or len(points) > 1 or not is_molecule)
    row_count = len(table.cells)
    cloud_indices = np.arange(row_count) if is_row_per_sample else np.zeros(row_count, int)
    for name in identifiers:
        cloud_indices = _combine_codes(cloud_indices, _factorize(table.get_text(name)))
    if not options.types:
        types = _infer_types(table, codes, cloud_indices)
    point_numbers = [name for name in codes if identifiers and _POINT_NAME.fullmatch(name)]

    assigned = {*types, *point_numbers}
    codes = {name: c for name, c in codes.items() if name not in assigned and c.any()}
    if not options.columns and len(points[0]) == 2:
        _check_no_third_coordinate(table, list(codes), points, cloud_indices)
    if not options.types and len(points) == 1 and cloud_indices.max() + 1 == row_count:
        _check_no_sample_types(table, codes)
    return ColumnRoles(points, identifiers, types, point_numbers, cloud_indices)


def group_by_axis(names: Sequence[str]) -> dict[str, list[list[str]]]:
    """Find the columns whose names differ only in x, y and z, keyed by their other letters.

    `x`, `x.1` and `x2 (mm)` have the key "", and `px1` and `px2` have the key "p".
    """
    families: dict[str, list[list[str]]] = {}
    known = set(names)
    for name in names:
        for match in re.finditer("x", name):
            prefix, suffix = name[: match.start()], name[match.end() :]
            x, y, z = (prefix + axis + suffix for axis in "xyz")
            if y in known:
                key = re.sub(r"[\W\d_]", "", prefix + re.sub(r"[(\[].*", "", suffix))
                families.setdefault(key, []).append([x, y, z] if z in known else [x, y])
    return families


def get_block_indices(table: Table) -> np.ndarray:
    """Return, for each row, the number of gaps in the line numbers above it."""
    return np.cumsum(np.diff(table.cells.index, prepend=table.cells.index[0]) > 1)


def has_elements(table: Table, name: str) -> bool:
    """Return whether the column `name` holds chemical symbols, or atomic numbers by its name."""
    is_named = bool(_ELEMENT_NAME.fullmatch(name))
    if not (is_named or name in ("atom", "atoms") or not table.has_header):
        return False
    labels = map(str, table.cells[name].unique())
    return all((is_named or label[:1].isalpha()) and parse_element(label) for label in labels)


def has_only_integers(table: Table, name: str) -> bool:
    """Return whether every cell of the column `name` is a whole number."""
    try:
        return not (table.get_numbers([name]) % 1).any()
    except InputError:
        return False


def parse_names(table: Table, option: str | None, flag: str) -> list[str]:
    """Return the columns that `option` joins by commas. An unknown one raises `InputError`."""
    if not (option := (option or "").strip().casefold()) or option == "none":
        return []
    names = [option] if option in table.cells else [name.strip() for name in option.split(",")]
    table.check_columns(names, flag)
    return names


def _parse_points(table: Table, option: Sequence[str]) -> list[list[str]]:
    points = [[name.strip().casefold() for name in point.split(",")] for point in option]
    names = [name for point in points for name in point]
    table.check_columns(names, "--columns")
    if len(set(names)) < len(names):
        raise InputError(f"--columns names a column twice: {' '.join(option)}.")
    lengths = {len(point) for point in points}
    if not points or lengths in ({2}, {3}):
        return points
    by_axis = [point for family in group_by_axis(names).values() for point in family]
    if sum(map(len, by_axis)) == len(names) and len({len(point) for point in by_axis}) == 1:
        return by_axis if len(names) > 3 else [names]
    points = [names] if lengths == {1} else points
    if len(lengths) > 1 or not 2 <= len(points[0]) <= MAX_DIMENSION:
        raise InputError(
            f"--columns gives points {' and '.join(sorted({str(len(p)) for p in points}))} "
            f"coordinates. Give each the same number, from 2 to {MAX_DIMENSION}, as in --columns "
            "x1,y1,z1 x2,y2,z2."
        )
    return points


def _infer_points(table: Table, names: list[str]) -> list[list[str]]:
    families = group_by_axis(names)
    positions = [family for key, family in families.items() if not _VECTOR_NAME.fullmatch(key)]
    candidates = positions or list(families.values())
    if len(candidates) == 1 and len({len(point) for point in candidates[0]}) == 1:
        return candidates[0]
    points = sorted((p for family in positions for p in family), key=lambda p: names.index(p[0]))
    is_named = all(key and not _QUANTITY_NAME.search(key) for key in families)
    if is_named and len(positions) >= MIN_NAMED_POINTS and len(set(map(len, points))) == 1:
        return points
    if not table.has_header and len(names) == 4 and has_elements(table, names[0]):
        return [names[1:]]
    if not table.has_header and len(names) in (2, 3):
        # An integer column beside real ones may be an identifier or a label.
        varying = [name for name in names if table.cells[name].nunique() > 1]
        if len({has_only_integers(table, name) for name in varying}) <= 1:
            return [names]
    example = "x,y,z or x1,y1 x2,y2" if table.has_header else "1,2,3, since it has no header"
    raise InputError(
        f"{table.path} does not say which columns are coordinates. Name them with --columns, as in "
        f"{example}. {table.describe_columns()}"
    )


def _factorize(values: pd.Series | np.ndarray) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0]


def _combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _factorize(first * len(second) + second)


def _count_runs(codes: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(codes)))


def _is_contiguous(codes: np.ndarray) -> bool:
    return _count_runs(codes) == codes.max() + 1


def _has_repeats(codes: np.ndarray) -> bool:
    """Return whether there are several values, each in at least two rows on average."""
    return 1 < codes.max() + 1 <= len(codes) / 2


def _is_label_column(table: Table, name: str) -> bool:
    is_named = _ELEMENT_NAME.fullmatch(name) or _LABEL_NAME.fullmatch(name)
    return bool(is_named) or has_elements(table, name)


def _infer_identifiers(
    table: Table, codes: _Codes, points_per_row: int, is_molecule: bool
) -> list[str]:
    """Return the column with a usual name, or else the only one whose values come in runs."""
    named = [name for name in codes if _CLOUD_NAME.fullmatch(name)]
    named = [name for name in named if codes[name].any()] or named[:1]
    explicit = [name for name in named if name.startswith("cloud")]
    if points_per_row > 1:
        return explicit[:1]
    repeating = [name for name in codes if _has_repeats(codes[name])]
    unlabelled = [name for name in repeating if not _is_label_column(table, name)]
    runs = [name for name in unlabelled if _is_contiguous(codes[name])]
    for candidates in (explicit, named, runs):
        if len(candidates) == 1:
            _check_identifier(table, candidates[0], codes, unlabelled)
            return candidates
    # A label whose values come in runs may name clouds or classes.
    unclear = [name for name in repeating if name in unlabelled or _is_contiguous(codes[name])]
    if named or runs or (unclear and not is_molecule):
        raise InputError(
            f"{table.path} does not say which rows make a cloud. Give --cloud with one or more of "
            f"{', '.join(named or unclear)}, joined by commas, or --cloud none if each row is a "
            "sample."
        )
    blocks = get_block_indices(table)
    if blocks.max() >= MIN_REGULAR_CLOUDS and _has_repeats(blocks):
        raise InputError(
            f"{table.path} has {blocks.max() + 1:,} blocks of rows between empty or comment lines. "
            "Give --cloud block if each is a cloud, or --cloud none if each row is a sample."
        )
    return []


def _check_identifier(table: Table, name: str, codes: _Codes, others: Sequence[str]) -> None:
    """Raise `InputError` if rows with one value in the column `name` may be several clouds."""
    cloud_count, run_count = codes[name].max() + 1, _count_runs(codes[name])
    if name.startswith("cloud") and run_count == cloud_count:
        return
    for other in others:
        parts = _combine_codes(codes[name], codes[other])
        is_identifier = _CLOUD_NAME.fullmatch(other) or _is_contiguous(parts)
        if is_identifier and _has_repeats(parts) and parts.max() + 1 >= 1.5 * cloud_count:
            raise InputError(
                f"{table.path}: column {other!r} splits the clouds of column {name!r}. Give "
                f"--cloud {name},{other} if both identify a cloud, and --cloud {name} if not."
            )
    if 1.5 * cloud_count <= run_count <= len(codes[name]) / 2:
        raise InputError(
            f"{table.path}: the values of column {name!r} recur in separate blocks of rows. Give "
            f"--cloud {name} to merge those blocks, or give each cloud its own identifier."
        )


def _infer_types(table: Table, codes: _Codes, cloud_indices: np.ndarray) -> list[str]:
    if elements := [name for name in codes if has_elements(table, name)]:
        return elements[:1]
    cloud_count, types = cloud_indices.max() + 1, []
    for name in filter(lambda name: _is_label_column(table, name), codes):
        type_count = codes[name].max() + 1
        is_per_cloud = _combine_codes(cloud_indices, codes[name]).max() + 1 == cloud_count
        # A label that few clouds share is their name, and not their class.
        if 1 < type_count <= MAX_TYPES and not (is_per_cloud and 4 * type_count > cloud_count):
            types.append(name)
    return types


def _check_no_third_coordinate(
    table: Table, names: Sequence[str], points: list[list[str]], cloud_indices: np.ndarray
) -> None:
    vectors = {name for family in group_by_axis(names).values() for p in family for name in p}
    candidates = [
        name
        for name in names
        if name not in vectors
        and table.cells[name].astype("str").str.match(r"[+-]?[.,]?\d").mean() > 0.5
        and not _is_counter(table.cells[name], cloud_indices)
    ]
    if len(candidates) >= len(points):
        planar = " ".join(",".join(point) for point in points[:2]) + " ..." * (len(points) > 2)
        raise InputError(
            f"{table.path}: column {' or '.join(map(repr, candidates[:5]))} may be a third "
            f"coordinate. Add it to --columns if it is, and give --columns {planar} if not."
        )


def _is_counter(cells: pd.Series, cloud_indices: np.ndarray) -> bool:
    """Return whether `cells` counts the rows or the points of each cloud, or is fixed in each."""
    steps = np.diff(pd.to_numeric(cells, errors="coerce"))
    if (is_same_cloud := np.diff(cloud_indices) == 0).any():
        return bool((steps[is_same_cloud] == 1).all() or (steps[is_same_cloud] == 0).all())
    return bool((steps == 1).all())


def _check_no_sample_types(table: Table, codes: _Codes) -> None:
    for name, column in codes.items():
        if column.max() < MAX_TYPES and _has_repeats(column):
            raise InputError(
                f"{table.path}: column {name!r} may label the samples. Give --label {name} if a "
                "symmetry must preserve it, and --types none if not."
            )
