"""Steps that train and score view-synthesis models."""

from pathlib import Path

from lieflow.config.base import RawConfig
from lieflow.training.devices import select_device
from lieflow.workflow.steps import Runtime

MAX_SHARED_IMAGE_SIZE = 32  # training on larger images takes a whole GPU


def train_view_model(
    runtime: Runtime,
    split_file: Path,
    base_file: Path | None,
    kind: str,
    settings: RawConfig,
    seed: int,
    model_file: Path,
    record_file: Path,
    losses_file: Path,
) -> None:
    """Fit a method, from random weights or from the model in `base_file`."""
    from lieflow.data.images.splits import load_training_images
    from lieflow.views.training import TrainedModel, train_model
    from lieflow.workflow.resuming import (
        create_resumable_trainer,
        write_losses,
        write_training_record,
    )

    data = load_training_images(split_file)
    exclusive = data.images.shape[-1] > MAX_SHARED_IMAGE_SIZE
    with create_resumable_trainer(runtime, model_file.parent, exclusive=exclusive) as trainer:
        device = select_device(runtime.device)
        base = TrainedModel.load(base_file, device) if base_file else None
        model = train_model(
            data, kind, settings, seed=seed, device=device, trainer=trainer, base=base
        )
        write_losses(losses_file, trainer)
        write_training_record(record_file, runtime, model.seconds)
        model.save(model_file)


def score_view_models(
    runtime: Runtime,
    split_file: Path,
    models: list[tuple[str, Path]],
    lpips_files: list[Path],
    lpips_pair_count: int,
    scores_file: Path,
) -> None:
    """Write each model's predictions, then `scores_file` beside them."""
    from lieflow.data.images.splits import load_test_sets
    from lieflow.views.evaluation import evaluate_models

    evaluate_models(
        dict(models),
        *load_test_sets(split_file),
        scores_file.parent,
        device=select_device(runtime.device),
        results_directory=runtime.results,
        lpips_weights=next(iter(lpips_files), None),
        lpips_pair_count=lpips_pair_count,
    )
