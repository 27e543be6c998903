"""A model's predictions on test pairs, and their scores."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import roma
import torch
from torch import Tensor

from lieflow.data.images.types import ViewPairs
from lieflow.errors import NumericalError
from lieflow.io import write_atomically, write_text
from lieflow.metrics.images import compute_mse, psnr, ssim
from lieflow.views.base import ViewModel
from lieflow.views.nft import NFT
from lieflow.views.training import TrainedModel

CHUNK_PAIR_COUNT = 100
SCORED_TEST_SETS = ("in", "ood")
NO_LPIPS_NOTE = "No LPIPS: VGG-16's weights were not found; `snakemake download` fetches them."

type Predictions = tuple[Tensor, dict[str, Tensor]]
"""Predicted images, and scores of shape (pair_count,) by table column."""


def evaluate_models(
    model_paths: Mapping[str, Path],
    tests: Mapping[str, ViewPairs],
    mean_image: Tensor,
    output_directory: Path,
    *,
    device: torch.device,
    results_directory: Path,
    lpips_weights: Path | None = None,
    lpips_pair_count: int = 100,
) -> None:
    """Score stored models, then the trivial predictors `mean_image` and `copy_source`.

    Parameters
    ----------
    model_paths
        Checkpoints, by method name.
    tests, mean_image
        The attributes of a `Split`.
    output_directory
        Receives `METHOD-in.npz` and `METHOD-ood.npz` for each method, `METHOD-sweep.npz` for each
        model, and then `scores.json`, with one record for each method on each of `in` and `ood`.
    results_directory
        The directory that each record's `predictions` and `model` are relative to.
    lpips_weights, lpips_pair_count
        VGG-16's weights, without which there is no LPIPS, and the number of pairs that it scores.

    Raises
    ------
    InputError
        If `lpips_weights` is corrupt.
    NumericalError
        If a predicted image is not finite.
    """
    compute_lpips = lpips_weights and _load_lpips(lpips_weights, tests, lpips_pair_count, device)
    note = f"LPIPS uses VGG-16, on at most {lpips_pair_count} pairs."
    records = []

    def add_record(method: str, test_set: str, predictions: Predictions, **fields: Any) -> None:
        pairs, path = tests[test_set], output_directory / f"{method}-{test_set}.npz"
        predicted, scores = predictions
        if compute_lpips:
            scores = scores | {"lpips": compute_lpips(predicted, test_set)}
        images = {"source": pairs.source, "target": pairs.target, "predicted": predicted}
        angle = roma.rotmat_to_rotvec(pairs.rotation).norm(dim=-1)
        _save_tensors(path, images | {"angle": angle} | scores)
        records.append(
            {
                "method": method,
                "split": test_set,
                "note": note if compute_lpips else NO_LPIPS_NOTE,
                **{name: values.double().mean().item() for name, values in scores.items()},
                "psnr_of_source": psnr(pairs.source, pairs.target).mean().item(),
                "psnr_of_mean": psnr(mean_image, pairs.target).mean().item(),
                "predictions": path.relative_to(results_directory).as_posix(),
                **fields,
            }
        )

    for method, model_path in model_paths.items():
        trained = TrainedModel.load(model_path, device)
        sweep = predict_views(trained.model, tests["sweep"])
        _save_tensors(output_directory / f"{method}-sweep.npz", sweep)
        fields = {
            **trained.model.count_parameters(),
            "train_seconds": trained.seconds,
            "model": model_path.relative_to(results_directory).as_posix(),
        }
        for test_set in SCORED_TEST_SETS:
            add_record(method, test_set, score_views(trained.model, tests[test_set]), **fields)
    for test_set in SCORED_TEST_SETS:
        source, target, _ = tests[test_set]
        trivial = {"mean_image": mean_image.expand_as(source), "copy_source": source}
        for method, predicted in trivial.items():
            scores = score_images(predicted, target)
            add_record(method, test_set, (predicted, scores), parameters=0, train_seconds=0)
    write_text(output_directory / "scores.json", json.dumps(records))


@torch.no_grad()
def predict_views(model: ViewModel, pairs: ViewPairs) -> dict[str, Tensor]:
    """Return the `predicted` images, on the CPU and clipped to [0, 1].

    A model whose latent carries a representation also gives `predicted_latent` and `true_latent`.

    Raises
    ------
    NumericalError
        If a predicted image is not finite.
    """
    device = next(model.parameters()).device
    chunks = [
        _predict_chunk(model, ViewPairs(*chunk))
        for chunk in zip(*(part.to(device).split(CHUNK_PAIR_COUNT) for part in pairs), strict=True)
    ]
    outputs = {name: torch.cat([chunk[name] for chunk in chunks]).cpu() for name in chunks[0]}
    if not outputs["predicted"].isfinite().all():
        raise NumericalError("A predicted image contains NaN or infinity: the model has diverged.")
    return outputs | {"predicted": outputs["predicted"].clamp(0, 1)}


def score_images(predicted: Tensor, target: Tensor) -> dict[str, Tensor]:
    """Return `pred_err`, `psnr` and `ssim`, each of shape (image_count,)."""
    metrics = {"pred_err": compute_mse, "psnr": psnr, "ssim": ssim}
    chunks = [*zip(predicted.split(CHUNK_PAIR_COUNT), target.split(CHUNK_PAIR_COUNT), strict=True)]
    return {name: torch.cat([metric(*c) for c in chunks]) for name, metric in metrics.items()}


@torch.no_grad()
def score_views(model: ViewModel, pairs: ViewPairs) -> Predictions:
    """Return the model's predictions, scored in image space and, if it has one, latent space."""
    outputs = predict_views(model, pairs)
    predicted = outputs["predicted"]
    scores = score_images(predicted, pairs.target)
    if isinstance(model, NFT):
        z, z_1 = outputs["predicted_latent"], outputs["true_latent"]
        scores["latent_err"] = compute_mse(z, z_1)
        scores["latent_err_relative"] = scores["latent_err"] / z_1.var(0).mean()
        angle = model.rho.estimate_angle(z, z_1)
        # The units of NFT's reference code: one minus a cosine, of the half angle in SO(3).
        scores["angle_err"] = 1 - torch.cos(angle * model.rho.angle_factor)
        scores["angle_err_deg"] = angle.rad2deg()
    return predicted, scores


