"""Arbor's own time for each run of bench, and its memory: sandbox, knob model and database included."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Repo

KNOBS = 12
# It costs almost nothing, and has noise, a limit and a crash, so that every model is fitted.
SCRIPT = """
    [ $K0 -gt 900 ] && [ $K1 -gt 500 ] && exit 1
    echo "score: $((50000 - (K0 - 600) * (K0 - 600) / 20 + 9 * K1 - K2 * K3 / 200 + 500 * K7 + ARBOR_SEED % 2000))"
    echo "latency: $((K1 + K4))"
    """


def measure(folder: Path, runs: int) -> None:
    knobs = "".join(f"K{i} = {{ {'range = [1, 1000]' if i < 6 else 'values = [0, 1, 2, 3]'} }}\n" for i in range(KNOBS))
    config = (
        '[target]\nbench = ". ./bench.sh"\n[objective]\nmetric = "score"\ngoal = "max"\nlimits = ["latency <= 1200"]\n'
        f"[budget]\nruns = {runs}\n[knobs]\n{knobs}"
    )
    repo = Repo(folder, {"arbor.toml": config, "bench.sh": SCRIPT})
    variables = {f"K{i}": "1" for i in range(KNOBS)} | {"ARBOR_SEED": "1"}

    def bare_run() -> float:
        start = time.perf_counter()
        subprocess.run(["/bin/sh", "-c", ". ./bench.sh"], cwd=repo.path, env=variables, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    bare = [bare_run() for _ in range(100)]
    start = time.perf_counter()
    process = repo.start("run", "--seed", "1")
    usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start
    bare += [bare_run() for _ in range(100)]
    made = json.loads(process.communicate()[0])["runs"]
    own = seconds / made - statistics.median(bare)
    megabytes = usage.ru_maxrss * 1024 / 1e6
    print(f"{made:>5} runs: {own * 1000:.1f} ms of Arbor's own for each, and at most {megabytes:.0f} MB")


if __name__ == "__main__":
    for budget in (300, 3000):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), budget)
