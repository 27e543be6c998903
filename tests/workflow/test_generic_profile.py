"""The profile for PBS Pro, LSF and SGE, against mocks that print those schedulers' messages."""

import signal
import subprocess
import time

import pytest
from cluster_utils import (
    assert_exit_status,
    copy_profile,
    create_clone,
    create_mocks,
    read_calls,
    read_log,
    start_workflow,
)
from utils import find_files, run_command, wait_until, write_small_config

from lieflow.workflow.paths import PROJECT_DIRECTORY

SCRIPT = PROJECT_DIRECTORY / "workflow/profiles/generic/scheduler.sh"
# Each mock stores the submitted script as queued.sh.
QSUB = 'for script; do :; done; cp "$script" queued.sh; echo 7'
BSUB = "cat >queued.sh; echo 'Job <7> is submitted to queue <gpu>.'"

ENDED_REPLIES = [
    ("pbs", "echo 'qstat: Unknown Job Id 7' >&2; exit 153"),  # a server with no job history
    ("pbs", "echo 'qstat: 7 Job has finished, use -x or -H to obtain' >&2; exit 35"),
    ("lsf", "echo 'Job <7> is not found' >&2"),  # purged after CLEAN_PERIOD
    ("lsf", "echo EXIT"),
    ("sge", "printf 'Following jobs do not exist: \\n7\\n' >&2; exit 1"),
]
ACTIVE_REPLIES = [
    ("pbs", "echo '    job_state = Q'"),
    ("pbs", "echo 'qstat: cannot connect to server pbs (errno=111)' >&2; exit 255"),
    ("lsf", "echo SSUSP"),
    ("lsf", "echo 'LSF is down. Please wait ...' >&2; exit 255"),
    ("sge", "echo 'job_number: 7'"),
    ("sge", "echo 'error: unable to contact qmaster' >&2; exit 1"),
]


class MockScheduler:
    """Calls scheduler.sh on a scheduler that answers status queries with the command `reply`."""

    def __init__(self, directory, name, reply=""):
        self.directory, self.job_script = directory, directory / "user's $job.sh"
        self.job_script.touch()
        if name == "lsf":
            self.env = create_mocks(directory, bsub=BSUB, bjobs=reply, bkill="")
        else:
            self.env = create_mocks(directory, qsub=QSUB, qstat=reply, qdel="")
        self.env["SGE_ROOT"] = "sge" if name == "sge" else ""

    def run_script(self, *arguments):
        command = ["sh", SCRIPT, *arguments]
        return subprocess.check_output(command, cwd=self.directory, env=self.env, text=True).strip()

    def submit_job(self):
        return self.run_script("submit", "lab", "cpu", "gpu", "1", "500", "90", self.job_script)

    def run_job(self, exit_status):
        self.job_script.write_text(f"exit {exit_status}\n")
        assert subprocess.call(["sh", self.directory / "queued.sh"]) == exit_status

    def get_status(self):
        return self.run_script("status", "7")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pbs", ["-A lab -q gpu", "walltime=01:30:00 -l select=1:ncpus=1:mem=500mb:ngpus=1"]),
        ("sge", ["-S /bin/sh -A lab -q gpu", "h_rt=01:30:00,mem_free=500M,gpu=1"]),
        ("lsf", ["-P lab -q gpu", "-W 90 -R rusage[mem=500MB] -gpu num=1"]),
    ],
)
def test_submit_requests_resources(name, expected, tmp_path):
    assert MockScheduler(tmp_path, name).submit_job() == "7"
    (call,) = read_calls(tmp_path, "bsub" if name == "lsf" else "qsub")
    assert all(options in call for options in expected), call


@pytest.mark.parametrize(("name", "reply"), ENDED_REPLIES)
@pytest.mark.parametrize(("exit_status", "expected"), [(0, "success"), (1, "failed")])
def test_status_of_ended_job_is_its_exit_status(name, reply, exit_status, expected, tmp_path):
    scheduler = MockScheduler(tmp_path, name, reply)
    scheduler.submit_job()
    scheduler.run_job(exit_status)
    assert scheduler.get_status() == expected


