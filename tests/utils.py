"""Running the workflow as a user does."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import torch

from lieflow.training.checkpoints import load_checkpoint
from lieflow.workflow.paths import PROJECT_DIRECTORY

# Long enough to be interrupted.
LONG_TRAINING = [
    "checkpoint_seconds=0.05",
    "methods={lieflow: {settings: {steps: 600, encoder: frames}}}",
]
TIMEOUT_SECONDS = 600


def copy_project(directory):
    ignored = shutil.ignore_patterns("__pycache__")
    for name in ("lieflow", "workflow", "notebooks", "envs", "profiles", "docs"):
        shutil.copytree(PROJECT_DIRECTORY / name, directory / name, ignore=ignored)
    for name in ("Snakefile", "config.yaml"):
        shutil.copy(PROJECT_DIRECTORY / name, directory)


def write_small_config(directory, targets=("Tet",), **config):
    """Add the table `small`: LieFlow on the tetrahedron, with one column for each target."""
    table = {
        "caption": "A small table.",
        "runs": {"dataset": "tetrahedron"},
        "columns": [{"label": target, "target": target} for target in targets],
        "rows": [{"label": "LieFlow", "method": "lieflow"}],
    }
    directory.mkdir(exist_ok=True)
    (directory / "config.yaml").write_text(json.dumps({"tables": {"small": table}} | config))


def build_command(directory, *arguments, config=(), cores=2):
    """Use the directory's own Snakefile if it has one, and otherwise the project's."""
    root = directory if (directory / "Snakefile").exists() else PROJECT_DIRECTORY
    program = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(root / "Snakefile")]
    cores = ["--cores", str(cores)] if cores else []
    return [*program, *arguments, *cores, "--config", "preset=smoke", "device=cpu", *config]


def run_command(command, directory, fails=False, **options):
    """Return stdout and stderr together."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = subprocess.run(command, cwd=directory, **streams, **options)
    assert bool(process.returncode) == fails, process.stdout[-6000:]
    return process.stdout


def run_snakemake(directory, *arguments, fails=False, **options):
    return run_command(build_command(directory, *arguments, **options), directory, fails)


def start_snakemake(directory, *arguments, env=None, **options):
    """Start it as a terminal does. A background test run would make it ignore SIGINT."""
    return subprocess.Popen(
        build_command(directory, *arguments, **options),
        cwd=directory,
        env=env,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def count_planned_jobs(directory, *arguments, **options):
    """Return how many jobs of each rule a run would start."""
    output = run_snakemake(directory, *arguments, "--dry-run", **options)
    counts = re.findall(r"^(\w+) +(\d+)$", output.rpartition("Job stats:")[2], re.MULTILINE)
    return {rule: int(count) for rule, count in counts if rule != "total"}


def find_files(directory, name):
    return sorted(directory.glob(f"results/runs/**/{name}"))


def read_result_table(directory, *names):
    return pd.concat(pd.read_csv(directory / f"results/tables/{name}.csv") for name in names)


def wait_until(condition, process=None):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert process is None or process.poll() is None, "the workflow ended too early"
        assert time.monotonic() < deadline, f"no result within {TIMEOUT_SECONDS} s"
        time.sleep(0.02)
    return result


def assert_same_weights(first, second):
    weights = (load_checkpoint(path)["weights"] for path in (first, second))
    torch.testing.assert_close(*weights, atol=0, rtol=0)
