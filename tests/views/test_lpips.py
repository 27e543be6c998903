import json
import os
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from lieflow.data.images.datasets.digits import generate_glyphs
from lieflow.data.images.splits import split_dataset
from lieflow.data.locate import locate_datasets
from lieflow.errors import InputError
from lieflow.metrics.lpips import LPIPS, STAGES
from lieflow.views.evaluation import evaluate_models
from lieflow.workflow.paths import PROJECT_DIRECTORY

PARAMETER_COUNT = 138_357_544 + 1472  # VGG-16 and the linear layers of LPIPS


@pytest.fixture
def lpips():
    directory = Path(os.environ.get("LIEFLOW_TEST_WEIGHTS", PROJECT_DIRECTORY / "data"))
    if not (paths := locate_datasets(directory).get("vgg16")):
        pytest.skip("needs VGG-16: run `snakemake download`, or set LIEFLOW_TEST_WEIGHTS")
    return LPIPS(paths[0])


def test_lpips_matches_published_value(lpips):
    """The example in TorchMetrics gives 0.3493 for the official model on this noise."""
    torch.manual_seed(123)
    for count in [2**22] * (PARAMETER_COUNT // 2**22) + [PARAMETER_COUNT % 2**22]:
        torch.rand(count)  # the example initializes its network between seeding and sampling
    first, second = (torch.rand(10, 3, 100, 100) for _ in range(2))
    assert lpips(first, second).mean().item() == pytest.approx(0.3493, abs=1e-4)


@pytest.mark.parametrize("size", [12, 28])
def test_lpips_increases_with_distortion(lpips, size):
    target = torch.rand(1, 1, size, size).expand(3, -1, -1, -1)
    weights = torch.tensor([0, 0.3, 1]).view(3, 1, 1, 1)
    distorted = target.lerp(torch.rand(1, 1, size, size), weights)
    distances = lpips(distorted, target)
    assert 0 == distances[0] < distances[1] < distances[2]
    rgb = (images.expand(-1, 3, -1, -1) for images in (distorted, target))
    torch.testing.assert_close(lpips(*rgb), distances)


@pytest.mark.parametrize("is_truncated", [False, True])
def test_lpips_rejects_invalid_weights(is_truncated, tmp_path):
    path = tmp_path / "vgg16.safetensors"
    save_file({"features.0.weight": torch.zeros(3)}, path)
    path.write_bytes(path.read_bytes()[: 20 if is_truncated else None])
    with pytest.raises(InputError, match="does not hold VGG-16's weights"):
        LPIPS(path)


def test_evaluate_models_fills_lpips_column(tmp_path, rng):
    """Random weights are enough to check which images are compared."""
    weights, input_width, index = {}, 3, 0
    for width, count in STAGES:
        for _ in range(count):
            weights[f"features.{index}.weight"] = torch.rand(width, input_width, 3, 3) / 10 - 0.05
            weights[f"features.{index}.bias"] = torch.zeros(width)
            input_width, index = width, index + 2
        index += 1
    save_file(weights, tmp_path / "vgg16.safetensors")
    split = split_dataset(generate_glyphs(20, 12, rng), 0.5, 6, rng)
    options = {"lpips_weights": tmp_path / "vgg16.safetensors", "lpips_pair_count": 3}
    options |= {"device": torch.device("cpu"), "results_directory": tmp_path}
    evaluate_models({}, split.tests, split.mean_image, tmp_path, **options)
    record = json.loads((tmp_path / "scores.json").read_text())[-1]
    assert (record["method"], record["split"]) == ("copy_source", "ood")
    source, target, _ = split.tests["ood"]
    expected = LPIPS(options["lpips_weights"])(source[:3], target[:3]).mean().item()
    assert 0 < record["lpips"] == pytest.approx(expected, rel=1e-4)
