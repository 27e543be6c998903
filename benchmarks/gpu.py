"""Training speed on a GPU: eager, as a CUDA graph, and as a CUDA graph of compiled kernels.

    python benchmarks/gpu.py             # the time of a step and of an epoch
    python benchmarks/gpu.py --workflow  # also whole workflows, each from an empty directory

Targets on one H100: 0.3 s for an epoch of `paper` on meshes; 6 minutes for Tables 1, 2a and 4
under `paper`; 5 minutes for `all` under `default` with 16 cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import torch

from lieflow.api import train_method
from lieflow.config.loading import load_config
from lieflow.config.symmetry import resolve_method
from lieflow.training.devices import get_device_name
from lieflow.training.timing import TimingTrainer
from lieflow.workflow.paths import PROJECT_DIRECTORY

CASES = [  # preset, method, data set, hypothesis
    ("paper", "lieflow", "modelnet10", "SO3"),
    ("paper", "lieflow", "tetrahedron", "SO3"),
    ("paper", "liegan", "tetrahedron", "SO3"),
    ("default", "lieflow", "modelnet10", "SO3"),
]
CLOUD_SHAPES = {"modelnet10": (128, 3), "tetrahedron": (4, 3)}
MODES = {
    "eager": {"cuda_graph": False},
    "graph": {},
    "compiled graph": {"compiled": True},
}
WORKFLOWS = {"paper": ["table1", "table2a", "table4"], "default": ["all"]}


def time_case(preset: str, method: str, dataset: str, hypothesis: str, device: str) -> pd.DataFrame:
    """Return one row for each mode. The time of a step does not depend on the clouds' values."""
    config = load_config(PROJECT_DIRECTORY, {"preset": preset})
    resolved = resolve_method(config.methods, method, dataset)
    shape = (config.datasets[dataset].clouds, *CLOUD_SHAPES[dataset])
    clouds = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    rows = {}
    for mode, options in MODES.items():
        torch.cuda.reset_peak_memory_stats()
        trainer = TimingTrainer(**options)
        train_method(clouds, hypothesis, resolved.kind, resolved.settings, 0, device, trainer)
        rows[preset, method, dataset, mode] = {
            "step ms": 1000 * trainer.step_seconds,
            "epoch s": trainer.estimate_epoch_seconds(len(clouds), resolved.settings["batch"]),
            "peak GiB": torch.cuda.max_memory_allocated() / 2**30,
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    return table.assign(speedup=table["step ms"].iloc[0] / table["step ms"])


def time_workflow(preset: str, targets: list[str]) -> float:
    """Return the wall seconds that Snakemake takes to make `targets` in an empty directory."""
    with tempfile.TemporaryDirectory() as results:
        config = [f"preset={preset}", f"results={results}", "device=cuda"]
        command = [sys.executable, "-m", "snakemake", *targets, "--cores", "all", "--config"]
        start_time = time.perf_counter()
        subprocess.run([*command, *config], cwd=PROJECT_DIRECTORY, check=True)
        return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--workflow", action="store_true", help="also time whole workflows")
    workflows = WORKFLOWS if parser.parse_args().workflow else {}
    print(get_device_name("cuda"), "with torch", torch.__version__)
    seconds = {preset: time_workflow(preset, targets) for preset, targets in workflows.items()}
    print(pd.concat([time_case(*case, "cuda") for case in CASES]).round(3).to_string())
    for preset, targets in workflows.items():
        print(f"{preset}: {' '.join(targets)} in {seconds[preset]:.0f} s")


if __name__ == "__main__":
    main()
