# What the executors of the `slurm` and `generic` profiles need besides their settings.

import time

from lieflow.workflow import cluster

# Executors put sys.executable into shell commands unquoted, here and again inside a SLURM job.
if shlex.quote(sys.executable) != sys.executable:
    sys.executable = str(cluster.write_wrapper("python", [sys.executable]))


@cache
def prepare_executor():
    """Install the executor's wrappers, and return the submissions of earlier runs, or None.

    The executor is unknown while the Snakefile is parsed, and a module's `onstart` is ignored.
    So the first input function calls this.
    """
    if not (workflow.is_main_process and workflow.executor_plugin):
        return None
    settings = workflow.executor_settings
    if workflow.executor_plugin.name == "slurm":
        submissions = cluster.find_slurm_submissions()
        cluster.wrap_slurm_status_commands()
        return submissions
    if workflow.executor_plugin.name == "cluster-generic":
        if "$LIEFLOW_PROFILES" in (settings.status_cmd or ""):
            wrap_profile_script(settings)
            return cluster.find_generic_submissions(settings.status_cmd)
    return None


def wrap_profile_script(settings):
    """Make all three commands of a `generic` profile call the script in its own directory.

    Snakemake resolves a profile's value against that directory only if it is a bare file name,
    as the cancel command is.
    """
    script = Path(settings.cancel_cmd)
    if not script.exists():  # --directory has changed the working directory
        script = os.environ.get("PWD", "") / script
    wrapper = cluster.write_wrapper("generic/scheduler.sh", ["sh", str(script.absolute())])
    os.environ.update(LIEFLOW_PROFILES=str(wrapper.parents[1]))
    settings.cancel_cmd = str(wrapper)


def wait_for_earlier_submissions(job):
    """Block while a killed run's copy of `job` is queued or running, so as not to resubmit it."""
    submissions = prepare_executor()
    if not (submissions and (job_ids := submissions.list_active_ids(job.key))):
        return
    logger.warning(
        f"Waiting for cluster job {', '.join(job_ids)}, which an earlier run submitted for "
        f"{job.directory}. Cancel it to have it submitted again."
    )
    while submissions.list_active_ids(job.key):
        time.sleep(workflow.remote_execution_settings.seconds_between_status_checks)
    workflow.iocache.clear()  # its directory listings predate the job's outputs
