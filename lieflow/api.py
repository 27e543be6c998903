"""Fitting and loading symmetry methods."""

import time
from pathlib import Path
from typing import Any

from lieflow.config.base import RawConfig, merge_config
from lieflow.config.groups import HARMONIC_HYPOTHESES, MAX_DIMENSION, Hypothesis
from lieflow.config.symmetry import BUILTIN_METHODS, MethodEntry, resolve_method
from lieflow.data.point_clouds import to_point_clouds
from lieflow.errors import InputError, get_option
from lieflow.groups.algebra import parse_hypothesis
from lieflow.groups.hypotheses import format_hypothesis
from lieflow.method import Clouds, Method
from lieflow.registry import build_method
from lieflow.training import Trainer
from lieflow.training.checkpoints import load_checkpoint
from lieflow.training.devices import select_device, use_seed

DEFAULT_METHODS = {"steerable": "lieflow_pooled", "frames": "lieflow_aligned"}  # by encoder


def fit(
    clouds: Clouds,
    hypothesis: Hypothesis | None = None,
    method: str | None = None,
    *,
    seed: int = 0,
    device: str = "auto",
    progress: bool = False,
    cuda_graph: bool = True,
    **settings: Any,
) -> Method:
    """Fit a distribution over the hypothesis group whose support is the clouds' symmetry group.

    Parameters
    ----------
    clouds
        An array of shape (cloud_count, point_count, d), a list of clouds of any lengths, or the
        result of `read_clouds`, in any unit and about any centre. In an array, an all-zero point
        is missing, unless it is zero in every cloud.
    hypothesis
        `SO<d>`, which is the default; `O3`, `SE<d>`, `SO1_3`, `GL<d>`, `GL2_L` or `GL2_M`; or a
        mapping with the keys `basis`, `affine` and `prior`. docs/groups.md describes them.
        Its dimension must be the clouds': unlike in `discover`, `SO2` takes only 2D clouds.
    method
        A key of `lieflow.config.symmetry.BUILTIN_METHODS`. No config file is read. The default is
        `lieflow_pooled`, whose samples are symmetries of the distribution of the clouds passed to
        `sample`. `lieflow` conditions each sample on one cloud, and so shows partial symmetries.
        It is the default for the groups that the steerable encoder does not support.
    seed
        Seeds the initial weights and the training. The caller's random state is not changed.
    device
        `auto`, `cpu` or `cuda`.
    progress
        Whether to show a progress bar.
    cuda_graph
        Whether to replay each training step as a CUDA graph, on a GPU.
    **settings
        Merged into the method's default settings, as in `optimiser={"learning_rate": 1e-3}`.

    Returns
    -------
    Method
        The fitted model, with `sample`, `centre`, `plot` and `save`.

    Raises
    ------
    InputError
        If `clouds`, a name or a setting is invalid.
    NumericalError
        If the loss is not finite.
    """
    entries = {name: MethodEntry(**entry) for name, entry in BUILTIN_METHODS.items()}
    clouds = to_point_clouds(clouds, MAX_DIMENSION)
    hypothesis = f"SO{clouds.dimension}" if hypothesis is None else hypothesis
    parse_hypothesis(hypothesis)  # before it selects the defaults
    if method is None:
        encoder = str(settings.get("encoder", "steerable"))
        method = DEFAULT_METHODS.get(encoder) if hypothesis in HARMONIC_HYPOTHESES else None
        method = method or "lieflow"
    if sampler := get_option(entries, method, "method").sampler:
        settings = merge_config({"sampler": sampler}, settings)
    resolved = resolve_method(entries, method, overrides=settings, hypothesis=hypothesis)
    trainer = Trainer(progress=progress, cuda_graph=cuda_graph)
    return train_method(
        clouds,
        hypothesis,
        resolved.kind,
        resolved.settings,
        seed,
        device,
        trainer,
        estimates_centre=True,
    )


def load(path: Path | str, device: str = "auto") -> Method:
    """Return the model that `Method.save` or the workflow stored at `path`, on `device`.

    Raises
    ------
    InputError
        If the file is corrupt, has another format, or is not a symmetry model.
    """
    return restore_method(load_checkpoint(Path(path)), path, device)


def restore_method(checkpoint: dict[str, Any], path: Path | str, device: str) -> Method:
    """Return the model in `checkpoint`, which was read from `path`."""
    if "history" not in checkpoint:
        raise InputError(f"{path} is not a symmetry model. Its keys are {', '.join(checkpoint)}.")
    with use_seed(0):  # weight initialisation must not advance the caller's random state
        model = build_method(**checkpoint["origin"])
    model.load_state_dict(checkpoint["weights"])
    model.history = {"losses": []} | checkpoint["history"]  # optional in format 1
    return model.to(select_device(device)).eval()


def train_method(
    clouds: Clouds,
    hypothesis: Hypothesis,
    kind: str,
    settings: RawConfig,
    seed: int = 0,
    device: str = "auto",
    trainer: Trainer | None = None,
    estimates_centre: bool = False,
) -> Method:
    """Build and fit a model, as `fit` does, from a `ResolvedMethod`'s `kind` and `settings`.

    Unless `estimates_centre`, the group acts about the origin.
    """
    clouds, group = to_point_clouds(clouds, MAX_DIMENSION), parse_hypothesis(hypothesis)
    if clouds.dimension != group.dimension:
        raise InputError(
            f"Invalid setting at hypothesis: {format_hypothesis(hypothesis)} needs clouds x points "
            f"x {group.dimension}, but the data has the shape {clouds.shape}."
        )
    if not isinstance(hypothesis, str):
        hypothesis = group.model_dump(mode="json")  # a checkpoint holds only plain values
    trainer = trainer or Trainer()
    with use_seed(seed):
        model = build_method(kind, hypothesis, clouds.shape[1], settings).to(select_device(device))
        start_time = time.perf_counter()
        model.fit(clouds, trainer, estimates_centre)
    model.history = {
        "seconds": trainer.resumed_seconds + time.perf_counter() - start_time,
        "snapshots": trainer.snapshots,
        "losses": trainer.losses,
    }
    return model
