"""Encoders and decoders between images and flat vectors."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from lieflow.config.views import DecoderSettings, EncoderSettings
from lieflow.errors import InputError
from lieflow.networks.layers import AutocastSequential
from lieflow.views.base import Task

MASK_GAIN, COLOR_GAIN, COLOR_OFFSET = 4, 0.2, 0.1  # they set the initial sharpness and contrast


class Residual(nn.Sequential):
    """Adds its input to its layers' output."""

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class ShortcutMLP(nn.Module):
    """An MLP, optionally with a parallel linear map that lets detail bypass its bottleneck."""

    def __init__(
        self, input_size: int, hidden_sizes: Sequence[int], output_size: int, shortcut: bool
    ) -> None:
        super().__init__()
        sizes = [input_size, *hidden_sizes]
        layers = [
            layer
            for a, b in pairwise(sizes)
            for layer in (nn.Linear(a, b), nn.LayerNorm(b), nn.GELU())
        ]
        self.layers = nn.Sequential(*layers, nn.Linear(sizes[-1], output_size))
        self.shortcut = nn.Linear(input_size, output_size, bias=False) if shortcut else None

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) + self.shortcut(x) if self.shortcut else self.layers(x)


class MaskCompositor(nn.Module):
    """Upsamples coarse mask logits and colors, and sums the colors under the masks.

    The sigmoid follows the upsampling, so an edge is sharp and moves smoothly with the logits. A
    linear output layer would need a basis image for each position of each edge.
    """

    upsampling: Tensor

    def __init__(self, mask_count: int, input_size: int, output_size: int) -> None:
        super().__init__()
        self.mask_count = mask_count
        identity = torch.eye(input_size)[None, None]
        matrix = interpolate(identity, (output_size, input_size), mode="bicubic")[0, 0]
        self.register_buffer("upsampling", matrix, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """Map (1 + channel_count) x mask_count coarse planes, the logits first, to images."""
        logits, colors = x[:, : self.mask_count], x[:, self.mask_count :]
        masks = self._upsample_planes(MASK_GAIN * logits).sigmoid()
        colors = self._upsample_planes(COLOR_GAIN * colors + COLOR_OFFSET)
        return (masks[:, None] * colors.unflatten(1, (-1, self.mask_count))).sum(2)

    def _upsample_planes(self, planes: Tensor) -> Tensor:
        return self.upsampling @ (planes @ self.upsampling.T)  # faster than `interpolate`


def build_encoder(task: Task, output_size: int, settings: EncoderSettings) -> nn.Module:
    """Return a network from the task's images to shape (batch_size, output_size)."""
    side = compute_downsampled_size(task, settings.patch * 2 ** len(settings.channels))
    widths = [task.channels * settings.patch**2, *settings.channels]
    return AutocastSequential(
        nn.PixelUnshuffle(settings.patch),
        *build_downsampling_layers(widths, settings.kernel),
        nn.Flatten(),
        ShortcutMLP(widths[-1] * side**2, settings.hidden, output_size, settings.shortcut),
        enabled=settings.autocast,
    )


def build_decoder(task: Task, input_size: int, settings: DecoderSettings) -> nn.Module:
    """Return a network from latents of `input_size` elements each to the task's images."""
    compositor = []
    if settings.masks:
        compositor = [MaskCompositor(settings.masks, settings.mask_size, task.size)]
        task = task._replace(channels=settings.masks * (1 + task.channels), size=settings.mask_size)
    side = compute_downsampled_size(task, settings.patch * 2 ** len(settings.channels))
    widths = [*settings.channels, task.channels * settings.patch**2]
    return AutocastSequential(
        nn.Flatten(),
        ShortcutMLP(input_size, settings.hidden, widths[0] * side**2, settings.shortcut),
        *([nn.LayerNorm(widths[0] * side**2)] if settings.layer_norm else []),
        nn.Unflatten(1, (widths[0], side, side)),
        *build_upsampling_layers(widths),
        *([nn.PixelShuffle(settings.patch)] if settings.patch > 1 else []),
        *compositor,
        nn.Sigmoid() if settings.sigmoid else nn.Identity(),
        enabled=settings.autocast,
    )


def build_downsampling_layers(widths: Sequence[int], kernel_size: int) -> list[nn.Module]:
    """Return a stride-2 convolution and an activation for each consecutive pair of `widths`."""
    return [
        layer
        for a, b in pairwise(widths)
        for layer in (nn.Conv2d(a, b, kernel_size, 2, (kernel_size - 1) // 2), nn.LeakyReLU())
    ]


def build_upsampling_layers(widths: Sequence[int]) -> list[nn.Module]:
    """Return an activation and a stride-2 transposed convolution for each pair of `widths`."""
    return [
        layer
        for a, b in pairwise(widths)
        for layer in (nn.LeakyReLU(), nn.ConvTranspose2d(a, b, 4, 2, 1))
    ]


def compute_downsampled_size(task: Task, factor: int) -> int:
    """Return `task.size / factor`, or raise `InputError` if that is not an integer."""
    if task.size % factor:
        raise InputError(
            f"The network downsamples by a factor of {factor}, which does not divide the image "
            f"size, {task.size}. Change `size`, `patch` or `channels`."
        )
    return task.size // factor
