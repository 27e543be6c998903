"""The `slurm` profile on a real SLURM, which `make test-cluster` starts."""

import json
import os
import re
import shutil
import time

import pandas as pd
import pytest
from cluster_utils import assert_exit_status, copy_profile, create_clone, read_log, start_workflow
from utils import (
    find_files,
    run_command,
    run_snakemake,
    wait_until,
    write_small_config,
)

from lieflow.workflow.paths import PROJECT_DIRECTORY

pytestmark = pytest.mark.cluster

TARGETS = os.environ.get("LIEFLOW_CLUSTER_TARGETS", "partial_c4 figure13").split()
PROFILE = PROJECT_DIRECTORY / "workflow/profiles/slurm"
RELEASED_PROFILE = PROJECT_DIRECTORY / "tests/cluster/released_profile"
# Training must outlast a preemption, which takes a second. Stopping the job instead can leave a
# stopped process that SLURM does not find, and that holds the job's lock for ever.
PREEMPTED_TRAINING = [
    "checkpoint_seconds=0.2",
    "methods={lieflow: {settings: {steps: 6000, encoder: frames}}}",
]
# This cluster has no accounting, and its queue is empty.
OPTIONS = [
    *("--slurm-no-account", "--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"),
]


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    """The data of the table `small`, with two targets, from a local run."""
    directory = tmp_path_factory.mktemp("data")
    write_small_config(directory, targets=("Tet", "Oct"))
    run_snakemake(directory, "small", "--until", "clouds")
    return directory


@pytest.fixture
def directory(data_directory, tmp_path):
    """A directory in which training is the first job to submit."""
    shutil.copytree(data_directory / "results", tmp_path / "results")
    write_small_config(tmp_path)
    return tmp_path


def list_jobs(directory, partition=None):
    lines = run_command(["scontrol", "show", "job", "--oneliner"], directory).splitlines()
    jobs = [dict(re.findall(r"(\w+)=(.*?)(?= +[\w:/]+=|\s*$)", line)) for line in lines]
    return [
        job
        for job in jobs
        if job.get("WorkDir") == str(directory) and partition in (None, job["Partition"])
    ]


def wait_for_training_job(directory, workflow, **fields):
    def find_job():
        time.sleep(0.3)  # each query is a process
        jobs = list_jobs(directory, "gpu")
        return next((job["JobId"] for job in jobs if fields.items() <= job.items()), None)

    return wait_until(find_job, workflow)


def get_time_limit_minutes(job):
    return pd.Timedelta(job["TimeLimit"]).total_seconds() / 60


def preempt_running_jobs():
    run_command(["srun", "--partition=urgent", "--exclusive", "--mem=0", "true"], PROJECT_DIRECTORY)


def read_job_devices(directory):
    calls = [json.loads(path.read_text()) for path in find_files(directory, "job.json")]
    return {call["rule"]: call["runtime"]["device"] for call in calls}


def test_grouped_jobs_give_local_tables_from_path_with_space(tmp_path):
    clone, local = create_clone(tmp_path), tmp_path / "local"
    local.mkdir()
    with start_workflow(clone, *TARGETS, "--profile", PROFILE, *OPTIONS) as workflow:
        run_snakemake(local, *TARGETS)
        assert_exit_status(workflow, clone)

    jobs = list_jobs(clone)
    assert any(re.search("scoring_.*sample_score", job["Comment"]) for job in jobs)
    assert {job["Partition"] for job in jobs} == {"cpu", "gpu"}
    for job in jobs:
        needs_gpu = bool(re.search("train|epoch_times", job["Comment"]))
        assert job["JobState"] == "COMPLETED"
        assert (job["Partition"], job.get("TresPerJob")) == (
            ("gpu", "gres:gpu:1") if needs_gpu else ("cpu", None)
        )
        assert job["NumCPUs"] == "1"
        assert 500 <= int(job["MinMemoryNode"].removesuffix("M")) <= 3000
        assert 2 <= get_time_limit_minutes(job) <= 180

    paths = [path for path in local.glob("results/tables/*.csv") if path.stem != "claims"]
    assert paths
    for path in paths:
        tables = (pd.read_csv(root / path.relative_to(local)) for root in (clone, local))
        pd.testing.assert_frame_equal(*(table.drop(columns="train_seconds") for table in tables))


