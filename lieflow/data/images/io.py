"""Decoding image files, and MNIST's and NORB's binary arrays, into arrays of one size."""

import gzip
import math
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from lieflow.errors import InputError

IDX_IMAGE_MAGIC = 2051
NORB_DTYPES = {0x1E3D4C55: "u1", 0x1E3D4C54: "<i4"}  # by magic number

type NamedImage = tuple[str, Image.Image]
"""An image, and its name in error messages."""


def load_image(path: Path, content: IO[bytes] | None = None) -> NamedImage:
    """Decode the file `path`, or its `content`, as RGB: EXIF orientation applied, alpha on black.

    Raises
    ------
    InputError
        If it is not a readable 8-bit or 16-bit image.
    """
    try:
        with Image.open(content or path) as file:
            image = ImageOps.exif_transpose(file)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} as an image: {error}.") from error
    if image.mode.startswith("I;16"):  # Pillow's conversion clips instead of scaling.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise InputError(f"{path} has 32-bit pixels, with no fixed range. Save it with 8 or 16.")
    background = Image.new("RGBA", image.size, "black")
    return str(path), Image.alpha_composite(background, image.convert("RGBA")).convert("RGB")


def stack_images(
    images: Iterable[NamedImage], image_count: int, size: int, crop_fraction: float = 1
) -> NDArray[np.uint8]:
    """Center-crop each image to `crop_fraction` of its shorter side, and resize it to `size`.

    `image_count` is the length of `images`, so that the result is allocated once.

    Returns
    -------
    numpy.ndarray
        Shape (image_count, channel_count, size, size), with one channel if all are grayscale.

    Raises
    ------
    InputError
        If the images differ in size.
    """
    first: NamedImage | None = None
    stack = np.zeros((image_count, 1, size, size), np.uint8)
    for index, (name, image) in zip(range(image_count), images, strict=True):
        first = first or (name, image)
        if image.size != first[1].size:
            raise InputError(
                f"{name} is {image.width} x {image.height} pixels, but {first[0]} is "
                f"{first[1].width} x {first[1].height}. All images must have one size."
            )
        x, y, radius = image.width / 2, image.height / 2, crop_fraction * min(image.size) / 2
        box = (x - radius, y - radius, x + radius, y + radius)
        crop = np.atleast_3d(image.resize((size, size), Image.Resampling.BOX, box))
        crop = crop.transpose(2, 0, 1)
        if stack.shape[1] < len(crop) and (crop != crop[0]).any():
            grayscale, stack = stack[:index], np.zeros((image_count, *crop.shape), np.uint8)
            stack[:index] = grayscale
            del grayscale
        stack[index] = crop[: stack.shape[1]]
    return stack


def read_idx_images(path: Path) -> NDArray[np.uint8]:
    """Read an IDX file, gzipped or not, as an array of shape (image_count, height, width)."""
    content = _read_bytes(path)
    magic, *shape = _parse_header(content, 4, ">i4", path)
    if magic != IDX_IMAGE_MAGIC:
        raise InputError(f"{path} is not an IDX file of images: its magic number is {magic}.")
    return _parse_array(content[16:], shape, "u1", path)


def read_norb_matrix(path: Path) -> np.ndarray:
    """Read a NORB `.mat` file, gzipped or not, as an array of the shape in its header."""
    content = _read_bytes(path)
    magic, ndim = _parse_header(content, 2, "<i4", path)
    if magic not in NORB_DTYPES or ndim < 1:
        raise InputError(f"{path} is not a NORB matrix: magic number {magic}, {ndim} dimensions.")
    header = _parse_header(content, 2 + max(3, ndim), "<i4", path)
    return _parse_array(content[4 * len(header) :], header[2 : 2 + ndim], NORB_DTYPES[magic], path)


def _read_bytes(path: Path) -> memoryview:
    try:
        content = path.read_bytes()
        return memoryview(gzip.decompress(content) if path.suffix == ".gz" else content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is truncated or corrupt: {error}.") from error


def _parse_header(content: memoryview, field_count: int, dtype: str, path: Path) -> list[int]:
    if len(content) < 4 * field_count:
        raise InputError(f"{path} is truncated: it ends inside its header.")
    return [int(value) for value in np.frombuffer(content, dtype, field_count)]


def _parse_array(body: memoryview, shape: list[int], dtype: str, path: Path) -> np.ndarray:
    expected = math.prod(shape) * np.dtype(dtype).itemsize
    if len(body) != expected or min(shape) < 1:
        raise InputError(
            f"{path} is truncated or corrupt: its header specifies {expected:,} bytes of data, "
            f"and it has {len(body):,}."
        )
    return np.frombuffer(body, dtype).reshape(shape)
