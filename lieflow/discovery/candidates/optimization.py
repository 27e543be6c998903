"""Maximization of a smooth function of a rotation: a grid to start from, then Newton steps."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

STEP_COUNT = 4
MAX_STEP_ANGLE = 0.1


def create_axis_frames(count: int, min_height: float = -1.0) -> np.ndarray:
    """Return rotations that take z to `count` evenly spread directions with z >= `min_height`."""
    index = np.arange(count) + 0.5
    azimuth = index * np.pi * (3 - np.sqrt(5))
    polar = np.arccos(1 - (1 - min_height) * index / count)
    return Rotation.from_euler("ZY", np.stack([azimuth, polar], 1)).as_matrix()


def maximize_newton(
    frames: np.ndarray, compute_derivatives: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Move each of the (n, 3, 3) `frames` A to the nearest maximum of its own function f.

    `compute_derivatives` returns (n, 12): the gradient and the Hessian of f(A exp(v)) at v = 0.
    """
    for _ in range(STEP_COUNT):
        gradient, hessian = np.split(compute_derivatives(frames).astype(float), [3], axis=1)
        hessian = hessian.reshape(-1, 3, 3)
        curvature, axes = np.linalg.eigh((hessian + hessian.mT) / 2)
        # The ridge holds flat directions still, such as the angle about a cyclic group's axis.
        curvature = np.abs(curvature) + 1e-3 * np.abs(curvature).max(1, keepdims=True) + 1e-12
        step = np.matvec(axes, np.vecmat(gradient, axes) / curvature)
        step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / MAX_STEP_ANGLE, 1)
        frames = frames @ Rotation.from_rotvec(step).as_matrix()
    return frames