def test_preempted_job_is_requeued_or_retried_and_resumes(directory):
    """It uses a copy of version 0.1.0's profile, as a site that has edited its own does."""
    arguments = "small", "--until", "train", "--profile", RELEASED_PROFILE, *OPTIONS
    with start_workflow(directory, *arguments, config=PREEMPTED_TRAINING) as workflow:
        job_id = wait_for_training_job(directory, workflow, JobState="RUNNING")
        # Without a checkpoint, the requeued job would have nothing to resume from.
        (checkpoint,) = wait_until(lambda: find_files(directory, "stage1.pt"), workflow)
        log_path = checkpoint.parents[1] / "train.log"
        preempt_running_jobs()
        wait_for_training_job(directory, workflow, JobState="PENDING", Restarts="1")
        # With Requeue=0, the second preemption ends the job as PREEMPTED. StartTime shortens the
        # requeue delay. With `now`, the launch can fail with "Job credential revoked".
        run_command(
            ["scontrol", "update", f"job={job_id}", "Requeue=0", "StartTime=now+3"], directory
        )
        wait_until(lambda: log_path.exists() and "resuming" in log_path.read_text(), workflow)
        preempt_running_jobs()
        assert_exit_status(workflow, directory)

    first, second = list_jobs(directory, "gpu")
    assert (first["JobState"], second["JobState"]) == ("PREEMPTED", "COMPLETED")
    assert (first["MinMemoryNode"], second["MinMemoryNode"]) == ("2000M", "4000M")
    assert get_time_limit_minutes(second) == 2 * get_time_limit_minutes(first)
    (model,) = find_files(directory, "model.pt")
    assert "resuming stage 1 from step" in model.with_name("train.log").read_text()


def test_restarted_workflow_waits_for_job_with_gres(directory):
    """The profile has both of its recipes enabled: `gres`, and sampling on a GPU."""
    path = copy_profile("slurm", directory / "profile") / "config.yaml"
    path.write_text(re.sub(r"# (gpu:|gres:|sample:|  <<:)", r"\1", path.read_text()))
    arguments = [
        *("small", "--until", "sample", "--profile", path.parent, *OPTIONS),
        *("--groups", "sample=sampling"),  # as under `paper`, apart from the CPU jobs
    ]
    config = ["device=auto"]
    with start_workflow(directory, *arguments, config=config) as workflow:
        job_id = wait_for_training_job(directory, workflow, JobState="RUNNING")
        run_command(["scontrol", "suspend", job_id], directory)
    with start_workflow(directory, *arguments, config=config) as workflow:
        wait_until(lambda: f"Waiting for cluster job {job_id}" in read_log(directory), workflow)
        run_command(["scontrol", "resume", job_id], directory)
        assert_exit_status(workflow, directory)

    jobs = list_jobs(directory, "gpu")
    assert [re.search("_(train|sample)$", job["Comment"])[1] for job in jobs] == ["train", "sample"]
    assert {(job["TresPerNode"], job.get("TresPerJob")) for job in jobs} == {("gres:gpu:1", None)}
    expected = {"train": "auto", "sample": "auto"}
    assert read_job_devices(directory).items() >= expected.items()


def test_failure_in_group_keeps_other_models(directory):
    write_small_config(directory, targets=("Tet", "Oct"))
    arguments = "small", "--until", "train", "--profile", PROFILE, *OPTIONS, "--retries", "0"
    with start_workflow(directory, *arguments) as workflow:
        # A directory in place of the lock file makes the group's second training fail.
        (first_log,) = wait_until(lambda: find_files(directory, "train.log"), workflow)
        paths = re.findall(r"results/\S+/train\.log", read_log(directory))
        (second_log,) = {directory / path for path in paths} - {first_log}
        second_log.with_name(".lock").mkdir(parents=True)
        assert_exit_status(workflow, directory, expected=1)

    assert [job["JobState"] for job in list_jobs(directory)] == ["FAILED"]
    assert find_files(directory, "model.pt") == [first_log.with_name("model.pt")]
