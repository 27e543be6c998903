"""The jobs of a symmetry run: shapes, clouds, model, samples and scores."""

import json
from dataclasses import dataclass, replace
from functools import cache

from lieflow.config.datasets import ConditionSettings, ShapeSettings
from lieflow.config.groups import Hypothesis, HypothesisSettings
from lieflow.config.symmetry import (
    BUILTIN_NETWORKS,
    ResolvedMethod,
    get_method_module,
    resolve_method,
)
from lieflow.config.workflow import RunKeys, WorkflowConfig
from lieflow.errors import InputError, get_option
from lieflow.groups.algebra import BUILTIN_NAME_PATTERN, BUILTIN_NAMES, parse_hypothesis
from lieflow.groups.generators import check_target
from lieflow.workflow.jobs import Job, Output
from lieflow.workflow.sources import DataSources


@dataclass(frozen=True)
class Run:
    """The names that identify one method's run on one data set."""

    dataset: str
    target: str
    condition: str = "clean"
    hypothesis: str = "SO3"
    method: str = "lieflow"
    time_schedule: str = "default"
    seed: int = 0


def list_method_modules(method: ResolvedMethod) -> list[str]:
    """Return the modules that the registries load by name for `method`."""
    modules = [get_method_module(method.kind)]
    if method.kind == "best_of":
        for settings in method.settings["candidates"]:
            modules += list_method_modules(ResolvedMethod(method.settings["kind"], settings))
    network = method.settings.get("network")
    if isinstance(network, dict) and network.get("kind") not in (None, *BUILTIN_NETWORKS):
        modules.append(f"lieflow.networks.{network['kind']}")
    return list(dict.fromkeys(modules))


