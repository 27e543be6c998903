"""Additional training views for a turntable, interpolated along the optical flow."""

import math

import numpy as np
import torch
from skimage.registration import optical_flow_ilk
from torch import Tensor
from torch.nn.functional import grid_sample

from lieflow.data.images.transforms import compute_z_angles
from lieflow.data.images.types import MultiViewDataset
from lieflow.groups.z_rotations import create_z_rotations

MAX_GAP = math.radians(12)  # beyond it, too much is disoccluded for a warp to model
# Adjacent views differ by a few pixels, so a small window and few warps beat the defaults.
FLOW_RADIUS, FLOW_WARP_COUNT = 4, 3


def interpolate_views(data: MultiViewDataset, view_count: int) -> MultiViewDataset:
    """Return `data` with `view_count` more views in each gap of at most `MAX_GAP`.

    `data` must be sorted by orbit and then by angle. Data in SO(3) are returned unchanged.
    """
    if data.group != "SO2" or not view_count:
        return data
    orbits, poses = data.orbits, torch.tensor(data.poses)
    successors = np.arange(1, len(orbits) + 1)
    is_last = np.append(np.diff(orbits) != 0, True)
    successors[is_last] = np.searchsorted(orbits, orbits[is_last])
    gaps = compute_z_angles(torch.tensor(data.poses[successors]) @ poses.mT)
    is_narrow = gaps.abs() <= MAX_GAP
    rows = np.flatnonzero(is_narrow)
    if not len(rows):
        return data
    first, second = (torch.tensor(data.images[r]) / 255 for r in (rows, successors[rows]))
    flow = _estimate_optical_flow(first, second)
    images, all_poses = [data.images], [data.poses]
    for t in np.arange(1, view_count + 1) / (view_count + 1):
        blended = _warp_images(first, -t * flow).lerp(_warp_images(second, (1 - t) * flow), t)
        images.append((255 * blended.clamp(0, 1)).round().byte().numpy())
        all_poses.append(
            (create_z_rotations(t * gaps[is_narrow], torch) @ poses[is_narrow]).numpy()
        )
    all_orbits = np.concatenate([orbits, np.tile(orbits[rows], view_count)])
    order = np.argsort(all_orbits, kind="stable")
    return MultiViewDataset(
        "SO2", np.concatenate(images)[order], np.concatenate(all_poses)[order], all_orbits[order]
    )


def _estimate_optical_flow(first: Tensor, second: Tensor) -> Tensor:
    """Return (x, y) displacements in pixels, of shape (image_count, 2, size, size)."""
    flows = [
        optical_flow_ilk(a, b, radius=FLOW_RADIUS, num_warp=FLOW_WARP_COUNT, gaussian=True)
        for a, b in zip(first.mean(1).numpy(), second.mean(1).numpy(), strict=True)
    ]
    return torch.tensor(np.stack(flows)).flip(1)  # scikit-image's order is (row, column)


def _warp_images(images: Tensor, flow: Tensor) -> Tensor:
    size = images.shape[-1]
    pixels = torch.stack(torch.meshgrid(torch.arange(size), torch.arange(size), indexing="xy"))
    grid = (2 * (pixels + flow) + 1) / size - 1
    return grid_sample(images, grid.permute(0, 2, 3, 1), "bicubic", "border", align_corners=False)
