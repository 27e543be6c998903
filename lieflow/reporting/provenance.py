"""The code, libraries, hardware and data that produced the results."""

import json
import os
import platform
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd

LIBRARIES = (
    *("snakemake", "torch", "numpy", "scipy", "pandas", "pot", "roma", "trimesh"),
    *("matplotlib", "papermill"),
)


def collect_provenance(
    training_records: Sequence[Path],
    benchmark_files: Sequence[Path],
    project_directory: Path,
    preset: str,
    data_hashes: Mapping[str, str],
) -> dict[str, str]:
    """Return headings and their text, for the report's last section.

    Parameters
    ----------
    training_records
        JSON files that have the key `device`.
    benchmark_files
        Tab-separated files whose column `s` is a job's wall time in seconds.
    project_directory
        The directory of the Snakefile, which may be a git checkout.
    preset
        The preset's name.
    data_hashes
        The content hash of each input archive, by its name.
    """
    devices = {json.loads(path.read_text(encoding="utf-8"))["device"] for path in training_records}
    minutes = sum(pd.read_csv(path, sep="\t")["s"].sum() for path in benchmark_files) / 60
    versions = [f"Python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in LIBRARIES]
    archives = [f"{name}: {digest}" for name, digest in data_hashes.items()]
    return {
        "Written": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "Commit": _get_commit(project_directory),
        "Preset": preset,
        "Versions": ", ".join(versions),
        "Trained on": ", ".join(sorted(devices)),
        "Written on": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "Time in jobs": f"{minutes:.1f} minutes over {len(benchmark_files)} jobs",
        "Data": "; ".join(archives) or "procedural data sets only",
    }


def _get_commit(project_directory: Path) -> str:
    if not ((project_directory / ".git").exists() and shutil.which("git")):
        return "none: not run from a git checkout"
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
    process = subprocess.run(command, cwd=project_directory, capture_output=True, text=True)
    return process.stdout.strip() or f"unknown: {process.stderr.strip()}"
