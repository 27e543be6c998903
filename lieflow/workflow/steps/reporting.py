"""Steps that write tables, figures and the report."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from lieflow.config.datasets import TargetSettings
from lieflow.io import write_atomically, write_text
from lieflow.workflow.steps import BENCHMARK_FILE, Runtime


class SectionFiles(NamedTuple):
    """One paper's part of the report."""

    tables: list[tuple[str, Path]]  # name, Markdown
    figures: list[tuple[str, Path, str]]  # name, PNG, caption


def write_symmetry_table(caption: str, cells: list[dict[str, Any]], csv_file: Path) -> None:
    """Write a W1 table as CSV, with Markdown and LaTeX beside it."""
    from lieflow.reporting.tables import symmetry

    symmetry.write_symmetry_table(csv_file, symmetry.read_symmetry_runs(cells), caption)


def write_view_table(
    caption: str,
    labels: list[tuple[str, str]],
    methods: list[tuple[str, str]],
    latents: bool,
    preset: str,
    scores: list[tuple[str, int, Path | None]],
    csv_file: Path,
) -> None:
    """Write a view-synthesis table. `labels` and `methods` pair each name with its label."""
    from lieflow.reporting.tables import views

    runs = views.read_view_runs(scores, list(dict(labels)), list(dict(methods)), preset)
    views.write_view_table(csv_file, runs, caption, dict(labels), latents, dict(methods))


def run_notebook(runtime: Runtime, figure: dict[str, Any], notebook_file: Path) -> None:
    """Execute a figure's notebook, which saves the figure beside `notebook_file`."""
    from lieflow.workflow.notebooks import execute_notebook

    description = figure | {"output_stem": str(notebook_file.with_suffix(""))}
    parameters = {"figure": description, "results": str(runtime.results)}
    execute_notebook(figure["notebook"], parameters, notebook_file)


def write_animation(
    model_file: Path, clouds_file: Path, target: TargetSettings, gif_file: Path
) -> None:
    """Animate 2,000 paths of a fitted flow."""
    import numpy as np

    from lieflow.api import load
    from lieflow.flow.model import trace_paths
    from lieflow.groups.targets import build_target_group
    from lieflow.reporting.plots import animation

    model: Any = load(model_file, "cpu")
    paths = trace_paths(model, np.load(clouds_file)[:2000], steps=33)
    elements = build_target_group(**dict(target)).get_grid(24)
    with write_atomically(gif_file) as temporary_path:
        animation.write_animation(paths, elements, temporary_path)


def write_measurements(
    preset: str, scalar_model_file: Path, times_file: Path, csv_file: Path
) -> None:
    """Write the epoch times and the statistics of Appendix D's flow, as one row."""
    import pandas as pd

    from lieflow.api import load
    from lieflow.flow.posterior import build_scalar_field
    from lieflow.reporting.claims.scalar_flow import measure_scalar_flow
    from lieflow.reporting.tables.formats import format_csv

    model: Any = load(scalar_model_file, "cpu")
    times = json.loads(times_file.read_bytes())
    row = {"preset": preset, "seed": 0, "device": times.pop("device")}
    row |= {f"{method}_epoch_seconds": seconds for method, seconds in times.items()}
    row |= measure_scalar_flow(build_scalar_field(model))
    write_text(csv_file, format_csv(pd.DataFrame([row])))


def write_claims(
    preset: str,
    table_files: dict[str, Path],
    reference_files: list[tuple[str, Path]],
    csv_file: Path,
) -> None:
    """Write the verdicts on the papers' claims as CSV, with Markdown and LaTeX beside it.

    `preset` is `paper` only if the config changes nothing in that recipe. `reference_files` pairs
    a preset with each of its shipped tables.
    """
    from lieflow.reporting.claims import table
    from lieflow.reporting.claims.base import Results
    from lieflow.reporting.tables.formats import read_table

    tables = {name: read_table(path) for name, path in table_files.items()}
    references = table.read_references(reference_files)
    claims = table.build_claims_table(Results(preset, "this run", tables), references)
    table.write_claims_table(csv_file, claims)


def write_report(
    runtime: Runtime,
    symmetry: SectionFiles,
    views: SectionFiles,
    claims_file: Path,
    preset: str,
    training_files: list[Path],
    job_directories: list[str],
    data_hashes: dict[str, str],
    config: dict[str, Any],
    html_file: Path,
) -> None:
    """Write the report to `html_file`."""
    from lieflow.config.loading import format_yaml
    from lieflow.reporting.html import ReportFigure, ReportSection, render_report
    from lieflow.reporting.provenance import collect_provenance
    from lieflow.reporting.tables.formats import read_table
    from lieflow.workflow.paths import PROJECT_DIRECTORY

    claims = read_table(claims_file).fillna("")
    sections = [
        ReportSection(
            title,
            dict(files.tables),
            {name: ReportFigure(caption, path) for name, path, caption in files.figures},
        )
        for title, files in (("LieFlow", symmetry), ("Residual Latent Flow", views))
    ]
    benchmarks = [runtime.results / directory / BENCHMARK_FILE for directory in job_directories]
    provenance = collect_provenance(
        training_files,
        list(filter(Path.exists, benchmarks)),
        PROJECT_DIRECTORY,
        preset,
        data_hashes,
    )
    page = render_report(sections, claims, preset, config["seeds"], provenance, format_yaml(config))
    write_text(html_file, page)
