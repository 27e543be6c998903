"""Content-addressed jobs.

A job's directory name ends in a hash of its settings, its data, its code and the jobs that it
reads from. So a file in that directory cannot be stale, and no other job writes there.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from lieflow.workflow.source_hash import hash_source
from lieflow.workflow.steps import COMPLETION_MARKER, STEPS

KEY_LENGTH = 12


@dataclass(frozen=True)
class DataFile:
    """An input file or directory that no job writes, and the hash of its contents."""

    path: Path
    content_hash: str
    is_shallow: bool = False


@dataclass(frozen=True)
class Output:
    """One file that a job writes."""

    job: Job
    name: str

    @property
    def path(self) -> str:
        """The path from the results directory."""
        return f"{self.job.directory}/{self.job.step.outputs[self.name]}"

    @property
    def declared_path(self) -> str:
        """The path by which the workflow engine knows that this file exists."""
        if self.job.step.is_protected:
            return f"{self.job.directory}/{COMPLETION_MARKER}"
        return self.path


class Job:
    """One call of a step.

    Parameters
    ----------
    rule
        A key of `STEPS`.
    prefix
        The readable part of the job's directory, from the results directory.
    arguments
        The step's keywords: JSON values, settings, `Output`s and `DataFile`s, at any depth. The
        step receives the last two as paths.
    code
        Source that the step loads by name, which its imports do not show.
    after
        Outputs to wait for, which do not affect the result.
    variant
        Anything else that changes the result, as a JSON value.
    """

    def __init__(
        self,
        rule: str,
        prefix: str,
        arguments: Mapping[str, Any],
        code: Iterable[str] = (),
        after: Iterable[Output] = (),
        variant: object = None,
    ) -> None:
        self.rule, self.step, self.arguments = rule, STEPS[rule], arguments
        self.code = tuple(code)
        self.source = hash_source((self.step.function, *self.code), self.step.makes_plots)
        self.inputs: list[Output] = list(after)
        self.data_files: list[DataFile] = []
        identity = [rule, prefix, self.source.syntax_hash, arguments, variant]
        encoded = json.dumps(identity, sort_keys=True, default=self._identify_value)
        self.key = hashlib.sha256(encoded.encode()).hexdigest()[:KEY_LENGTH]
        self.directory = f"{prefix}/{rule}-{self.key}"

    def __getitem__(self, name: str) -> Output:
        return Output(self, name)

    def has_outputs(self, results: Path) -> bool:
        """Return whether all of this job's files exist under `results`."""
        return all((results / self[name].path).exists() for name in self.step.outputs)

    def needs_training(self, results: Path) -> bool:
        """Return whether this job, or one that it depends on, is an unfinished training job."""
        jobs = [self, *collect_jobs(self.inputs).values()]
        return not all(job.has_outputs(results) for job in jobs if job.step.is_protected)

    def resolve_arguments(self, results: Path) -> dict[str, Any]:
        """Return the arguments as JSON values, with the outputs of other jobs under `results`."""

        def encode_value(value: Output | DataFile | BaseModel) -> object:
            if isinstance(value, BaseModel):
                return value.model_dump(mode="json")
            return str(results / value.path if isinstance(value, Output) else value.path)

        resolved: dict[str, Any] = json.loads(json.dumps(self.arguments, default=encode_value))
        return resolved

    def describe_call(self, results: Path) -> dict[str, Any]:
        """Return all that `lieflow.workflow.launcher` needs to run this job, as JSON values."""
        return {
            "rule": self.rule,
            "directory": str(results / self.directory),
            "arguments": self.resolve_arguments(results),
            "source": asdict(self.source),
            "data_files": [asdict(file) | {"path": str(file.path)} for file in self.data_files],
        }

    def _identify_value(self, value: Output | DataFile | BaseModel) -> object:
        if isinstance(value, Output):
            self.inputs.append(value)
            return value.path
        if isinstance(value, DataFile):
            self.data_files.append(value)
            return value.content_hash
        return value.model_dump(mode="json")


def collect_jobs(outputs: Iterable[Output]) -> dict[str, Job]:
    """Return, by key, the jobs that write `outputs` and all that they depend on."""
    jobs, pending = {}, list(outputs)
    while pending:
        if (job := pending.pop().job).key not in jobs:
            jobs[job.key] = job
            pending += job.inputs
    return jobs
