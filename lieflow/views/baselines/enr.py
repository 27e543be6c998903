"""ENR (Dupont et al., 2020): equivariant neural rendering."""

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample

from lieflow.config.views import ENRSettings
from lieflow.data.images.types import ViewPairs
from lieflow.metrics.images import ssim
from lieflow.networks.layers import AutocastSequential
from lieflow.views.base import Task, ViewModel, compute_pixel_loss
from lieflow.views.networks import (
    Residual,
    build_downsampling_layers,
    build_upsampling_layers,
    compute_downsampled_size,
)

SSIM_WEIGHT = 0.05


class ENR(ViewModel):
    """Encodes an image as a feature volume, rotates the volume, and decodes it."""

    settings_class = ENRSettings
    # These names are `state_dict` keys.
    voxels: Tensor  # voxel center coordinates
    ball: Tensor  # mask of the inscribed sphere

    def __init__(self, task: Task, settings: ENRSettings) -> None:
        super().__init__(task, settings)
        channels, feature_count = settings.channels, settings.features
        side, width = compute_downsampled_size(task, 2 ** len(channels)), channels[-1]
        self.squared_loss, self.log_loss = settings.squared_loss, settings.log_loss
        self.encoder = AutocastSequential(
            *build_downsampling_layers([task.channels, *channels], kernel_size=4),
            *_build_blocks(nn.Conv2d, width, settings.blocks_2d),
            nn.Conv2d(width, feature_count * side, 1),
            nn.Unflatten(1, (feature_count, side)),
            *_build_blocks(nn.Conv3d, feature_count, settings.blocks_3d),
        )
        self.decoder = AutocastSequential(
            *_build_blocks(nn.Conv3d, feature_count, settings.blocks_3d),
            nn.Flatten(1, 2),
            nn.Conv2d(feature_count * side, width, 1),
            *_build_blocks(nn.Conv2d, width, settings.blocks_2d),
            *build_upsampling_layers([*reversed(channels), task.channels]),
        )
        axis = (2 * torch.arange(side) + 1) / side - 1
        depth, row, column = torch.meshgrid(axis, axis, axis, indexing="ij")
        self.register_buffer("voxels", torch.stack([column, -row, depth], -1))
        self.register_buffer("ball", self.voxels.norm(dim=-1) <= 1)

    def rotate_volume(self, volume: Tensor, rotation: Tensor) -> Tensor:
        """Resample `volume` at the inversely rotated voxel centers. Rows increase with -y."""
        x, y, z = torch.einsum("dhwi,nij->jndhw", self.voxels, rotation)
        return grid_sample(volume * self.ball, torch.stack([x, -y, z], -1), align_corners=False)

    def forward(self, source: Tensor, rotation: Tensor) -> Tensor:
        return self.decoder(self.rotate_volume(self.encoder(source), rotation))

    def loss(self, pairs: ViewPairs) -> Tensor:
        """Return the authors' L1 and SSIM loss or, with `squared_loss`, the squared error."""
        predicted = self(pairs.source, pairs.rotation)
        if self.squared_loss:
            return compute_pixel_loss(predicted, pairs.target, self.log_loss)
        dissimilarity = 1 - ssim(predicted, pairs.target).mean()
        return (predicted - pairs.target).abs().mean() + SSIM_WEIGHT * dissimilarity


def _build_blocks(
    convolution: type[nn.Conv2d | nn.Conv3d], width: int, count: int
) -> list[nn.Module]:
    return [
        Residual(nn.GroupNorm(1, width), nn.LeakyReLU(), convolution(width, width, 3, padding=1))
        for _ in range(count)
    ]


METHOD = ENR
