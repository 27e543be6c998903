"""The factorization of each cloud into a pose in the group and a canonical cloud.

The canonical cloud depends on the cloud's orbit alone. So the group is a symmetry exactly if the
pose is uniform and independent of the canonical cloud, which is what the tests examine.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy import fft, sparse

from lieflow.discovery.candidates.frame_fitting import Candidate
from lieflow.discovery.candidates.point_groups import (
    PointGroup,
    get_point_group,
)
from lieflow.discovery.candidates.registration import XYZ
from lieflow.discovery.features.harmonics import compute_representation, rotate_coefficients
from lieflow.discovery.features.moments import LOW_DEGREE_LENGTH, Features
from lieflow.groups.z_rotations import create_z_rotations

SECTOR_COUNT, ANGLE_COUNT = 16, 1024
TEMPLATE_CLOUD_COUNT, TEMPLATE_ITERATION_COUNT = 600, 4
TIE_NOISE = 0.01
"""The noise in a pose's score, relative to a perfect match. Without it, a tie between poses that
a symmetric shape cannot distinguish is broken by the error in the frame, always the same way."""
DEGREE_WEIGHTS = np.floor(np.sqrt(np.arange(1, LOW_DEGREE_LENGTH + 1, dtype=np.float32))) ** -0.5


@dataclass(frozen=True, eq=False)
class Poses:
    """Cloud i is `frame @ elements[i]` applied to its canonical cloud."""

    elements: np.ndarray
    """(clouds, 3, 3), in the group's standard orientation."""
    labels: np.ndarray
    """(clouds,) indices of the nearest of `get_label_elements(group)`."""
    label_count: int
    descriptors: np.ndarray
    """The descriptors of the canonical clouds."""
    angle_bins: np.ndarray | None = None
    """For a group of dimension 1, the angle about the axis in units of 2 pi / `ANGLE_COUNT`."""


def estimate_poses(candidate: Candidate, features: Features, rng: np.random.Generator) -> Poses:
    """Factorize each cloud under `candidate`."""
    group, angle_bins = candidate.group, None
    label_elements = get_label_elements(group)
    if group.dimension == 3:
        elements = _compute_intrinsic_frames(features, len(group.components) > 1, rng)
        labels = (elements.reshape(-1, 9) @ label_elements.reshape(-1, 9).T).argmax(1)
    else:
        scores = score_poses(group, get_pose_moments(features, candidate.frame), rng)
        if group.dimension == 0:
            labels = scores.argmax(1)
            elements = label_elements[labels]
        else:
            interpolated = scores.reshape(-1, SECTOR_COUNT) @ _create_interpolation_matrix()
            bins = interpolated.reshape(len(scores), -1).argmax(1)
            labels, angle_bins = bins // (ANGLE_COUNT // SECTOR_COUNT), bins % ANGLE_COUNT
            rotations = create_z_rotations(2 * np.pi / ANGLE_COUNT * angle_bins)
            elements = rotations @ group.components[bins // ANGLE_COUNT]
    descriptors = rotate_coefficients(features.descriptors, (candidate.frame @ elements).mT)
    return Poses(elements, labels, len(label_elements), descriptors, angle_bins)


@cache
def get_label_elements(group: PointGroup) -> np.ndarray:
    """Return a finite subgroup whose cells partition `group` into parts of equal measure."""
    if group.dimension == 3:
        return get_point_group("T" if len(group.components) == 1 else "Th").components
    return group.discretize(SECTOR_COUNT)


@lru_cache(16)
def get_multiplication_table(group: PointGroup) -> np.ndarray:
    """Return the label of the product of the elements with labels i and j, at [i, j]."""
    elements = get_label_elements(group)
    # A generic linear function of a matrix identifies it.
    weights = np.random.default_rng(0).normal(size=(3, 3))
    keys = np.tensordot(elements, weights, 2)
    product_keys = (elements.mT @ weights).reshape(-1, 9) @ elements.reshape(-1, 9).T
    order = keys.argsort()
    return order[np.searchsorted(keys[order], product_keys - 1e-10)]


def get_pose_moments(features: Features, frame: np.ndarray) -> np.ndarray:
    """Return the low-degree moments, by which poses are estimated, in the coordinates `frame`."""
    action = compute_representation(frame.T[None], LOW_DEGREE_LENGTH)[0] * DEGREE_WEIGHTS
    return np.tensordot(features.moments[..., :LOW_DEGREE_LENGTH], action, 1)


def score_poses(group: PointGroup, moments: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (clouds, labels) similarities of `moments` to a template in each labelled pose.

    The template starts as a random cloud, and is iterated to the mean canonical cloud.
    """
    actions = _get_label_actions(group)
    vectors = moments.reshape(len(moments), -1)
    direction = rng.normal(size=LOW_DEGREE_LENGTH)
    noise_basis = (direction / np.linalg.norm(direction)).astype(np.float32) @ actions

    def compute_scores(rows: np.ndarray, template: np.ndarray) -> np.ndarray:
        noise = rng.standard_normal((len(rows), LOW_DEGREE_LENGTH), np.float32)
        noise *= TIE_NOISE * np.square(template).sum() + 1e-12
        return rows @ (template @ actions).reshape(len(actions), -1).T + noise @ noise_basis.T

    sample = vectors[:TEMPLATE_CLOUD_COUNT]
    template = moments[rng.integers(len(sample))]
    for _ in range(TEMPLATE_ITERATION_COUNT):
        sums = sum_by_index(sample, compute_scores(sample, template).argmax(1), len(actions))
        template = (sums.reshape(-1, *template.shape) @ actions.mT).sum(0) / len(sample)
    return compute_scores(vectors, template)


def sum_by_index(values: np.ndarray, indices: np.ndarray, count: int) -> np.ndarray:
    """Return the (count, ...) sums of the rows of `values` that share an index."""
    ones = np.ones(len(indices), values.dtype)
    indicator = sparse.csc_array((ones, indices, np.arange(len(ones) + 1)), (count, len(ones)))
    return (indicator @ values.reshape(len(values), -1)).reshape(count, *values.shape[1:])


def _compute_intrinsic_frames(
    features: Features, allow_reflections: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return an orthogonal matrix for each cloud that rotates with the cloud."""
    if features.descriptors.shape[-1] == 3:
        # Gram-Schmidt on the leading vectors; noise completes the basis of a degenerate cloud.
        vectors = 1e-4 * rng.normal(size=(len(features), 3, 3))
        vectors[..., : features.descriptors.shape[1]] += features.descriptors[:, :3, XYZ].mT
        frames, triangles = np.linalg.qr(vectors)
        signs = triangles.diagonal(0, 1, 2)
    else:
        points = features.points.astype(float)
        frames = np.linalg.eigh(points.mT @ points)[1][..., ::-1]
        projections = frames.mT @ points.mT
        signs = np.vecdot(projections * projections, projections)
        signs += 1e-4 * rng.normal(size=signs.shape)
    frames = frames * np.sign(signs)[:, None]
    if not allow_reflections:
        frames[..., 2] *= np.linalg.det(frames)[:, None]
    return frames


@lru_cache(64)
def _get_label_actions(group: PointGroup) -> np.ndarray:
    return compute_representation(get_label_elements(group), LOW_DEGREE_LENGTH)


@cache
def _create_interpolation_matrix() -> np.ndarray:
    """Return the trigonometric interpolation from `SECTOR_COUNT` angles to `ANGLE_COUNT`."""
    return fft.irfft(fft.rfft(np.eye(SECTOR_COUNT, dtype=np.float32))[:, :-1], ANGLE_COUNT)
