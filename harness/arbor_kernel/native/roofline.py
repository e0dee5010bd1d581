"""Measures the machine's peaks with a probe: a kernel of the harness's own, run as any other is."""

from __future__ import annotations

import enum
import struct
import tempfile
from pathlib import Path

from ..memory import round_up
from ..plan import Language
from ..results import Bounds
from ..timing import sampling
from .layout import Layout
from .problem import Problem
from .runner import Runner
from .signature import parse_signature
from .toolchain import C_FOLDER, DEFAULT_FLAGS, Program, compile_driver, compile_kernel

# The probe shares `rounds` rounds of a task among `items` workers, and reports in out[0] one's flops in a round.
_SIGNATURE = parse_signature(
    "void probe(int task, long items, long rounds, long words, uint32_t data[words], float out[2])"
)
_WORD_BYTES = 4
_BLOCK_WORDS = 256  # the probes move whole blocks, in two halves for a copy
_DEVICE_ITEMS = 1 << 17
_DEVICE_PASSES = 8
_WORDS_PER_ITEM = 32
_SAMPLE_SECONDS = 0.002
_COMPUTE_SECONDS = 0.4
_MEMORY_SECONDS = 1.0  # for all shapes together
_LAUNCH_SECONDS = 0.05
_LAUNCH_BATCH = 256


class Task(enum.IntEnum):
    NOTHING = 0
    MULTIPLY_ADD = 1
    READ = 2
    COPY = 3


class Probe:
    def __init__(self, runner: Runner, language: Language, threads: int) -> None:
        self._runner = runner
        self._language = language
        self._threads = threads

    def launch_seconds(self) -> float:
        return self._fastest(_layout(Task.NOTHING, 1, 1, 1, _LAUNCH_BATCH), _LAUNCH_SECONDS)

    def flops_per_second(self) -> float:
        items = self._threads if self._language.on_host else _DEVICE_ITEMS
        seconds = self._round_seconds(Task.MULTIPLY_ADD, items, 1, _COMPUTE_SECONDS)
        report = _layout(Task.MULTIPLY_ADD, items, 1, 1).first_call["out"]
        flops_per_item: float = struct.unpack_from("f", self._runner.arena.bytes, report.start)[0]
        return flops_per_item * items / seconds

    def bytes_per_second(self, size: int, budget: float) -> float:
        words = _words(size)
        return words * _WORD_BYTES / min(self._pass_seconds(task, words, budget / 2) for task in (Task.READ, Task.COPY))

    def _pass_seconds(self, task: Task, words: int, budget: float) -> float:
        if self._language.on_host:
            return self._round_seconds(task, self._threads, words, budget)
        # A work-item that repeated its few accesses would find them in its nearest cache, so repeat the launch instead.
        return self._fastest(_layout(task, words // _WORDS_PER_ITEM, 1, words, _DEVICE_PASSES), budget)

    def _round_seconds(self, task: Task, items: int, words: int, budget: float) -> float:
        rounds = 1
        while True:
            layout = _layout(task, items, rounds, words)
            self._runner.prepare(layout)
            self._runner.warm_up()
            if min(self._runner.run(), self._runner.run()) >= _SAMPLE_SECONDS:
                return self._fastest(layout, budget) / rounds
            rounds *= 4

    def _fastest(self, layout: Layout, budget: float) -> float:
        self._runner.prepare(layout)
        self._runner.warm_up()
        return min(self._runner.run() for _ in sampling(budget))


def measure_bounds(problem: Problem, language: Language, threads: int) -> dict[str, Bounds]:
    shapes = problem.named_shapes()
    widest_input = max(
        (array.element for array in problem.signature.arrays if problem.is_read(array)),
        key=lambda element: (element.is_float, element.size),
        default=problem.signature.arrays[0].element,
    )
    size = _layout(Task.READ, 1, 1, _words(max(map(problem.footprint, problem.shapes)))).size
    with tempfile.TemporaryDirectory() as folder:
        program = _build(language, "double" if widest_input.code == "d" else "float", threads, Path(folder))
        with Runner(program, _SIGNATURE, size, threads) as runner:
            probe = Probe(runner, language, threads)
            launch = probe.launch_seconds()
            # Narrow integers fill more lanes than the floats that are measured.
            peak = probe.flops_per_second() * max(1, 4 // widest_input.size)
            bounds = {}
            for name, shape in shapes.items():
                flops, traffic = problem.flops(shape) if problem.flops else 0, problem.traffic(shape)
                bandwidth = probe.bytes_per_second(problem.footprint(shape), _MEMORY_SECONDS / len(shapes))
                bounds[name] = Bounds(flops, traffic, flops / peak, traffic / bandwidth, launch)
            return bounds


def _words(size: int) -> int:
    return round_up(round_up(size, _WORD_BYTES) // _WORD_BYTES, 2 * _BLOCK_WORDS)


def _layout(task: Task, items: int, rounds: int, words: int, calls: int = 1) -> Layout:
    shape = {"task": task, "items": items, "rounds": rounds, "words": words}
    return Layout(_SIGNATURE, shape).repeated(calls)


def _build(language: Language, real: str, threads: int, folder: Path) -> Program:
    if language.on_host:
        language, source = Language.C, "probe.c"
        flags = ["-O3", "-march=native", "-ffp-contract=fast", *(["-fopenmp"] if threads > 1 else [])]
    else:
        source, flags = "probe.cl" if language is Language.OPENCL else "probe.cu", DEFAULT_FLAGS[language]
    program = Program("probe", C_FOLDER / source, language, [*flags, f"-DREAL={real}"], folder)
    compile_kernel(program, _SIGNATURE, C_FOLDER)
    compile_driver(program)
    return program
