"""The jobs of view synthesis: image data, models, scores, tables and figures."""

from functools import cache, cached_property
from pathlib import Path

from lieflow.config.views import CustomDataset, get_view_module
from lieflow.config.workflow import WorkflowConfig
from lieflow.errors import get_option
from lieflow.workflow.figures import plan_notebook
from lieflow.workflow.jobs import DataFile, Job, Output
from lieflow.workflow.paths import PUBLISHED_VIEWS_PATH
from lieflow.workflow.sources import DataSources

PROCEDURAL_SOURCES = ("glyphs", "furniture")
QUICK_SOURCES = ("mnist", "coil20", "own")  # these are read in seconds


class ViewPlanner:
    """Makes the jobs of the config's `views` section."""

    def __init__(self, config: WorkflowConfig, sources: DataSources, results: Path) -> None:
        self.results = results
        self.config, self.preset, self.seeds = config.views, config.preset, range(config.seeds)
        self.files: dict[str, list[DataFile]] = {}  # by data set, if it is available
        for name, dataset in self.config.datasets.items():
            if isinstance(dataset, CustomDataset):
                self.files[name] = _hash_image_list(sources, dataset.csv, name)
            elif dataset.source in (*sources.files, *PROCEDURAL_SOURCES):
                self.files[name] = sources.files.get(dataset.source, [])
        self.lpips_files = sources.files.get("vgg16", [])
        self.stand_ins = {
            name: dataset.stand_in
            for name, dataset in self.config.datasets.items()
            if dataset.stand_in and name not in self.files
        }
        for method_name in ("plan_split", "plan_training", "plan_table"):
            setattr(self, method_name, cache(getattr(self, method_name)))

    def plan_split(self, dataset: str) -> Job:
        """Return the job that reads or renders a data set, and splits it."""
        settings = self.config.datasets[dataset].dump_content_settings()
        arguments = {"settings": settings, "files": self.files[dataset]}
        if "csv" in settings:  # the list's contents identify the data, and its path does not
            settings["csv"] = self.files[dataset][0]
        return Job("view_data", f"views/{self.preset}/{dataset}", arguments)

    def plan_training(self, dataset: str, method: str, seed: int) -> Job:
        """Return the job that trains `method`, from its base's model if it has one."""
        resolved = self.config.resolve_method(method, dataset)
        base = self.plan_training(dataset, resolved.base, seed) if resolved.base else None
        arguments = {
            "split_file": self.plan_split(dataset)["split_file"],
            "base_file": base and base["model_file"],
            "kind": resolved.kind,
            "settings": resolved.settings,
            "seed": seed,
        }
        code = [get_view_module(resolved.kind), *(base.code if base else ())]
        prefix = f"views/{self.preset}/{dataset}/seed{seed}/{method}"
        return Job("train_views", prefix, arguments, code, self._prevalidated)

    def plan_table(self, name: str, *, is_partial: bool) -> Job:
        """Return the job that writes table `name`. If `is_partial`, it needs no training."""
        table, datasets = self.config.tables[name], self._list_datasets(name)
        arguments = {
            "caption": self._format_caption(table.caption, datasets),
            "labels": [(dataset, self.config.datasets[dataset].label) for dataset in datasets],
            "methods": [(m, self.config.get_method_label(m)) for m in table.methods],
            "latents": table.latents,
            "preset": self.preset,
            "scores": [
                (dataset, seed, self._plan_scores(name, dataset, seed, is_partial))
                for dataset in datasets
                for seed in self.seeds
                if dataset in self.files
            ],
        }
        code = [str(PUBLISHED_VIEWS_PATH)]
        return Job("view_table", f"views/{self.preset}/tables/{name}", arguments, code)

    def plan_figure(self, name: str) -> tuple[Job, str]:
        """Return the job that plots figure `name` from its table's first seed, and its caption."""
        figure = get_option(
            {str(key): entry for key, entry in self.config.figures.items()}, name, "figure"
        )
        datasets = [d for d in self._list_datasets(figure.table) if d in self.files]
        description = {
            "table": self.plan_table(figure.table, is_partial=False)["csv_file"],
            "labels": [(dataset, self.config.datasets[dataset].label) for dataset in datasets],
            # The table names the predictions, which lie beside these.
            "scores": [self._plan_scores(figure.table, d, 0, is_partial=False) for d in datasets],
        }
        job = plan_notebook(f"views/{self.preset}", name, name, description)
        return job, self._format_caption(figure.caption, datasets)

    def _plan_scores(self, table: str, dataset: str, seed: int, is_partial: bool) -> Output | None:
        """Return the file of scores, or None if `is_partial` and no model is finished.

        One job scores all of a table's methods, since starting a job takes longer than one.
        """
        methods = self.config.tables[table].methods
        trainings = {method: self.plan_training(dataset, method, seed) for method in methods}
        if is_partial:
            trainings = {
                m: job for m, job in trainings.items() if not job.needs_training(self.results)
            }
        if not trainings:
            return None
        arguments = {
            "split_file": self.plan_split(dataset)["split_file"],
            "models": [(method, job["model_file"]) for method, job in trainings.items()],
            "lpips_files": self.lpips_files,
            "lpips_pair_count": self.config.lpips_pairs,
        }
        code = sorted({module for job in trainings.values() for module in job.code})
        prefix = f"views/{self.preset}/{dataset}/seed{seed}/{table}"
        return Job("score_views", prefix, arguments, code)["scores_file"]

    @cached_property
    def _prevalidated(self) -> list[Output]:
        """All training waits for these, so that a bad image stops a run before time is spent."""
        used = {name for table in self.config.tables for name in self._list_datasets(table)}
        return [
            self.plan_split(name)["split_file"]
            for name in sorted(used & set(self.files))
            if self.config.datasets[name].source in QUICK_SOURCES
        ]

    def _list_datasets(self, table: str) -> list[str]:
        return self.config.list_table_datasets(table, self.files)

    def _format_caption(self, text: str, datasets: list[str]) -> str:
        notes = [
            f"{self.config.datasets[name].label} was not found: "
            f"{stand_in} is a procedural stand-in."
            for name, stand_in in self.stand_ins.items()
            if stand_in in datasets
        ]
        return " ".join([text, *notes, f"Preset: {self.preset}."])


def _hash_image_list(sources: DataSources, csv: str, dataset: str) -> list[DataFile]:
    """Return the list, then each image that it names."""
    from lieflow.data.images.datasets.custom import read_listing  # slow to import

    key = f"views.datasets.{dataset}.csv"
    listing = sources.hash_custom_file(csv, key)
    images = read_listing(listing.path).images
    return [listing, *(sources.hash_custom_file(image, key) for image in images)]
