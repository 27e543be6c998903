"""`lieflow turntable MODEL IMAGE --out FILE`: animate one turn of the object in an image."""

import argparse
from pathlib import Path

from lieflow.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `lieflow turntable` to `parser`."""
    parser.description = "Render a GIF of one full turn of an object, from a single image of it."
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a view-synthesis model.pt from the workflow")
    add("image", type=Path, metavar="IMAGE", help="cropped to a square, and resized for the model")
    add("--out", type=Path, metavar="FILE", required=True, help="the .gif file to write")
    add("--frames", type=int, default=36, metavar="COUNT", help="per turn (default: 36)")
    add(
        "--elevation",
        type=float,
        default=50,
        metavar="DEGREES",
        help="for a model of SO(3): the camera's angle above the horizon in IMAGE (default: 50)",
    )


def run(arguments: argparse.Namespace) -> None:
    """Write the GIF to `arguments.out`."""
    if (
        arguments.out.suffix.lower() != ".gif"
        or arguments.out.resolve() == arguments.image.resolve()
    ):
        raise InputError(f"--out must name a .gif file other than IMAGE, not {arguments.out}.")

    from lieflow.loading import load
    from lieflow.views.prediction import ViewPredictor

    model = load(arguments.model)
    if not isinstance(model, ViewPredictor):
        raise InputError(f"{arguments.model} is a symmetry model, not a view-synthesis model.")
    model.write_turntable(arguments.image, arguments.out, arguments.frames, arguments.elevation)
