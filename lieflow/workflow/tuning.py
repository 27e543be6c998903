"""The jobs of `tune_baselines`: a grid search for each baseline."""

from functools import reduce
from itertools import product

from lieflow.config.base import RawConfig, merge_config
from lieflow.config.symmetry import get_method_module, resolve_method
from lieflow.config.workflow import RunKeys, SearchEntry
from lieflow.workflow.jobs import Job
from lieflow.workflow.symmetry import Run, SymmetryPlanner


def plan_tuning(planner: SymmetryPlanner) -> Job:
    """Return the job that selects each baseline's settings from its searches."""
    tuning, searches = planner.config.tuning, {}
    for method, search in tuning.searches.items():
        if search is not None:
            runs = [planner.create_run(keys, RunKeys(method=method)) for keys in tuning.on_runs]
            files = {
                f"{run.dataset} {run.target} {run.condition}": _plan_search(planner, run, search)
                for run in runs
            }
            outputs = {label: job["search_file"] for label, job in files.items()}
            searches[method] = {"keep": search.keep, "files": outputs}
    return Job("select_settings", f"{planner.directory}/tuning", {"searches": searches})


def _plan_search(planner: SymmetryPlanner, run: Run, search: SearchEntry) -> Job:
    entries = {
        name: entry.model_copy(update={"candidates": None})
        for name, entry in planner.config.methods.items()
    }
    kind, candidates = resolve_method(entries, run.method).kind, []
    for choices in product(*search.grid):
        overrides: RawConfig = reduce(merge_config, choices, {})
        method = resolve_method(entries, run.method, run.dataset, overrides, run.hypothesis)
        candidates.append({"overrides": overrides, "settings": method.settings})
    arguments = {
        "clouds_file": planner.plan_clouds(run)["clouds_file"],
        "hypothesis": planner.resolve_hypothesis(run.hypothesis),
        "kind": kind,
        "candidates": candidates,
    }
    return Job("search", planner.get_run_prefix(run), arguments, [get_method_module(kind)])
