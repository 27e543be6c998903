"""Settings of the symmetry methods, and the resolution of a named method entry into them.

Field names are config keys and are stored in checkpoints, so they keep their spelling. A key
that a stored model lacks takes its default, which must therefore give that model's behaviour.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from lieflow.config.base import (
    Count,
    NonNegative,
    NonNegativeInteger,
    Positive,
    RawConfig,
    Settings,
    merge_config,
    parse_settings,
)
from lieflow.config.groups import HARMONIC_HYPOTHESES, Hypothesis
from lieflow.config.training import OptimiserSettings
from lieflow.errors import InputError, get_option

EvenCount = Annotated[Count, Field(multiple_of=2)]
TimePowers = Annotated[tuple[Positive, ...], Field(min_length=1)]
BUILTIN_NETWORKS = ("fourier", "mlp", "transformer")
EncoderKind = Literal["steerable", "frames", "points"]


class FourierSettings(Settings):
    """An MLP on `waves` random Fourier features whose frequencies have the deviation `scale`.

    The steerable encoder's harmonics replace the random features, so it uses neither key.
    """

    kind: Literal["fourier"] = "fourier"
    width: EvenCount = 128
    depth: Count = 3
    waves: Count = 128
    scale: Positive = 1.5


class MLPSettings(Settings):
    """The paper's MLP, with `depth` hidden layers."""

    kind: Literal["mlp"] = "mlp"
    width: EvenCount = 512
    depth: Count = 4


class TransformerSettings(Settings):
    """The paper's transformer. `clock` is the size of the time embedding."""

    kind: Literal["transformer"] = "transformer"
    width: EvenCount = 256
    depth: Count = 2
    heads: Count = 4
    clock: EvenCount = 64

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width={self.width} is not a multiple of heads={self.heads}")
        return self


class CustomNetworkSettings(BaseModel):
    """A user's module in `lieflow/networks/`. The other keys are its constructor's keywords."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    kind: str

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str) -> str:
        get_option(dict.fromkeys([*BUILTIN_NETWORKS, *list_custom_networks()]), kind, "network")
        return kind


def _get_network_tag(network: Any) -> str:
    kind = dict(network).get("kind") if isinstance(network, Mapping | BaseModel) else "fourier"
    return kind if kind in BUILTIN_NETWORKS else "custom"


NetworkSettings = Annotated[
    Annotated[FourierSettings, Tag("fourier")]
    | Annotated[MLPSettings, Tag("mlp")]
    | Annotated[TransformerSettings, Tag("transformer")]
    | Annotated[CustomNetworkSettings, Tag("custom")],
    Discriminator(_get_network_tag),
]


class SteerableSettings(Settings):
    """The learnt encoder, `encoder: steerable`."""

    max_degree: Count = 6
    """The highest degree of the harmonics, and order of a visible axis. It is doubled in 2D."""
    shells: Count = 16
    projections: Count = 16
    """Random sums of the points by index, which are informative if the points are ordered."""
    channels: Count = 2
    """Output features of each degree."""
    width: Count = 128
    point_noise: NonNegative = 0.01
    """Noise on the training points, relative to a cloud's radius. It hides rounding errors."""
    invariant_noise: NonNegative = 0.7
    """Noise on the standardised invariants in training, which limits memorisation."""
    min_z_score: NonNegative = 4
    """A feature is kept if its held-out mean exceeds this many standard errors."""
    min_signal: NonNegative = 0.003
    """It must also explain this fraction of the variance of its target."""
    max_clouds: Count = 20_000
    """Larger data sets are subsampled, for training and for pooling."""
    steps: Count = 800
    """Reduced to the method's `steps`, if that is less."""
    batch: Count = 128
    optimiser: OptimiserSettings = OptimiserSettings(learning_rate=6e-3, betas=(0.9, 0.99))


class EncoderSettings(Settings):
    """The keys of every method that has a choice of encoder."""

    encoder: EncoderKind = "steerable"
    steerable: SteerableSettings = SteerableSettings()
    feature_noise: NonNegative = 0.02
    """Noise on the steerable features that a network is trained on, to hide chance asymmetry."""
    steps: Count

    def get_steerable(self) -> SteerableSettings:
        """Return `steerable`, with no more steps than the method has."""
        return self.steerable.model_copy(update={"steps": min(self.steerable.steps, self.steps)})


