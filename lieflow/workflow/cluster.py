"""Batch schedulers: the jobs that an earlier run left in the queue, and wrappers for commands."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from lieflow.errors import InputError
from lieflow.io import write_atomically
from lieflow.workflow.jobs import KEY_LENGTH
from lieflow.workflow.paths import PROJECT_DIRECTORY

WRAPPER_DIRECTORY = Path(".snakemake/wrappers")
RECORD_DIRECTORY = Path(".snakemake/cluster_jobs")  # written by profiles/generic/scheduler.sh
_KEY_PATTERN = re.compile(rf"\bkey=([0-9a-f]{{{KEY_LENGTH}}})\b")


class Submissions:
    """The scheduler jobs that were submitted from the working directory before this run.

    Parameters
    ----------
    scripts
        The script of each scheduler job, by its ID. A script names the keys of its workflow jobs.
    is_active
        Whether the scheduler job with an ID is queued or running.
    """

    def __init__(self, scripts: Mapping[str, str], is_active: Callable[[str], bool]) -> None:
        self._is_active = is_active
        self._job_ids: dict[str, list[str]] = defaultdict(list)
        for job_id, script in scripts.items():
            for key in set(_KEY_PATTERN.findall(script)):
                self._job_ids[key].append(job_id)

    def list_active_ids(self, key: str) -> list[str]:
        """Return the IDs of the queued or running scheduler jobs that include the job `key`."""
        self._job_ids[key] = list(filter(self._is_active, self._job_ids[key]))
        return self._job_ids[key]


def find_slurm_submissions() -> Submissions:
    """Return the user's SLURM jobs that are queued or running in the working directory.

    Raises
    ------
    InputError
        If `squeue` fails.
    """
    try:
        job_ids = _list_slurm_jobs()
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"Cannot list the SLURM queue: {error}") from error
    scripts = {}
    for job_id in job_ids:
        with suppress(subprocess.CalledProcessError):  # an interactive job has no script
            scripts[job_id] = _read_output("scontrol", "write", "batch_script", job_id, "-")
    return Submissions(scripts, _is_slurm_job_active)


def find_generic_submissions(status_command: str) -> Submissions:
    """Return the jobs that the generic profile has recorded, whose scripts still exist."""
    scripts = {}
    for link in RECORD_DIRECTORY.glob("*.sh"):
        with suppress(FileNotFoundError):  # a run that ends normally deletes its job scripts
            scripts[link.stem] = link.read_text()
    return Submissions(scripts, partial(_is_generic_job_active, status_command))


def wrap_slurm_status_commands() -> None:
    """Put wrappers of `sacct` and `squeue` first on `PATH`. `slurm-status.sh` says why."""
    script = PROJECT_DIRECTORY / "workflow/scripts/slurm-status.sh"
    prefix = ["env", f"PATH={os.environ['PATH']}", "sh", str(script)]
    for name in filter(shutil.which, ("sacct", "squeue")):
        wrapper = write_wrapper(name, [*prefix, name])
        os.environ["PATH"] = f"{wrapper.parent.absolute()}{os.pathsep}{os.environ['PATH']}"


def write_wrapper(name: str, command: list[str]) -> Path:
    """Write an executable that appends its arguments to `command` and runs it.

    The returned path ends in `name`. It is relative, so it needs no quoting in a shell.
    """
    text = f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
    path = WRAPPER_DIRECTORY / hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH] / name
    if not path.exists():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(text)
            temporary_path.chmod(0o755)
    return path


def _list_slurm_jobs() -> list[str]:
    output = _read_output("squeue", "--me", "--all", "--noheader", "--format=%A %Z")
    rows = (line.partition(" ") for line in output.splitlines())
    return [job_id for job_id, _, directory in rows if Path(directory) == Path.cwd()]


def _is_slurm_job_active(job_id: str) -> bool:
    try:
        return job_id in _list_slurm_jobs()
    except subprocess.CalledProcessError:
        return True  # an unreachable controller says nothing about the job


def _is_generic_job_active(status_command: str, job_id: str) -> bool:
    return _read_output("sh", "-c", f"{status_command} {shlex.quote(job_id)}").strip() == "running"


def _read_output(*command: str) -> str:
    return subprocess.check_output(command, text=True, errors="replace")
