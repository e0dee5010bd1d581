"""What one campaign's lessons are worth to the next: on a related task, and where they mislead.

scripts/bench transfer [SEEDS [TASK RELATED UNRELATED]]. The three are tables as in tables.py, with as many knobs each.
Without them, the tasks are synthetic.
"""

import math
import random
import statistics
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from tables import Table, by_arbor

from harness import Repo

KNOBS = "ABCDEFGH"
LEVELS = 7
RUNS = 300
NOISE = 0.03


@dataclass(frozen=True)
class Task:
    """Eight knobs of unequal weight, two of which interact. It crashes where H is 5 or more."""

    optimum: tuple[float, ...]
    weights: tuple[float, ...]
    noise: float = 0

    @staticmethod
    def draw(seed: int, noise: float) -> "Task":
        chance = random.Random(seed)
        optimum = (*(chance.choice([0, 1, 5, 6]) for _ in KNOBS[:-1]), 4)
        return Task(optimum, tuple(chance.uniform(0.002, 0.02) for _ in KNOBS), noise)

    def shifted(self, seed: int) -> "Task":
        """Another model or machine: three optima move by a step, and every weight by up to a half."""
        chance = random.Random(-seed)
        moved = chance.sample(range(len(KNOBS) - 1), 3)
        steps = [1 if best == 0 else -1 if best == LEVELS - 1 else chance.choice([-1, 1]) for best in self.optimum]
        optimum = tuple(best + (steps[i] if i in moved else 0) for i, best in enumerate(self.optimum))
        return Task(optimum, tuple(weight * chance.uniform(0.5, 1.5) for weight in self.weights), self.noise)

    def mirrored(self) -> "Task":
        return replace(self, optimum=(*(LEVELS - 1 - best for best in self.optimum[:-1]), 0))

    def loss(self) -> str:
        """As an expression that both awk and Python read."""
        terms = [
            f"{w:.5f} * ({k} - {o}) * ({k} - {o})" for k, o, w in zip(KNOBS, self.optimum, self.weights, strict=True)
        ]
        cross = math.sqrt(self.weights[0] * self.weights[1])
        return " + ".join([*terms, f"{cross:.5f} * (A - {self.optimum[0]}) * (B - {self.optimum[1]})"])

    def gain(self, knobs: Mapping[str, int]) -> float:
        return math.expm1(eval(self.loss(), dict.fromkeys(KNOBS, 3)) - eval(self.loss(), dict(knobs)))

    def files(self, runs: int) -> dict[str, str]:
        variables = " ".join(f"-v {knob}=${knob}" for knob in KNOBS)
        noise = f"{self.noise} * sqrt(-2 * log(1 - rand())) * cos(6.2832 * rand())"
        knobs = "".join(f"{knob} = {{ values = {list(range(LEVELS))}, default = 3 }}\n" for knob in KNOBS)
        return {
            "arbor.toml": "[target]\nbench = './bench.sh'\n[objective]\nmetric = 'score'\ngoal = 'max'\n"
            f"[budget]\nruns = {runs}\n[knobs]\n{knobs}",
            "bench.sh": "if [ $H -ge 5 ]; then echo 'cannot allocate memory' >&2; exit 1; fi\n"
            f"awk {variables} -v seed=$(od -An -N3 -tu4 /dev/urandom | tr -d ' ') "
            f"""'BEGIN {{ srand(seed); print "score:", 1000 * exp({noise} - ({self.loss()})) }}'\n""",
        }


def tune(task: Task | Table, runs: int, seed: int, knowledge: Path) -> float:
    """The true gain of what a campaign returns."""
    if isinstance(task, Table):
        return (1 + task.excess({})) / (1 + by_arbor(task, runs, seed, knowledge)) - 1
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(Path(folder), task.files(runs))
        repo.environment["ARBOR_HOME"] = str(knowledge)
        return task.gain(repo.arbor("run", "--seed", str(seed))["knobs"])


def gains(seed: int) -> list[float]:
    """Of a long cold campaign, and of short ones: cold, after the related task, and after the unrelated one."""
    first = Task.draw(seed, NOISE)
    tasks: list[Task | Table] = [Table(Path(path)) for path in sys.argv[2:]]
    task, related, unrelated = tasks or (first.shifted(seed), first, first.shifted(seed).mirrored())
    results = []
    for runs, earlier in (RUNS, None), (RUNS // 5, None), (RUNS // 5, related), (RUNS // 5, unrelated):
        with tempfile.TemporaryDirectory() as knowledge:
            if earlier:
                tune(earlier, RUNS, seed, Path(knowledge))
            results.append(tune(task, runs, seed, Path(knowledge)))
    return results


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(gains, range(1, 1 + (int(sys.argv[1]) if sys.argv[1:] else 10))))
    for i, name in enumerate(["cold", "after the related task", "after the unrelated task"], 1):
        shares = [row[i] / row[0] for row in rows]
        error = statistics.stdev(shares) / math.sqrt(len(shares))
        print(f"{RUNS // 5} runs, {name}: {statistics.mean(shares):.1%} ± {error:.1%} of the gain of {RUNS} cold runs")
