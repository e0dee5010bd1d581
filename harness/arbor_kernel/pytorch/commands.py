"""The five commands for a Python kernel. Importing torch takes seconds, so only those that need it do."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ..confine import become_judge, worker_environment
from ..memory import Arena
from ..plan import Plan
from ..results import Bounds
from ..worker import Worker
from .source import check_syntax, validate

_DRIVER = f"""import sys
sys.path.insert(0, sys.argv[1])
from {__package__}.driver import serve
serve(*map(int, sys.argv[2:]))"""


class TorchHarness:
    def __init__(self, plan: Plan) -> None:
        validate(plan)
        self._plan = plan

    def build(self) -> None:
        check_syntax(self._plan.source)

    def check(self, seed: int) -> None:
        with self._driver() as (worker, arena):
            from .trials import check

            check(self._plan, worker, arena, seed)

    def bench(self) -> dict[str, float]:
        with self._driver() as (worker, arena):
            from .trials import bench

            return bench(self._plan, worker, arena)

    def roofline(self) -> dict[str, Bounds]:
        become_judge(self._plan.threads)
        from .roofline import measure_bounds

        return measure_bounds(self._plan)

    def counters(self) -> str:
        return ""

    @contextlib.contextmanager
    def _driver(self) -> Iterator[tuple[Worker, Arena]]:
        """Starts the kernel's process, with no candidate in it yet, and imports torch while that process does."""
        every_processor = os.sched_getaffinity(0)
        become_judge(self._plan.threads)
        timed_processors = os.sched_getaffinity(0)
        arena = Arena(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE"))  # only the pages in use cost anything
        command = [sys.executable, "-I", "-B", "-c", _DRIVER, str(Path(__file__).parents[2]), str(arena.descriptor)]
        environment = worker_environment(self._plan.threads)
        with contextlib.closing(Worker("kernel", command, environment, [arena.descriptor])) as worker:
            os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # the reference's idle threads must not spin during a timed call
            os.sched_setaffinity(0, every_processor)
            importlib.import_module("torch")
            os.sched_setaffinity(0, timed_processors)
            yield worker, arena
