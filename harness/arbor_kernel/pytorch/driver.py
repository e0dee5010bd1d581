"""The process in which a Python kernel runs. The candidate can subvert it, so it has no clock and gives no verdict."""

from __future__ import annotations

import json
import mmap
import os
import pickle
import signal
import traceback
from pathlib import Path
from typing import Any

import torch

from .model import DEVICE, Slot, configure, load_module, make_model, output_tensors

GLIMPSE_ELEMENTS = 16
REQUEST_LIMIT = 1 << 15  # a request must fit in a pipe, since its reader is stopped while it is written

# Bound before the candidate can replace it. It waits for every stream.
_synchronize = torch._C._cuda_synchronize if DEVICE == "cuda" else lambda: None


class Driver:
    """Each method is a request, and returns the tensors that the harness is to read from this process's memory."""

    def __init__(self, arena: int) -> None:
        self._arena = torch.frombuffer(mmap.mmap(arena, 0), dtype=torch.uint8)

    def nothing(self) -> list[torch.Tensor]:
        return []

    def load(self, problem_file: Path, source: Path, seed: int, threads: int) -> list[torch.Tensor]:
        configure(threads)
        problem = load_module("problem", problem_file)
        candidate = load_module("candidate", source)
        self._model = make_model(getattr(candidate, "ModelNew", None) or candidate.Model, problem, seed)
        return []

    def prepare(self, inputs: list[Any], seed: int) -> list[torch.Tensor]:
        self._outputs: list[torch.Tensor] = []
        self._shared = self._inputs = [
            value.view(self._arena) if isinstance(value, Slot) else value for value in inputs
        ]
        torch.manual_seed(seed)
        return []

    def upload(self) -> list[torch.Tensor]:
        self._inputs = [value.to(DEVICE) if isinstance(value, torch.Tensor) else value for value in self._shared]
        _synchronize()
        return []

    def run(self, glimpse_start: int | None) -> list[torch.Tensor]:
        self._outputs = list(output_tensors(self._model(*self._inputs)))
        _synchronize()
        if glimpse_start is None:
            return self._outputs
        return [glimpse(output, glimpse_start).to("cpu", copy=True) for output in self._outputs[:1]]

    def download(self) -> list[torch.Tensor]:
        for shared, on_device in zip(self._shared, self._inputs):
            if isinstance(shared, torch.Tensor):
                shared.copy_(on_device)
        return [output.cpu() for output in self._outputs]


def glimpse(output: torch.Tensor, start: int) -> torch.Tensor:
    """A few elements, chosen by any number `start`, without copying the rest."""
    while output.dim() > 1 and output.numel():
        start, row = divmod(start, len(output))
        output = output[row]
    start %= max(1, output.numel())
    return output.reshape(-1)[start : start + GLIMPSE_ELEMENTS]


def serve(arena: int, requests: int, replies: int) -> None:
    driver = Driver(arena)
    os.kill(0, signal.SIGSTOP)
    while request := os.read(requests, REQUEST_LIMIT):
        name, arguments = pickle.loads(request)
        try:
            tensors = [tensor.resolve_conj().resolve_neg() for tensor in getattr(driver, name)(*arguments)]
            reply: object = [(each.data_ptr(), each.shape, each.stride(), str(each.dtype)) for each in tensors]
        except Exception as error:
            reply = _describe(error)
        os.write(replies, json.dumps(reply).encode())
        os.kill(0, signal.SIGSTOP)


def _describe(error: Exception) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_globals.get("__name__") == "candidate"]
    where = f" at line {lines[-1]}" if lines else ""
    return f"{type(error).__name__}{where}: {str(error)[:4000]}"
