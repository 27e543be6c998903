"""Algorithms 1-3 of the paper: the loss, the integrator and the sampler."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from lieflow.config.base import parse_settings
from lieflow.config.groups import Hypothesis
from lieflow.config.symmetry import LieFlowSettings, SamplerSettings
from lieflow.data.point_clouds import PointClouds, to_point_clouds
from lieflow.encoders.encoding import Encoding
from lieflow.encoders.steerable import BagEncoding, Steerable, SteerableEncoding
from lieflow.errors import InputError
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.method import Clouds, Method
from lieflow.networks import build_network
from lieflow.training import Objective, Trainer
from lieflow.training.batches import BatchSampler
from lieflow.training.devices import use_seed

MIN_TRACE_STEPS = 100
RESTART_TIME = 2 / 3  # paths are then at most 60 degrees from their end
MIN_COARSE_STEPS = 3
DENOISING_TOLERANCE = 1e-4  # an element that moves less has converged
CHIRALITY_Z_SCORE = 5
CHIRALITY_FLOOR = 0.01  # above the effect of rounding
REFLECTION_CANDIDATE_COUNT = 64
REFLECTION_TOLERANCE = 0.15  # relative to the norm of the mean features
BIAS_CLOUD_COUNT = 2000
MAX_BIAS = 0.1  # bounds the influence of an outlier on each coordinate
MIN_BAG_SIZE = 2
MIN_BAG_COUNT = 100  # the training clouds fill at least this many disjoint bags


class LieFlow(Method):
    """Flow matching from the hypothesis group's prior to the symmetries of the data.

    With the steerable encoder, a second network learns the same flow on bags of clouds.
    """

    supports_reflections = True
    max_bag_size: Tensor
    bias: Tensor  # the element by which the modes of `network` are offset from the data
    reflection: Tensor  # under O3, an improper symmetry, or the identity if there is none

    def __init__(self, hypothesis: Hypothesis, point_count: int, settings: LieFlowSettings) -> None:
        group = hypothesis_group(hypothesis, settings.paths, settings.algebra)
        super().__init__(group, point_count, settings.encoder, settings.get_steerable())
        self.settings = settings
        self.network = build_network(self.encoder, group.dimension, **dict(settings.network))
        if settings.encoder == "steerable":
            bag_settings = dict(settings.bag_network)
            self.bag_network = build_network(self.encoder, group.dimension, **bag_settings)
            self.register_buffer("max_bag_size", torch.tensor(MIN_BAG_SIZE))
            self.register_buffer("bias", torch.eye(group.space, dtype=group.dtype))
        if group.has_reflections:
            self.register_buffer("reflection", torch.eye(group.space))

    def fit(self, points: Clouds, trainer: Trainer, estimates_centre: bool = False) -> None:
        super().fit(points, trainer, estimates_centre)
        if self.group.has_reflections:
            clouds = to_point_clouds(points)
            self._fit_reflection(self.normaliser(clouds, self._sample_bag_indices(clouds)))

    def learn(self, data: Encoding, trainer: Trainer) -> None:
        settings = self.settings
        batches = BatchSampler(len(data), settings.batch, settings.batching, data.device)
        objective = Objective(
            lambda: self.loss(data[batches.sample_indices()].add_noise(settings.feature_noise)),
            self.network.parameters(),
            **dict(settings.optimiser),
            capturable=True,
            prepare=batches.prepare_step,
        )
        objectives = [objective]
        if isinstance(data, SteerableEncoding):
            objectives.append(self._build_bag_objective(data))
        trainer.train(self, objectives, settings.steps)
        if isinstance(data, SteerableEncoding):
            with torch.no_grad():
                modes = self._find_own_modes(data[:BIAS_CLOUD_COUNT], settings.sampler)
            offsets = self.group.log(modes).clamp(-MAX_BIAS, MAX_BIAS)
            self.bias.copy_(self.group.exp(offsets.mean(0)))

    def loss(self, x_1: Encoding) -> Tensor:
        """Algorithm 1. With x_0 = g x_1 and A = log(g^-1), exp(tA) x_0 is exp(-(1 - t) A) x_1."""
        a = -self.group.sample_coordinates(len(x_1), x_1.device)
        t = sample_training_times(len(x_1), self.settings.time_powers, x_1.device)
        output = self._apply_network(x_1.moved(self.group.exp((t - 1) * a)), t)
        if self.settings.predict == "remainder":
            # Near an element A is discontinuous, but the displacement (1 - t) A is smooth.
            return ((output - (1 - t) * a).square() / (1.05 - t)).mean()
        return (output - a).square().mean()

    def predict_velocity(self, x_t: Encoding, t: float) -> Tensor:
        """Return the coordinates of A at time `t`, with shape (len(x_t), group.dimension)."""
        output = self._apply_network(x_t, torch.full((len(x_t), 1), t, device=x_t.device))
        velocity = output / (1 - t) if self.settings.predict == "remainder" else output
        return velocity.to(self.group.dtype)

    def flow(self, x_1: Encoding, g: Tensor, times: Sequence[float]) -> Iterator[Tensor]:
        """Algorithm 2, from x_0 = g x_1. After each Euler step, yield M g, where x_t = M g x_1."""
        for t, next_t in pairwise(times):
            step = (next_t - t) * self.predict_velocity(x_1.moved(g), t)
            g = self.group.advance_elements(g, step)
            yield g

    def draw(self, x: Encoding, **sampler: Any) -> Tensor:
        """Algorithm 3. With the steerable encoder, relative to the mode nearest to the cloud."""
        settings = self._parse_sampler(sampler)
        h = self._sample_modes(x, settings)
        if not isinstance(x, SteerableEncoding):
            return h @ self._find_own_modes(x, settings).inverse() if settings.refine else h
        # A cloud's noise is a right factor of both h and its own mode, and the network's bias is
        # a left factor. A large bag has no noise.
        if isinstance(x, BagEncoding):  # all rows are one bag
            inverse = self._find_own_modes(x[:1], settings).inverse()
            h = inverse @ h if x.labels[0] >= self.max_bag_size else h @ inverse
        else:
            h = self.bias.inverse() @ h @ self._find_own_modes(x, settings).inverse() @ self.bias
        if self.group.has_reflections:
            h = torch.where(torch.rand(len(h), 1, 1, device=x.device) < 0.5, self.reflection @ h, h)
        return h

    def encode_conditions(
        self, clouds: PointClouds, n: int, sampler: dict[str, Any]
    ) -> tuple[Encoding, Tensor]:
        is_pooled = self._parse_sampler(sampler).pooled
        if is_pooled and self.settings.encoder != "steerable":
            raise InputError(
                f"Pooled sampling needs `encoder: steerable`, but got {self.settings.encoder!r}."
            )
        if not is_pooled or len(clouds) == 1:
            return super().encode_conditions(clouds, n, sampler)
        bag = self._pool_encodings(self.encode_clouds(clouds, self._sample_bag_indices(clouds)))
        return bag, torch.zeros(n, dtype=torch.long)

    def _sample_bag_indices(self, clouds: PointClouds) -> np.ndarray:
        return torch.randperm(len(clouds))[: self.settings.steerable.max_clouds].numpy()

    def _pool_encodings(self, x: Encoding) -> BagEncoding:
        bag = cast(SteerableEncoding, x).average()
        return replace(bag, labels=bag.labels.minimum(self.max_bag_size))

    @torch.no_grad()
    def _fit_reflection(self, clouds: Tensor) -> None:
        """Flow the inverted clouds to the data, and keep the result if the two then agree.

        They agree if the clouds have no net chirality, and their mean features match.
        """
        encoder = cast(Steerable, self.encoder)
        pseudoscalars = encoder.moments.compute_pseudoscalars(clouds)
        errors = pseudoscalars.std(0, correction=0) / len(clouds) ** 0.5
        if (pseudoscalars.mean(0).abs() > CHIRALITY_Z_SCORE * errors + CHIRALITY_FLOOR).any():
            return
        bag, rows = self._pool_encodings(encoder(clouds)), [0] * REFLECTION_CANDIDATE_COUNT
        inverted = self._pool_encodings(encoder(-clouds))[torch.tensor(rows)]
        sampler = self.settings.sampler
        rotations = self._sample_modes(inverted, sampler)
        rotations = self._find_own_modes(bag, sampler).mT @ rotations
        features = encoder.compute_features(bag)
        residuals = (encoder.compute_features(inverted.moved(rotations)) - features).norm(dim=1)
        if residuals.min() <= REFLECTION_TOLERANCE * features.norm():
            self.reflection.copy_(-rotations[residuals.argmin()])

    def _parse_sampler(self, overrides: dict[str, Any]) -> SamplerSettings:
        return parse_settings(SamplerSettings, dict(self.settings.sampler) | overrides)

    def _apply_network(self, x: Encoding, t: Tensor) -> Tensor:
        output: Tensor = (self.bag_network if isinstance(x, BagEncoding) else self.network)(x, t)
        return output

    def _build_bag_objective(self, data: SteerableEncoding) -> Objective:
        batch_size = self.settings.batch
        # A bag's sampling noise must hide the chance asymmetry of the data set that it comes from.
        max_size = max(len(data) // MIN_BAG_COUNT, MIN_BAG_SIZE)
        self.max_bag_size.fill_(max_size)

        def compute_loss() -> Tensor:
            # Half of the sizes are log-uniform, and half are the maximum.
            exponents = (2 * torch.rand(batch_size, device=data.device)).clamp_max(1)
            sizes = (MIN_BAG_SIZE * (exponents * math.log(max_size / MIN_BAG_SIZE)).exp()).round()
            bags = data.draw(batch_size + max_size).average_rows(sizes.long())
            return self.loss(bags.add_noise(self.settings.feature_noise))

        optimiser = dict(self.settings.optimiser)
        return Objective(compute_loss, self.bag_network.parameters(), **optimiser, capturable=True)

    def _sample_modes(self, x: Encoding, settings: SamplerSettings) -> Tensor:
        """Return the elements that carry `x` to random modes of the data.

        A prior that is not invariant under the subgroup biases one pass towards the identity, so
        any but the Haar measure takes `hops` passes.
        """
        if settings.grid == "quantiles":
            times = compute_time_quantiles(settings.steps, self.settings.time_powers)
        else:
            times = compute_time_grid(settings.steps, settings.crowding)
        is_refined = isinstance(x, SteerableEncoding) or settings.refine
        is_restarted = (
            isinstance(x, BagEncoding) if isinstance(x, SteerableEncoding) else is_refined
        )
        hop_count = 1 if self.group.has_invariant_prior else settings.hops
        coarse_steps = max(math.ceil(settings.steps / 4), MIN_COARSE_STEPS)
        # Early hops only mix the elements, so a coarse grid is enough.
        early_times = compute_time_grid(coarse_steps, 1) if is_refined else times
        h = torch.eye(self.group.space, dtype=self.group.dtype, device=x.device)
        for grid in [early_times] * (hop_count - 1) + [times]:
            *_, h = self.flow(x, self.group.sample_prior(len(x), x.device) @ h, grid)
        # The end of a new random path leads out of a spurious attractor, and back to a true one.
        for _ in range(settings.restarts if is_restarted else 0):
            noise = (1 - RESTART_TIME) * self.group.sample_coordinates(len(x), x.device)
            grid = np.linspace(RESTART_TIME, 1, coarse_steps + 1).tolist()
            *_, h = self.flow(x, self.group.exp(noise) @ h, grid)
        return self._denoise_elements(x, h, settings) if is_refined else h

    def _find_own_modes(self, x: Encoding, settings: SamplerSettings) -> Tensor:
        """Return the elements that carry `x` to the nearest modes of the data."""
        identity = torch.eye(self.group.space, dtype=self.group.dtype, device=x.device)
        return self._denoise_elements(x, identity.expand(len(x), -1, -1), settings)

    def _denoise_elements(self, x: Encoding, h: Tensor, settings: SamplerSettings) -> Tensor:
        """Iterate towards the fixed point of the predicted end of the path."""
        h, rows = h.clone(), torch.arange(len(x), device=x.device)
        for _ in range(settings.denoising_steps):
            previous = h[rows]
            (current,) = self.flow(x[rows], previous, [settings.denoising_time, 1])
            h[rows] = current
            rows = rows[(current - previous).norm(dim=(1, 2)) > DENOISING_TOLERANCE]
            if not len(rows):
                break
        return h


@torch.no_grad()
def trace_paths(model: LieFlow, clouds: np.ndarray, steps: int, seed: int = 0) -> np.ndarray:
    """Return one pass of the sampler from each cloud, at `steps + 1` equally spaced times.

    The shape is (steps + 1, len(clouds), d, d). At least `MIN_TRACE_STEPS` Euler steps are taken.
    """
    stride = math.ceil(MIN_TRACE_STEPS / steps)
    with use_seed(seed):
        x_1 = model.encode_clouds(clouds)
        g = model.group.sample_prior(len(x_1), x_1.device)
    path = torch.stack([g, *model.flow(x_1, g, compute_time_grid(steps * stride, 1))])
    return model.unwhiten_elements(path[::stride]).cpu().numpy()


def sample_training_times(count: int, powers: Sequence[float], device: torch.device) -> Tensor:
    """Return (count, 1) times in [0, 1], split equally among the densities p t^(p - 1)."""
    chunks = torch.rand(count, 1, device=device).tensor_split(len(powers))
    return torch.cat([chunk ** (1 / power) for chunk, power in zip(chunks, powers, strict=True)])


def compute_time_grid(steps: int, exponent: float) -> list[float]:
    """Return `steps + 1` times from 0 to 1, which are denser near 1 if `exponent` is above 1."""
    return [1 - (1 - step / steps) ** exponent for step in range(steps + 1)]


def compute_time_quantiles(steps: int, powers: Sequence[float]) -> list[float]:
    """Return the `steps + 1` quantiles of the training times: (i / steps)^(1 / p) for one power."""
    levels, times = np.arange(1, steps) / steps, np.zeros(steps - 1)
    for bit in range(1, 53):  # bisection, because a mixture's CDF has no closed-form inverse
        midpoints = times + 0.5**bit
        times = np.where(np.power.outer(midpoints, powers).mean(1) <= levels, midpoints, times)
    return [0.0, *times.tolist(), 1.0]


METHOD = LieFlow
