"""The jobs of the figure `skeletons`: the headings that a method learns from motion capture."""

from lieflow.errors import get_option
from lieflow.workflow.figures import plan_notebook
from lieflow.workflow.jobs import Job
from lieflow.workflow.sources import DataSources
from lieflow.workflow.symmetry import Run, SymmetryPlanner

STAND_IN = "stick_figures"


def plan_skeleton_figure(planner: SymmetryPlanner, sources: DataSources) -> tuple[Job, str]:
    """Return the job that plots the figure, and its caption."""
    entry, file = planner.config.skeletons, sources.files.get("skeletons", [None])[0]
    get_option(planner.config.methods, entry.method, "method")
    dataset = "skeletons" if file else STAND_IN
    prefix = f"{planner.directory}/{dataset}"
    data = Job("skeleton_clouds", prefix, {"file": file, "stand_in_count": entry.stand_in_clouds})
    run = Run(dataset, target="", method=entry.method)
    training = planner.plan_training_on(data["clouds_file"], prefix, run, after=[])
    files = {
        "model": training["model_file"],
        "clouds": data["clouds_file"],
        "headings": data["headings_file"],
    }
    label = "Motion capture" if file else "Stick figures (procedural stand-in)"
    # No target group is known, so the panel has the trivial one.
    panel = {"label": label, "group": {"finite": "C1"}, "files": files}
    job = plan_notebook(planner.directory, "skeletons", "headings", {"panels": [panel]})
    note = "" if file else f" skeletons.npz was not found: {STAND_IN} is a procedural stand-in."
    return job, planner.format_caption(entry.caption + note, {dataset})
