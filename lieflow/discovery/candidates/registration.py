"""The orthogonal matrix that best maps one cloud's descriptors to another's."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.discovery.candidates.optimization import create_axis_frames, maximize_newton
from lieflow.discovery.features.harmonics import (
    Blocks,
    compute_wigner_blocks,
    flatten_blocks,
    get_generators,
    rotate_coefficients,
    split_degrees,
)
from lieflow.groups.z_rotations import create_z_rotations

XYZ = [2, 0, 1]
PLANAR_ANGLE_COUNT, AXIS_COUNT, ANGLE_COUNT = 720, 130, 20


@dataclass(frozen=True)
class SearchSpace:
    """The hypothesis, and whether the points lie in the plane z = 0."""

    hypothesis: str
    is_planar: bool

    @property
    def has_reflections(self) -> bool:
        """Whether elements of determinant -1 are searched."""
        return self.hypothesis == "O3"


def register_pairs(
    sources: np.ndarray, targets: np.ndarray, space: SearchSpace, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return (pairs, 3, 3) elements that map `sources` to `targets`, and the squared residuals.

    Ties are broken at random, so that no direction and no determinant is favored.
    """
    pairs = zip(split_degrees(sources), split_degrees(targets), strict=True)
    products = [target.mT @ source for source, target in pairs]
    options = [_find_best_rotations(products, space.is_planar, rng)]
    if space.has_reflections:
        inverted = [(-1) ** degree * block for degree, block in enumerate(products, 1)]
        options.append(-_find_best_rotations(inverted, space.is_planar, rng))
    residuals = np.array(
        [np.square(rotate_coefficients(sources, g) - targets).sum((1, 2)) for g in options]
    )
    tie_breakers = 1e-4 * np.square(sources).sum((1, 2)) * rng.random(residuals.shape)
    best = (residuals + tie_breakers).argmin(0), np.arange(len(sources))
    return np.array(options)[best], residuals[best]


def _find_best_rotations(products: Blocks, is_planar: bool, rng: np.random.Generator) -> np.ndarray:
    """Maximize the sum over degrees of <D(R), product>."""
    degree, count = len(products), len(products[0])
    if degree == 1 and not is_planar:
        matrices = products[0][:, XYZ][..., XYZ].astype(float)
        scales = 1e-4 * np.linalg.norm(matrices, axis=(1, 2), keepdims=True) + 1e-12
        left, _, right = np.linalg.svd(matrices + scales * rng.normal(size=matrices.shape))
        left[..., 2] *= np.linalg.det(left @ right)[:, None]
        return left @ right
    grid, actions = _create_grid(degree, is_planar)
    offsets = rng.choice(grid, count) if is_planar else Rotation.random(count, rng=rng).as_matrix()
    pairs = zip(products, compute_wigner_blocks(offsets, degree), strict=True)
    starts = grid[(flatten_blocks([p @ d.mT for p, d in pairs]) @ actions.T).argmax(1)] @ offsets
    if is_planar:
        return starts
    generators = map(get_generators, range(1, degree + 1))
    stencil = flatten_blocks([np.concatenate([j, *(j[:, None] @ j)]) for j in generators])

    def compute_derivatives(rotations: np.ndarray) -> np.ndarray:
        pairs = zip(products, compute_wigner_blocks(rotations, degree), strict=True)
        return flatten_blocks([d.mT @ p for p, d in pairs]) @ stencil.T

    return maximize_newton(starts, compute_derivatives)


@cache
def _create_grid(degree: int, is_planar: bool) -> tuple[np.ndarray, np.ndarray]:
    count = PLANAR_ANGLE_COUNT if is_planar else ANGLE_COUNT
    grid = create_z_rotations(2 * np.pi * np.arange(count) / count)
    if not is_planar:
        grid = (create_axis_frames(AXIS_COUNT)[:, None] @ grid).reshape(-1, 3, 3)
    return grid, flatten_blocks(compute_wigner_blocks(grid, degree))
