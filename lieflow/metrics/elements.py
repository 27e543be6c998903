"""Scores of sampled group elements against a target group."""

from collections.abc import Callable

import numpy as np
import ot
from scipy.spatial.distance import cdist

from lieflow.errors import NumericalError
from lieflow.groups.targets import ConnectedTarget, Target, compute_target_distances

BLOCK_SIZE = 5000  # the paper compares this many samples with as many true draws
COVERAGE_RADIUS = 0.07
ARC_COUNT = 36
CELL_SAMPLE_COUNT = 50_000  # true elements that measure the cells of a connected group
POT_OPTIMAL = 1  # POT's result code
Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]


def solve_transport(
    cost: np.ndarray, sources: np.ndarray, sinks: np.ndarray, max_iterations: int = 10**9
) -> float:
    """Return the optimal transport cost between the weights `sources` and `sinks`, normalised.

    Raises
    ------
    NumericalError
        If `cost` is not finite, which POT scores as 0, or POT stops early, which it only logs.
    """
    if not np.isfinite(cost).all():
        raise NumericalError("A distance is NaN or infinite, so W1 is undefined.")
    weights = [side / side.sum() for side in (sources, sinks)]
    cost = cost.astype(float, copy=False)
    value, log = ot.emd2(*weights, cost, numItermax=max_iterations, log=True)
    if log["result_code"] != POT_OPTIMAL:
        raise NumericalError(
            f"The transport solver did not converge in {max_iterations} iterations: "
            f"{log['warning']}"
        )
    return float(value)


def compute_frobenius_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return all pairwise distances between two stacks of matrices."""
    return cdist(a.reshape(len(a), -1), b.reshape(len(b), -1))


def compute_geodesic_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return all pairwise angles between rotations, from |A - B| = sqrt(8) sin(angle / 2)."""
    sines = compute_frobenius_distances(a, b)
    sines /= np.sqrt(8)
    return 2 * np.arcsin(sines.clip(max=1, out=sines), out=sines)


def is_in_so3(samples: np.ndarray) -> bool:
    if samples.shape[1:] != (3, 3):
        return False
    orthogonal = np.allclose(samples @ samples.mT, np.eye(3), atol=1e-3)
    return orthogonal and bool((np.linalg.det(samples) > 0).all())


