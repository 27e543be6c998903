"""Typed settings of view synthesis: its models, its data sets and the config's `views` section.

Field names are config keys and are stored in checkpoints, so they keep their spelling.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from lieflow.config.base import (
    Count,
    Integer,
    Name,
    NonNegative,
    NonNegativeInteger,
    Number,
    Positive,
    RawConfig,
    Settings,
    merge_config,
    parse_settings,
)
from lieflow.config.training import OptimiserSettings
from lieflow.errors import InputError, get_option


class StageSettings(OptimiserSettings):
    """One stage of training: its length, its batch size in pairs, and the optimiser's settings."""

    steps: Count
    batch: Count
    algorithm: Literal["adamw", "soap"] = "adamw"


class EncoderSettings(Settings):
    """Pixel patches, one stride-2 convolution for each of `channels`, then an MLP."""

    patch: Count = 1
    channels: tuple[Count, ...] = ()
    kernel: Count = 3
    hidden: tuple[Count, ...] = ()
    shortcut: bool = False
    autocast: bool = True  # use bfloat16 where the device has it


class DecoderSettings(Settings):
    """An MLP, one stride-2 transposed convolution for each of `channels`, then pixel patches.

    With `masks`, those layers give that many coarse masks and colors, of `mask_size` pixels, from
    which the image is composed.
    """

    hidden: tuple[Count, ...] = ()
    channels: tuple[Count, ...] = ()
    patch: Count = 1
    shortcut: bool = False
    masks: NonNegativeInteger = 0
    mask_size: Count = 8
    layer_norm: bool = False  # of the MLP's output
    sigmoid: bool = False
    autocast: bool = True


class ViewModelSettings(Settings):
    """The base class of every view-synthesis model's settings."""

    training: StageSettings


class _PixelLossSettings(ViewModelSettings):
    log_loss: bool = False  # minimize the logarithm of each image's squared error


class LGASettings(_PixelLossSettings):
    copies: Count  # multiplicity of the representation
    encoder: EncoderSettings
    decoder: DecoderSettings


class NFTSettings(LGASettings):
    degree: Count
    latent_weight: NonNegative
    relative_latent_loss: bool
    input_noise: NonNegative


class RLFSettings(ViewModelSettings):
    base: NFTSettings
    parameters: Count  # approximate parameter count of the vector field
    blocks: Count
    euler_steps: Count
    fine_tuning: StageSettings


class GIAESettings(_PixelLossSettings):
    code: Count  # latent size
    turns_per_quarter: Count  # rotated copies per quadrant
    encoder: EncoderSettings
    decoder: DecoderSettings


class SpatialVAESettings(ViewModelSettings):
    code: Count  # latent size
    encoder: EncoderSettings
    width: Count
    depth: Count
    pixels: Count  # sampled from each image in each step
    coordinate_scale: Positive
    kl_weight: NonNegative


class ENRSettings(_PixelLossSettings):
    channels: Annotated[tuple[Count, ...], Field(min_length=1)]
    features: Count
    blocks_2d: NonNegativeInteger
    blocks_3d: NonNegativeInteger
    squared_loss: bool


SETTINGS_CLASSES: dict[str, type[ViewModelSettings]] = {
    "nft": NFTSettings,
    "rlf": RLFSettings,
    "regression": RLFSettings,
    "lga": LGASettings,
    "giae": GIAESettings,
    "spatialvae": SpatialVAESettings,
    "enr": ENRSettings,
}
"""A kind that is not listed declares its settings class in its own module."""


BASELINE_DIRECTORY = Path(__file__).parents[1] / "views" / "baselines"


def get_view_module(kind: str) -> str:
    """Return the name of the module whose `METHOD` implements `kind`, without importing it.

    Raises
    ------
    InputError
        If `kind` is neither `nft`, `rlf` nor the name of a file in `lieflow/views/baselines/`.
    """
    modules = {name: f"lieflow.views.{name}" for name in ("nft", "rlf")}
    for path in sorted(BASELINE_DIRECTORY.glob("[!_.]*.py")):
        modules[path.stem] = f"lieflow.views.baselines.{path.stem}"
    return get_option(modules, kind, "view-synthesis kind")


class DatasetDefaults(Settings):
    """The settings that `every_dataset` gives to each data set."""

    size: Annotated[Integer, Field(ge=12)]  # in pixels; the SSIM window must fit
    unseen_share: Annotated[Number, Field(gt=0, lt=1)]  # fraction of the objects held out
    test_pairs: Annotated[Integer, Field(ge=2)]


class _Dataset(DatasetDefaults):
    label: str = ""
    stand_in: Name | None = None  # the fallback data set, if this one's files are absent
    inbetweens: NonNegativeInteger = 0  # views interpolated between adjacent training views
    opt_in: bool = False  # if so, only a table that names this data set shows it
    check_poses: bool = True

    def dump_content_settings(self) -> RawConfig:
        """Return the settings that determine the images, as JSON values."""
        return self.model_dump(mode="json", exclude={"label", "stand_in", "opt_in"})


