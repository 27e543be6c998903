"""Resumable, checksummed downloads, and extraction of the archives."""

import logging
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import requests

from lieflow.errors import InputError
from lieflow.io import hash_file

log = logging.getLogger(__name__)

MAX_RETRY_COUNT = 4  # consecutive attempts that receive no new bytes
CHUNK_BYTES = 1024  # small, since a dropped connection discards the incomplete chunk
TIMEOUT_SECONDS = 60


def download_files(files: Mapping[str, Mapping[str, Any] | None], directory: Path) -> None:
    """Download each of `files` into `directory`, continuing after a failure.

    Parameters
    ----------
    files
        By file name: its `url`, `sha256` and optionally `mirrors` and `unpack`; or None to skip it.

    Raises
    ------
    InputError
        After the last file, if any failed. The message gives every cause.
    """
    failures = []
    for name, file in files.items():
        if file is None:
            continue
        try:
            download_file([file["url"], *file.get("mirrors", ())], file["sha256"], directory / name)
            if file.get("unpack"):
                extract_archive(directory / name)
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError(" ".join(failures))


def download_file(urls: Sequence[str], sha256: str, path: Path) -> None:
    """Download `path` from the first of `urls` that serves it, resuming from `path`.part.

    An existing `path` is never modified.

    Raises
    ------
    InputError
        If the checksum of an existing `path` is not `sha256`, or if every URL fails: by a broken
        transfer, another checksum, or an archive with a member outside its directory.
    """
    if path.exists():
        if hash_file(path) != sha256:
            raise InputError(
                f"{path} is not the file at {urls[0]}: its checksum differs. Move it away."
            )
        return
    partial_path = path.with_name(f"{path.name}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for url in urls:
        try:
            _fetch_verified(url, sha256, partial_path)
        except InputError as error:
            log.warning("%s", error)
            failures.append(str(error))
        else:
            partial_path.replace(path)
            return
    raise InputError(" ".join(failures))


def extract_archive(archive: Path) -> None:
    """Extract a zip or tar `archive`, atomically, into a sibling directory with its stem.

    Nothing is done if that directory exists, and nothing is written outside it.

    Raises
    ------
    InputError
        If `archive` is neither format, or tarfile's `data` filter rejects a member.
    """
    directory = archive.with_name(archive.name.partition(".")[0])
    if directory.exists():
        return
    with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".extracting-") as parent:
        destination = Path(parent, directory.name)
        destination.mkdir()
        try:
            if zipfile.is_zipfile(archive):
                with zipfile.ZipFile(archive) as zip_file:
                    zip_file.extractall(destination)
            else:
                with tarfile.open(archive) as tar_file:
                    tar_file.extractall(destination, filter="data")
        except (zipfile.BadZipFile, tarfile.TarError) as error:
            raise InputError(f"Cannot extract {archive}: {error}.") from error
        destination.rename(directory)


def _fetch_verified(url: str, sha256: str, partial_path: Path) -> None:
    is_resumed = _get_size(partial_path) > 0
    _fetch_with_retries(url, partial_path)
    try:
        if (actual := hash_file(partial_path)) != sha256:
            raise InputError(f"{url} has checksum {actual}, not {sha256}. It was discarded.")
        _reject_path_traversal(partial_path, url)
    except InputError:
        partial_path.unlink()
        if not is_resumed:
            raise
        _fetch_verified(url, sha256, partial_path)  # the wrong bytes may be another mirror's


def _fetch_with_retries(url: str, partial_path: Path) -> None:
    retry_count, max_offset = 0, _get_size(partial_path)
    while True:
        try:
            return _fetch_remainder(url, partial_path)
        except requests.RequestException as error:
            offset = _get_size(partial_path)
            if not offset:
                partial_path.unlink(missing_ok=True)
            retry_count = 0 if offset > max_offset else retry_count + 1
            max_offset = max(offset, max_offset)
            if retry_count == MAX_RETRY_COUNT:
                raise InputError(f"Cannot fetch {url} ({error}). Run again to resume.") from error
            log.info("%s was interrupted at byte %d: resuming", url, offset)


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch_remainder(url: str, partial_path: Path) -> None:
    """Append the bytes that `partial_path` lacks, or restart if the server ignores `Range`."""
    offset = _get_size(partial_path)
    headers = {"Range": f"bytes={offset}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if offset and response.status_code == requests.codes.range_not_satisfiable:
            return  # the file is already complete
        if not response.ok or "html" in response.headers.get("Content-Type", ""):
            received = "a web page" if response.ok else f"{response.status_code} {response.reason}"
            raise InputError(f"{url} returned {received}, not the file. Check it in a browser.")
        is_resumed = response.status_code == requests.codes.partial_content
        with partial_path.open("ab" if is_resumed else "wb") as file:
            file.writelines(response.iter_content(CHUNK_BYTES))


def _reject_path_traversal(archive: Path, url: str) -> None:
    """Most downloads are stored unextracted, so another tool may be the one to extract them."""
    members = []
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zip_file:
            members = zip_file.namelist()
    elif tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar_file:
            members = [path for entry in tar_file for path in (entry.name, entry.linkname)]
    for member in members:
        path = PureWindowsPath(member)  # splits at both kinds of slash
        if path.anchor or ".." in path.parts:
            raise InputError(f"{url} contains {member!r}, which points outside its directory.")
