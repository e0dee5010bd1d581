"""The command line: picks the language's commands, prints the result and sets the exit status."""

from __future__ import annotations

import json
import os
import secrets
import sys
from pathlib import Path
from typing import Protocol

from .errors import KernelError, PlanError
from .plan import Language, Plan, load_plan
from .results import Bounds

COMMANDS = ("build", "check", "bench", "roofline", "counters")


class Harness(Protocol):
    def build(self) -> None: ...
    def check(self, seed: int) -> None: ...
    def bench(self) -> dict[str, float]: ...
    def roofline(self) -> dict[str, Bounds]: ...
    def counters(self) -> str: ...


def harness_for(plan: Plan) -> Harness:
    if plan.language is Language.PYTHON:
        from .pytorch.commands import TorchHarness

        return TorchHarness(plan)
    from .native.commands import NativeHarness

    return NativeHarness(plan)


def perform(harness: Harness, command: str) -> None:
    if command == "build":
        harness.build()
    elif command == "check":
        harness.check(int(os.environ.get("ARBOR_SEED") or secrets.randbits(31)))
    elif command == "bench":
        print(json.dumps({case: {"seconds": seconds} for case, seconds in harness.bench().items()}))
    elif command == "roofline":
        print(json.dumps({case: bounds._asdict() for case, bounds in harness.roofline().items()}))
    else:
        sys.stdout.write(harness.counters())


def main(home: Path, arguments: list[str]) -> int:
    if len(arguments) != 2 or arguments[1] not in COMMANDS:
        print(f"usage: kernel.py NAME {'|'.join(COMMANDS)}", file=sys.stderr)
        return 2
    name, command = arguments
    try:
        perform(harness_for(load_plan(home, name)), command)
    except PlanError as mistake:
        print(mistake, file=sys.stderr)
        return 2
    except KernelError as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    return 0
