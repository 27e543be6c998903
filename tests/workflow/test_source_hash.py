"""Which jobs an edit of the source makes stale."""

import json
import sys

import numpy as np
import pytest
from utils import copy_project, run_command

SCRIPT = """
import json
from lieflow.workflow.plan import Plan
plan = Plan({"own_data": {"mine": {"file": "mine.npy", "hypothesis": "SO3"}}})
print(json.dumps([job.directory for job in plan.jobs.values()]))
"""


def list_job_directories(project):
    return set(json.loads(run_command([sys.executable, "-c", SCRIPT], project)))


@pytest.fixture(scope="module")
def list_stale_jobs(tmp_path_factory):
    """Appends text to files of a copy of the project, and returns the jobs that get a new hash."""
    copy_project(project := tmp_path_factory.mktemp("project"))
    np.save(project / "mine.npy", np.ones((4, 4, 3)))
    original = list_job_directories(project)

    def apply_edit(pattern, text="\nEDITED = 1\n"):
        sources = {path: path.read_text() for path in project.glob(pattern)}
        assert sources
        for path, source in sources.items():
            path.write_text(source + text)
        try:
            return {name.rpartition("-")[0] for name in list_job_directories(project) - original}
        finally:
            for path, source in sources.items():
                path.write_text(source)

    return apply_edit


def list_rules(jobs):
    return {name.rpartition("/")[2] for name in jobs}


def test_comments_and_docstrings_change_no_hash(list_stale_jobs):
    assert list_stale_jobs("lieflow/**/*.py", '\n# A comment.\n"""A docstring."""\n\n') == set()


def test_flow_edit_reruns_discover_but_not_data_figures(list_stale_jobs):
    stale = list_stale_jobs("lieflow/flow/model.py")
    assert "runs/default/own-data/mine/discover" in stale
    figures = {name.split("/")[3] for name in stale if "/figures/" in name}
    assert {"figure3", "figure4", "figure7"} <= figures
    assert not figures & {"figure5", "figure6", "figure13"}
    assert not list_rules(stale) & {"clouds", "train_views"}
    assert not any("-liegan/" in name for name in stale)


def test_plot_edit_trains_nothing(list_stale_jobs):
    assert list_stale_jobs("lieflow/reporting/plots/angles.py") == {
        "runs/default/figures/figure2/figure",
        "runs/default/report/write_report",
    }
    assert not list_rules(list_stale_jobs("lieflow/**/*plot*.py")) & {"train", "train_views"}


def test_trainer_edit_retrains_but_keeps_data(list_stale_jobs):
    rules = list_rules(list_stale_jobs("lieflow/training/trainer.py"))
    assert {"train", "train_views", "search"} <= rules
    assert not rules & {"shapes", "clouds", "view_data", "floor"}
