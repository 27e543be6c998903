"""LPIPS (Zhang et al., 2018), version 0.1, on VGG-16."""

from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from lieflow.errors import InputError

HEADS_PATH = Path(__file__).with_name("weights") / "lpips_vgg_heads.npy"
STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # width and convolution count
MIN_SIZE = 16  # a smaller image has no pixels left after the four poolings
INPUT_SHIFT, INPUT_SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)


class LPIPS(nn.Module):
    """A learned distance between images, from the activations of an ImageNet classifier.

    Parameters
    ----------
    weights_path
        A safetensors file with torchvision's VGG-16 weights, such as that of `timm/vgg16.tv_in1k`.

    Raises
    ------
    InputError
        If the file is corrupt or holds another network.
    """

    heads: Tensor
    shift: Tensor
    scale: Tensor

    def __init__(self, weights_path: Path) -> None:
        super().__init__()
        self.features = _load_convolutions(weights_path).requires_grad_(False)
        self.register_buffer("heads", torch.from_numpy(np.load(HEADS_PATH)))
        self.register_buffer("shift", torch.tensor(INPUT_SHIFT).view(3, 1, 1))
        self.register_buffer("scale", torch.tensor(INPUT_SCALE).view(3, 1, 1))

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        """Return distances of shape (image_count,) for grayscale or RGB images in [0, 1]."""
        return self.compare_features(
            self.extract_features(predicted), self.extract_features(target)
        )

    def compare_features(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        """Return the distances between two results of `extract_features`."""
        errors = [(a - b).square().mean((2, 3)) for a, b in zip(first, second, strict=True)]
        return torch.cat(errors, 1) @ self.heads

    def extract_features(self, images: Tensor) -> list[Tensor]:
        """Return each stage's last activations, with unit norm over the channels."""
        if images.shape[-1] < MIN_SIZE:
            images = interpolate(images, MIN_SIZE, mode="bilinear")
        x = (2 * images.to(self.heads.device) - 1 - self.shift) / self.scale
        x, stages = x.contiguous(memory_format=torch.channels_last), []
        for layer in self.features:
            if isinstance(layer, nn.MaxPool2d):
                stages.append(normalize(x))
            x = layer(x)
        return [*stages, normalize(x)]


def _load_convolutions(path: Path) -> nn.Sequential:
    layers: list[nn.Module] = []
    input_width = 3
    for width, count in STAGES:
        for _ in range(count):
            layers += [nn.Conv2d(input_width, width, 3, padding=1, device="meta"), nn.ReLU()]
            input_width = width
        layers.append(nn.MaxPool2d(2))
    network = nn.Sequential(*layers[:-1])
    try:
        with safe_open(path, "pt") as file:
            weights = {key: file.get_tensor(f"features.{key}") for key in network.state_dict()}
        network.load_state_dict(weights, assign=True)
    except (SafetensorError, RuntimeError) as error:
        raise InputError(
            f"{path} does not hold VGG-16's weights ({error}). Delete it and download it again."
        ) from error
    return network
