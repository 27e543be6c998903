# What a run does besides its jobs: a fork server, a time estimate, and a summary or its errors.

import atexit
import math
from contextlib import ExitStack

from lieflow.errors import format_suggestion
from lieflow.workflow.launcher import STEP_ENVIRONMENT, read_job_error, read_job_seconds
from lieflow.workflow.progress import TimeEstimator

MAX_LISTED_RESULTS = 4


def report_remaining_time():
    """Append the estimate to each of Snakemake's `Finished jobid` messages."""
    dag = workflow.dag
    jobs = {
        dag.jobid(job): plan.get_job(job.wildcards.key)
        for job in dag.needrun_jobs()
        if job.rule.name in STEPS and "key" in job.wildcards.keys()
    }
    estimator = TimeEstimator(jobs.values(), workflow.cores)

    def append_estimate(record):
        if getattr(record, "event", None) == "job_finished" and record.job_id in jobs:
            job = jobs.pop(record.job_id)
            estimator.record_job(job, read_job_seconds(plan.results / job.directory))
            if jobs:
                minutes = math.ceil(estimator.estimate_remaining_seconds() / 60)
                record.msg += f". About {minutes} min left."
        return True

    logger.addFilter(append_estimate)


def rewrite_error_record(record):
    """Omit a failed job's JSON, which hides the cause, and suggest a name for an unknown target."""
    if getattr(record, "event", None) == "job_error":
        failed_job_logs.extend(map(Path, record.log))
        record.shellcmd = None
    elif getattr(record, "event", None) == "error":
        record.msg = re.sub(r"<<<.* PYTHONPATH=", "<<<JOB PYTHONPATH=", str(record.msg))
        # With a literal space, `snakemake --lint` takes this pattern for a declaration.
        if match := re.search(r"No rule\sto produce (\w+) ", record.msg):
            names = [*sorted(plan.targets), "download", "clean"]
            record.msg = f"Unknown target {match[1]!r}. {format_suggestion(match[1], names)}"
    return True


failed_job_logs = []
if not IS_MODULE:  # another workflow keeps its own messages
    logger.addFilter(rewrite_error_record)


onstart:
    if workflow.executor_plugin.name == "local":
        report_remaining_time()
        if not USES_CONDA:
            exit_stack = ExitStack()
            exit_stack.enter_context(fork_server.start_server(STEP_ENVIRONMENT))
            atexit.register(exit_stack.close)


onsuccess:
    paths = [str(path) for job in workflow.dag.targetjobs for path in job.input]
    paths = [path for path in paths if path.endswith((".md", ".png"))]
    if any(job.rule.name in ("all", "report") for job in workflow.dag.targetjobs):
        logger.info(f"The report is {RESULTS}/report.html")
    elif len(paths) > MAX_LISTED_RESULTS:
        logger.info(
            f"The results are in {' and '.join(sorted({*map(os.path.dirname, paths)}))}"
        )
    elif paths:
        logger.info(f"The results are {', '.join(paths)}")


onerror:
    for message in dict.fromkeys(filter(None, map(read_job_error, failed_job_logs))):
        logger.error(message)
