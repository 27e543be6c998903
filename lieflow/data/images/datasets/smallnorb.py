"""SmallNORB: toys photographed from 9 elevations and 18 azimuths, under 6 lightings."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from lieflow.data.images.io import read_norb_matrix, stack_images
from lieflow.data.images.pose_check import score_poses
from lieflow.data.images.types import MultiViewDataset
from lieflow.errors import InputError

INSTANCES_PER_CLASS = 10


def read_smallnorb(directory: Path, size: int) -> MultiViewDataset:
    """Read the left camera's images. The `testing` files are the test split.

    The format does not state in which direction the azimuth increases, so the images decide it.
    """
    splits = [_read_split(directory, split, size) for split in ("training", "testing")]
    images, classes, info = (np.concatenate(arrays) for arrays in zip(*splits, strict=True))
    instance, elevation, azimuth, lighting = info.astype(np.int64).T

    def build_dataset(azimuth_sign: int) -> MultiViewDataset:
        degrees = np.column_stack([30 + 5 * elevation, azimuth_sign * 10 * azimuth])
        return MultiViewDataset(
            "SO3",
            images,
            poses=Rotation.from_euler("XY", degrees, degrees=True).as_matrix().astype(np.float32),
            objects=classes * INSTANCES_PER_CLASS + instance,
            lightings=lighting,
            test_mask=np.arange(len(images)) >= len(splits[0][0]),
        )

    return max(map(build_dataset, (1, -1)), key=lambda data: score_poses(data) or ())


def _read_split(
    directory: Path, split: str, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    paths = [
        _find_file(directory, f"smallnorb-*-{split}-{kind}.mat*") for kind in ("dat", "cat", "info")
    ]
    stereo, classes, info = map(read_norb_matrix, paths)
    if stereo.ndim != 4 or classes.shape != (len(stereo),) or info.shape != (len(stereo), 4):
        raise InputError(
            f"{paths[0]} has shape {stereo.shape}, which does not match its cat and info files: "
            f"{classes.shape} and {info.shape}."
        )
    images = ((str(paths[0]), Image.fromarray(left)) for left in stereo[:, 0])
    return stack_images(images, len(stereo), size), classes, info


def _find_file(directory: Path, pattern: str) -> Path:
    if matches := sorted(directory.glob(pattern)):
        return matches[0]
    raise InputError(f"{directory} has no {pattern}. SmallNORB needs all six of its files.")
