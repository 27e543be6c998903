"""The only step that deletes results."""

import logging
import shutil
from pathlib import Path


def delete_directories(directories: list[Path]) -> None:
    """Delete the directories of jobs that the current config no longer describes."""
    for directory in directories:
        logging.info("Deleting %s", directory)
        shutil.rmtree(directory)
