"""The reference model, which runs in the harness's own process, and its verdict on a kernel's results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ..errors import KernelError, PlanError
from ..plan import Plan
from .compare import mismatch, nudged, same_bits
from .model import configure, copy_to_device, load_module, make_model, output_tensors
from .runner import Outcome
from .source import problem_key

_NUDGED_RUNS = 4


class Judge:
    """Make it before the kernel starts: the kernel can write to the checkout."""

    def __init__(self, plan: Plan, weights_seed: int) -> None:
        configure(plan.threads)
        self._tolerance = plan.tolerance
        try:
            self._problem = load_module("problem", plan.reference)
            self._model = make_model(self._problem.Model, self._problem, weights_seed)
            self.example_inputs = self.inputs(weights_seed)
        except Exception as error:
            remedy = "correct it, so that Model(*get_init_inputs())(*get_inputs()) runs"
            raise PlanError(problem_key(plan), f"{plan.reference.name} raised {error!r}: {remedy}") from None

    @property
    def case_name(self) -> str:
        shapes = [value.shape for value in self.example_inputs if isinstance(value, torch.Tensor) and value.dim()]
        return "x".join(map(str, shapes[0])) if shapes else "case"

    @property
    def weight_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in (*self._model.parameters(), *self._model.buffers()))

    def inputs(self, seed: int) -> list[Any]:
        torch.manual_seed(seed)
        return [value.cpu() if isinstance(value, torch.Tensor) else value for value in self._problem.get_inputs()]

    def expect(self, inputs: Sequence[Any], seed: int) -> Outcome:
        """Raises KernelError if the reference refuses these inputs."""
        copies = copy_to_device(inputs)
        torch.manual_seed(seed)
        try:
            outputs = [output.to("cpu", copy=True) for output in output_tensors(self._model(*copies))]
        except Exception as error:
            raise KernelError(f"the reference raised {' '.join(repr(error).split())}") from None
        return Outcome(outputs, [value.cpu() if isinstance(value, torch.Tensor) else value for value in copies])

    def verify(self, inputs: Sequence[Any], seed: int, expected: Outcome, got: Outcome) -> None:
        for position, (before, by_reference, after) in enumerate(zip(inputs, expected.inputs, got.inputs)):
            if isinstance(before, torch.Tensor) and same_bits(before, by_reference) and not same_bits(before, after):
                raise KernelError(f"the kernel changed its input {position}")
        if len(got.outputs) != len(expected.outputs):
            raise KernelError(f"expected {len(expected.outputs)} output tensors, got {len(got.outputs)}")
        neighbours: list[Outcome] = []
        for position, (want, have) in enumerate(zip(expected.outputs, got.outputs)):
            if not mismatch(want, have, self._tolerance):
                continue
            neighbours = neighbours or self._neighbours(inputs, seed)
            if fault := mismatch(want, have, self._tolerance, [other.outputs[position] for other in neighbours]):
                raise KernelError(f"output{f' {position} ' if len(got.outputs) > 1 else ''}{fault}")

    def _neighbours(self, inputs: Sequence[Any], seed: int) -> list[Outcome]:
        """Where a sum cancels, any reordering moves the result a long way; so does a nudge to the inputs."""
        neighbours = []
        for run in range(1, 1 + _NUDGED_RUNS):
            torch.manual_seed(seed + run)
            try:
                neighbours.append(self.expect([nudged(value) for value in inputs], seed))
            except KernelError:  # the nudge left the model's domain
                continue
        return neighbours
