"""Novel views from a stored model, for a user's images and rotations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy.spatial.transform import Rotation

from lieflow.data.images.io import load_image, stack_images
from lieflow.data.images.transforms import build_z_poses
from lieflow.errors import InputError
from lieflow.io import write_atomically
from lieflow.views.base import Task, ViewModel

CHUNK_IMAGE_COUNT = 100
ROTATION_TOLERANCE = 1e-2  # accepts matrices that were printed with three decimals
GIF_SIZE, GIF_FRAME_MILLISECONDS = 256, 80

type Images = ArrayLike | str | Path | Sequence[str | Path]


@dataclass(frozen=True, repr=False)
class ViewPredictor:
    """A trained view-synthesis model. `task` gives its group, channel count and image size."""

    model: ViewModel
    task: Task

    def __repr__(self) -> str:
        return f"ViewPredictor({type(self.model).__name__}, {self.task})"

    @torch.no_grad()
    def predict(self, images: Images, rotations: ArrayLike | Rotation) -> NDArray[np.float32]:
        """Return each image's object after its rotation. One image or rotation is broadcast.

        Parameters
        ----------
        images
            Image files, which are cropped and resized like the training images. Or an array of
            shape (image_count, channels, size, size), uint8 or in [0, 1], in which the first axis
            and a single channel's axis are optional.
        rotations
            Matrices of shape (3, 3) or (rotation_count, 3, 3), or a SciPy `Rotation`, in the
            camera's frame: x right, y up, z towards the viewer. A model of SO(2) takes angles in
            radians, in the sense of its training data, or the matrices of those angles about z.

        Returns
        -------
        numpy.ndarray
            Shape (count, channels, size, size), in [0, 1].

        Raises
        ------
        InputError
            If a shape, a pixel range or a matrix is invalid, or the two counts differ.
        """
        source = _parse_images(images, self.task)
        matrices = _parse_rotations(rotations, self.task.group)
        count = max(len(source), len(matrices))
        if {len(source), len(matrices)} - {1, count}:
            raise InputError(
                f"There are {len(source)} images and {len(matrices)} rotations. "
                "The counts must be equal, or one of them 1."
            )
        device = next(self.model.parameters()).device
        chunks = (
            torch.tensor(array).to(device).expand(count, *array.shape[1:]).split(CHUNK_IMAGE_COUNT)
            for array in (source, matrices)
        )
        views = [self.model(*chunk).clamp(0, 1).cpu() for chunk in zip(*chunks, strict=True)]
        return torch.cat(views).numpy()

    def write_turntable(
        self, image: Images, path: Path | str, frame_count: int = 36, elevation: float = 50
    ) -> None:
        """Write a looping GIF of one full turn of the object in `image`.

        A model of SO(3) turns it about the vertical, for a camera that looks down on it from
        `elevation` degrees. A model of SO(2) turns it as its training data do.
        """
        if frame_count < 2 or not abs(elevation) <= 90:
            raise InputError(
                f"frame_count must be at least 2 and elevation within ±90 degrees, not "
                f"{frame_count} and {elevation}."
            )
        tilt = np.radians(elevation if self.task.group == "SO3" else 90)
        angles = 2 * np.pi * np.arange(frame_count) / frame_count
        rotations = Rotation.from_rotvec(np.outer(angles, [0, np.cos(tilt), np.sin(tilt)]))
        views = (255 * self.predict(image, rotations)).round().astype(np.uint8)
        first, *others = (
            Image.fromarray(view.transpose(1, 2, 0).squeeze()).resize(
                (GIF_SIZE, GIF_SIZE), Image.Resampling.BICUBIC
            )
            for view in views
        )
        with write_atomically(Path(path)) as temporary_path:
            options = {"append_images": others, "duration": GIF_FRAME_MILLISECONDS, "loop": 0}
            first.save(temporary_path, "GIF", save_all=True, **options)


def _parse_images(images: Images, task: Task) -> NDArray[np.float32]:
    shape = (task.channels, task.size, task.size)
    items = images if isinstance(images, list | tuple) else [images]
    if items and all(isinstance(item, str | Path) for item in items):
        return np.stack([_read_image(Path(str(item)), task) for item in items])
    array = _convert_to_array(images, "images")
    is_grayscale = task.channels == 1 and array.ndim <= 3 and array.shape[-2:] == shape[1:]
    if not array.size or not (is_grayscale or (array.ndim <= 4 and array.shape[-3:] == shape)):
        raise InputError(
            f"images has shape {array.shape}, but this model takes (image_count, {task.channels}, "
            f"{task.size}, {task.size}). Pass file names to have them resized."
        )
    pixels = array / 255 if array.dtype == np.uint8 else array
    if not (pixels.min() >= 0 and pixels.max() <= 1):
        raise InputError(
            f"images must be uint8 or lie in [0, 1], but it is {array.dtype} from {array.min():g} "
            f"to {array.max():g}."
        )
    return pixels.reshape(-1, *shape).astype(np.float32)


def _read_image(path: Path, task: Task) -> NDArray[np.float32]:
    name, image = load_image(path)
    converted = image.convert("L" if task.channels == 1 else "RGB")
    pixels = stack_images([(name, converted)], 1, task.size)[0] / np.float32(255)
    return np.broadcast_to(pixels, (task.channels, task.size, task.size))


def _parse_rotations(rotations: ArrayLike | Rotation, group: str) -> NDArray[np.float32]:
    values = rotations.as_matrix() if isinstance(rotations, Rotation) else rotations
    array = _convert_to_array(values, "rotations").astype(np.float64)
    if group == "SO2" and array.ndim <= 1:
        array = build_z_poses(array)
    if not array.size or array.ndim > 3 or array.shape[-2:] != (3, 3):
        angles = ", or be a list of angles" if group == "SO2" else ""
        raise InputError(f"rotations must have shape (count, 3, 3){angles}, not {array.shape}.")
    matrices = array.reshape(-1, 3, 3).astype(np.float32)
    errors = np.abs(matrices @ matrices.mT - np.eye(3)).max((1, 2))
    if not (errors.max() <= ROTATION_TOLERANCE and np.linalg.det(matrices).min() > 0):
        raise InputError("rotations must be finite and orthogonal, with determinant 1.")
    if group == "SO2" and np.abs(matrices[:, 2] - [0, 0, 1]).max() > ROTATION_TOLERANCE:
        raise InputError("This is a model of SO(2): pass angles, or rotations about z.")
    return matrices


def _convert_to_array(values: object, name: str) -> np.ndarray:
    try:
        array = np.asarray(values.detach().cpu() if isinstance(values, torch.Tensor) else values)
    except ValueError as error:
        raise InputError(f"{name} is not an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    return array
