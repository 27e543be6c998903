"""The whole workflow under `smoke`, in a copy of the project whose path has a space."""

import json
import re
from contextlib import chdir, contextmanager

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from utils import (
    copy_project,
    count_planned_jobs,
    read_result_table,
    run_snakemake,
)

from lieflow.config.loading import read_yaml
from lieflow.groups.targets import build_target_group
from lieflow.metrics.elements import compute_precision
from lieflow.reporting.tables.symmetry import COLUMNS
from lieflow.workflow.paths import PROJECT_DIRECTORY
from lieflow.workflow.source_hash import read_notebook_code

TABLES = ["table1", "table2a", "table2b", "table3", "table4"]
FIGURES = [f"figure{n}" for n in range(2, 23)] + [
    "rlf_misalignment",
    "rlf_displacement",
    "rlf_samples",
    "skeletons",
]
OMITTED_LABELS = re.compile(r"Tet|Oct|tilted|10%|Skew [234]")


def create_reduced_config():
    """Starting a job costs more than its work here, so tables and figures have fewer cells."""
    config = read_yaml(PROJECT_DIRECTORY / "config.yaml")
    config |= read_yaml(PROJECT_DIRECTORY / "workflow/config/figures.yaml")
    for name in [*TABLES, "baselines", "unaligned"]:
        table = config["tables"][name]
        table["rows"] = list(table["rows"])  # two tables share one list
        labels = [c["label"] for c in table["columns"] if not OMITTED_LABELS.search(c["label"])]
        for index, row in enumerate(table["rows"]):
            is_complete = row["method"] in ("lieflow", "liegan") and name != "unaligned"
            table["rows"][index] = {"only": labels if is_complete else labels[-1:]} | row
    config["tables"]["unaligned"]["rows"] = config["tables"]["unaligned"]["rows"][:2]
    for figure in config["figures"].values():
        if panels := [p for p in figure.get("panels", []) if not OMITTED_LABELS.search(p["label"])]:
            figure["panels"] = panels
    return config


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    copy = tmp_path_factory.mktemp("smoke") / "my project"
    copy_project(copy)
    (copy / "config.yaml").write_text(json.dumps(create_reduced_config()))
    output = run_snakemake(copy)
    assert "procedural stand-in: furniture," in output
    assert "leaked semaphore" not in output
    return copy


@contextmanager
def edit_file(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))
    try:
        yield
    finally:
        file.write_text(text)


def test_table_samples_give_reported_scores(project):
    runs = read_result_table(project, *TABLES, "baselines")
    assert list(runs) == COLUMNS
    assert set(runs["dataset"]) == {"arrow", "tetrahedron", "furniture"}
    assert runs[["w1", "w1_floor", "precision", "coverage", "train_seconds"]].notna().all(axis=None)
    assert runs["method"].nunique() == 11
    assert runs["encoder"].notna().all()
    for run in runs.query("target == 'Ico'").itertuples():
        samples = np.load(project / "results" / run.samples)
        assert compute_precision(samples, build_target_group(finite="I")) == pytest.approx(
            run.precision, abs=1e-4
        )
    assert (
        "furniture is a procedural stand-in" in (project / "results/tables/table3.tex").read_text()
    )


def test_view_predictions_give_reported_scores(project):
    runs = read_result_table(project, "rlf_table1", "rlf_table2", "rlf_table3")
    assert set(runs.query("status == 'not run'")["dataset"]) == {"smallnorb", "mnist"}
    assert runs["method"].nunique() == 11
    for run in runs.query("status == 'done'").itertuples():
        arrays = np.load(project / "results" / run.predictions)
        errors = np.square(arrays["predicted"] - arrays["target"]).mean((1, 2, 3))
        assert -10 * np.log10(errors).mean() == pytest.approx(run.psnr, abs=1e-3)


@pytest.mark.parametrize("name", FIGURES)
def test_figure_has_png_pdf_and_notebook(name, project):
    assert plt.imread(project / f"results/figures/{name}.png").std() > 0.02
    assert (project / f"results/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    executed = json.loads((project / f"results/notebooks/{name}.ipynb").read_text())
    assert "image/png" in executed["cells"][-1]["outputs"][-1]["data"]


def test_report_is_self_contained(project):
    page = (project / "results/report.html").read_text()
    assert page.count('<img src="data:image/png') == len(FIGURES)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    claims = read_result_table(project, "claims").set_index("statement")["verdict"]
    assert page.count('class="verdict') == len(claims)
    assert set(claims) == {"not run"}  # smoke judges nothing


@pytest.mark.parametrize("name", ["mollweide", "rlf_samples"])
def test_notebook_runs_interactively(name, project):
    code = read_notebook_code(project / f"notebooks/{name}.ipynb")
    plt.close("all")
    with chdir(project / "notebooks"):
        exec(code.replace("config = {}", "config = {'preset': 'smoke'}"), {})
    assert plt.gcf().axes


def test_jobs_import_only_hashed_modules(project):
    logs = list(project.glob("results/**/*-*/*.log"))
    assert len(logs) > 100
    assert [path for path in logs if "not in this job's hash" in path.read_text()] == []


def test_training_runs_write_loss_history(project):
    models = list(project.glob("results/**/*/model.pt"))
    losses = pd.concat(pd.read_csv(model.with_name("losses.csv")) for model in models)
    assert list(losses) == ["stage", "step", "objective", "loss"]
    assert len(losses) > len(models) / 2


def test_samples_do_not_depend_on_core_count(project, tmp_path):
    run_snakemake(tmp_path, "partial_c4", cores=1)
    (samples,) = read_result_table(tmp_path, "partial_c4")["samples"]
    assert (tmp_path / "results" / samples).read_bytes() == (
        project / "results" / samples
    ).read_bytes()


def test_only_training_requires_gpu(project):
    arguments = ["table1", "rlf_table2", "--forceall", "--dry-run", "--printshellcmds"]
    commands = run_snakemake(project, *arguments, config=["device=cuda"])
    jobs = set(re.findall(r'"rule": "(\w+)".*"device": "(\w+)"', commands))
    assert {rule for rule, device in jobs if device == "cuda"} == {"train", "train_views"}
    assert ("score_views", "auto") in jobs


def test_forcerun_redraws_without_training(project):
    jobs = count_planned_jobs(project, "figure3", "table1", "--forcerun", "figure", "table")
    assert jobs == {"figure": 1, "table": 1, "publish": 6, "figure3": 1, "table1": 1}


def test_comment_edit_reruns_nothing(project):
    with edit_file(project / "lieflow/errors.py", "class InputError", "# Note.\nclass InputError"):
        assert "Nothing to be done" in run_snakemake(project)


def test_failing_notebook_fails_rule_and_logs_cell(project):
    notebook = project / "notebooks/schedule_densities.ipynb"
    with edit_file(notebook, "context = FigureContext(", "context = 1 / 0 + FigureContext("):
        run_snakemake(project, "figure13", config=["results=broken"], fails=True)
    assert "ZeroDivisionError" in next(project.glob("broken/**/figure.log")).read_text()
    assert not list(project.glob("broken/figures/*"))