def _predict_chunk(model: ViewModel, pairs: ViewPairs) -> dict[str, Tensor]:
    if not isinstance(model, NFT):
        return {"predicted": model(pairs.source, pairs.rotation)}
    z = model.predict_latent(pairs.source, pairs.rotation)
    z_1 = model.encode_images(pairs.target)
    return {"predicted": model.decoder(z), "predicted_latent": z, "true_latent": z_1}


def _load_lpips(
    weights_path: Path, tests: Mapping[str, ViewPairs], pair_count: int, device: torch.device
) -> Callable[[Tensor, str], Tensor]:
    """Return a function that scores the first `pair_count` predictions for a named test set."""
    from lieflow.metrics.lpips import LPIPS

    metric = LPIPS(weights_path).to(device)

    def extract_chunks(images: Tensor) -> Iterator[list[Tensor]]:
        return map(metric.extract_features, images[:pair_count].split(CHUNK_PAIR_COUNT))

    targets = {name: list(extract_chunks(tests[name].target)) for name in SCORED_TEST_SETS}

    def compute_lpips(predicted: Tensor, test_set: str) -> Tensor:
        chunks = zip(extract_chunks(predicted), targets[test_set], strict=True)
        return torch.cat([metric.compare_features(*chunk) for chunk in chunks]).cpu()

    return compute_lpips


def _save_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """Write an `.npz` file. The default level of `np.savez_compressed` is slower than scoring."""
    with (
        write_atomically(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, tensor in tensors.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, tensor.contiguous().numpy())
