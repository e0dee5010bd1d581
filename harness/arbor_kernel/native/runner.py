"""Calls a compiled kernel in a driver process of its own. c/driver.h is the other end."""

from __future__ import annotations

import secrets
import struct
from collections.abc import Sequence

from ..confine import worker_environment
from ..errors import KernelError
from ..memory import Arena, sealed_copy
from ..plan import Language
from ..timing import handover_seconds, without_handover
from ..worker import Worker
from .launch import MAX_LAUNCHES, Launch, parse_launches
from .layout import Layout, Placement
from .signature import MAX_PARAMETERS, Signature
from .toolchain import Program

_ARGUMENT = struct.Struct("QQ8s")
_LAUNCH = struct.Struct("64s7Q")
_GLIMPSE_BYTES = 64


class Runner:
    """Use it in a `with` block. `prepare` a layout; then, any number of times, fill `arena` and `run`."""

    def __init__(self, program: Program, signature: Signature, size: int, threads: int) -> None:
        if not (program.binary.is_file() and program.driver.is_file()):
            raise KernelError(f"the {program.role} is not built: run build first")
        self.arena = Arena(size)
        self._language = program.language
        self._signature = signature
        self._launches: list[Launch] = []
        environment = worker_environment(threads)
        if program.language is Language.OPENCL:
            self._launches = parse_launches(program.binary.read_text(errors="replace"), signature)
            environment["ARBOR_OPENCL_OPTIONS"] = " ".join(program.flags)
            environment["POCL_CACHE_DIR"] = str(program.cache.resolve())
        binary = sealed_copy(program.binary)
        privacy = "private" if program.role == "reference" else "open"  # a profiler may look at the kernel
        command = [str(program.driver), f"/proc/self/fd/{binary}", privacy, str(self.arena.descriptor)]
        self._worker = Worker(program.role, command, environment, (binary, self.arena.descriptor))

    def __enter__(self) -> Runner:
        try:
            self._handover = handover_seconds(lambda: self._ask("N"))
            self._ask("L")
        except KernelError:
            self._worker.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._worker.close()

    def prepare(self, layout: Layout) -> None:
        self._layout = layout
        self._ask("P", job=pack_job(self._signature, layout, self._launches))

    def run(self) -> float:
        """Makes the layout's calls and returns the seconds for each. The results are then in the arena, and final."""
        seconds = self._ask("R") if self._language.on_host else self._run_on_device()
        return without_handover(seconds, self._handover) / self._layout.calls

    def warm_up(self) -> None:
        """The first call may compile, or start threads."""
        self.run()
        self._worker.spread_threads()

    def _run_on_device(self) -> float:
        """The copies are not timed, so a random part of the output must be final before they start."""
        output = secrets.choice([buffer for buffer in self._layout.buffers if not buffer.array.const])
        start = output.start + secrets.randbelow(output.end - output.start)
        self._ask("U")
        seconds = self._ask("R", start)
        glimpse = self.arena.bytes[start : start + _GLIMPSE_BYTES]
        self._ask("D")
        if self._language is not Language.OPENCL and glimpse != self.arena.bytes[start : start + _GLIMPSE_BYTES]:
            raise KernelError(f"{output.array.name} changed after the call had returned and the device was idle")
        return seconds

    def _ask(self, request: str, operand: int = 0, job: bytes = b"") -> float:
        return self._worker.ask(pack_request(request, operand) + job).seconds


def pack_request(request: str, operand: int = 0) -> bytes:
    return struct.pack("QQ", ord(request), operand)


def pack_job(signature: Signature, layout: Layout, launches: Sequence[Launch]) -> bytes:
    arguments = b""
    for argument in signature.arguments:
        if buffer := layout.first_call.get(argument.name):
            arguments += _ARGUMENT.pack(True, buffer.end - buffer.start, struct.pack("Q", buffer.start))
        else:
            value = struct.pack(argument.element.code, layout.shape[argument.name])
            arguments += _ARGUMENT.pack(False, len(value), value)
    geometries = b""
    for launch in launches:
        work, group = launch.geometry(layout.shape)
        geometries += _LAUNCH.pack(launch.kernel.encode(), len(work), *(work + [0] * 3)[:3], *(group + [0] * 3)[:3])
    fenced = layout.placement is Placement.FENCED
    return (
        struct.pack("6Q", layout.size, layout.calls, layout.stride, fenced, len(signature.arguments), len(launches))
        + arguments.ljust((MAX_PARAMETERS + 1) * _ARGUMENT.size, b"\0")
        + geometries.ljust(MAX_LAUNCHES * _LAUNCH.size, b"\0")
    )
