"""A molecule, or any set of points that a symmetry permutes."""

import numpy as np
from scipy.spatial import KDTree

from lieflow.discovery.objects.geometry import (
    get_principal_frame,
    make_affine,
    match_anchor_pairs,
    project_to_orthogonal,
)
from lieflow.discovery.objects.matching import TWOFOLD_ROTATION, UnitSet
from lieflow.discovery.objects.naming import make_oriented_group
from lieflow.discovery.objects.search import Fit, find_nested_groups
from lieflow.discovery.objects.selection import Thresholds

# Fractions of the spacing, the median distance from an atom to its nearest neighbour.
ROUNDING = 0.002
TOLERANCE = 0.05
DISTORTION = 0.01
NOISE = 0.03
EXACT_NOISE = 0.02
SEARCH_LIMIT = 0.45
"""Under one half, so that the image of an atom has at most one atom within reach."""

PROBE_COUNT = 16
LINEAR_GROUPS = ("Cinfv", "Dinfh")


class Molecule(UnitSet):
    """Two or more distinct `points` (p, 2 or 3) about their mean, with integer `types` (p,)."""

    def __init__(self, points: np.ndarray, types: np.ndarray, tolerance: float | None) -> None:
        count, self.dimension = points.shape
        points = np.pad(points, ((0, 0), (0, 3 - self.dimension)))
        self.neighbour_distances = KDTree(points).query(points, min(count, 4))[0][:, 1:]
        self.spacing = float(np.median(self.neighbour_distances[:, 0]))
        fractions = ROUNDING, TOLERANCE, DISTORTION, NOISE, EXACT_NOISE
        self.thresholds = Thresholds(*(self.spacing * fraction for fraction in fractions))
        limit = max(SEARCH_LIMIT * self.spacing, tolerance or 0)
        super().__init__(
            points, np.ones(count, bool), np.ones(count, int), types, points[:, None], limit
        )
        self.principal_frame = get_principal_frame(points)
        extents = np.abs(points @ self.principal_frame).max(0)
        axes = self.principal_frame[:, extents > ROUNDING * self.spacing / 2]
        self.span = axes @ axes.T
        self.is_linear = axes.shape[1] == 1

    def find_groups(self) -> list[Fit]:
        """Return the fits of nested groups, with the continuous ones of a linear molecule."""
        if self.dimension == 2:
            return find_nested_groups(self)
        fits = [Fit(make_oriented_group("C1"))] if self.is_linear else find_nested_groups(self)
        if self._is_near_axis():
            groups = [make_oriented_group(name, self.principal_frame) for name in LINEAR_GROUPS]
            fits += [fit for group in groups if (fit := self.fit_group(group))]
        return fits

    def propose_operations(self) -> np.ndarray:
        """Return the operations that map two anchor atoms, and a few more, near atoms."""
        radii = np.linalg.norm(self.points, axis=1)
        invariants = np.column_stack([radii, self.neighbour_distances / 2, self.type_offsets])
        if self.dimension == 2:
            errors = np.abs(invariants - invariants[radii.argmax()]).max(1)
            images = self.points[np.argsort(errors)[: (errors <= self.match_limit).sum()]]
            covariances = images[:1000, :, None] * self.points[radii.argmax()]
            operations = make_affine(
                project_to_orthogonal(covariances + np.diag([0, 0, radii.max() ** 2]))
            )
        else:
            operations = match_anchor_pairs(self.points, invariants, self.match_limit)
        probes = np.unique(np.linspace(0, len(radii) - 1, PROBE_COUNT).astype(int))
        _, matches = self.match_units(operations, 1.5 * self.match_limit, probes)
        # Candidates with the same matches and determinant converge to the same operation.
        keys = np.column_stack([matches, np.linalg.det(operations) > 0])
        _, distinct = np.unique(keys, axis=0, return_index=True)
        return operations[distinct[(matches[distinct] >= 0).all(1)]]

    def compute_deviation(self, max_distance: float, max_rmsd: float) -> float:
        """Return the largest distance between the image of an atom and its counterpart."""
        return max_distance

    def _is_near_axis(self) -> bool:
        """Return whether a twofold rotation about the long axis matches each atom to itself."""
        rotation = make_oriented_group("C2", self.principal_frame).transform_matrices(
            TWOFOLD_ROTATION[None]
        )
        _, matches = self.match_units(make_affine(rotation), self.match_limit)
        return bool((matches == np.arange(len(self.points))).all())

    def _is_permutation(self, distances: np.ndarray, matches: np.ndarray) -> np.ndarray:
        # Points that nearly coincide can share a nearest neighbour under any noise.
        is_close = distances.max(1) <= SEARCH_LIMIT * self.spacing / 2
        return is_close | super()._is_permutation(distances, matches)
