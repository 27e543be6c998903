"""Building the canonical shapes of a point-cloud data set from its settings."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lieflow.data.synthetic import FIXED_SHAPES, CanonicalShapes
from lieflow.errors import InputError, get_option

log = logging.getLogger(__name__)

SURFACE_POINT_COUNT = 2048  # per mesh; the `new_shapes` condition resamples them


def build_shapes(
    source: str,
    archive: Path | None = None,
    *,
    shapes: ArrayLike | None = None,
    size: Sequence[int] | None = None,
    per_class: int = 0,
    points: int = 0,
    normalize: bool = True,
) -> CanonicalShapes:
    """Return the shapes of a data set. They are the same for every seed.

    Parameters
    ----------
    source
        `modelnet`, `furniture`, `listed`, `gaussian`, or a key of `FIXED_SHAPES`.
    archive
        For `modelnet`: the zip archive or directory.
    shapes
        For `listed`: coordinates of shape (shape_count, point_count, dimension).
    size
        For `gaussian`: that shape. The points are normal, with a mean squared norm of 1.
    per_class, points
        For `modelnet` and `furniture`: the number of meshes per class, and of points per mesh.
    normalize
        For `modelnet` and `furniture`: whether to center each shape and scale it to radius 1.

    Raises
    ------
    InputError
        If `source` is unknown, or `archive` is missing or corrupt.
    """
    if source in ("modelnet", "furniture"):
        return _sample_mesh_shapes(source, archive, per_class, points, normalize)
    if source == "gaussian" and size:
        shapes = np.random.default_rng(0).normal(0, size[-1] ** -0.5, size)
    if shapes is None:
        shapes = get_option(FIXED_SHAPES, source, "data set source")[None]
    coordinates = np.array(shapes, dtype=float)
    return CanonicalShapes(coordinates, coordinates)


def _sample_mesh_shapes(
    source: str, archive: Path | None, per_class: int, point_count: int, normalize: bool
) -> CanonicalShapes:
    # trimesh is slow to import, and the other sources do not need it.
    from lieflow.data import furniture, modelnet
    from lieflow.data.meshes import sample_surface, surface_cloud

    rng = np.random.default_rng(0)
    if source == "furniture":
        meshes = furniture.meshes(per_class, rng)
    elif archive:
        meshes = modelnet.sample_meshes(archive, per_class, rng)
    else:
        raise InputError("ModelNet10 is not in the data directory. The `download` target gets it.")
    log.info("meshes: %s", ", ".join(meshes))
    sample_cloud = surface_cloud if normalize else sample_surface
    shapes, surfaces = (
        np.array([sample_cloud(mesh, count, rng) for mesh in meshes.values()])
        for count in (point_count, max(point_count, SURFACE_POINT_COUNT))
    )
    return CanonicalShapes(shapes, surfaces)