class SamplerSettings(Settings):
    """Euler integration of the flow. The keys after `refine` need it or the steerable encoder."""

    steps: Count = 6
    grid: Literal["crowded", "quantiles"] = "crowded"
    """The times follow `crowding`, or are the quantiles of the training times."""
    crowding: Positive = 1
    """The exponent c of the time grid 1 - (1 - i / steps)^c. Above 1 it is denser near t = 1."""
    hops: Count = 16
    """Passes of the sampler over its own output. SO2, SO3 and O3 take one."""
    pooled: bool = False
    """Whether to condition on the mean steerable features of all clouds, not on one at a time."""
    refine: bool = False
    """Whether samples are restarted and denoised under the encoders `frames` and `points`."""
    restarts: NonNegativeInteger = 3
    """How often a pooled or refined sample is moved back along a random path and flows again."""
    denoising_steps: NonNegativeInteger = 10
    """The most fixed-point iterations that move a sample, and its cloud, to the nearest mode."""
    denoising_time: Annotated[NonNegative, Field(lt=1)] = 0.9
    """The time of those iterations. A later one is more precise, but removes less noise."""


class LieFlowSettings(EncoderSettings):
    """Flow matching on the hypothesis group."""

    network: NetworkSettings = FourierSettings()
    bag_network: FourierSettings = FourierSettings(width=64, depth=4)
    """The network for pooled sampling, which only the steerable encoder has."""
    paths: Literal["polar", "exponential"] = "polar"
    """The coordinates in which paths in GL(2)+ are straight."""
    algebra: Literal["hypothesis", "free"] = "hypothesis"
    """With `free`, the network for SO(2) predicts all four matrix entries."""
    predict: Literal["remainder", "velocity"] = "remainder"
    """The regression target: the remaining displacement (1 - t) A, or the velocity A."""
    time_powers: TimePowers = (1, 2, 8, 24)
    """Training times are an equal mixture of the densities p t^(p - 1)."""
    steps: Count = 1100
    batch: Count = 256
    batching: Literal["replacement", "epochs"] = "replacement"
    """Batches are sampled with replacement, or by shuffling the clouds once in each epoch."""
    optimiser: OptimiserSettings = OptimiserSettings(learning_rate=8e-3, betas=(0.9, 0.99))
    sampler: SamplerSettings = SamplerSettings()


class LieGANSettings(EncoderSettings):
    """LieGAN: g = exp(sum of w_i L_i), with learnt generators L and a fixed distribution of w."""

    # With LieFlow's high degrees and frequencies the generator gets no gradient.
    steerable: SteerableSettings = SteerableSettings(max_degree=2)
    network: NetworkSettings = FourierSettings(width=64, depth=3, waves=16, scale=0.5)
    generators: Count | None = None
    """The number of generators. None is the dimension of the hypothesis group."""
    algebra: Literal["free", "hypothesis"] = "free"
    """Generators are any matrices, as published, or lie in the hypothesis group's algebra."""
    law: Literal["gaussian", "uniform", "integers"] = "gaussian"
    """The distribution of w. `integers` is the published prior for discrete groups."""
    spread: Positive = 1
    """The standard deviation of `gaussian`. The other two lie in [-spread, spread)."""
    repulsion: NonNegative = 10
    """The weight of the penalty on the identity."""
    steps: Count = 1500
    batch: Count = 64
    optimiser: OptimiserSettings = OptimiserSettings(learning_rate=1e-2, betas=(0.5, 0.999))
    discriminator_optimiser: OptimiserSettings = OptimiserSettings(
        learning_rate=3e-3, rate_schedule="constant"
    )


class AugerinoSettings(EncoderSettings):
    """Augerino: a uniform distribution on a learnt box in the Lie algebra."""

    encoder: EncoderKind = "points"
    """It also selects the classification task. The built-in entry has `steerable`."""
    network: NetworkSettings = FourierSettings(width=128, depth=2, waves=2, scale=0.1)
    reward: NonNegative = 0.05
    """The weight of the regulariser that widens the box."""
    first_width: Positive = 0.5
    """The initial width of the box."""
    steps: Count = 2500
    batch: Count = 128
    optimiser: OptimiserSettings = OptimiserSettings(learning_rate=3e-3)


class SGMSettings(EncoderSettings):
    """SGM: a pose network, then a mixture of `kernels` components over its poses."""

    network: NetworkSettings = FourierSettings(width=128, depth=3, waves=4, scale=0.3)
    kernels: Count = 512
    steps: Count = 1200
    batch: Count = 128
    optimiser: OptimiserSettings = OptimiserSettings(learning_rate=1e-2)
    density_steps: Count = 1000
    density_optimiser: OptimiserSettings = OptimiserSettings(learning_rate=1e-2)


