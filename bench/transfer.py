"""What one campaign's lessons are worth to the next: on a related task, and where they mislead."""

import math
import random
import statistics
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness import Repo

KNOBS = "ABCDEFGH"
LEVELS = 7
RUNS = 300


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


@dataclass
class Campaign:
    home: Path
    gain: float  # the true one, of what it returned
    crashes: int
    keeps: list[tuple[int, float]]  # the runs so far, and the true gain, at each

    def runs_to(self, gain: float) -> int:
        return next((runs for runs, reached in self.keeps if reached >= gain), RUNS)


def campaign(task: Task, runs: int, seed: int, folder: Path, after: Campaign | None = None) -> Campaign:
    repo = Repo(Path(tempfile.mkdtemp(dir=folder)), task.files(runs))
    if after:
        repo.environment["ARBOR_HOME"] = str(after.home)
    result = repo.arbor("run", "--seed", str(seed))
    nodes = repo.nodes()
    keeps = [
        (sum(node["runs"] for node in nodes[: i + 1]), task.gain(repo.arbor("show", str(i))["knobs"]))
        for i, kept in enumerate(nodes)
        if kept["outcome"] == "kept"
    ]
    crashes = sum(node["outcome"] == "crashed" for node in nodes)
    return Campaign(Path(repo.environment["ARBOR_HOME"]), task.gain(result["knobs"]), crashes, keeps)


def measure(noise: float, seeds: int, folder: Path) -> None:
    cold, warm, misled = [], [], []
    for seed in range(1, seeds + 1):
        first = Task.draw(seed, noise)
        task = first.shifted(seed)
        cold.append(campaign(task, RUNS, seed, folder))
        warm.append(campaign(task, RUNS // 5, seed, folder, campaign(first, RUNS, seed, folder)))
        misled.append(campaign(task, RUNS, seed, folder, campaign(task.mirrored(), RUNS, seed, folder)))
    shares = [second.gain / alone.gain for second, alone in zip(warm, cold, strict=True)]
    goals = [0.95 * alone.gain for alone in cold]
    cold_runs, misled_runs = (statistics.mean(map(Campaign.runs_to, side, goals)) for side in (cold, misled))
    print(
        f"noise {noise:.0%}: with lessons, {RUNS // 5} runs reach {statistics.mean(shares):.1%} of a cold start's "
        f"gain at {RUNS} (least {min(shares):.1%}), with {sum(c.crashes for c in warm)} crashes against "
        f"{sum(c.crashes for c in cold)}. Runs to 95% of that gain: {cold_runs:.0f} cold, {misled_runs:.0f} misled "
        f"({misled_runs / cold_runs - 1:+.0%})",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for level in (0, 0.03):
            measure(level, int(sys.argv[1]) if sys.argv[1:] else 10, Path(scratch))
