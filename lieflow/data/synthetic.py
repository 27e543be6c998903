"""The paper's synthetic shapes, and data sets of shapes transformed by a target group."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from lieflow.groups.targets import Target
from lieflow.io import write_atomically

# Thirteen points on the outline, starting at the tip.
_HALF_ARROW = [(0.25, 0.7), (0.5, 0.4), (0.2, 0.4), (0.2, -0.05), (0.2, -0.55), (0.2, -1.0)]
ARROW = np.array([(0.0, 1.0), *_HALF_ARROW, *[(-x, y) for x, y in reversed(_HALF_ARROW)]])
TETRAHEDRON = np.array([(0, 0, 0), (1, 0, 0), (0.5, 1, 0.2), (0.3, 0.4, 1.1)])
ANGLE = np.array([(1.0, 0.0)])  # one point on the unit circle identifies an element of SO(2)

FIXED_SHAPES = {"angle": ANGLE, "arrow": ARROW, "tetrahedron": TETRAHEDRON}


class CanonicalShapes(NamedTuple):
    """The untransformed shapes of a data set."""

    shapes: np.ndarray  # (shape_count, point_count, dimension)
    surfaces: np.ndarray  # denser samples of the same shapes, for `sample_distinct_shapes`

    def save(self, path: Path) -> None:
        """Write an `.npz` file, atomically."""
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, shapes=self.shapes, surfaces=self.surfaces)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file that `save` wrote."""
        with np.load(path) as arrays:
            return cls(**arrays)


def generate_clouds(
    canonical: CanonicalShapes,
    target: Target,
    seed: int,
    *,
    clouds: int,
    new_shapes: bool = False,
    mask: float = 0.0,
    noise: float = 0.0,
    rotation_noise: float = 0.0,
    shuffle: bool = False,
) -> np.ndarray:
    """Return the data set of one seed. The keywords are the keys of a config's condition.

    With `new_shapes`, each cloud is a different shape. See `sample_orbit_clouds` for the rest.
    """
    rng = np.random.default_rng(seed)
    shapes = canonical.shapes
    if new_shapes:
        shapes = sample_distinct_shapes(canonical.surfaces, clouds, shapes.shape[1], rng)
    return sample_orbit_clouds(
        shapes,
        target,
        rng,
        clouds=clouds,
        mask=mask,
        noise=noise,
        rotation_noise=rotation_noise,
        shuffle=shuffle,
    )


def sample_orbit_clouds(
    shapes: np.ndarray,
    target: Target,
    rng: np.random.Generator,
    *,
    clouds: int,
    mask: float = 0.0,
    noise: float = 0.0,
    rotation_noise: float = 0.0,
    shuffle: bool = False,
) -> np.ndarray:
    """Apply a random observed element of `target` to each of `clouds` random shapes.

    Parameters
    ----------
    shapes
        Shape (shape_count, point_count, dimension). Sampled without replacement if there are at
        least `clouds` of them.
    mask
        The fraction of each cloud's points that are set to zero, rounded down.
    noise
        The standard deviation of the Gaussian noise added to each coordinate.
    rotation_noise
        The standard deviation, in radians, of each component of a random rotation vector that is
        applied to the whole cloud after its element.
    shuffle
        Whether to permute each cloud's points independently.

    Returns
    -------
    numpy.ndarray
        float32, of shape (clouds, point_count, dimension).
    """
    selected = rng.choice(shapes.astype(np.float32), clouds, replace=len(shapes) < clouds)
    elements, dimension = target.draw_observed(clouds, rng).astype(np.float32), shapes.shape[2]
    data = selected @ elements[:, :dimension, :dimension].mT
    if elements.shape[1] > dimension:  # affine elements
        data += elements[:, None, :dimension, dimension]
    if rotation_noise:
        data = data @ _sample_small_rotations(clouds, dimension, rotation_noise, rng).mT
    if noise:
        data += noise * rng.standard_normal(data.shape, dtype=np.float32)
    if mask or shuffle:
        point_count = data.shape[1]
        order = rng.permuted(np.broadcast_to(np.arange(point_count), data.shape[:2]), axis=1)
        data[order < int(mask * point_count)] = 0
        if shuffle:
            data = np.take_along_axis(data, order[..., None], 1)
    return data


def _sample_small_rotations(
    count: int, dimension: int, scale: float, rng: np.random.Generator
) -> np.ndarray:
    if dimension > 3:
        upper = np.triu(rng.normal(0, scale, (count, dimension, dimension)), 1)
        return expm(upper - upper.mT).astype(np.float32)
    vectors = rng.normal(0, scale, (count, 3)) * ([1, 1, 1] if dimension == 3 else [0, 0, 1])
    return Rotation.from_rotvec(vectors).as_matrix()[:, :dimension, :dimension].astype(np.float32)


def sample_distinct_shapes(
    surfaces: np.ndarray, shape_count: int, point_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Resample random `surfaces`, scale each axis by 0.8 to 1.2, and normalize.

    The result has shape (shape_count, point_count, dimension).
    """
    surface_indices = rng.integers(len(surfaces), size=(shape_count, 1))
    point_indices = rng.integers(surfaces.shape[1], size=(shape_count, point_count))
    shapes = surfaces[surface_indices, point_indices]
    shapes *= rng.uniform(0.8, 1.2, (shape_count, 1, shapes.shape[2]))
    return normalize_clouds(shapes)


def normalize_clouds(clouds: np.ndarray) -> np.ndarray:
    """Center each cloud of shape (..., point_count, dimension), and scale it into the unit ball."""
    centered = clouds - clouds.mean(-2, keepdims=True)
    return centered / np.linalg.norm(centered, axis=-1, keepdims=True).max(-2, keepdims=True)
