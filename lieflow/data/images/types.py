"""The image data sets that readers return, and pairs of views."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

type PoseGroup = Literal["SO2", "SO3"]


@dataclass(frozen=True)
class MultiViewDataset:
    """Images with poses, grouped into orbits. An orbit is one object under one lighting.

    A pose maps the object's frame to the camera's, so R_j R_i^T maps view i to view j.
    Poses in SO(2) are stored as rotations about z, whatever the physical axis.
    """

    group: PoseGroup
    images: NDArray[np.uint8]  # (view_count, channel_count, size, size)
    poses: NDArray[np.float32]  # (view_count, 3, 3)
    objects: np.ndarray  # each view's object name or number
    lightings: NDArray[np.int64] | None = None
    test_mask: NDArray[np.bool_] | None = None  # the official test split, if there is one
    augmented_mask: NDArray[np.bool_] | None = None  # orbits that serve only for training

    @property
    def orbits(self) -> NDArray[np.int64]:
        """Each view's orbit index."""
        if self.lightings is None:
            return encode_labels(self.objects)
        return encode_labels(self.objects) * (self.lightings.max() + 1) + self.lightings


@dataclass(frozen=True)
class CanonicalImages:
    """One upright image per object. Its views are generated on demand, by in-plane rotation."""

    group: ClassVar[PoseGroup] = "SO2"
    images: NDArray[np.uint8]  # (object_count, channel_count, size, size)
    test_mask: NDArray[np.bool_] | None = None


type ImageDataset = MultiViewDataset | CanonicalImages


class ViewPairs(NamedTuple):
    """Images in [0, 1], and the rotation g that maps each source to its target."""

    source: Tensor  # (pair_count, channel_count, size, size)
    target: Tensor
    rotation: Tensor  # (pair_count, 3, 3)

    def append_reversed(self) -> ViewPairs:
        """Return these pairs, followed by the same ones with source and target exchanged."""
        return ViewPairs(
            torch.cat([self.source, self.target]),
            torch.cat([self.target, self.source]),
            torch.cat([self.rotation, self.rotation.mT]),
        )


def encode_labels(labels: ArrayLike) -> NDArray[np.int64]:
    """Return each label's index among the sorted distinct `labels`."""
    return np.unique(np.asarray(labels), return_inverse=True)[1]
