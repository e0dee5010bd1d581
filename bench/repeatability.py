"""Five independent campaigns on the demo, and then their exports against the original, in two ways.

Runs in turn are what a user would see, and need very many rounds on a noisy machine. Runs that share one core meet the
same noise, so their CPU times can be compared closely.
"""

import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import ROOT

CAMPAIGNS = 5
ROUNDS_IN_TURN = 800
ROUNDS_TOGETHER = 200


def campaign(folder: Path, *options: str) -> Path:
    """With a knowledge base of its own. Returns its export, built."""
    environment = {**os.environ, "ARBOR_HOME": str(folder / "knowledge")}
    done = subprocess.run(
        [ROOT / "scripts/demo", *options], env=environment, capture_output=True, text=True, check=True
    )
    print(done.stdout.strip(), end="\n\n", flush=True)
    export = Path(shutil.move(ROOT / "build/demo-export", folder / "export"))
    subprocess.run([export / "build.sh"], capture_output=True, check=True)
    return export


def start(export: Path, seed: int) -> "subprocess.Popen[bytes]":
    environment = {**os.environ, "ARBOR_SEED": str(seed)}
    return subprocess.Popen([export / "bench.sh"], env=environment, stdout=subprocess.DEVNULL)


def cpu_seconds_of(run: "subprocess.Popen[bytes]") -> float:
    _, status, usage = os.wait4(run.pid, 0)
    run.returncode = os.waitstatus_to_exitcode(status)
    if run.returncode:
        raise RuntimeError(f"{run.args!r} failed")
    return usage.ru_utime + usage.ru_stime


def in_turn(exports: list[Path], seed: int) -> dict[Path, float]:
    seconds = {}
    for export in exports:
        began = time.perf_counter()
        cpu_seconds_of(start(export, seed))
        seconds[export] = time.perf_counter() - began
    return seconds


def together(exports: list[Path], seed: int) -> dict[Path, float]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    runs = {export: start(export, seed) for export in exports}
    os.sched_setaffinity(0, cores)
    return {export: cpu_seconds_of(run) for export, run in runs.items()}


def middle(values: list[float]) -> tuple[float, float]:
    """The mean without the lowest and the highest fifth, and its standard error."""
    cut = len(values) // 5
    kept = sorted(values)[cut:-cut]
    clamped = [min(max(value, kept[0]), kept[-1]) for value in values]
    return statistics.mean(kept), statistics.stdev(clamped) * math.sqrt(len(values)) / len(kept)


def compare(
    original: Path, exports: list[Path], timed: Callable[[list[Path], int], dict[Path, float]], rounds: int
) -> None:
    """Each is taken against the exports' mean, so that the original's noise, which all share, is not in the spread."""
    versions = [original, *exports]
    times = [timed(random.sample(versions, len(versions)), seed) for seed in range(1, rounds + 1)]
    usual = [statistics.geometric_mean(seconds[export] for export in exports) for seconds in times]
    lead = {
        version: middle([math.log(mean / seconds[version]) for mean, seconds in zip(usual, times, strict=True)])[0]
        for version in versions
    }
    gain = {export: math.expm1(lead[export] - lead[original]) for export in exports}
    least, most = min(exports, key=lead.__getitem__), max(exports, key=lead.__getitem__)
    error = middle([math.log(seconds[least] / seconds[most]) for seconds in times])[1] * (1 + gain[most])
    print(f"{timed.__name__}: {', '.join(f'{value:+.1%}' for value in gain.values())}", end="; ")
    print(f"a spread of {100 * (gain[most] - gain[least]):.1f} ± {100 * error:.1f} points", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch) / str(number) for number in range(CAMPAIGNS + 1)]
        for folder in folders:
            folder.mkdir()
        # With no time to search, the export is the original.
        original = campaign(folders[0], "--time", "1s")
        exports = [campaign(folder, *sys.argv[1:]) for folder in folders[1:]]
        compare(original, exports, together, ROUNDS_TOGETHER)
        compare(original, exports, in_turn, ROUNDS_IN_TURN)


if __name__ == "__main__":
    main()
