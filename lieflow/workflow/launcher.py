"""Run one job: `python -m lieflow.workflow.launcher LOG_FILE`, with the job as JSON on stdin.

A table's job can be megabytes long, which is more than a command-line argument may be.
"""

import csv
import json
import logging
import os
import re
import resource
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

from pydantic import validate_call

from lieflow.errors import InputError, NumericalError
from lieflow.io import write_text
from lieflow.workflow.data_hash import DataHasher
from lieflow.workflow.source_hash import SourceHash
from lieflow.workflow.steps import BENCHMARK_FILE, COMPLETION_MARKER, STEPS, Step

STEP_ENVIRONMENT = {
    # Floating-point sums depend on the thread count, and results must not depend on the cores.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc otherwise returns large tensors to the kernel, and each new one causes page faults.
    "GLIBC_TUNABLES": f"glibc.malloc.mmap_threshold={2**25}:glibc.malloc.trim_threshold={2**28}",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a job has one core
    "POT_BACKEND_DISABLE_PYTORCH": "1",  # otherwise POT imports torch, which takes seconds
}


def run_job(call: dict[str, Any]) -> None:
    """Run the job that `Job.describe_call` describes, unless its outputs exist.

    Raises
    ------
    InputError
        If the code or the data differ from those that the job's directory is named for.
    """
    step, directory = STEPS[call["rule"]], Path(call["directory"])
    outputs = {name: directory / file for name, file in step.outputs.items()}
    with _lock_directory(directory, step):
        if outputs and all(path.exists() for path in outputs.values()):
            logging.info("The outputs exist already, from the same settings, data and code.")
        else:
            _call_step(step, call, outputs)
    if step.is_protected:
        (directory / COMPLETION_MARKER).touch()


def _lock_directory(directory: Path, step: Step) -> AbstractContextManager[object]:
    """Wait for the same training job of a killed workflow, which may still be running."""
    if not step.is_protected:
        return nullcontext()
    from filelock import FileLock

    logging.info("Process %d is acquiring the lock on %s.", os.getpid(), directory)
    return FileLock(directory / ".lock")


def _call_step(step: Step, call: dict[str, Any], outputs: dict[str, Path]) -> None:
    fields = call["source"]
    source = SourceHash(**fields | {key: tuple(fields[key]) for key in ("roots", "sources")})
    if not source.is_current():
        raise InputError("The source code changed after the workflow started. Start it again.")
    for file in call["data_files"]:
        if DataHasher().hash_path(Path(file["path"]), file["is_shallow"]) != file["content_hash"]:
            raise InputError(f"{file['path']} changed after the workflow started. Start it again.")

    start_time = time.perf_counter()
    launcher_modules = set(sys.modules)
    module, _, name = step.function.partition(":")
    function = getattr(import_module(module), name)
    # A step may write some outputs beside others, without being told their paths.
    parameters = signature(function).parameters
    optional = outputs | {"runtime": call["runtime"]}
    arguments = call["arguments"] | {k: v for k, v in optional.items() if k in parameters}
    if outputs:
        write_text(Path(call["directory"], "job.json"), json.dumps(call, indent=1))
    validate_call(function)(**arguments)

    imported = {name for name in sys.modules if name.startswith("lieflow.")} - launcher_modules
    if unhashed := imported - {module, *source.sources}:
        logging.warning("Modules that are not in this job's hash: %s", ", ".join(sorted(unhashed)))
    if outputs:
        _write_benchmark(Path(call["directory"]), time.perf_counter() - start_time)


def _write_benchmark(directory: Path, seconds: float) -> None:
    """Write Snakemake's benchmark columns. Its own directive cannot see a forked job."""
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes *= 1 if sys.platform == "darwin" else 1024
    row = f"{seconds:.2f}\t{peak_bytes / 2**20:.0f}\t{time.process_time():.2f}"
    write_text(directory / BENCHMARK_FILE, f"s\tmax_rss\tcpu_time\n{row}\n")


def read_job_seconds(directory: Path) -> float:
    """Return the wall time of the finished job in `directory`, or 0 if it has no record."""
    path = directory / BENCHMARK_FILE
    rows = csv.DictReader(path.read_text().splitlines() if path.exists() else [], delimiter="\t")
    return sum(float(row["s"]) for row in rows)


def read_job_error(log_file: Path) -> str:
    """Return the last error message that `main` has written to `log_file`, or an empty string."""
    text = log_file.read_text(encoding="utf-8", errors="replace") if log_file.exists() else ""
    return ["", *re.findall(r"(?m)^\S+ \S+ (\w+ failed: .*)", text)][-1]


def main(log_file: Path) -> int:
    """Run the job on stdin, log to `log_file`, and return the exit status."""
    os.environ.update(STEP_ENVIRONMENT)
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.ERROR)
    log_file.parent.mkdir(parents=True, exist_ok=True)
    handlers: list[logging.Handler] = [logging.FileHandler(log_file, encoding="utf-8"), terminal]
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", handlers=handlers)
    logging.captureWarnings(True)
    call = json.load(sys.stdin)
    try:
        run_job(call)
    except Exception as error:
        is_expected = isinstance(error, InputError | NumericalError | OSError)
        logging.error("%s failed: %s", call["rule"], error, exc_info=not is_expected)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
