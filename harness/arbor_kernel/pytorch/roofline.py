"""The machine's peaks as far as torch reaches them, and the work in one call of the reference."""

from __future__ import annotations

import time
from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode  # type: ignore[import-not-found, unused-ignore]

from ..plan import Plan
from ..results import Bounds
from ..timing import sampling
from .judge import Judge
from .model import DEVICE

_MATRIX_SIZES = {"cpu": (256, 1024), "cuda": (4096,)}
_PROBE_SECONDS = 0.15
_SAMPLE_SECONDS = 0.001


def measure_bounds(plan: Plan) -> dict[str, Bounds]:
    judge = Judge(plan, weights_seed=0)
    with FlopCounterMode(display=False) as counter:
        outcome = judge.expect(judge.example_inputs, seed=0)
    flops = plan.table.get("flops", counter.get_total_flops())
    tensors = [value for value in (*outcome.inputs, *outcome.outputs) if isinstance(value, torch.Tensor)]
    traffic = judge.weight_bytes + sum(tensor.nbytes for tensor in tensors)
    dtype = next((tensor.dtype for tensor in tensors if tensor.is_floating_point()), torch.float32)

    compute = flops / max(_flops_per_second(size, dtype) for size in _MATRIX_SIZES[DEVICE]) if flops else 0
    one = torch.zeros(1, device=DEVICE)
    return {judge.case_name: Bounds(flops, traffic, compute, _memory_seconds(traffic), _seconds(one.neg_))}


def _flops_per_second(size: int, dtype: torch.dtype) -> float:
    left, right, product = torch.rand(3, size, size, device=DEVICE).to(dtype)
    return 2 * size**3 / _seconds(lambda: torch.mm(left, right, out=product))


def _memory_seconds(size: int) -> float:
    data = torch.ones(2, max(1, size // 8), device=DEVICE)
    source, target = data
    return min(_seconds(data.sum), _seconds(lambda: target.copy_(source)))


def _seconds(operation: Callable[[], object]) -> float:
    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            operation()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    batch(1)
    calls = max(1, int(_SAMPLE_SECONDS / batch(1)))
    return min(batch(calls) for _ in sampling(_PROBE_SECONDS))
