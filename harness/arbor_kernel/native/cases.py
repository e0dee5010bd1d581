"""The cases that `check` tries: the given shapes, and awkward sizes, addresses and values that depend on the seed."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..expression import Shape
from ..memory import round_up
from ..plan import Language
from .buffers import Trial, Values
from .layout import Layout, Placement
from .problem import Problem

_PRIMES = (5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71, 97, 101, 127, 131)
_ATTEMPTS = 200
_VALUE_CASES = {
    Values.LARGE: "large inputs",
    Values.SMALL: "small inputs",
    Values.POSITIVE: "positive inputs",
    Values.DENORMAL: "denormal inputs",
    Values.NAN: "a NaN in one input",
    Values.INFINITY: "an infinity in one input",
}


class Case(NamedTuple):
    label: str
    trial: Trial


class CaseMaker:
    def __init__(self, problem: Problem, language: Language, seed: int) -> None:
        self._problem = problem
        self._language = language
        self._chance = random.Random(seed)
        self._sizes = problem.signature.sizes
        self._by_size = sorted(problem.shapes, key=problem.traffic)
        self._largest = {name: int(max(shape[name] for shape in problem.shapes)) for name in self._sizes}
        # A size that is below another in every given shape may have to be: the k of a top-k, say.
        self._orders = [
            (low, high)
            for low, high in itertools.permutations(self._sizes, 2)
            if all(shape[low] < shape[high] for shape in problem.shapes)
        ]

    def cases(self) -> list[Case]:
        """Cheap cases come first, so that a wrong kernel fails soon and on a shape that is easy to reason about."""
        return [*self._odd_sizes(), *self._odd_values(), *self._odd_addresses(), *self._full_sizes()]

    def _odd_sizes(self) -> Iterator[Case]:
        repeated = self._shape(self._prime)
        yield self._case("prime sizes", repeated)
        yield self._case("the same buffers with new contents", repeated)
        yield self._case("the least sizes", self._shape(lambda _: 1))
        for _ in range(3):
            yield self._case("tiny sizes", self._shape(lambda _: self._chance.randint(1, 4)))
            yield self._case("small sizes", self._shape(lambda _: self._chance.randint(2, 72)))
            yield self._case("round sizes", self._shape(lambda _: self._chance.choice((8, 16, 24, 32, 48, 64))))
        for name in self._sizes:
            yield self._case(f"a long {name}", self._shape_with_long(name))

    def _odd_values(self) -> Iterator[Case]:
        for values, label in _VALUE_CASES.items():
            for _ in range(4 if values in (Values.NAN, Values.INFINITY) else 1):  # these pick one input each time
                yield self._case(label, self._shape(self._prime), values=values)

    def _odd_addresses(self) -> Iterator[Case]:
        if self._language is not Language.OPENCL:  # whose buffers are always aligned
            for shape in (self._shape(self._prime), self._by_size[0]):
                yield self._case("unaligned pointers", shape, Placement.UNALIGNED)
        if self._language.on_host:
            for _ in range(2):
                yield self._case("arrays that end at an unreadable page", self._shape(self._prime), Placement.FENCED)

    def _full_sizes(self) -> Iterator[Case]:
        for shape in self._by_size:
            yield self._case("a given shape", shape)
        # A kernel may have a path of its own for such shapes.
        yield self._case(_VALUE_CASES[Values.NAN], self._by_size[0], values=Values.NAN)
        yield self._case(_VALUE_CASES[Values.LARGE], self._by_size[0], values=Values.LARGE)
        largest = self._by_size[-1]
        yield self._case("just below a given shape", self._shape(lambda name: self._just_below(int(largest[name]))))

    def _case(
        self, label: str, shape: Shape, placement: Placement = Placement.ALIGNED, values: Values = Values.ORDINARY
    ) -> Case:
        layout = Layout(self._problem.signature, shape, placement)
        return Case(label, Trial(layout, self._chance.getrandbits(64), values))

    def _prime(self, name: str) -> int:
        return self._chance.choice([prime for prime in _PRIMES if prime <= self._largest[name]] or [1, 2, 3])

    def _just_below(self, size: int) -> int:
        return size - self._chance.randint(1, max(1, min(15, size // 2)))

    def _shape_with_long(self, long: str) -> Shape:
        return self._shape(lambda name: self._just_below(self._largest[name]) if name == long else self._prime(name))

    def _shape(self, draw: Callable[[str], int]) -> Shape:
        """A valid shape with sizes near those drawn, none above its largest given value; failing that, a given one."""
        for _ in range(_ATTEMPTS):
            shape = dict(self._chance.choice(self._problem.shapes))
            for name in self._sizes:
                size = round_up(max(1, draw(name)), self._problem.multiples.get(name, 1))
                shape[name] = min(size, self._largest[name])
            if all(shape[low] <= shape[high] for low, high in self._orders) and not self._problem.fault_in(shape):
                return shape
        return self._by_size[0]
