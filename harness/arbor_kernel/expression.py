"""Arithmetic over a kernel's scalar parameters, as in extents, value ranges, `flops` and launch sizes."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping

Shape = Mapping[str, float]

MAX_LENGTH = 500  # which also bounds the nesting


def _divide(left: float, right: float) -> float:
    return left // right if isinstance(left, int) and isinstance(right, int) else left / right


_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.Mod: operator.mod,
}


class Expression:
    """Numbers, names, + - * / % and brackets; integers divide to an integer. Raises ValueError for anything else."""

    def __init__(self, text: str, known: Collection[str]) -> None:
        self.text = text.strip()
        self.names: set[str] = set()
        if len(self.text) > MAX_LENGTH:
            raise ValueError(f'"{self.text[:40]}..." is over {MAX_LENGTH} characters: write a shorter expression')
        try:
            self._root = ast.parse(self.text, mode="eval").body
        except (SyntaxError, MemoryError):  # the second is the parser's own limit on nesting
            raise self._unreadable() from None
        self._admit(self._root)
        for name in sorted(self.names.difference(known)):
            raise ValueError(f'"{self.text}" names {name}: use only the scalar parameters ({", ".join(known)})')

    def __call__(self, shape: Shape) -> float:
        try:
            value = _evaluate(self._root, shape)
            if math.isfinite(value):
                return value
        except ZeroDivisionError:
            raise ValueError(f'"{self.text}" divides by zero: change it or the shape') from None
        except OverflowError:
            pass
        raise ValueError(f'"{self.text}" is too large: change it or the shape')

    def _admit(self, node: ast.expr) -> None:
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            self._admit(node.left)
            self._admit(node.right)
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            self._admit(node.operand)
        elif isinstance(node, ast.Name):
            self.names.add(node.id)
        elif not (isinstance(node, ast.Constant) and type(node.value) in (int, float)):
            raise self._unreadable()

    def _unreadable(self) -> ValueError:
        return ValueError(f'cannot read "{self.text}": use numbers, scalar parameters, + - * / % and brackets')


def _evaluate(node: ast.expr, shape: Shape) -> float:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_evaluate(node.left, shape), _evaluate(node.right, shape))
    if isinstance(node, ast.UnaryOp):
        return -_evaluate(node.operand, shape)
    if isinstance(node, ast.Name):
        return shape[node.id]
    number: float = ast.literal_eval(node)
    return number
