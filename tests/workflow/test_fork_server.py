"""A command behaves the same on the fork server as without it."""

import os
import subprocess
import sys

import psutil
import pytest
from utils import wait_until

from lieflow.workflow.fork_server import SOCKET_VARIABLE, get_command

PROBE = """
import os, sys
print(sys.stdin.read(), sys.argv[1:], os.getcwd(), os.environ["VALUE"], "torch" in sys.modules)
print("message", file=sys.stderr)
sys.exit(1)
"""
SLEEPER = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the server needs Linux")


def start_module(directory, code, **variables):
    (directory / "probe.py").write_text(code)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | {"PYTHONPATH": str(directory)} | variables
    command = [*get_command("probe"), "a b"]
    return subprocess.Popen(command, cwd=directory, env=environment, text=True, **streams)


@pytest.mark.parametrize("has_server", [True, False])
def test_command_keeps_streams_environment_and_status(has_server, tmp_path):
    variables = {} if has_server else {SOCKET_VARIABLE: str(tmp_path / "absent")}
    process = start_module(tmp_path, PROBE, VALUE="é", **variables)
    assert process.communicate("text") == (f"text ['a b'] {tmp_path} é {has_server}\n", "message\n")
    assert process.returncode == 1


def test_fork_ends_with_killed_client(tmp_path):
    with start_module(tmp_path, SLEEPER) as client:
        process_id = int(client.stdout.readline())
        assert process_id != client.pid
        client.kill()
    wait_until(lambda: not psutil.pid_exists(process_id))


def test_client_fails_with_killed_fork(tmp_path):
    with start_module(tmp_path, SLEEPER) as client:
        psutil.Process(int(client.stdout.readline())).kill()
        assert "killed by a signal" in client.stderr.read()
    assert client.returncode == 1
