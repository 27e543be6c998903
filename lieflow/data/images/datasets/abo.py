"""ABO-Material: products rendered from 91 directions under three lightings."""

import json
from pathlib import Path

import numpy as np

from lieflow.data.images.io import load_image, stack_images
from lieflow.data.images.types import MultiViewDataset, encode_labels
from lieflow.errors import InputError


def read_abo(root: Path, size: int, object_count: int) -> MultiViewDataset:
    """Read the first `object_count` products: `<id>/metadata.json`, `<id>/render/<lighting>/`."""
    entries = [
        (lighting / f"render_{index}.jpg", pose)
        for metadata in sorted(root.glob("*/metadata.json"))[:object_count]
        for index, pose in _read_poses(metadata).items()
        for lighting in sorted(metadata.parent.glob("render/*/"))
    ]
    if not entries:
        raise InputError(f"{root} contains no ABO renders, such as <id>/render/0/render_0.jpg.")
    paths, poses = zip(*entries, strict=True)
    return MultiViewDataset(
        "SO3",
        stack_images(map(load_image, paths), len(paths), size),
        poses=np.array(poses, dtype=np.float32),
        objects=np.array([path.parents[2].name for path in paths]),
        lightings=encode_labels([path.parent.name for path in paths]),
    )


def _read_poses(path: Path) -> dict[int, np.ndarray]:
    """The file has camera-to-world matrices, so their transposes are the poses."""
    try:
        views = json.loads(path.read_bytes())["views"]
        return {view["index"]: np.reshape(view["pose"], (4, 4))[:3, :3].T for view in views}
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} must list `views`, each with an `index` and a `pose` of 16 numbers: {error!r}."
        ) from error