@pytest.mark.parametrize(("name", "reply"), ENDED_REPLIES)
def test_status_of_killed_job_is_failed_after_latency(name, reply, tmp_path):
    scheduler = MockScheduler(tmp_path, name, reply)
    scheduler.submit_job()
    assert scheduler.get_status() == "running"
    create_mocks(tmp_path, date=f"echo {int(time.time()) + 61}")
    assert scheduler.get_status() == "failed"


@pytest.mark.parametrize(("name", "reply"), ACTIVE_REPLIES)
def test_status_of_rescheduled_job_follows_its_last_run(name, reply, tmp_path):
    scheduler = MockScheduler(tmp_path, name, reply)
    scheduler.submit_job()
    assert scheduler.get_status() == "running"
    scheduler.run_job(1)
    assert scheduler.get_status() == "running"
    scheduler.run_job(0)
    assert scheduler.get_status() == "success"


def test_status_of_retry_ignores_previous_exit_status(tmp_path):
    scheduler = MockScheduler(tmp_path, *ACTIVE_REPLIES[0])
    scheduler.submit_job()
    scheduler.run_job(0)
    scheduler.submit_job()
    assert scheduler.get_status() == "running"


def test_status_deletes_sge_job_in_error_state(tmp_path):
    scheduler = MockScheduler(tmp_path, "sge", "echo 'error reason 1: no such directory'")
    scheduler.submit_job()
    assert scheduler.get_status() == "failed"
    assert read_calls(tmp_path, "qdel") == ["7"]


@pytest.mark.parametrize(("name", "command"), [("pbs", "qdel"), ("sge", "qdel"), ("lsf", "bkill")])
def test_cancel_passes_all_job_ids(name, command, tmp_path):
    MockScheduler(tmp_path, name).run_script("7", "8")
    assert read_calls(tmp_path, command) == ["7 8"]


def test_copied_profile_calls_its_own_script(tmp_path):
    """The profile's path is relative and has a space, and `--directory` is elsewhere."""
    profile = copy_profile("generic", tmp_path / "my site")
    (profile / "scheduler.sh").write_text(
        'echo "$1" >>"$0.calls"\ncase $1 in submit) echo 7 ;; status) echo running ;; esac\n'
    )
    write_small_config(tmp_path / "run")
    arguments = "small", "--profile", "my site", "--directory", "run"
    env = create_mocks(tmp_path) | {"PWD": str(tmp_path)}
    with start_workflow(tmp_path, *arguments, env=env) as workflow:
        wait_until(lambda: "status" in read_calls(profile, "scheduler.sh"), workflow)
        time.sleep(2)  # Snakemake does not cancel a job while it queries the job's status
        workflow.send_signal(signal.SIGINT)
        wait_until(lambda: "7" in read_calls(profile, "scheduler.sh"))
    assert set(read_calls(profile, "scheduler.sh")) == {"submit", "status", "7"}


def test_restarted_workflow_waits_for_queued_job(tmp_path):
    """The paths of the interpreter, the profile and the working directory contain a space."""
    clone = create_clone(tmp_path)
    write_small_config(tmp_path)
    # CPU jobs run at once. The GPU job stays queued until this test runs it.
    qsub = f'case $* in *ngpus=1*) {QSUB} ;; *) for job; do :; done; sh "$job" >&2; echo $$ ;; esac'
    env = create_mocks(tmp_path, qsub=qsub, qstat="echo job_state = Q")
    arguments = [
        *("small", "--until", "train", "--profile", clone / "workflow/profiles/generic"),
        *("--configfile", tmp_path / "config.yaml", "--seconds-between-status-checks", "1"),
    ]
    with start_workflow(clone, *arguments, env=env) as workflow:
        wait_until(lambda: "external jobid '7'" in read_log(clone), workflow)
    with start_workflow(clone, *arguments, env=env) as workflow:
        wait_until(lambda: "Waiting for cluster job 7" in read_log(clone), workflow)
        run_command(["sh", clone / "queued.sh"], tmp_path)
        assert_exit_status(workflow, clone)
    queues = [call.partition(" -q ")[2].split()[0] for call in read_calls(tmp_path, "qsub")]
    assert queues == ["cpu", "gpu"]
    assert find_files(clone, "model.pt")
