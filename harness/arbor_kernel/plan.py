"""plan.json, the user's [kernel] table: the keys that every language shares."""

from __future__ import annotations

import enum
import json
import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import PlanError


class Language(enum.Enum):
    C = (".c",)
    CPP = (".cc", ".cpp", ".cxx")
    OPENCL = (".cl",)
    CUDA = (".cu",)
    HIP = (".hip",)
    PYTHON = (".py",)

    @staticmethod
    def of(path: Path) -> Language | None:
        return next((language for language in Language if path.suffix in language.value), None)

    @property
    def on_host(self) -> bool:
        return self in (Language.C, Language.CPP)


@dataclass(frozen=True)
class Plan:
    table: dict[str, Any]  # as written, for the keys whose meaning depends on the language
    source: Path
    language: Language
    reference: Path
    reference_language: Language
    tolerance: float | None
    threads: int
    flags: list[str] | None
    build_folder: Path


def is_number(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and math.isfinite(value)


def is_count(value: object) -> bool:
    return type(value) is int and value >= 1


def load_plan(home: Path, name: str) -> Plan:
    try:
        table = json.loads((home / name / "plan.json").read_text())
    except (OSError, ValueError) as error:
        raise PlanError("kernel", f"cannot read the plan of {name}: {error}") from None

    source = _path(table, "source")
    language = Language.of(source)
    if language is None:
        known = ", ".join(suffix for language in Language for suffix in language.value)
        raise PlanError("source", f"cannot tell the language of {source}: end its name in one of {known}")
    original = home / name / "original" / source
    if not original.is_file():  # the working copy is the candidate's, and proves nothing about the plan
        raise PlanError("source", f"{source} is not in the repository: commit a first, simple version")
    reference, reference_language = (
        _reference(table, source, language) if "reference" in table else (original, language)
    )

    tolerance = table.get("tolerance")
    if tolerance is not None and not (is_number(tolerance) and 0 <= tolerance < 1):
        raise PlanError("tolerance", f"{tolerance!r} is not a relative error: give a number from 0 to below 1, as 1e-3")
    threads = table.get("threads", 1)
    if not is_count(threads):
        raise PlanError("threads", f"{threads!r} is not a count: give a whole number, 1 or more")
    folder = Path(".arbor-kernel") / name
    return Plan(table, source, language, reference, reference_language, tolerance, threads, _flags(table), folder)


def _path(table: dict[str, Any], key: str) -> Path:
    text = table.get(key)
    if not isinstance(text, str) or not text:
        raise PlanError(key, "no file is named: give its path from the repository's root")
    path = Path(text)
    if path.is_absolute() or ".." in path.parts:
        raise PlanError(key, f"{text} is outside the repository: give its path from the repository's root")
    return path


def _reference(table: dict[str, Any], source: Path, source_language: Language) -> tuple[Path, Language]:
    path = _path(table, "reference")
    if path == source:
        raise PlanError("reference", f"{path} is the editable source: omit the key to compare with its first version")
    language = Language.of(path)
    if source_language is Language.PYTHON:
        if language is not Language.PYTHON:
            raise PlanError("reference", f"{path} is not Python: name a file with Model, get_inputs, get_init_inputs")
    elif language is None or not language.on_host:
        raise PlanError("reference", f"{path} is not C or C++: name a .c or .cpp file that defines the same function")
    if not path.is_file():
        raise PlanError("reference", f"{path} is not in the repository: commit it, or omit the key")
    return path, language


def _flags(table: dict[str, Any]) -> list[str] | None:
    flags = table.get("flags")
    if isinstance(flags, str):
        try:
            return shlex.split(flags)
        except ValueError:
            raise PlanError("flags", f"{flags!r} has an open quote: close it, or give a list") from None
    if flags is None or (isinstance(flags, list) and all(isinstance(flag, str) for flag in flags)):
        return flags
    raise PlanError("flags", f'{flags!r} is not text: give a string or a list of strings, as "-O3 -lm"')
