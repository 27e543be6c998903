"""The locations of the package and of the workflow's own files."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
_PACKAGED_PROJECT = PACKAGE_DIRECTORY / "pipeline"
PROJECT_DIRECTORY = _PACKAGED_PROJECT if _PACKAGED_PROJECT.is_dir() else PACKAGE_DIRECTORY.parent
"""The directory of the Snakefile: inside the package in a wheel, its parent in a checkout."""
PUBLISHED_VIEWS_PATH = PACKAGE_DIRECTORY / "reporting" / "tables" / "published_views.csv"
