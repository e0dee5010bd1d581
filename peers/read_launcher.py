"""Prints as JSON the values that a ShinkaEvolve launcher gives to some names. The script is parsed, and not run.

Usage: python3 read_launcher.py NAME... <run_evo.py

Each name has `items`: one for a text or a number, one for each element of a list, and a dict's keys and values in
turn. `whole` is false if a part is only known at run time, and is left out.
"""

from __future__ import annotations

import ast
import json
import sys
from collections.abc import Iterator

Value = tuple[list[str], bool]

LONGEST_VALUE = 1_000_000
UNKNOWN: Value = ([], False)
TRANSPARENT = {"str", "Path", "dedent", "strip", "lstrip", "rstrip"}  # they add nothing to what they are given


def combined(parts: list[Value], separator: str | None = None) -> Value:
    """The parts as a list, or as one text with `separator` between them."""
    items = [item for texts, _ in parts for item in texts]
    if sum(len(item) + 1 for item in items) > LONGEST_VALUE:
        return UNKNOWN
    return items if separator is None or not items else [separator.join(items)], all(whole for _, whole in parts)


def value_of(node: ast.expr | None, known: dict[str, Value]) -> Value:
    if isinstance(node, ast.Constant):
        return [] if node.value is None else [str(node.value)], True
    if isinstance(node, ast.Name):
        return known.get(node.id, UNKNOWN)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return combined([(["-"], True), value_of(node.operand, known)], "")
    if isinstance(node, (ast.List, ast.Tuple)):
        return combined([value_of(item, known) for item in node.elts])
    if isinstance(node, ast.Dict):
        return combined([value_of(part, known) for pair in zip(node.keys, node.values) for part in pair])
    if isinstance(node, ast.JoinedStr):
        return combined([value_of(part, known) for part in node.values], "")
    if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Div)):
        sides = [value_of(node.left, known), value_of(node.right, known)]
        return combined(sides, "/" if isinstance(node.op, ast.Div) else "")
    if isinstance(node, ast.Call):
        name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
        if name in TRANSPARENT:
            return value_of(node.args[0] if node.args else getattr(node.func, "value", None), known)
        if name == "dict" and not node.args:
            return combined(
                [part for word in node.keywords for part in (([str(word.arg)], True), value_of(word.value, known))]
            )
    return UNKNOWN


def bindings(tree: ast.AST) -> Iterator[tuple[object, ast.expr]]:
    """Each name with the expression that it gets, as a variable, a keyword argument, an item or a dict's key."""
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword):
            yield node.arg, node.value
        elif isinstance(node, ast.Dict):
            yield from ((getattr(key, "value", None), value) for key, value in zip(node.keys, node.values))
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                key = getattr(target.slice, "value", None) if isinstance(target, ast.Subscript) else None
                yield key or getattr(target, "id", None) or getattr(target, "attr", None), node.value


def main() -> None:
    known: dict[str, Value] = {}
    for name, node in sorted(
        bindings(ast.parse(sys.stdin.buffer.read().decode())), key=lambda pair: (pair[1].lineno, pair[1].col_offset)
    ):
        if isinstance(name, str):
            known[name] = value_of(node, known)
    json.dump(
        {name: {"items": known[name][0], "whole": known[name][1]} for name in sys.argv[1:] if name in known}, sys.stdout
    )


if __name__ == "__main__":
    main()
