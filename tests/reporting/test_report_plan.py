import pytest

from lieflow.config.loading import load_config
from lieflow.workflow import claims
from lieflow.workflow.jobs import collect_jobs
from lieflow.workflow.paths import PROJECT_DIRECTORY
from lieflow.workflow.plan import Plan


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"seeds": 3, "device": "cpu", "methods": {"other": {"like": "lieflow"}}}, []),
        ({"methods": {"lieflow": {"settings": {"steps": 10}}}}, ["methods.lieflow"]),
        ({"datasets": {"arrow": {"clouds": 10}}, "block": 50}, ["block", "datasets.arrow"]),
        ({"views": {"methods": {"rlf": {"settings": {"blocks": 1}}}}}, ["views.methods.rlf"]),
    ],
)
def test_list_recipe_overrides_names_changed_entries(overrides, expected):
    config = load_config(PROJECT_DIRECTORY, {"preset": "paper"} | overrides)
    assert claims.list_recipe_overrides(config) == expected


def test_report_depends_on_reference_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "REFERENCE_DIRECTORIES", {"paper": tmp_path})
    overrides = {"preset": "smoke", "results": str(tmp_path / "results"), "data": str(tmp_path)}
    keys = set()
    for w1 in (0.1, 0.2):
        (tmp_path / "table1.csv").write_text(f"preset,w1\npaper,{w1}\n")
        keys.add(Plan(overrides, None).published["report.html"].job.key)
    assert len(keys) == 2


def list_jobs(plan, target):
    return collect_jobs(plan.published[path] for path in plan.targets[target]).values()


def touch_outputs(plan, job):
    (plan.results / job.directory).mkdir(parents=True)
    for name in job.step.outputs:
        (plan.results / job[name].path).touch()


def test_partial_table_does_not_retrain_deleted_base(tmp_path):
    overrides = {"results": str(tmp_path / "results"), "data": str(tmp_path)}
    plan = Plan(overrides, None)
    without_base, baseline = (plan.views.plan_training("glyphs", m, 0) for m in ("rlf", "lga"))
    touch_outputs(plan, without_base)
    touch_outputs(plan, baseline)
    jobs = list_jobs(Plan(overrides | {"partial_tables": True}, None), "rlf_table2")
    assert [job.key for job in jobs if job.step.is_protected] == [baseline.key]


def test_partial_claims_need_only_finished_models(tmp_path):
    overrides = {"preset": "paper", "results": str(tmp_path / "results"), "data": str(tmp_path)}
    plan = Plan(overrides, None)
    assert not {"figure", "write_report"} & {job.rule for job in list_jobs(plan, "claims")}
    finished = [plan.views.plan_training("glyphs", method, 0) for method in ("nft", "rlf")]
    finished.append(next(job for job in list_jobs(plan, "table4") if job.step.is_protected))
    for job in finished:
        touch_outputs(plan, job)
    partial_plan = Plan(overrides | {"partial_tables": True}, None)
    jobs = list_jobs(partial_plan, "claims")
    assert {job.key for job in jobs if job.step.is_protected} == {job.key for job in finished}
    assert [job.arguments["settings"]["source"] for job in jobs if job.rule == "view_data"] == [
        "glyphs"
    ]
    assert partial_plan.figures["rlf_samples"][0].key == plan.figures["rlf_samples"][0].key
