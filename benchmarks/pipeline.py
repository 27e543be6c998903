"""Time the workflow from nothing on two cores, target by target, and then its jobs.

python benchmarks/pipeline.py [--results DIRECTORY] [--config KEY=VALUE ...]
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from measuring import LIEFLOW, time_command

from lieflow.workflow.steps import BENCHMARK_FILE

TARGETS = {
    "tables": ["tables"],
    "what the figures read": ["figures", "--omit-from", "figure", "animation"],
    "figures": ["figures"],
    "baselines": ["baselines"],
    "unaligned": ["unaligned"],
    "rlf": ["rlf"],
    "report": ["all"],
}
REPEATS = {"a second run": ["all"], "a dry run from nothing": ["all", "--dry-run", "--forceall"]}


def get_job_kind(directory: Path) -> str:
    """Return the rule, and for training and sampling the method."""
    rule = directory.name.rpartition("-")[0]
    has_method = rule in ("train", "sample", "train_views")
    return f"{rule} {directory.parent.name.rpartition('-')[2]}" if has_method else rule


def summarize_jobs(results: Path) -> pd.DataFrame:
    """Aggregate the time and memory that each job has recorded."""
    jobs = pd.concat(
        pd.read_csv(path, sep="\t").assign(job=get_job_kind(path.parent))
        for path in results.rglob(BENCHMARK_FILE)
    )
    return jobs.groupby("job").agg(
        jobs=("s", "size"), mean_s=("s", "mean"), max_s=("s", "max"), peak_mb=("max_rss", "max")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, help="a new directory in which to keep the results")
    parser.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        results, times = arguments.results or Path(temporary_directory), {}
        options = ["--cores", "2", "--config", f"results={results}", *arguments.config]
        for name, targets in (TARGETS | REPEATS).items():
            times[name] = wall, cpu, peak = time_command(LIEFLOW, "reproduce", *targets, *options)
            print(f"{name:24}{wall:7.1f} s{cpu:8.1f} CPU s{peak:6.2f} GB", flush=True)
        wall, cpu, _ = map(sum, zip(*(times[name] for name in TARGETS), strict=True))
        print(f"\nIn all {wall / 60:.1f} minutes, and {cpu / 60:.1f} CPU minutes")
        print(summarize_jobs(results).round(1).to_string())


if __name__ == "__main__":
    main()