def deduplicate_elements(elements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct elements and their counts, unsorted: sorting halves POT's speed."""
    _, first, counts = np.unique(elements, axis=0, return_index=True, return_counts=True)
    order = first.argsort()
    return elements[first[order]], counts[order]


def compute_w1_between(
    a: np.ndarray, b: np.ndarray, distance: Distance = compute_frobenius_distances
) -> float:
    """Return the exact W1 between two stacks of matrices."""
    # Deduplication reduces the samples of a finite group to its order.
    (a, a_counts), (b, b_counts) = deduplicate_elements(a), deduplicate_elements(b)
    return solve_transport(distance(a, b), a_counts, b_counts)


def get_block_size(sample_count: int, block: int) -> int:
    """Return the size of the blocks into which `compute_w1` splits the samples, to within one."""
    return sample_count // max(1, sample_count // block)


def compute_w1(
    samples: np.ndarray,
    target: Target,
    seed: int,
    distance: Distance = compute_frobenius_distances,
    block: int = BLOCK_SIZE,
) -> float:
    """Return W1 against as many samples of `target`, averaged over blocks of size `block`."""
    rng = np.random.default_rng([seed, 1])  # a stream independent of the data set's
    blocks = np.array_split(samples, len(samples) // get_block_size(len(samples), block))
    return float(
        np.mean(
            [compute_w1_between(b, target.draw_reference(len(b), rng), distance) for b in blocks]
        )
    )


def estimate_w1_floor(target: Target, block: int = BLOCK_SIZE, repeats: int = 400) -> float:
    """Return a perfect sampler's expected W1, by simulation. SO(2) is discretised to 500 points."""
    rng = np.random.default_rng(0)
    if isinstance(target, ConnectedTarget):
        # No grid is fine enough beyond one dimension. There W1 varies little between large blocks.
        count = block * min(repeats, max(1, 2 * BLOCK_SIZE // block))
        return compute_w1(target.draw(count, rng), target, seed=0, block=block)
    grid = target.get_grid(500)
    cost = compute_frobenius_distances(grid, grid)
    counts = rng.multinomial(block, np.full(len(grid), 1 / len(grid)), (repeats, 2))
    # Under a metric, mass that both distributions share is not transported.
    surpluses = [row for row in counts[:, 0] - counts[:, 1] if row.any()]
    costs = [
        solve_transport(cost[s > 0][:, s < 0], s[s > 0], -s[s < 0]) * s[s > 0].sum()
        for s in surpluses
    ]
    return float(np.sum(costs) / block / repeats)


def compute_precision(samples: np.ndarray, target: Target) -> float:
    """Return the mean distance from a sample to the nearest true element."""
    return float(compute_target_distances(samples, target).mean())


def compute_coverage(samples: np.ndarray, target: Target) -> float:
    """Return the fraction of elements (of 360 for SO(2)) within `COVERAGE_RADIUS` of a sample.

    For a `ConnectedTarget`, it is the fraction of 360 cells that hold a sample so near the group.
    """
    if isinstance(target, ConnectedTarget):
        return float((_count_cells(_select_near(samples, target), target.get_grid()) > 0).mean())
    return float(
        (compute_frobenius_distances(target.get_grid(), samples).min(1) <= COVERAGE_RADIUS).mean()
    )


def compute_matched_mass(samples: np.ndarray, target: Target) -> float:
    """Return the probability mass that `samples` share with the uniform distribution on `target`.

    Each true element (or each of 36 arcs or cells) collects the samples within `COVERAGE_RADIUS` of
    it, up to its own fraction of the mass. A perfect sampler scores about 0.98 with 20,000 samples
    of Ico, a uniform guess about 0, and a collapse to a subgroup of index k scores 1 / k.
    """
    grid = target.get_grid(ARC_COUNT)
    masses = np.full(len(grid), 1 / len(grid))
    if isinstance(target, ConnectedTarget):
        true_elements = target.draw(CELL_SAMPLE_COUNT, np.random.default_rng(1))
        masses = _count_cells(true_elements, grid) / CELL_SAMPLE_COUNT
    fractions = _count_cells(_select_near(samples, target), grid) / len(samples)
    return float(fractions.clip(max=masses).sum())


def _select_near(samples: np.ndarray, target: Target) -> np.ndarray:
    return samples[compute_target_distances(samples, target) <= COVERAGE_RADIUS]


def _count_cells(samples: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Return how many of `samples` are nearest to each element of `grid`."""
    cells = compute_frobenius_distances(samples, grid).argmin(1) if len(samples) else []
    return np.bincount(np.asarray(cells, int), minlength=len(grid))


def compute_scores(
    samples: np.ndarray, target: Target, seed: int, block: int = BLOCK_SIZE
) -> dict[str, float]:
    """Return `w1`, `w1_geodesic`, `precision`, `coverage` and `matched_mass`.

    `samples` has shape (n, d, d). `w1_geodesic` is NaN unless the samples are 3D rotations.

    Raises
    ------
    NumericalError
        If a sample is not finite.
    """
    if not np.isfinite(samples).all():
        raise NumericalError("A sample is NaN or infinite, so it cannot be scored.")
    samples = samples.astype(np.float64)
    has_angles = is_in_so3(samples)
    return {
        "w1": compute_w1(samples, target, seed, compute_frobenius_distances, block),
        "w1_geodesic": compute_w1(samples, target, seed, compute_geodesic_distances, block)
        if has_angles
        else np.nan,
        "precision": compute_precision(samples, target),
        "coverage": compute_coverage(samples, target),
        "matched_mass": compute_matched_mass(samples, target),
    }
