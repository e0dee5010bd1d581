"""Arbor against Optuna and random search, with the same number of runs, by the true value of what each returns.

Arguments are the first and the last seed, and then the tuners. Optuna's Gaussian process takes minutes for each
landscape, so its seeded results are recorded in optuna-gp.jsonl. Remove that file to have them made again.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from landscapes import FAMILIES, Landscape, draw
from llama_grid import llama_landscape

from harness import ROOT, Json, Repo

RUNS = {**dict.fromkeys(FAMILIES, 300), "llama.cpp": 100}  # that one has only 64 settings
PEERS = ("random", "tpe", "multivariate", "gp")
PYTHON = ROOT / ".tools/torch/bin/python"
RECORD = ROOT / "bench/optuna-gp.jsonl"


def landscape_of(family: str, seed: int) -> Landscape:
    return draw(family, seed) if family in FAMILIES else llama_landscape()


def by_arbor(family: str, seed: int) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        result = Repo(Path(folder), landscape_of(family, seed).files(RUNS[family])).arbor("run", "--seed", str(seed))
    if result["runs"] > RUNS[family]:
        raise RuntimeError(f"Arbor made {result['runs']} runs")
    return result.answer


def by_peer(name: str, family: str, seed: int) -> Json:
    is_recorded = name == "gp" and family in FAMILIES
    for line in RECORD.read_text().splitlines() if is_recorded and RECORD.exists() else []:
        recorded: Json = json.loads(line)
        if (recorded["family"], recorded["seed"]) == (family, seed):
            return recorded
    words = [str(PYTHON), str(ROOT / "bench/tuning_peers.py"), name, family, str(seed), str(RUNS[family])]
    result: Json = json.loads(subprocess.check_output(words, env={**os.environ, "OMP_NUM_THREADS": "1"}))
    if is_recorded:
        with open(RECORD, "a") as record:
            record.write(json.dumps({"family": family, "seed": seed, **result}) + "\n")
    return result


def measure(tuner: str, family: str, seeds: range) -> list[tuple[Json, float, float]]:
    """Each campaign's result, its true advantage, and the best that there is."""
    landscapes = [landscape_of(family, seed) for seed in seeds]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(
            lambda seed: by_arbor(family, seed) if tuner == "arbor" else by_peer(tuner, family, seed), seeds
        )
    return [(r, one.advantage(r["knobs"]), one.best_advantage()) for r, one in zip(results, landscapes, strict=True)]


def report(tuner: str, seeds: range) -> None:
    cells, overclaims, covered = [], [], []
    for family in RUNS:
        campaigns = measure(tuner, family, seeds)
        shares = [true / best for _, true, best in campaigns]
        cells.append(f"{statistics.mean(shares):6.1%} ± {100 * statistics.stdev(shares) / math.sqrt(len(shares)):.1f}")
        overclaims += [math.log1p(result["gain"] or 0) - true for result, true, _ in campaigns]
        covered += [r["low"] <= math.expm1(true) <= r["high"] for r, true, _ in campaigns if r.get("low") is not None]
    coverage = f"{sum(covered)} of {len(covered)}" if covered else "it gives none"
    print(f"{tuner:<13}" + "".join(f"{cell:>15}" for cell in cells), end="")
    print(f"{math.expm1(statistics.mean(overclaims)):>+12.1%}  {coverage}", flush=True)


def main() -> None:
    first, last = map(int, sys.argv[1:3] or (1, 10))
    tuners = sys.argv[3:] or ["arbor", *PEERS]
    if tuners != ["arbor"]:
        subprocess.run([ROOT / "scripts/setup-torch"], check=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "-q", "optuna==5.1.0", "scipy==1.18.1", "greenlet"], check=True)
    print("The share of the best possible gain, on a log scale, with its standard error")
    print(f"{'':<13}" + "".join(f"{family:>15}" for family in RUNS) + "   overclaim  intervals that cover the truth")
    for tuner in tuners:
        report(tuner, range(first, last + 1))


if __name__ == "__main__":
    main()
