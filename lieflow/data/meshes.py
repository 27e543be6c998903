"""Reading meshes, and sampling point clouds from their surfaces."""

import numpy as np
import trimesh

from lieflow.data.mesh_formats import parse_mesh
from lieflow.data.synthetic import normalize_clouds
from lieflow.errors import InputError


def read_off(contents: bytes, name: str) -> trimesh.Trimesh:
    """Parse the `contents` of an OFF file.

    Raises
    ------
    InputError
        If the mesh is truncated, malformed or of zero area. The message starts with `name`.
    """
    fix = "Replace the file, or fetch the data set again."
    try:
        mesh = trimesh.Trimesh(*parse_mesh(contents, ".off", name), process=False)
    except InputError as error:
        raise InputError(f"{str(error).rstrip('.')}. {fix}") from error
    if not len(mesh.faces) or mesh.area == 0:
        raise InputError(f"{name} has no faces with any area, so no surface to sample. {fix}")
    return mesh


def surface_cloud(mesh: trimesh.Trimesh, points: int, random: np.random.Generator) -> np.ndarray:
    """Sample `points` points uniformly from the surface of `mesh`, with the generator `random`.

    Returns
    -------
    numpy.ndarray
        Shape (points, 3), centered and scaled into the unit ball.
    """
    return normalize_clouds(sample_surface(mesh, points, random))


def sample_surface(mesh: trimesh.Trimesh, point_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (point_count, 3) uniform samples of the surface, in the coordinates of `mesh`."""
    seed = int(rng.integers(2**32))
    return np.asarray(trimesh.sample.sample_surface(mesh, point_count, seed=seed)[0])
