"""Running the workflow through a cluster profile, from a path that needs quoting."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from utils import TIMEOUT_SECONDS, build_command, copy_project

from lieflow.workflow.paths import PROJECT_DIRECTORY


def create_clone(parent):
    """Copy the project to a path with a space, and link the current environment as `.venv`."""
    directory = parent / "a clone"
    directory.mkdir()
    copy_project(directory)
    (directory / ".venv").symlink_to(sys.prefix)
    return directory


def copy_profile(name, destination):
    return shutil.copytree(PROJECT_DIRECTORY / "workflow/profiles" / name, destination)


def create_mocks(directory, **scripts):
    """Return an environment with mock commands, which append their arguments to `NAME.calls`."""
    for name, script in scripts.items():
        (directory / name).write_text(f'#!/bin/sh\necho "$@" >>"$0.calls"\n{script}\n')
        (directory / name).chmod(0o755)
    return os.environ | {"PATH": f"{directory}{os.pathsep}{os.environ['PATH']}"}


def read_calls(directory, name):
    path = directory / f"{name}.calls"
    return path.read_text().splitlines() if path.exists() else []


@contextmanager
def start_workflow(directory, *arguments, config=(), env=None):
    """Yield a Snakemake process, which logs to `snakemake.log` and is killed after the block."""
    command = build_command(directory, *arguments, config=config, cores=None)
    if (directory / ".venv").exists():
        command[0] = directory / ".venv" / Path(sys.executable).relative_to(sys.prefix)
    with (directory / "snakemake.log").open("w") as log_file:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=env,
            stdout=log_file,
            stderr=subprocess.STDOUT,
            # A test run in the background inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def read_log(directory):
    return (directory / "snakemake.log").read_text()


def assert_exit_status(process, directory, expected=0):
    with suppress(subprocess.TimeoutExpired):
        process.wait(TIMEOUT_SECONDS)
    assert process.returncode == expected, read_log(directory)[-6000:]
