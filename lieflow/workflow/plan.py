"""Every job that the config describes, and the fixed paths at which results are published."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lieflow.config.loading import load_config
from lieflow.errors import InputError
from lieflow.workflow.claims import format_preset_label, plan_claims, plan_measurements
from lieflow.workflow.custom_data import plan_custom_data
from lieflow.workflow.data_hash import DataHasher
from lieflow.workflow.figures import plan_animation, plan_figure
from lieflow.workflow.jobs import KEY_LENGTH, Job, Output, collect_jobs
from lieflow.workflow.paths import PROJECT_DIRECTORY
from lieflow.workflow.report import list_paper_names, list_symmetry_tables, plan_report
from lieflow.workflow.skeletons import STAND_IN, plan_skeleton_figure
from lieflow.workflow.sources import DataSources
from lieflow.workflow.steps import COMPLETION_MARKER, STEPS
from lieflow.workflow.symmetry import SymmetryPlanner
from lieflow.workflow.tables import plan_table
from lieflow.workflow.tuning import plan_tuning
from lieflow.workflow.views import ViewPlanner

JOB_DIRECTORY_PATTERN = re.compile(rf"({'|'.join(STEPS)})-[0-9a-f]{{{KEY_LENGTH}}}")
RESERVED_NAMES = {
    *STEPS,
    "all",
    "job",
    "publish",
    "tables",
    "figures",
    "rlf",
    "claims",
    "report",
    "own_data",
    "tune_baselines",
}


class Plan:
    """The jobs of one config. Building it validates the whole config.

    Parameters
    ----------
    overrides
        What `--configfile` and `--config` give.
    local_file
        A config file that applies over the project's, if it exists.

    Attributes
    ----------
    published : dict
        The job output of which each fixed path, such as `tables/table1.csv`, is a copy.
    targets : dict
        The published paths of each name that can be requested.

    Raises
    ------
    InputError
        If the config is invalid, or a file that it names is missing.
    """

    def __init__(
        self, overrides: Mapping[str, Any], local_file: Path | None = Path("config.yaml")
    ) -> None:
        self.config = config = load_config(PROJECT_DIRECTORY, overrides, local_file)
        self.results = Path(config.results).expanduser()
        if self.results.resolve().parts[-2:] == ("results", "reference"):
            raise InputError("results/reference is never overwritten. Choose another `results`.")
        table_names = [*config.tables, *config.views.tables]
        for name in RESERVED_NAMES.intersection([*table_names, *config.figures]):
            raise InputError(f"A table or figure cannot be named {name!r}, which is a rule's name.")
        hasher = DataHasher(self.results / "runs" / "data-hashes.json")
        self.sources = DataSources(config.data, hasher)
        self.symmetry = SymmetryPlanner(config, self.sources)
        self.views = ViewPlanner(config, self.sources, self.results)
        self.stand_ins = self.symmetry.stand_ins | self.views.stand_ins
        if "skeletons" not in self.sources.files:
            self.stand_ins["skeletons"] = STAND_IN
        self.published: dict[str, Output] = {}
        self.targets: dict[str, list[str]] = defaultdict(list)

        self.tables = {
            name: plan_table(self.symmetry, name, self.results) for name in config.tables
        }
        self.tables |= {
            name: self.views.plan_table(name, is_partial=config.partial_tables)
            for name in config.views.tables
        }
        self.figures = {n: plan_figure(self.symmetry, n, self.tables) for n in config.figures}
        self.figures |= {name: self.views.plan_figure(name) for name in config.views.figures}
        self.figures["skeletons"] = plan_skeleton_figure(self.symmetry, self.sources)
        self._publish_results()
        self._publish_report()
        self._define_target_sets()
        self.jobs = collect_jobs(self.published.values())
        hasher.save_cache()

    def get_job(self, key: str) -> Job:
        """Return the job whose directory name ends in `key`.

        Raises
        ------
        InputError
            If the current settings, data and code give no such job.
        """
        if key not in self.jobs:
            raise InputError(f"No job has the hash {key} with the current settings, data and code.")
        return self.jobs[key]

    def remove_orphan_marker(self, job: Job) -> None:
        """Make a training job run again if one of its files was deleted."""
        if not job.has_outputs(self.results):
            (self.results / job.directory / COMPLETION_MARKER).unlink(missing_ok=True)

    def list_publish_inputs(self, path: str) -> list[Path]:
        """Return the file to copy to the published `path`, and a trigger if `path` differs from it.

        Snakemake reruns a job whose output exists only if an input is newer. The source may be
        older or absent, so the trigger is an empty file that is just newer than `path`.
        """
        source, copy = self.results / self.published[path].path, self.results / path
        if not copy.exists() or (source.exists() and filecmp.cmp(source, copy, shallow=False)):
            return [source]
        trigger = Path(self._trigger_directory.name, f"outdated-{path.replace('/', '-')}")
        trigger.touch()
        os.utime(trigger, ns=(copy.stat().st_mtime_ns + 1_000_000,) * 2)
        return [source, trigger]

    def list_unused_directories(self) -> list[Path]:
        """Return the directories of this preset's jobs that are not in this plan."""
        used = {self.results / job.directory for job in self.jobs.values()}
        return sorted(
            path
            for root in ("runs", "views")
            for path in (self.results / root / self.config.preset).rglob("*-*/")
            if JOB_DIRECTORY_PATTERN.fullmatch(path.name) and path not in used
        )

    @cached_property
    def _trigger_directory(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="lieflow-")

    def _publish_results(self) -> None:
        for name, job in self.tables.items():
            self._publish_table(name, job, f"tables/{name}")
        for name, (job, _) in self.figures.items():
            self._publish_output(name, job["png_file"], f"figures/{name}.png")
            self._publish_output(name, job["pdf_file"], f"figures/{name}.pdf")
            self._publish_output(name, job["notebook_file"], f"notebooks/{name}.ipynb")
        self._publish_output(
            "figures", plan_animation(self.symmetry)["gif_file"], "figures/flow.gif"
        )
        for name in self.config.own_data:
            discovery, table = plan_custom_data(self.symmetry, self.sources, name)
            for output, file in discovery.step.outputs.items():
                self._publish_output("own_data", discovery[output], f"own_data/{name}/{file}")
            if table:
                self._publish_table("own_data", table, f"own_data/{name}/methods")
        tuning = plan_tuning(self.symmetry)
        for output, file in tuning.step.outputs.items():
            self._publish_output("tune_baselines", tuning[output], f"tuning/{file}")

    def _publish_report(self) -> None:
        preset_label = format_preset_label(self.config)
        measurements = plan_measurements(self.symmetry, preset_label)
        self._publish_output("report", measurements["csv_file"], "tables/claims-measurements.csv")
        names = [*list_symmetry_tables(self.config), *self.config.views.tables]
        tables = {name: self.tables[name] for name in names}
        claims = plan_claims(self.symmetry, tables, measurements, preset_label, self.results)
        self._publish_table("claims", claims, "tables/claims")
        report = plan_report(self.symmetry, self.tables, self.figures, claims, preset_label)
        self._publish_output("report", report["html_file"], "report.html")

    def _define_target_sets(self) -> None:
        config, views = self.config, self.config.views
        members = {
            "tables": list_paper_names(config.tables, "table"),
            "figures": list_paper_names(config.figures, "figure"),
            "rlf": [*views.tables, *views.figures],
            "own_data": [],
            "report": ["claims", *list_symmetry_tables(config), "figures", "rlf", "skeletons"],
            "all": ["report", "own_data"],
        }
        for name, member_names in members.items():
            self.targets[name] += [path for member in member_names for path in self.targets[member]]

    def _publish_table(self, target: str, job: Job, stem: str) -> None:
        for output, suffix in (("csv_file", "csv"), ("markdown_file", "md"), ("latex_file", "tex")):
            self._publish_output(target, job[output], f"{stem}.{suffix}")

    def _publish_output(self, target: str, output: Output, path: str) -> None:
        self.published[path] = output
        self.targets[target].append(path)