class ArchiveDataset(_Dataset):
    source: Literal["mnist", "coil20", "smallnorb", "modelnet10_so3"]


class SubsetDataset(_Dataset):
    source: Literal["glyphs", "abo", "complex_brdfs"]
    objects: Annotated[Integer, Field(ge=2)]


class CustomDataset(_Dataset):
    source: Literal["own"]
    csv: str


class _RenderedDataset(_Dataset):
    per_class: Count
    scene: Literal["upright", "tumbling", "moving_light", "shiny"]
    views: Annotated[Integer, Field(ge=7)]  # per object, so that two are held out


class FurnitureDataset(_RenderedDataset):
    source: Literal["furniture"]


class ModelNetDataset(_RenderedDataset):
    source: Literal["modelnet10"]
    unseen_per_class: Count
    stretched_copies: NonNegativeInteger = 0  # of each training mesh, for training only


ViewDatasetSettings = Annotated[
    ArchiveDataset | SubsetDataset | CustomDataset | FurnitureDataset | ModelNetDataset,
    Field(discriminator="source"),
]


class _DatasetParser(Settings):
    dataset: ViewDatasetSettings


def parse_dataset_settings(values: Mapping[str, Any]) -> ViewDatasetSettings:
    """Return the typed settings of which `values` is the `dump_content_settings()`."""
    return parse_settings(_DatasetParser, {"dataset": values}).dataset


class ViewMethodEntry(Settings):
    """One entry of `views.methods`.

    Attributes
    ----------
    label
        The name in tables and figures. The default is the entry's name.
    kind
        The model. The default is the kind of `like`, or else the entry's name.
    like
        The method whose kind, base and settings this one inherits.
    base
        The method whose trained weights this one starts from.
    steps_like
        The method whose total step count is the default of `training.steps`.
    settings, per_dataset
        The model's settings, and overrides of them by data set name.
    """

    label: str | None = None
    kind: Name | None = None
    like: Name | None = None
    base: Name | None = None
    steps_like: Name | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    per_dataset: dict[Name, dict[str, Any]] = Field(default_factory=dict)


BUILT_IN_METHODS: dict[str, RawConfig] = {
    "nft": {"label": "Base (NFT)"},
    "rlf": {"label": "RLF", "base": "nft"},
    "rlf_small": {"label": "RLF, small flow", "like": "rlf"},
    "nft_longer": {
        "label": "Control: base trained longer",
        "like": "nft",
        "base": "nft",
        "steps_like": "rlf",
    },
    "regression": {"label": "Control: regression", "kind": "regression", "like": "rlf"},
    "spatialvae": {"label": "SpatialVAE"},
    "giae": {"label": "GIAE"},
    "lga": {"label": "LGA"},
    "enr": {"label": "ENR"},
}
"""What each documented method name means. The config's entries are merged over these."""


@dataclass(frozen=True)
class ResolvedViewMethod:
    """A method on one data set."""

    kind: str
    settings: RawConfig  # complete, as JSON values
    base: str | None  # the method whose trained model this one continues


class ViewTableEntry(Settings):
    caption: str
    methods: Annotated[tuple[Name, ...], Field(min_length=1)]
    datasets: tuple[Name, ...] = ()  # empty means all that are not `opt_in`
    first_at_hand: bool = False  # show only the first available data set
    latents: bool = False

    @field_validator("methods")
    @classmethod
    def _check_method_names(cls, methods: tuple[str, ...]) -> tuple[str, ...]:
        if duplicates := [name for name in methods if methods.count(name) > 1]:
            raise ValueError(f"{duplicates[0]!r} is listed more than once")
        if reserved := {"mean_image", "copy_source"} & set(methods):
            raise ValueError(f"{reserved.pop()!r} is a row of every table, and cannot be listed")
        return methods


class ViewFigureEntry(Settings):
    caption: str
    table: Name


