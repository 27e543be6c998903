"""The training loop: progress, loss history, snapshots, checkpoints and resumption."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

import torch
from torch import Tensor, nn
from tqdm import tqdm

from lieflow.errors import InputError, NumericalError
from lieflow.training.checkpoints import load_checkpoint, save_checkpoint
from lieflow.training.step import Objective, TrainingStep

logger = logging.getLogger(__name__)

LOG_INTERVAL = 100  # steps between loss records, each of which synchronises with the device


class LossRecord(TypedDict):
    """An objective's mean loss since the previous record. All three indices start at 1."""

    stage: int
    step: int
    objective: int
    loss: float


@dataclass
class Trainer:
    """Runs the stages of one fit, with one call of `train` for each.

    Parameters
    ----------
    checkpoint_directory
        Holds one checkpoint for each stage. A fit that is restarted resumes from them, provided
        that all its randomness comes from torch. None disables checkpoints.
    fingerprint
        Identifies the settings, data and code. A checkpoint with another one is ignored.
    checkpoint_seconds
        The interval between checkpoints.
    snapshot_count
        The number of equally spaced steps at which the parameters are copied to `snapshots`.
    progress
        Whether to show a progress bar.
    compiled
        Whether to pass the losses through `torch.compile`, on a GPU.
    cuda_graph
        Whether to replay the step of `capturable` objectives as a CUDA graph, on a GPU.
    """

    checkpoint_directory: Path | None = None
    fingerprint: str = ""
    checkpoint_seconds: float = 30.0
    snapshot_count: int = 0
    progress: bool = False
    compiled: bool = False
    cuda_graph: bool = True
    snapshots: dict[int, dict[str, Tensor]] = field(default_factory=dict, init=False)
    losses: list[LossRecord] = field(default_factory=list, init=False)
    resumed_seconds: float = field(default=0.0, init=False)  # spent by earlier processes
    stage: int = field(default=0, init=False)

    def train(self, model: nn.Module, objectives: Sequence[Objective], steps: int) -> None:
        """Take `steps` steps, each of which updates every objective once, in order.

        Raises
        ------
        NumericalError
            If a loss is not finite.
        """
        self.stage += 1
        training_step = TrainingStep(objectives, steps, self.compiled, self.cuda_graph)
        resumed_seconds = self._resume_stage(model, training_step)
        self.resumed_seconds += resumed_seconds
        snapshot_steps = {
            steps * (index + 1) // self.snapshot_count for index in range(self.snapshot_count)
        }
        start_time = checkpoint_time = time.perf_counter()
        remaining_steps = range(training_step.index + 1, steps + 1)
        # Even a disabled bar creates a semaphore, which a forked job would leak.
        for step in tqdm(remaining_steps, leave=False) if self.progress else remaining_steps:
            training_step.run_step()
            if step in snapshot_steps:
                self.snapshots[step] = {
                    name: parameter.detach().to("cpu", copy=True)
                    for name, parameter in model.named_parameters()
                }
            if step == steps or step % LOG_INTERVAL == 0:
                self._record_losses(training_step)
            now = time.perf_counter()
            if step == steps or now - checkpoint_time > self.checkpoint_seconds:
                self._save_stage(model, training_step, resumed_seconds + now - start_time)
                checkpoint_time = now

    def _record_losses(self, training_step: TrainingStep) -> None:
        step = training_step.index
        interval_length = (step - 1) % LOG_INTERVAL + 1
        for objective, total in enumerate(_read_loss_sums(training_step), 1):
            loss = total / interval_length
            self._append_loss(
                LossRecord(stage=self.stage, step=step, objective=objective, loss=loss)
            )
        training_step.loss_sums.zero_()

    def _append_loss(self, record: LossRecord) -> None:
        self.losses.append(record)
        logger.info(
            "stage %(stage)d, step %(step)d, objective %(objective)d: loss %(loss).5f", record
        )

    def _get_checkpoint_path(self) -> Path | None:
        directory = self.checkpoint_directory
        return directory / f"stage{self.stage}.pt" if directory else None

    def _save_stage(self, model: nn.Module, training_step: TrainingStep, seconds: float) -> None:
        _read_loss_sums(training_step)  # a diverged model must not replace the last checkpoint
        if path := self._get_checkpoint_path():
            uses_cuda = training_step.loss_sums.is_cuda
            state = {
                "fingerprint": self.fingerprint,
                "step": training_step.index,
                "seconds": seconds,
                "weights": model.state_dict(),
                "training_step": training_step.get_state(),
                "snapshots": self.snapshots,
                "losses": [record for record in self.losses if record["stage"] == self.stage],
                "cpu_rng": torch.get_rng_state(),
                "cuda_rng": torch.cuda.get_rng_state() if uses_cuda else None,
            }
            save_checkpoint(path, state)

    def _resume_stage(self, model: nn.Module, training_step: TrainingStep) -> float:
        """Restore this stage from its checkpoint, if any, and return the seconds spent on it."""
        path = self._get_checkpoint_path()
        if path is None or not path.exists():
            return 0.0
        try:
            state = load_checkpoint(path)
        except InputError:
            logger.warning("%s is unreadable: starting from step 0", path)
            return 0.0
        if state["fingerprint"] != self.fingerprint:
            logger.warning("%s is from other settings, data or code: starting from step 0", path)
            return 0.0
        model.load_state_dict(state["weights"])
        training_step.restore_state(state["training_step"])
        self.snapshots = state["snapshots"]
        for record in state["losses"]:
            self._append_loss(record)
        torch.set_rng_state(state["cpu_rng"])
        if state["cuda_rng"] is not None and training_step.loss_sums.is_cuda:
            torch.cuda.set_rng_state(state["cuda_rng"])
        logger.info("resuming stage %d from step %d", self.stage, state["step"])
        return float(state["seconds"])


def _read_loss_sums(training_step: TrainingStep) -> list[float]:
    sums: list[float] = training_step.loss_sums.tolist()
    for total in sums:
        if not math.isfinite(total):
            raise NumericalError(
                f"The loss is {total} at or before step {training_step.index}. "
                "Lower `learning_rate`, or check the data for extreme values."
            )
    return sums
