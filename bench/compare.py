"""How soon and how surely `arbor compare` finds a regression, and how often it accuses identical code."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import Repo

SECONDS = 0.1

# The extra rounds change the time and not the answer.
PROGRAM = """
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static uint64_t mix(uint64_t state, long rounds) {
  static uint32_t table[4096];
  for (long i = 0; i < rounds; ++i) {
    state = state * 6364136223846793005u + table[state >> 52] + 1;
    table[i & 4095] = (uint32_t)(state >> 20);
  }
  return state;
}

int main(void) {
  const char* seed = getenv("ARBOR_SEED");
  uint64_t answer = mix(seed ? atol(seed) : 1, ROUNDS);
  volatile uint64_t wasted = mix(answer, EXTRA);
  (void)wasted;
  printf("%llu\\n", (unsigned long long)answer);
}
"""
BUILD = "cc -O2 app.c -o app"


def source(rounds: int, share: float) -> dict[str, str]:
    return {"app.c": PROGRAM.replace("ROUNDS", str(rounds)).replace("EXTRA", str(int(rounds * share)))}


def rounds_for_a_run(repo: Repo) -> int:
    trial = 20_000_000
    repo.write(source(trial, 0))
    subprocess.run(BUILD, shell=True, cwd=repo.path, check=True)
    times = []
    for _ in range(9):
        start = time.monotonic()
        subprocess.run("./app", cwd=repo.path, check=True, capture_output=True)
        times.append(time.monotonic() - start)
    (repo.path / "app").unlink()
    return int(trial * SECONDS / statistics.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--trials", type=int, default=20, help="of each regression; identical code gets five times that"
    )
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(Path(folder), {})
        rounds = rounds_for_a_run(repo)
        repo.write(source(rounds, 0))
        repo.commit()
        results: dict[float, list[tuple[str, float]]] = {0.25: [], 0.05: [], 0: []}
        for share in [0.25, 0.05, 0, 0, 0, 0, 0] * trials:  # interleaved, so that all meet the same noise
            repo.write(source(rounds, share))
            start = time.monotonic()
            result = repo.arbor("compare", "main", "--build", BUILD, "--bench", "./app")
            results[share].append((result["verdict"], time.monotonic() - start))
            print(f"{share:.0%}: {result['verdict']} in {results[share][-1][1]:.1f} s, {result['method']}", flush=True)
    for (share, seen), limit in zip(results.items(), (15, 60, None), strict=True):
        times = [seconds for _, seconds in seen]
        in_time = sum(verdict == "slower" and seconds <= limit for verdict, seconds in seen) if limit else None
        print(
            f"{share:.0%} more work: {dict(Counter(verdict for verdict, _ in seen))}; "
            f"median {statistics.median(times):.1f} s, longest {max(times):.1f} s"
            + (f"; slower within {limit} s in {in_time} of {len(seen)}" if limit else "")
        )


if __name__ == "__main__":
    main()