class ViewsConfig(Settings):
    """The `views` section. Validation checks every reference and every method's settings."""

    every_dataset: DatasetDefaults
    lpips_pairs: Count  # LPIPS is computed on this many of the test pairs
    datasets: dict[Name, ViewDatasetSettings]
    methods: dict[Name, ViewMethodEntry]
    tables: dict[Name, ViewTableEntry]
    figures: dict[Literal["rlf_misalignment", "rlf_displacement", "rlf_samples"], ViewFigureEntry]

    def resolve_dataset(self, name: str) -> ViewDatasetSettings:
        """Return the settings of data set `name`, with `every_dataset` and `label` filled in."""
        return get_option(self.datasets, name, "data set of `views`")

    def resolve_method(self, name: str, dataset: str) -> ResolvedViewMethod:
        """Return the kind, the complete settings and the base of method `name` on `dataset`.

        Raises
        ------
        InputError
            If a name is unknown, or the merged settings are invalid for the kind.
        """
        self.resolve_dataset(dataset)
        entry = self._get_method(name)
        parent = ResolvedViewMethod(name, {}, None)
        if entry.like:
            parent = self.resolve_method(entry.like, dataset)
        kind, base, settings = entry.kind or parent.kind, entry.base or parent.base, parent.settings
        if entry.steps_like:
            other = self.resolve_method(entry.steps_like, dataset).settings
            steps = sum(other[key]["steps"] for key in ("training", "fine_tuning") if key in other)
            settings = merge_config(settings, {"training": {"steps": steps}})
        settings = merge_config(settings, entry.settings)
        settings = merge_config(settings, entry.per_dataset.get(dataset, {}))
        if SETTINGS_CLASSES.get(kind) is RLFSettings:
            resolved_base = self.resolve_method(base, dataset) if base else None
            if resolved_base is None or resolved_base.kind != "nft":
                raise InputError(f"methods.{name}.base must name a method of kind nft, not {base}.")
            settings |= {"base": resolved_base.settings}
        location = f"methods.{name}.settings"
        return ResolvedViewMethod(kind, _complete_settings(kind, settings, location), base)

    def get_method_label(self, name: str) -> str:
        """Return the name of method `name` in tables and figures."""
        return self._get_method(name).label or name

    def list_table_datasets(self, table: str, available: Collection[str]) -> list[str]:
        """Return the data sets of `table`, given the names of those whose files are `available`.

        A stand-in follows the data set that it replaces, and is listed only if that is absent.
        """
        entry = get_option(self.tables, table, "table of `views`")
        excluded = {dataset.stand_in for dataset in self.datasets.values()}
        excluded |= {name for name, dataset in self.datasets.items() if dataset.opt_in}
        names = []
        for name in entry.datasets or [name for name in self.datasets if name not in excluded]:
            stand_in = self.datasets[name].stand_in
            names += [name, stand_in] if stand_in and name not in available else [name]
        names = list(dict.fromkeys(names))
        if entry.first_at_hand:
            return [name for name in names if name in available][:1] or names
        return names

    def _get_method(self, name: str) -> ViewMethodEntry:
        return get_option(self.methods, name, "method of `views`")

    @model_validator(mode="before")
    @classmethod
    def _merge_defaults(cls, values: Any) -> Any:
        match values:
            case {"every_dataset": {**shared}, "datasets": {**datasets}, "methods": {**methods}}:
                for name, dataset in datasets.items():
                    if isinstance(dataset, Mapping):
                        if "source" not in dataset:
                            raise ValueError(f"datasets.{name} needs the key 'source'")
                        datasets[name] = {"label": name, **shared, **dataset}
                for name, built_in in BUILT_IN_METHODS.items():
                    if isinstance(method := methods.get(name, {}), Mapping):
                        methods[name] = {**built_in, **method}
                return {**values, "datasets": datasets, "methods": methods}
        return values

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for dataset in self.datasets.values():
            if dataset.stand_in:
                self.resolve_dataset(dataset.stand_in)
        for figure in self.figures.values():
            get_option(self.tables, figure.table, "table of `views`")
        for name, table in self.tables.items():
            for dataset_name in table.datasets:
                self.resolve_dataset(dataset_name)
            labels = [self.get_method_label(method) for method in table.methods]
            if len(set(labels)) < len(labels):
                raise ValueError(f"the methods of tables.{name} need distinct labels, not {labels}")
        for name in self.methods:
            self._check_acyclic((name,))
        overridden = [name for method in self.methods.values() for name in method.per_dataset]
        # Data sets that no method overrides all resolve alike, so one of them is enough.
        others = [name for name in self.datasets if name not in overridden]
        for dataset_name in dict.fromkeys([*others[:1], *overridden]):
            self.resolve_dataset(dataset_name)
            for name in self.methods:
                try:
                    self.resolve_method(name, dataset_name)
                except InputError as error:
                    reason = str(error).removeprefix("Invalid setting at ")
                    raise ValueError(f"for data set {dataset_name}, {reason}") from error
        return self

    def _check_acyclic(self, path: tuple[str, ...]) -> None:
        entry = self._get_method(path[-1])
        for name in filter(None, (entry.like, entry.base, entry.steps_like)):
            if name in path:
                raise ValueError(f"methods refer to each other: {' -> '.join((*path, name))}")
            self._check_acyclic((*path, name))


def _complete_settings(kind: str, settings: RawConfig, location: str) -> RawConfig:
    if kind in SETTINGS_CLASSES:
        return parse_settings(SETTINGS_CLASSES[kind], settings, location).model_dump(mode="json")
    get_view_module(kind)
    # The other keys are validated when the model is built, since its module imports torch.
    common = {key: value for key, value in settings.items() if key == "training"}
    return settings | parse_settings(ViewModelSettings, common, location).model_dump(mode="json")
