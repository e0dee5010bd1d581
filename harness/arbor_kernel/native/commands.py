"""The five commands for a native kernel."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator

from ..confine import become_judge
from ..errors import KernelError, blaming
from ..plan import Language, Plan
from ..results import Bounds
from .bench import batch_layout, seconds_per_call
from .buffers import Buffers
from .cases import CaseMaker
from .counters import cuda_counters
from .judge import Judge
from .layout import Layout
from .problem import describe, load_problem
from .roofline import measure_bounds
from .runner import Runner
from .toolchain import DEFAULT_FLAGS, Program, compile_buffers, compile_driver, compile_kernel


class NativeHarness:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._problem = load_problem(plan)
        self._signature = self._problem.signature
        folder = plan.build_folder
        flags = DEFAULT_FLAGS[plan.language] if plan.flags is None else plan.flags
        self._kernel = Program("kernel", plan.source, plan.language, flags, folder)
        if plan.reference_language.on_host and not plan.language.on_host:  # a device's flags mean nothing to it
            flags = DEFAULT_FLAGS[plan.reference_language]
        self._reference = Program("reference", plan.reference, plan.reference_language, flags, folder)
        self._buffers_library = folder / "buffers.so"

    def build(self) -> None:
        self._plan.build_folder.mkdir(parents=True, exist_ok=True)
        self._kernel.binary.unlink(missing_ok=True)
        if not self._plan.source.is_file():
            raise KernelError(f"{self._plan.source} is missing")
        self._compile(self._kernel)
        if not self._reference.binary.exists():
            self._compile(self._reference)
        if not self._buffers_library.exists():
            compile_buffers(self._buffers_library)

    def check(self, seed: int) -> None:
        cases = CaseMaker(self._problem, self._plan.language, seed).cases()
        size = max(case.trial.layout.size for case in cases)
        with self._judge(size) as (buffers, judge):
            judge.test_reference(cases[0].trial)
            with self._runner(self._kernel, size) as kernel:
                for label, trial in cases:
                    with blaming(f"{describe(trial.layout.shape)}, {label}"):
                        kernel.prepare(trial.layout)
                        buffers.fill(kernel.arena, trial)
                        kernel.run()
                        judge.verify(trial, kernel.arena)

    def bench(self) -> dict[str, float]:
        layouts = {name: batch_layout(self._signature, shape) for name, shape in self._problem.named_shapes().items()}
        size = max(layout.size for layout in layouts.values())
        seconds = {}
        with self._judge(size) as (buffers, judge), self._runner(self._kernel, size) as kernel:
            for name, layout in layouts.items():
                with blaming(f"{describe(layout.shape)}, a timed call"):
                    seconds[name] = seconds_per_call(layout, kernel, buffers, judge)
        return seconds

    def roofline(self) -> dict[str, Bounds]:
        become_judge(self._plan.threads)
        return measure_bounds(self._problem, self._plan.language, self._plan.threads)

    def counters(self) -> str:
        if self._plan.language is not Language.CUDA or not shutil.which("ncu"):
            return ""
        return cuda_counters(self._kernel, self._problem, self._buffers())

    def _compile(self, program: Program) -> None:
        # The original source is kept apart from the headers that it includes.
        compile_kernel(program, self._signature, headers=self._plan.source.parent)
        if not program.driver.exists():
            compile_driver(program)
        if program.language is Language.OPENCL:  # only the device's own compiler can find its errors
            shutil.rmtree(program.cache, ignore_errors=True)
            layout = Layout(self._signature, min(self._problem.shapes, key=self._problem.traffic))
            with self._runner(program, layout.size) as runner:
                runner.prepare(layout)

    def _runner(self, program: Program, size: int) -> Runner:
        return Runner(program, self._signature, size, self._plan.threads)

    def _buffers(self) -> Buffers:
        if not self._buffers_library.is_file():
            raise KernelError("the kernel is not built: run build first")
        return Buffers(self._buffers_library, self._problem)

    @contextlib.contextmanager
    def _judge(self, size: int) -> Iterator[tuple[Buffers, Judge]]:
        """Loads all that must be trusted. Start the kernel only afterwards: it can write to the build folder."""
        become_judge(self._plan.threads)
        buffers = self._buffers()
        with self._runner(self._reference, size) as reference:
            yield buffers, Judge(self._problem, buffers, reference)
