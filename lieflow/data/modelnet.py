"""ModelNet10 (Wu et al., 2015), in its official layout: <class>/<train or test>/<name>.off."""

from pathlib import Path, PurePosixPath

import numpy as np
import trimesh

from lieflow.data.archives import open_members
from lieflow.data.meshes import read_off
from lieflow.errors import InputError


def sample_meshes(
    source: Path, per_class: int, rng: np.random.Generator, split: str = "train"
) -> dict[str, trimesh.Trimesh]:
    """Return `per_class` random meshes of each class in `split`, by name.

    Raises
    ------
    InputError
        If the zip or directory `source` is corrupt, or a class has fewer than `per_class` meshes.
    """
    with open_members(source) as (names, read):
        names_by_class: dict[str, list[str]] = {}
        for name in sorted(names):
            path = PurePosixPath(name)
            # Archives made on macOS contain a `._` metadata file for each file.
            if path.match(f"*/{split}/*.off") and not path.name.startswith("._"):
                names_by_class.setdefault(path.parts[-3], []).append(name)
        if not names_by_class:
            raise InputError(
                f"{source} contains no <class>/{split}/*.off meshes. Replace it with the official "
                "ModelNet10.zip: `snakemake --cores 1 download` fetches it."
            )
        selected = []
        for class_name, class_files in names_by_class.items():
            if len(class_files) < per_class:
                raise InputError(
                    f"{source} has {len(class_files)} {split} meshes of {class_name}, and "
                    f"{per_class} are needed. Use the whole archive, or lower `per_class`."
                )
            selected += sorted(rng.choice(class_files, per_class, replace=False))
        return {Path(name).stem: read_off(read(name), f"{name} in {source}") for name in selected}
