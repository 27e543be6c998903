"""W1 tables: one CSV row per run, and the paper's layout with its values beside ours."""

import json
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from lieflow.reporting.tables.formats import (
    NOT_RUN,
    Layout,
    format_cell,
    format_seed_note,
    write_table,
)

COLUMNS = [
    *("dataset", "hypothesis", "preset", "target", "method", "encoder", "time_schedule"),
    *("mask", "seed", "w1", "w1_floor", "w1_geodesic", "precision", "coverage", "matched_mass"),
    *("paper_w1", "train_seconds", "samples", "condition", "noise", "clouds"),
]
"""The first columns of the CSV. Further settings of the data follow them."""
# W1 is mostly sampling noise near the floor, so LieFlow's rows also show these.
DETAIL_METRICS = {"precision": "precision", "matched_mass": "matched mass"}
DETAIL_NOTE = (
    "Precision is the mean distance from a sample to the nearest true element. Matched mass is the "
    "probability mass shared with the true group: near 1 only if samples are precise and even."
)


def read_symmetry_runs(cells: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Return one row per cell, with the values in the cell's JSON files.

    Parameters
    ----------
    cells
        One mapping per table cell and seed. It has the labels `row` and `column`; `data`, the
        settings of the data set (`clouds`, and `mask`, `noise` and others if they are set);
        `files`, which maps any keys to the paths of JSON objects, such as scores; and those of
        `COLUMNS` that neither `data` nor the files supply. A cell with no `w1` was not run.
    """
    records = []
    setting_keys: list[str] = []
    for cell in cells:
        record = {"mask": 0.0, "noise": 0.0, **cell, **cell["data"]}
        for path in cell["files"].values():
            record |= json.loads(Path(path).read_text(encoding="utf-8"))
        records.append(record)
        setting_keys += [key for key, value in cell["data"].items() if value]
    columns = dict.fromkeys(["row", "column", *COLUMNS, *setting_keys])
    return pd.DataFrame(records).reindex(columns=list(columns)).astype({"paper_w1": float})


def list_data_settings(table: pd.DataFrame) -> list[str]:
    """Return the columns of a W1 table's CSV that are settings of the data."""
    return ["mask", "noise", "clouds", *table.columns.difference(COLUMNS)]


def write_symmetry_table(csv_path: Path, runs: pd.DataFrame, caption: str) -> None:
    """Write the result of `read_symmetry_runs` as CSV, Markdown and LaTeX.

    The CSV has no row for a cell that was not run. The other two formats mark it `not run`.
    """
    finished_runs = runs.dropna(subset="w1")
    # One run may fill several cells.
    table = finished_runs.drop_duplicates(["samples", "method", "time_schedule", "condition"])
    notes = [
        caption,
        "Frobenius distance.",
        format_seed_note(finished_runs.groupby(["row", "column"]).size()),
        "Bold is the lowest of ours." if runs["row"].nunique() > 1 else "",
        "The floor is the expected W1 of a perfect sampler.",
        DETAIL_NOTE if _list_detailed_rows(runs) else "",
    ]
    layout = build_symmetry_layout(runs)
    write_table(
        csv_path, table.drop(columns=["row", "column"]), layout, " ".join(filter(None, notes))
    )


def build_symmetry_layout(runs: pd.DataFrame) -> Layout:
    """Lay out methods as rows and settings as columns, then the floor and further metrics."""
    row_labels = list(runs["row"].unique())
    metric_rows = list(product(_list_detailed_rows(runs), DETAIL_METRICS))
    metric_labels = [f"{label}: {DETAIL_METRICS[metric]}" for label, metric in metric_rows]
    columns = [["", *row_labels, "Floor", *metric_labels]]
    for column_label, column in runs.groupby("column", sort=False):
        cells = {label: column[column["row"] == label] for label in row_labels}
        means = column.groupby("row")["w1"].mean()
        best = means.min() if means.count() > 1 else None
        columns.append(
            [str(column_label), *(_format_w1(cell["w1"], best) for cell in cells.values())]
            + [format_cell(column[["w1_floor"]].mean())]
            + [format_cell(cells[label][metric]) for label, metric in metric_rows]
        )
        if column["paper_w1"].notna().any():
            published = [format_cell(cell["paper_w1"].iloc[:1], "g") for cell in cells.values()]
            padding = [""] * (1 + len(metric_rows))
            columns.append([f"{column_label!s} (paper)", *published, *padding])
    return [list(row) for row in zip(*columns, strict=True)]


def _list_detailed_rows(runs: pd.DataFrame) -> list[str]:
    """Return the labels of the rows that also show `DETAIL_METRICS`."""
    is_lieflow = runs["method"].str.startswith("lieflow").groupby(runs["row"], sort=False).all()
    return list(is_lieflow.index[is_lieflow])


def _format_w1(values: pd.Series, best: float | None) -> str:
    """Format a cell. It is empty only if the table does not define it."""
    return "" if values.empty else format_cell(values, best=best) or NOT_RUN
