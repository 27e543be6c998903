"""Timing a command."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIEFLOW = Path(sys.executable).with_name("lieflow")


def time_command(*command: str | Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds with its children's, and the peak GB of its largest process."""
    with tempfile.TemporaryFile("w+") as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read()[-3000:]}")
    return time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
