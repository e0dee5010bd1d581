"""Where a call's arrays and their guard zones lie in an arena."""

from __future__ import annotations

import copy
import enum
import math
import mmap
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..expression import Shape
from ..memory import round_up
from .signature import RESULT, Parameter, Signature

_GUARD = 512  # also the alignment, which satisfies OpenCL's rule for sub-buffers on every common device


class Placement(enum.Enum):
    ALIGNED = enum.auto()
    UNALIGNED = enum.auto()  # aligned to the element and to nothing wider
    FENCED = enum.auto()  # followed at once by a page that cannot be read


@dataclass(frozen=True)
class Buffer:
    """One array. Its guard zones are the bytes from `before` to `start`, and from `end` to `after`."""

    array: Parameter
    dimensions: list[int]
    before: int
    start: int
    end: int
    after: int

    @property
    def count(self) -> int:
        return (self.end - self.start) // self.array.element.size

    def moved(self, by: int) -> Buffer:
        return replace(self, before=self.before + by, start=self.start + by, end=self.end + by, after=self.after + by)

    def element_name(self, index: int) -> str:
        if self.array.name == RESULT:
            return RESULT
        subscripts = ""
        for dimension in reversed(self.dimensions):
            index, subscript = divmod(index, dimension)
            subscripts = f"[{subscript}]{subscripts}"
        return self.array.name + subscripts


class Layout:
    """A batch of `calls` calls, `stride` bytes apart. Each has arrays of its own, so none can be skipped unseen."""

    def __init__(
        self, signature: Signature, shape: Shape, placement: Placement = Placement.ALIGNED, calls: int = 1
    ) -> None:
        self.shape = shape
        self.placement = placement
        self.calls = calls
        self.first_call: dict[str, Buffer] = {}
        self.stride = 0
        for array in signature.arrays:
            buffer = _place(array, array.dimensions(shape), self.stride, placement)
            self.first_call[array.name] = buffer
            self.stride = buffer.after
        self.size = self.stride * calls
        self.buffers = list(self._every_call())

    def repeated(self, calls: int) -> Layout:
        """A single call, made `calls` times on the same arrays. Only a trusted kernel may be timed so."""
        repeats = copy.copy(self)
        repeats.calls, repeats.stride = calls, 0
        return repeats

    def _every_call(self) -> Iterator[Buffer]:
        for call in range(self.calls):
            for buffer in self.first_call.values():
                yield buffer.moved(call * self.stride)


def _place(array: Parameter, dimensions: list[int], before: int, placement: Placement) -> Buffer:
    size = math.prod(dimensions) * array.element.size
    if placement is Placement.FENCED:
        end = round_up(before + _GUARD + size, mmap.PAGESIZE)
        return Buffer(array, dimensions, before, end - size, end, end + mmap.PAGESIZE)
    start = before + _GUARD + (array.element.size if placement is Placement.UNALIGNED else 0)
    return Buffer(array, dimensions, before, start, start + size, round_up(start + size + _GUARD, _GUARD))
