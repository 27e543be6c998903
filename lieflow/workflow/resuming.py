"""The trainer of a job that may be killed and restarted."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lieflow.io import write_text
from lieflow.training import Trainer
from lieflow.training.devices import acquire_gpu_lock, flush_denormals, get_device_name
from lieflow.workflow.steps import Runtime

LOSS_COLUMNS = ("stage", "step", "objective", "loss")


@contextmanager
def create_resumable_trainer(
    runtime: Runtime, job_directory: Path, snapshot_count: int = 0, exclusive: bool = False
) -> Iterator[Trainer]:
    """Yield a trainer that keeps checkpoints in `job_directory` until the block has succeeded.

    On a GPU it waits for a slot, or for the whole GPU if `exclusive`.
    """
    checkpoint_directory = job_directory / "checkpoints"
    with acquire_gpu_lock(runtime.device, exclusive), flush_denormals():
        yield Trainer(
            checkpoint_directory,
            fingerprint=job_directory.name,
            checkpoint_seconds=runtime.checkpoint_seconds,
            snapshot_count=snapshot_count,
            compiled=runtime.compile,
            cuda_graph=runtime.cuda_graph,
        )
    shutil.rmtree(checkpoint_directory, ignore_errors=True)


def write_training_record(path: Path, runtime: Runtime, seconds: float, **fields: object) -> None:
    """Write the training time, the device's name and `fields` as JSON."""
    record = {"train_seconds": seconds, "device": get_device_name(runtime.device)}
    write_text(path, json.dumps(record | fields))


def write_losses(path: Path, trainer: Trainer) -> None:
    """Write the whole loss history as CSV, including the steps before a restart."""
    rows = ([dict(record)[column] for column in LOSS_COLUMNS] for record in trainer.losses)
    write_text(path, "".join(f"{','.join(map(str, row))}\n" for row in (LOSS_COLUMNS, *rows)))
