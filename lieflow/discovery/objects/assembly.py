"""A protein assembly: chains that a symmetry permutes, residue by residue."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lieflow.discovery.objects import molecule
from lieflow.discovery.objects.geometry import make_affine, project_to_orthogonal, superpose_points
from lieflow.discovery.objects.matching import UnitSet
from lieflow.discovery.objects.naming import decompose_elements
from lieflow.discovery.objects.search import MAX_AXIS_ORDER, Fit, find_nested_groups
from lieflow.discovery.objects.selection import Thresholds
from lieflow.discovery.objects.sequences import Entity

# Fractions of the chain size: the smaller of a chain's radius of gyration and the RMS distance to
# its nearest copy.
TOLERANCE = 1 / 3
PARTIAL_TOLERANCE = 1 / 6
SEARCH_LIMIT = 3 / 4

LANDMARK_COUNT = 6
MIN_RISE_RATIO = 3
"""A screw is helical if its rise is this many times the distance between the chains it matches."""


@dataclass(frozen=True)
class Helix:
    """The screw motion that maps each chain of a filament to the next."""

    rise: float
    twist_degrees: float


class Assembly(UnitSet):
    """The chains of `entities`, in 3D about their mean. Some entity has two copies or more."""

    def __init__(self, entities: Sequence[Entity], tolerance: float | None) -> None:
        counts = [len(entity.points) for entity in entities]
        types = np.repeat(np.arange(len(entities)), counts)
        completed = [_impute_residues(entity) for entity in entities]
        landmarks = np.concatenate([_compute_landmarks(points) for points in completed])
        # Any symmetry maps the first chain of this entity to one of its copies.
        index = min(range(len(entities)), key=lambda i: (counts[i] < 2, counts[i]))
        self.copies, self.copy_units = completed[index], np.flatnonzero(types == index)

        repeated = [points for points in completed if len(points) > 1]
        self.chain_size = max(map(compute_chain_size, repeated))
        steps = np.linalg.norm(np.diff(self.copies[0], axis=0), axis=1)
        spacing = min(float(np.median(steps)), self.chain_size)
        self.thresholds = Thresholds(
            rounding=molecule.ROUNDING * spacing,
            tolerance=TOLERANCE * self.chain_size,
            distortion=np.inf,
            noise=0.0,
            exact_noise=molecule.EXACT_NOISE * spacing,
        )
        super().__init__(
            np.concatenate([entity.points.reshape(-1, 3) for entity in entities]),
            np.concatenate([entity.is_observed.ravel() for entity in entities]),
            np.repeat([entity.points.shape[1] for entity in entities], counts),
            types,
            landmarks,
            max(SEARCH_LIMIT * self.chain_size, 2 * (tolerance or 0)),
        )
        # A rotation about a ring's axis is at least 2 pi / copies from the next.
        self.resolution = max(
            min(self.resolution, np.pi / len(self.copies)), np.pi / MAX_AXIS_ORDER
        )

    def find_groups(self) -> list[Fit]:
        """Return the fits of nested groups, then of larger ones whose orbits lack some chains."""
        fits = [fit for fit in find_nested_groups(self) if fit.deviation <= self.match_limit]
        if self.helix:
            return [fit for fit in fits if fit.deviation < self.helix.rise / 2]
        order = len(self.select_fit(fits).group.components)
        if order >= len(self.copies):
            return fits
        search_limit = self.match_limit
        self.allows_missing, self.match_limit = True, TOLERANCE * self.chain_size
        partial = find_nested_groups(self)
        self.match_limit = search_limit
        return fits + [
            fit
            for fit in partial
            if fit.missing_count and fit.deviation <= PARTIAL_TOLERANCE * self.chain_size
        ]

    def propose_operations(self) -> np.ndarray:
        """Return the operations that superpose one chain on each of its copies."""
        if self.allows_missing:
            return self._superpositions
        # With every chain present the mean is fixed, which constrains a flexible chain's rotation.
        covariances = self.copies.mT @ self.copies[0]
        # A reflection is tried only for a copy that is flat, or is the first one's mirror image.
        centred = self.copies - self.copies.mean(1, keepdims=True)
        shapes = centred.mT @ centred[0]
        is_mirrored = np.linalg.det(shapes) <= 1e-6 * np.linalg.norm(shapes, axis=(1, 2)) ** 3
        matrices = [
            project_to_orthogonal(covariances),
            project_to_orthogonal(covariances[is_mirrored], -1),
        ]
        return np.concatenate([make_affine(np.concatenate(matrices)), self._superpositions])

    def compute_deviation(self, max_distance: float, max_rmsd: float) -> float:
        """Return the largest RMSD between the assembly and its image."""
        return max_rmsd

    @cached_property
    def helix(self) -> Helix | None:
        """The screw motion that maps most chains to chains, if there is one."""
        if len(self.copies) < 3:
            return None
        operations = self._superpositions[1:]
        distances, _ = self.match_units(operations, self.match_limit, self.copy_units)
        errors = np.sort(distances, axis=1)[:, len(self.copies) // 2] + self.thresholds.rounding
        _, angles, axes = decompose_elements(operations[:, :3, :3])
        translations = operations[:, :3, 3]
        rises = (axes * translations).sum(1)
        rises = np.where(angles < 0.01, np.linalg.norm(translations, axis=1), rises)
        is_screw = (np.abs(rises) > MIN_RISE_RATIO * errors) & (errors < self.thresholds.tolerance)
        if not is_screw.any():
            return None
        best = np.where(is_screw, np.abs(rises), np.inf).argmin()
        twist = np.degrees(np.copysign(angles[best], rises[best]))
        return Helix(float(abs(rises[best])), float(twist))

    @cached_property
    def _superpositions(self) -> np.ndarray:
        return superpose_points(self.copies[0], self.copies, np.ones(self.copies.shape[:2]))


def _impute_residues(entity: Entity) -> np.ndarray:
    """Return the points of `entity`, each missing one taken from its most complete chain."""
    row = entity.is_observed.sum(1).argmax()
    points, is_observed = (
        values[:, entity.is_observed[row]] for values in (entity.points, entity.is_observed)
    )
    operations = superpose_points(points[row], points, is_observed)
    imputed = points[row] @ operations[:, :3, :3].mT + operations[:, None, :3, 3]
    return np.where(is_observed[..., None], points, imputed)


def _compute_landmarks(points: np.ndarray) -> np.ndarray:
    """Return the means of `LANDMARK_COUNT` consecutive segments of each chain."""
    points = np.repeat(points, -(-LANDMARK_COUNT // points.shape[1]), axis=1)
    return np.stack([part.mean(1) for part in np.array_split(points, LANDMARK_COUNT, axis=1)], 1)


def compute_chain_size(points: np.ndarray) -> float:
    """Return the radius of gyration of a chain, or the distance to its nearest copy if smaller."""
    flat = points.reshape(len(points), -1) / np.sqrt(points.shape[1])
    norms = (flat**2).sum(1)
    squares = norms[:, None] + norms - 2 * flat @ flat.T
    np.fill_diagonal(squares, np.inf)
    return float(np.sqrt(max(min(np.median(squares.min(1)), points.var(1).sum(1).mean()), 0)))
