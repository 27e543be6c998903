"""A learnt equivariant encoder, which needs no registration, anchors or point order.

docs/method.md derives it.
"""

import logging
from dataclasses import dataclass, replace
from typing import Self, cast

import torch
from torch import Tensor, nn

from lieflow.config.symmetry import SteerableSettings
from lieflow.encoders.encoding import Encoding
from lieflow.encoders.moments import Moments, map_chunks
from lieflow.groups.base import Group
from lieflow.groups.harmonics import Harmonics
from lieflow.groups.linear import compute_polar_exp, compute_polar_log
from lieflow.training import Objective, Trainer

logger = logging.getLogger(__name__)

MAX_STATISTICS_CLOUDS = 2000
WHITENING_FLOOR = 1e-3  # relative to the mean variance of the channels
INVARIANT_SCALE_FLOOR = 0.05
GAIN_FLOOR = 0.05  # added to a block's signal before dividing by it
TARGET_STEP_SCALE = 5  # the targets' learning rate, relative to the mixer's


@dataclass(frozen=True)
class SteerableEncoding(Encoding):
    """(n, channels, size) `harmonics`, relative to the (n, d, d) frame in `vectors`.

    The group moves only the frame, and `Steerable.compute_features` applies it.
    """

    harmonics: Tensor

    def average_rows(self, sizes: Tensor) -> BagEncoding:
        """Return one bag for each i: the mean of the `sizes[i]` rows that follow row i."""
        ends = torch.arange(len(sizes), device=sizes.device) + sizes

        def average(values: Tensor) -> Tensor:
            sums = values.cumsum(0)
            return (sums.index_select(0, ends) - sums[: len(sizes)]) / sizes[:, None, None]

        return BagEncoding(average(self.vectors), sizes, average(self.harmonics))

    def average(self) -> BagEncoding:
        """Return the one bag of all rows."""
        size = torch.full_like(self.labels[:1], len(self))
        return BagEncoding(self.vectors.mean(0)[None], size, self.harmonics.mean(0)[None])

    def add_noise(self, deviation: float) -> Self:
        """Add Gaussian noise to the harmonics."""
        return replace(
            self, harmonics=self.harmonics + deviation * torch.randn_like(self.harmonics)
        )


class BagEncoding(SteerableEncoding):
    """Means over bags of clouds. `labels` holds the size of each bag."""


