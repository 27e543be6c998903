"""Steps that make data sets."""

from pathlib import Path
from typing import Any

from lieflow.config.datasets import ConditionSettings, ShapeSettings, TargetSettings


def write_shapes(settings: ShapeSettings, archive: Path | None, shapes_file: Path) -> None:
    """Write the canonical shapes of a data set."""
    from lieflow.data.shapes import build_shapes

    build_shapes(archive=archive, **settings.model_dump(exclude_none=True)).save(shapes_file)


def write_clouds(
    shapes_file: Path,
    target: TargetSettings,
    condition: ConditionSettings,
    seed: int,
    clouds_file: Path,
) -> None:
    """Write a data set: the shapes under random elements of `target`, degraded by `condition`."""
    from lieflow.data.synthetic import CanonicalShapes, generate_clouds
    from lieflow.groups.targets import build_target_group
    from lieflow.io import write_array

    shapes, group = CanonicalShapes.load(shapes_file), build_target_group(**dict(target))
    write_array(clouds_file, generate_clouds(shapes, group, seed, **dict(condition)))


def write_view_split(settings: dict[str, Any], files: list[Path], split_file: Path) -> None:
    """Read or render an image data set, and write its training and test sets."""
    from lieflow.config.views import parse_dataset_settings
    from lieflow.data.images.loading import build_split

    build_split(parse_dataset_settings(settings), files).save(split_file)


def download_datasets(files: dict[str, dict[str, Any]], directory: Path) -> None:
    """Download the official archives into `directory`."""
    from lieflow.data.download import download_files

    download_files(files, directory)


def write_skeletons(
    file: Path | None, stand_in_count: int, clouds_file: Path, headings_file: Path
) -> None:
    """Write the poses and headings in `file`, or those of the stand-in if there is none."""
    import numpy as np

    from lieflow.data.skeletons import generate_stick_figures, read_skeletons
    from lieflow.io import write_array

    rng = np.random.default_rng(0)
    skeletons = read_skeletons(file) if file else generate_stick_figures(stand_in_count, rng)
    write_array(clouds_file, skeletons.points)
    write_array(headings_file, skeletons.heading_deg)
