"""GIAE (Winter et al., 2022): a group-invariant autoencoder, trained without pose labels."""

import torch
from torch import Tensor

from lieflow.config.views import GIAESettings
from lieflow.data.images.transforms import compute_z_angles, rotate_images
from lieflow.data.images.types import ViewPairs
from lieflow.views.base import Task, ViewModel, compute_pixel_loss
from lieflow.views.networks import build_decoder, build_encoder


class GIAE(ViewModel):
    """Decodes a canonical image from an invariant latent, and rotates it by an equivariant angle.

    Instead of a steerable network, a plain encoder pools over 4 x `turns_per_quarter` rotations.
    """

    settings_class = GIAESettings

    def __init__(self, task: Task, settings: GIAESettings) -> None:
        super().__init__(task, settings)
        self.rotations_per_quadrant = settings.turns_per_quarter
        self.log_loss = settings.log_loss
        self.encoder = build_encoder(task, settings.code + 1, settings.encoder)
        self.decoder = build_decoder(task, settings.code, settings.decoder)

    def encode_images(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rotated copies' mean latent, and their score-weighted circular mean angle."""
        copy_count = 4 * self.rotations_per_quadrant
        angles = 2 * torch.pi * torch.arange(copy_count, device=images.device) / copy_count
        rotated = [
            rotate_images(images, -angle.expand(len(images)))
            for angle in angles[1 : self.rotations_per_quadrant]
        ]
        first_quadrant = torch.cat([images, *rotated])
        copies = torch.cat([first_quadrant.rot90(-quadrant, (2, 3)) for quadrant in range(4)])
        features = self.encoder(copies).unflatten(0, (copy_count, -1))
        scores, latents = features[..., 0], features[..., 1:]
        return latents.mean(0), torch.atan2(angles.sin() @ scores, angles.cos() @ scores)

    def forward(self, source: Tensor, rotation: Tensor) -> Tensor:
        latent, angle = self.encode_images(source)
        return rotate_images(self.decoder(latent), angle + compute_z_angles(rotation))

    def loss(self, pairs: ViewPairs) -> Tensor:
        """Return the reconstruction loss of the source images."""
        latent, angle = self.encode_images(pairs.source)
        reconstruction = rotate_images(self.decoder(latent), angle)
        return compute_pixel_loss(reconstruction, pairs.source, self.log_loss)


METHOD = GIAE
