"""Symmetries of a distribution: those that keep the mean of every test function."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import solve_triangular
from torch import Tensor

from lieflow.discovery.algebra.coordinates import Whitening
from lieflow.discovery.algebra.statistics import (
    BLOCK_COUNT,
    Violation,
    decompose_gram,
    estimate_mean,
    select_worst,
    split_blocks,
)
from lieflow.groups.algebra import build_orthogonal_basis

MAX_FUNCTION_COUNT, CLOUDS_PER_FUNCTION = 768, 12
MIN_FREQUENCY, MAX_FREQUENCY = 0.7, 5.0
MAX_JOINT_SIZE, MAX_POOLED_COUNT = 32, 8
INITIAL_RIDGE, TEST_RIDGE = 1e-2, 1e-2
REFINEMENT_RIDGES = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5)
FITTED_FUNCTION_COUNT, MAX_FITTED_CLOUD_COUNT, FIT_STEP_COUNT, FIT_RATE = 32, 4096, 40, 0.1
CHUNK_SIZE = 1024
NOISE = 0.05
RESOLUTION = 0.02
MAX_DEVIATION = 0.25


@dataclass(frozen=True)
class WaveFamily:
    """Test functions cos(w . x + b), each averaged over groups of consecutive points."""

    frequencies: Tensor
    """(functions, points in a group, d)."""
    phases: Tensor
    group_count: int

    def split_groups(self, clouds: Tensor) -> Tensor:
        """Return the (n, groups, points in a group x d) arguments."""
        point_count = self.group_count * self.frequencies.shape[1]
        return clouds[:, :point_count].reshape(len(clouds), self.group_count, -1)

    def project_clouds(self, clouds: Tensor) -> Tensor:
        """Return w . x, as (n, groups, functions)."""
        return self.split_groups(clouds) @ self.frequencies.flatten(1).T

    def compute_values(self, clouds: Tensor) -> Tensor:
        """Return the (n, functions) values."""
        return (self.project_clouds(clouds) + self.phases).cos().mean(1)

    def compute_derivatives(self, clouds: Tensor, velocities: Tensor) -> Tensor:
        """Return the (n, functions) derivatives along `velocities`."""
        slopes = -(self.project_clouds(clouds) + self.phases).sin()
        return (slopes * self.project_clouds(velocities)).mean(1)

    def compute_moments(self, clouds: Tensor) -> Tensor:
        """Return (functions, d^2) M, with M vec(A) the mean derivative along the generator A."""
        slopes = -(self.project_clouds(clouds) + self.phases).sin().flatten(0, 1)
        weighted = slopes.T @ self.split_groups(clouds).flatten(0, 1) / len(slopes)
        return (self.frequencies.mT @ weighted.view_as(self.frequencies)).flatten(1)


class DistributionModel:
    """The generalized method of moments for E[grad h(x) . A x] = 0, over random sinusoids h.

    Parameters
    ----------
    clouds
        (n, points, d) whitened clouds.
    rng
        Draws the test functions.
    """

    method = "moment_null_space"
    noise_level = 1.0

    def __init__(self, clouds: np.ndarray, rng: np.random.Generator) -> None:
        self.clouds, self.rng = torch.tensor(clouds, dtype=torch.float32), rng
        self.families = _draw_families(clouds, rng)
        # Without noise, the tests would reject the estimation error of a true symmetry.
        noisy = clouds + NOISE * rng.normal(size=clouds.shape) * clouds.any(2, keepdims=True)
        self.noisy_clouds = torch.tensor(noisy, dtype=torch.float32)
        self.test_families, self.test_size = _draw_families(noisy, rng), len(clouds)
        self.block_moments = np.array(
            [
                torch.cat([family.compute_moments(block) for family in self.families]).numpy()
                for block in self.clouds.tensor_split(BLOCK_COUNT)
            ],
            float,
        )
        # A group that preserves a covariance is compact, so it is no larger than the rotations.
        rotations = build_orthogonal_basis(clouds.shape[2])
        self.max_dimension = len(rotations)
        self.weights = self._compute_weights(rotations, INITIAL_RIDGE)
        self.reference_sensitivity = float(np.linalg.eigvalsh(self.compute_gram())[-1] ** 0.5)

    def compute_gram(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """Return G, with vec(A) G vec(A) the chi-square per function: about 1 for a symmetry A.

        With `rng`, return a bootstrap replicate over blocks of clouds.
        """
        shares = None if rng is None else rng.dirichlet(np.ones(BLOCK_COUNT))
        moments = self.weights @ np.average(self.block_moments, 0, shares)
        return moments.T @ moments

    def refine_basis(self, basis: np.ndarray, hypothesis: np.ndarray) -> np.ndarray:
        """Iterate between the generators and the weights that are efficient for them.

        The ridge falls as the generators converge. Functions that nearly vanish on the data then
        get large weights, which makes the estimate precise on a thin manifold.
        """
        for ridge in REFINEMENT_RIDGES:
            moments = self._compute_weights(basis, ridge) @ self.block_moments.mean(0)
            basis = decompose_gram(moments.T @ moments, hypothesis)[1][: len(basis)]
        return basis

    def get_step_size(self, dimension: int) -> float:
        """Return a norm at which each generator of the algebra takes a step of about 1."""
        return dimension**0.5

    def measure_violation(self, elements: np.ndarray) -> Violation:
        """Fit functions that tell moved clouds from the originals, and test them on others."""
        clouds, moved = self.noisy_clouds, self.noisy_clouds @ torch.tensor(elements).float().mT
        violation = _run_two_sample_test(clouds, moved, lambda *_: self.test_families)
        if violation.is_rejected:
            return violation

        def fit_families(clouds: Tensor, moved: Tensor) -> list[WaveFamily]:
            return [_fit_waves(family, clouds, moved) for family in self.test_families]

        return select_worst([violation, _run_two_sample_test(clouds, moved, fit_families)])

    def is_approximate(self, basis: np.ndarray, violation: Violation) -> bool:
        """Return whether a rejected algebra is near enough to report."""
        # Whitened data of any kind has all rotations to second order.
        is_specific = len(basis) < self.max_dimension
        return is_specific and violation.deviation < MAX_DEVIATION

    def _compute_weights(self, basis: np.ndarray, ridge: float) -> np.ndarray:
        """Return the matrix that whitens the mean derivatives along a unit generator of `basis`."""
        basis = basis / np.linalg.norm(basis, axis=(1, 2), keepdims=True) / np.sqrt(len(basis))
        blocks = []
        for clouds in self.clouds.tensor_split(BLOCK_COUNT):
            generators = np.tensordot(self.rng.choice([-1, 1], (len(clouds), len(basis))), basis, 1)
            velocities = clouds @ torch.tensor(generators).float().mT
            blocks.append(
                torch.hstack([f.compute_derivatives(clouds, velocities) for f in self.families])
            )
        derivatives = torch.cat(blocks)
        return _compute_inverse_root(derivatives, ridge) * np.sqrt(np.divide(*derivatives.shape))


def _run_two_sample_test(
    clouds: Tensor, moved: Tensor, create_families: Callable[[Tensor, Tensor], list[WaveFamily]]
) -> Violation:
    """Fit a sum of test functions to each half of the clouds, and score it on the other half."""
    is_held_out = torch.from_numpy(split_blocks(len(clouds), 2))
    scores = torch.empty(len(clouds))
    for is_scored in (is_held_out, ~is_held_out):
        rows = (~is_scored).nonzero()[:, 0]
        rows = rows[:: 1 + len(rows) // MAX_FITTED_CLOUD_COUNT]
        families = create_families(clouds[rows], moved[rows])
        pairs = zip(clouds.split(CHUNK_SIZE), moved.split(CHUNK_SIZE), strict=True)
        changes = torch.cat(
            [
                torch.hstack([f.compute_values(y) - f.compute_values(x) for f in families])
                for x, y in pairs
            ]
        )
        root = _compute_inverse_root(changes[rows], TEST_RIDGE)
        coefficients = root.T @ (root @ changes[~is_scored].mean(0).numpy())
        scores[is_scored] = changes[is_scored] @ torch.tensor(coefficients).float()
    mean, bound, sigmas = estimate_mean((scores / scores.std()).numpy(), RESOLUTION)
    # Under the null the two halves' means are equal, so the variance is twice the nominal one.
    mean = max(mean, 0)
    return Violation(mean, mean + (bound - mean) * 2**0.5, sigmas / 2**0.5)


def _fit_waves(family: WaveFamily, clouds: Tensor, moved: Tensor) -> WaveFamily:
    """Adapt a few functions to how two samples differ, which random ones miss if d is large."""
    rows = torch.linspace(0, len(family.phases) - 1, FITTED_FUNCTION_COUNT).long()
    # Sums of the random frequencies, so that the steps are isotropic in the same coordinates.
    weights = torch.eye(len(family.phases))[rows].requires_grad_()
    phases = family.phases[rows].requires_grad_()
    rate = FIT_RATE / len(family.phases) ** 0.5
    optimizer = torch.optim.Adam(
        [{"params": [weights], "lr": rate}, {"params": [phases]}], FIT_RATE, maximize=True
    )
    for _ in range(FIT_STEP_COUNT):
        fitted = WaveFamily(
            torch.tensordot(weights, family.frequencies, 1), phases, family.group_count
        )
        optimizer.zero_grad()
        (fitted.compute_values(moved) - fitted.compute_values(clouds)).mean(
            0
        ).abs().sum().backward()
        optimizer.step()
    return WaveFamily(fitted.frequencies.detach(), phases.detach(), family.group_count)


def _draw_families(clouds: np.ndarray, rng: np.random.Generator) -> list[WaveFamily]:
    """Draw functions of single points and, if a cloud has several, of its first points jointly."""
    count, point_count, size = clouds.shape
    function_count = min(max(count // CLOUDS_PER_FUNCTION, 2 * size**2), MAX_FUNCTION_COUNT)
    group_sizes = sorted({1, min(point_count, MAX_JOINT_SIZE // size)})
    return [_draw_waves(clouds, n, function_count // len(group_sizes), rng) for n in group_sizes]


def _draw_waves(
    clouds: np.ndarray, group_size: int, count: int, rng: np.random.Generator
) -> WaveFamily:
    """Draw frequencies that are isotropic once the joint coordinates of a group are whitened."""
    group_count = min(clouds.shape[1] // group_size, MAX_POOLED_COUNT // group_size) or 1
    rows = clouds[:, : group_count * group_size].reshape(len(clouds) * group_count, -1)
    whitening = Whitening.from_points(rows - rows.mean(0) * bool(np.ptp(rows, 0).any()))
    directions = rng.normal(size=(count, whitening.rank))
    lengths = np.geomspace(MIN_FREQUENCY, MAX_FREQUENCY, count) / np.linalg.norm(directions, axis=1)
    frequencies = (lengths[:, None] * directions @ whitening.matrix).reshape(count, group_size, -1)
    phases = rng.uniform(0, 2 * np.pi, count)
    return WaveFamily(torch.tensor(frequencies).float(), torch.tensor(phases).float(), group_count)


def _compute_inverse_root(rows: Tensor, ridge: float) -> np.ndarray:
    """Return the inverse Cholesky factor of the second moment of `rows`."""
    moment = (rows.T @ rows).double().numpy() / len(rows)
    # With few rows for each column, the smallest sample eigenvalues are far too small.
    ridge += (len(moment) / len(rows)) ** 4
    moment += np.diag(ridge * moment.diagonal() + 1e-6 * moment.diagonal().mean() + 1e-30)
    return solve_triangular(np.linalg.cholesky(moment), np.eye(len(moment)), lower=True)
