"""The jobs that judge the papers' claims, and measure what no table holds."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path

from lieflow.config.loading import load_config
from lieflow.config.workflow import RunKeys, WorkflowConfig
from lieflow.workflow.data_hash import DataHasher
from lieflow.workflow.jobs import DataFile, Job
from lieflow.workflow.paths import PROJECT_DIRECTORY, PUBLISHED_VIEWS_PATH
from lieflow.workflow.symmetry import SymmetryPlanner, list_method_modules

RECIPE_SECTIONS = (
    *("targets", "datasets", "conditions", "time_schedules", "methods"),
    *("views.every_dataset", "views.datasets", "views.methods"),
)
REFERENCE_DIRECTORIES = {
    "paper": PROJECT_DIRECTORY / "results" / "reference" / "paper" / "tables",
    "default": PROJECT_DIRECTORY / "results" / "reference" / "tables",
}
"""The shipped tables of each preset."""


def plan_claims(
    planner: SymmetryPlanner,
    tables: Mapping[str, Job],
    measurements: Job,
    preset_label: str,
    results: Path,
) -> Job:
    """Return the job that judges the claims from `tables`, `measurements` and the references.

    With `partial_tables`, it omits `measurements` unless their model is under `results`.
    """
    inputs = {**tables, "claims-measurements": measurements}
    table_files = {name: job["csv_file"] for name, job in inputs.items()}
    if planner.config.partial_tables and measurements.needs_training(results):
        del table_files["claims-measurements"]
    arguments = {
        "preset": preset_label,
        "table_files": table_files,
        "reference_files": _hash_reference_tables(inputs),
    }
    code = [str(PUBLISHED_VIEWS_PATH)]
    return Job("judge_claims", f"{planner.directory}/report", arguments, code)


def plan_measurements(planner: SymmetryPlanner, preset_label: str) -> Job:
    """Return the job that measures what the claims of Appendices C and D rest on."""
    keys = RunKeys(dataset="angle", target="C4", hypothesis="SO2", method="lieflow_scalar")
    training = planner.plan_training(planner.create_run(keys))
    arguments = {
        "preset": preset_label,
        "scalar_model_file": training["model_file"],
        "times_file": _plan_epoch_times(planner)["times_file"],
    }
    return Job("measure_claims", f"{planner.directory}/report", arguments, training.code)


def format_preset_label(config: WorkflowConfig) -> str:
    """Return the preset's name and, for `paper`, the keys at which `config` overrides it."""
    if config.preset == "paper" and (overrides := list_recipe_overrides(config)):
        return f"paper with other {', '.join(overrides)}"
    return config.preset


def list_recipe_overrides(config: WorkflowConfig) -> list[str]:
    """Return the keys at which `config` changes the project's `paper` preset.

    Runs with such a change are not the papers' recipe. New entries, seeds and paths are no change.
    """
    expected = _get_recipe_entries(load_config(PROJECT_DIRECTORY, {"preset": "paper"}))
    actual = _get_recipe_entries(config)
    return [key for key, value in expected.items() if actual.get(key) != value]


def _get_recipe_entries(config: WorkflowConfig) -> dict[str, object]:
    entries: dict[str, object] = {"samples": config.samples, "block": config.block}
    for section in RECIPE_SECTIONS:
        items = attrgetter(section)(config)
        entries |= {f"{section}.{name}": value for name, value in dict(items).items()}
    return entries


def _hash_reference_tables(names: Iterable[str]) -> list[tuple[str, DataFile]]:
    """Return the preset and the file of each shipped table in `names`."""
    return [
        (preset, DataFile(path, DataHasher().hash_path(path)))
        for name in names
        for preset, directory in REFERENCE_DIRECTORIES.items()
        if (path := directory / f"{name}.csv").is_file()
    ]


def _plan_epoch_times(planner: SymmetryPlanner) -> Job:
    run = planner.create_run(RunKeys(dataset="modelnet10", target="Tet"))
    methods = {name: planner.resolve_method(name, run.dataset) for name in ("lieflow", "liegan")}
    arguments = {
        "clouds_file": planner.plan_clouds(run)["clouds_file"],
        "hypothesis": run.hypothesis,
        "methods": {name: vars(method) for name, method in methods.items()},
    }
    code = [module for method in methods.values() for module in list_method_modules(method)]
    return Job("epoch_times", f"{planner.directory}/report", arguments, code)
