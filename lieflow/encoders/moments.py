"""Harmonic moments of clouds and their rotation invariants: the steerable encoder's input."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from lieflow.config.symmetry import SteerableSettings
from lieflow.groups.base import Group
from lieflow.groups.harmonics import Harmonics

CHUNK_POINT_COUNT = 16_384  # the harmonics of a chunk stay in cache
GPU_CHUNK_POINT_COUNT = 1_000_000
PROJECTION_WEIGHT = 0.3  # makes a projection's harmonics about as large as a shell's
TRIPLE_STRIDES = (1, 2, 3, 5)  # between the shells of a triple product


class Moments(nn.Module):
    """The harmonics of each radial shell, of random projections, and of the centroid.

    A shell sums over the points near one radius, in any order. A projection is a fixed random
    combination of the points by index, so it is informative only if they are ordered. Both are
    taken about the cloud's own centroid, so an error in the common centre cannot reveal a pose.
    """

    scale: Tensor  # the radius of the outermost shell
    projections: Tensor  # (projection_count, point_count)

    def __init__(self, group: Group, point_count: int, settings: SteerableSettings) -> None:
        super().__init__()
        self.group, self.shell_count = group, settings.shells
        self.basis = Harmonics(group.space, settings.max_degree * (2 if group.space == 2 else 1))
        self.channel_count = settings.shells + settings.projections + 1
        self.invariant_count = self.channel_count + settings.shells * self.basis.max_degree
        projections = torch.randn(settings.projections, point_count) / point_count**0.5
        self.register_buffer("scale", torch.tensor(1.0))
        self.register_buffer("projections", projections)

    def fit_scale(self, clouds: Tensor) -> None:
        """Set `scale` to the median radius of `clouds`, or to their distance if they are points."""
        _, points, centroids, _ = self._centre_clouds(clouds)
        radius, distance = points.norm(dim=-1).amax(1).median(), centroids.norm(dim=-1).median()
        self.scale.copy_(torch.where(radius > 1e-5 * distance, radius, distance).clamp_min(1e-20))

    def forward(self, clouds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the frames, moments and invariants of (n, point_count, d) `clouds`.

        The shapes are (n, d, d), (n, channel_count, basis.size) and (n, invariant_count). A frame
        is the identity in a rotation group, and the root of the cloud's covariance in GL(2)+.
        """
        frames, points, centroids, point_weights = self._centre_clouds(clouds)
        points, count = points / self.scale, clouds.shape[1]
        indexed_count = min(count, self.projections.shape[1])
        projected = self.projections[:, :indexed_count] @ points[:, :indexed_count]
        if self.group.space == 3:
            # The harmonics of coplanar vectors span only half of each degree.
            projected += 2 * torch.linalg.cross(projected.roll(1, 1), projected.roll(2, 1))
        vectors = torch.cat([points, projected, centroids / self.scale], 1)
        vectors = vectors.permute(2, 0, 1).contiguous()
        radii = vectors.square().sum(0).sqrt()
        harmonics = self.basis.evaluate(vectors / radii.clamp_min(1e-12)).permute(1, 2, 0)
        # The direction of a vector near zero is rounding error.
        amplitudes = (self.shell_count * radii).square().tanh()[..., None]
        shells = torch.arange(1, self.shell_count + 1, device=clouds.device)
        distances = self.shell_count * radii[:, :count, None].clamp_max(1.1) - shells
        weights = distances.square_().clamp_max_(20).neg_().exp_().mul_(point_weights)
        shell_moments = (weights * amplitudes[:, :count]).mT @ harmonics[:, :count]
        other_moments = PROJECTION_WEIGHT * amplitudes[:, count:] * harmonics[:, count:]
        norms = self.basis.sum_degrees(shell_moments.square()).sqrt().flatten(1)
        invariants = torch.cat([weights.sum(1), radii[:, count:], norms], 1)
        return frames, torch.cat([shell_moments, other_moments], 1), invariants

    def compute_pseudoscalars(self, clouds: Tensor) -> Tensor:
        """Return (n, m) rotation invariants of 3D `clouds`, of order 1, that inversion negates."""

        def compute_chunk(chunk: Tensor) -> tuple[Tensor]:
            _, moments, invariants = self(chunk)
            vectors = moments[:, : self.shell_count, [2, 3, 0]]  # x, y and z of degree 1
            vectors = vectors / (vectors.norm(dim=-1, keepdim=True) + 0.02)
            volumes = [
                (vectors.roll(-stride, 1).cross(vectors, -1) * vectors.roll(stride, 1)).sum(-1)
                for stride in TRIPLE_STRIDES
            ]
            return (torch.cat([*volumes, invariants - self(-chunk)[2]], 1),)

        return map_chunks(compute_chunk, clouds)[0]

    def _centre_clouds(self, clouds: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the frames, and in those frames the centred points and the centroids.

        The last result is each point's weight, which is 0 for a missing point.
        """
        is_present = clouds.any(-1, keepdim=True).float()
        counts = is_present.sum(1, keepdim=True).clamp_min(1)
        centroids = clouds.sum(1, keepdim=True) / counts
        points = (clouds - centroids) * is_present
        frames = self.group.compute_stretch_frames(points / counts.sqrt())
        if not self.group.compact:
            inverses = frames.inverse().float()
            points, centroids = points @ inverses, centroids @ inverses
        return frames, points, centroids, is_present * counts.rsqrt()


def map_chunks(function: Callable[[Tensor], tuple[Tensor, ...]], clouds: Tensor) -> list[Tensor]:
    """Apply `function` to chunks of `clouds`, and concatenate each of its results."""
    point_count = GPU_CHUNK_POINT_COUNT if clouds.is_cuda else CHUNK_POINT_COUNT
    chunks = clouds.split(max(point_count // (clouds.shape[1] + 16), 1))
    return [torch.cat(parts) for parts in zip(*map(function, chunks), strict=True)]
