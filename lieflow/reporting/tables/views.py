"""View-synthesis tables: one CSV row per run, and the slides' layout with their values."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from lieflow.config.views import BUILT_IN_METHODS
from lieflow.reporting.tables.formats import (
    NOT_RUN,
    Layout,
    format_cell,
    format_seed_note,
    read_table,
    write_table,
)

# From the slides of Kim, Hahm, Shin and Lee. Only for columns that are labelled as theirs.
PUBLISHED_PATH = Path(__file__).with_name("published_views.csv")
COLUMNS = [
    *("preset", "dataset", "split", "method", "seed", "status"),
    *("pred_err", "psnr", "ssim", "lpips", "latent_err", "angle_err"),
    *("parameters", "train_seconds", "predictions"),
    *("latent_err_relative", "angle_err_deg", "psnr_of_source", "psnr_of_mean"),
    *("flow_parameters", "model", "note"),
]
METHOD_LABELS = {name: str(entry["label"]) for name, entry in BUILT_IN_METHODS.items()}
TRIVIAL_LABELS = {"mean_image": "Trivial: mean image", "copy_source": "Trivial: copy the source"}
CONTROLS = ("nft_longer", "regression")


class Metric(NamedTuple):
    """A column of scores, with its format specification and the aggregate that is best."""

    column: str
    heading: str
    spec: str
    best: Literal["min", "max"] | None


IMAGE_METRICS = [
    Metric("pred_err", "Pred. err.", "#.3g", "min"),
    Metric("lpips", "LPIPS", ".4f", "min"),
    Metric("psnr", "PSNR (dB)", ".2f", "max"),
    Metric("ssim", "SSIM", ".4f", "max"),
]
LATENT_METRICS = [
    Metric("latent_err", "Latent err.", "#.3g", None),  # its scale differs between encoders
    Metric("latent_err_relative", "Latent err. / variance", "#.3g", "min"),
    Metric("angle_err", "Angle err.", "#.3g", "min"),
    Metric("angle_err_deg", "Angle err. (deg)", ".2f", "min"),
]


def read_view_runs(
    score_files: Sequence[tuple[str, int, Path | None]],
    datasets: Sequence[str],
    methods: Sequence[str],
    preset: str,
) -> pd.DataFrame:
    """Return one row per data set, seed, method and split, with the published values.

    Parameters
    ----------
    score_files
        Tuples of a data set's name, a seed and a JSON file or None. The file lists records that
        have `method`, `split` and the scores.
    datasets
        The table's data sets, in order. One with no score file gets rows that are `not run`.
    methods
        The table's methods, in order. One with no record gets rows that are `not run`.
    preset
        The value of the `preset` column.
    """
    records = []
    for dataset in datasets:
        paths = {seed: path for name, seed, path in score_files if name == dataset}
        note = "The model was not trained." if paths else "The data were not found."
        for seed, path in (paths or {0: None}).items():
            rows = {
                (method, split): {"method": method, "split": split, "status": NOT_RUN, "note": note}
                for method, split in product(methods, ("in", "ood"))
            }
            for record in json.loads(path.read_bytes()) if path else []:
                rows[record["method"], record["split"]] = record | {"status": "done"}
            keys = {"dataset": dataset, "preset": preset, "seed": seed}
            records += [row | keys for row in rows.values()]
    runs = pd.DataFrame(records).reindex(columns=COLUMNS)
    runs = runs.astype({"parameters": "Int64", "flow_parameters": "Int64"})
    return runs.merge(read_table(PUBLISHED_PATH), how="left", on=["dataset", "split", "method"])


def write_view_table(
    csv_path: Path,
    runs: pd.DataFrame,
    caption: str,
    labels: Mapping[str, str],
    latents: bool,
    method_labels: Mapping[str, str] = METHOD_LABELS,
) -> None:
    """Write the result of `read_view_runs` as CSV, Markdown and LaTeX.

    `labels` and `method_labels` map the names of data sets and methods to their labels. `latents`
    adds the latent metrics.
    """
    layout = build_view_layout(runs, labels, latents, method_labels)
    write_table(csv_path, runs, layout, f"{caption} {_format_notes(runs)}")


def build_view_layout(
    runs: pd.DataFrame,
    labels: Mapping[str, str],
    latents: bool,
    method_labels: Mapping[str, str] = METHOD_LABELS,
) -> Layout:
    """Lay out one block of methods for each data set and split."""
    metrics = IMAGE_METRICS + (LATENT_METRICS if latents else [])
    method_labels = {**TRIVIAL_LABELS, **method_labels}
    nonempty_columns = runs.dropna(axis=1, how="all").columns
    published_metrics = [m for m in metrics if f"slides_{m.column}" in nonempty_columns]
    layout = [
        ["Data set", "Split", "Method"]
        + [metric.heading for metric in metrics]
        + [f"Slides: {metric.heading}" for metric in published_metrics]
    ]
    for (dataset, split), block in runs.groupby(["dataset", "split"], sort=False):
        has_scores = (block["status"] == "done").any()
        visible_runs = block if has_scores else block[block["method"].isin(["nft", "rlf"])]
        means = block.groupby("method")[[metric.column for metric in metrics]].mean()
        best = {m.column: means[m.column].agg(m.best) for m in metrics if m.best}
        for index, (method, seeds) in enumerate(visible_runs.groupby("method", sort=False)):
            cells = [format_cell(seeds[m.column], m.spec, best.get(m.column)) for m in metrics]
            layout.append(
                ([labels[str(dataset)], str(split)] if index == 0 else ["", ""])
                + [method_labels.get(str(method), str(method))]
                + (cells if (seeds["status"] == "done").any() else [NOT_RUN, *cells[1:]])
                + [format_cell(seeds[f"slides_{m.column}"][:1], "g") for m in published_metrics]
            )
    return layout


def _format_notes(runs: pd.DataFrame) -> str:
    finished_runs = runs[runs["status"] == "done"]
    notes = [
        'Split "in" is new views of training objects, and "ood" is new objects.',
        format_seed_note(finished_runs.groupby(["dataset", "split", "method"]).size()),
        "Bold is the best of ours in a block.",
    ]
    if runs["slides_psnr"].notna().any():
        notes.append(
            "The slides' image sizes and pixel scales differ from ours: compare gains, not levels."
        )
    return " ".join([*notes, *filter(None, finished_runs["note"].dropna().unique())])
