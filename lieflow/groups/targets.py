"""Target groups: they generate data sets and scores, and no method has access to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from lieflow.groups.algebra import orthonormalize_basis
from lieflow.groups.generators import generate_elements

MIXING_ROUND_COUNT = 8  # of the random walk that samples a connected group
PROJECTION_START_COUNT = 1000
PROJECTION_STEP_COUNT = 8
REFERENCE_ANGLE_COUNT = 1000
"""Equal samples merge in the transport problem, which is then five times faster to solve. For a
block of 5,000, W1 changes by about 0.0001."""


@dataclass(frozen=True)
class FiniteTarget:
    """A finite group, whose data may be restricted to the element indices `observed`."""

    elements: np.ndarray
    observed: Sequence[int] | None = None

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Sample `count` elements uniformly."""
        return rng.choice(self.elements, count)

    draw_reference = draw

    def draw_observed(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Sample `count` of the observed elements uniformly."""
        observed = self.elements if self.observed is None else self.elements[list(self.observed)]
        return rng.choice(observed, count)

    def get_grid(self, size: int = 360) -> np.ndarray:
        """Return all elements. `size` applies only to a continuous group."""
        return self.elements

    def find_nearest(self, samples: np.ndarray) -> np.ndarray:
        """Return the element nearest to each of the (n, d, d) `samples`."""
        products = np.tensordot(samples, self.elements, ([1, 2], [1, 2]))
        return self.elements[(2 * products - np.square(self.elements).sum((1, 2))).argmax(1)]


@dataclass(frozen=True)
class CircleTarget:
    """All rotations about a unit axis."""

    axis: np.ndarray

    def build_rotations(self, angles: np.ndarray) -> np.ndarray:
        return Rotation.from_rotvec(np.outer(angles, self.axis)).as_matrix()

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.build_rotations(rng.uniform(0, 2 * np.pi, count))

    draw_observed = draw

    def draw_reference(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return samples for W1, rounded to `REFERENCE_ANGLE_COUNT` angles."""
        step = 2 * np.pi / REFERENCE_ANGLE_COUNT
        indices = np.rint(rng.uniform(0, 2 * np.pi, count) / step) % REFERENCE_ANGLE_COUNT
        return self.build_rotations(step * indices)

    def get_grid(self, size: int = 360) -> np.ndarray:
        return self.build_rotations(np.linspace(0, 2 * np.pi, size, endpoint=False))

    def find_nearest(self, samples: np.ndarray) -> np.ndarray:
        # R(a) = P + cos(a) (I - P) + sin(a) K, so the inner product with it is a sinusoid in a.
        plane = np.eye(3) - np.outer(self.axis, self.axis)
        generator = np.cross(np.eye(3), self.axis)
        return self.build_rotations(
            np.arctan2(np.tensordot(samples, generator), np.tensordot(samples, plane))
        )


@dataclass(frozen=True)
class ConnectedTarget:
    """The compact, connected group whose Lie algebra has the (k, d, d) `basis`."""

    basis: np.ndarray

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Sample the Haar measure, by a random walk of many periods along each generator."""
        frequencies = np.abs(np.linalg.eigvals(self.basis)).max(1)
        angles = rng.uniform(-100, 100, (MIXING_ROUND_COUNT, count, len(self.basis))) * np.pi
        return reduce(np.matmul, map(self._multiply_exponentials, angles / frequencies))

    draw_observed = draw_reference = draw

    def get_grid(self, size: int = 360) -> np.ndarray:
        """Return `size` fixed, well-spread elements, by farthest point sampling."""
        candidates = self.draw(10 * size, np.random.default_rng(0))
        indices, distances = [], np.full(len(candidates), np.inf)
        for _ in range(size):
            indices.append(distances.argmax())
            latest = np.square(candidates - candidates[indices[-1]]).sum((1, 2))
            distances = np.minimum(distances, latest)
        return candidates[indices]

    def find_nearest(self, samples: np.ndarray) -> np.ndarray:
        """Return the element nearest to each sample, by Gauss-Newton steps from a grid."""
        nearest = FiniteTarget(self.get_grid(PROJECTION_START_COUNT)).find_nearest(samples)
        for _ in range(PROJECTION_STEP_COUNT):
            tangents = (self.basis @ nearest[:, None]).reshape(len(samples), len(self.basis), -1)
            residuals = (samples - nearest).reshape(len(samples), -1, 1)
            steps = np.linalg.solve(tangents @ tangents.mT, tangents @ residuals)[..., 0]
            moved = self._multiply_exponentials(steps) @ nearest
            is_nearer = np.square(samples - moved).sum((1, 2)) < np.square(residuals).sum((1, 2))
            nearest[is_nearer] = moved[is_nearer]
        return nearest

    def _multiply_exponentials(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the product of exp(c_i B_i) over the generators, for (n, k) `coordinates`."""
        factors = []
        for generator, times in zip(self.basis, coordinates.T, strict=True):
            # A real part of an eigenvalue is rounding error, which a long time would amplify.
            values, vectors = np.linalg.eig(generator)
            projectors = vectors.T[:, :, None] * np.linalg.inv(vectors)[:, None]
            factors.append(
                np.tensordot(np.exp(1j * np.outer(times, values.imag)), projectors, 1).real
            )
        return reduce(np.matmul, factors)


Target = FiniteTarget | CircleTarget | ConnectedTarget


def compute_target_distances(samples: np.ndarray, target: Target) -> np.ndarray:
    """Return the Frobenius distance from each of `samples` to the nearest true element."""
    return np.linalg.norm(samples - target.find_nearest(samples), axis=(1, 2))


def build_target_group(
    cyclic: int | None = None,
    finite: str | None = None,
    axis: Sequence[float] | None = None,
    observed: Sequence[int] | None = None,
    generators: ArrayLike | None = None,
    basis: ArrayLike | None = None,
    conjugate_by: ArrayLike | None = None,
    centre: ArrayLike | None = None,
) -> Target:
    """Return the group of an entry under `targets`. `TargetSettings` describes each key."""
    if axis is not None:
        if conjugate_by is None and centre is None:
            return CircleTarget(np.array(axis) / np.linalg.norm(axis))
        basis = [np.cross(np.eye(3), axis)]
    if basis is not None:
        matrices = orthonormalize_basis(np.array(basis, float))
    elif generators is not None:
        matrices = generate_elements(np.array(generators, float))
    elif cyclic is not None:
        matrices = Rotation.create_group(f"C{cyclic}").as_matrix()[:, :2, :2]
    else:
        matrices = Rotation.create_group(finite).as_matrix()
    if conjugate_by is not None:
        matrices = conjugate_by @ matrices @ np.linalg.inv(conjugate_by)
    if centre is not None:
        matrices = np.pad(matrices, [(0, 0), (0, 1), (0, 1)])
        matrices[:, -1, -1] = basis is None  # 1 in an element, 0 in a generator
        translation = np.eye(matrices.shape[1])
        translation[:-1, -1] = centre
        matrices = translation @ matrices @ np.linalg.inv(translation)
    return FiniteTarget(matrices, observed) if basis is None else ConnectedTarget(matrices)
