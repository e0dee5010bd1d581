"""Made-up programs whose best settings are known.

A landscape is a sum of independent parts, each with a few knobs, and its run time is the exponential of that sum. Every
formula is text that both awk and Python read, so Arbor's benchmark and the other tuners' objective are one function.
"""

import itertools
import json
import math
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

Value = float | str
Setting = Mapping[str, Value]

POWERS = (1, 2, 4, 8, 16, 32, 64, 128)
WORDS = ("a", "b", "c", "d")
SWITCH = ("off", "on")
LOW, HIGH = 1.0, 1000.0
MOST_MEMORY = 100


@dataclass(frozen=True)
class Knob:
    name: str
    values: tuple[Value, ...]  # empty for a range from LOW to HIGH, on a log scale
    default: Value

    @property
    def place(self) -> str:
        """From 0 to 1, for a knob of numbers."""
        return f"(log({self.name}) / {math.log(POWERS[-1] if self.values else HIGH):.12f})"

    @property
    def is_ordered(self) -> bool:
        return bool(self.values) and not isinstance(self.values[0], str)

    def toml(self) -> str:
        kind = f"values = {json.dumps(self.values)}" if self.values else f"range = [{LOW}, {HIGH}], log = true"
        return f"{self.name} = {{ {kind}, default = {json.dumps(self.default)} }}\n"


@dataclass(frozen=True)
class Part:
    """With a range among its knobs, its least loss is 0."""

    knobs: tuple[Knob, ...]
    loss: str
    crashes: str = "0"
    memory: str = "0"

    def least_loss(self) -> float:
        if not all(knob.values for knob in self.knobs):
            return 0
        names = [knob.name for knob in self.knobs]
        grid = [dict(zip(names, values, strict=True)) for values in itertools.product(*(k.values for k in self.knobs))]
        usable = [
            one for one in grid if not worked_out(self.crashes, one) and worked_out(self.memory, one) <= MOST_MEMORY
        ]
        return min(worked_out(self.loss, one) for one in usable)


def worked_out(formula: str, setting: Setting) -> float:
    return float(eval(formula, {"log": math.log, "sqrt": math.sqrt}, dict(setting)))


class Parts:
    """Draws parts of each kind."""

    def __init__(self, seed: str) -> None:
        self.chance = random.Random(seed)
        self.names: Iterator[str] = (f"K{number}" for number in itertools.count())

    def between(self, low: float, high: float) -> float:
        return round(self.chance.uniform(low, high), 4)

    def steps(self, defaults: tuple[int, ...] = POWERS[1:-1]) -> Knob:
        return Knob(next(self.names), POWERS, self.chance.choice(defaults))

    def span(self) -> Knob:
        return Knob(next(self.names), (), float(self.chance.choice([4, 10, 30, 100, 300])))

    def words(self, values: tuple[str, ...]) -> Knob:
        return Knob(next(self.names), values, values[0])

    def bowl(self) -> Part:
        knob = self.span()
        return Part((knob,), f"{self.between(0.2, 0.9)} * ({knob.place} - {self.between(0.05, 0.95)}) ** 2")

    def cliff(self) -> Part:
        """Larger is better, until it no longer fits a cache."""
        knob, edge = self.steps(), self.chance.choice(POWERS[1:-1])
        return Part(
            (knob,),
            f"{self.between(0.1, 0.3)} * (1 - {knob.place}) + {self.between(0.15, 0.3)} * ({knob.name} > {edge})",
        )

    def choice(self) -> Part:
        knob = self.words(WORDS)
        return Part((knob,), " + ".join(f'{self.between(0, 0.18)} * ({knob.name} == "{word}")' for word in WORDS))

    def flag(self) -> Part:
        knob = self.words(SWITCH)
        return Part((knob,), f'{self.between(-0.07, 0.07)} * ({knob.name} == "on")')

    def idle(self) -> Part:
        return Part((self.steps(),), "0")

    def ridge(self) -> Part:
        """Two knobs that must move together."""
        first, second = self.span(), self.span()
        a, b = (f"({knob.place} - {self.between(0.1, 0.9)})" for knob in (first, second))
        return Part(
            (first, second), f"{self.between(0.5, 1)} * ({a} - {b}) ** 2 + {self.between(0.1, 0.25)} * ({a} + {b}) ** 2"
        )

    def valley(self) -> Part:
        """Each of two changes loses alone, and together they gain."""
        first, second = self.words(SWITCH), self.words(WORDS)
        a, b = f'({first.name} == "on")', f'({second.name} == "{self.chance.choice(WORDS[1:])}")'
        loss = self.between(0.04, 0.1)
        return Part((first, second), f"{loss} * ({a} + {b}) - {2 * loss + self.between(0.1, 0.25):.4f} * {a} * {b}")

    def modes(self) -> Part:
        """Each algorithm has a best size of its own."""
        mode, size = self.words(WORDS), self.steps()
        bowls = (
            f'({mode.name} == "{word}") * ({self.between(0, 0.2)} + 0.6 * ({size.place} - {self.between(0, 1)}) ** 2)'
            for word in WORDS
        )
        return Part((mode, size), " + ".join(bowls))

    def limited(self) -> Part:
        """More of both is faster, and takes memory that is limited."""
        a, b = self.steps((2, 4)), self.steps((2, 4))
        loss = " + ".join(f"{self.between(0.3, 0.7)} * (1 - {knob.place}) ** 2" for knob in (a, b))
        return Part((a, b), loss, memory=f"{a.name} * {b.name} * {self.between(0.15, 0.7)}")

    def brittle(self) -> Part:
        """The best setting is next to those that crash."""
        size, mode = self.steps((2, 4)), self.words(SWITCH)
        loss = f'{self.between(0.2, 0.4)} * (1 - {size.place}) - {self.between(0.08, 0.15)} * ({mode.name} == "on")'
        return Part(
            (size, mode), loss, crashes=f'({size.name} * (1 + ({mode.name} == "on")) > {self.chance.choice([32, 64])})'
        )


