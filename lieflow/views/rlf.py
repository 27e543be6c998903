"""Residual Latent Flow.

With the encoder frozen, a vector field v(z, t) transports z_0 = rho(g) Phi(x) to z_1 = Phi(g x).
It is conditioned on neither g nor x. The decoder is then fine-tuned on the corrected latents.
"""

import math

import torch
from torch import Tensor, nn

from lieflow.config.views import RLFSettings
from lieflow.data.images.splits import PairSampler
from lieflow.data.images.types import ViewPairs
from lieflow.networks.layers import AutocastSequential
from lieflow.training import Trainer
from lieflow.views.base import Task, compute_pixel_loss, swap_pair_halves
from lieflow.views.networks import Residual
from lieflow.views.nft import NFT

CALIBRATION_PAIR_COUNT = 512
TIME_FREQUENCY_COUNT = 4


class LatentVectorField(nn.Module):
    """A residual MLP initialized to zero, so that an untrained flow is the identity."""

    # These names are `state_dict` keys.
    centre: Tensor  # input mean
    spread: Tensor  # input standard deviation
    speed: Tensor  # output scale

    def __init__(self, size: int, parameter_count: int, block_count: int) -> None:
        super().__init__()
        # The weight matrices have 2 size width + 2 block_count width^2 entries: solve for width.
        root = math.sqrt(size**2 + 2 * block_count * parameter_count)
        width = math.ceil((root - size) / (2 * block_count))
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("spread", torch.ones(()))
        self.register_buffer("speed", torch.ones(()))
        output_layer = nn.Linear(width, size, bias=False)
        nn.init.zeros_(output_layer.weight)
        self.layers = AutocastSequential(
            nn.Linear(size + TIME_FREQUENCY_COUNT, width),
            *(_build_block(width) for _ in range(block_count)),
            output_layer,
        )

    def calibrate_scales(self, z_0: Tensor, z_1: Tensor) -> None:
        """Standardize the input and the output, since a latent's scale is arbitrary."""
        self.centre = z_1.flatten(1).mean(0)
        self.spread = z_1.var(0).mean().sqrt()
        self.speed = (z_1 - z_0).square().mean().sqrt()

    def forward(self, z: Tensor, t: Tensor) -> Tensor:
        frequencies = torch.arange(1, TIME_FREQUENCY_COUNT + 1, device=z.device)
        time_embedding = torch.cos(torch.pi * t.view(-1, 1) * frequencies)
        inputs = torch.cat([(z.flatten(1) - self.centre) / self.spread, time_embedding], 1)
        return self.speed * self.layers(inputs).view_as(z)


class RLF(NFT):
    """The base model, with a flow that corrects each predicted latent."""

    settings_class = RLFSettings

    def __init__(self, task: Task, settings: RLFSettings) -> None:
        super().__init__(task, settings.base)
        self.training_stage, self.fine_tuning_stage = settings.training, settings.fine_tuning
        self.euler_steps = settings.euler_steps
        latent_size = math.prod(self.latent_shape)
        self.field = LatentVectorField(latent_size, settings.parameters, settings.blocks)

    def predict_latent(self, source: Tensor, rotation: Tensor) -> Tensor:
        return self.integrate_field(super().predict_latent(source, rotation))

    def integrate_field(self, z: Tensor) -> Tensor:
        """Transport the latents `z` from t = 0 to t = 1, by Euler's method."""
        for step in range(self.euler_steps):
            t = z.new_full((len(z),), step / self.euler_steps)
            z = z + self.field(z, t) / self.euler_steps
        return z

    def fit(self, sample_pairs: PairSampler, trainer: Trainer) -> None:
        """Train the vector field, then fine-tune the decoder."""
        calibration_pairs = sample_pairs(CALIBRATION_PAIR_COUNT).append_reversed()
        self.field.calibrate_scales(*self._compute_endpoints(calibration_pairs))
        for loss, module, stage in (
            (self.loss, self.field, self.training_stage),
            (self._compute_decoder_loss, self.decoder, self.fine_tuning_stage),
        ):
            self.train_stage(loss, module.parameters(), stage, sample_pairs, trainer)

    def loss(self, pairs: ViewPairs) -> Tensor:
        """Return the flow-matching loss on straight paths from z_0 to z_1."""
        z_0, z_1 = self._compute_endpoints(pairs)
        t = self._sample_times(z_0)
        error = self.field(z_0.lerp(z_1, t), t) - (z_1 - z_0)
        return (error / self.field.speed).square().mean()

    def count_parameters(self) -> dict[str, int]:
        field_count = sum(parameter.numel() for parameter in self.field.parameters())
        return super().count_parameters() | {"flow_parameters": field_count}

    def _sample_times(self, z: Tensor) -> Tensor:
        return torch.rand(len(z), 1, 1, device=z.device)

    @torch.no_grad()
    def _compute_endpoints(self, pairs: ViewPairs) -> tuple[Tensor, Tensor]:
        z = self.encode_images(pairs.source)
        return self.rho(z, pairs.rotation), swap_pair_halves(z)

    def _compute_decoder_loss(self, pairs: ViewPairs) -> Tensor:
        with torch.no_grad():
            corrected = self.predict_latent(pairs.source, pairs.rotation)
        return compute_pixel_loss(self.decoder(corrected), pairs.target, self.log_loss)


def _build_block(width: int) -> nn.Module:
    return Residual(
        nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
    )


METHOD = RLF
