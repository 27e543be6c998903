"""The input data that a run of the workflow can use."""

from pathlib import Path

from lieflow.data.locate import locate_datasets, resolve_data_directory
from lieflow.errors import InputError
from lieflow.workflow.data_hash import DataHasher
from lieflow.workflow.jobs import DataFile

LARGE_ARCHIVES = ("abo", "complex_brdfs", "modelnet10_so3", "smallnorb", "vgg16")
"""Published sources of hundreds of megabytes, or of millions of files, which get a shallow hash."""


class DataSources:
    """The published data sets in the directory `name`, and users' own files."""

    def __init__(self, name: str | None, hasher: DataHasher) -> None:
        self.directory, self.hasher = resolve_data_directory(name), hasher
        self.files = {
            source: [self._hash_path(path, source in LARGE_ARCHIVES) for path in paths]
            for source, paths in locate_datasets(self.directory).items()
        }

    def hash_custom_file(self, name: str | Path, key: str) -> DataFile:
        """Return the file or directory `name`, which the config gives at `key`.

        Raises
        ------
        InputError
            If it does not exist.
        """
        path = Path(name).expanduser()
        if not path.exists():
            raise InputError(
                f"Invalid setting at {key}: {name} does not exist (looked for {path.resolve()})."
            )
        return self._hash_path(path, is_shallow=False)

    def _hash_path(self, path: Path, is_shallow: bool) -> DataFile:
        return DataFile(path, self.hasher.hash_path(path, is_shallow), is_shallow)
