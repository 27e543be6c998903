"""The base model: an autoencoder whose latent carries a fixed representation of the group.

It follows the Neural Fourier Transform (Koyama et al., 2024), with the slides' two losses:
|Phi(g x) - rho(g) Phi(x)|^2 and |g x - Psi(rho(g) Phi(x))|^2.
"""

from typing import ClassVar

import torch
from torch import Tensor

from lieflow.config.views import NFTSettings, ViewModelSettings
from lieflow.data.images.types import ViewPairs
from lieflow.views.base import Task, ViewModel, compute_pixel_loss, swap_pair_halves
from lieflow.views.networks import build_decoder, build_encoder
from lieflow.views.representations import REPRESENTATIONS


class NFT(ViewModel):
    """Predicts Psi(rho(g) Phi(x)), with latents of shape (batch_size, copies, rho.dimension)."""

    settings_class: ClassVar[type[ViewModelSettings]] = NFTSettings

    def __init__(self, task: Task, settings: NFTSettings) -> None:
        super().__init__(task, settings)
        self.rho = REPRESENTATIONS[task.group](settings.degree)
        self.latent_shape = (settings.copies, self.rho.dimension)
        latent_size = settings.copies * self.rho.dimension
        self.encoder = build_encoder(task, latent_size, settings.encoder)
        self.decoder = build_decoder(task, latent_size, settings.decoder)
        self.latent_weight = settings.latent_weight
        self.relative_latent_loss = settings.relative_latent_loss
        self.input_noise, self.log_loss = settings.input_noise, settings.log_loss

    def encode_images(self, images: Tensor) -> Tensor:
        """Return the latents Phi(x)."""
        return self.encoder(images).unflatten(1, self.latent_shape)

    def predict_latent(self, source: Tensor, rotation: Tensor) -> Tensor:
        """Return the predicted latents of the target views."""
        return self.rho(self.encode_images(source), rotation)

    def forward(self, source: Tensor, rotation: Tensor) -> Tensor:
        return self.decoder(self.predict_latent(source, rotation))

    def loss(self, pairs: ViewPairs) -> Tensor:
        """Return the reconstruction loss plus `latent_weight` times the equivariance loss."""
        source = pairs.source
        if self.input_noise:
            source = source + self.input_noise * torch.randn_like(source)
        z = self.encode_images(source)
        z_0 = self.rho(z, pairs.rotation)
        latent_loss = (z_0 - swap_pair_halves(z)).square().mean()
        if self.relative_latent_loss:
            # Scaling the latent down also lowers the unnormalized loss, and can collapse it.
            latent_loss = latent_loss / (z - z.mean(0)).square().mean()
        pixel_loss = compute_pixel_loss(self.decoder(z_0), pairs.target, self.log_loss)
        return pixel_loss + self.latent_weight * latent_loss


METHOD = NFT
