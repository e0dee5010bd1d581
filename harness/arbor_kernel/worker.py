"""A process that runs someone else's code, and is stopped whenever it is not answering a request."""

from __future__ import annotations

import contextlib
import itertools
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .confine import confine_worker
from .errors import KernelError

_REPLY_LIMIT = 1 << 16
_LOG_TAIL = 600


class Reply(NamedTuple):
    body: bytes
    seconds: float


class Worker:
    """Runs `command REQUESTS REPLIES`, where the last two are pipes. The program stops its group before each request.

    The clock runs from before the group continues until it has stopped, so none of its work on a request is untimed.
    """

    def __init__(
        self, role: str, command: Sequence[str], environment: Mapping[str, str], descriptors: Sequence[int]
    ) -> None:
        self._role = role
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (close() closes it)
        their_requests, self._requests = os.pipe()
        self._replies, their_replies = os.pipe()
        os.set_blocking(self._replies, False)
        self._process = subprocess.Popen(
            [*command, str(their_requests), str(their_replies)],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            pass_fds=(*descriptors, their_requests, their_replies),
            start_new_session=True,
            preexec_fn=confine_worker,
        )
        os.close(their_requests)
        os.close(their_replies)

    def ask(self, request: bytes) -> Reply:
        """Raises KernelError if the process ends instead of answering."""
        self._wait()  # a process that was still starting could answer and stop before it was told to continue
        start = time.perf_counter()
        with contextlib.suppress(BrokenPipeError):  # the wait below says how it ended
            os.write(self._requests, request)
        while True:
            os.killpg(self._process.pid, signal.SIGCONT)
            stopped = self._wait()
            os.killpg(self._process.pid, signal.SIGSTOP)
            seconds = time.perf_counter() - start
            if not stopped:
                raise KernelError(self._describe_end())
            with contextlib.suppress(BlockingIOError):  # something else stopped it
                return Reply(os.read(self._replies, _REPLY_LIMIT), seconds)

    def spread_threads(self) -> None:
        """Gives the main thread and the newest others a processor each. Call it once a thread pool has started.

        Threads that continue together often land on one processor, where a spinning one holds up the other for a whole
        time slice. A lone thread stays free, since any that it started would inherit its processor.
        """
        main = self._process.pid
        others = sorted({int(name) for name in os.listdir(f"/proc/{main}/task")} - {main}, reverse=True)
        if others:
            for thread, processor in zip([main, *others], itertools.cycle(os.sched_getaffinity(0))):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread, [processor])

    def read_memory(self, address: int, into: bytearray) -> None:
        """Copies from the stopped process, which therefore has no say in what is read."""
        rest = memoryview(into)
        try:
            with open(f"/proc/{self._process.pid}/mem", "rb", buffering=0) as memory:
                memory.seek(address)
                while rest and (count := memory.readinto(rest)):
                    rest = rest[count:]
        except (OSError, OverflowError) as error:
            raise KernelError(f"cannot read the {self._role}'s output: {error}") from None

    def close(self) -> None:
        self._end()
        os.close(self._requests)
        os.close(self._replies)
        self._log.close()

    def _wait(self) -> bool:
        """Waits until the process is stopped (True) or has ended (False)."""
        state = os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return state is not None and state.si_code == os.CLD_STOPPED

    def _end(self) -> int:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()

    def _describe_end(self) -> str:
        status = self._end()
        how = f"exited with status {status}" if status >= 0 else f"crashed ({signal.strsignal(-status)})"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        last_words = " ".join(self._log.read().decode(errors="replace").split())
        return f"the {self._role} {how}" + (f": {last_words}" if last_words else "")
