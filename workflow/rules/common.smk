# The plan of all jobs, and the functions through which the rules read it.

import json
import os
import re
import shlex
import sys
from functools import cache
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

# Snakemake puts the Snakefile's directory first on sys.path, so a checkout runs its own code.
from lieflow.errors import InputError
from lieflow.workflow import fork_server
from lieflow.workflow.jobs import KEY_LENGTH, Job
from lieflow.workflow.paths import PACKAGE_DIRECTORY, PROJECT_DIRECTORY
from lieflow.workflow.plan import Plan
from lieflow.workflow.steps import STEPS

try:
    # In a workflow that uses this one as a module, config.yaml is that workflow's own.
    IS_MODULE = not Path(workflow.main_snakefile).resolve().is_relative_to(PROJECT_DIRECTORY)
    plan = Plan(config, None if IS_MODULE else Path("config.yaml"))
except InputError as error:
    raise WorkflowError(str(error)) from None

RESULTS = plan.results.as_posix()
IS_PAPER = plan.config.preset == "paper"
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = sys.executable  # cluster.smk may replace it by a wrapper
ENVIRONMENT = str(PROJECT_DIRECTORY / "envs" / "conda.yaml")

if workflow.is_main_process:
    logger.info(f"Preset: {plan.config.preset}. Seeds: {plan.config.seeds}.")
if workflow.is_main_process and plan.stand_ins:
    logger.warning(
        f"Not found in {plan.sources.directory}/: {', '.join(plan.stand_ins)}. Jobs that need one "
        f"use its procedural stand-in: {', '.join(plan.stand_ins.values())}."
    )


def get_pattern(rule_name, file):
    """A file in the directory of one of the rule's jobs. `key` is the job's hash."""
    return f"{RESULTS}/{{run,.+}}/{rule_name}-{{key,[0-9a-f]{{{KEY_LENGTH}}}}}/{file}"


def get_outputs(rule_name):
    return [get_pattern(rule_name, file) for file in STEPS[rule_name].declared_files]


def get_log(rule_name):
    return get_pattern(rule_name, f"{rule_name}.log")


def get_inputs(wildcards):
    """The hash in a path says that the file is current, so its time stamp is irrelevant."""
    job = plan.get_job(wildcards.key)
    wait_for_earlier_submissions(job)
    if job.step.is_protected:
        plan.remove_orphan_marker(job)
    paths = dict.fromkeys(output.declared_path for output in job.inputs)
    return [ancient(f"{RESULTS}/{path}") for path in paths]


def get_target_paths(name):
    return [f"{RESULTS}/{path}" for path in plan.targets[name]]


def get_command(wildcards, resources):
    return format_command(plan.get_job(wildcards.key), resources)


def format_command(job, resources):
    """The shell command of a job, but for its last argument: the log file."""
    call = job.describe_call(plan.results)
    call["runtime"] = {
        "results": RESULTS,
        "device": select_device(job, resources),
        "compile": plan.config.compile,
        "cuda_graph": plan.config.cuda_graph,
        "checkpoint_seconds": plan.config.checkpoint_seconds,
    }
    command = fork_server.get_command(
        "lieflow.workflow.launcher", "python" if USES_CONDA else PYTHON
    )
    import_path = shlex.quote(str(PACKAGE_DIRECTORY.parent))
    if USES_CONDA:  # an installed package lies among libraries, which must not shadow conda's
        import_path = (
            f"\"$(python -c 'import site; print(*site.getsitepackages()[:1])')\":{import_path}"
        )
    return f"<<<{shlex.quote(json.dumps(call))} PYTHONPATH={import_path} {shlex.join(command)}"


def select_device(job, resources):
    """A job that needs a GPU gets the config's device, however the profile requests the card."""
    device = plan.config.device
    if device == "auto":
        device = resources.get("default_device", device)
    if job.step.needs_gpu or device == "cpu":
        return device
    # On a cluster, a job that requests no GPU must not take one that it happens to see.
    has_gpu = resources.get("gpu") or resources.get("gres") or not workflow.remote_exec
    return "auto" if has_gpu else "cpu"


def scale_with_attempt(default, paper=None):
    """A resource that doubles with each retry. docs/cluster.md has the measurements."""
    first = paper if paper and IS_PAPER else default
    return lambda wildcards, attempt: first * 2 ** (attempt - 1)


def get_job_group(name):
    """On a cluster, the jobs of a group share one queue slot. The paper's are too long for it."""
    return None if IS_PAPER else name


def get_report_labels(wildcards):
    return {"name": Path(wildcards.run).name}


def get_publish_inputs(wildcards):
    source, *triggers = map(str, plan.list_publish_inputs(wildcards.path))
    return {"source": source, "triggers": triggers}


def get_download_command(wildcards, resources):
    files = {name: entry for name, entry in plan.config.downloads.items() if entry}
    arguments = {"directory": str(plan.sources.directory), "files": files}
    return format_command(Job("download", "logs", arguments), resources)


def get_clean_command(wildcards, resources):
    directories = [str(path) for path in plan.list_unused_directories()]
    logger.warning(f"`clean` deletes {len(directories)} directories that this config does not use.")
    return format_command(Job("clean", "logs", {"directories": directories}), resources)
