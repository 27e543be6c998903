"""An orthographic z-buffer for triangles, for many views at once.

The camera looks down -z at the square [-1, 1]^2, with x to the right and y up.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

DEPTH_STEPS = 2**20
FACE_BITS = 32
CHUNK_TRIANGLE_COUNT = 40_000  # small enough for the intermediate tensors to stay in cache


@dataclass(frozen=True)
class Surface:
    """The visible surface: (view_count, size, size), and (..., 3) for camera-frame vectors."""

    face: Tensor  # the face index, or -1 for the background
    position: Tensor
    normal: Tensor  # flipped towards the camera, since the winding order is often inconsistent

    @property
    def mask(self) -> Tensor:
        """Whether each pixel shows a face."""
        return self.face >= 0


def rasterize_triangles(triangles: Tensor, poses: Tensor, size: int) -> Surface:
    """Rasterize `triangles` (face_count, 3, 3) under each of `poses` (view_count, 3, 3)."""
    a, b, c = triangles.unbind(1)
    normals = torch.nn.functional.normalize(torch.linalg.cross(b - a, c - a), dim=1)
    chunks = poses.split(max(1, CHUNK_TRIANGLE_COUNT // len(triangles)))
    nearest = torch.cat([_compute_z_buffer(triangles, normals, chunk, size) for chunk in chunks])
    face = torch.where(nearest < 0, -1, nearest & (2**FACE_BITS - 1))
    depth = (nearest >> FACE_BITS) / DEPTH_STEPS - 4
    centers = (torch.arange(size) + 0.5) * 2 / size - 1
    position = torch.stack(torch.broadcast_tensors(centers, -centers[:, None], depth), -1)
    normal = normals.index_select(0, face.flatten().clamp(min=0)).view(len(poses), -1, 3) @ poses.mT
    normal = normal.view_as(position)
    return Surface(face, position, normal * normal[..., 2:].sign())


def to_pixels(x: Tensor, y: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Return the column and row coordinates, which are integers at pixel centers."""
    return (1 + x) * (size / 2) - 0.5, (1 - y) * (size / 2) - 0.5


def _compute_z_buffer(triangles: Tensor, normals: Tensor, poses: Tensor, size: int) -> Tensor:
    """Return each pixel's nearest depth and its face packed into one integer, or -1."""
    view_count, face_count = len(poses), len(triangles)
    x, y, z = (poses.transpose(0, 1)[:, None] @ triangles.permute(1, 2, 0)).flatten(2)
    x, y = to_pixels(x, y, size)
    normal_x, normal_y, normal_z = (poses.transpose(0, 1) @ normals.T).flatten(1)
    depth_per_column = -normal_x / normal_z * (2 / size)
    depth_per_row = normal_y / normal_z * (2 / size)
    is_culled = (normal_z.abs() < 1e-4) | (x.amin(0).ceil() > x.amax(0))

    # A span is the part of one pixel row that one triangle covers.
    triangle, row = _expand_intervals(y.amin(0), y.amax(0).masked_fill(is_culled, -1), size)
    corners = [_gather_values(triangle, *corner) for corner in zip(x, y, strict=True)]
    left, right = torch.full((len(row),), torch.inf), torch.full((len(row),), -torch.inf)
    for (x_0, y_0), (x_1, y_1) in pairwise([*corners, corners[0]]):
        along_edge = (row - y_0) / (y_1 - y_0)
        crossing = x_0.lerp(x_1, along_edge)
        is_inside = (along_edge >= 0) & (along_edge <= 1)
        left = left.minimum(crossing.where(is_inside, size))
        right = right.maximum(crossing.where(is_inside, -1))
    slope, row_slope, z_0 = _gather_values(triangle, depth_per_column, depth_per_row, z[0])
    x_0, y_0 = corners[0]
    first_depth = z_0 + row_slope * (row - y_0) + slope * (left - x_0)
    view = triangle // face_count

    span, column = _expand_intervals(left, right, size)
    first_depth, slope, left, face, row_start = _gather_values(
        span, first_depth, slope, left, triangle - view * face_count, (view * size + row) * size
    )
    depth = first_depth.addcmul_(slope, column - left)
    packed = depth.add_(4).mul_(DEPTH_STEPS).long().mul_(2**FACE_BITS).add_(face)
    buffer = torch.full((view_count * size * size,), -1)
    return buffer.scatter_reduce_(0, row_start.add_(column), packed, "amax").view(-1, size, size)


def _gather_values(indices: Tensor, *vectors: Tensor) -> list[Tensor]:
    """Return `vector[indices]` for each vector. `index_select` is several times faster."""
    return [vector.index_select(0, indices) for vector in vectors]


def _expand_intervals(low: Tensor, high: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Return the interval index and value of each integer of range(size) in [low, high]."""
    first = low.ceil().clamp_(min=0)
    counts = (high.floor().clamp_(max=size - 1) - first).add_(1).clamp_(min=0).long()
    interval = torch.repeat_interleave(counts)
    offsets = first.long() - counts.cumsum(0) + counts
    return interval, offsets.index_select(0, interval).add_(torch.arange(len(interval)))
