"""Motion-capture skeletons, and a procedural stand-in. Both are root-centered, with y up."""

import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.errors import InputError

# The left side of a standing figure that faces +z: hip, knee, foot, shoulder, elbow and hand.
LEFT_JOINTS = np.array(
    [
        [0.1, -0.1, 0],
        [0.1, -0.5, 0.05],
        [0.1, -0.9, 0.1],
        [0.2, 0.45, 0],
        [0.25, 0.2, -0.05],
        [0.25, 0, 0.15],
    ]
)
SPINE_JOINTS = np.array([[0, 0.25, 0], [0, 0.5, 0], [0, 0.65, 0.05]])


class Skeletons(NamedTuple):
    """Poses, and the direction that each one faces. Only the figure sees the headings."""

    points: np.ndarray  # (pose_count, joint_count, 3)
    heading_deg: np.ndarray  # (pose_count,); 0 is +z and 90 is +x


def read_skeletons(path: Path) -> Skeletons:
    """Read the arrays `points` and `heading_deg` of an .npz file.

    Raises
    ------
    InputError
        If the file is corrupt, or an array is missing, misshapen or not finite.
    """
    try:
        with np.load(path) as arrays:
            points, headings = (arrays[name].astype(np.float32) for name in Skeletons._fields)
    except (KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read `points` and `heading_deg` from {path}: {error}") from error
    if points.ndim != 3 or points.shape[2] != 3 or headings.shape != points.shape[:1]:
        raise InputError(
            f"{path} needs `points` of shape (poses, joints, 3) and `heading_deg` of shape "
            f"(poses,), but has {points.shape} and {headings.shape}."
        )
    if not (np.isfinite(points).all() and np.isfinite(headings).all()):
        raise InputError(f"{path} has a value that is NaN or infinite.")
    return Skeletons(points, headings)


def generate_stick_figures(pose_count: int, rng: np.random.Generator) -> Skeletons:
    """Return walking stick figures whose headings cluster, unevenly, at multiples of 90 degrees."""
    joints = np.concatenate([LEFT_JOINTS, LEFT_JOINTS * [-1, 1, 1], SPINE_JOINTS])
    limb_swing = np.array([0, 0.15, 0.35, 0, -0.1, -0.25])
    stride = rng.uniform(-1, 1, (pose_count, 1)) * [*limb_swing, *-limb_swing, 0, 0, 0]
    poses = (
        joints + stride[..., None] * [0, 0, 1] + rng.normal(0, 0.01, (pose_count, *joints.shape))
    )
    modes = rng.choice([0, 90, 180, 270], pose_count, p=[0.4, 0.2, 0.25, 0.15])
    headings = (rng.normal(modes, 8) + 180) % 360 - 180
    rotations = Rotation.from_rotvec(np.outer(headings, [0, 1, 0]), degrees=True).as_matrix()
    return Skeletons((poses @ rotations.mT).astype(np.float32), headings.astype(np.float32))
