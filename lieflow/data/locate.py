"""Finding published data sets in the data directory, quickly enough to run on every start."""

import os
import re
from collections import deque
from fnmatch import translate
from itertools import islice
from pathlib import Path

from lieflow.errors import InputError

DEFAULT_DIRECTORY = Path("data")
MAX_DIRECTORY_ENTRIES = 2_000  # a subdirectory with more holds some other data set's examples
MAX_SCANNED_ENTRIES = 200_000
MNIST_LOOKALIKES = re.compile("fashion|kmnist|kuzushiji", re.IGNORECASE)  # same file names
PATTERNS = {
    "modelnet10": ("ModelNet10", "ModelNet10*.zip"),
    "mnist": ("t10k-images[-.]idx3-ubyte", "t10k-images[-.]idx3-ubyte.gz"),
    "mnist_train": ("train-images[-.]idx3-ubyte", "train-images[-.]idx3-ubyte.gz"),
    "coil20": ("coil-20-proc", "coil-20-proc.zip"),
    "smallnorb": ("smallnorb-*.mat", "smallnorb-*.mat.gz"),
    "modelnet10_so3": ("*V.Rawjpg.lmdb",),
    "skeletons": ("skeletons.npz",),
    "abo": ("abo-benchmark-material",),
    "complex_brdfs": ("complex_brdf*",),
    "vgg16": ("vgg16*.safetensors",),
}
"""The names of each source's files or directories."""
_NAME_PATTERN = re.compile(
    "|".join(f"(?P<{source}>{'|'.join(map(translate, p))})" for source, p in PATTERNS.items())
)


def resolve_data_directory(name: str | None) -> Path:
    """Return the directory `name`, or `data/` for None. Only that default may be absent.

    Raises
    ------
    InputError
        If `name` is not a directory.
    """
    if name is None:
        return DEFAULT_DIRECTORY
    directory = Path(name).expanduser()
    if not directory.is_dir():
        raise InputError(
            f"The data directory {name!r} does not exist (looked for {directory.resolve()}). "
            "Correct the path, or omit `data` to use the procedural stand-ins."
        )
    return directory


def locate_datasets(directory: Path) -> dict[str, list[Path]]:
    """Return the files or directories of each source that is in `directory`, at any depth."""
    matches = _scan_directory(directory)
    # ModelNet10-SO3 is another data set, of images. The official archive beats a subset.
    meshes = [path for path in matches["modelnet10"] if "SO3" not in path.name]
    digits = [
        path
        for path in matches["mnist"]
        if path.is_file() and not MNIST_LOOKALIKES.search(str(path.relative_to(directory)))
    ][:1]
    digits += [
        path
        for path in matches["mnist_train"]
        if digits and path.is_file() and path.is_relative_to(digits[0].parent)
    ][:1]
    specular = [path / "specular" for path in matches["complex_brdfs"]]
    located = {
        "modelnet10": sorted(meshes, key=lambda p: (p.stem != "ModelNet10", p.is_dir()))[:1],
        "mnist": digits,
        "skeletons": matches["skeletons"][:1],
        "coil20": matches["coil20"][:1],
        "vgg16": matches["vgg16"][:1],
        "smallnorb": matches["smallnorb"],
        "modelnet10_so3": matches["modelnet10_so3"],
        "abo": [path for path in matches["abo"] if path.is_dir()][:1],
        "complex_brdfs": [path for path in specular if path.is_dir()][:1],
    }
    return {source: paths for source, paths in located.items() if paths}


def _scan_directory(root: Path) -> dict[str, list[Path]]:
    """Match names in one breadth-first pass, which does not enter a data set that it recognizes."""
    matches: dict[str, list[Path]] = {source: [] for source in PATTERNS}
    if not root.is_dir():
        return matches
    if match := _NAME_PATTERN.match(root.resolve().name):
        matches[str(match.lastgroup)].append(root)
    pending, visited, entry_count = deque([root]), set(), 0
    while pending and entry_count < MAX_SCANNED_ENTRIES:
        directory = pending.popleft()
        limit = MAX_SCANNED_ENTRIES if directory == root else MAX_DIRECTORY_ENTRIES
        try:
            # Links to shared data are common on clusters, and can form cycles.
            if (real_path := directory.resolve()) in visited:
                continue
            visited.add(real_path)
            with os.scandir(directory) as iterator:
                entries = list(islice(iterator, limit + 1))
        except PermissionError:
            continue
        entry_count += len(entries)
        for entry in sorted(entries if len(entries) <= limit else [], key=lambda e: e.name):
            if entry.name.startswith((".", "__MACOSX")):  # including an archive being unpacked
                continue
            if match := _NAME_PATTERN.match(entry.name):
                matches[str(match.lastgroup)].append(Path(entry))
            elif entry.is_dir():
                pending.append(Path(entry))
    return matches
