"""The workflow outside its own directory."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from utils import run_command, run_snakemake

from lieflow.data.synthetic import TETRAHEDRON, sample_orbit_clouds
from lieflow.groups.targets import build_target_group
from lieflow.workflow.paths import PROJECT_DIRECTORY


def test_workflow_runs_as_module(tmp_path):
    (tmp_path / "config.yaml").write_text("a_key_of: the importing workflow\n")
    (tmp_path / "Snakefile").write_text(
        f"module lieflow:\n    snakefile: {str(PROJECT_DIRECTORY / 'Snakefile')!r}\n"
        "    config: {'preset': 'smoke', 'results': 'symmetry/results'}\n"
        "use rule * from lieflow as lieflow_*\n"
    )
    run_snakemake(tmp_path, "lieflow_partial_c4")
    assert 0 < pd.read_csv(tmp_path / "symmetry/results/tables/partial_c4.csv")["w1"][0] < 3


def test_reproduce_runs_custom_data_with_baselines(tmp_path):
    group, rng = build_target_group(finite="D2"), np.random.default_rng(0)
    np.save(
        tmp_path / "my $(clouds).npy",
        sample_orbit_clouds(TETRAHEDRON[None], group, rng, clouds=300),
    )
    entry = {"file": "my $(clouds).npy", "hypothesis": "SO3", "methods": ["align", "identity"]}
    (tmp_path / "config.yaml").write_text(json.dumps({"own_data": {"mine": entry}}))
    program = Path(sys.executable).with_name("lieflow")
    run_command([program, "reproduce", "own_data", "--config", "preset=smoke"], tmp_path)
    runs = pd.read_csv(tmp_path / "results/own_data/mine/methods.csv", index_col="method")
    assert set(runs["group"]) == {"D2"}
    assert runs["w1"]["align"] < 0.4 < 2 < runs["w1"]["identity"]
    assert (tmp_path / "results/own_data/mine/symmetry.png").exists()


def test_tune_baselines_selects_from_grid(tmp_path):
    searches = dict.fromkeys(["liegan_tuned", "augerino", "sgm"])
    searches["align"] = {"grid": [[{"radius": 9}, {"radius": 0.1}]]}
    on_runs = [{"dataset": "tetrahedron", "target": "Tet"}]
    tuning = {"tuning": {"on_runs": on_runs, "searches": searches}}
    (tmp_path / "config.yaml").write_text(json.dumps(tuning))
    run_snakemake(tmp_path, "tune_baselines")
    assert "{radius: 0.1}" in (tmp_path / "results/tuning/winners.yaml").read_text()


@pytest.mark.parametrize(("device", "expected"), [("auto", "cuda"), ("cpu", "cpu")])
def test_local_gpu_profile_keeps_device_with_config_option(tmp_path, device, expected):
    options = "--profile", PROJECT_DIRECTORY / "workflow/profiles/local-gpu", "--dry-run", "-p"
    output = run_snakemake(
        tmp_path, "partial_c4", *options, config=["preset=paper", f"device={device}"]
    )
    assert "Preset: paper." in output
    assert re.findall(r'"rule": "train".*"device": "(\w+)"', output) == [expected]
