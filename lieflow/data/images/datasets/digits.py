"""Upright characters: MNIST's digits, and glyphs rendered from fonts."""

import string
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lieflow.data.images.io import NamedImage, read_idx_images, stack_images
from lieflow.data.images.types import CanonicalImages

FONTS = (
    "DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSansMono", "DejaVuSerif",
    "DejaVuSerif-Bold", "DejaVuSerif-Italic", "STIXGeneralBol", "STIXGeneralBolIta",
)  # fmt: skip
CHARACTERS = string.digits + string.ascii_letters
CANVAS_SIZE = 112


def read_mnist(test_images: Path, size: int, train_images: Path | None = None) -> CanonicalImages:
    """Read the `t10k` file. If `train_images` is given too, `t10k` is the test split."""
    files = [path for path in (train_images, test_images) if path is not None]
    arrays = [read_idx_images(path) for path in files]
    digits = (
        (str(path), Image.fromarray(digit))
        for path, array in zip(files, arrays, strict=True)
        for digit in array
    )
    images = stack_images(digits, sum(map(len, arrays)), size)
    return CanonicalImages(
        images, np.arange(len(images)) >= len(arrays[0]) if train_images else None
    )


def generate_glyphs(count: int, size: int, rng: np.random.Generator) -> CanonicalImages:
    """Draw `count` letters and digits in matplotlib's fonts, each under a random linear map."""
    directory = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    fonts = [ImageFont.truetype(directory / f"{name}.ttf", 0.62 * CANVAS_SIZE) for name in FONTS]
    glyphs = (_render_glyph(fonts[rng.integers(len(fonts))], rng) for _ in range(count))
    return CanonicalImages(stack_images(glyphs, count, size))


def _render_glyph(font: ImageFont.FreeTypeFont, rng: np.random.Generator) -> NamedImage:
    character = CHARACTERS[rng.integers(len(CHARACTERS))]
    left, top, right, bottom = font.getbbox(character)
    corner = ((CANVAS_SIZE - left - right) / 2, (CANVAS_SIZE - top - bottom) / 2)
    image = Image.new("L", (CANVAS_SIZE, CANVAS_SIZE))
    ImageDraw.Draw(image).text(corner, character, fill=255, font=font)
    warp = np.eye(2) + rng.uniform(-0.15, 0.15, (2, 2))
    center = np.full(2, CANVAS_SIZE / 2)
    affine = np.column_stack([warp, center - warp @ center]).ravel().tolist()
    return character, image.transform(image.size, Image.Transform.AFFINE, affine)
