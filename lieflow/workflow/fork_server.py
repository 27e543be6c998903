"""Run `python -m MODULE` in a fork of a process that has already imported the large libraries.

    python -P fork_server.py MODULE ARGUMENT...

Importing torch and the plotting libraries takes longer than most jobs. The fork takes over this
command's standard streams, environment and working directory, and ends if this command does.
Without a server, the command becomes a plain `python -P -m MODULE`.

This file imports nothing from the package, so a job always loads the package's code from disk.
"""

import gc
import json
import os
import runpy
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

SOCKET_VARIABLE = "LIEFLOW_FORK_SERVER"
STANDARD_STREAMS = (0, 1, 2)
# None of these initialises CUDA or starts a thread pool, neither of which survives a fork.
PRELOADED_MODULES = (
    *("torch", "torch._dynamo", "roma", "ot", "scipy.spatial", "scipy.stats", "trimesh"),
    *("pandas", "seaborn", "pydantic.main", "filelock", "papermill", "ipykernel.kernelapp"),
)


def get_command(module: str, python: str = sys.executable) -> list[str]:
    """Return the command that runs `module`, on the server if there is one."""
    return [python, "-P", __file__, module]


@contextmanager
def start_server(environment: Mapping[str, str]) -> Iterator[None]:
    """Serve the commands that this process starts in the block, unless a server already does.

    `environment` has the variables that the libraries read when they are imported. Only on Linux
    is it safe to fork without exec, so elsewhere no server starts.
    """
    if sys.platform != "linux" or SOCKET_VARIABLE in os.environ:
        yield
        return
    with subprocess.Popen(
        get_command("--serve"), env={**os.environ, **environment}, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        os.environ[SOCKET_VARIABLE] = server.stdout.readline().strip()
        try:
            yield
        finally:
            del os.environ[SOCKET_VARIABLE]
            server.terminate()


def run_client(arguments: list[str]) -> int:
    """Have the server run `arguments`, a module and its own arguments. Return the exit status."""
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(os.environ.get(SOCKET_VARIABLE, "")):
            os.execv(sys.executable, [sys.executable, "-P", "-m", *arguments])
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        request = [arguments, str(Path.cwd()), dict(os.environ), sys.path]
        socket.send_fds(connection, [b"\0"], STANDARD_STREAMS)
        connection.sendall(f"{json.dumps(request)}\n".encode())
        if status := connection.recv(1):
            return status[0]
    sys.exit(f"{' '.join(arguments)} was killed by a signal. Check that there is enough memory.")


class _RequestHandler(socketserver.StreamRequestHandler):
    """Runs in the fork."""

    def handle(self) -> None:
        self.server.server_close()  # a fork that outlives the server must not accept connections
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop_signal, signal.SIG_DFL)
        _, descriptors, _, _ = socket.recv_fds(self.connection, 1, len(STANDARD_STREAMS))
        for descriptor, stream in zip(descriptors, STANDARD_STREAMS, strict=True):
            os.dup2(descriptor, stream)
            os.close(descriptor)
        sys.argv, directory, environment, sys.path = json.loads(self.rfile.readline())
        os.chdir(directory)
        os.environ.clear()
        os.environ.update(environment)
        threading.Thread(target=self._exit_with_client, daemon=True).start()
        status = _run_module(sys.argv[0])
        sys.stdout.flush()
        sys.stderr.flush()
        self.connection.sendall(bytes([status]))

    def _exit_with_client(self) -> None:
        self.connection.recv(1)
        os._exit(1)


class _Server(socketserver.ForkingUnixStreamServer):
    max_children = request_queue_size = 4096
    block_on_close = False
    parent_id = os.getppid()

    def service_actions(self) -> None:
        super().service_actions()
        if os.getppid() != self.parent_id:  # the workflow was killed
            sys.exit()


def _run_module(name: str) -> int:
    try:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    except SystemExit as request:
        return int(bool(request.code))
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def serve_requests() -> NoReturn:
    """Print the socket's path, and serve until terminated. Requests queue during the imports."""
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: sys.exit())
    # Only the user can open the directory. TMPDIR may have a path that is too long for a socket.
    with (
        suppress(SystemExit),
        TemporaryDirectory(prefix="lieflow-", dir="/tmp") as directory,
        _Server(f"{directory}/socket", _RequestHandler) as server,
    ):
        print(server.server_address, flush=True)
        gc.disable()
        for name in PRELOADED_MODULES:
            import_module(name)
        gc.freeze()  # a collection would copy every page of the server into each fork
        gc.enable()
        server.serve_forever()
    os._exit(0)  # finalising the libraries takes a second


if __name__ == "__main__":
    sys.exit(serve_requests() if sys.argv[1:] == ["--serve"] else run_client(sys.argv[1:]))
