"""What can be learnt about a Python kernel without running it."""

from __future__ import annotations

import ast
import importlib.util
import sys
from pathlib import Path

from ..errors import KernelError, PlanError
from ..plan import Plan, is_number

_PROBLEM_NAMES = ("Model", "get_inputs", "get_init_inputs")


def problem_key(plan: Plan) -> str:
    """The key that names the problem file."""
    return "reference" if "reference" in plan.table else "source"


def validate(plan: Plan) -> None:
    if importlib.util.find_spec("torch") is None:
        raise PlanError("python", f"{sys.executable} cannot import torch: name an interpreter that can")
    flops = plan.table.get("flops", 0)
    if not (is_number(flops) and flops >= 0):
        raise PlanError("flops", f"{flops!r} is not a count: give a Python kernel a number, or omit the key")
    try:
        defined = _defined_names(plan.reference)
    except (SyntaxError, ValueError) as error:
        raise PlanError(problem_key(plan), f"{plan.reference.name} is not valid Python ({error}): correct it") from None
    if missing := [name for name in _PROBLEM_NAMES if name not in defined]:
        remedy = "define them, as a KernelBench problem does, or name such a file in reference"
        raise PlanError(problem_key(plan), f"{plan.reference.name} lacks {', '.join(missing)}: {remedy}")


def check_syntax(source: Path) -> None:
    """The source is not imported: what a build writes is kept, so no candidate's code may run in one."""
    try:
        defined = _defined_names(source)
    except (OSError, SyntaxError, ValueError) as error:
        raise KernelError(f"cannot compile {source}: {error}") from None
    if not defined & {"ModelNew", "Model"}:
        raise KernelError(f"{source} does not define ModelNew")


def _defined_names(path: Path) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes(), path.name)):
        if isinstance(node, (ast.ClassDef, ast.FunctionDef)):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
    return names
