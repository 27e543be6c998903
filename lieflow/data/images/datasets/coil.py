"""COIL-20: photographs of objects on a turntable, one every five degrees."""

import io
import re
from pathlib import Path

import numpy as np

from lieflow.data.archives import open_members
from lieflow.data.images.io import load_image, stack_images
from lieflow.data.images.transforms import build_z_poses
from lieflow.data.images.types import MultiViewDataset
from lieflow.errors import InputError

VIEW_NAME = re.compile(r"(?:^|/)obj(\d+)__(\d+)\.png$")
DEGREES_PER_VIEW = 5


def read_coil(path: Path, size: int) -> MultiViewDataset:
    """Read `coil-20-proc.zip` or the extracted directory, at `size` pixels."""
    with open_members(path) as (names, read):
        # Keyed by object and view, so that a second copy in a subdirectory is not read twice.
        entries = {
            (int(match[1]), int(match[2])): name
            for name in sorted(names)
            if (match := VIEW_NAME.search(name))
        }
        if not entries:
            raise InputError(f"{path} contains no COIL-20 images, such as obj1__0.png.")
        keys = sorted(entries)
        decoded = (load_image(path / entries[key], io.BytesIO(read(entries[key]))) for key in keys)
        images = stack_images(decoded, len(keys), size)
    objects, view_indices = np.transpose(keys)
    poses = build_z_poses(np.radians(DEGREES_PER_VIEW * view_indices))
    return MultiViewDataset("SO2", images, poses, objects)
