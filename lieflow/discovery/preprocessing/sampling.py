"""A random sample of the clouds, of bounded size, as one padded array."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lieflow.data.point_clouds import PointClouds

MAX_CLOUD_COUNT, MIN_SAMPLED_CLOUD_COUNT = 6000, 1000
EXTENDED_CLOUD_COUNT = 16_000
"""The limit when a sample of `MAX_CLOUD_COUNT` clouds has too little power."""
MAX_POINT_COUNT = 2_000_000


@dataclass(frozen=True)
class CloudBatch:
    """Clouds in random order, zero-padded to one length and to three coordinates."""

    points: np.ndarray
    """(clouds, points, 3), in the data's units."""
    present: np.ndarray
    """(clouds, points) mask."""
    types: np.ndarray | None
    """(clouds, points) indices of chemical elements or labels."""
    indices: np.ndarray
    """(clouds,): the index of each cloud in the data."""
    is_repeat: np.ndarray
    """(clouds,) mask of the exact copies of an earlier cloud."""
    dimension: int
    omitted: tuple[str, ...] = ()
    """Phrases that name what preprocessing left out."""

    def __len__(self) -> int:
        return len(self.points)

    @property
    def sizes(self) -> np.ndarray:
        """(clouds,) counts of the points present."""
        return np.count_nonzero(self.present, axis=1)

    @property
    def centroids(self) -> np.ndarray:
        """(clouds, 3) means of the points present."""
        return np.einsum("npi->ni", self.points) / self.sizes[:, None]

    @property
    def has_shapes(self) -> bool:
        """False for one or two points a cloud, whose information is in their position."""
        return bool(np.median(self.sizes) > 2)

    def select_clouds(self, rows: np.ndarray | slice) -> Self:
        """Return the clouds at `rows`."""
        return replace(
            self,
            points=self.points[rows],
            present=self.present[rows],
            types=None if self.types is None else self.types[rows],
            indices=self.indices[rows],
            is_repeat=self.is_repeat[rows],
        )

    def subtract_centres(self, centres: np.ndarray | None = None) -> np.ndarray:
        """Return the points relative to (3,) or (clouds, 3) `centres`; by default the centroids."""
        centres = self.centroids if centres is None else centres
        return (self.points - centres[..., None, :]) * self.present[..., None]


def list_sample_limits(clouds: PointClouds) -> list[int]:
    """Return the values of `max_count` for `sample_batch` that give ever more of the `clouds`."""
    has_more = min(len(clouds), MAX_POINT_COUNT // clouds.shape[1]) > MAX_CLOUD_COUNT
    return [MAX_CLOUD_COUNT, EXTENDED_CLOUD_COUNT] if has_more else [MAX_CLOUD_COUNT]


def sample_batch(
    clouds: PointClouds, unordered: bool, rng: np.random.Generator, max_count: int = MAX_CLOUD_COUNT
) -> CloudBatch:
    """Sample at most `max_count` clouds and `MAX_POINT_COUNT` points.

    Clouds are dropped before points are. Unless the clouds are `unordered` or differ in length,
    all keep the same point indices, so that points still correspond.
    """
    longest = clouds.shape[1]
    count = np.clip(MAX_POINT_COUNT // longest, MIN_SAMPLED_CLOUD_COUNT, max_count)
    indices = rng.permutation(len(clouds))[:count]
    sizes = clouds.sizes[indices]
    length = min(sizes.max(), MAX_POINT_COUNT // len(indices))
    columns = np.tile(np.arange(length), (len(indices), 1))
    omitted: tuple[str, ...] = ()
    if length < sizes.max():
        omitted = (f"all but {length:,} random points of a cloud",)
        if unordered or clouds.is_ragged:
            for row in np.flatnonzero(sizes > length):
                columns[row] = rng.choice(sizes[row], length, replace=False)
        else:
            columns[:] = np.sort(rng.choice(longest, length, replace=False))
    is_inside = columns < sizes[:, None]
    rows = (clouds.offsets[indices, None] + columns) * is_inside
    present = clouds.present[rows] & is_inside
    points = np.zeros((*rows.shape, 3))
    points[..., : clouds.dimension] = clouds.points[rows] * present[..., None]
    types = None if clouds.types is None else clouds.types[rows]
    is_repeat = np.zeros(len(indices), bool)
    batch = CloudBatch(points, present, types, indices, is_repeat, clouds.dimension, omitted)
    return batch if present.any(1).all() else batch.select_clouds(present.any(1))
