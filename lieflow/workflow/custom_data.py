"""The jobs of an entry under `own_data`: its symmetry, and each method's distance from it."""

from lieflow.config.symmetry import get_method_module
from lieflow.errors import get_option
from lieflow.workflow.jobs import Job
from lieflow.workflow.sources import DataSources
from lieflow.workflow.symmetry import Run, SymmetryPlanner

METHOD_HYPOTHESES = {"SO2": "SO2", "SO3": "SO3", "O3": "SO3", "GL2": "GL2_M"}
"""The hypothesis group that the methods get. None of them models reflections."""


def plan_custom_data(
    planner: SymmetryPlanner, sources: DataSources, name: str
) -> tuple[Job, Job | None]:
    """Return the job that discovers the symmetry of entry `name`, and that of its table, if any."""
    config = planner.config
    entry, prefix = config.own_data[name], f"{planner.directory}/own-data/{name}"
    data = {
        "file": sources.hash_custom_file(entry.file, f"own_data.{name}.file"),
        "reader_options": entry.dump_reader_options(),
    }
    options = entry.model_dump(include={"hypothesis", "label_kind", "unordered"})
    discovery = Job("discover", prefix, data | options, [get_method_module("lieflow")])
    if not entry.has_methods:
        return discovery, None
    clouds = Job("own_clouds", prefix, data)["clouds_file"]
    runs = []
    for method in entry.methods:
        get_option(config.methods, method, "method")
        for seed in range(config.seeds):
            run = Run(name, "", "", METHOD_HYPOTHESES[entry.hypothesis], method, seed=seed)
            training = planner.plan_training_on(clouds, f"{prefix}/seed{seed}", run, after=[])
            samples = planner.plan_sampling_from(training, f"{prefix}/seed{seed}", run)
            files = {
                "samples_file": samples["samples_file"],
                "record_file": training["record_file"],
            }
            runs.append({"method": method, "seed": seed} | files)
    arguments = {"symmetry_file": discovery["symmetry_file"], "name": name, "runs": runs}
    return discovery, Job("own_table", prefix, arguments | {"preset": config.preset})
