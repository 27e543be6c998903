"""Least-squares corrections to a frame, a centre or a stretch, which make the strata tightest.

An error in any of them moves each canonical cloud in a way that depends on its pose, and would be
detected as a violation. A correction is applied only if it is significant.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.discovery.candidates.frame_fitting import Candidate
from lieflow.discovery.candidates.optimization import MAX_STEP_ANGLE
from lieflow.discovery.features.harmonics import compute_tangents
from lieflow.discovery.inference.poses import Poses
from lieflow.discovery.inference.strata import compute_stratum_means, subtract_stratum_means
from lieflow.discovery.preprocessing.normalization import find_inliers

MIN_CORRECTION_CHI_SQUARE = 5.0
SHEARS = np.array([[[1.0, 0], [0, -1]], [[0, 1], [1, 0]]])


def compute_torques(descriptors: np.ndarray, partition: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each cloud's (3,) torque about its stratum's mean, and that mean's (3, 3) inertia.

    A cloud that is the mean rotated by a small vector v has the torque `inertia @ v`.
    """
    tangents = compute_tangents(compute_stratum_means(descriptors, partition))
    torques = np.matvec(tangents[partition], descriptors.reshape(len(partition), -1))
    return torques.astype(float), (tangents @ tangents.mT).astype(float)[partition]


def refine_frame(candidate: Candidate, poses: Poses, shapes: np.ndarray) -> Candidate:
    """Return `candidate` with a corrected frame, or itself if no correction is significant."""
    torques, inertias = compute_torques(poses.descriptors, shapes)
    # A rotation vector is axial, so a reflection changes its sign.
    design = np.linalg.det(poses.elements)[:, None, None] * poses.elements.mT
    if candidate.group.dimension == 1:  # The pose absorbs any rotation about the axis.
        design[..., 2] = 0
        column = inertias[..., 2]
        inertias = inertias - column[:, :, None] * column[:, None] / (column[:, 2:, None] + 1e-12)
    step = _solve_within_strata(torques, design, inertias, shapes)
    if not step.any():
        return candidate
    step /= max(np.linalg.norm(step) / MAX_STEP_ANGLE, 1)
    return replace(candidate, frame=candidate.frame @ Rotation.from_rotvec(step).as_matrix())


def estimate_centre_correction(
    positions: np.ndarray, candidate: Candidate, poses: Poses, shapes: np.ndarray, is_absorbed: bool
) -> np.ndarray:
    """Return the (3,) fixed point of `candidate`, for clouds at (clouds, 3) `positions`.

    `is_absorbed` says that the poses were estimated from the positions themselves, so that a
    continuous group absorbs any displacement along its orbits.
    """
    design = (candidate.frame @ poses.elements).mT
    canonical = np.matvec(design, positions)
    metrics = np.broadcast_to(np.eye(3), design.shape)
    if is_absorbed and (dimension := candidate.group.dimension):
        tangents = np.cross(np.eye(3)[3 - dimension :], canonical[:, None])
        norms = np.square(tangents).sum((1, 2), keepdims=True) / min(dimension, 2)
        metrics = metrics - tangents.mT @ tangents / (norms + np.finfo(float).tiny)
    is_inlier = find_inliers(np.linalg.norm(positions, axis=1))
    partition = np.unique(shapes[is_inlier], return_inverse=True)[1]
    residuals = np.matvec(
        metrics[is_inlier], subtract_stratum_means(canonical[is_inlier], partition)
    )
    return _solve_within_strata(residuals, design[is_inlier], metrics[is_inlier], partition)


def estimate_stretch_correction(
    points: np.ndarray, candidate: Candidate, poses: Poses, shapes: np.ndarray
) -> np.ndarray:
    """Return the (3, 3) stretch through which planar `points` have the rotations of `candidate`."""
    moments = points[..., :2].mT @ points[..., :2]
    sizes = compute_stratum_means(np.linalg.trace(moments), shapes)[shapes]
    moments /= sizes[:, None, None] + np.finfo(float).tiny
    changes = SHEARS @ moments[:, None] + moments[:, None] @ SHEARS
    rotations = poses.elements[:, None, :2, :2]
    stacked = rotations.mT @ np.hstack([moments[:, None], changes]) @ rotations
    # A continuous group absorbs a rotation of the moments, so only their trace is compared.
    components = np.eye(2).reshape(4, 1) if candidate.group.dimension else np.eye(4)
    values = (stacked.reshape(-1, 3, 4) @ components).mT
    metrics = np.broadcast_to(np.eye(values.shape[1]), (len(values), *[values.shape[1]] * 2))
    residuals = subtract_stratum_means(values[..., 0], shapes)
    shear = _solve_within_strata(residuals, values[..., 1:], metrics, shapes)
    shear /= max(np.linalg.norm(shear) / MAX_STEP_ANGLE, 1)
    stretch = np.eye(3)
    stretch[:2, :2] = (np.eye(2) + np.tensordot(shear, SHEARS, 1)) / np.sqrt(1 - shear @ shear)
    return stretch


def _solve_within_strata(
    weighted_residuals: np.ndarray, design: np.ndarray, metrics: np.ndarray, partition: np.ndarray
) -> np.ndarray:
    """Solve a weighted regression with a fixed effect for each stratum; 0 unless significant."""
    design = subtract_stratum_means(np.ascontiguousarray(design), partition)
    scores = np.vecmat(weighted_residuals, design)
    gradient = scores.sum(0)
    chi_square = gradient @ np.linalg.pinv(scores.T @ scores, 1e-9, hermitian=True) @ gradient
    if chi_square < MIN_CORRECTION_CHI_SQUARE:
        return np.zeros_like(gradient)
    hessian = (design.mT @ metrics @ design).sum(0)
    return np.linalg.pinv(hessian, 1e-3, hermitian=True) @ gradient
