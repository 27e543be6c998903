"""A result belongs to the settings, data and code that made it, whatever Snakemake remembers."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from utils import (
    LONG_TRAINING,
    assert_same_weights,
    count_planned_jobs,
    find_files,
    read_result_table,
    run_command,
    run_snakemake,
    start_snakemake,
    wait_until,
    write_small_config,
)

from lieflow.training.checkpoints import load_checkpoint
from lieflow.workflow.plan import Plan

OTHER_STEPS = "methods={lieflow: {settings: {steps: 7}}}"


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    write_small_config(directory)
    run_snakemake(directory, "small")
    return directory


@pytest.fixture
def directory(finished_run, tmp_path):
    """A copy of the finished run, without Snakemake's metadata."""
    return shutil.copytree(
        finished_run, tmp_path / "a", ignore=shutil.ignore_patterns(".snakemake")
    )


def get_reported_model(directory):
    """Follow the published table back to the model that it reports on."""
    (samples,) = read_result_table(directory, "small")["samples"]
    job = json.loads((directory / "results" / samples).with_name("job.json").read_text())
    return directory / job["arguments"]["model_file"]


def find_job_process(checkpoint):
    log = (checkpoint.parents[1] / "train.log").read_text()
    return psutil.Process(int(re.findall(r"Process (\d+)", log)[-1]))


def get_step_count(model_file):
    return load_checkpoint(model_file)["origin"]["settings"]["steps"]


def test_changed_setting_retrains_and_keeps_old_model(directory, tmp_path):
    old_model, old_table = get_reported_model(directory), read_result_table(directory, "small")
    assert "Nothing to be done" in run_snakemake(directory, "small")

    # From another working directory, through the command, with a path as the target.
    write_small_config(other_directory := tmp_path / "b")
    results = directory / "results"
    command = [Path(sys.executable).with_name("lieflow"), "reproduce", results / "tables/small.csv"]
    config = ["--config", "preset=smoke", "device=cpu", f"results={results}", OTHER_STEPS]
    run_command([*command, *config], other_directory)
    assert get_step_count(get_reported_model(directory)) == 7

    assert "rule train" not in run_snakemake(directory, "small")
    pd.testing.assert_frame_equal(read_result_table(directory, "small"), old_table)
    assert len(find_files(directory, "model.pt")) == 2

    run_snakemake(directory, "clean")
    assert find_files(directory, "model.pt") == [old_model]


def test_smoke_table_does_not_pass_for_default(directory):
    assert count_planned_jobs(directory, "small", config=["preset=default"])["train"] == 1


def test_partial_table_trains_nothing_and_marks_missing_cells(directory):
    write_small_config(directory, targets=("Tet", "Oct"), partial_tables=True)
    run_snakemake(directory, "small")
    assert len(find_files(directory, "model.pt")) == 1
    assert list(pd.read_csv(directory / "results/tables/small.csv")["target"]) == ["Tet"]
    assert "| not run" in (directory / "results/tables/small.md").read_text()


def test_forced_rerun_keeps_trained_model(directory):
    inode = (model := get_reported_model(directory)).stat().st_ino
    run_snakemake(directory, "small", "--forcerun", "train")
    assert model.stat().st_ino == inode


def test_deleted_model_is_trained_again(directory):
    get_reported_model(directory).unlink()
    assert count_planned_jobs(directory, "small", config=["samples=300"])["train"] == 1


def test_orphaned_job_cannot_overwrite_newer_result(directory):
    workflow = start_snakemake(directory, "small", config=LONG_TRAINING)
    (checkpoint,) = wait_until(lambda: find_files(directory, "stage1.pt"), workflow)
    orphan = find_job_process(checkpoint)
    orphan.suspend()
    workflow.kill()
    workflow.wait()
    try:
        run_snakemake(directory, "small", config=[OTHER_STEPS])  # with no --unlock
    finally:
        orphan.resume()
    wait_until((checkpoint.parents[1] / "done").exists)
    assert "Nothing to be done" in run_snakemake(directory, "small", config=[OTHER_STEPS])
    assert get_step_count(get_reported_model(directory)) == 7


def test_killed_training_resumes_with_whole_loss_history(tmp_path):
    write_small_config(tmp_path, ["Tet", "Oct"])

    def find_checkpoint():
        return next(tmp_path.glob("results/**/Tet/**/stage1.pt"), None)

    workflow = start_snakemake(tmp_path, "small", config=LONG_TRAINING)
    checkpoint = wait_until(find_checkpoint, workflow)
    wait_until(lambda: load_checkpoint(checkpoint)["step"] > 100, workflow)
    find_job_process(checkpoint).kill()
    assert workflow.wait() != 0
    model = checkpoint.parents[1] / "model.pt"
    assert ["/Oct/" in str(path) for path in find_files(tmp_path, "model.pt")] == [True]

    for stop_signal in (signal.SIGINT, signal.SIGKILL):
        modified_ns = checkpoint.stat().st_mtime_ns
        workflow = start_snakemake(tmp_path, "small", config=LONG_TRAINING)
        wait_until(lambda before=modified_ns: checkpoint.stat().st_mtime_ns > before, workflow)
        os.killpg(workflow.pid, stop_signal)
        assert workflow.wait() != 0
        assert not model.exists()

    run_snakemake(tmp_path, "small", config=LONG_TRAINING)
    log = model.with_name("train.log").read_text()
    assert 100 < int(re.search(r"resuming stage 1 from step (\d+)", log)[1]) < 600
    assert "step 100," in log
    write_small_config(uninterrupted := tmp_path / "uninterrupted")
    run_snakemake(uninterrupted, "small", "--until", "train", config=LONG_TRAINING)
    (expected,) = find_files(uninterrupted, "model.pt")
    assert_same_weights(model, expected)
    assert model.with_name("losses.csv").read_text() == expected.with_name("losses.csv").read_text()


def test_table_with_hundred_seeds_is_written(directory, monkeypatch):
    """Every run's files are copies of one run's, so that only the table's job starts."""
    monkeypatch.chdir(directory)
    table = Plan({"preset": "smoke", "seeds": 100}).tables["table4"]
    assert len(json.dumps(table.describe_call(Path("results")))) > 2**17  # the limit of an argument
    contents = {
        name: find_files(directory, name)[0].read_bytes()
        for name in ("scores.json", "training.json", "floor.json")
    }
    for output in table.inputs:
        path = directory / "results" / output.path
        path.parent.mkdir(parents=True, exist_ok=True)
        for name in (*output.job.step.outputs.values(), *output.job.step.declared_files):
            path.with_name(name).write_bytes(contents.get(name, b""))
    run_snakemake(directory, "table4", "--quiet", config=["seeds=100"])
    assert read_result_table(directory, "table4")["seed"].nunique() == 100


@pytest.mark.parametrize("change", ["code", "data"])
def test_job_refuses_change_after_planning(change, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    plan = Plan({"own_data": {"mine": {"file": "a.csv", "hypothesis": "SO2"}}})
    call = plan.published["own_data/mine/symmetry.json"].job.describe_call(plan.results)
    if change == "code":
        call["source"] |= {"bytes_hash": "earlier", "syntax_hash": "earlier"}
    else:
        (tmp_path / "a.csv").write_text("x,y\n1,3\n")
    command = [sys.executable, "-m", "lieflow.workflow.launcher", "job.log"]
    output = run_command(command, tmp_path, fails=True, input=json.dumps(call))
    assert "changed after the workflow started" in output
