"""Hashes of the contents of input data. Paths and modification times do not count."""

import hashlib
import json
import zipfile
from contextlib import suppress
from pathlib import Path

from lieflow.errors import InputError
from lieflow.io import hash_file, write_text

SHALLOW_BYTE_COUNT = 2**22
MIN_BYTES_TO_CACHE = 2**25  # less than this is hashed in about 20 ms


class DataHasher:
    """Hashes files and directories.

    Parameters
    ----------
    cache_file
        Where to keep the hashes of large data. As in git's index, an entry holds only while the
        file's size, inode and change time do.
    """

    def __init__(self, cache_file: Path | None = None) -> None:
        self.cache_file, self.cache, self.hashed_byte_count = cache_file, {}, 0
        if cache_file:
            with suppress(OSError, ValueError):
                self.cache = json.loads(cache_file.read_bytes())

    def hash_path(self, path: Path, is_shallow: bool = False) -> str:
        """Return the hash of a file, or of a directory's file names and contents.

        Parameters
        ----------
        path
            An existing file or directory.
        is_shallow
            Bound the cost, for a published archive of gigabytes: take a directory's own entries
            without descending further, and a file's size and first 4 MiB.
        """
        parts: object
        if not path.is_dir():
            # The suffix selects the reader.
            suffixes = path.suffixes[-2:] if path.suffix.lower() == ".gz" else [path.suffix]
            parts = "".join(suffixes).lower(), self._hash_file(path, is_shallow)
        else:
            entries = path.iterdir() if is_shallow else path.rglob("*", recurse_symlinks=True)
            names = sorted(entry.relative_to(path).as_posix() for entry in entries)
            parts = [
                (name, (path / name).is_file() and self._hash_file(path / name, is_shallow))
                for name in names
                # Finder writes hidden files, and every reader of an LMDB rewrites its lock.
                if "/." not in f"/{name}" and name != "lock.mdb"
            ]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def save_cache(self) -> None:
        """Store the hashes, if computing them again would be slow."""
        if self.cache_file and self.hashed_byte_count >= MIN_BYTES_TO_CACHE:
            with suppress(OSError):  # a dry run must work on a read-only disk
                write_text(self.cache_file, json.dumps(self.cache))

    def _hash_file(self, path: Path, is_shallow: bool) -> str:
        stat = path.stat()
        if path.suffix == ".zip":
            return _hash_zip(path)
        if is_shallow:
            with path.open("rb") as file:
                return f"{stat.st_size} {hashlib.sha256(file.read(SHALLOW_BYTE_COUNT)).hexdigest()}"
        key = str(path.absolute())
        version = [stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns]
        if self.cache.get(key, [None])[0] != version:
            self.cache[key] = [version, hash_file(path)]
            self.hashed_byte_count += stat.st_size
        return str(self.cache[key][1])


def _hash_zip(path: Path) -> str:
    """A zip file lists the checksum of each member."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [(item.filename, item.file_size, item.CRC) for item in archive.infolist()]
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and fetch it again.") from error
    return hashlib.sha256(json.dumps(members).encode()).hexdigest()
