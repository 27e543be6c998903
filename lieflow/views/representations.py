"""Real orthogonal representations rho of SO(2) and SO(3), acting on latents.

A latent has shape (copies, dimension): each row has the irreducible blocks of degree 0 to `degree`.
Group elements are 3 x 3 rotations, about z for SO(2).
"""

import numpy as np
import roma
import torch
from scipy.integrate import lebedev_rule
from scipy.special import sph_harm_y
from torch import Tensor, nn
from torch.nn.functional import normalize

from lieflow.data.images.transforms import compute_z_angles

QUADRATURE_ORDER = 35  # exact for products of harmonics up to degree 17


class SO2Representation(nn.Module):
    """SO(2): a constant, then for each frequency k a plane that rotates by k times the angle."""

    angle_factor = 1.0

    def __init__(self, degree: int) -> None:
        super().__init__()
        self.degree, self.dimension = degree, 2 * degree + 1

    def forward(self, latent: Tensor, rotation: Tensor) -> Tensor:
        frequencies = torch.arange(1, self.degree + 1, device=latent.device)
        phase = compute_z_angles(rotation)[:, None, None] * frequencies
        cos, sin = phase.cos(), phase.sin()
        constant, x, y = latent.split([1, self.degree, self.degree], -1)
        return torch.cat([constant, cos * x - sin * y, sin * x + cos * y], -1)

    def estimate_angle(self, a: Tensor, b: Tensor) -> Tensor:
        """Return the angle of the rotation that best aligns the degree-1 blocks of two latents."""
        plane = [1, 1 + self.degree]
        a, b = (torch.view_as_complex(normalize(z[..., plane], dim=-1)) for z in (a, b))
        return (a.conj() * b).sum(-1).angle().abs()


class SO3Representation(nn.Module):
    """SO(3): the Wigner-D matrices in the basis of real spherical harmonics, with D^1(R) = R."""

    angle_factor = 0.5  # the angle between unit quaternions is half the rotation's

    def __init__(self, degree: int) -> None:
        super().__init__()
        self.degree, self.dimension = degree, (degree + 1) ** 2
        for k in range(2, degree + 1):
            self.register_buffer(f"coupling_{k}", _compute_clebsch_gordan(k), persistent=False)

    def forward(self, latent: Tensor, rotation: Tensor) -> Tensor:
        constant, *blocks = latent.split([2 * k + 1 for k in range(self.degree + 1)], -1)
        rotated = [z @ d.mT for z, d in zip(blocks, self._compute_wigner_d(rotation), strict=True)]
        return torch.cat([constant, *rotated], -1)

    def estimate_angle(self, a: Tensor, b: Tensor) -> Tensor:
        """Return the angle of the rotation that best aligns the degree-1 blocks of two latents."""
        a, b = (normalize(z[..., 1:4], dim=-1) for z in (a, b))
        return roma.rotmat_to_rotvec(roma.special_procrustes(b.mT @ a)).norm(dim=-1)

    def _compute_wigner_d(self, rotation: Tensor) -> list[Tensor]:
        """D^l = C (D^(l-1) kron R) C^T needs no Euler angles, so it has no singular poses."""
        matrices = [rotation]
        for coupling in self.buffers():
            product = matrices[-1][:, :, None, :, None] * rotation[:, None, :, None, :]
            matrices.append(coupling @ product.flatten(3).flatten(1, 2) @ coupling.T)
        return matrices


REPRESENTATIONS: dict[str, type[SO2Representation | SO3Representation]] = {
    "SO2": SO2Representation,
    "SO3": SO3Representation,
}


def _compute_clebsch_gordan(degree: int) -> Tensor:
    """Return the orthonormal projection from the product of degrees l - 1 and 1 onto degree l."""
    points, weights = lebedev_rule(QUADRATURE_ORDER)
    higher, lower = _evaluate_harmonics(degree, points), _evaluate_harmonics(degree - 1, points)
    overlaps = np.einsum("kp,ip,jp,p->kij", higher, lower, points, weights)
    return normalize(torch.tensor(overlaps).flatten(1)).float()


def _evaluate_harmonics(degree: int, points: np.ndarray) -> np.ndarray:
    """Evaluate the real spherical harmonics at unit vectors (3, n), up to a factor per degree."""
    if degree == 1:
        return points
    orders = np.arange(-degree, degree + 1)[:, None]
    values = sph_harm_y(degree, abs(orders), np.arccos(points[2]), np.arctan2(points[1], points[0]))
    return np.where(orders < 0, values.imag, values.real) * np.where(orders == 0, 1, np.sqrt(2))
