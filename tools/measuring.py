"""Timing a command, for the benchmarks beside this file."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path


def measure(command: Sequence[object], log: Path) -> str:
    """The wall time, and the peak memory of the largest process. The command's output goes to the log."""
    started = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(log.read_text())
    kilobyte = 1 if sys.platform == "darwin" else 1024
    return f"{time.perf_counter() - started:.1f} s, {usage.ru_maxrss * kilobyte / 1e9:.2f} GB"
