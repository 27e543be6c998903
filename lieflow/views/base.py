"""The base class of view-synthesis models, and the loss that most of them share."""

from collections.abc import Callable, Iterable
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from lieflow.config.views import StageSettings, ViewModelSettings
from lieflow.data.images.splits import PairSampler
from lieflow.data.images.types import ViewPairs
from lieflow.training import Objective, Trainer
from lieflow.views.soap import SOAP

LOG_LOSS_OFFSET = 1e-4  # bounds the weight of an image that is almost exact


class Task(NamedTuple):
    """What a model knows about its data set. The field names are stored in checkpoints."""

    group: str  # "SO2" or "SO3"
    channels: int
    size: int  # in pixels


class ViewModel(nn.Module):
    """Predicts an object's image after a rotation.

    A subclass sets `settings_class`, takes a task and an instance of that class, and implements
    `forward` and `loss`.
    """

    settings_class: ClassVar[type[ViewModelSettings]] = ViewModelSettings

    def __init__(self, task: Task, settings: ViewModelSettings) -> None:
        super().__init__()
        self.training_stage = settings.training

    def forward(self, source: Tensor, rotation: Tensor) -> Tensor:
        """Return the predicted views, not clipped to [0, 1].

        `source` and the result have shape (batch_size, channels, size, size), and `rotation` has
        shape (batch_size, 3, 3).
        """
        raise NotImplementedError

    def loss(self, pairs: ViewPairs) -> Tensor:
        """Return the scalar loss on a batch whose second half reverses its first."""
        raise NotImplementedError

    def fit(self, sample_pairs: PairSampler, trainer: Trainer) -> None:
        """Minimize `loss` over all parameters."""
        self.train_stage(self.loss, self.parameters(), self.training_stage, sample_pairs, trainer)

    def train_stage(
        self,
        loss: Callable[[ViewPairs], Tensor],
        parameters: Iterable[Tensor],
        stage: StageSettings,
        sample_pairs: PairSampler,
        trainer: Trainer,
    ) -> None:
        """Minimize `loss` over `parameters`, on `stage.batch` pairs and their reverses per step."""
        objective = Objective(
            lambda: loss(sample_pairs(stage.batch).append_reversed()),
            parameters,
            **stage.model_dump(exclude={"steps", "batch", "algorithm"}),
            capturable=True,
            optimiser_class=SOAP if stage.algorithm == "soap" else None,
        )
        trainer.train(self, [objective], stage.steps)

    def count_parameters(self) -> dict[str, int]:
        """Return parameter counts, by table column."""
        return {"parameters": sum(parameter.numel() for parameter in self.parameters())}


def swap_pair_halves(values: Tensor) -> Tensor:
    """Return the targets' values from the sources', for a batch from `append_reversed`."""
    return values.roll(len(values) // 2, 0)


def compute_pixel_loss(predicted: Tensor, target: Tensor, logarithmic: bool = False) -> Tensor:
    """Return the mean squared error, ignoring overshoot at 0 and 1, which clipping removes.

    If `logarithmic`, return the mean logarithm of each image's error, as PSNR does. Views that
    cannot be predicted then no longer dominate the gradient.
    """
    error = predicted - target
    is_clipped = ((target <= 0) & (error < 0)) | ((target >= 1) & (error > 0))
    image_errors = torch.where(is_clipped, 0, error).square().flatten(1).mean(1)
    return ((image_errors + LOG_LOSS_OFFSET).log() if logarithmic else image_errors).mean()
