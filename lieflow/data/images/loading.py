"""From an image data set's settings to its images and its split."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from trimesh import Trimesh

from lieflow.config.views import ModelNetDataset, ViewDatasetSettings
from lieflow.data import furniture, modelnet
from lieflow.data.images.datasets.abo import read_abo
from lieflow.data.images.datasets.coil import read_coil
from lieflow.data.images.datasets.complex_brdfs import read_complex_brdfs
from lieflow.data.images.datasets.custom import read_listing
from lieflow.data.images.datasets.digits import generate_glyphs, read_mnist
from lieflow.data.images.datasets.modelnet_so3 import read_modelnet_so3
from lieflow.data.images.datasets.smallnorb import read_smallnorb
from lieflow.data.images.interpolation import interpolate_views
from lieflow.data.images.io import load_image, stack_images
from lieflow.data.images.pose_check import check_poses
from lieflow.data.images.rendering import render_meshes
from lieflow.data.images.splits import InsufficientDataError, Split, split_dataset
from lieflow.data.images.transforms import build_z_poses
from lieflow.data.images.types import ImageDataset, MultiViewDataset
from lieflow.errors import InputError

VIEWS_PER_COPY, MAX_STRETCH = 12, 1.25  # of the stretched copies of a mesh; along each axis


def build_split(settings: ViewDatasetSettings, paths: Sequence[Path]) -> Split:
    """Load a data set and split it. The split is the same for every seed and method.

    Parameters
    ----------
    settings, paths
        As for `load_dataset`.

    Raises
    ------
    InputError
        If a file is unreadable, its poses do not fit its images, or it has too few objects or
        views for the test sets.
    """
    rng = np.random.default_rng(0)
    data = load_dataset(settings, paths, rng)
    name = paths[0] if paths else settings.source
    is_rendered = settings.source in ("modelnet10", "furniture")
    if settings.check_poses and not is_rendered and isinstance(data, MultiViewDataset):
        try:
            check_poses(data)
        except InputError as error:
            raise InputError(
                f"Cannot use {name}: {error}. Correct them, or set `check_poses: false`."
            ) from error
    try:
        split = split_dataset(data, settings.unseen_share, settings.test_pairs, rng, overwrite=True)
    except InsufficientDataError as error:
        raise InputError(f"Cannot split {name}: {error}.") from error
    if isinstance(split.training, MultiViewDataset):
        return replace(split, training=interpolate_views(split.training, settings.inbetweens))
    return split


def load_dataset(
    settings: ViewDatasetSettings, paths: Sequence[Path], rng: np.random.Generator
) -> ImageDataset:
    """Read or render all images of a data set.

    Parameters
    ----------
    paths
        The files or directories located for `settings.source`; empty for a built-in source.

    Raises
    ------
    InputError
        If a file is missing, corrupt or not in the source's layout.
    """
    size = settings.size
    match settings.source:
        case "mnist":
            return read_mnist(paths[0], size, *paths[1:])
        case "glyphs":
            return generate_glyphs(settings.objects, size, rng)
        case "coil20":
            return read_coil(paths[0], size)
        case "modelnet10":
            return _render_modelnet(paths[0], settings, rng)
        case "furniture":
            meshes = furniture.meshes(settings.per_class, rng).values()
            return render_meshes(meshes, settings.scene, settings.views, size, rng)
        case "smallnorb":
            return read_smallnorb(paths[0].parent, size)
        case "modelnet10_so3":
            return read_modelnet_so3(paths[0].parent, size)
        case "abo":
            return read_abo(paths[0], size, settings.objects)
        case "complex_brdfs":
            return read_complex_brdfs(paths[0], size, settings.objects)
        case "own":
            image_paths, objects, radians = read_listing(paths[0])
            images = stack_images(map(load_image, image_paths), len(image_paths), size)
            return MultiViewDataset("SO2", images, build_z_poses(radians), np.array(objects))


def _render_modelnet(
    source: Path, settings: ModelNetDataset, rng: np.random.Generator
) -> MultiViewDataset:
    """The test objects come from ModelNet10's official test split."""
    training = modelnet.sample_meshes(source, settings.per_class, rng).values()
    test = modelnet.sample_meshes(source, settings.unseen_per_class, rng, split="test").values()
    data = render_meshes([*training, *test], settings.scene, settings.views, settings.size, rng)
    data = replace(data, test_mask=data.objects >= len(training))
    if not settings.stretched_copies:
        return data
    meshes = (_stretch_mesh(mesh, rng) for mesh in [*training] * settings.stretched_copies)
    copies = render_meshes(meshes, settings.scene, VIEWS_PER_COPY, settings.size, rng)
    objects = np.concatenate([data.objects, copies.objects + len(training) + len(test)])
    augmented_mask = objects >= len(training) + len(test)
    return MultiViewDataset(
        data.group,
        np.concatenate([data.images, copies.images]),
        np.concatenate([data.poses, copies.poses]),
        objects,
        test_mask=(objects >= len(training)) & ~augmented_mask,
        augmented_mask=augmented_mask,
    )


def _stretch_mesh(mesh: Trimesh, rng: np.random.Generator) -> Trimesh:
    factors = MAX_STRETCH ** rng.uniform(-1, 1, 3)
    return Trimesh(mesh.vertices * factors, mesh.faces, process=False)
