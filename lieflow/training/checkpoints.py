"""The file format of models and checkpoints: versioned, checksummed, and with no code."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from lieflow.errors import InputError
from lieflow.io import write_atomically

FORMAT = 1


def save_checkpoint(path: Path, contents: dict[str, Any]) -> None:
    """Store tensors, numbers, strings, and lists and dicts of them."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        torch.save({"format": FORMAT, **contents}, file)


def load_checkpoint(path: Path) -> dict[str, Any]:
    """Return the contents of a checkpoint on the CPU, whichever device wrote it.

    Raises
    ------
    InputError
        If the file is corrupt, contains other objects, or has another format.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch.load ignores the archive's checksums
                raise zipfile.BadZipFile
        contents = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(
            f"{path} is corrupt or contains non-tensor objects. Retrain it."
        ) from error
    version = contents.get("format") if isinstance(contents, dict) else None
    if version != FORMAT:
        raise InputError(f"{path} has format {version}; this LieFlow reads format {FORMAT}.")
    return contents
