"""Training, saving and loading view-synthesis models."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from lieflow.config.base import RawConfig
from lieflow.data.images.splits import create_pair_sampler
from lieflow.data.images.types import ImageDataset
from lieflow.training import Trainer
from lieflow.training.checkpoints import load_checkpoint, save_checkpoint
from lieflow.training.devices import use_seed
from lieflow.views.base import Task, ViewModel
from lieflow.views.registry import build_model


@dataclass(frozen=True)
class TrainedModel:
    """A model, the arguments of `build_model` that rebuild it, and its training time."""

    model: ViewModel
    kind: str
    task: Task
    settings: RawConfig
    seconds: float  # including the base's

    def save(self, path: Path) -> None:
        """Write a checkpoint, atomically."""
        origin = {"kind": self.kind, "task": self.task._asdict(), "settings": self.settings}
        weights = self.model.state_dict()
        save_checkpoint(path, {"origin": origin, "seconds": self.seconds, "weights": weights})

    @classmethod
    def load(cls, path: Path, device: torch.device) -> Self:
        """Read a checkpoint, and put its model on `device` in evaluation mode.

        Raises
        ------
        InputError
            If the file is corrupt or has an unknown format version.
        """
        return cls.restore_model(load_checkpoint(path), device)

    @classmethod
    def restore_model(cls, checkpoint: dict[str, Any], device: torch.device) -> Self:
        """Rebuild the model in `checkpoint`, on `device` in evaluation mode."""
        origin = checkpoint["origin"]
        kind, task, settings = origin["kind"], Task(**origin["task"]), origin["settings"]
        with use_seed(0):  # weight initialisation must not advance the caller's random state
            model = build_model(kind, task, settings)
        model.load_state_dict(checkpoint["weights"])
        return cls(model.to(device).eval(), kind, task, settings, checkpoint["seconds"])


def train_model(
    data: ImageDataset,
    kind: str,
    settings: RawConfig,
    *,
    seed: int,
    device: torch.device,
    trainer: Trainer,
    base: TrainedModel | None = None,
) -> TrainedModel:
    """Train a model on `data`, the `training` part of a split.

    Parameters
    ----------
    kind, settings
        As `ViewsConfig.resolve_method` returns them.
    base
        A trained model whose weights initialize the submodules of the same names.

    Raises
    ------
    InputError
        If `kind` or `settings` are invalid.
    NumericalError
        If the loss is not finite.
    """
    _, channel_count, size, _ = data.images.shape
    task = Task(data.group, channel_count, size)
    # A different seed keeps a continued model from repeating its base's batches.
    with use_seed(2 * seed + (base is not None)):
        model = build_model(kind, task, settings).to(device)
        if base:
            model.load_state_dict(model.state_dict() | base.model.state_dict())
        start_time = time.perf_counter()
        model.fit(create_pair_sampler(data, device), trainer)
    seconds = trainer.resumed_seconds + time.perf_counter() - start_time
    return TrainedModel(model.eval(), kind, task, settings, seconds + (base.seconds if base else 0))
