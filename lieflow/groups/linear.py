"""Closed forms for GL(2)+, with two priors and two kinds of path."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from lieflow.errors import InputError
from lieflow.groups.algebra import build_linear_basis
from lieflow.groups.base import Group, compute_volumes, stack_matrices
from lieflow.groups.rotations import SO2, build_rotations_2d, compute_angles

MAX_DETERMINANT = 2.0
COVARIANCE_FLOOR = 1e-3
MIN_RELATIVE_DETERMINANT = 1e-10  # below this ratio of singular values, a matrix is singular


def compute_determinants(g: Tensor) -> Tensor:
    return g[..., 0, 0] * g[..., 1, 1] - g[..., 0, 1] * g[..., 1, 0]


def has_positive_determinant(g: Tensor) -> Tensor:
    """Return whether the determinant is positive by more than rounding error."""
    return compute_determinants(g) > MIN_RELATIVE_DETERMINANT * g.square().sum((-2, -1))


def split_trace(g: Tensor) -> tuple[Tensor, Tensor]:
    """Return (m, B) with g = m I + B and B traceless, so that B @ B = -det(B) I."""
    mean = (g[..., 0, 0] + g[..., 1, 1]) / 2
    return mean, g - build_scalar_matrices(mean)


def build_scalar_matrices(value: Tensor) -> Tensor:
    return torch.diag_embed(torch.stack([value, value], -1))


def compute_exp_2d(a: Tensor) -> Tensor:
    mean, traceless = split_trace(a)
    square = -compute_determinants(traceless)
    root = square.abs().clamp_min(1e-30).sqrt()
    even = torch.where(square > 0, root.cosh(), root.cos())
    odd = torch.where(square > 0, root.sinh(), root.sin()) / root
    return mean.exp()[..., None, None] * (
        build_scalar_matrices(even) + odd[..., None, None] * traceless
    )


def compute_log_2d(g: Tensor) -> Tensor:
    """Return the real principal logarithm, or NaN for distinct negative eigenvalues."""
    scale = compute_determinants(g).sqrt()
    even, traceless = split_trace(g / scale[..., None, None])
    square = -compute_determinants(traceless)
    odd = square.abs().clamp_min(1e-60).sqrt()
    stretch = torch.where(even > 0, odd.asinh(), math.nan)
    root = torch.where(square >= 0, stretch, torch.atan2(odd, even))
    logarithm = (root / odd)[..., None, None] * traceless
    # At exactly -I the traceless part is zero, and a rotation by pi is one logarithm.
    is_minus_identity = (even < 0) & (traceless == 0).flatten(-2).all(-1)
    pi, zero = torch.full_like(even, math.pi), torch.zeros_like(even)
    logarithm = torch.where(
        is_minus_identity[..., None, None], stack_matrices(zero, -pi, pi, zero), logarithm
    )
    return build_scalar_matrices(scale.log()) + logarithm


def compute_polar_exp(coordinates: Tensor) -> Tensor:
    """Map (..., 4) coordinates (angle, s11, s12, s22) to exp(S) R(angle)."""
    angle, s11, s12, s22 = coordinates.unbind(-1)
    shear = torch.complex((s11 - s22) / 2, s12)
    size, rotation = shear.abs(), torch.complex(angle.cos(), angle.sin())
    scale = ((s11 + s22) / 2).exp()
    p, q = scale * size.cosh() * rotation, scale * size.sinh() * shear.sgn() * rotation.conj()
    return stack_matrices(p.real + q.real, q.imag - p.imag, q.imag + p.imag, p.real - q.real)


def compute_polar_log(g: Tensor) -> Tensor:
    """Invert `compute_polar_exp`. As a map of complex numbers, g is z -> (p z + q conj(z)) / 2."""
    a, b, c, d = g.flatten(-2).unbind(-1)
    p, q = torch.complex(a + d, c - b), torch.complex(a - d, c + b)
    log_scale = (a * d - b * c).log() / 2
    shear = (((p.abs() + q.abs()) / 2).log() - log_scale) * (p * q).sgn()
    return torch.stack([p.angle(), log_scale + shear.real, shear.imag, log_scale - shear.real], -1)


def transform_to_prior_l(uniform: Tensor) -> Tensor:
    """Map (n, 4) uniform numbers to the exponential of a matrix with entries in [-pi, pi]."""
    return compute_exp_2d(math.pi * (2 * uniform - 1).unflatten(-1, (2, 2)))


def transform_to_prior_m(uniform: Tensor) -> Tensor:
    """Map (n, 4) uniform numbers to a rotation times scales in [0.5, 2] times a shear."""
    angle, shear = math.pi * (2 * uniform[:, 0] - 1), 2 * uniform[:, 1] - 1
    width, height = (0.5 + 1.5 * uniform[:, 2:]).unbind(1)
    return build_rotations_2d(angle) @ stack_matrices(
        width, width * shear, torch.zeros_like(width), height
    )


class MatrixSO2(SO2):
    """SO(2) with all four matrix entries as coordinates, as in the authors' code.

    The targets are skew-symmetric. A network's predictions are not, so samples leave SO(2).
    """

    def __init__(self) -> None:
        Group.__init__(self, build_linear_basis(2))
        self.compact = True  # as its prior and its paths are

    def exp(self, coordinates: Tensor) -> Tensor:
        return compute_exp_2d(coordinates.unflatten(-1, (2, 2)))

    def log(self, elements: Tensor) -> Tensor:
        angle = compute_angles(elements)
        zero = torch.zeros_like(angle)
        return torch.stack([zero, -angle, angle, zero], -1)


class GL2(Group):
    """The paper's paths, exp(sA). Coordinates: the entries of A, row by row."""

    has_harmonics = True
    dtype = torch.float64  # prior L reaches condition numbers of 1e5

    def __init__(self, from_uniform: Callable[[Tensor], Tensor]) -> None:
        super().__init__(build_linear_basis(2))
        self.from_uniform = from_uniform

    def sample_coordinates(self, count: int, device: torch.device | None = None) -> Tensor:
        return self.log(self.sample_prior(count, device))

    def sample_prior(self, count: int, device: torch.device | None = None) -> Tensor:
        # Over half are accepted. A fixed surplus, unlike a loop, needs no host synchronisation.
        proposals = self.from_uniform(
            torch.rand(2 * count + 256, 4, dtype=self.dtype, device=device)
        )
        return proposals[self.is_rejected(proposals).argsort(stable=True)[:count]]

    def is_rejected(self, g: Tensor) -> Tensor:
        return (compute_determinants(g) > MAX_DETERMINANT) | self.log(g).isnan().any(-1)

    def exp(self, coordinates: Tensor) -> Tensor:
        return compute_exp_2d(coordinates.unflatten(-1, (2, 2)))

    def log(self, elements: Tensor) -> Tensor:
        return compute_log_2d(elements).flatten(-2)

    def compute_whitening(self, clouds: Tensor) -> Tensor:
        # The paper's paths start in the data's own coordinates.
        return torch.eye(2, dtype=self.dtype, device=clouds.device)

    def compute_stretch(self, frames: Tensor) -> Tensor:
        stretch = compute_polar_log(frames.to(self.dtype))[:, 1:].float()
        return torch.cat([stretch / 8, stretch.tanh() / 4], 1)

    def compute_stretch_frames(self, points: Tensor) -> Tensor:
        # The points are white on average, so the regulariser only affects collinear clouds.
        identity = super().compute_stretch_frames(points)
        covariances = (points.mT @ points).to(self.dtype) + COVARIANCE_FLOOR * identity
        return compute_polar_exp(compute_polar_log(covariances) / 2)

    def register_clouds(self, sources: Tensor, targets: Tensor) -> Tensor:
        sources = sources * targets.any(-1, keepdim=True)
        solution = targets.mT @ sources @ torch.linalg.pinv(sources.mT @ sources)
        # For different or collinear shapes, the solution may be singular or a reflection.
        return torch.where(
            has_positive_determinant(solution)[..., None, None],
            solution,
            build_rotations_2d(compute_angles(solution)),
        )

    def compute_invariants(self, clouds: Tensor) -> Tensor:
        return torch.nn.functional.normalize(compute_volumes(clouds), dim=-1)[:, None]


