"""A hypothesis group: any matrix Lie group, from a basis of its Lie algebra and a prior."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from lieflow.config.groups import PriorSettings
from lieflow.groups.algebra import (
    TOLERANCE,
    compute_invariant_forms,
    compute_prior_axes,
    subtract_projections,
)
from lieflow.groups.matrix_functions import compute_matrix_exp, compute_matrix_log

REGISTRATION_START_COUNT = 512
REGISTRATION_STEP_COUNT = 20
WHITENING_STEP_COUNT = 60
ORIENTATION_COUNT = 16  # determinants for each cloud, which bounds memory in high dimensions
DAMPING = 1e-6  # added to normal equations and second moments, relative to their mean eigenvalue


class Group(nn.Module):
    """A connected matrix Lie group with a prior. Elements are (..., d, d); coordinates (..., k).

    Subclasses override methods with closed forms. It is a module so that its constants move to a
    model's device, and it adds nothing to the `state_dict`.

    Parameters
    ----------
    basis
        The (k, d, d) generators of the Lie algebra, which define the coordinates.
    prior
        The bounds of the ellipsoid in which the prior's coordinates are uniform.
    is_affine
        Whether elements act on the homogeneous coordinates (x, 1) of points with d - 1 entries.
    """

    basis: Tensor
    prior_axes: Tensor
    has_harmonics = False  # whether the steerable encoder supports it
    has_invariant_prior = False  # whether the prior is the Haar measure
    has_reflections = False  # if True, the methods below describe the identity component
    dtype = torch.float32

    def __init__(
        self, basis: np.ndarray, prior: PriorSettings | None = None, is_affine: bool = False
    ) -> None:
        super().__init__()
        self.dimension, self.space = basis.shape[:2]  # k and d
        self.is_affine, self.point_dimension = is_affine, self.space - is_affine
        self.compact = bool(np.abs(basis + basis.mT).max() < TOLERANCE)  # elements are orthogonal
        axes = compute_prior_axes(basis, prior or PriorSettings())
        self.register_buffer("basis", torch.tensor(basis).contiguous(), persistent=False)
        self.register_buffer("prior_axes", torch.tensor(axes, dtype=self.dtype), persistent=False)

    def get_basis(self) -> Tensor:
        """Return the (k, d, d) generators of the Lie algebra, in float32."""
        return self.basis.float()

    def sample_coordinates(self, count: int, device: torch.device | None = None) -> Tensor:
        """Return the logarithms of `count` independent elements of the prior."""
        # Dropping two coordinates of a uniform point on a sphere gives a uniform point in a ball.
        sphere = normalize(torch.randn(count, self.dimension + 2, device=device), dim=1)
        return sphere[:, 2:] @ self.prior_axes.to(sphere)

    def sample_prior(self, count: int, device: torch.device | None = None) -> Tensor:
        """Return `count` independent elements."""
        return self.exp(self.sample_coordinates(count, device))

    def exp(self, coordinates: Tensor) -> Tensor:
        """Map coordinates to elements. The flow's paths are `exp(s * coordinates)`."""
        return compute_matrix_exp(torch.tensordot(coordinates, self.basis.to(coordinates), 1))

    def log(self, elements: Tensor) -> Tensor:
        """Invert `exp` on its principal branch. A matrix that is outside the image gives NaN."""
        g = elements.double()
        dual_basis = torch.linalg.pinv(self.basis.to(g).flatten(1))
        coordinates = compute_matrix_log(g).flatten(-2) @ dual_basis
        errors = torch.linalg.matrix_norm(Group.exp(self, coordinates) - g)
        is_valid = errors < TOLERANCE * torch.linalg.matrix_norm(g)
        return torch.where(is_valid[..., None], coordinates, torch.nan).to(elements.dtype)

    def advance_elements(self, elements: Tensor, step: Tensor) -> Tensor:
        """Take one Euler step, given in coordinates."""
        return self.exp(step) @ elements

    def register_clouds(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Return the least-squares element from each (point_count, d) source to its target.

        Gauss-Newton steps refine the best of `REGISTRATION_START_COUNT` random elements.
        """
        sources = sources * targets.any(-1, keepdim=True)
        moments, products = sources.mT @ sources, targets.mT @ sources
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            starts = self.sample_prior(REGISTRATION_START_COUNT).to(sources)
        starts = torch.cat([starts, starts @ starts.roll(1, 0)])
        costs = moments.flatten(1) @ (starts.mT @ starts).flatten(1).T
        g = starts[(costs - 2 * products.flatten(1) @ starts.flatten(1).T).argmin(1)]
        for _ in range(REGISTRATION_STEP_COUNT):
            moved_moments = g @ moments @ g.mT
            step = self._solve_step(moved_moments, products @ g.mT - moved_moments)
            g = Group.exp(self, step) @ g
            if step.abs().max() < 1e-4:
                break
        return g

    def compute_invariants(self, clouds: Tensor) -> Tensor:
        """Return invariants of shape (n, m, point_count), which are 0 at a missing point.

        They are products of each point with itself and with the next one: under each bilinear form
        that the group preserves or, if there is none, under the cloud's inverse second moments.
        The last row has signed volumes, which distinguish mirror images.
        """
        points = clouds[..., : self.point_dimension]
        if self.is_affine:
            weights = clouds[..., -1:] / clouds[..., -1:].sum(1, keepdim=True).clamp_min(1e-12)
            points = (points - (weights * points).sum(1, keepdim=True)) * (weights > 0)
        moments = (points.mT @ points).double() / points.shape[1]
        forms = self._invariant_forms.to(clouds)
        if not len(forms):
            forms = torch.linalg.pinv(moments, rtol=DAMPING, hermitian=True)[:, None].to(clouds)
        duals = points[:, None] @ forms
        products = [(duals * points.roll(-shift, 1)[:, None]).sum(-1) for shift in (0, 1)]
        return torch.cat([*products, _compute_orientations(points, moments)[:, None]], 1)

    def compute_whitening(self, clouds: Tensor) -> Tensor:
        """Return the element under which the points are likeliest as standard normal samples.

        It is the identity in SO(n), centres the points in SE(n), boosts to their rest frame in
        SO(1,3), and whitens them in GL(n). A compact group of symmetries is orthogonal after it.
        """
        whitening = identity = torch.eye(self.space, dtype=torch.float64, device=clouds.device)
        if self.compact:
            return identity.to(self.dtype)
        points = clouds.flatten(0, 1).double()
        moments = points.mT @ points / points.any(1).sum().clamp_min(1)
        moments += DAMPING * moments.diagonal().mean() * identity
        for _ in range(WHITENING_STEP_COUNT):
            moved = whitening @ moments @ whitening.mT
            # The Gauss-Newton matrix is half of the Hessian along symmetric generators.
            whitening = Group.exp(self, self._solve_step(moved, identity - moved) / 2) @ whitening
        return whitening.to(self.dtype)

    def compute_features(self, vectors: Tensor) -> Tensor:
        """Map (n, vector_count, d) vectors to a flat, well-scaled network input."""
        return vectors.flatten(1).float()

    def compute_stretch(self, frames: Tensor) -> Tensor:
        """Return (n, m) features of (n, d, d) `frames` that are 0 for an orthogonal one."""
        identity = torch.eye(self.space, device=frames.device)
        return (frames @ frames.mT - identity).flatten(1).float().clamp(-2, 2) / 4

    def compute_stretch_frames(self, points: Tensor) -> Tensor:
        """Return the symmetric element that maps white points to each of (n, m, d) `points`."""
        identity = torch.eye(self.space, dtype=self.dtype, device=points.device)
        return identity.expand(len(points), -1, -1)

    def has_all_translations(self) -> bool:
        """Return whether it is affine with every translation, so no origin or unit is special."""
        identity = np.eye(self.space)
        translations = identity[:-1, :, None] * identity[-1]
        residuals = subtract_projections(translations, self.basis.cpu().numpy())
        return self.is_affine and bool(np.abs(residuals).max() < TOLERANCE)

    @cached_property
    def _invariant_forms(self) -> Tensor:
        size = self.point_dimension
        return torch.tensor(compute_invariant_forms(self.basis[:, :size, :size].cpu().numpy()))

    def _solve_step(self, moments: Tensor, descent: Tensor) -> Tensor:
        """Minimise tr(A moments A^T) / 2 - <A, descent> over the algebra, and clip to norm 1."""
        basis = self.basis.to(moments)
        hessian = torch.einsum("iab,...bc,jac->...ij", basis, moments, basis)
        diagonal = hessian.diagonal(dim1=-2, dim2=-1)
        diagonal += DAMPING * diagonal.mean(-1, keepdim=True) + 1e-20
        step = torch.linalg.solve(hessian, (descent.flatten(-2) @ basis.flatten(1).T)[..., None])
        return step[..., 0] / step.norm(dim=-2).clamp_min(1)


def _compute_orientations(points: Tensor, moments: Tensor) -> Tensor:
    """Return the determinants of d consecutive whitened points, zero-padded to (n, point_count)."""
    _, count, size = points.shape
    starts = torch.arange(min(count, ORIENTATION_COUNT), device=points.device)
    windows = points[:, (starts[:, None] + torch.arange(size).to(starts)) % count]
    variances = torch.linalg.eigvalsh(moments)
    variances = variances.maximum(DAMPING * variances[:, -1:] + 1e-15)
    scales = (math.factorial(size) * variances.prod(1, keepdim=True)).rsqrt()
    return pad(windows.double().det() * scales, (0, count - len(starts))).to(points)


def stack_matrices(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    """Return the batch of matrices [[a, b], [c, d]]."""
    return torch.stack([a, b, c, d], -1).unflatten(-1, (2, 2))


def compute_volumes(clouds: Tensor) -> Tensor:
    """Return the signed area or volume that each point spans with the next one or two."""
    next_points = clouds.roll(-1, -2)
    if clouds.shape[-1] == 2:
        return clouds[..., 0] * next_points[..., 1] - clouds[..., 1] * next_points[..., 0]
    return (torch.linalg.cross(clouds, next_points) * clouds.roll(-2, -2)).sum(-1)
