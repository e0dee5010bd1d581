"""Reads a C prototype whose arrays state their extents."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from ..errors import PlanError
from ..expression import Expression, Shape
from .elements import ELEMENTS, Element

MAX_PARAMETERS = 31  # with the return value, MAX_ARGUMENTS of c/driver.h
MAX_LENGTH = 2000  # of a prototype or a launch line, as the patterns backtrack
RESULT = "the return value"
_EXAMPLE = "void scale(int N, const float x[N], float y[N])"


@dataclass(frozen=True)
class Parameter:
    name: str
    element: Element
    extents: tuple[Expression, ...] = ()  # none for a scalar
    const: bool = False

    def dimensions(self, shape: Shape) -> list[int]:
        return [int(extent(shape)) for extent in self.extents]

    def size(self, shape: Shape) -> int:
        return math.prod(self.dimensions(shape)) * self.element.size


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...]
    result: Parameter | None  # passed to the driver as a last array, of one element

    @property
    def arguments(self) -> tuple[Parameter, ...]:
        return self.parameters + ((self.result,) if self.result else ())

    @property
    def scalars(self) -> dict[str, Element]:
        return {parameter.name: parameter.element for parameter in self.parameters if not parameter.extents}

    @property
    def arrays(self) -> list[Parameter]:
        return [argument for argument in self.arguments if argument.extents]

    @property
    def sizes(self) -> list[str]:
        """The scalars on which an extent depends."""
        used = {name for array in self.arrays for extent in array.extents for name in extent.names}
        return [name for name in self.scalars if name in used]


def parse_signature(text: object) -> Signature:
    if not isinstance(text, str):
        raise PlanError("signature", f'no prototype is given: write one such as "{_EXAMPLE}"')
    text = " ".join(text.split())
    if len(text) > MAX_LENGTH:
        raise PlanError("signature", f"it is over {MAX_LENGTH} characters: use shorter names and extents")
    match = re.fullmatch(r"\s*([\w\s]+?)\s+(\w+)\s*\((.*)\)\s*;?\s*", text, re.DOTALL)
    if not match or not match[3].strip():
        raise PlanError("signature", f'cannot read "{text}": write a prototype such as "{_EXAMPLE}"')
    declarations = [declaration.strip() for declaration in match[3].split(",")]
    if len(declarations) > MAX_PARAMETERS:
        raise PlanError("signature", f"it has {len(declarations)} parameters: use at most {MAX_PARAMETERS}")
    scalars = [_parameter(declaration, []) for declaration in declarations if "[" not in declaration]
    integers = [scalar.name for scalar in scalars if not scalar.element.is_float]
    parameters = tuple(_parameter(declaration, integers) for declaration in declarations)
    names = [parameter.name for parameter in parameters]
    for name in names:
        if names.count(name) > 1:
            raise PlanError("signature", f"two parameters are called {name}: rename one")
    result = None if match[1] == "void" else Parameter(RESULT, _element(match[1].split()), (Expression("1", []),))
    signature = Signature(match[2], parameters, result)
    if all(array.const for array in signature.arrays):
        raise PlanError("signature", "it has no output: drop const from the array that the kernel writes")
    return signature


def _parameter(declaration: str, integers: list[str]) -> Parameter:
    pointer = re.fullmatch(r"([\w\s]+?)\s*\*[\w\s*]*?(\w+)", declaration)
    if pointer:
        remedy = f"give its extents, as in {pointer[1]} {pointer[2]}[M][N]"
        raise PlanError("signature", f'cannot read "{declaration}": {remedy}')
    match = re.fullmatch(r"([\w\s]+)\s(\w+)\s*((?:\[[^][]+\]\s*)*)", declaration)
    if not match:
        raise PlanError("signature", f'cannot read "{declaration}": write it as in int N or const float x[N]')
    try:
        extents = tuple(Expression(extent, integers) for extent in re.findall(r"\[([^]]+)\]", match[3]))
    except ValueError as error:
        raise PlanError("signature", f"in the extents of {match[2]}, {error}") from None
    words = match[1].split()
    return Parameter(match[2], _element([word for word in words if word != "const"]), extents, "const" in words)


def _element(words: list[str]) -> Element:
    name = " ".join(words)
    if name not in ELEMENTS:
        raise PlanError(
            "signature", f'the type "{name}" is not supported: use float, double, int or a type like uint8_t'
        )
    return ELEMENTS[name]
