"""The cost of training, extrapolated from a few steps."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from torch import nn

from lieflow.training.step import Objective, TrainingStep
from lieflow.training.trainer import Trainer


@dataclass
class TimingTrainer(Trainer):
    """Times each stage for about `seconds`, after `warmup_steps`, and leaves it unfinished."""

    seconds: float = 1.0
    warmup_steps: int = 5
    step_seconds: float = field(default=0.0, init=False)  # of the last stage
    skipped_seconds: float = field(default=0.0, init=False)  # that the skipped steps would take

    def train(self, model: nn.Module, objectives: Sequence[Objective], steps: int) -> None:
        training_step = TrainingStep(objectives, steps, self.compiled, self.cuda_graph)

        def time_steps(count: int) -> float:
            start_time = time.perf_counter()
            for _ in range(count):
                training_step.run_step()
            training_step.loss_sums.cpu()  # synchronises with the device
            return time.perf_counter() - start_time

        time_steps(self.warmup_steps)
        count = 1
        while (elapsed := time_steps(count)) < self.seconds / 2:
            count *= 2
        self.step_seconds = elapsed / count
        self.skipped_seconds += self.step_seconds * (steps - training_step.index)

    def estimate_epoch_seconds(self, row_count: int, batch_size: int) -> float:
        """Return the time of one pass over `row_count` rows, at the last stage's speed."""
        return self.step_seconds * row_count / batch_size
