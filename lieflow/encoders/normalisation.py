"""The centre, unit and missing points of a user's clouds."""

import numpy as np
import torch
from torch import Tensor, nn

from lieflow.data.point_clouds import PointClouds
from lieflow.errors import InputError
from lieflow.groups.base import Group

ORIGIN_MARKER = 1e-30  # moves a real point off zero, which encoders read as a missing point
MAX_SAMPLE_POINTS = 1_000_000


class Normaliser(nn.Module):
    """Converts `PointClouds` to a padded float32 tensor in which only missing points are zero.

    Until `fit_frame` is called, the centre is the origin and the unit is 1. For an affine group,
    each point gets a last coordinate of 1.
    """

    centre: Tensor
    unit: Tensor
    is_ragged: Tensor  # whether the training clouds differed in length
    is_zero_real: Tensor  # (point_count,) the indices at which training had a real point at zero

    def __init__(self, group: Group, point_count: int) -> None:
        super().__init__()
        self.group, self.point_count = group, point_count
        self.register_buffer("centre", torch.zeros(group.point_dimension, dtype=torch.float64))
        self.register_buffer("unit", torch.tensor(1, dtype=torch.float64))
        self.register_buffer("is_ragged", torch.tensor(False))
        self.register_buffer("is_zero_real", torch.zeros(point_count, dtype=torch.bool))
        self.register_load_state_dict_pre_hook(_add_missing_buffers)

    def check_clouds(self, clouds: PointClouds, allows_longer: bool = False) -> None:
        """Raise `InputError` unless `clouds` have the dimension and length of the model's."""
        if clouds.dimension != self.group.point_dimension:
            raise InputError(
                f"This hypothesis group needs clouds x points x {self.group.point_dimension}, "
                f"but got the shape {clouds.shape}."
            )
        length = clouds.shape[1]
        is_variable = self.is_ragged and (allows_longer or length < self.point_count)
        if length != self.point_count and not is_variable:
            raise InputError(
                f"The model takes clouds of {self.point_count} points, but got {length}."
            )

    def fit_padding(self, clouds: PointClouds) -> None:
        """Record where zeros are real, which one cloud passed to `sample` cannot show."""
        self.is_ragged.fill_(clouds.is_ragged)
        is_real = clouds.pad(clouds.present & ~clouds.points.any(1)).any(0)
        self.is_zero_real.copy_(torch.from_numpy(is_real))

    def fit_frame(self, clouds: PointClouds) -> None:
        """Estimate the point about which the group acts, and the clouds' unit of length."""
        group = self.group
        if group.is_affine and not group.has_all_translations():
            return  # another origin or unit would give another group
        sample_size = max(MAX_SAMPLE_POINTS // clouds.shape[1], 100)
        sample = clouds.select(torch.randperm(len(clouds))[:sample_size].numpy())
        is_present = torch.tensor(sample.pad(sample.present))
        points = torch.tensor(sample.pad(sample.points), dtype=torch.float64)
        if not points.any():
            raise InputError("Every coordinate of the clouds is 0, so they determine no element.")
        counts = is_present.sum(1, keepdim=True)
        centroids = (points.sum(1) / counts)[counts[:, 0] > 0]
        is_fixed = ((points == points[0]).all(2) & is_present).all(0)
        fixed_points, points = points[0, is_fixed], points[is_present]
        if (points == points[0]).all():
            self.unit.copy_(points[0].abs().max())
            return
        if group.is_affine:
            centre = points.mean(0)
        elif not (group.compact or group.has_harmonics):
            centre = torch.zeros_like(points[0])  # as for four-momenta, the origin is not arbitrary
        else:
            spread = (points - points.mean(0)).square().sum(1).mean().sqrt()
            whitening = group.compute_whitening(((points - points.mean(0)) / spread)[None]).double()
            centre = estimate_centre(centroids @ whitening / spread) @ whitening.inverse() * spread
            # Every symmetry fixes a point that is the same in all clouds, such as a root joint.
            centre = fixed_points.mean(0) if len(fixed_points) else centre
        self.centre.copy_(centre)
        # A power of two changes no digit of the data.
        self.unit.copy_((points - centre).square().sum(1).mean().sqrt().log2().round().exp2())

    def forward(self, clouds: PointClouds, indices: np.ndarray | slice = slice(None)) -> Tensor:
        """Return the clouds at `indices`, with shape (count, at least `point_count`, d)."""
        points = torch.tensor(clouds.pad(clouds.points)[indices], device=self.centre.device)
        is_present = points.any(-1)
        if clouds.is_ragged or points.shape[1] != self.point_count:
            is_present |= torch.tensor(clouds.pad(clouds.present)[indices], device=points.device)
        else:
            is_present |= self.is_zero_real
        if self.centre.any() or self.unit != 1:
            points = (points - self.centre).div_(self.unit)
        points = points.float().mul_(is_present[..., None])
        points[..., 0].masked_fill_(is_present & ~points.any(-1), ORIGIN_MARKER)
        if self.group.is_affine:
            points = torch.cat([points, is_present[..., None]], -1)
        padding = self.point_count - points.shape[1]
        return nn.functional.pad(points, (0, 0, 0, padding)) if padding > 0 else points

    def restore_elements(self, elements: Tensor) -> Tensor:
        """Give affine `elements` the data's origin and unit. Linear ones act about `centre`."""
        if not self.group.is_affine:
            return elements
        transform = self.unit * torch.eye(self.group.space).to(self.centre)
        transform[:-1, -1], transform[-1, -1] = self.centre, 1
        return transform @ elements.double() @ transform.inverse()


def estimate_centre(centroids: Tensor) -> Tensor:
    """Return the centre of the least-squares sphere through (n, d) `centroids` of unit scale.

    Unlike their mean, it is exact for one shape even if its poses are unevenly sampled. In a
    direction in which the centroids do not vary, it is their mean. It is the origin if it differs
    from that by less than its standard error allows.
    """
    mean = centroids.mean(0)
    offsets = centroids - mean
    covariance = offsets.T @ offsets / len(offsets)
    inverse = torch.linalg.pinv(covariance, atol=1e-8, rtol=1e-2, hermitian=True)
    centre: Tensor = mean + inverse @ (offsets * offsets.square().sum(1, keepdim=True)).mean(0) / 2
    residuals = (centroids - centre).square().sum(1)
    variance = residuals.var(correction=0) * inverse.trace() / 4 / len(offsets)
    return centre * (centre.norm() > 4 * variance.sqrt() + 1e-5)


def _add_missing_buffers(
    module: nn.Module, state: dict[str, Tensor], prefix: str, *_: object
) -> None:
    """Migrate a checkpoint that has no normaliser, whose clouds were used as given."""
    if not any(key.startswith(prefix) for key in state):
        state.update(module.state_dict(prefix=prefix))
