"""Grayscale renders of meshes (z up): upright, tumbling, under a moving light, or shiny."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize
from trimesh import Trimesh

from lieflow.data.images.rasterizer import Surface, rasterize_triangles, to_pixels
from lieflow.data.images.transforms import build_z_poses
from lieflow.data.images.types import MultiViewDataset, PoseGroup

SUPERSAMPLING = 2
AMBIENT = 0.25
KEY_LIGHT = normalize(torch.tensor([0.3, 0.5, 0.8]), dim=0)
POINT_LIGHTS = torch.tensor(
    [[1.5, 1.5, 1.0], [-1.8, -0.6, 1.2], [0.3, 0.9, -2.0], [0.6, -1.2, 1.6]]
)
CAMERA_ELEVATION, SUN_ELEVATION = 30, 40  # degrees
UPRIGHT_ELEVATIONS = (30, 70)  # the range of SmallNORB's cameras, in degrees
SHADOW_BIAS = 0.06  # prevents self-shadowing at the shadow map's resolution
GROUND = torch.tensor([[[-9.0, -9, 0], [9, -9, 0], [0, 9, 0]]])


@dataclass(frozen=True)
class Scene:
    """A pose group, a distribution of poses, and a shader."""

    group: PoseGroup
    # Maps a view count and a generator to rotation matrices: (view_count, 3, 3).
    sample_poses: Callable[[int, np.random.Generator], np.ndarray]
    # Maps triangles, poses, size and a generator to intensities: (view_count, size, size).
    shade: Callable[[Tensor, Tensor, int, np.random.Generator], Tensor]


def render_meshes(
    meshes: Iterable[Trimesh], scene_name: str, view_count: int, size: int, rng: np.random.Generator
) -> MultiViewDataset:
    """Render each mesh in `view_count` poses of `SCENES[scene_name]`, at `size` pixels."""
    scene = SCENES[scene_name]
    images, poses = [], []
    for mesh in meshes:
        poses.append(scene.sample_poses(view_count, rng).astype(np.float32))
        supersampled = scene.shade(
            _normalize_triangles(mesh), torch.tensor(poses[-1]), SUPERSAMPLING * size, rng
        )
        downsampled = avg_pool2d(supersampled[:, None].clamp(0, 1), SUPERSAMPLING)
        images.append((255 * downsampled).round().byte().numpy())
    objects = np.arange(len(images)).repeat(view_count)
    return MultiViewDataset(scene.group, np.concatenate(images), np.concatenate(poses), objects)


def _sample_uniform_poses(count: int, rng: np.random.Generator) -> np.ndarray:
    return Rotation.random(count, rng).as_matrix()


def _sample_upright_poses(count: int, rng: np.random.Generator) -> np.ndarray:
    elevations, azimuths = rng.uniform(*UPRIGHT_ELEVATIONS, count), rng.uniform(0, 360, count)
    angles = np.column_stack([elevations - 90, azimuths])
    return Rotation.from_euler("XZ", angles, degrees=True).as_matrix()


def _build_turntable_poses(count: int, rng: np.random.Generator) -> np.ndarray:
    return build_z_poses(2 * np.pi * np.arange(count) / count)


def _shade_matte(triangles: Tensor, poses: Tensor, size: int, rng: np.random.Generator) -> Tensor:
    """A diffuse object, lit by a directional light near the camera."""
    surface = rasterize_triangles(triangles, poses, size)
    return _shade_diffuse(surface.normal @ KEY_LIGHT) * surface.mask


def _shade_moving_light(
    triangles: Tensor, poses: Tensor, size: int, rng: np.random.Generator
) -> Tensor:
    """A static object on a ground plane, with cast shadows from an orbiting directional light."""
    triangles = 0.8 * triangles
    ground = GROUND + torch.tensor([0, 0, triangles[..., 2].min()])
    camera = _build_camera_rotation(CAMERA_ELEVATION, azimuth=rng.uniform(0, 360))
    surface = rasterize_triangles(torch.cat([ground, triangles]), camera[None], size)
    suns = _build_camera_rotation(SUN_ELEVATION) @ poses.mT
    camera_to_sun = suns @ camera.T
    cosine = torch.einsum("hwj,vj->vhw", surface.normal[0], camera_to_sun[:, 2])
    from_sun = torch.einsum("hwj,vij->vhwi", surface.position[0], camera_to_sun)
    lit = ~_is_occluded(from_sun, rasterize_triangles(triangles, suns, size))
    return _shade_diffuse(cosine * lit) * torch.where(surface.face == 0, 0.7, 1.0)


def _shade_shiny(triangles: Tensor, poses: Tensor, size: int, rng: np.random.Generator) -> Tensor:
    """A glossy object on a turntable, with specular highlights from point lights."""
    camera = _build_camera_rotation(CAMERA_ELEVATION, azimuth=rng.uniform(0, 360))
    surface = rasterize_triangles(triangles, camera @ poses, size)
    position, normal = surface.position[surface.mask], surface.normal[surface.mask]
    to_lights = normalize(POINT_LIGHTS - position[:, None], dim=-1)
    halfway = normalize(to_lights + torch.tensor([0, 0, 1]), dim=-1)
    albedo, shininess = rng.uniform(0.55, 0.95), rng.uniform(10, 60)
    highlights = (halfway * normal[:, None]).sum(-1).clamp(min=0.01).pow(shininess).sum(-1)
    intensity = albedo * _shade_diffuse(normal @ KEY_LIGHT) + 0.6 * highlights
    return torch.zeros(surface.face.shape).masked_scatter(surface.mask, intensity)


SCENES = {
    "upright": Scene("SO3", _sample_upright_poses, _shade_matte),
    "tumbling": Scene("SO3", _sample_uniform_poses, _shade_matte),
    "moving_light": Scene("SO2", _build_turntable_poses, _shade_moving_light),
    "shiny": Scene("SO2", _build_turntable_poses, _shade_shiny),
}


def _normalize_triangles(mesh: Trimesh) -> Tensor:
    triangles = mesh.vertices[mesh.faces]
    triangles = triangles - (triangles.min((0, 1)) + triangles.max((0, 1))) / 2
    return torch.tensor(triangles / np.linalg.norm(triangles, axis=-1).max(), dtype=torch.float32)


def _build_camera_rotation(elevation: float, azimuth: float = 0) -> Tensor:
    """Return the world-to-camera rotation, for a world with z up and angles in degrees."""
    rotation = Rotation.from_euler("XZ", [elevation - 90, azimuth], degrees=True)
    return torch.tensor(rotation.as_matrix(), dtype=torch.float32)


def _shade_diffuse(cosine: Tensor) -> Tensor:
    return AMBIENT + (1 - AMBIENT) * cosine.clamp(min=0)


def _is_occluded(points: Tensor, surface: Surface) -> Tensor:
    """Return whether `points` (view_count, height, width, 3) lie behind `surface`."""
    size = surface.face.shape[-1]
    x, y, z = points.unbind(-1)
    column, row = (pixel.round().clamp(0, size - 1).long() for pixel in to_pixels(x, y, size))
    view = torch.arange(len(points))[:, None, None]
    return surface.position[view, row, column, 2] > z + SHADOW_BIAS
