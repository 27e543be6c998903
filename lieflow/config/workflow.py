"""The workflow's config: run options, and the tables and figures to make."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from lieflow.config.base import Count, Name, NonNegative, Number, RawConfig, Settings
from lieflow.config.datasets import ConditionSettings, DatasetSettings, TargetSettings
from lieflow.config.groups import HypothesisSettings
from lieflow.config.symmetry import MethodEntry, TimePowers
from lieflow.config.views import ViewsConfig
from lieflow.errors import get_option


def _check_unique(values: Iterable[str], description: str) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"{count} {description} are named {value!r}. Give each its own name")


class RunKeys(Settings):
    """Some of the names that identify a run."""

    dataset: str | None = None
    target: str | None = None
    condition: str | None = None
    hypothesis: Name | None = None
    method: str | None = None
    time_schedule: str | None = None


class LabeledRunKeys(RunKeys):
    """A column of a table, or a panel of a figure."""

    label: str


class RowEntry(LabeledRunKeys):
    """A row of a table."""

    paper: tuple[Number | None, ...] | None = None
    """The W1 that the paper reports in each column."""
    only: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The labels of the columns to fill. The default is all."""
    skip_presets: tuple[Name, ...] = ()
    """The presets under which the row is left out."""


class TableEntry(Settings):
    """An entry under `tables`. A cell is the run that `runs`, its column and its row name."""

    caption: str
    runs: RunKeys = Field(default_factory=RunKeys)
    columns: Annotated[tuple[LabeledRunKeys, ...], Field(min_length=1)]
    rows: Annotated[tuple[RowEntry, ...], Field(min_length=1)]
    seeds: Count | None = None
    """Overrides the config's number of seeds."""

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        labels = [column.label for column in self.columns]
        # Whitespace is collapsed on output, so it does not distinguish two labels.
        _check_unique((" ".join(label.split()) for label in labels), "columns")
        _check_unique((" ".join(row.label.split()) for row in self.rows), "rows")
        for row in self.rows:
            if row.paper is not None and len(row.paper) != len(labels):
                raise ValueError(
                    f"row {row.label!r} has {len(row.paper)} `paper` values for {len(labels)} "
                    "columns. Give one for each column, and null where there is none"
                )
            for label in row.only or ():
                get_option(dict.fromkeys(labels), label, "column")
        return self


class SweepEntry(Settings):
    """An entry under `sweeps`: the run that `runs` names, once for each value of `setting`."""

    runs: RunKeys
    setting: Annotated[str, Field(pattern=r"^\w+(\.\w+)*$")]
    """A key of a condition, or the dotted path of a method's setting."""
    values: Annotated[tuple[Any, ...], Field(min_length=1)]
    seeds: Count | None = None


class FigureEntry(Settings):
    """An entry under `figures`. A panel is the run that `runs` and its own keys name."""

    caption: str
    notebook: Name
    runs: RunKeys = Field(default_factory=RunKeys)
    panels: tuple[LabeledRunKeys, ...] = ()
    reads: tuple[Literal["shapes", "clouds", "model", "samples", "curve"], ...] = ()
    """The files of each panel's run that the notebook needs."""
    table: Name | None = None
    """A table whose CSV the notebook needs."""
    options: RawConfig = Field(default_factory=dict)


class SkeletonsEntry(Settings):
    """The figure of the headings that `method` learns from motion capture."""

    caption: str
    method: Name
    stand_in_clouds: Count


class SearchEntry(Settings):
    """A search over every combination of one choice from each line of `grid`."""

    keep: Count
    grid: tuple[Annotated[tuple[RawConfig, ...], Field(min_length=1)], ...]


class TuningConfig(Settings):
    """The `tuning` section."""

    on_runs: Annotated[tuple[RunKeys, ...], Field(min_length=1)]
    searches: dict[Name, SearchEntry | None]