class PolarGL2(GL2):
    """Paths exp(sS) R(s angle), which reach all of GL(2)+. Coordinates: angle, s11, s12, s22."""

    def is_rejected(self, g: Tensor) -> Tensor:
        return compute_determinants(g) > MAX_DETERMINANT

    def exp(self, coordinates: Tensor) -> Tensor:
        return compute_polar_exp(coordinates)

    def log(self, elements: Tensor) -> Tensor:
        return compute_polar_log(elements)

    def advance_elements(self, elements: Tensor, step: Tensor) -> Tensor:
        # Multiplying steps amplifies the network's error by the condition number; adding does not.
        return self.exp(self.log(elements) + step)

    def compute_features(self, vectors: Tensor) -> Tensor:
        angle, stretch = self.log(vectors.mT).float().split([1, 3], -1)
        return torch.cat([angle.cos(), angle.sin(), stretch / 4, stretch.tanh()], -1)

    def compute_whitening(self, clouds: Tensor) -> Tensor:
        # Any compact group of symmetries becomes one of rotations after whitening.
        points = clouds.flatten(0, 1).to(self.dtype)
        moments = points.mT @ points / len(points)
        if not has_positive_determinant(moments):
            raise InputError(
                "All points lie on one line, so no element of GL(2)+ is determined. Use SO2."
            )
        return compute_exp_2d(-compute_log_2d(moments) / 2)
