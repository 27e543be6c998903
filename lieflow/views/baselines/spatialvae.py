"""Spatial-VAE (Bepler et al., 2019), trained without pose labels."""

import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence

from lieflow.config.views import SpatialVAESettings
from lieflow.data.images.transforms import compute_z_angles
from lieflow.data.images.types import ViewPairs
from lieflow.networks.layers import AutocastSequential, build_mlp
from lieflow.views.base import Task, ViewModel
from lieflow.views.networks import build_encoder

ANGLE_PRIOR_STD = torch.pi  # wide enough to cover the circle


class SpatialVAE(ViewModel):
    """Decodes each pixel from its rotated coordinates and a latent."""

    settings_class = SpatialVAESettings
    grid: Tensor

    def __init__(self, task: Task, settings: SpatialVAESettings) -> None:
        super().__init__(task, settings)
        self.latent_size, self.pixel_count = settings.code, settings.pixels
        self.kl_weight = settings.kl_weight
        self.encoder = build_encoder(task, 2 * self.latent_size + 3, settings.encoder)
        # Projections of the latent and of the coordinates. The names are `state_dict` keys.
        self.from_code = nn.Linear(self.latent_size, settings.width)
        self.from_place = nn.Linear(2, settings.width, bias=False)
        mlp = build_mlp(*[settings.width] * settings.depth, task.channels, activation=nn.Tanh)
        self.logits = AutocastSequential(nn.Tanh(), mlp)
        axis = torch.linspace(-settings.coordinate_scale, settings.coordinate_scale, task.size)
        self.register_buffer("grid", torch.cartesian_prod(-axis, axis).flip(1))  # x right, y up

    def forward(self, source: Tensor, rotation: Tensor) -> Tensor:
        mean = self._infer_posterior(source).mean
        angle = mean[:, 0] + compute_z_angles(rotation)
        return self._decode_logits(angle, mean[:, 1:], self.grid).sigmoid().reshape(source.shape)

    def loss(self, pairs: ViewPairs) -> Tensor:
        """Return the negative ELBO per pixel, estimated on a random subset of the pixels."""
        posterior = self._infer_posterior(pairs.source)
        sample = posterior.rsample()
        indices = torch.randperm(len(self.grid), device=sample.device)[: self.pixel_count]
        logits = self._decode_logits(sample[:, 0], sample[:, 1:], self.grid[indices])
        pixels = pairs.source.flatten(2)[..., indices]
        reconstruction_loss = nn.functional.binary_cross_entropy_with_logits(logits, pixels)
        std = torch.cat([sample.new_full((1,), ANGLE_PRIOR_STD), sample.new_ones(self.latent_size)])
        kl = kl_divergence(posterior, Normal(torch.zeros_like(std), std, validate_args=False))
        return reconstruction_loss + self.kl_weight * kl.sum(1).mean() / pairs.source[0].numel()

    def _infer_posterior(self, images: Tensor) -> Normal:
        """Over the angle, then the latent. The mean angle is a 2-vector's, so that it wraps."""
        sizes = [1, 1, self.latent_size, self.latent_size + 1]
        x, y, latent, log_std = self.encoder(images).split(sizes, 1)
        mean = torch.cat([torch.atan2(y, x), latent], 1)
        # Validation would synchronize with the device.
        return Normal(mean, (log_std - 2).exp(), validate_args=False)

    def _decode_logits(self, angle: Tensor, latent: Tensor, coordinates: Tensor) -> Tensor:
        """Return logits of shape (batch_size, channels, len(coordinates))."""
        cos, sin, (x, y) = angle.cos()[:, None], angle.sin()[:, None], coordinates.T
        canonical = torch.stack([cos * x + sin * y, cos * y - sin * x], -1)
        return self.logits(self.from_place(canonical) + self.from_code(latent)[:, None]).mT


METHOD = SpatialVAE
