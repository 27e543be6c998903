"""Installing as a user would. Each test builds an environment, so `make test-install` runs them."""

import os
import sys

import pandas as pd
import pytest
from utils import run_command, run_snakemake

from lieflow.workflow.paths import PROJECT_DIRECTORY

pytestmark = pytest.mark.install


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_workflow_runs_in_any_directory(source, tmp_path):
    environment, directory = tmp_path / "an environment", tmp_path / "a directory"
    directory.mkdir()
    package = f"git+{PROJECT_DIRECTORY.as_uri()}"
    if source == "wheel":
        run_command(
            [sys.executable, "-m", "pip", "wheel", "--no-deps", PROJECT_DIRECTORY], tmp_path
        )
        (package,) = tmp_path.glob("*.whl")
    run_command([sys.executable, "-m", "venv", environment], tmp_path)
    run_command([environment / "bin/pip", "install", package], tmp_path)
    arguments = ["reproduce", "partial_c4", "figure5", "--config", "preset=smoke"]
    run_command(
        [environment / "bin/lieflow", *arguments],
        directory,
        env={"PATH": os.defpath, "HOME": tmp_path},
    )
    assert list(pd.read_csv(directory / "results/tables/partial_c4.csv")["method"]) == ["lieflow"]
    assert (directory / "results/figures/figure5.pdf").exists()


def test_jobs_run_in_conda_environment(tmp_path):
    """Needs `conda` on the path."""
    targets = "partial_c4", "figure13"
    output = run_snakemake(tmp_path, *targets, "--software-deployment-method", "conda")
    assert "Activating conda environment" in output
    assert (tmp_path / "results/figures/figure13.png").exists()
