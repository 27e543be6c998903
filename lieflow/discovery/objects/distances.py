"""Distances from points to a triangle mesh."""

import numpy as np
from scipy.spatial import KDTree
from trimesh.triangles import closest_point

SAMPLE_COUNT = 20_000
NEIGHBOUR_COUNT = 3
BATCH_POINTS = 20_000
RELATIVE_PRECISION = 1.02


class TriangleIndex:
    """Finds closest points on (f, 3, 3) `triangles`, all of positive area.

    Distances under `precision` are reported as upper bounds, and not resolved further.
    """

    def __init__(self, triangles: np.ndarray, precision: float) -> None:
        self.triangles, self.precision = triangles, precision
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        self.areas = np.linalg.norm(normals, axis=1) / 2
        self.normals = normals / (2 * self.areas[:, None])
        self.centroids = triangles.mean(1)
        self.lower_corners, self.upper_corners = triangles.min(1), triangles.max(1)

        rng = np.random.default_rng(0)
        self.sample_faces = rng.choice(
            len(triangles), SAMPLE_COUNT, p=self.areas / self.areas.sum()
        )
        weights = rng.dirichlet(np.ones(3), SAMPLE_COUNT)
        self.samples = np.einsum("pv,pvc->pc", weights, triangles[self.sample_faces])
        """(SAMPLE_COUNT, 3) points, uniform by area."""
        self.tree = KDTree(np.concatenate([self.samples, self.centroids]), balanced_tree=False)
        self.tree_faces = np.concatenate([self.sample_faces, np.arange(len(triangles))])

        # Triangles of similar size share a tree, so that a ball query on centroids is complete.
        radii = np.linalg.norm(triangles - self.centroids[:, None], axis=2).max(1)
        size_classes = np.minimum(np.log2(radii.max() / radii).astype(int), 8)
        self.size_classes = [
            (faces, KDTree(self.centroids[faces]), radii[faces].max())
            for faces in (np.flatnonzero(size_classes == size) for size in np.unique(size_classes))
        ]

    def project_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a near point on the surface, and its face, for each of (p, 3) `points`.

        Only the faces of the nearest samples are tried, so a thin triangle can be overlooked.
        """
        projections, nearest_faces = np.empty_like(points), np.empty(len(points), int)
        for start in range(0, len(points), BATCH_POINTS):
            batch = slice(start, start + BATCH_POINTS)
            faces = self.tree_faces[self.tree.query(points[batch], NEIGHBOUR_COUNT, eps=0.5)[1]]
            repeated = np.repeat(points[batch], NEIGHBOUR_COUNT, axis=0)
            closest = closest_point(self.triangles[faces.ravel()], repeated)
            squares = ((closest - repeated) ** 2).sum(1).reshape(faces.shape)
            best = squares.argmin(1) + NEIGHBOUR_COUNT * np.arange(len(faces))
            projections[batch], nearest_faces[batch] = closest[best], faces.ravel()[best]
        return projections, nearest_faces

    def compute_distances(self, points: np.ndarray, limit: float = np.inf) -> np.ndarray:
        """Return upper bounds on the distances of (n, p, 3) `points` to the surface.

        The maximum of each row is within 2% of the true one, unless that exceeds `limit`.
        """
        flat = points.reshape(-1, 3)
        bounds = np.linalg.norm(self.project_points(flat)[0] - flat, axis=1)
        bounds = bounds.reshape(points.shape[:2])
        verified, pending = np.zeros(len(points)), bounds.copy()
        count = 1
        while True:
            floors = np.maximum(RELATIVE_PRECISION * verified, self.precision)
            columns = np.argsort(-pending, axis=1)[:, :count]
            is_open = np.take_along_axis(pending, columns, 1) > floors[:, None]
            rows, ranks = np.nonzero(is_open & (verified <= limit)[:, None])
            if not len(rows):
                return bounds
            entries = rows, columns[rows, ranks]
            bounds[entries] = self._compute_exact_distances(points[entries], bounds[entries])
            pending[entries] = 0
            np.maximum.at(verified, rows, bounds[entries])
            count *= 4

    def _compute_exact_distances(self, points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Tighten the upper `bounds` of the distances, by trying every face that is within them."""
        distances = bounds.copy()
        for start in range(0, len(points), 256):
            batch = np.arange(start, min(start + 256, len(points)))
            for class_faces, tree, radius in self.size_classes:
                lists = tree.query_ball_point(points[batch], distances[batch] + radius)
                rows = np.repeat(batch, [len(indices) for indices in lists])
                faces = class_faces[np.concatenate(lists).astype(int)]
                queries = points[rows]
                boxed = queries.clip(self.lower_corners[faces], self.upper_corners[faces])
                heights = ((queries - self.centroids[faces]) * self.normals[faces]).sum(1)
                lower_bounds = np.maximum(np.linalg.norm(boxed - queries, axis=1), np.abs(heights))
                if (is_near := lower_bounds < distances[rows]).any():
                    closest = closest_point(self.triangles[faces[is_near]], queries[is_near])
                    exact = np.linalg.norm(closest - queries[is_near], axis=1)
                    np.fmin.at(distances, rows[is_near], exact)
        return distances