class CustomDataEntry(Settings):
    """An entry under `own_data`: a user's file, and the options of `lieflow discover`."""

    file: str
    hypothesis: Annotated[str, Field(pattern=r"^(O3|GL\d+|SO\d+(_\d+)?)$")]
    label_kind: Literal["scalar", "vector", "tensor"] = "scalar"
    unordered: bool = False
    methods: Annotated[tuple[Name, ...], Field(min_length=1)] = (
        "lieflow",
        "liegan",
        "sgm",
        "align",
        "uniform",
        "identity",
    )
    array: str | None = None
    cloud: str | None = None
    columns: tuple[str, ...] = ()
    label: str | None = None
    types: str | None = None
    assembly: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    @property
    def has_methods(self) -> bool:
        """Whether `methods` run. They learn from unlabelled clouds in 2D or 3D."""
        return self.label is None and self.hypothesis in ("SO2", "SO3", "O3", "GL2")

    @model_validator(mode="after")
    def _check_label_options(self) -> Self:
        if self.label is None and self.label_kind != "scalar":
            raise ValueError(f"`label_kind` is {self.label_kind}, but there is no `label`")
        if "methods" in self.model_fields_set and not self.has_methods:
            cause = f"`label: {self.label}`" if self.label else f"`hypothesis: {self.hypothesis}`"
            raise ValueError(
                f"`methods` need unlabelled clouds in 2D or 3D, so they do not apply with {cause}"
            )
        return self

    def dump_reader_options(self) -> RawConfig:
        """Return the keywords of `read_clouds`."""
        excluded = {"file", "hypothesis", "label_kind", "unordered", "methods"}
        return self.model_dump(mode="json", exclude=excluded)

    @field_validator("cloud", "label", "types", "assembly", "sheet", mode="before")
    @classmethod
    def _convert_number_to_name(cls, name: Any) -> Any:
        return str(name) if type(name) is int else name

    @field_validator("columns", mode="before")
    @classmethod
    def _split_columns(cls, columns: Any) -> Any:
        return columns.split() if isinstance(columns, str) else columns

    @field_validator("methods")
    @classmethod
    def _check_methods(cls, methods: tuple[str, ...]) -> tuple[str, ...]:
        _check_unique(methods, "methods")
        return methods


Url = Annotated[str, Field(pattern=r"^https?://")]


class DownloadEntry(Settings):
    """An entry under `downloads`."""

    url: Url
    mirrors: tuple[Url, ...] = ()  # tried in order if `url` fails
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    unpack: bool = False


class WorkflowConfig(Settings):
    """The whole config, with its preset applied. docs/configuration.md describes each key."""

    preset: Name
    seeds: Count
    data: str | None
    results: str
    device: Literal["auto", "cpu", "cuda"]
    compile: bool
    cuda_graph: bool
    checkpoint_seconds: NonNegative
    partial_tables: bool
    samples: Count
    block: Count
    downloads: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], DownloadEntry | None]
    hypotheses: dict[Name, HypothesisSettings]
    targets: dict[Name, TargetSettings]
    datasets: dict[Name, DatasetSettings]
    conditions: dict[Name, ConditionSettings]
    time_schedules: dict[Name, TimePowers]
    methods: dict[Name, MethodEntry]
    tuning: TuningConfig
    tables: dict[Name, TableEntry]
    sweeps: dict[Name, SweepEntry]
    figures: dict[Name, FigureEntry]
    skeletons: SkeletonsEntry
    views: ViewsConfig
    own_data: dict[Name, CustomDataEntry]

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for dataset in self.datasets.values():
            if dataset.stand_in:
                get_option(self.datasets, dataset.stand_in, "data set")
        for method in self.methods.values():
            for name in method.per_dataset:
                get_option(self.datasets | self.own_data, name, "data set")
        for figure in self.figures.values():
            if figure.table:
                get_option(self.tables, figure.table, "table")
        _check_unique([*self.tables, *self.sweeps, *self.views.tables, "claims"], "tables")
        _check_unique([*self.figures, *self.views.figures, "skeletons"], "figures")
        return self
