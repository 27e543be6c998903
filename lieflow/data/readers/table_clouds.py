"""Point clouds from a table with a row for each point, or a row for each cloud."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lieflow.data.point_clouds import (
    PointClouds,
    Source,
    attach_labels,
    encode_types,
    mask_zero_padding,
)
from lieflow.data.readers.column_roles import (
    ColumnRoles,
    assign_roles,
    get_block_indices,
    group_by_axis,
    has_elements,
    has_only_integers,
    parse_names,
)
from lieflow.data.readers.elements import encode_elements
from lieflow.data.readers.files import ReadOptions, check_last_cloud
from lieflow.data.readers.tables import Table
from lieflow.errors import InputError


def convert_table(table: Table, options: ReadOptions) -> PointClouds:
    """Group the rows of `table` into clouds, in order of first appearance.

    Raises
    ------
    InputError
        If a column's role is ambiguous, a cell is invalid, or the last cloud is incomplete.
    """
    if options.cloud == "block" and "block" not in table.cells:
        table = replace(table, cells=table.cells.assign(block=get_block_indices(table)))
    label_names = parse_names(table, options.label, "--label")
    roles = assign_roles(_drop_label_columns(table, label_names, options), options)
    coordinates = [name for point in roles.points for name in point]
    values = table.get_numbers(coordinates)
    point_ranks = [_get_ranks(table.cells[name]) for name in roles.point_numbers]
    order = np.lexsort([*point_ranks, roles.cloud_indices])
    sizes = np.bincount(roles.cloud_indices) * len(roles.points)
    last_name = ", ".join(str(table.cells[name].iloc[order[-1]]) for name in roles.identifiers)
    check_last_cloud(table.path, sizes, f"cloud, {last_name!r},")
    clouds = PointClouds.from_sizes(
        values[order].reshape(-1, len(roles.points[0])),
        sizes,
        rounding_step=table.get_rounding_step(coordinates),
        source=_describe_source(table, roles, label_names),
    )
    if label_names:
        labels = _read_cloud_labels(table, label_names, roles.cloud_indices)
        clouds = attach_labels(clouds, labels, f"--label {options.label}")
    if roles.types:
        types, type_names = _encode_labels(table, roles.types)
        types = np.repeat(types[order], len(roles.points))
        clouds = replace(clouds, types=types, type_names=type_names)
    # Two points of a cloud at the origin are the padding of an array that was saved as a table.
    zero_counts = np.add.reduceat(~clouds.points.any(1), clouds.offsets[:-1], dtype=int)
    return mask_zero_padding(clouds) if zero_counts.max() > 1 else clouds


def convert_point_list(table: Table, cloud: str | None) -> PointClouds:
    """Convert an XYZ file with no atom count: `x y z` lines, or one molecule's `El x y z` lines."""
    names = list(table.cells)
    if table.has_header and group_by_axis(names):
        return convert_table(table, ReadOptions(cloud=cloud))
    # Any other words above the values are a title.
    names = [str(index + 1) for index in range(len(names))]
    table = replace(table, cells=table.cells.set_axis(names, axis="columns"), has_header=False)
    if len(names) > 3 and has_elements(table, "1"):
        return convert_table(table, ReadOptions(cloud=cloud, columns=names[1:4], types="1"))
    if len(names) > 3 and has_only_integers(table, "1") and not has_only_integers(table, "2"):
        raise InputError(
            f"{table.path} has no atom count, and its first column may hold atomic numbers, "
            "indices or x. Start it with an atom count and a comment line, or with a header."
        )
    return convert_table(table, ReadOptions(cloud=cloud or "none", columns=names[:3], types="none"))


def _drop_label_columns(table: Table, names: list[str], options: ReadOptions) -> Table:
    given = ",".join([*options.columns, options.cloud or "", options.types or ""])
    if shared := set(names) & {name.strip() for name in given.casefold().split(",")}:
        raise InputError(f"--label names the column {min(shared)!r}, which has another role too.")
    return replace(table, cells=table.cells.drop(columns=names)) if names else table


def _read_cloud_labels(table: Table, names: list[str], cloud_indices: np.ndarray) -> np.ndarray:
    """Return each cloud's numbers in the columns `names`, or its text if a lone one is words."""
    text = table.get_text(names[0])
    is_text = len(names) == 1 and text.str.match(r"[+-]?[.,]?\d").mean() < 0.5
    if is_text and (is_nan := text.str.casefold().isin(["nan", "na", "n/a", "null"])).any():
        raise InputError(
            f"{table.path}, line {is_nan.idxmax()}: the label {names[0]!r} is missing."
        )
    values = text.to_numpy(str)[:, None] if is_text else table.get_numbers(names)
    labels = values[np.unique(cloud_indices, return_index=True)[1]]
    if (differs := (labels[cloud_indices] != values).any(1)).any():
        raise InputError(
            f"{table.path}, line {table.cells.index[differs.argmax()]}: --label {','.join(names)} "
            "varies within a cloud. Give --types for a property of each point, or --cloud none if "
            "each row is a sample."
        )
    return labels


def _get_ranks(cells: pd.Series) -> np.ndarray:
    """Return sort keys that order `cells` as numbers if they all are, and else as text."""
    codes, values = pd.factorize(cells, sort=True)
    numbers = pd.to_numeric(values, errors="coerce")
    return codes if numbers.isna().any() else numbers.to_numpy()[codes]


def _encode_labels(table: Table, names: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    text = table.get_text(names[0])
    for name in names[1:]:
        text = text + "/" + table.get_text(name)
    codes, labels = pd.factorize(text)
    is_chemical = len(names) == 1 and has_elements(table, names[0])
    types, type_names = (encode_elements if is_chemical else encode_types)(np.array(list(labels)))
    return types[codes], type_names


def _describe_source(table: Table, roles: ColumnRoles, label_names: list[str]) -> Source:
    points = [",".join(point) for point in roles.points]
    used = [f"columns {' '.join(points if len(points) <= 4 else [*points[:2], '...', points[-1]])}"]
    for phrase, names in (
        ("grouped by", roles.identifiers),
        ("ordered by", roles.point_numbers),
        ("types from", roles.types),
        ("labels from", label_names),
    ):
        used += [f"{phrase} {_format_columns(names)}"] if names else []
    assigned = {*roles.identifiers, *roles.point_numbers, *roles.types}.union(
        *roles.points, label_names
    )
    unused = [name for name in table.cells if name not in assigned]
    is_molecule = any(has_elements(table, name) for name in roles.types)
    return Source(
        "molecule" if is_molecule else "table",
        used=tuple(used),
        omitted=(*([_format_columns(unused)] if unused else []), *table.omitted),
    )


def _format_columns(names: Sequence[str]) -> str:
    return f"column{'s' * (len(names) > 1)} {', '.join(names)}"
