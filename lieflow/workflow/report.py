"""The job that writes the report."""

from collections.abc import Iterable, Mapping
from typing import Any

from lieflow.config.workflow import WorkflowConfig
from lieflow.workflow.jobs import Job, collect_jobs
from lieflow.workflow.paths import PACKAGE_DIRECTORY
from lieflow.workflow.symmetry import SymmetryPlanner

RUNTIME_KEYS = {"data", "results", "device", "compile", "cuda_graph", "checkpoint_seconds"}
"""Where and how a run happens, which is no part of what it finds."""
FURTHER_TABLES = ("partial_c4", "baselines", "unaligned")
"""The symmetry tables that the report shows besides the paper's."""
TEMPLATE_PATH = PACKAGE_DIRECTORY / "reporting" / "page.html"


def list_paper_names(names: Iterable[str], prefix: str) -> list[str]:
    """Return the paper's own tables or figures among `names`: table1, figure2 and so on."""
    return [name for name in names if name.startswith(prefix)]


def list_symmetry_tables(config: WorkflowConfig) -> list[str]:
    """Return the symmetry tables that the report shows and the claims rest on."""
    return [*list_paper_names(config.tables, "table"), *FURTHER_TABLES]


def plan_report(
    planner: SymmetryPlanner,
    tables: Mapping[str, Job],
    figures: Mapping[str, tuple[Job, str]],
    claims: Job,
    preset_label: str,
) -> Job:
    """Return the job that writes the report, from the tables' jobs and the captioned figures'."""
    config = planner.config

    def describe_section(
        table_names: Iterable[str], figure_names: Iterable[str]
    ) -> list[list[Any]]:
        return [
            [(n, tables[n]["markdown_file"]) for n in table_names],
            [(n, figures[n][0]["png_file"], figures[n][1]) for n in figure_names],
        ]

    symmetry = describe_section(
        list_symmetry_tables(config),
        [*list_paper_names(config.figures, "figure"), "skeletons"],
    )
    views = describe_section(config.views.tables, config.views.figures)
    outputs = [item[1] for items in (*symmetry, *views) for item in items]
    upstream = sorted(collect_jobs(outputs).values(), key=lambda job: job.directory)
    method_settings = {name: vars(planner.resolve_method(name, None)) for name in config.methods}
    arguments = {
        "symmetry": symmetry,
        "views": views,
        "claims_file": claims["csv_file"],
        "preset": preset_label,
        "training_files": [job["record_file"] for job in upstream if job.step.is_protected],
        "job_directories": [job.directory for job in upstream],
        "data_hashes": {
            file.path.name: file.content_hash
            for job in upstream
            for file in job.data_files[:1]  # an image list is followed by all its images
        },
        "config": config.model_dump(mode="json", exclude=RUNTIME_KEYS, exclude_unset=True)
        | {"resolved_methods": method_settings},
    }
    return Job("write_report", f"{planner.directory}/report", arguments, [str(TEMPLATE_PATH)])
