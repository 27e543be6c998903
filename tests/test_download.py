"""Downloads, against a loopback server that injects faults."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from utils import (
    run_snakemake,
)

from lieflow.config.loading import read_yaml
from lieflow.data.download import CHUNK_BYTES, download_file, download_files, extract_archive
from lieflow.data.locate import locate_datasets
from lieflow.errors import InputError
from lieflow.workflow.paths import PROJECT_DIRECTORY

CONTENTS = bytes(range(256)) * 40
TRUNCATED_BYTES = 4 * CHUNK_BYTES


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        self.server.starts.append(start)
        remainder = self.server.contents[start:]
        status, headers, body = {
            "/file": (206, {}, remainder),
            "/truncates": (206, {"Content-Length": len(remainder)}, remainder[:TRUNCATED_BYTES]),
            "/stalls": (
                206,
                {"Content-Length": len(remainder)},
                remainder[: 0 if start else TRUNCATED_BYTES],
            ),
            "/forbidden": (403, {}, b""),
            "/drops": (206, {"Content-Length": len(remainder)}, b""),
            "/corrupt": (206, {}, remainder[::-1]),
            "/corrupt-prefix": (
                206,
                {"Content-Length": len(remainder)},
                b"" if start else b"x" * 2000,
            ),
            "/no-ranges": (200, {}, self.server.contents),
            "/moved": (302, {"Location": "/file"}, b""),
            "/page": (200, {"Content-Type": "text/html"}, b"<h1>Sign in</h1>"),
        }.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.contents, server.starts = CONTENTS, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(server, tmp_path):
    def fetch_file(*routes, expected=None):
        checksum = hashlib.sha256(expected or server.contents).hexdigest()
        download_file([f"{server.url}/{route}" for route in routes], checksum, tmp_path / "file")
        return (tmp_path / "file").read_bytes()

    return fetch_file


def create_archive(kind, member):
    contents = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(contents, "w") as archive:
            archive.writestr(member, "text")
    else:
        entry = tarfile.TarInfo("link" if kind == "link" else member)
        if kind == "link":
            entry.type, entry.linkname = tarfile.SYMTYPE, member
        with tarfile.open(fileobj=contents, mode="w:gz") as archive:
            archive.addfile(entry)
    return contents.getvalue()


def test_download_resumes_truncated_response(fetch, server):
    assert fetch("truncates") == fetch("truncates") == CONTENTS
    assert server.starts == [0, TRUNCATED_BYTES, 2 * TRUNCATED_BYTES]


@pytest.mark.parametrize("route", ["moved", "no-ranges"])
def test_download_resumes_after_failed_run(route, fetch, server, tmp_path):
    with pytest.raises(InputError, match="Run again to resume"):
        fetch("stalls")
    assert not (tmp_path / "file").exists()
    assert fetch(route) == CONTENTS
    assert server.starts[-1] == TRUNCATED_BYTES


@pytest.mark.parametrize(
    ("route", "message"),
    [("page", "a web page"), ("forbidden", "403"), ("drops", "Cannot"), ("file", "has checksum")],
)
def test_download_rejects_invalid_response(route, message, fetch, tmp_path):
    with pytest.raises(InputError, match=message):
        fetch(route, expected=b"other")
    assert not list(tmp_path.iterdir())
    assert fetch("file") == CONTENTS


@pytest.mark.parametrize("route", ["forbidden", "page", "stalls", "corrupt", "corrupt-prefix"])
def test_download_falls_back_to_mirror(route, fetch, tmp_path):
    assert fetch(route, "file") == CONTENTS
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_download_reports_every_mirror(fetch):
    with pytest.raises(InputError, match=r"forbidden returned 403.*gone returned 404"):
        fetch("forbidden", "gone")


def test_configured_downloads_are_located(tmp_path):
    for name in read_yaml(PROJECT_DIRECTORY / "config.yaml")["downloads"]:
        (tmp_path / name).touch()
    located = [path for paths in locate_datasets(tmp_path).values() for path in paths]
    assert sorted(located) == sorted(tmp_path.iterdir())


def test_download_preserves_existing_file(fetch, tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(InputError, match="Move it away"):
        fetch("file")
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize("member", ["../out", "/out", "a/../../out", "..\\out"])
@pytest.mark.parametrize("kind", ["zip", "tar", "link"])
def test_download_rejects_path_traversal(kind, member, fetch, server, tmp_path):
    server.contents = create_archive(kind, member)
    with pytest.raises(InputError, match="points outside its directory"):
        fetch("file")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["zip", "tar", "link"])
def test_extract_archive_writes_only_inside_its_directory(kind, tmp_path):
    (tmp_path / "data.archive").write_bytes(create_archive(kind, "../../out"))
    if kind == "zip":  # zipfile drops the ".." parts
        extract_archive(tmp_path / "data.archive")
        assert (tmp_path / "data/out").read_text() == "text"
    else:
        with pytest.raises(InputError, match="outside the destination"):
            extract_archive(tmp_path / "data.archive")
    assert {path.name for path in tmp_path.iterdir()} <= {"data.archive", "data"}


def test_download_files_continues_after_failure(server, tmp_path):
    server.contents = create_archive("zip", "inner/mesh.off")
    file = {"sha256": hashlib.sha256(server.contents).hexdigest(), "unpack": True}
    files = {f"{route}.zip": file | {"url": f"{server.url}/{route}"} for route in ("gone", "file")}
    with pytest.raises(InputError, match="404"):
        download_files(files, tmp_path)
    assert (tmp_path / "file/inner/mesh.off").read_text() == "text"


def test_download_target_restores_missing_file(server, tmp_path):
    file = {"url": f"{server.url}/forbidden", "mirrors": [f"{server.url}/moved"]}
    file["sha256"] = hashlib.sha256(CONTENTS).hexdigest()
    downloads = dict.fromkeys(read_yaml(PROJECT_DIRECTORY / "config.yaml")["downloads"]) | {
        "mine.bin": file
    }
    (tmp_path / "config.yaml").write_text(json.dumps({"downloads": downloads}))
    for _ in range(2):
        run_snakemake(tmp_path, "download")
        assert (tmp_path / "data/mine.bin").read_bytes() == CONTENTS
        (tmp_path / "data/mine.bin").unlink()
