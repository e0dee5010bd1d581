"""Five independent campaigns on the demo, and then their exports against the original, in shuffled rounds."""

import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT

CAMPAIGNS = 5
ROUNDS = 200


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


def log_seconds(export: Path, seed: int) -> float:
    start = time.perf_counter()
    subprocess.run(
        [export / "bench.sh"], env={**os.environ, "ARBOR_SEED": str(seed)}, stdout=subprocess.DEVNULL, check=True
    )
    return math.log(time.perf_counter() - start)


def middle(values: list[float]) -> tuple[float, float]:
    """The mean without the lowest and the highest fifth, and its standard error."""
    cut = len(values) // 5
    kept = sorted(values)[cut:-cut]
    clamped = [min(max(value, kept[0]), kept[-1]) for value in values]
    return statistics.mean(kept), statistics.stdev(clamped) * math.sqrt(len(values)) / len(kept)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch) / str(number) for number in range(CAMPAIGNS + 1)]
        for folder in folders:
            folder.mkdir()
        # With no time to search, the export is the original.
        original = campaign(folders[0], "--time", "1s")
        exports = [campaign(folder, *sys.argv[1:]) for folder in folders[1:]]
        rounds = [
            {export: log_seconds(export, seed) for export in random.sample([original, *exports], CAMPAIGNS + 1)}
            for seed in range(1, ROUNDS + 1)
        ]
    gains = []
    for number, export in enumerate(exports, 1):
        advantage, error = middle([times[original] - times[export] for times in rounds])
        gains.append(math.expm1(advantage))
        print(f"campaign {number}: {gains[-1]:+.1%} ± {100 * error * (1 + gains[-1]):.1f}")
    print(f"from the least to the most: {100 * (max(gains) - min(gains)):.1f} percentage points")


if __name__ == "__main__":
    main()
