"""Clouds that are the parts of one object: a whole orbit of a point group, or a helix."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from lieflow.discovery import thresholds
from lieflow.discovery.candidates.frame_fitting import Candidate
from lieflow.discovery.candidates.point_groups import list_axial_groups
from lieflow.discovery.candidates.registration import SearchSpace, register_pairs
from lieflow.discovery.features.harmonics import MAX_DEGREE, rotate_coefficients
from lieflow.discovery.features.moments import Features
from lieflow.discovery.features.neighbors import find_nearest
from lieflow.groups.z_rotations import create_z_rotations

SCREW_CLOUD_COUNT, SCREW_NEIGHBOR_COUNT = 64, 12
FAR_NEIGHBOR_RANKS = np.geomspace(16, 256, 9).astype(int)
MIN_SCREW_CLOUD_COUNT = 5
RING_PHASE_COUNT = 6
PROBE_CLOUD_COUNT = 32


def find_largest_closed(
    candidates: list[Candidate], features: Features, positions: np.ndarray
) -> tuple[Candidate, float] | None:
    """Return the largest finite group that permutes the clouds, and the largest distance left.

    `positions` are the (clouds, 3) centroids relative to their mean, in units of a cloud's radius.
    An element must map a cloud's position, as well as its points, onto those of another cloud.
    """
    scale = np.sqrt(1.5 * features.inertia)  # The norm of a cloud's descriptors.

    def compute_vectors(element: np.ndarray, count: int) -> np.ndarray:
        descriptors = rotate_coefficients(features.descriptors[:count], element[None])
        vectors = features[:count].to_vectors(descriptors) / scale
        return np.hstack([vectors, positions[:count] @ element.T])

    @cache
    def compute_tolerances(count: int) -> np.ndarray:
        nearest = find_nearest(references, references, query_count=count)[:, 0]
        spacings = np.linalg.norm(references[:count] - references[nearest], axis=1)
        return np.minimum(spacings / 3, thresholds.CLOSURE_TOLERANCE)

    def compute_residual(elements: np.ndarray, count: int) -> float | None:
        residual = 0.0
        for element in elements:
            images = find_nearest(vectors := compute_vectors(element, count), references)[:, 0]
            distances = np.linalg.norm(vectors - references[images], axis=1)
            if (distances >= compute_tolerances(count)).any() or len(set(images)) < len(images):
                return None
            residual = max(residual, float(distances.max()))
        return residual

    references = compute_vectors(np.eye(3), len(features))
    finite = [c for c in candidates if c.group.order and 1 < c.group.order <= len(features)]
    for candidate in sorted(finite, key=lambda c: c.group.size, reverse=True):
        elements = candidate.frame @ candidate.group.components[1:] @ candidate.frame.T
        # A few clouds rule out most groups, at a fraction of the cost of all of them.
        is_possible = compute_residual(elements[:1], PROBE_CLOUD_COUNT) is not None
        if is_possible and (residual := compute_residual(elements, len(features))) is not None:
            return candidate, residual
    return None


def list_high_order_rings(
    candidates: list[Candidate], pair_elements: np.ndarray, space: SearchSpace, cloud_count: int
) -> list[Candidate]:
    """Return the axial groups beyond the spectra's degree whose order divides `cloud_count`.

    Their axes are those of the continuous `candidates`. A twofold axis or a mirror plane is taken
    from one of the (pairs, 3, 3) `pair_elements`.
    """
    orders = range(MAX_DEGREE + 1, min(cloud_count, thresholds.MAX_AXIS_ORDER) + 1)
    groups = [
        g for n in orders if cloud_count % n == 0 for g in list_axial_groups(space.hypothesis, n)
    ]
    rings = []
    for parent in (candidate for candidate in candidates if candidate.group.name == "SO2"):
        elements = parent.frame.T @ pair_elements @ parent.frame
        reversing = elements[np.linalg.det(elements[:, :2, :2]) < 0][:RING_PHASE_COUNT]
        phases = np.arctan2(reversing[:, 1, 0], reversing[:, 0, 0]) / 2
        for group in groups:
            frames = parent.frame @ create_z_rotations(
                phases if group.frame_period else np.zeros(1)
            )
            rings += [Candidate(group, frame, parent.source) for frame in frames]
    return rings


def has_screw_motion(features: Features, positions: np.ndarray, rng: np.random.Generator) -> bool:
    """Return whether one rigid motion that advances along its axis maps most clouds onto others.

    Each cloud then has a neighbor at the same offset in its own frame. `positions` are as for
    `find_largest_closed`.
    """
    if len(features) < MIN_SCREW_CLOUD_COUNT:
        return False
    tree = KDTree(positions)
    spacing = np.median(tree.query(positions[:SCREW_CLOUD_COUNT], [2])[0])
    if spacing < thresholds.CLOSURE_TOLERANCE:
        return False
    centre = np.linalg.norm(positions, axis=1).argmin()
    # In a dense helix the nearest clouds differ by too small a rotation or rise to measure.
    ranks = np.unique([*range(2, SCREW_NEIGHBOR_COUNT + 2), *FAR_NEIGHBOR_RANKS])
    neighbors = tree.query(positions[centre], ranks[ranks <= len(features)])[1]
    sample = np.arange(min(SCREW_CLOUD_COUNT, len(features)))
    targets = features.descriptors[np.concatenate([neighbors, sample])]
    sources = np.broadcast_to(features.descriptors[centre], targets.shape)
    rotations, _ = register_pairs(sources, targets, SearchSpace("SO3", is_planar=False), rng)
    offsets = positions[neighbors] - positions[centre]
    misses, _ = tree.query(
        positions[sample] + np.matvec(rotations[len(neighbors) :], offsets[:, None])
    )
    errors = np.quantile(misses, thresholds.MIN_SCREW_FRACTION, axis=1, method="lower")
    vectors = Rotation.from_matrix(rotations[: len(neighbors)]).as_rotvec()
    angles = np.linalg.norm(vectors, axis=1)
    lengths = np.linalg.norm(offsets, axis=1)
    # The axis of a rotation by a small angle is uncertain, and so is the rise along it.
    rises = np.abs(np.vecdot(vectors, offsets)) / (angles + 1e-12)
    uncertainties = np.maximum(errors, thresholds.RESOLUTION * lengths) / np.minimum(angles, 1)
    is_repeated = errors < thresholds.CLOSURE_TOLERANCE * spacing
    return bool((is_repeated & (rises > thresholds.MIN_SCREW_RISE * uncertainties)).any())