class SymmetryPlanner:
    """Makes the jobs of each run. Equal runs get the same job."""

    def __init__(self, config: WorkflowConfig, sources: DataSources) -> None:
        self.config, self.directory = config, f"runs/{config.preset}"
        self.modelnet = sources.files.get("modelnet10", [None])[0]
        mesh_datasets = {n: d for n, d in config.datasets.items() if d.source == "modelnet"}
        self.stand_ins = {
            name: dataset.stand_in
            for name, dataset in mesh_datasets.items()
            if dataset.stand_in and not self.modelnet
        }
        # A table of many seeds asks for each of these thousands of times.
        for name in (
            "resolve_method",
            "_parse_hypothesis",
            "plan_shapes",
            "_plan_clouds",
            "plan_training",
            "plan_floor",
        ):
            setattr(self, name, cache(getattr(self, name)))
        # All training waits for these, so that a damaged mesh stops a run before time is spent.
        self.prevalidated = [
            self.plan_shapes(name)["shapes_file"] for name in mesh_datasets if self.modelnet
        ]
        for name in config.hypotheses:
            if BUILTIN_NAME_PATTERN.fullmatch(name):
                raise InputError(f"Invalid setting at hypotheses: {name!r} is a built-in name.")
            self._parse_hypothesis(name)
        for name, target in config.targets.items():
            check_target(target, f"targets.{name}")
        for name, entry in config.methods.items():
            for dataset in (None, *entry.per_dataset):
                self.resolve_method(name, dataset)

    def create_run(self, *parts: RunKeys, seed: int = 0) -> Run:
        """Return the run that `parts` name together. A later part takes precedence.

        Raises
        ------
        InputError
            If a name is missing or unknown, or the dimensions of the names disagree.
        """
        keys = {
            key: value
            for part in parts
            for key in RunKeys.model_fields
            if (value := getattr(part, key)) is not None
        }
        if missing := sorted({"dataset", "target"} - set(keys)):
            raise InputError(f"The run {keys} needs the key {' and '.join(missing)}.")
        keys["dataset"] = self.stand_ins.get(keys["dataset"], keys["dataset"])
        run = Run(**keys, seed=seed)
        self._check_run(run)
        method = self.resolve_method(run.method, run.dataset, hypothesis=run.hypothesis)
        settings = method.settings["candidates"][0] if method.kind == "best_of" else method.settings
        # A method without a time schedule has one run for all of them.
        return run if "time_powers" in settings else replace(run, time_schedule="default")

    def resolve_method(
        self,
        name: str,
        dataset: str | None,
        time_schedule: str = "default",
        hypothesis: str = "SO3",
    ) -> ResolvedMethod:
        """Return all that the method is told besides the clouds. The target is no part of it."""
        overrides = {}
        if time_schedule != "default":
            overrides["time_powers"] = self.config.time_schedules[time_schedule]
        return resolve_method(self.config.methods, name, dataset, overrides, hypothesis)

    def resolve_hypothesis(self, name: str) -> Hypothesis:
        """Return the settings of an entry under `hypotheses`, or the name of a built-in group."""
        entry = self.config.hypotheses.get(name)
        return entry.model_dump(mode="json") if entry else name

    def resolve_condition(self, run: Run) -> ConditionSettings:
        """Return the run's condition, with its number of clouds."""
        condition = self.config.conditions[run.condition]
        count = condition.clouds or self.config.datasets[run.dataset].clouds
        return condition.model_copy(update={"clouds": count})

    def get_model_name(self, method: str) -> str:
        """Return the entry whose trained model `method` samples from."""
        parent = self.config.methods[method].model
        return self.get_model_name(parent) if parent else method

    def format_caption(self, text: str, datasets: set[str]) -> str:
        """Fill in `{dataset}`, and name any stand-in and the preset."""
        names = sorted(name.replace("modelnet10", "ModelNet10") for name in datasets)
        text = text.replace("{dataset}", " and ".join(names))
        if stand_ins := sorted(datasets & set(self.stand_ins.values())):
            text += f" ModelNet10 was not found: {', '.join(stand_ins)} is a procedural stand-in."
        return f"{text} Preset: {self.config.preset}."

    def plan_shapes(self, dataset: str) -> Job:
        """Return the job that makes a data set's canonical shapes."""
        entry = self.config.datasets[dataset]
        arguments = {
            "settings": entry.model_dump(mode="json", include=set(ShapeSettings.model_fields)),
            "archive": self.modelnet if entry.source == "modelnet" else None,
        }
        return Job("shapes", f"{self.directory}/{dataset}", arguments)

    def plan_clouds(self, run: Run) -> Job:
        """Return the job that makes the run's training data."""
        return self._plan_clouds(Run(run.dataset, run.target, run.condition, seed=run.seed))

    def plan_training(self, run: Run) -> Job:
        """Return the job that trains the run's model."""
        return self.plan_training_on(
            self.plan_clouds(run)["clouds_file"], self._get_prefix(run), run, self.prevalidated
        )

    def plan_training_on(self, clouds: Output, prefix: str, run: Run, after: list[Output]) -> Job:
        """Return the job that trains the run's method on `clouds`, under the directory `prefix`."""
        name = self.get_model_name(run.method)
        method = self.resolve_method(name, run.dataset, run.time_schedule, run.hypothesis)
        hypothesis = self.resolve_hypothesis(run.hypothesis)
        arguments = {"clouds_file": clouds, "hypothesis": hypothesis, "seed": run.seed}
        code = list_method_modules(method)
        return Job(
            "train", f"{prefix}/{run.hypothesis}-{name}", arguments | vars(method), code, after
        )

    def plan_sampling(self, run: Run) -> Job:
        """Return the job that samples elements from the run's model."""
        return self.plan_sampling_from(self.plan_training(run), self._get_prefix(run), run)

    def plan_sampling_from(self, training: Job, prefix: str, run: Run) -> Job:
        """Return the job that samples from the model of `training`, under `prefix`."""
        arguments = {
            "model_file": training["model_file"],
            "clouds_file": training.arguments["clouds_file"],
            "sample_count": self.config.samples,
            "seed": run.seed,
            "sampler": self.config.methods[run.method].sampler,
        }
        return Job("sample", f"{prefix}/{run.hypothesis}-{run.method}", arguments, training.code)

    def plan_scoring(self, run: Run) -> Job:
        """Return the job that compares the run's samples with the target group."""
        arguments = {"samples_file": self.plan_sampling(run)["samples_file"]}
        return self._plan_comparison("score", run, arguments, ())

    def plan_curve(self, run: Run) -> Job:
        """Return the job that scores the snapshots taken during training."""
        training = self.plan_training(run)
        arguments = {
            "model_file": training["model_file"],
            "clouds_file": self.plan_clouds(run)["clouds_file"],
        }
        return self._plan_comparison("curve", run, arguments, training.code)

    def plan_floor(self, target: str) -> Job:
        """Return the job that scores a perfect sampler of `target`."""
        arguments = {
            "target": self.config.targets[target],
            "sample_count": self.config.samples,
            "block": self.config.block,
        }
        return Job("floor", f"{self.directory}/floors/{target}", arguments)

    def get_run_prefix(self, run: Run) -> str:
        """Return the readable part of the directory of the run's jobs."""
        return f"{self._get_prefix(run)}/{run.hypothesis}-{run.method}"

    def _plan_comparison(
        self, rule: str, run: Run, inputs: dict[str, Output], code: tuple[str, ...]
    ) -> Job:
        target = self.config.targets[run.target]
        arguments = {"target": target, "seed": run.seed, "block": self.config.block}
        return Job(rule, self.get_run_prefix(run), arguments | inputs, code)

    def _plan_clouds(self, run: Run) -> Job:
        arguments = {
            "shapes_file": self.plan_shapes(run.dataset)["shapes_file"],
            "target": self.config.targets[run.target],
            "condition": self.resolve_condition(run),
            "seed": run.seed,
        }
        return Job("clouds", self._get_prefix(run), arguments)

    def _get_prefix(self, run: Run) -> str:
        return f"{self.directory}/{run.dataset}/{run.target}/{run.condition}/seed{run.seed}"

    def _parse_hypothesis(self, name: str) -> HypothesisSettings:
        if not BUILTIN_NAME_PATTERN.fullmatch(name):
            options = dict.fromkeys([*self.config.hypotheses, *BUILTIN_NAMES])
            get_option(options, name, "hypothesis group")
        return parse_hypothesis(self.resolve_hypothesis(name), f"hypotheses.{name}")

    def _check_run(self, run: Run) -> None:
        config = self.config
        get_option(config.conditions, run.condition, "condition")
        get_option({"default": ()} | config.time_schedules, run.time_schedule, "time schedule")
        dataset = get_option(config.datasets, run.dataset, "data set")
        target = get_option(config.targets, run.target, "target")
        hypothesis = self._parse_hypothesis(run.hypothesis)
        dimensions = {
            f"data set {run.dataset}": dataset.dimension,
            f"target {run.target}": target.dimension,
            f"hypothesis {run.hypothesis}": hypothesis.dimension,
        }
        if len(set(dimensions.values())) > 1:
            summary = ", ".join(f"{name} is {size}D" for name, size in dimensions.items())
            raise InputError(f"A run mixes dimensions: {summary}.")
        if hypothesis.affine != bool(target.centre):
            kind, advice = ("affine", "Set it") if hypothesis.affine else ("linear", "Remove it")
            raise InputError(
                f"The hypothesis {run.hypothesis} is {kind}, but targets.{run.target}.centre is "
                f"{json.dumps(target.centre)}. {advice}, or choose another hypothesis."
            )
