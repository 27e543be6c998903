from types import SimpleNamespace

import pytest

from lieflow.workflow.progress import PRIOR_SECONDS, TimeEstimator


def create_jobs(rule, count, **arguments):
    return [SimpleNamespace(rule=rule, arguments=arguments)] * count


def test_estimator_predicts_each_method_from_its_own_jobs():
    fast, slow = create_jobs("train", 5, kind="uniform"), create_jobs("train", 3, kind="lieflow")
    estimator = TimeEstimator(fast + slow, core_count=2)
    estimator.record_job(fast[0], 1)
    estimator.record_job(slow[0], 100)
    assert estimator.estimate_remaining_seconds() == pytest.approx((4 * 1 + 2 * 100) / 2)


def test_estimator_scales_unseen_kinds_by_measured_speed():
    finished = create_jobs("train", 100, kind="lieflow")
    estimator = TimeEstimator(finished + create_jobs("train_views", 1), core_count=8)
    for job in finished:
        estimator.record_job(job, 10 * PRIOR_SECONDS["train"])
    expected = 10 * PRIOR_SECONDS["train_views"]  # one job cannot use more than one core
    assert estimator.estimate_remaining_seconds() == pytest.approx(expected, rel=0.02)
