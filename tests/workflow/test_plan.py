"""From a config to jobs, without running any."""

import json
import os
import zipfile

import numpy as np
import pytest

from lieflow.config.loading import format_yaml, read_yaml
from lieflow.config.workflow import RunKeys
from lieflow.errors import InputError
from lieflow.workflow.jobs import collect_jobs
from lieflow.workflow.plan import Plan

ICO = RunKeys(dataset="tetrahedron", target="Ico")

SHEAR = [[0, 1], [0, 0]]


@pytest.fixture
def create_plan(tmp_path, monkeypatch):
    """Plans in an empty directory, from what would follow --config."""
    monkeypatch.chdir(tmp_path)
    return lambda **overrides: Plan(overrides)


def list_jobs(plan, target, rule=None):
    jobs = collect_jobs(plan.published[path] for path in plan.targets[target]).values()
    return [job for job in jobs if rule in (None, job.rule)]


def list_keys(plan, target, rule=None):
    return {job.key for job in list_jobs(plan, target, rule)}


def get_training_arguments(plan, *parts):
    return plan.symmetry.plan_training(plan.symmetry.create_run(*parts)).arguments


def override_lieflow(**settings):
    return {"methods": {"lieflow": {"settings": settings}}}


def override_table(**keys):
    return {"tables": {"table3": keys}}


def test_headline_runs_share_one_setting_that_omits_target(create_plan):
    plan = create_plan()
    runs = {
        (cell["dataset"], cell["target"], cell["condition"], cell["hypothesis"]): cell
        for table in list_jobs(plan, "tables", "table")
        for cell in table.arguments["cells"]
        if (cell["method"], cell["time_schedule"]) == ("lieflow", "default")
    }
    arguments = [cell["files"]["training"].job.arguments for cell in runs.values()]
    assert len(arguments) == 15
    assert len({json.dumps(item["settings"]) for item in arguments}) == 1
    assert set(arguments[0]) == {"clouds_file", "kind", "settings", "hypothesis", "seed"}


@pytest.mark.parametrize("preset", ["default", "paper", "smoke"])
def test_time_schedule_changes_only_time_powers(preset, create_plan):
    plan = create_plan(preset=preset)
    skewed = get_training_arguments(plan, ICO, RunKeys(time_schedule="power3"))["settings"]
    assert skewed == get_training_arguments(plan, ICO)["settings"] | {"time_powers": [3]}


def test_time_schedule_reaches_each_candidate(create_plan):
    plan = create_plan(methods={"two": {"like": "lieflow", "candidates": [{}, {"steps": 9}]}})
    settings = get_training_arguments(plan, ICO, RunKeys(method="two", time_schedule="power3"))
    assert [c["time_powers"] for c in settings["settings"]["candidates"]] == [[3], [3]]


def test_stand_in_has_own_name_and_no_published_values(create_plan):
    table = create_plan().tables["table2b"].arguments
    assert {(cell["dataset"], cell["paper_w1"]) for cell in table["cells"]} == {("furniture", None)}
    assert "furniture is a procedural stand-in" in table["caption"]


def test_presets_share_no_job(create_plan):
    assert not set(create_plan().jobs) & set(create_plan(preset="smoke").jobs)


def test_runtime_options_change_no_hash(create_plan, tmp_path):
    moved = create_plan(results=str(tmp_path / "x"), device="cuda", checkpoint_seconds=1)
    assert set(moved.jobs) == set(create_plan().jobs)


def test_changed_setting_changes_only_dependent_hashes(create_plan):
    before, after = create_plan(), create_plan(conditions={"mask5": {"mask": 0.06}})
    changed = [job for job in list_jobs(after, "tables") if job.key not in before.jobs]
    assert {job.rule for job in changed} == {"clouds", "train", "sample", "score", "table"}
    assert all("/mask5/" in job.directory or "/table3/" in job.directory for job in changed)
    more_seeds = create_plan(seeds=2)
    assert list_keys(before, "tables", "train") < list_keys(more_seeds, "tables", "train")


def test_custom_data_hash_follows_contents_only(create_plan, tmp_path):
    def list_keys_for(name):
        plan = create_plan(own_data={"mine": {"file": name, "hypothesis": "SO3"}})
        return list_keys(plan, "own_data")

    np.save(path := tmp_path / "a.npy", np.zeros((4, 4, 3)))
    original, modified_ns = list_keys_for("a.npy"), path.stat().st_mtime_ns
    path.touch()
    path = path.rename("b.npy")
    assert list_keys_for("b.npy") == original
    np.save(path, np.ones((4, 4, 3)))
    os.utime(path, ns=(modified_ns, modified_ns))
    assert not list_keys_for("b.npy") & original


def test_mesh_archive_contents_change_only_its_runs(create_plan, tmp_path):
    def create_plan_with(contents):
        with zipfile.ZipFile(tmp_path / "ModelNet10.zip", "w") as archive:
            archive.writestr("ModelNet10/bed/train/bed_0001.off", contents)
        return create_plan(data=str(tmp_path))

    first, second = create_plan_with("OFF 1"), create_plan_with("OFF 2")
    assert not list_keys(first, "table2b", "train") & list_keys(second, "table2b", "train")
    assert list_keys(first, "table2a", "train") == list_keys(second, "table2a", "train")