class Steerable(nn.Module):
    """Harmonic moments of a cloud, mixed with weights that an MLP computes from its invariants.

    The MLP is trained to make the result the same for every cloud. An equivariant feature can be
    constant on the data only if the data's symmetries leave it unchanged.
    """

    labels = 1
    vector_count = 4  # sets the chunk size of sampling

    channel_whitening: Tensor  # (max_degree, channels, channels)
    invariant_mean: Tensor
    invariant_scale: Tensor
    gains: Tensor  # (output channels, size), 0 where held-out clouds show no signal

    def __init__(self, group: Group, point_count: int, settings: SteerableSettings) -> None:
        super().__init__()
        self.group, self.settings = group, settings
        self.moments = Moments(group, point_count, settings)
        channel_count, invariant_count = self.moments.channel_count, self.moments.invariant_count
        degree_count = self.basis.max_degree
        self.mixer = nn.Sequential(nn.Linear(invariant_count, settings.width), nn.SiLU())
        self.weight_head = _build_head(
            settings.width, settings.channels * degree_count * channel_count
        )
        if not group.compact:
            self.stretch_head = _build_head(settings.width, 1 + channel_count)
        shape = (settings.channels, self.basis.size)
        self.raw_targets = nn.Parameter(0.3 / TARGET_STEP_SCALE * torch.randn(shape))
        self.register_buffer(
            "channel_whitening", torch.eye(channel_count).repeat(degree_count, 1, 1)
        )
        self.register_buffer("invariant_mean", torch.zeros(invariant_count))
        self.register_buffer("invariant_scale", torch.ones(invariant_count))
        self.register_buffer("gains", torch.ones(shape))

    @property
    def basis(self) -> Harmonics:
        return self.moments.basis

    @property
    def feature_count(self) -> int:
        """The width of the result of `compute_features`."""
        stretch = self.group.compute_stretch(torch.eye(self.group.space)[None])
        return self.gains.numel() + stretch.shape[1]

    def learn(self, clouds: Tensor, trainer: Trainer) -> SteerableEncoding:
        """Train on half of (n, point_count, d) `clouds`, and return the other half, encoded.

        A network that is trained on the encoder's own half learns that half's chance asymmetry,
        and then maps every cloud to itself.
        """
        settings = self.settings
        clouds = clouds[torch.randperm(len(clouds), device=clouds.device)[: settings.max_clouds]]
        self.moments.fit_scale(clouds[:MAX_STATISTICS_CLOUDS])
        # On copies of one shape, rounding error alone would reveal the pose.
        deviations = settings.point_noise * self.moments.scale * clouds.any(-1, keepdim=True)
        clouds.addcmul_(deviations, torch.randn_like(clouds))
        training, held_out = clouds[: (len(clouds) + 1) // 2], clouds[len(clouds) // 2 :]
        self._fit_statistics(training[:MAX_STATISTICS_CLOUDS])
        frames, moments, invariants = map_chunks(self._prepare_inputs, training)

        def compute_loss() -> Tensor:
            rows = torch.randint(len(moments), (settings.batch,), device=moments.device)
            batch = invariants.index_select(0, rows)
            batch = batch + settings.invariant_noise * torch.randn_like(batch)
            features, stretch = self._mix_moments(moments.index_select(0, rows), batch)
            loss = (features - self._compute_targets()).square().sum()
            if stretch is not None:
                loss = loss + (stretch - compute_polar_log(frames[rows])).square().sum()
            return loss / settings.batch

        objective = Objective(
            compute_loss, self.parameters(), **dict(settings.optimiser), capturable=True
        )
        trainer.train(self, [objective], settings.steps)
        self.gains.fill_(1)
        encoded = self(held_out)
        self._fit_gains(encoded.harmonics)
        return replace(encoded, harmonics=encoded.harmonics * self.gains)

    @torch.no_grad()
    def forward(self, clouds: Tensor) -> SteerableEncoding:
        def encode_chunk(chunk: Tensor) -> tuple[Tensor, ...]:
            frames, moments, invariants = self._prepare_inputs(chunk)
            features, stretch = self._mix_moments(moments, invariants)
            if stretch is not None:
                frames = compute_polar_exp(-stretch.to(frames.dtype)) @ frames
            return frames, features * self.gains

        frames, harmonics = map_chunks(encode_chunk, clouds)
        return SteerableEncoding(frames, clouds.new_zeros(len(clouds), dtype=torch.long), harmonics)

    def compute_features(self, x: Encoding) -> Tensor:
        """Return the flat features of the moved clouds: the rotated harmonics and the stretch."""
        frames = x.vectors.mT
        harmonics = self.basis.rotate(cast(SteerableEncoding, x).harmonics, frames).flatten(1)
        return torch.cat([harmonics, self.group.compute_stretch(frames)], 1)

    def _fit_statistics(self, clouds: Tensor) -> None:
        _, moments, invariants = map_chunks(self.moments, clouds)
        self.invariant_mean.copy_(invariants.mean(0))
        self.invariant_scale.copy_(invariants.std(0, correction=0) + INVARIANT_SCALE_FLOOR)
        for index, whitening in enumerate(self.channel_whitening):
            block = moments[..., self.basis.degree_indices == index].transpose(0, 1).flatten(1)
            values, vectors = torch.linalg.eigh(block @ block.T / len(moments))
            variances = len(values) * (values + WHITENING_FLOOR * values.mean() + 1e-5)
            whitening.copy_(vectors * variances.rsqrt() @ vectors.T)

    def _prepare_inputs(self, clouds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the results of `moments`, with standardised invariants."""
        frames, moments, invariants = self.moments(clouds)
        return frames, moments, (invariants - self.invariant_mean) / self.invariant_scale

    def _mix_moments(self, moments: Tensor, invariants: Tensor) -> tuple[Tensor, Tensor | None]:
        """Sum the whitened channels of each degree, with the mixer's weights.

        In GL(2)+, also predict the polar coordinates of each cloud's stretch. Removing it makes
        the frame the same for every cloud too.
        """
        count, channel_count, size = moments.shape
        degree_count = self.basis.max_degree
        hidden = self.mixer(invariants)
        weights = self.weight_head(hidden).view(-1, degree_count, channel_count)
        weights = (weights.transpose(0, 1) @ self.channel_whitening).transpose(0, 1)
        # One product for all pairs of degrees is faster than one for each degree.
        products = weights.reshape(count, -1, channel_count) @ moments
        indices = self.basis.degree_indices.expand(count, self.settings.channels, 1, size)
        features = products.view(count, -1, degree_count, size).gather(2, indices)[:, :, 0]
        if self.group.compact:
            return features, None
        # A traceless symmetric matrix transforms as the harmonics of degree 2.
        log_scale, weights = self.stretch_head(hidden).split([1, channel_count], 1)
        shear = ((weights @ self.channel_whitening[1])[..., None] * moments[..., 2:4]).sum(1)
        diagonal, off_diagonal = shear.split(1, 1)
        stretch = [0 * log_scale, log_scale + diagonal, off_diagonal, log_scale - diagonal]
        return features, torch.cat(stretch, 1)

    def _compute_targets(self) -> Tensor:
        """Return (channels, size) targets that are orthonormal within each degree."""
        same_degree = self.basis.expand_degrees(self.basis.degree_masks)
        targets: list[Tensor] = []
        for target in self.raw_targets * self.basis.is_nonzero:
            # Detached, so that the channels are ordered by signal, as in Sanger's rule.
            for earlier in targets:
                target = target - (target * earlier.detach()) @ same_degree * earlier.detach()
            targets.append(target * (target.square() @ same_degree + 1e-12).rsqrt())
        return torch.stack(targets)

    @torch.no_grad()
    def _fit_gains(self, features: Tensor) -> None:
        """Zero each block whose held-out mean is not significant, and scale the others to 1."""
        signals = self.basis.sum_degrees(features * self._compute_targets())
        means = signals.mean(0)
        errors = (signals.std(0, correction=0) + 1e-3) / len(signals) ** 0.5
        thresholds = (self.settings.min_z_score * errors).clamp_min(self.settings.min_signal)
        is_significant = means > thresholds
        if not is_significant.any():
            logger.warning(
                "No feature is significant on %d held-out clouds, so every rotation is sampled.",
                len(signals),
            )
        self.gains.copy_(self.basis.expand_degrees(is_significant / (means.abs() + GAIN_FLOOR)))


def _build_head(input_size: int, output_size: int) -> nn.Linear:
    head = nn.Linear(input_size, output_size)
    for parameter in head.parameters():
        parameter.data *= 0.1
    return head
