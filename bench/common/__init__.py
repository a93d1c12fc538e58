"""What a command costs, and simulated input for it."""

import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def cost(*command: object, runs: int = 3, stdin: Path | None = None) -> Cost:
    """The least of several runs, child processes included. Status 1 is an alert, not a failure."""

    def once() -> Cost:
        quiet = subprocess.DEVNULL
        with open(stdin or os.devnull, "rb") as source:
            started = time.perf_counter()
            child = subprocess.Popen([str(word) for word in command], stdin=source, stdout=quiet, stderr=quiet)
            _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            raise SystemExit(f"failed: {command}")
        return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024)

    return Cost(*map(min, zip(*(once() for _ in range(runs)))))


def simulate(binary: str, scenario: str, folder: Path | str, *options: object) -> int:
    """Returns how many frames it wrote."""
    command = [binary, "simulate", scenario, "-o", str(folder), *map(str, options)]
    return int(subprocess.run(command, check=True, capture_output=True, text=True).stderr.split()[1])
