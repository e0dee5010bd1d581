"""The time and memory that a program and its children take."""

import contextlib
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Footprint:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the most that two samples in a row have seen


def family_of(pid: int) -> list[int]:
    children: list[int] = []
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return [pid, *(member for child in children for member in family_of(child))]


def megabytes_of(pid: int, with_children: bool = True) -> float:
    """Pages that processes share are divided among them."""
    total = 0.0
    for member in family_of(pid) if with_children else [pid]:
        with contextlib.suppress(OSError, IndexError):
            total += int(Path(f"/proc/{member}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024 / 1e6
    return total


def watch(process: "subprocess.Popen[str]") -> Footprint:
    """Waits for a process that has just been started."""
    start, peak, earlier = time.perf_counter(), 0.0, 0.0
    while True:
        ended, status, usage = os.wait4(process.pid, os.WNOHANG)
        if ended:
            process.returncode = os.waitstatus_to_exitcode(status)
            return Footprint(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)
        # A child that has not yet become another program shows its parent's memory a second time.
        now = megabytes_of(process.pid)
        peak, earlier = max(peak, min(now, earlier)), now
        time.sleep(0.25)
