"""How long `arbor profile` takes, and how much memory, on a PyTorch/Kineto trace of 1 GB."""

import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ARBOR

SIZE = 10**9


def write_trace(path: Path, has_gpu: bool) -> int:
    """Laid out as PyTorch writes it: the host's events first, and then the kernels. Returns how many there are."""
    chance = random.Random(1)
    count = 0
    with path.open("w") as file:
        file.write('{\n  "schemaVersion": 1,\n  "traceEvents": [\n')
        size = 0
        while size < SIZE:
            count += 1
            number = chance.randrange(500)
            is_kernel = has_gpu and size > 0.7 * SIZE
            kind = "kernel" if is_kernel else "cpu_op"
            name = f"void gemm_{number}<float, 128, 64>(Params)" if is_kernel else f"aten::op_{number}"
            size += file.write(
                f'  {{\n    "ph": "X", "cat": "{kind}", "name": "{name}", "pid": 0, "tid": 7,\n'
                f'    "ts": {1419247333430 + 10 * count}.849, "dur": {1 + number % 9}.136,\n'
                f'    "args": {{\n      "External id": {count}, "device": 0, "stream": 7, "correlation": {count}, '
                '"grid": [128, 1, 1], "block": [256, 1, 1]\n    }\n  },\n'
            )
        file.write('  {"name": "Record Window End", "ph": "i"}\n  ]\n}\n')
    return count


def measure(label: str, path: Path, events: int) -> None:
    start = time.perf_counter()
    with subprocess.Popen([ARBOR, "profile", path, "--json"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        ranked = len(json.load(process.stdout)["bottlenecks"])
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start
    megabytes = usage.ru_maxrss * 1024 / 1e6
    print(f"{label:<14} {events} events, {ranked} ranked: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch) / "trace.json"
        measure("host only", trace, write_trace(trace, has_gpu=False))
        events = write_trace(trace, has_gpu=True)
        measure("with kernels", trace, events)
        subprocess.run(["gzip", "-1", trace], check=True)
        measure("gzipped", trace.with_suffix(".json.gz"), events)
