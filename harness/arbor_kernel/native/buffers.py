"""Fills and compares the arrays in an arena. The loops themselves are in c/buffers.c."""

from __future__ import annotations

import ctypes
import enum
import math
import random
import struct
from ctypes import c_char, c_char_p, c_double, c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import NamedTuple

from ..memory import Arena, sealed_copy
from .layout import Buffer, Layout
from .problem import Problem

_PROTOTYPES: dict[str, tuple[type | None, list[type]]] = {  # after the address and the count, which all take
    "fill_pattern": (None, [c_int64, c_char_p]),
    "fill_floats": (None, [c_char, c_uint64, c_double, c_double]),
    "fill_integers": (None, [c_int64, c_uint64, c_uint64, c_uint64]),
    "nudge_floats": (None, [c_char, c_uint64]),
    "first_changed_byte": (c_int64, [c_void_p]),
    "mean_magnitude": (c_double, [c_char]),
    "record_drift": (None, [c_char, c_void_p, c_void_p]),
    "worst_mismatch": (c_int64, [c_char, c_void_p, c_char_p, c_double, c_double, c_void_p]),
}
_SCALE = 4096.0


class Values(enum.Enum):
    """What the float inputs hold. An input with a declared range always keeps to it."""

    ORDINARY = enum.auto()
    LARGE = enum.auto()
    SMALL = enum.auto()
    POSITIVE = enum.auto()
    DENORMAL = enum.auto()  # the first input only, so that products with it are not all zero
    NAN = enum.auto()  # one element of one input
    INFINITY = enum.auto()


class Trial(NamedTuple):
    """All that is needed to fill an arena with the same bytes again."""

    layout: Layout
    seed: int
    values: Values = Values.ORDINARY


class Buffers:
    def __init__(self, library: Path, problem: Problem) -> None:
        self._problem = problem
        self._c = ctypes.CDLL(f"/proc/self/fd/{sealed_copy(library)}")
        for name, (result, parameters) in _PROTOTYPES.items():
            function = getattr(self._c, name)
            function.restype, function.argtypes = result, [c_void_p, c_int64, *parameters]

    def fill(self, arena: Arena, trial: Trial) -> None:
        """Writes the inputs, and poisons the outputs and the guard zones."""
        chance = random.Random(trial.seed)
        free: list[Buffer] = []
        for buffer in trial.layout.buffers:
            array = buffer.array
            if not self._problem.is_read(array):
                self._poison(arena, buffer, buffer.before, buffer.after)
                continue
            self._poison(arena, buffer, buffer.before, buffer.start)
            self._poison(arena, buffer, buffer.end, buffer.after)
            low, high = self._problem.value_range(array, trial.layout.shape)
            if array.element.is_float and array.name not in self._problem.ranges:
                low, high = _float_range(trial.values, buffer, first=not free)
                free.append(buffer)
            self._randomise(arena, buffer, chance.getrandbits(64), low, high)
        if free and trial.values in (Values.NAN, Values.INFINITY):
            buffer = chance.choice(free)
            special = math.nan if trial.values is Values.NAN else chance.choice((math.inf, -math.inf))
            element = buffer.array.element
            offset = buffer.start + chance.randrange(buffer.count) * element.size
            struct.pack_into(element.code, arena.bytes, offset, special)

    def nudge(self, arena: Arena, layout: Layout, chance: random.Random) -> None:
        """Moves every float input by a few units in its last place."""
        for buffer in layout.buffers:
            if buffer.array.element.is_float and self._problem.is_read(buffer.array):
                self._c.nudge_floats(*_elements(arena, buffer), chance.getrandbits(64))

    def first_change(self, one: Arena, other: Arena, start: int, end: int) -> int | None:
        found: int = self._c.first_changed_byte(one.address + start, end - start, other.address + start)
        return None if found < 0 else start + found

    def scale(self, arena: Arena, buffer: Buffer) -> float:
        """The mean magnitude of the finite elements; NaN if there are none."""
        mean: float = self._c.mean_magnitude(*_elements(arena, buffer))
        return max(mean, buffer.array.element.smallest_normal)

    def record_drift(self, expected: Arena, nudged: Arena, buffer: Buffer, drift: ctypes.Array[c_double]) -> None:
        self._c.record_drift(*_elements(expected, buffer), nudged.address + buffer.start, drift)

    def worst_mismatch(
        self, expected: Arena, got: Arena, buffer: Buffer, drift: ctypes.Array[c_double] | None = None
    ) -> int | None:
        element = buffer.array.element
        limits = self._problem.tolerance(element), self.scale(expected, buffer), drift
        index: int = self._c.worst_mismatch(
            *_elements(expected, buffer), got.address + buffer.start, element.poison, *limits
        )
        return None if index < 0 else index

    def _poison(self, arena: Arena, buffer: Buffer, start: int, end: int) -> None:
        element = buffer.array.element
        self._c.fill_pattern(arena.address + start, (end - start) // element.size, element.size, element.poison)

    def _randomise(self, arena: Arena, buffer: Buffer, seed: int, low: float, high: float) -> None:
        element = buffer.array.element
        if element.is_float:
            self._c.fill_floats(*_elements(arena, buffer), seed, low, high)
        else:
            least, span = int(low), int(high) - int(low) + 1
            self._c.fill_integers(arena.address + buffer.start, buffer.count, element.size, seed, least, span)


def _elements(arena: Arena, buffer: Buffer) -> tuple[int, int, bytes]:
    return arena.address + buffer.start, buffer.count, buffer.array.element.code.encode()


def _float_range(values: Values, buffer: Buffer, first: bool) -> tuple[float, float]:
    if values is Values.POSITIVE:
        return 0, 1
    denormal = buffer.array.element.smallest_normal if first else 1
    bound = {Values.LARGE: _SCALE, Values.SMALL: 1 / _SCALE, Values.DENORMAL: denormal}.get(values, 1)
    return -bound, bound
