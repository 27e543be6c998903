"""Steps for a user's own clouds."""

import json
from pathlib import Path
from typing import Any

from lieflow.workflow.steps import Runtime


def discover_symmetry(
    file: Path,
    reader_options: dict[str, Any],
    hypothesis: str,
    label_kind: str,
    unordered: bool,
    symmetry_file: Path,
) -> None:
    """Write `symmetry_file`, and its figure beside it."""
    from lieflow.data.readers import read_clouds
    from lieflow.discovery import discover

    clouds = read_clouds(file, **reader_options)
    symmetry = discover(clouds, hypothesis, label_kind=label_kind, unordered=unordered)
    symmetry.save(symmetry_file.parent)


def write_custom_clouds(file: Path, reader_options: dict[str, Any], clouds_file: Path) -> None:
    """Write a user's file as the methods take it: one array, centered and scaled."""
    from lieflow.data.readers import read_clouds
    from lieflow.discovery.preprocessing.normalization import create_training_array
    from lieflow.io import write_array

    write_array(clouds_file, create_training_array(read_clouds(file, **reader_options)))


def write_methods_table(
    runtime: Runtime,
    symmetry_file: Path,
    name: str,
    preset: str,
    runs: list[dict[str, Any]],
    csv_file: Path,
) -> None:
    """Write the W1 from each method's first 2,000 samples to the discovered group."""
    import numpy as np
    import pandas as pd

    from lieflow.discovery import Symmetry
    from lieflow.metrics.elements import compute_w1_between
    from lieflow.reporting.tables.formats import format_cell, write_table

    symmetry, rows = Symmetry.load(symmetry_file), []
    for run in runs:
        samples = np.load(run["samples_file"])[:2000].astype(float)
        reference, perfect = np.split(symmetry.sample(2 * len(samples), run["seed"]), 2)
        record = json.loads(Path(run["record_file"]).read_bytes())
        rows.append(
            {
                "dataset": name,
                "preset": preset,
                "group": symmetry.group,
                "verdict": symmetry.verdict,
                "method": run["method"],
                "encoder": record["encoder"],
                "seed": run["seed"],
                "w1": compute_w1_between(samples, reference),
                "w1_floor": compute_w1_between(perfect, reference),
                "train_seconds": record["train_seconds"],
                "samples": Path(run["samples_file"]).relative_to(runtime.results).as_posix(),
            }
        )
    table, layout = pd.DataFrame(rows), [["Method", "W1", "Floor", "Training (s)"]]
    for method, seeds in table.groupby("method", sort=False):
        scores = [format_cell(seeds[column]) for column in ("w1", "w1_floor")]
        layout.append([str(method), *scores, format_cell(seeds["train_seconds"], ".1f")])
    caption = (
        f"W1 from each method's samples to {symmetry.group}, the group discovered in {name} "
        f"(verdict: {symmetry.verdict}). Preset: {preset}."
    )
    write_table(csv_file, table, layout, caption)
