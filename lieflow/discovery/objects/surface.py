"""The surface of a mesh, whatever its triangulation."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull, KDTree, QhullError
from scipy.spatial.transform import Rotation

from lieflow.discovery.objects.distances import TriangleIndex
from lieflow.discovery.objects.geometry import (
    get_principal_frame,
    make_affine,
    match_anchor_pairs,
    select_distinct,
    transform_points,
)
from lieflow.discovery.objects.naming import OrientedGroup, make_oriented_group
from lieflow.discovery.objects.search import MAX_AXIS_ORDER, Fit, find_nested_groups
from lieflow.discovery.objects.selection import Thresholds, get_largest_fit

# Fractions of the width, the largest distance of a vertex from the long principal axis.
ROUNDING = 0.001
TOLERANCE = 0.05
DISTORTION = 0.01
NOISE = 0.015
SEARCH_LIMIT = 0.15
PRECISION = 1e-6

MAX_PEAK_RATIO = 6
"""A distance of more than this many times the RMS is a feature, and not noise."""
PROBE_COUNT = 48
TEST_SAMPLE_COUNT = 2000
MAX_TEST_POINTS = 60_000
MAX_LOOSE_CANDIDATES = 150
MAX_SEARCH_ROUNDS = 4
ICP_STEPS = 6


class Surface:
    """The union of `faces` (f, 3), which index `vertices` (p, 3).

    `vertices` are about the centre that `compute_centre` returns, in units of `compute_width`.
    """

    thresholds = Thresholds(ROUNDING, TOLERANCE, DISTORTION, NOISE, exact_noise=0.0)

    def __init__(self, vertices: np.ndarray, faces: np.ndarray, tolerance: float | None) -> None:
        self.vertices = vertices
        self.index = TriangleIndex(self.vertices[faces], PRECISION)
        self.vertex_tree = KDTree(self.vertices)
        self.limit = max(SEARCH_LIMIT, tolerance or 0)
        self.principal_frame = get_principal_frame(self.index.samples)
        extremes = _sample_farthest(self.vertices, PROBE_COUNT // 3)
        self.probes = np.concatenate([self.index.samples[: PROBE_COUNT - len(extremes)], extremes])
        """The points on which candidates are compared; fits add the points that refute them."""
        self.test_points = np.concatenate(
            [self.index.samples[:TEST_SAMPLE_COUNT], self.vertices, self.index.centroids]
        )
        self.counterexamples: list[np.ndarray] = []

    def find_groups(self) -> list[Fit]:
        """Return the fits of nested finite groups, and of the continuous ones that nearly hold."""
        continuous = self._fit_continuous_groups()
        if continuous:
            # Every rotation about the axis nearly holds, so only a much closer one is a finding.
            self.limit = min(self.limit, min(fit.deviation for fit in continuous) / 2)
        self.candidates = np.concatenate([self._propose_exact(), self._propose_loose()])
        for _ in range(MAX_SEARCH_ROUNDS):
            self.counterexamples = []
            finite = find_nested_groups(self)
            if not self.counterexamples:
                break
            self.probes = np.concatenate([self.probes, self.counterexamples])
        return finite + continuous

    def select_fit(self, fits: list[Fit]) -> Fit:
        """Return the largest of `fits` that is within the tolerance, or is off by even noise."""
        exact = get_largest_fit(fit for fit in fits if fit.max_distance <= ROUNDING).group
        # A regular prism keeps its own group, however many sides it has.
        is_regular = exact.frame_period > 2 or len(exact.components) > 8

        def is_noise(fit: Fit) -> bool:
            subgroups = [other for other in fits[1:] if other.group.size < fit.group.size]
            return fit.deviation / MAX_PEAK_RATIO <= fit.noise <= NOISE and all(
                fit.noise <= 2 * other.noise for other in subgroups
            )

        return get_largest_fit(
            fit
            for fit in fits
            if ((fit.deviation <= TOLERANCE and fit.noise <= DISTORTION) or is_noise(fit))
            and not (is_regular and fit.group.dimension)
        )

    def get_resolution(self, error: float) -> float:
        """Return the uncertainty in radians of an operation that is off by `error`."""
        return float(np.clip(4 * error, np.pi / MAX_AXIS_ORDER, 0.3))

    def propose_operations(self) -> np.ndarray:
        """Return the candidates, which `find_groups` has already aligned."""
        return self.candidates

    def refine_operations(self, operations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `operations` and the largest distance from the surface of a probe's image."""
        errors = self._measure_probes(operations)
        if operations is not self.candidates:
            operations = operations.copy()
            is_loose = errors > ROUNDING
            operations[is_loose] = self._align_operations(operations[is_loose])
            errors[is_loose] = self._measure_probes(operations[is_loose])
        return operations, np.where(errors <= self.limit, errors, np.inf)

    def fit_group(self, oriented: OrientedGroup) -> Fit | None:
        """Measure the Hausdorff distance between the surface and its images.

        Every test point is moved by each generator, and by random elements up to a budget.
        """
        group, rng = oriented.group, np.random.default_rng(0)
        count = int(np.clip(MAX_TEST_POINTS // len(self.test_points), 1, 4))
        shape = (count, len(self.test_points))
        matrices = group.components[rng.integers(len(group.components), size=shape)]
        if group.dimension:
            vectors = rng.normal(size=(count * shape[1], 3)) * np.pi
            vectors[:, : 3 - group.dimension] = 0
            matrices = Rotation.from_rotvec(vectors).as_matrix().reshape(matrices.shape) @ matrices
        local = self.test_points @ oriented.frame
        images = [*np.einsum("npij,pj->npi", matrices, local)]
        if len(group.components) <= count + 1 and not group.dimension:
            images = [*(local @ group.components[1:].mT)]
        elif not group.dimension:
            images += [local @ generator.T for generator in group.generators]
        distances = self._measure_images(np.array(images) @ oriented.frame.T)

        deviation = float(distances.max())
        if not group.dimension:
            operations = make_affine(oriented.transform_matrices(group.components[1:]))
            probed = self._measure_probes(operations[:: len(operations) // 48 + 1]).max()
            if deviation > max(2 * probed, ROUNDING):
                self.counterexamples.append(self.test_points[distances.max(0).argmax()])
            deviation = max(deviation, probed)
        if deviation > self.limit:
            return None
        rms = float(np.sqrt(np.mean(distances[:, :TEST_SAMPLE_COUNT] ** 2)))
        return Fit(oriented, deviation, deviation, noise=rms, peak_residual=deviation)

    def _measure_images(self, images: np.ndarray) -> np.ndarray:
        """Return the distances from the surface of (n, p, 3) `images` of the test points."""
        flat = images.reshape(-1, 3)
        distances, _ = self.vertex_tree.query(flat, distance_upper_bound=self.index.precision)
        if (is_open := np.isinf(distances)).any():
            distances[is_open] = self.index.compute_distances(flat[None, is_open], self.limit)[0]
        return distances.reshape(images.shape[:2])

    def _measure_probes(self, operations: np.ndarray) -> np.ndarray:
        images = transform_points(operations, self.probes)
        return self.index.compute_distances(images, self.limit).max(1)

    def _propose_exact(self) -> np.ndarray:
        """Return the operations that map two extreme vertices onto vertices."""
        radii = np.linalg.norm(self.vertices, axis=1, keepdims=True)
        operations = match_anchor_pairs(self.vertices, radii, 2 * ROUNDING)
        # Extreme points map onto vertices too, whatever the triangulation.
        directions = np.random.default_rng(0).normal(size=(8, 3))
        extremes = self.vertices[(self.vertices @ directions.T).argmax(0)]
        errors = self.vertex_tree.query(transform_points(operations, extremes))[0].max(1)
        operations = operations[np.argsort(errors)[: (errors <= 4 * ROUNDING).sum()]]
        # The closure supplies the rest of a large group.
        return operations[
            select_distinct(operations, self.get_resolution(0), 2 * MAX_LOOSE_CANDIDATES)
        ]

    def _propose_loose(self) -> np.ndarray:
        """Return aligned operations that map two extreme points near the surface."""
        points = np.concatenate([self.vertices, self.index.samples])
        radii = np.linalg.norm(points, axis=1)
        order = np.argsort(-radii)
        _, outermost = np.unique(np.floor(points[order] / 0.08), axis=0, return_index=True)
        kept = order[outermost]
        flips = np.array([np.diag(signs) for signs in product((1.0, -1.0), repeat=3)])
        operations = np.concatenate(
            [
                make_affine(self.principal_frame @ flips @ self.principal_frame.T),
                match_anchor_pairs(points[kept], radii[kept, None], SEARCH_LIMIT),
            ]
        )
        images = transform_points(operations, self.probes[::2])
        distances, _ = self.index.tree.query(images, eps=1, distance_upper_bound=4 * SEARCH_LIMIT)
        errors = np.sqrt((distances**2).mean(1))
        operations = operations[np.argsort(errors)[: (errors <= SEARCH_LIMIT).sum()]]
        return self._align_operations(
            operations[select_distinct(operations, 0.2, MAX_LOOSE_CANDIDATES)]
        )

    def _align_operations(self, operations: np.ndarray) -> np.ndarray:
        """Rotate each operation to fit the surface, by point-to-plane iterative closest points."""
        operations = operations.copy()
        for step in range(ICP_STEPS if len(operations) else 0):
            points = self.index.samples[: PROBE_COUNT * (4 if step == ICP_STEPS - 1 else 1)]
            images = transform_points(operations, points)
            projections, faces = self.index.project_points(images.reshape(-1, 3))
            offsets = projections.reshape(images.shape) - images
            distances = np.linalg.norm(offsets, axis=2, keepdims=True)
            # Past an edge the offset is the direction of descent, and the face's normal is not.
            normals = self.index.normals[faces].reshape(images.shape)
            normals = np.where(distances > 1e-6, offsets / np.maximum(distances, 1e-6), normals)
            scales = 3 * np.quantile(distances, 0.8, axis=1, keepdims=True) + 1e-9
            jacobians = np.cross(images, normals)
            weighted = (jacobians / (1 + (distances / scales) ** 2)).mT
            residuals = (offsets * normals).sum(2, keepdims=True)
            steps = np.linalg.solve(weighted @ jacobians + 1e-3 * np.eye(3), weighted @ residuals)
            rotations = Rotation.from_rotvec(steps[..., 0]).as_matrix()
            operations[:, :3, :3] = rotations @ operations[:, :3, :3]
        return operations

    def _fit_continuous_groups(self) -> list[Fit]:
        """Return the fits of Cinfv, Dinfh and Kh, for a surface that is nearly of revolution."""
        # The normals of a surface of revolution have no moment about its axis.
        moments = np.cross(self.index.centroids, self.index.normals)
        moment_frame = get_principal_frame(moments * np.sqrt(self.index.areas)[:, None])
        frames = [np.roll(moment_frame, -1, axis=1)]
        frames += [np.roll(self.principal_frame, shift, axis=1) for shift in range(3)]
        rotations = make_oriented_group("C7").group.components[1:]
        errors = [self._measure_probes(make_affine(f @ rotations @ f.T)).max() for f in frames]
        fits: list[Fit] = []
        for name in ("Cinfv", "Dinfh", "Kh") if min(errors) <= self.limit else ():
            if not (fit := self.fit_group(make_oriented_group(name, frames[np.argmin(errors)]))):
                break
            # Facets never have a continuous symmetry exactly, however fine they are.
            fits.append(replace(fit, max_distance=np.inf))
        return fits


def compute_areas(triangles: np.ndarray) -> np.ndarray:
    """Return the areas of (f, 3, 3) `triangles`."""
    edges = triangles[:, 1:] - triangles[:, :1]
    return np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2


def compute_centre(vertices: np.ndarray) -> np.ndarray:
    """Return the centroid of the convex hull's surface, which duplicated faces do not shift."""
    mean = vertices.mean(0)
    local = (vertices - mean) @ (frame := get_principal_frame(vertices - mean))
    try:
        faces = ConvexHull(local).simplices
    except QhullError:
        # The hull of a flat mesh is a polygon.
        polygon = ConvexHull(local[:, 1:]).vertices
        faces = np.column_stack([np.full(len(polygon), polygon[0]), polygon, np.roll(polygon, 1)])
    return mean + frame @ np.average(local[faces].mean(1), 0, compute_areas(local[faces]))


def compute_width(vertices: np.ndarray) -> float:
    """Return the largest distance of centred `vertices` from their long principal axis."""
    return float(np.linalg.norm(vertices @ get_principal_frame(vertices)[:, :2], axis=1).max())


def _sample_farthest(points: np.ndarray, count: int) -> np.ndarray:
    """Return `count` of `points`, each the farthest from the origin and those before it."""
    distances, selected = np.linalg.norm(points, axis=1), []
    for _ in range(count):
        selected.append(points[distances.argmax()])
        distances = np.minimum(distances, np.linalg.norm(points - selected[-1], axis=1))
    return np.array(selected)
