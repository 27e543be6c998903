from collections import defaultdict
from pathlib import Path

import pytest

from lieflow.config.loading import load_config
from lieflow.errors import InputError
from lieflow.workflow.data_hash import DataHasher
from lieflow.workflow.jobs import collect_jobs
from lieflow.workflow.paths import PROJECT_DIRECTORY
from lieflow.workflow.sources import DataSources
from lieflow.workflow.symmetry import SymmetryPlanner
from lieflow.workflow.tables import plan_table

RUNS = {"dataset": "tetrahedron", "target": "Ico"}


def plan_sweep(setting, values, runs=RUNS, name="sweep", **keys):
    """Return the jobs of the sweep's table, by rule."""
    entry = {"runs": runs, "setting": setting, "values": values} | keys
    config = load_config(PROJECT_DIRECTORY, {"sweeps": {name: entry}})
    planner = SymmetryPlanner(config, DataSources(None, DataHasher()))
    table = plan_table(planner, name, Path("results"))
    arguments = defaultdict(list)
    for job in collect_jobs([table["csv_file"]]).values():
        arguments[job.rule].append(job.arguments)
    return arguments


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_sweep_trains_each_value_with_each_seed():
    runs = RUNS | {"method": "lieflow_pooled"}
    jobs = plan_sweep("network.width", [16, 24, 32], runs, seeds=5)
    actual = [(job["settings"]["network"]["width"], job["seed"]) for job in jobs["train"]]
    assert sorted(actual) == [(width, seed) for width in (16, 24, 32) for seed in range(5)]
    assert all(job["sampler"] == {"pooled": True} for job in jobs["sample"])


def test_sampler_sweep_shares_one_model():
    jobs = plan_sweep("sampler.steps", [2, 4])
    assert len(jobs["train"]) == 1
    assert sorted(job["sampler"]["steps"] for job in jobs["sample"]) == [2, 4]


def test_condition_sweep_keeps_other_keys():
    jobs = plan_sweep("noise", [0.01, 0.5], RUNS | {"condition": "mask10"})
    actual = {(job["condition"].noise, job["condition"].mask) for job in jobs["clouds"]}
    assert actual == {(0.01, 0.1), (0.5, 0.1)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("network.widht", [16]), "widht"),
        (("mask", [2]), "sweeps.sweep.mask"),
        (("steps", [5, 5]), "repeated value"),
        (("steps", [5], RUNS, "table1"), "table1"),
        (("time_powers", [[1], [2]], RUNS | {"time_schedule": "power5"}), "would replace"),
        (("repulsion", [1, 2], RUNS | {"method": "liegan_tuned"}), "would replace"),
    ],
)
def test_invalid_sweep_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        plan_sweep(*arguments)
