"""Times a command, for the benchmarks. Linux only."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_gb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.1f} s of CPU), {self.peak_gb:.2f} GB"


def agricount_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "agricount", *map(str, arguments)]


def time_agricount(*arguments: object) -> Timing:
    started = time.perf_counter()
    with subprocess.Popen(agricount_command(*arguments), stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"agricount {arguments[0]} failed")
    seconds = time.perf_counter() - started
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)
