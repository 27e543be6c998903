"""Appendix D: the flow from SO(2) to a few angles, and the posterior over a path's endpoint.

Paths are the shorter arcs of the circle, x_t = x_1 + (1 - t) (x_0 - x_1), with x_0 uniform.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from lieflow.encoders.encoding import Encoding
from lieflow.flow.model import LieFlow

VelocityField = Callable[[Tensor, float], Tensor]  # (angles, time) -> angular velocities
GAUSSIAN_START_TIME = 0.99  # from this time, Algorithm 4 uses a Gaussian likelihood
GAUSSIAN_STD = 0.1


def wrap_angles(angle: Tensor) -> Tensor:
    return (angle + math.pi) % (2 * math.pi) - math.pi


def build_scalar_field(model: LieFlow) -> VelocityField:
    """Return the velocity of a model that was fitted to single points on the unit circle."""

    @torch.no_grad()
    def compute_velocity(angles: Tensor, t: float) -> Tensor:
        points = torch.stack([angles.cos(), angles.sin()], -1).view(-1, 1, 2)
        labels = model.encode_clouds(points[:1]).labels.expand(len(points))
        return model.predict_velocity(Encoding(points, labels), t).view_as(angles)

    return compute_velocity


def compute_exact_posterior(x_t: Tensor, t: float, modes: Tensor) -> Tensor:
    """Return p(x_1 | x_t), which is uniform over the modes within (1 - t) pi of `x_t`.

    A learnt path can be farther than that from every mode. It is then assigned to the nearest.
    """
    distance = wrap_angles(x_t[..., None] - modes).abs()
    is_reachable = (distance <= (1 - t) * math.pi) | (distance == distance.amin(-1, keepdim=True))
    return is_reachable / is_reachable.sum(-1, keepdim=True)


def build_exact_field(modes: Tensor) -> VelocityField:
    """Return the minimiser of the flow matching loss: the posterior mean of the velocity."""

    def compute_velocity(x_t: Tensor, t: float) -> Tensor:
        return (compute_exact_posterior(x_t, t, modes) * wrap_angles(modes - x_t[..., None])).sum(
            -1
        ) / (1 - t)

    return compute_velocity


def integrate_field(field: VelocityField, x_0: Tensor, times: list[float]) -> Tensor:
    """Return unwrapped angles of shape (len(times), *x_0.shape), by Euler's method."""
    path = [x_0]
    for t, next_t in pairwise(times):
        path.append(path[-1] + (next_t - t) * field(path[-1], t))
    return torch.stack(path)


def compute_log_density_change(field: VelocityField, times: list[float], size: int = 720) -> Tensor:
    """Return minus the integrated divergence from `size` equally spaced angles: (times, size)."""
    path = integrate_field(field, torch.linspace(-math.pi, math.pi, size + 1)[:-1], times)
    change, step = [torch.zeros(size)], 1e-2
    for x_t, (t, next_t) in zip(path, pairwise(times), strict=False):
        divergence = (field(x_t + step, t) - field(x_t - step, t)) / (2 * step)
        change.append(change[-1] - (next_t - t) * divergence)
    return torch.stack(change)


def estimate_posterior(
    field: VelocityField, path: Tensor, times: list[float], modes: Tensor, bounded: bool = True
) -> Tensor:
    """Algorithm 4: return p(x_1 | x_t) along (times, n) paths: (times, n, modes).

    Unless `bounded`, the prior's density is taken as one constant even where the inverted x_0 lies
    more than pi from its mode, where no path starts.
    """
    change = compute_log_density_change(field, times)
    size = change.shape[1]
    posteriors = []
    for x_t, t, change_t in zip(path, times, change, strict=True):
        offset = wrap_angles(x_t[:, None] - modes)
        if t >= GAUSSIAN_START_TIME:
            log_likelihood = -offset.square() / (2 * GAUSSIAN_STD**2)
        else:
            x_0 = modes + offset / (1 - t)
            log_likelihood = change_t[
                ((x_0 + math.pi) / (2 * math.pi) * size).round().long() % size
            ]
            if bounded:
                log_likelihood[compute_exact_posterior(x_t, t, modes) == 0] = -math.inf
        posteriors.append(log_likelihood.softmax(-1))
    return torch.stack(posteriors)


def compute_entropy(posterior: Tensor) -> Tensor:
    return torch.special.entr(posterior).sum(-1)
