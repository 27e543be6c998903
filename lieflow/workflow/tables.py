"""The job of each entry under `tables`."""

from pathlib import Path

from lieflow.config.base import RawConfig
from lieflow.workflow.jobs import Job
from lieflow.workflow.symmetry import Run, SymmetryPlanner


def plan_table(planner: SymmetryPlanner, name: str, results: Path) -> Job:
    """Return the job that writes table `name`, with one record for each seed of each cell.

    With `partial_tables`, a cell has scores only if its model exists under `results`.
    """
    table = planner.config.tables[name]
    cells: list[RawConfig] = []
    rows = [row for row in table.rows if planner.config.preset not in row.skip_presets]
    for row in rows:
        for index, column in enumerate(table.columns):
            if row.only is not None and column.label not in row.only:
                continue
            for seed in range(table.seeds or planner.config.seeds):
                run = planner.create_run(table.runs, column, row, seed=seed)
                is_stand_in = run.dataset != (row.dataset or column.dataset or table.runs.dataset)
                paper_w1 = row.paper[index] if row.paper and not is_stand_in else None
                labels = {"row": row.label, "column": column.label, "paper_w1": paper_w1}
                cells.append(_describe_cell(planner, run, results) | labels)
    caption = planner.format_caption(table.caption, {cell["dataset"] for cell in cells})
    return Job("table", f"{planner.directory}/tables/{name}", {"caption": caption, "cells": cells})


def _describe_cell(planner: SymmetryPlanner, run: Run, results: Path) -> RawConfig:
    config, training = planner.config, planner.plan_training(run)
    scoring = planner.plan_scoring(run)
    files = {"floor": planner.plan_floor(run.target)["floor_file"]}
    if not (config.partial_tables and training.needs_training(results)):
        files |= {"scores": scoring["scores_file"], "training": training["record_file"]}
    return vars(run) | {
        "preset": config.preset,
        "data": planner.resolve_condition(run).model_dump(exclude_defaults=True),
        "samples": scoring.arguments["samples_file"].path,
        "files": files,
    }
