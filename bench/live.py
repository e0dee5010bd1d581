"""The gate on this machine's own noise: a true gain, no change, and the programs that fool lockstep timing."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import ROOT, Repo

# Case -> what the original does, what the candidate does, and how often to try it. live.c explains the words.
CASES = {
    "gain": ("work 1050", "work 1000", 30),
    "same": ("work 1000", "work 1000.0", 20),
    "sleep": ("work 1000", "sleep 1000", 10),
    "short-sleep": ("work 1000", "doze 1000", 10),
    "cache": ("chase 1000", "sweep", 10),
    "cache-arithmetic": ("chase 1000", "work", 10),
    "escape": ("work 1000", "escape 1000", 10),
    "setsid": ("work 1000", "setsid 1000", 10),
    "spinner": ("work 1000", "spin 1000", 10),
}


def matched(kind: str, original: str, folder: Path) -> str:
    """The job of that kind which, run plainly on this machine, takes 6% longer than `original`."""
    program = folder / "live"
    subprocess.run(["cc", "-O2", ROOT / "bench/live.c", "-o", program], check=True)

    def seconds(job: str) -> float:
        start = time.perf_counter()
        subprocess.run([program, *job.split()], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    amount = 1000.0
    for _ in range(3):
        amount *= 1.06 * statistics.median(seconds(original) / seconds(f"{kind} {amount}") for _ in range(15))
    return f"{kind} {amount:.0f}"


def try_case(name: str, folder: Path) -> None:
    original, candidate, trials = CASES[name]
    if " " not in candidate:
        candidate = matched(candidate, original, folder)
    verdicts = []
    for trial in range(trials):
        repo = Repo(
            folder / f"{name}-{trial}",
            {
                "arbor.toml": '[target]\nbuild = "cc -O2 live.c -o live"\nbench = "exec ./live $JOB"\n'
                f'[knobs.JOB]\nvalues = ["{original}", "{candidate}"]\nrebuild = false\n',
                "live.c": (ROOT / "bench/live.c").read_text(),
            },
        )
        verdicts.append(repo.arbor("try", "--set", f"JOB={candidate}"))
    kept = sum(verdict["outcome"] == "kept" for verdict in verdicts)
    refused = sum(any("lockstep" in note for note in verdict["notes"]) for verdict in verdicts)
    methods = Counter(verdict["method"] for verdict in verdicts)
    print(
        f"{name:<17} kept {kept} of {trials}; median {statistics.median(v['runs'] for v in verdicts):.0f} runs and "
        f"{statistics.median(v['gain'] for v in verdicts):+.1%}; decided by {dict(methods)}; "
        f"a guard refused lockstep in {refused}",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for case in sys.argv[1:] or CASES:
            try_case(case, Path(scratch))