@dataclass(frozen=True)
class Landscape:
    parts: tuple[Part, ...]
    noise: float  # the deviation of the log of one run

    @property
    def knobs(self) -> list[Knob]:
        return [knob for part in self.parts for knob in part.knobs]

    @property
    def defaults(self) -> Setting:
        return {knob.name: knob.default for knob in self.knobs}

    def formula(self, name: str) -> str:
        return " + ".join(f"({getattr(part, name)})" for part in self.parts)

    def at(self, name: str, setting: Setting) -> float:
        return worked_out(self.formula(name), setting)

    def advantage(self, setting: Setting) -> float:
        """The log of the true speed-up; 0 for a setting that cannot be used."""
        if self.at("crashes", setting) or self.at("memory", setting) > MOST_MEMORY:
            return 0
        return self.at("loss", self.defaults) - self.at("loss", setting)

    def best_advantage(self) -> float:
        return self.at("loss", self.defaults) - sum(part.least_loss() for part in self.parts)

    def files(self, runs: int) -> dict[str, str]:
        """A repository for Arbor. The noise is drawn anew in each run, whatever the seed."""
        variables = " ".join(f"-v {knob.name}=${knob.name}" for knob in self.knobs)
        noise = f"{self.noise} * sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand())"
        program = (
            f"BEGIN {{ if ({self.formula('crashes')}) exit 1; srand(seed); "
            f'print "cost:", 100 * exp({self.formula("loss")} + {noise}); print "memory:", {self.formula("memory")} }}'
        )
        return {
            "arbor.toml": "[target]\nbench = './bench.sh'\n[objective]\nmetric = 'cost'\ngoal = 'min'\n"
            f"limits = ['memory <= {MOST_MEMORY}']\n[budget]\nruns = {runs}\n[knobs]\n"
            + "".join(knob.toml() for knob in self.knobs),
            "bench.sh": f"exec awk {variables} -v seed=$(od -An -N3 -tu4 /dev/urandom | tr -d ' ') "
            f"'{program.replace('**', '^')}'\n",
        }


P = Parts
FAMILIES: dict[str, tuple[float, list[Callable[[Parts], Part]]]] = {
    "smooth": (0.02, [P.bowl, P.bowl, P.bowl, P.ridge, P.cliff, P.cliff, P.choice]),
    "server": (0.05, [P.limited, P.brittle, P.modes, P.cliff, P.bowl, P.choice, P.idle]),
    "compiler": (0.03, [P.valley, P.valley, *[P.flag] * 10, P.choice, P.choice, P.cliff, P.cliff, P.brittle]),
    "ridges": (0.10, [P.ridge, P.ridge, P.ridge, P.ridge, P.bowl, P.bowl, P.limited]),
    "stormy": (
        0.15,
        [P.limited, P.brittle, P.valley, P.modes, P.ridge, P.bowl, P.cliff, P.choice, P.flag, P.idle, P.idle],
    ),
}


def draw(family: str, seed: int) -> Landscape:
    noise, kinds = FAMILIES[family]
    parts = Parts(f"{family} {seed}")
    return Landscape(tuple(kind(parts) for kind in kinds), noise)