def test_config_precedence(create_plan, tmp_path):
    (tmp_path / "config.yaml").write_text("samples: 7\nseeds: 2\npresets: {mine: {block: 3}}")
    assert create_plan().config.samples == 7
    smoke = create_plan(preset="smoke").config
    assert (smoke.samples, smoke.seeds) == (400, 2)
    assert create_plan(preset="smoke", samples=9).config.samples == 9
    assert create_plan(preset="mine").config.block == 3
    inline = {"samples": 9, "presets": {"smoke": {"samples": 11}}}
    assert create_plan(preset="smoke", **inline).config.samples == 11


def test_config_parses_strings_from_command_line(create_plan):
    optimiser = {"learning_rate": "1e-3", "clip": "null"}
    plan = create_plan(**override_lieflow(steps="1e3", optimiser=optimiser))
    settings = get_training_arguments(plan, ICO)["settings"]
    assert repr(settings["steps"]) == "1000"
    assert (settings["optimiser"]["learning_rate"], settings["optimiser"]["clip"]) == (0.001, None)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seed": 3}, "unknown key 'seed'. Did you mean 'seeds'"),
        ({"seeds": "three"}, "at seeds: .*valid integer.*'three'"),
        ({"seeds": 0}, "at seeds: .*greater than or equal to 1"),
        ({"preset": "Paper"}, "Did you mean 'paper'"),
        ({"device": "gpu"}, "Choose from: auto, cpu, cuda"),
        ({"data": "nowhere"}, "'nowhere' does not exist"),
        ({"results": "results/reference"}, "never overwritten"),
        ({"targets": {"Tet": {"finite": "X"}}}, "must be T, O, I, C<n> or D<n>"),
        ({"targets": {"C4": {"observed": [4]}}}, "has 4 elements"),
        (override_lieflow(stepz=3), "Did you mean 'steps'"),
        (override_lieflow(learning_rate=1), "Choose from: .*optimiser"),
        (
            {"datasets": {"a": {"source": "listed", "clouds": 9, "shapes": [[[1, 0], [0, 1, 2]]]}}},
            "mix 2 points in 2D and 2 points in 3D",
        ),
        ({"methods": {"mine": {"kind": "alighn"}}}, "Did you mean 'align'"),
        ({"methods": {"sgm": {"per_dataset": {"arow": {}}}}}, "Did you mean 'arrow'"),
        (override_table(runs={"target": "Icos"}), "Did you mean 'Ico'"),
        (override_table(runs={"hypothesis": "S03"}), "'S03'. Did you mean 'SO3'"),
        (override_table(runs={"hypothesis": "SO1_3"}), "hypothesis SO1_3 is 4D"),
        (override_table(runs={"hypothesis": "SE3"}), "affine, but targets.Ico.centre is null"),
        ({"hypotheses": {"SO4": {"basis": [SHEAR]}}}, "'SO4' is a built-in name"),
        (
            {"hypotheses": {"mine": {"basis": [SHEAR, [[0, 0], [1, 0]]]}}},
            r"hypotheses\.mine\.basis: it is not closed.*\[\[1.0, 0.0\], \[0.0, -1.0\]\]",
        ),
        (
            {"hypotheses": {"mine": {"basis": [SHEAR], "prior": {"max_angle": 180}}}},
            r"hypotheses\.mine\.prior\.max_angle: 180 is outside the domain",
        ),
        ({"targets": {"mine": {"basis": [SHEAR]}}}, r"targets\.mine\.basis: .*not compact"),
        (override_table(runs={"target": "C4"}), "target C4 is 2D"),
        (override_table(runs={"time_schedule": "power9"}), "Unknown time schedule 'power9'"),
        (override_table(rows=[{"label": "A"}, {"label": "A "}]), "2 rows are named 'A'"),
        (override_table(columns=[{"label": "A"}] * 3), "3 columns are named 'A'"),
        (override_table(rows=[{"label": "A", "paper": [1]}]), "1 `paper` values for 3 columns"),
        (override_table(rows=[{"label": "A", "only": []}]), "at tables.table3.rows.0.only"),
        ({"figures": {"figure16": {"options": {"stepz": 3}}}}, "Did you mean 'steps'"),
        ({"figures": {"figure3": {"notebook": "molweide"}}}, "Did you mean 'mollweide'"),
        ({"figures": {"train": {"caption": "", "notebook": "angles"}}}, "a rule's name"),
        ({"tuning": {"searches": {"align": {"grid": [[{"radios": 1}]]}}}}, "Did you mean 'radius'"),
        ({"own_data": {"a": {"file": "absent.npy", "hypothesis": "SO3"}}}, "own_data.a.file"),
    ],
)
def test_invalid_config_names_cause(overrides, message, create_plan):
    with pytest.raises(InputError, match=message):
        create_plan(**overrides)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_yaml_accepts_windows_encodings(encoding, tmp_path):
    config, path = {"seeds": 2, "results": "résultats"}, tmp_path / "config.yaml"
    path.write_text(format_yaml(config), encoding, newline="\r\n")
    assert read_yaml(path) == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: 1\nseeds: 2", "duplicate key"),
        ("seeds:3", "a space after each colon"),
        ("seeds: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_read_yaml_rejects_ambiguous_or_unsafe_text(text, message, tmp_path):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "config.yaml")
