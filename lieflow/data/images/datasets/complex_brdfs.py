"""Kubric's ComplexBRDFs: shiny objects on a turntable, one view every 15 degrees."""

from pathlib import Path

import numpy as np

from lieflow.data.images.io import load_image, stack_images
from lieflow.data.images.transforms import build_z_poses
from lieflow.data.images.types import MultiViewDataset
from lieflow.errors import InputError

DEGREES_PER_VIEW = 15
CROP_FRACTION = 224 / 256


def read_complex_brdfs(root: Path, size: int, object_count: int) -> MultiViewDataset:
    """Read the first `object_count` objects, from `<integer>/rgba_<view>.png`."""
    directories = sorted(
        (directory for directory in root.iterdir() if directory.name.isdecimal()),
        key=lambda directory: int(directory.name),
    )
    entries = [
        (path, int(view_index))
        for directory in directories[:object_count]
        for path in sorted(directory.glob("rgba_*.png"))
        if (view_index := path.stem.removeprefix("rgba_")).isdecimal()
    ]
    if not entries:
        raise InputError(f"{root} contains no ComplexBRDFs images, such as 0/rgba_00000.png.")
    paths, view_indices = zip(*entries, strict=True)
    return MultiViewDataset(
        "SO2",
        stack_images(map(load_image, paths), len(paths), size, crop_fraction=CROP_FRACTION),
        poses=build_z_poses(np.radians(DEGREES_PER_VIEW * np.array(view_indices))),
        objects=np.array([path.parent.name for path in paths]),
    )
