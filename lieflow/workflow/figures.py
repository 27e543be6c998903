"""The job of each entry under `figures`."""

from collections.abc import Mapping

from pydantic import BaseModel

from lieflow.config.base import RawConfig
from lieflow.config.figures import parse_figure_options
from lieflow.config.workflow import RunKeys
from lieflow.errors import get_option
from lieflow.workflow.jobs import Job, Output
from lieflow.workflow.paths import PROJECT_DIRECTORY
from lieflow.workflow.symmetry import Run, SymmetryPlanner


def plan_figure(planner: SymmetryPlanner, name: str, tables: Mapping[str, Job]) -> tuple[Job, str]:
    """Return the job that plots figure `name` from the first seed, and its caption."""
    figure = planner.config.figures[name]
    options = parse_figure_options(figure.notebook, figure.options, f"figures.{name}.options")
    runs = [planner.create_run(figure.runs, panel) for panel in figure.panels]
    table = tables[figure.table] if figure.table else None
    description = {
        "options": options.model_dump(mode="json") if isinstance(options, BaseModel) else options,
        "table": table and table["csv_file"],
        "panels": [
            {
                "label": panel.label,
                "group": planner.config.targets[run.target],
                "files": {kind: _get_run_file(planner, run, kind) for kind in figure.reads},
            }
            for panel, run in zip(figure.panels, runs, strict=True)
        ],
    }
    datasets = {run.dataset for run in runs}
    datasets |= {cell["dataset"] for cell in (table.arguments["cells"] if table else ())}
    job = plan_notebook(planner.directory, name, figure.notebook, description)
    return job, planner.format_caption(figure.caption, datasets)


def plan_notebook(directory: str, name: str, notebook: str, description: RawConfig) -> Job:
    """Return the job that runs `notebook` with `description` as its `figure` parameter.

    Raises
    ------
    InputError
        If there is no such notebook.
    """
    paths = {path.stem: path for path in sorted(PROJECT_DIRECTORY.glob("notebooks/*.ipynb"))}
    path = get_option(paths, notebook, f"notebook of figure {name}:")
    defaults = {"name": name, "notebook": notebook, "options": {}, "panels": []}
    return Job(
        "figure", f"{directory}/figures/{name}", {"figure": defaults | description}, [str(path)]
    )


def plan_animation(planner: SymmetryPlanner) -> Job:
    """Return the job that animates the flow to the icosahedral group."""
    run = planner.create_run(RunKeys(dataset="tetrahedron", target="Ico"))
    training = planner.plan_training(run)
    arguments = {
        "model_file": training["model_file"],
        "clouds_file": planner.plan_clouds(run)["clouds_file"],
        "target": planner.config.targets[run.target],
    }
    return Job("animation", f"{planner.directory}/figures/flow", arguments, training.code)


def _get_run_file(planner: SymmetryPlanner, run: Run, kind: str) -> Output:
    if kind == "shapes":
        return planner.plan_shapes(run.dataset)["shapes_file"]
    plan_job = {
        "clouds": planner.plan_clouds,
        "model": planner.plan_training,
        "samples": planner.plan_sampling,
        "curve": planner.plan_curve,
    }[kind]
    return plan_job(run)[f"{kind}_file"]
