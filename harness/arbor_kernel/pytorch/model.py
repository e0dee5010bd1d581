"""Loads and calls a model in the same way on both sides of a comparison."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Slot(NamedTuple):
    """Where an input tensor lies in an arena."""

    offset: int
    shape: tuple[int, ...]
    dtype: torch.dtype

    def view(self, arena: torch.Tensor) -> torch.Tensor:
        size = torch.Size(self.shape).numel() * self.dtype.itemsize
        return arena[self.offset : self.offset + size].view(self.dtype).view(self.shape)


def configure(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False  # it is on by default, and no more precise than float16


def load_module(name: str, path: Path) -> ModuleType:
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification and specification.loader
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def make_model(model_class: Any, problem: ModuleType, seed: int) -> Any:
    """Two classes that create their parameters in the same order get the same weights."""
    torch.manual_seed(seed)
    arguments = problem.get_init_inputs()
    torch.manual_seed(seed)
    return model_class(*arguments).to(DEVICE)


def copy_to_device(inputs: Sequence[Any]) -> list[Any]:
    return [value.to(DEVICE, copy=True) if isinstance(value, torch.Tensor) else value for value in inputs]


def output_tensors(result: Any) -> Iterator[torch.Tensor]:
    if isinstance(result, (tuple, list, dict)):
        for part in result.values() if isinstance(result, dict) else result:
            yield from output_tensors(part)
    elif type(result) in (torch.Tensor, torch.nn.Parameter):
        yield result
    elif type(result) in (int, float, bool):
        yield torch.tensor(result)
    elif result is not None:  # a subclass could put its work off until it is read
        raise TypeError(f"forward returned a {type(result).__name__}: return plain tensors")
