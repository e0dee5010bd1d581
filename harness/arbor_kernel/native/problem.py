"""What a native kernel must compute, and on which inputs: the keys of the plan that depend on its signature."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import PlanError
from ..expression import Expression, Shape
from ..plan import Language, Plan, is_count, is_number
from .elements import Element
from .signature import Parameter, Signature, parse_signature

# Float32 sums in another order differ by about 1e-6 of the scale, and half precision by about 1e-3.
_TOLERANCES = {"f": 1e-4, "d": 1e-11}


@dataclass(frozen=True)
class Problem:
    signature: Signature
    shapes: list[Shape]
    updates: list[str]
    multiples: dict[str, int]
    ranges: dict[str, tuple[Expression, Expression]]
    flops: Expression | None
    stated_tolerance: float | None

    def is_read(self, array: Parameter) -> bool:
        return array.const or array.name in self.updates

    def value_range(self, array: Parameter, shape: Shape) -> tuple[float, float]:
        if array.name not in self.ranges:
            return array.element.default_range
        low, high = self.ranges[array.name]
        return low(shape), high(shape)

    def tolerance(self, output: Element) -> float:
        if self.stated_tolerance is not None:
            return self.stated_tolerance
        if not output.is_float:
            return 0
        return max(_TOLERANCES.get(array.element.code, 0) for array in self.signature.arrays)

    def footprint(self, shape: Shape) -> int:
        return sum(array.size(shape) for array in self.signature.arrays)

    def traffic(self, shape: Shape) -> int:
        """The bytes that a call moves if it touches each element once, or twice in an array that it updates."""
        updated = (array for array in self.signature.arrays if array.name in self.updates)
        return self.footprint(shape) + sum(array.size(shape) for array in updated)

    def fault_in(self, shape: Shape) -> PlanError | None:
        """Why the kernel cannot be called with this shape, if it cannot."""
        at = describe(shape)
        for name, multiple in self.multiples.items():
            if shape[name] % multiple:
                return PlanError("multiples", f"{name} is not a multiple of {multiple} at {at}: change one of them")
        key = "signature"
        try:
            for array in self.signature.arrays:
                if min(array.dimensions(shape)) < 1:
                    return PlanError("shapes", f"{array.name} is empty at {at}: make each of its extents 1 or more")
            key = "inputs"
            for array in self.signature.arrays:
                low, high = self.value_range(array, shape)
                least, greatest = (low, high) if array.element.is_float else array.element.limits
                if not least <= low <= high <= greatest:
                    problem = f"[{low}, {high}] is not a range of {array.element.name} for {array.name} at {at}"
                    return PlanError(key, f"{problem}: give [least, greatest] within the type")
            key = "flops"
            if self.flops and self.flops(shape) < 0:
                return PlanError(key, f"it is negative at {at}: count the operations of one call")
        except ValueError as error:
            return PlanError(key, f"at {at}, {error}")
        return None

    def named_shapes(self) -> dict[str, Shape]:
        """The shapes by their integers, as in 512x512x64; a number is added where that does not tell two apart."""
        integers = [name for name, element in self.signature.scalars.items() if not element.is_float]
        names = ["x".join(str(shape[name]).replace("-", "m") for name in integers) or "case" for shape in self.shapes]
        return {
            name if names.count(name) == 1 else f"{name}_{position}": shape
            for position, (name, shape) in enumerate(zip(names, self.shapes), 1)
        }


def describe(shape: Shape) -> str:
    return " ".join(f"{name}={value}" for name, value in shape.items())


def load_problem(plan: Plan) -> Problem:
    table = plan.table
    signature = parse_signature(table.get("signature"))
    if signature.result and plan.language is Language.OPENCL:
        raise PlanError("signature", "an OpenCL kernel returns nothing: make it void, with an output such as sum[1]")
    updates = _updates(table.get("updates", []), signature)
    problem = Problem(
        signature,
        _shapes(table.get("shapes"), signature),
        updates,
        _multiples(table.get("multiples", {}), signature),
        _ranges(table.get("inputs", {}), signature, updates),
        _expression("flops", table["flops"], signature) if "flops" in table else None,
        plan.tolerance,
    )
    for shape in problem.shapes:
        if fault := problem.fault_in(shape):
            raise fault
    return problem


def _shapes(shapes: Any, signature: Signature) -> list[Shape]:
    scalars = signature.scalars
    if not (isinstance(shapes, list) and shapes and all(isinstance(shape, dict) for shape in shapes)):
        example = ", ".join(f"{name} = 64" for name in scalars)
        raise PlanError("shapes", f"no list of shapes is given: write one such as [{{ {example} }}]")
    for position, shape in enumerate(shapes, 1):
        for name in shape.keys() - scalars.keys():
            raise PlanError("shapes", f"{name} is not a scalar of the signature: give only {', '.join(scalars)}")
        for name, element in scalars.items():
            if name not in shape:
                raise PlanError("shapes", f"shape {position} lacks {name}: give every scalar a value")
            if not _fits(shape[name], element):
                raise PlanError("shapes", f"{name} cannot be {shape[name]!r}: give a value of type {element.name}")
    return [{name: shape[name] for name in scalars} for shape in shapes]


def _fits(value: Any, element: Element) -> bool:
    if element.is_float:
        return is_number(value)
    return type(value) is int and element.limits[0] <= value <= element.limits[1]


def _updates(names: Any, signature: Signature) -> list[str]:
    outputs = [parameter.name for parameter in signature.parameters if parameter.extents and not parameter.const]
    if not isinstance(names, list) or any(name not in outputs for name in names):
        raise PlanError("updates", f"{names!r} is not a list of non-const arrays: choose from {outputs}")
    return names


def _multiples(multiples: Any, signature: Signature) -> dict[str, int]:
    if not isinstance(multiples, dict):
        raise PlanError("multiples", f"{multiples!r} is not a table: write it as in {{ K = 8 }}")
    for name, multiple in multiples.items():
        if name not in signature.sizes:
            raise PlanError("multiples", f"no extent depends on {name}: choose from {', '.join(signature.sizes)}")
        if not is_count(multiple):
            raise PlanError("multiples", f"{name} cannot be a multiple of {multiple!r}: give a whole number, 1 or more")
    return multiples


def _ranges(ranges: Any, signature: Signature, updates: list[str]) -> dict[str, tuple[Expression, Expression]]:
    if not isinstance(ranges, dict):
        raise PlanError("inputs", f'{ranges!r} is not a table: write it as in {{ index = [0, "N-1"] }}')
    inputs = [array.name for array in signature.arrays if array.const or array.name in updates]
    for name, ends in ranges.items():
        if name not in inputs:
            raise PlanError("inputs", f"{name} is not an input array: choose from {', '.join(inputs)}")
        if not (isinstance(ends, list) and len(ends) == 2):
            raise PlanError("inputs", f'{ends!r} is not a range: give {name} two ends, as in [0, "N-1"]')
    return {
        name: (_expression("inputs", low, signature), _expression("inputs", high, signature))
        for name, (low, high) in ranges.items()
    }


def _expression(key: str, value: object, signature: Signature) -> Expression:
    try:
        return Expression(str(value), signature.scalars)
    except ValueError as error:
        raise PlanError(key, str(error)) from None
