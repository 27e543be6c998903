"""The SLURM helpers against mocks. tests/cluster/ has a real SLURM, but one without accounting."""

import asyncio
import logging
import shutil

import pytest
from cluster_utils import create_mocks
from snakemake_executor_plugin_slurm.job_status_query import (
    query_job_status,
    query_job_status_sacct,
)

from lieflow.cli.reproduce import resolve_profiles
from lieflow.errors import InputError
from lieflow.workflow.cluster import find_slurm_submissions, wrap_slurm_status_commands
from lieflow.workflow.paths import PROJECT_DIRECTORY


@pytest.fixture
def install_mocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda **scripts: monkeypatch.setenv("PATH", create_mocks(tmp_path, **scripts)["PATH"])


@pytest.mark.parametrize(
    ("accounting_state", "squeue", "expected"),
    [
        ("PREEMPTED", "echo '7|PREEMPTED'", "CANCELLED"),
        ("PREEMPTED", "echo '17|PENDING'", "CANCELLED"),  # purged after MinJobAge
        ("PREEMPTED", "echo '6|FAILED'; echo '7|PENDING'", "PENDING"),  # requeued
        ("NODE_FAIL", "echo '7|PENDING'", "PENDING"),
        ("NODE_FAIL", "", "NODE_FAIL"),
        ("CANCELLED by 1000", "exit 1", "CANCELLED"),
        ("COMPLETED", "exit 1", "COMPLETED"),
        ("PREEMPTED", "exit 1", None),  # the plugin repeats a failed query
    ],
)
def test_sacct_wrapper_rewrites_state(accounting_state, squeue, expected, install_mocks):
    install_mocks(sacct=f"echo '7|{accounting_state}'; echo '8|RUNNING'", squeue=squeue)
    wrap_slurm_status_commands()
    states, _ = asyncio.run(query_job_status(query_job_status_sacct("run"), logging.getLogger()))
    assert states == (expected and {"7": expected, "8": "RUNNING"})


def test_wrap_slurm_status_commands_adds_no_missing_command(install_mocks, tmp_path, monkeypatch):
    install_mocks(squeue="")
    monkeypatch.setenv("PATH", str(tmp_path))
    wrap_slurm_status_commands()
    assert shutil.which("sacct") is None


def test_find_slurm_submissions_matches_key_and_directory(install_mocks, tmp_path):
    first_key, second_key = "a" * 12, "b" * 12
    install_mocks(
        squeue=f"echo '7 {tmp_path}'; echo '8 {tmp_path}/other'; echo '9 {tmp_path}'",
        scontrol=f"[ $3 != 9 ] && echo \"--target-jobs 'train:run=x,key={first_key}'\"",
    )
    submissions = find_slurm_submissions()
    assert submissions.list_active_ids(second_key) == []
    assert submissions.list_active_ids(first_key) == ["7"]
    install_mocks(squeue="exit 1")
    assert submissions.list_active_ids(first_key) == ["7"]
    install_mocks(squeue="")
    assert submissions.list_active_ids(first_key) == []


def test_find_slurm_submissions_reports_unreachable_controller(install_mocks):
    install_mocks(squeue="exit 1")
    with pytest.raises(InputError, match="Cannot list the SLURM queue"):
        find_slurm_submissions()


def test_resolve_profiles_prefers_local_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "generic").mkdir()
    path = PROJECT_DIRECTORY / "workflow/profiles/slurm"
    assert resolve_profiles(["slurm", "--profile", "slurm"]) == ["slurm", "--profile", str(path)]
    assert resolve_profiles(["--profile=slurm"]) == [f"--profile={path}"]
    assert resolve_profiles(["--profile", "generic"]) == ["--profile", "generic"]
