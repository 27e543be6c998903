"""An object made of units, such as atoms or chains, that a symmetry permutes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lieflow.discovery.objects.geometry import (
    get_determinants,
    make_affine,
    superpose_points,
    transform_points,
)
from lieflow.discovery.objects.naming import OrientedGroup
from lieflow.discovery.objects.search import MAX_AXIS_ORDER, Fit
from lieflow.discovery.objects.selection import Thresholds, get_largest_fit, is_accepted

BATCH_POINTS = 200_000
TWOFOLD_ROTATION = np.diag([-1.0, -1, 1])
MIN_OCCUPANCY = 2 / 3
"""The fraction of each orbit that must be present in an object with missing units."""


class UnitSet(ABC):
    """Matches each unit to the nearest unit of its type, and fits groups to those matches.

    Parameters
    ----------
    points
        (p, 3) coordinates, about the origin, unit after unit. Units of a type are equally long.
    is_observed
        (p,) mask, false for a point that only pads its unit.
    sizes, types
        (u,) number of points and integer type of each unit.
    landmarks
        (u, k, 3) points that stand for each unit during the search.
    match_limit
        The largest RMS distance between the landmarks of two units that match.
    """

    thresholds: Thresholds
    allows_missing = False
    """Whether a unit may be mapped to a position where there is none."""

    def __init__(
        self,
        points: np.ndarray,
        is_observed: np.ndarray,
        sizes: np.ndarray,
        types: np.ndarray,
        landmarks: np.ndarray,
        match_limit: float,
    ) -> None:
        self.points, self.is_observed, self.types = points, is_observed, types
        self.landmarks, self.match_limit = landmarks, match_limit
        self.starts = np.cumsum(sizes) - sizes
        self.unit_indices = np.repeat(np.arange(len(sizes)), sizes)
        self.span = np.eye(3)
        """The projector on the subspace that holds the points, and so the noise."""
        self.radius = float(np.linalg.norm(landmarks, axis=2).max())
        # An extra coordinate keeps units of different types farther apart than any match.
        self.type_offsets = 10.0 * (self.radius + match_limit) * types
        self.tree = KDTree(self._embed_landmarks(landmarks[None], slice(None))[0])
        self.resolution = float(np.clip(match_limit / self.radius, np.pi / MAX_AXIS_ORDER, 0.3))

    @abstractmethod
    def propose_operations(self) -> np.ndarray:
        """Return (n, 4, 4) operations that may be near a symmetry."""

    @abstractmethod
    def compute_deviation(self, max_distance: float, max_rmsd: float) -> float:
        """Return the measure of a fit that is compared with the tolerance."""

    def get_resolution(self, error: float) -> float:
        """Return an angle under which operations match the same units, whatever the `error`."""
        return self.resolution

    def select_fit(self, fits: list[Fit]) -> Fit:
        """Return the largest of `fits` that holds by the default rule."""
        return get_largest_fit(fit for fit in fits if is_accepted(fit, fits, self.thresholds))

    def match_units(
        self, operations: np.ndarray, limit: float, units: np.ndarray | slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distance and index of each unit's match: inf and -1 if past `limit`."""
        landmarks = self.landmarks[units]
        images = transform_points(operations, landmarks.reshape(-1, 3))
        embedded = self._embed_landmarks(images.reshape(len(operations), *landmarks.shape), units)
        distances, indices = self.tree.query(embedded, distance_upper_bound=limit)
        return distances, np.where(np.isfinite(distances), indices, -1)

    def refine_operations(self, operations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Alternate matching and superposition; the error is the RMS distance between matches."""
        operations, errors = operations.copy(), np.full(len(operations), np.inf)
        sources = self.landmarks.reshape(-1, 3)
        for batch in _split_batches(len(operations), len(sources)):
            for limit in (2 * self.match_limit, self.match_limit):
                _, matches = self.match_units(operations[batch], limit)
                is_viable = (matches >= 0).mean(1) >= 0.5
                batch, matches = batch[is_viable], matches[is_viable]
                operations[batch] = superpose_points(
                    sources,
                    self.landmarks[matches].reshape(len(batch), *sources.shape),
                    np.repeat(matches >= 0, self.landmarks.shape[1], axis=1),
                    get_determinants(operations[batch]),
                )
            distances, matches = self.match_units(operations[batch], self.match_limit)
            is_valid = self._is_permutation(distances, matches)
            unmatched_counts = (matches < 0).sum(1)
            rms = np.sqrt(np.mean(np.where(matches < 0, 0, distances) ** 2, axis=1))
            errors[batch[is_valid]] = (rms + self.match_limit * unmatched_counts)[is_valid]
        return operations, errors

    def fit_group(self, oriented: OrientedGroup) -> Fit | None:
        """Fit the frame and centre of `oriented` by least squares, and measure the residuals."""
        elements = oriented.group.components
        if oriented.group.dimension:
            # Of the rotations about an axis, the twofold rotation moves a point farthest.
            elements = np.concatenate([elements, TWOFOLD_ROTATION @ elements])
        matrices = oriented.transform_matrices(elements)
        operations = make_affine(matrices, oriented.centre - matrices @ oriented.centre)
        distances, matches = self.match_units(operations, self.match_limit)
        occupancies = (matches >= 0).mean(0)
        if occupancies.min() < MIN_OCCUPANCY or not self._is_permutation(distances, matches).all():
            return None

        observed = self.points[self.is_observed] - oriented.centre
        symmetrised = self._symmetrise_points(matrices, oriented.centre, matches)
        (motion,) = superpose_points(symmetrised, observed, np.ones((1, len(observed))))
        residuals = observed - transform_points(motion[None], symmetrised)[0]
        oriented = OrientedGroup(
            oriented.group, motion[:3, :3] @ oriented.frame, oriented.centre + motion[:3, 3]
        )
        max_distance, max_rmsd, constraint_count = self._measure_distances(
            oriented, elements, matches
        )
        squares = (residuals**2).sum(1)
        correlation = (residuals * residuals[self._nearest_neighbours]).sum()
        return Fit(
            oriented,
            deviation=self.compute_deviation(max_distance, max_rmsd),
            max_distance=max_distance,
            noise=float(np.sqrt(squares.sum() / max(constraint_count, 1))),
            degrees_of_freedom=constraint_count,
            peak_residual=float(np.sqrt(squares.max())),
            residual_correlation=float(correlation / (squares.sum() or 1)),
            missing_count=round((1 / occupancies - 1).sum()),
        )

    @cached_property
    def _nearest_neighbours(self) -> np.ndarray:
        observed = self.points[self.is_observed]
        return KDTree(observed).query(observed, 2)[1][:, 1]

    def _embed_landmarks(self, landmarks: np.ndarray, units: np.ndarray | slice) -> np.ndarray:
        """Map (n, u, k, 3) landmarks to vectors whose distances are RMS distances."""
        count, unit_count, landmark_count, _ = landmarks.shape
        flat = landmarks.reshape(count, unit_count, 3 * landmark_count) / np.sqrt(landmark_count)
        offsets = np.broadcast_to(self.type_offsets[units, None], (count, unit_count, 1))
        return np.concatenate([flat, offsets], axis=2)

    def _is_permutation(self, distances: np.ndarray, matches: np.ndarray) -> np.ndarray:
        """Return whether each row of `matches` is one-to-one, and as complete as is required."""
        ordered = np.sort(matches, axis=1)
        is_injective = ((np.diff(ordered, axis=1) > 0) | (ordered[:, 1:] < 0)).all(1)
        return is_injective & ((matches >= 0).mean(1) >= (0.5 if self.allows_missing else 1))

    def _iterate_images(
        self, matches: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield batches of elements, each point's counterpart, and whether both are observed."""
        ranks = np.arange(len(self.points)) - self.starts[self.unit_indices]
        for batch in _split_batches(len(matches), len(self.points)):
            units = matches[batch][:, self.unit_indices]
            images = np.where(units >= 0, self.starts[units] + ranks, 0)
            yield batch, images, (units >= 0) & self.is_observed & self.is_observed[images]

    def _symmetrise_points(
        self, matrices: np.ndarray, centre: np.ndarray, matches: np.ndarray
    ) -> np.ndarray:
        """Return the mean over the group of each observed point's counterpart, mapped back."""
        centred = self.points - centre
        sums, counts = np.zeros_like(centred), np.zeros(len(centred))
        for batch, images, is_paired in self._iterate_images(matches):
            preimages = centred.take(images, axis=0) @ matrices[batch]
            sums += np.einsum("gp,gpc->pc", is_paired.astype(float), preimages)
            counts += is_paired.sum(0)
        return sums[self.is_observed] / counts[self.is_observed, None]

    def _measure_distances(
        self, oriented: OrientedGroup, elements: np.ndarray, matches: np.ndarray
    ) -> tuple[float, float, int]:
        """Return the largest distance, the largest RMSD and the number of constraints."""
        matrices, centred = oriented.transform_matrices(elements), self.points - oriented.centre
        characters = np.trace(self.span @ matrices, axis1=1, axis2=2)
        max_square = max_mean_square = 0.0
        traces, counts = np.zeros(len(centred)), np.zeros(len(centred))
        for batch, images, is_paired in self._iterate_images(matches):
            differences = centred @ matrices[batch].mT - centred.take(images, axis=0)
            squares = np.einsum("gpc,gpc->gp", differences, differences) * is_paired
            means = squares.sum(1) / np.maximum(is_paired.sum(1), 1)
            max_square = max(max_square, squares.max())
            max_mean_square = max(max_mean_square, means.max())
            traces += characters[batch] @ (images == np.arange(len(centred)))
            counts += is_paired.sum(0)

        # Coordinates, less the symmetric displacements (the trace of the group average), less the
        # translations and rotations that move the group itself.
        rank = round(np.trace(self.span))
        axial = np.mean(matrices * get_determinants(matrices)[:, None, None], axis=0)
        rotation_count = {
            3: 3 - np.trace(axial) - oriented.group.dimension,
            2: 1 - np.trace(axial - self.span @ axial),
        }.get(rank, 0)
        free_count = (traces[self.is_observed] / counts[self.is_observed]).sum()
        free_count += rank - characters.mean() + rotation_count
        constraint_count = max(round(rank * self.is_observed.sum() - free_count), 0)
        return float(np.sqrt(max_square)), float(np.sqrt(max_mean_square)), constraint_count


def _split_batches(count: int, point_count: int) -> list[np.ndarray]:
    """Split `range(count)` so that a batch of operations moves about `BATCH_POINTS` points."""
    size = max(BATCH_POINTS // point_count, 1)
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]
