"""Closed forms for SO(2) and SO(3), with uniform priors."""

import math

import roma
import torch
from torch import Tensor

from lieflow.groups.algebra import build_orthogonal_basis
from lieflow.groups.base import Group, compute_volumes, stack_matrices


def build_rotations_2d(angle: Tensor) -> Tensor:
    """Return the (..., 2, 2) rotations by `angle`, in radians."""
    return stack_matrices(angle.cos(), -angle.sin(), angle.sin(), angle.cos())


def compute_angles(g: Tensor) -> Tensor:
    """Return the angle of the plane rotation nearest to `g`, in [-pi, pi]."""
    return torch.atan2(g[..., 1, 0] - g[..., 0, 1], g[..., 0, 0] + g[..., 1, 1])


class Rotations(Group):
    has_harmonics = has_invariant_prior = True

    def register_clouds(self, sources: Tensor, targets: Tensor) -> Tensor:
        # A missing point is zero, so it does not contribute to this product.
        return roma.special_procrustes(targets.mT @ sources)

    def compute_invariants(self, clouds: Tensor) -> Tensor:
        # Radii alone do not distinguish mirror images, nor any two shapes on a sphere.
        return torch.stack([clouds.norm(dim=-1), compute_volumes(clouds)], 1)


class SO2(Rotations):
    """Coordinate: the angle."""

    def __init__(self) -> None:
        super().__init__(build_orthogonal_basis(2))

    def sample_coordinates(self, count: int, device: torch.device | None = None) -> Tensor:
        return self.log(self.sample_prior(count, device))

    def sample_prior(self, count: int, device: torch.device | None = None) -> Tensor:
        return build_rotations_2d(math.pi * (2 * torch.rand(count, device=device) - 1))

    def exp(self, coordinates: Tensor) -> Tensor:
        return build_rotations_2d(coordinates[..., 0])

    def log(self, elements: Tensor) -> Tensor:
        return compute_angles(elements)[..., None]


class SO3(Rotations):
    """Coordinates: the rotation vector."""

    def __init__(self) -> None:
        super().__init__(build_orthogonal_basis(3))

    def sample_prior(self, count: int, device: torch.device | None = None) -> Tensor:
        return roma.random_rotmat(count, device=device)

    def sample_coordinates(self, count: int, device: torch.device | None = None) -> Tensor:
        # A Gaussian quaternion is uniform. This takes a tenth of the time of `log`.
        real, imaginary = torch.randn(count, 4, device=device).split([1, 3], 1)
        norms = imaginary.norm(dim=1, keepdim=True)
        return imaginary * (2 * torch.atan2(norms, real.abs()) / norms)

    def exp(self, coordinates: Tensor) -> Tensor:
        # Rodrigues' formula, in a third of the time that roma takes.
        identity = torch.eye(3, dtype=coordinates.dtype, device=coordinates.device)
        basis = self.basis.to(coordinates)
        angles = coordinates.norm(dim=-1, keepdim=True).clamp_min(1e-12)
        axes, cosines = coordinates / angles, angles.cos()
        skew = (axes * angles.sin()) @ basis.flatten(1) + cosines * identity.flatten()
        return skew.unflatten(-1, (3, 3)) + ((1 - cosines) * axes)[..., None] * axes[..., None, :]

    def log(self, elements: Tensor) -> Tensor:
        return roma.rotmat_to_rotvec(elements)


class O3(SO3):
    """SO(3) and its improper coset. No path reaches the coset, so LieFlow tests for it."""

    has_reflections = True
