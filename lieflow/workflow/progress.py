"""An estimate of the time that a run still needs."""

from collections import Counter
from collections.abc import Iterable

from lieflow.workflow.jobs import Job

PRIOR_SECONDS = {
    "train": 12.0,
    "train_views": 40.0,
    "view_data": 20.0,
    "curve": 10.0,
    "search": 200.0,
}
"""Typical times under `default`, by rule. Only their ratios matter once a job has finished."""
OTHER_PRIOR_SECONDS = 2.0


def get_job_kind(job: Job) -> tuple[str, str]:
    """Return the rule and the method, which together predict a job's time."""
    return job.rule, str(job.arguments.get("kind", ""))


class TimeEstimator:
    """Predicts each kind of pending job from the finished ones of that kind.

    A kind with no finished job takes its prior time, scaled by the speed seen so far.

    Parameters
    ----------
    jobs
        The jobs that the run will start.
    core_count
        The number of jobs that run at once.
    """

    def __init__(self, jobs: Iterable[Job], core_count: int) -> None:
        self._pending = Counter(map(get_job_kind, jobs))
        self._durations: dict[tuple[str, str], list[float]] = {}
        self._core_count = core_count

    def record_job(self, job: Job, seconds: float) -> None:
        """Note that `job` has finished after `seconds`."""
        self._pending[get_job_kind(job)] -= 1
        self._durations.setdefault(get_job_kind(job), []).append(seconds)

    def estimate_remaining_seconds(self) -> float:
        """Return the wall time that the pending jobs need."""
        # One typical training in both sums keeps the first short jobs from setting the speed.
        measured = expected = PRIOR_SECONDS["train"]
        for (rule, _), durations in self._durations.items():
            measured += sum(durations)
            expected += len(durations) * PRIOR_SECONDS.get(rule, OTHER_PRIOR_SECONDS)
        total = 0.0
        for kind, count in self._pending.items():
            prior = PRIOR_SECONDS.get(kind[0], OTHER_PRIOR_SECONDS) * measured / expected
            durations = self._durations.get(kind, [prior])
            total += count * sum(durations) / len(durations)
        return total / max(min(self._core_count, self._pending.total()), 1)
