"""Arbor against Optuna on measured configuration spaces: scripts/bench tables FOLDER [RUNS [SEEDS [TUNER...]]].

FOLDER holds tables as NAME.csv.gz. Each row is a configuration and its `cost`, and one that has no row crashes. A tuner
starts from the row of median cost, and each run has 3% noise. The result is how far above the least cost it ends.
RUNS may be a list, such as 30,100.
"""

import csv
import gzip
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from harness import ROOT, Repo

NOISE = 0.03
PEERS = ("random", "tpe", "multivariate", "gp")
PYTHON = ROOT / ".tools/torch/bin/python"

Row = tuple[float, ...]


class Table:
    def __init__(self, path: Path) -> None:
        with gzip.open(path, "rt") as file:
            rows = [tuple(map(float, row)) for row in list(csv.reader(file))[1:]]
        varying = [i for i in range(len(rows[0]) - 1) if any(row[i] != rows[0][i] for row in rows)]
        self.costs = {tuple(row[i] for i in varying): row[-1] for row in rows}
        self.knobs = {f"K{i}": sorted({row[i] for row in self.costs}) for i in range(len(varying))}
        self.start = sorted(self.costs, key=self.costs.__getitem__)[len(self.costs) // 2]

    def excess(self, knobs: Mapping[str, Any]) -> float:
        row = tuple(float(knobs.get(name, default)) for name, default in zip(self.knobs, self.start, strict=True))
        return self.costs[row] / min(self.costs.values()) - 1

    def files(self, runs: int) -> dict[str, str]:
        noise = f"{NOISE} * sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand())"
        knobs = "".join(
            f"{name} = {{ values = [{', '.join(f'{value:.12g}' for value in values)}], default = {default:.12g} }}\n"
            for (name, values), default in zip(self.knobs.items(), self.start, strict=True)
        )
        return {
            "arbor.toml": "[target]\nbench = './bench.sh'\n[objective]\nmetric = 'cost'\ngoal = 'min'\n"
            f"[budget]\nruns = {runs}\n[knobs]\n{knobs}",
            "table": "".join(f":{','.join(f'{v:.12g}' for v in row)} {cost}\n" for row, cost in self.costs.items()),
            "bench.sh": f'row=$(grep -m1 -F ":{",".join(f"${name}" for name in self.knobs)} " table) || exit 1\n'
            "exec awk -v cost=${row#* } -v seed=$(od -An -N3 -tu4 /dev/urandom | tr -d ' ') "
            f"""'BEGIN {{ srand(seed); print "cost:", cost * exp({noise}) }}'\n""",
        }


@cache
def table_at(path: Path) -> Table:
    return Table(path)


def by_arbor(table: Table, runs: int, seed: int, knowledge: Path | None = None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(Path(folder), table.files(runs))
        if knowledge:
            repo.environment["ARBOR_HOME"] = str(knowledge)
        result = repo.arbor("run", "--seed", str(seed))
    if result["runs"] > runs:
        raise RuntimeError(f"Arbor made {result['runs']} runs")
    return table.excess(result["knobs"] if result["proven"] else {})


def by_optuna(name: str, table: Table, budgets: list[int], seed: int) -> list[float]:
    """It knows the order of each knob's values, and returns its best trial within each budget."""
    import optuna
    from tuning_peers import sampler_named

    noise = random.Random(seed)
    seen: list[tuple[float, Row]] = []

    def objective(trial: Any) -> float:
        row = tuple(values[trial.suggest_int(knob, 0, len(values) - 1)] for knob, values in table.knobs.items())
        trial.set_user_attr("excess", [-1 if row in table.costs else 1])
        if row not in table.costs:
            return seen[0][0]
        seen.append((math.log(table.costs[row]) + noise.gauss(0, NOISE), row))
        return seen[-1][0]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=sampler_named(name, seed))
    study.enqueue_trial({k: values.index(v) for (k, values), v in zip(table.knobs.items(), table.start, strict=True)})
    results = []
    for runs in budgets:
        study.optimize(objective, n_trials=runs - len(study.trials))
        results.append(table.excess(dict(zip(table.knobs, min(seen)[1], strict=True))))
    return results


def excesses_of(job: tuple[str, Path, list[int], int]) -> list[float]:
    tuner, path, budgets, seed = job
    if tuner == "arbor":
        return [by_arbor(table_at(path), runs, seed) for runs in budgets]
    return by_optuna(tuner, table_at(path), budgets, seed)


def row_of(logs: list[float], seeds: int) -> str:
    tables = [logs[i : i + seeds] for i in range(0, len(logs), seeds)]
    error = math.sqrt(sum(map(statistics.variance, tables)) / seeds) / len(tables)
    means = [*map(statistics.mean, tables), statistics.mean(logs)]
    return "".join(f"{math.expm1(mean):>11.1%}" for mean in means) + f" ± {error:.1%}"


def main() -> None:
    if len(sys.argv) < 2:
        return print(__doc__)
    paths = sorted(Path(sys.argv[1]).glob("*.csv.gz"))
    budgets = sorted(map(int, sys.argv[2].split(","))) if sys.argv[2:] else [30, 100]
    seeds = int(sys.argv[3]) if sys.argv[3:] else 10
    tuners = sys.argv[4:] or ["arbor", *PEERS]
    if tuners != ["arbor"] and not os.environ.get("HAS_OPTUNA"):
        subprocess.run([ROOT / "scripts/setup-torch"], check=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "-q", "optuna==5.1.0", "scipy==1.18.1", "greenlet"], check=True)
        os.execve(
            PYTHON, [str(PYTHON), "-W", "ignore", *sys.argv], {**os.environ, "HAS_OPTUNA": "1", "OMP_NUM_THREADS": "1"}
        )
    print(f"{'':<17}" + "".join(f"{path.name.split('.')[0][:10]:>11}" for path in paths) + "  geometric mean")
    with ProcessPoolExecutor() as pool:
        for tuner in tuners:
            results = list(pool.map(excesses_of, [(tuner, p, budgets, seed) for p in paths for seed in range(seeds)]))
            for i, runs in enumerate(budgets):
                print(f"{tuner:<13}{runs:>4}" + row_of([math.log1p(one[i]) for one in results], seeds), flush=True)


if __name__ == "__main__":
    main()
