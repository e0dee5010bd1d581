"""Logs the calls from frozen code into editable Python code, in the form of evaluate/call_log.h.

Python imports this as it starts, so the clock is taken before any editable code could replace it.
"""

from __future__ import annotations

import functools
import importlib.machinery
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from time import perf_counter_ns
from types import FunctionType, ModuleType
from typing import Any

# What watching may cost, for each test or else for the whole run.
MOST_CALLS = 20_000
MOST_NANOSECONDS = 500_000_000
LEAST_CALLS = 10
SPECIAL_METHODS = ("__init__", "__call__")

FOLDER = os.path.dirname(__file__)
ROOT = os.environ.get("ARBOR_WATCHED_ROOT", "")
LOG = os.environ.get("ARBOR_CALL_LOG", os.devnull)
EDITABLE: dict[str, list[str]] = {}  # by file name, as there may be too many to resolve or search them all
with open(os.path.join(FOLDER, "modules")) as listed:
    for entry in listed.read().splitlines():
        EDITABLE.setdefault(entry.rpartition("/")[2], []).append(entry)

is_inside = False  # a call is under way, so further ones are its own
loading: list[bool] = []  # for each import that is under way, whether it is of editable code
spent: dict[str, list[int]] = {}  # calls and nanoseconds, by test


@functools.cache
def is_editable(file: str) -> bool:
    """An installed copy and an extension that the build made count too."""
    path = os.path.realpath(file)
    _, is_installed, name = path.rpartition("-packages/")
    namesakes = [os.path.realpath(each) for each in EDITABLE.get(os.path.basename(path), [])]
    if is_installed:
        return any(each.endswith("/" + name) for each in namesakes)
    return path in namesakes or (path.endswith(".so") and path.startswith(ROOT + "/"))


def fingerprint(value: object) -> int:
    try:
        return zlib.crc32(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    except Exception:  # whatever its own way of pickling raises
        if isinstance(value, (list, tuple)):
            return hash(tuple(map(fingerprint, value)))
        return hash(type(value).__name__)


def outline(value: object) -> object:
    """What tells one case from another, and is the same for every version of the editable code."""
    if isinstance(value, (int, float)):
        return value.bit_length() if isinstance(value, int) and abs(value) >> 64 else value
    return len(value) if type(value) in (str, bytes, list, tuple, dict, set) else None  # type: ignore[arg-type]


def data_in(module: str) -> list[object]:
    values = vars(sys.modules[module]).items() if module in sys.modules else ()
    return [value for name, value in values if not (callable(value) or isinstance(value, ModuleType) or "__" in name)]


def write_to_log(line: str) -> None:
    log = os.open(LOG, os.O_WRONLY | os.O_APPEND)
    os.write(log, f"{line}\n".encode())
    os.close(log)


def timed(function: Callable[..., Any], name: str, module: str, arguments: Any, keywords: Any) -> Any:
    global is_inside
    test = os.environ.get("PYTEST_CURRENT_TEST", "")
    cost = spent.setdefault(test, [0, 0])
    is_inside = True
    try:
        if cost[0] > MOST_CALLS or (cost[0] > LEAST_CALLS and cost[1] > MOST_NANOSECONDS):
            return function(*arguments, **keywords)
        start = perf_counter_ns()
        result = function(*arguments, **keywords)
        end = perf_counter_ns()
        # Read after the call, when the arguments are as they will be after a repeat. A function that returns nothing
        # may have moved its module on instead.
        given = [*arguments, *keywords.values()]
        content = fingerprint([given, data_in(module) if result is None else result])
        site = zlib.crc32(repr([test, *map(outline, given)]).encode())
        write_to_log(f"{os.getpid()} {name} {site} {content} {end - start}")
        cost[0] += 1
        cost[1] += perf_counter_ns() - end
        return result
    finally:
        is_inside = False


def watched(function: Any, name: str, module: str) -> Any:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if is_inside or is_editable(sys._getframe(1).f_code.co_filename):
            return function(*arguments, **keywords)
        return timed(function, name, module, arguments, keywords)

    for extra in ("cache_clear", "cache_info"):
        if hasattr(function, extra):
            setattr(call, extra, getattr(function, extra))
    return call


def watch_class(kind: type) -> None:
    for name, member in list(vars(kind).items()):
        if name.startswith("__") and name not in SPECIAL_METHODS:
            continue
        if isinstance(member, (staticmethod, classmethod)):
            setattr(kind, name, type(member)(watched(member.__func__, name, kind.__module__)))
        elif isinstance(member, FunctionType) or hasattr(member, "cache_info"):
            setattr(kind, name, watched(member, name, kind.__module__))


class WatchedModule(ModuleType):
    """Hands frozen code its functions in wrappers. The module's own code finds them in its globals, as they are."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if name.startswith("__") or isinstance(value, type) or not callable(value):
            return value
        is_function = isinstance(value, (FunctionType, functools.partial)) or hasattr(value, "__name__")
        if not is_function or is_editable(sys._getframe(1).f_code.co_filename):
            return value
        return wrapper_of(value, name, self.__name__)


wrappers: dict[int, Any] = {}  # each keeps its function alive, and so its id


def wrapper_of(function: Any, name: str, module: str) -> Any:
    if id(function) not in wrappers:
        wrapper = watched(function, name, module)
        wrappers[id(function)] = wrappers[id(wrapper)] = wrapper
    return wrappers[id(function)]


def watch_loader(loader: Any) -> None:
    execute = loader.exec_module

    def exec_module(self: Any, module: ModuleType) -> None:
        start = perf_counter_ns()
        loading.append(is_editable(self.path))
        try:
            execute(self, module)
        finally:
            if loading.pop() and not any(loading) and not is_inside:
                write_to_log(f"loading {perf_counter_ns() - start}")
        if type(module) is ModuleType and is_editable(self.path):
            for value in list(vars(module).values()) if self.path.endswith(".py") else ():
                if isinstance(value, type) and value.__module__ == module.__name__:
                    watch_class(value)
            module.__class__ = WatchedModule

    loader.exec_module = exec_module


sys.setrecursionlimit(2 * sys.getrecursionlimit())  # a method that calls itself goes through its wrapper
watch_loader(importlib.machinery.SourceFileLoader)
watch_loader(importlib.machinery.ExtensionFileLoader)

# The next file of this name on the path still runs.
sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = this
