"""`check` and `bench` for a Python kernel. Its shapes are fixed by get_inputs, so only the values vary."""

from __future__ import annotations

import math
import random
import secrets
from collections.abc import Callable

import torch

from ..errors import KernelError, blaming
from ..memory import Arena
from ..plan import Plan
from ..timing import sampling
from ..worker import Worker
from .judge import Judge
from .runner import Runner

_SCALE = 128  # enough to overflow an exponential, and little enough for half precision


def _with_one(special: float) -> Callable[[torch.Tensor], torch.Tensor]:
    def plant(tensor: torch.Tensor) -> torch.Tensor:
        planted = tensor.clone(memory_format=torch.contiguous_format)
        planted.view(-1)[torch.randint(tensor.numel(), ())] = special
        return planted

    return plant


# Many problems draw only from [0, 1), where ReLU is the identity and softmax needs no shift.
_VARIATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "inputs of both signs": lambda tensor: torch.where(torch.rand(tensor.shape) < 0.5, tensor, -tensor),
    "large inputs": lambda tensor: tensor * _SCALE,
    "small inputs": lambda tensor: tensor / _SCALE,
    "a NaN in each input": _with_one(math.nan),
    "an infinity in each input": _with_one(math.inf),
}


def check(plan: Plan, worker: Worker, arena: Arena, seed: int) -> None:
    chance = random.Random(seed)
    weights_seed = chance.getrandbits(62)
    judge = Judge(plan, weights_seed)
    kernel = Runner(plan, worker, arena, weights_seed)
    for label in ("ordinary inputs", "the same buffers with new contents", *_VARIATIONS):
        inputs, call_seed = judge.inputs(chance.getrandbits(62)), chance.getrandbits(62)
        if vary := _VARIATIONS.get(label):
            inputs = [vary(value) if _holds_floats(value) else value for value in inputs]
        try:
            expected = judge.expect(inputs, call_seed)
        except KernelError:
            if vary:  # such inputs are outside the model's domain
                continue
            raise
        with blaming(f"{judge.case_name}, {label}"):
            kernel.run(inputs, call_seed)
            judge.verify(inputs, call_seed, expected, kernel.outcome())


def bench(plan: Plan, worker: Worker, arena: Arena) -> dict[str, float]:
    """As native/bench.py explains, inputs are fresh for each call, and the call that is reported is verified."""
    weights_seed, call_seed = secrets.randbits(62), secrets.randbits(62)
    judge = Judge(plan, weights_seed)
    kernel = Runner(plan, worker, arena, weights_seed)
    with blaming(f"{judge.case_name}, a timed call"):
        kernel.run(judge.example_inputs, call_seed)  # the first call may compile, or tune itself
        worker.spread_threads()
        fastest = math.inf
        for _ in sampling():
            inputs = judge.inputs(secrets.randbits(62))
            seconds = kernel.run(inputs, call_seed)
            if seconds < fastest:
                fastest, fastest_inputs, outcome = seconds, inputs, kernel.outcome()
        judge.verify(fastest_inputs, call_seed, judge.expect(fastest_inputs, call_seed), outcome)
    return {judge.case_name: fastest}


def _holds_floats(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point() and value.numel() > 0
