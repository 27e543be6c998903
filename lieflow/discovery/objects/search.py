"""Grow a chain of nested groups from an object's approximate symmetry operations."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lieflow.discovery.candidates.point_groups import PointGroup
from lieflow.discovery.objects.geometry import compute_angles, select_distinct
from lieflow.discovery.objects.naming import OrientedGroup, identify_group, make_oriented_group

MAX_AXIS_ORDER = 360
MAX_FAILED_CLOSURES = 16


@dataclass(frozen=True, eq=False)
class Fit:
    """An exact group in the object's frame, and how far the object is from having it."""

    oriented: OrientedGroup
    deviation: float = 0.0
    """The smallest tolerance at which the group holds."""
    max_distance: float = 0.0
    """The largest distance between the image of a point and its counterpart."""
    noise: float = 0.0
    """The standard deviation of one coordinate that would explain the residuals."""
    degrees_of_freedom: int = 0
    """The number of independent constraints that the group puts on the coordinates."""
    peak_residual: float = 0.0
    """The largest distance between a point and its symmetrised position."""
    residual_correlation: float = 0.0
    """The correlation between the residuals of nearest neighbours."""
    missing_count: int = 0
    """The number of chains that would complete the orbits."""

    @property
    def group(self) -> PointGroup:
        """The group, in its standard orientation."""
        return self.oriented.group


class SymmetricObject(Protocol):
    """What the search needs of a molecule, an assembly or a surface."""

    def get_resolution(self, error: float) -> float:
        """Return the angle in radians below which two operations with `error` are the same."""

    def propose_operations(self) -> np.ndarray:
        """Return (n, 4, 4) operations that may be near a symmetry."""

    def refine_operations(self, operations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return locally optimal operations and their errors, infinite past the search limit."""

    def fit_group(self, oriented: OrientedGroup) -> Fit | None:
        """Measure the deviation from `oriented`; None if it is past the search limit."""


def find_nested_groups(target: SymmetricObject) -> list[Fit]:
    """Return the fits of nested finite groups, from C1 to the largest within the search limit.

    Operations join the group in order of increasing error, so each group of the chain is the one
    that holds at the next looser tolerance.
    """
    pool, errors = target.refine_operations(target.propose_operations())
    order = np.argsort(errors, kind="stable")[: np.isfinite(errors).sum()]
    order = order[select_distinct(pool[order], target.get_resolution(0), len(order))]
    pool, errors = pool[order], errors[order]
    members, generators = np.eye(4)[None], np.empty((0, 4, 4))
    fits = [Fit(make_oriented_group("C1"))]
    rejected, failure_count, min_angle = generators, 0, np.pi
    for candidate, error in zip(pool[:, None], errors, strict=True):
        resolution = min(target.get_resolution(error), min_angle / 2)
        if not len(
            _remove_known_operations(candidate, np.concatenate([members, rejected]), resolution)
        ):
            continue
        extended = np.concatenate([generators, candidate])
        closure = _close_operations(target, members, extended, pool, resolution)
        if closure is None or (oriented := identify_group(closure)) is None:
            # The rest of the candidate's coset would generate the same set.
            rejected = np.concatenate([rejected, members @ candidate])
            if (failure_count := failure_count + 1) == MAX_FAILED_CLOSURES:
                break
            continue
        members, generators = closure, extended
        min_angle = compute_angles(members[:1], members[1:]).min()
        if fit := target.fit_group(oriented):
            fits.append(fit)
    return fits


def _close_operations(
    target: SymmetricObject,
    members: np.ndarray,
    generators: np.ndarray,
    pool: np.ndarray,
    resolution: float,
) -> np.ndarray | None:
    """Return all products of `generators`, or None if one is not a symmetry of `target`.

    Each product is replaced by its match in `pool`, or else refined, so errors do not accumulate.
    """
    frontier = members
    while len(frontier):
        products = (generators[:, None] @ frontier).reshape(-1, 4, 4)
        products = _remove_known_operations(products, members, resolution)
        if not len(products):
            break
        angles = compute_angles(products, pool)
        is_new = angles.min(1) >= resolution
        products[~is_new] = pool[angles.argmin(1)[~is_new]]
        if is_new.any():
            products[is_new], errors = target.refine_operations(products[is_new])
            if np.isinf(errors).any():
                return None
            products = _remove_known_operations(products, members, resolution)
        frontier = products[select_distinct(products, resolution, len(products))]
        members = np.concatenate([members, frontier])
        if len(members) > max(120, 8 * np.pi / resolution):
            return None
    return members


def _remove_known_operations(
    operations: np.ndarray, known: np.ndarray, resolution: float
) -> np.ndarray:
    return operations[compute_angles(operations, known).min(1) >= resolution]
