"""Decides whether the bytes that a kernel left behind are right."""

from __future__ import annotations

import ctypes
import math
import random
import struct

from ..errors import KernelError, PlanError
from ..memory import Arena
from .buffers import Buffers, Trial
from .layout import Buffer
from .problem import Problem, describe
from .runner import Runner

_NUDGED_RUNS = 4


class Judge:
    """Runs the reference only once the kernel has answered, so the right answer exists nowhere while it works."""

    def __init__(self, problem: Problem, buffers: Buffers, reference: Runner) -> None:
        self._problem = problem
        self._buffers = buffers
        self._reference = reference
        self._expected = reference.arena

    def test_reference(self, trial: Trial) -> None:
        """Raises PlanError where the reference does not behave as the plan says. Call it before any kernel runs."""
        at = describe(trial.layout.shape)
        untouched = Arena(trial.layout.size)
        self._buffers.fill(untouched, trial)
        try:
            self._set_up(trial)
            self._reference.run()
            self._require_bounds(trial, untouched, self._expected, "reference")
        except KernelError as failure:
            remedy = "correct the extents, or state what it assumes in multiples and inputs"
            raise PlanError("signature", f"at {at}, {failure}; {remedy}") from None
        for buffer in trial.layout.buffers:
            if not buffer.array.const and math.isnan(self._buffers.scale(self._expected, buffer)):
                remedy = "list it here if it is read as well as written, or give the inputs a range"
                raise PlanError("updates", f"the reference leaves no finite value in {buffer.array.name}: {remedy}")

    def verify(self, trial: Trial, got: Arena) -> None:
        """Raises KernelError, which names the element at fault."""
        self._set_up(trial)
        self._require_bounds(trial, self._expected, got, "kernel")
        self._reference.run()
        for buffer in trial.layout.buffers:
            if not buffer.array.const and self._buffers.worst_mismatch(self._expected, got, buffer) is not None:
                self._allow_for_conditioning(trial, got)
                return

    def _set_up(self, trial: Trial) -> None:
        self._reference.prepare(trial.layout)
        self._buffers.fill(self._expected, trial)

    def _require_bounds(self, trial: Trial, untouched: Arena, got: Arena, role: str) -> None:
        for buffer in trial.layout.buffers:
            array = buffer.array
            for start, end in ((buffer.end, buffer.after), (buffer.before, buffer.start)):
                if (offset := self._buffers.first_change(untouched, got, start, end)) is not None:
                    index = (offset - buffer.start) // array.element.size
                    where = f"at flat index {index}, where there are {buffer.count} elements"
                    raise KernelError(f"the {role} wrote outside {array.name}, {where}")
            if array.const and (offset := self._buffers.first_change(untouched, got, buffer.start, buffer.end)):
                name = buffer.element_name((offset - buffer.start) // array.element.size)
                raise KernelError(f"the {role} changed its input {name}")

    def _allow_for_conditioning(self, trial: Trial, got: Arena) -> None:
        """Where a sum cancels, any reordering moves the result a long way; so does a nudge to the reference's inputs.

        Each element is therefore also allowed a multiple of its own drift under such nudges.
        """
        layout = trial.layout
        expected = Arena(layout.size)
        expected.copy_from(self._expected, layout.size)
        outputs = [(buffer, (ctypes.c_double * buffer.count)()) for buffer in layout.buffers if not buffer.array.const]
        chance = random.Random(trial.seed + 1)
        for _ in range(_NUDGED_RUNS):
            self._buffers.fill(self._expected, trial)
            self._buffers.nudge(self._expected, layout, chance)
            self._reference.run()
            for buffer, drift in outputs:
                self._buffers.record_drift(expected, self._expected, buffer, drift)
        for buffer, drift in outputs:
            if (index := self._buffers.worst_mismatch(expected, got, buffer, drift)) is not None:
                raise KernelError(self._describe_mismatch(expected, got, buffer, index))

    def _describe_mismatch(self, expected: Arena, got: Arena, buffer: Buffer, index: int) -> str:
        want, have = _show(expected, buffer, index), _show(got, buffer, index)
        message = f"{buffer.element_name(index)}: expected {want}, got {have}"
        if tolerance := self._problem.tolerance(buffer.array.element):
            message += f" (tolerance {tolerance:g}, at a scale of {self._buffers.scale(expected, buffer):.3g})"
        return message


def _show(arena: Arena, buffer: Buffer, index: int) -> str:
    element = buffer.array.element
    start = buffer.start + index * element.size
    raw = arena.bytes[start : start + element.size]
    (value,) = struct.unpack(element.code, raw)
    if not element.is_float:
        return f"{value} (perhaps never written)" if raw == element.poison else str(value)
    if raw == element.poison:
        return "nothing written"
    if math.isnan(value) and b"\xa5\xa5" in raw:  # arithmetic keeps a NaN's payload
        return "nan (from reading an output before writing it, or from reading outside an array)"
    return f"{value:.9g}" if element.code == "f" else repr(value)
