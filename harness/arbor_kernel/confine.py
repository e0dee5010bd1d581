"""Keeps a worker on its processors, in its process group, and out of the harness's memory and files."""

from __future__ import annotations

import ctypes
import os
import signal
import struct

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
_SECCOMP_MODE_FILTER = 2
_LANDLOCK_CREATE_RULESET, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 444, 445, 446
_LANDLOCK_RULE_PATH_BENEATH = 1
_CAPABILITY_VERSION = 0x20080522

# The numbers of setpgid, setsid and sched_setaffinity.
_ESCAPES = {
    "x86_64": (109, 112, 203),
    "aarch64": (154, 157, 122),
    "riscv64": (154, 157, 122),
    "ppc64le": (57, 66, 222),
}
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "POCL_MAX_PTHREAD_COUNT",
    "POCL_CPU_MAX_CU_COUNT",
)

_libc = ctypes.CDLL(None, use_errno=True)


def _prctl(option: int, first: int, second: int = 0) -> None:
    if _libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))) != 0:
        raise OSError(ctypes.get_errno(), f"prctl {option} failed")


def become_judge(threads: int) -> None:
    """Hides this process from its workers, and moves it, and so them, to `threads` processors.

    Sharing the workers' processors makes a hand-over one context switch, and leaves fresh inputs in their caches.
    """
    _prctl(_PR_SET_DUMPABLE, 0)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])


def worker_environment(threads: int) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name != "ARBOR_SEED"}
    return {**inherited, **dict.fromkeys(_THREAD_VARIABLES, str(threads))}


def confine_worker() -> None:
    """Runs in a new worker, between fork and exec."""
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    _libc.capset(struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))  # root could read even a hidden process
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    _hide_other_processes()
    _ignore_calls(_ESCAPES.get(os.uname().machine, ()))


def _hide_other_processes() -> None:
    """The shell and the sandbox hold the harness's standard output too, and /proc would open it through them.

    Any Landlock domain closes /proc's links to processes outside it, so enter one that allows everything else. A kernel
    without the second version of Landlock (Linux 5.19) refuses the rules, and the worker goes without.
    """
    move_between_folders = 1 << 13  # the one right that a domain denies unless a rule grants it
    rules = _libc.syscall(_LANDLOCK_CREATE_RULESET, struct.pack("Q", move_between_folders), ctypes.c_size_t(8), 0)
    if rules >= 0:
        everywhere = struct.pack("=Qi", move_between_folders, os.open("/", os.O_PATH))
        _libc.syscall(_LANDLOCK_ADD_RULE, rules, _LANDLOCK_RULE_PATH_BENEATH, everywhere, 0)
        _libc.syscall(_LANDLOCK_RESTRICT_SELF, rules, 0)


def _ignore_calls(numbers: tuple[int, ...]) -> None:
    """Makes these system calls succeed and do nothing: compilers and OpenMP runtimes give up if they fail."""
    load_number, jump_if_equal, verdict = 0x20, 0x15, 0x06
    allow, return_zero = 0x7FFF0000, 0x00050000
    steps = [(load_number, 0, 0, 0)]
    for number in numbers:
        steps += [(jump_if_equal, 0, 1, number), (verdict, 0, 0, return_zero)]
    steps.append((verdict, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    _prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program))
