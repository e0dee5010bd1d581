"""Calls a Python kernel in a driver process of its own. driver.py is the other end."""

from __future__ import annotations

import json
import pickle
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ..errors import KernelError
from ..memory import Arena, round_up
from ..plan import Plan
from ..timing import handover_seconds, without_handover
from ..worker import Reply, Worker
from .compare import same_bits
from .driver import REQUEST_LIMIT, glimpse
from .model import DEVICE, Slot

_ALIGNMENT = 512


class Outcome(NamedTuple):
    """Copies of what a call left behind, on the processor."""

    outputs: list[torch.Tensor]
    inputs: list[Any]


def _place(inputs: Sequence[Any]) -> list[Any]:
    """The inputs, with a Slot in the arena for each tensor."""
    placed, offset = [], 0
    for value in inputs:
        if isinstance(value, torch.Tensor):
            placed.append(Slot(offset, tuple(value.shape), value.dtype))
            offset = round_up(offset + value.nbytes, _ALIGNMENT)
        else:
            placed.append(value)
    return placed


class Runner:
    def __init__(self, plan: Plan, worker: Worker, arena: Arena, weights_seed: int) -> None:
        """Loads the candidate into the worker."""
        self._worker = worker
        self._arena = torch.frombuffer(arena.bytes, dtype=torch.uint8)
        self._handover = handover_seconds(lambda: self._ask("nothing").seconds)
        self._ask("load", plan.reference, plan.source, weights_seed, plan.threads)

    def run(self, inputs: Sequence[Any], seed: int) -> float:
        """Returns the call's seconds. `seed` is for a model that draws random numbers."""
        self._placed = _place(inputs)
        self._ask("prepare", self._placed, seed)
        for slot, value in zip(self._placed, inputs):
            if isinstance(slot, Slot):
                slot.view(self._arena).copy_(value)
        if DEVICE == "cpu":
            self._results, seconds = self._ask("run", None)
        else:
            seconds = self._run_on_device()
        return without_handover(seconds, self._handover)

    def outcome(self) -> Outcome:
        """Of the last run. It comes from the stopped process's raw memory, so no work can be put off until now."""
        inputs = [slot.view(self._arena).clone() if isinstance(slot, Slot) else slot for slot in self._placed]
        return Outcome(self._read(self._results), inputs)

    def _run_on_device(self) -> float:
        """The copies are not timed, so a random part of the output must be final before they start."""
        start = secrets.randbits(62)
        self._ask("upload")
        glimpsed, seconds = self._ask("run", start)
        early = self._read(glimpsed)
        self._results = self._ask("download").body
        late = [glimpse(output, start) for output in self._read(self._results)[:1]]
        if len(early) != len(late) or not all(map(same_bits, early, late)):
            raise KernelError("the output changed after forward had returned and the device was idle")
        return seconds

    def _ask(self, name: str, *arguments: object) -> Reply:
        request = pickle.dumps((name, arguments))
        if len(request) > REQUEST_LIMIT:
            raise KernelError("the inputs that are not tensors are too large: have get_inputs return tensors")
        reply = self._worker.ask(request)
        if reply.body.startswith(b'"'):
            message = reply.body.decode("unicode_escape", errors="replace")[1:-1]
            raise KernelError(f"the kernel raised {' '.join(message.split())}")
        return reply

    def _read(self, places: bytes) -> list[torch.Tensor]:
        try:
            return [self._read_tensor(*description) for description in json.loads(places)]
        except (AttributeError, MemoryError, OverflowError, RuntimeError, TypeError, ValueError):
            raise KernelError("the kernel's process did not say where its outputs are") from None

    def _read_tensor(self, address: int, shape: list[int], strides: list[int], type_name: str) -> torch.Tensor:
        dtype = getattr(torch, type_name.removeprefix("torch."))
        if 0 in shape:
            return torch.empty(shape, dtype=dtype)
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides))
        memory = bytearray(span * dtype.itemsize)
        self._worker.read_memory(address, memory)
        return torch.frombuffer(memory, dtype=dtype).as_strided(shape, strides)
