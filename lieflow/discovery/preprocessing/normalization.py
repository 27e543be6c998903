"""Coordinates in which a compact symmetry is a group of orthogonal matrices about the origin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.data.point_clouds import to_point_clouds
from lieflow.discovery import thresholds
from lieflow.discovery.preprocessing.cleaning import limit_outliers, remove_fill_values
from lieflow.discovery.preprocessing.sampling import CloudBatch, sample_batch
from lieflow.errors import InputError


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The map x -> inverse(stretch) @ (x - centre)."""

    centre: np.ndarray | None
    """(3,), or None if each cloud is taken about its own centroid."""
    stretch: np.ndarray
    """(3, 3) of determinant 1; the identity except under the hypothesis GL2."""

    def transform_batch(self, batch: CloudBatch) -> np.ndarray:
        """Return the (clouds, points, 3) points of `batch` in these coordinates."""
        points = batch.subtract_centres(self.centre)
        if np.abs(points).max() <= 1e-12 * np.abs(batch.points).max():
            raise InputError(
                "The points of each cloud are identical, so there is nothing to rotate."
            )
        return points @ np.linalg.inv(self.stretch).T


def estimate_coordinates(batch: CloudBatch, own_centres: bool, linear: bool) -> Coordinates:
    """Estimate a common centre unless `own_centres`, and a stretch if `linear`, from moments."""
    coordinates = Coordinates(None if own_centres else estimate_centre(batch.centroids), np.eye(3))
    if not linear:
        return coordinates
    points = coordinates.transform_batch(batch)[..., :2]
    moments = points.mT @ points / batch.sizes[:, None, None]
    pooled = moments[find_inliers(np.sqrt(np.linalg.trace(moments)))].mean(0)
    stretch = np.eye(3)
    if np.linalg.cond(pooled) < 1e10:  # Collinear points look the same through every stretch.
        values, axes = np.linalg.eigh(pooled / np.sqrt(np.linalg.det(pooled)))
        stretch[:2, :2] = axes * np.sqrt(values) @ axes.T
    return Coordinates(coordinates.centre, stretch)


def estimate_centre(positions: np.ndarray) -> np.ndarray:
    """Return the origin if it can be the centre of (count, 3) `positions`, else their mean."""
    distances = np.linalg.norm(positions - np.median(positions, axis=0), axis=1)
    positions = positions[find_inliers(distances)]
    mean, variance = positions.mean(0), positions.var(0).sum()
    is_mean_zero = mean @ mean < 9 * variance / len(positions)
    # A single orbit about the origin is a ring, which has twofold axes through its mean as well.
    is_single_orbit = np.linalg.norm(positions, axis=1).var() < 0.04 * variance
    return np.zeros(3) if is_mean_zero or is_single_orbit else mean


def find_inliers(distances: np.ndarray) -> np.ndarray:
    """Return the mask of the `distances` that are not far beyond most of the others."""
    bulk = np.quantile(distances, 1 - thresholds.MAX_OUTLIER_FRACTION)
    return distances <= thresholds.OUTLIER_RADIUS * bulk if bulk else distances >= 0


def compute_radii(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each cloud's root mean square distance from the origin."""
    return np.sqrt(np.einsum("npi,npi->n", points, points) / sizes)


def normalize_points(
    batch: CloudBatch, coordinates: Coordinates, dither: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 points, each cloud scaled to a radius in (0.5, 1.5), and its log radius.

    Every cloud then has the same weight in a test, whatever its size. Isotropic noise and a small
    random rotation keep every symmetry, and mask the differences between poses that are below
    `thresholds.RESOLUTION`. `dither` is the standard deviation of further noise, in data units.
    """
    points = coordinates.transform_batch(batch)
    radii = compute_radii(points, batch.sizes)
    unit = np.median(radii[radii > 1e-9 * radii.max()])
    points, radii = (points / unit).astype(np.float32), radii / unit
    noise_scales = np.hypot(thresholds.RESOLUTION / 2 * radii, dither / unit)[:, None, None]
    noise = rng.standard_normal((*batch.present.shape, batch.dimension), np.float32)
    points[..., : batch.dimension] += noise * batch.present[..., None] * noise_scales.astype("f")
    jitter = rng.normal(0, thresholds.RESOLUTION, (len(batch), 3))
    jitter[:, :2] *= batch.dimension == 3
    radii = compute_radii(points, batch.sizes).astype(float) + 1e-12
    scales = (1 + np.tanh(np.log(radii)) / 2) / radii
    matrices = Rotation.from_rotvec(jitter).as_matrix() * scales[:, None, None]
    return points @ matrices.astype(np.float32), np.log(radii)


def are_centroids_informative(batch: CloudBatch, rng: np.random.Generator) -> bool:
    """Return whether the clouds are isotropic clusters that differ only in their position."""
    points = batch.subtract_centres()
    point_variance = np.square(points).sum() / batch.sizes.sum()
    if batch.centroids.var(0).sum() < 4 * point_variance / batch.sizes.mean():
        return False
    from scipy.stats import ks_2samp  # It takes a third of a second to import.

    shuffled = np.zeros_like(points)
    shuffled[batch.present] = rng.permutation(points[batch.present])
    shuffled -= batch.present[..., None] * (shuffled.sum(1) / batch.sizes[:, None])[:, None]
    spectra = (np.linalg.eigvalsh(cloud.mT @ cloud) for cloud in (points, shuffled))
    elongations = [values[:, -1] / (values.sum(1) + np.finfo(float).tiny) for values in spectra]
    return bool(ks_2samp(*elongations).pvalue > thresholds.SIGNIFICANCE_LEVEL / 10)


def create_training_array(points: Any, seed: int = 0) -> np.ndarray:
    """Return a user's clouds as one centred and scaled array, as `lieflow.fit` takes it.

    Parameters
    ----------
    points
        Anything that `lieflow.discover` takes. Large data is sampled down as it is there.
    seed
        Of that sample and of the order of the clouds.

    Returns
    -------
    numpy.ndarray
        (clouds, points, d) float32 with a median radius of 1. Missing points are zero. Clouds of
        three or more points are taken about their own centroids, and others about a common centre.

    Raises
    ------
    InputError
        If `points` is not valid.
    """
    batch = sample_batch(to_point_clouds(points), False, np.random.default_rng(seed))
    batch = limit_outliers(remove_fill_values(batch), clip=False)
    centred = estimate_coordinates(batch, batch.has_shapes, linear=False).transform_batch(batch)
    radii = np.linalg.norm(centred[batch.present], axis=1)
    unit = np.median(radii[radii > 1e-6 * radii.max()])
    return (centred[..., : batch.dimension] / unit).astype(np.float32)
