"""Rotations about z, which is the image plane's normal."""

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from lieflow.groups.z_rotations import create_z_rotations


def build_z_poses(radians: ArrayLike) -> NDArray[np.float32]:
    """Return rotations about z of shape (angle_count, 3, 3), for a data set."""
    return create_z_rotations(np.ravel(radians).astype(float)).astype(np.float32)


def compute_z_angles(rotations: Tensor) -> Tensor:
    """Invert `create_z_rotations`. The angles are in [-pi, pi]."""
    return torch.atan2(rotations[..., 1, 0], rotations[..., 0, 0])


def rotate_images(images: Tensor, radians: Tensor) -> Tensor:
    """Rotate each image counterclockwise about its center, bilinearly and with zero padding.

    `images` has shape (image_count, channel_count, size, size), and `radians` (image_count,).
    """
    affine = create_z_rotations(radians, torch)[:, :2]
    grid = affine_grid(affine, list(images.shape), align_corners=False)
    return grid_sample(images, grid, mode="bilinear", align_corners=False)