class AlignSettings(Settings):
    """Registration of `kept` clouds, then `rounds` of mean shift with the bandwidth `radius`."""

    kept: Count = 5000
    radius: Positive = 0.5
    rounds: NonNegativeInteger = 3


class EmptySettings(Settings):
    """The settings of a method that has none."""


class BestOfSettings(Settings):
    """One `kind` of method, and the complete settings of each candidate."""

    kind: str
    candidates: Annotated[tuple[RawConfig, ...], Field(min_length=1)]


SETTINGS_CLASSES: dict[str, type[Settings]] = {
    "lieflow": LieFlowSettings,
    "liegan": LieGANSettings,
    "augerino": AugerinoSettings,
    "sgm": SGMSettings,
    "align": AlignSettings,
    "uniform": EmptySettings,
    "identity": EmptySettings,
    "best_of": BestOfSettings,
}
"""By kind. A baseline that is absent here takes its settings as constructor keywords."""


class MethodEntry(Settings):
    """An entry under `methods`, with exactly one of `kind`, `like` and `model`."""

    kind: str | None = None
    """The implementation."""
    like: str | None = None
    """An entry to inherit from."""
    model: str | None = None
    """An entry whose trained model this one samples from."""
    settings: RawConfig = Field(default_factory=dict)
    per_dataset: dict[str, RawConfig] = Field(default_factory=dict)
    """Overrides of `settings`, by data set."""
    candidates: Annotated[tuple[RawConfig, ...], Field(min_length=1)] | None = None
    """Overrides of `settings`. Each is trained, and validation on held-out clouds selects one."""
    sampler: RawConfig = Field(default_factory=dict)
    """Keywords of `Method.sample`. They do not affect training."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if [self.kind, self.like, self.model].count(None) != 2:
            raise ValueError("expected exactly one of the keys `kind`, `like` and `model`")
        if self.model and (self.settings or self.per_dataset or self.candidates):
            raise ValueError(
                f"an entry with `model: {self.model}` is not trained, so it takes only `sampler`. "
                f"Use `like: {self.model}` to train with other settings"
            )
        return self


@dataclass(frozen=True)
class ResolvedMethod:
    """What is trained: a `kind`, and its complete `settings` as JSON values."""

    kind: str
    settings: RawConfig


@cache
def list_baselines() -> tuple[str, ...]:
    """Return the names of the modules in `lieflow/baselines/`, without importing them."""
    directory = Path(__file__).parents[1] / "baselines"
    return tuple(sorted(path.stem for path in directory.glob("[a-z]*.py")))


def list_custom_networks() -> list[str]:
    """Return the modules in `lieflow/networks/` that define `NETWORK`, without importing them."""
    paths = sorted((Path(__file__).parents[1] / "networks").glob("[a-z]*.py"))
    return [path.stem for path in paths if re.search(rb"(?m)^NETWORK\b", path.read_bytes())]


# A network on coordinates learns one attractor for each element, which takes more training.
_COORDINATE_FLOW: RawConfig = {
    "time_powers": [1, 8, 24],
    "steps": 2400,
    "batch": 512,
    "sampler": {"steps": 24, "crowding": 2},
}
# By kind, for the groups that have no harmonics and so no steerable encoder.
_MATRIX_GROUP_DEFAULTS: dict[str, RawConfig] = {
    "lieflow": {
        **_COORDINATE_FLOW,
        "encoder": "frames",
        "sampler": {"steps": 24, "crowding": 2, "hops": 6, "refine": True, "denoising_time": 0.95},
    },
    "liegan": {"encoder": "points"},
}
BUILTIN_METHODS: dict[str, RawConfig] = {
    **{kind: {"kind": kind} for kind in ("lieflow", *list_baselines())},
    "lieflow_pooled": {"model": "lieflow", "sampler": {"pooled": True}},
    "lieflow_aligned": {"kind": "lieflow", "settings": {"encoder": "frames", **_COORDINATE_FLOW}},
    "lieflow_one_hop": {"model": "lieflow", "sampler": {"hops": 1}},
    "lieflow_scalar": {"like": "lieflow", "settings": {"encoder": "points", "time_powers": [1]}},
    "augerino": {"kind": "augerino", "settings": {"encoder": "steerable"}},
    "liegan_aligned": {
        "like": "liegan",
        "settings": {"encoder": "frames", "algebra": "hypothesis", "repulsion": 3},
    },
    "liegan_tuned": {
        "like": "liegan",
        "settings": {"algebra": "hypothesis", "steps": 1000},
        # One candidate for each law, and a weaker repulsion. `tune_baselines` searches more.
        "candidates": [
            {"generators": 3, "law": "gaussian", "spread": 1, "repulsion": 10},
            {"generators": 3, "law": "gaussian", "spread": 1, "repulsion": 3},
            {"generators": 3, "law": "uniform", "spread": 3, "repulsion": 10},
            {"generators": 3, "law": "integers", "spread": 10, "repulsion": 10},
        ],
    },
}
"""The library's named entries, before validation. A config's `methods` is merged over them."""


def get_method_module(kind: str) -> str:
    """Return the name of the module whose `METHOD` implements `kind`.

    Raises
    ------
    InputError
        If `kind` is unknown.
    """
    modules = {"lieflow": "lieflow.flow.model", "best_of": "lieflow.tuning"}
    modules |= {name: f"lieflow.baselines.{name}" for name in list_baselines()}
    return get_option(modules, kind, "kind of method")


def resolve_method(
    entries: Mapping[str, MethodEntry],
    name: str,
    dataset: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    hypothesis: Hypothesis = "SO3",
) -> ResolvedMethod:
    """Return the kind and the complete settings of the entry `name`.

    Parameters
    ----------
    entries
        All method entries, by name.
    name
        The entry to resolve. With `model`, the result is that of the entry that it names.
    dataset
        Selects the `per_dataset` overrides.
    overrides
        Settings that are merged last, into every candidate if there are any.
    hypothesis
        Selects the defaults, which differ for a group that the steerable encoder does not support.

    Returns
    -------
    ResolvedMethod
        An entry with `candidates` has the kind `best_of`.

    Raises
    ------
    InputError
        If a name or setting is invalid, or `like` and `model` form a cycle.
    """
    ancestors = _list_ancestors(entries, name)
    kind = str(ancestors[0].kind)
    get_method_module(kind)
    _check_sampler(kind, entries[name].sampler, f"methods.{name}.sampler")
    layers = [_get_default_settings(kind)]
    if hypothesis not in HARMONIC_HYPOTHESES:
        layers.append(_MATRIX_GROUP_DEFAULTS.get(kind, {}))
    candidates = None
    for entry in ancestors:
        layers += [entry.settings, entry.per_dataset.get(dataset or "", {})]
        candidates = entry.candidates or candidates

    def build_settings(candidate: RawConfig, key: str) -> RawConfig:
        merged = reduce(merge_config, [*layers, candidate, dict(overrides or {})])
        if kind not in SETTINGS_CLASSES:
            return merged
        parsed = parse_settings(SETTINGS_CLASSES[kind], merged, f"methods.{name}.{key}")
        if hypothesis not in HARMONIC_HYPOTHESES and (
            merged.get("encoder") == "steerable" or entries[name].sampler.get("pooled")
        ):
            raise InputError(
                f"Invalid setting at methods.{name}: it uses `encoder: steerable`, which supports "
                f"only the hypotheses {', '.join(HARMONIC_HYPOTHESES)}."
            )
        return parsed.model_dump(mode="json")

    settings = build_settings({}, "settings")
    if candidates is None:
        return ResolvedMethod(kind, settings)
    completed = [build_settings(candidate, "candidates") for candidate in candidates]
    return ResolvedMethod("best_of", {"kind": kind, "candidates": completed})


def _get_default_settings(kind: str) -> RawConfig:
    if kind == "best_of" or kind not in SETTINGS_CLASSES:
        return {}
    return SETTINGS_CLASSES[kind]().model_dump(mode="json")


def _list_ancestors(entries: Mapping[str, MethodEntry], name: str) -> list[MethodEntry]:
    """Return the inheritance chain of `name`, from the entry that has a `kind` to its own."""
    names = [name]
    entry = get_option(entries, name, "method")
    while (parent := entry.like or entry.model) is not None:
        if parent in names:
            cycle = " -> ".join([*names, parent])
            raise InputError(f"The `like` and `model` keys under `methods` form a cycle: {cycle}.")
        names.append(parent)
        entry = get_option(entries, parent, "method")
    return [entries[ancestor] for ancestor in reversed(names)]


def _check_sampler(kind: str, sampler: RawConfig, location: str) -> None:
    if kind in SETTINGS_CLASSES:
        parse_settings(SamplerSettings if kind == "lieflow" else EmptySettings, sampler, location)
