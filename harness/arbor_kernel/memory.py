"""Memory that is shared with one worker, and files that no candidate can alter."""

from __future__ import annotations

import ctypes
import fcntl
import mmap
import os
from pathlib import Path

# Conda's Python is built against a C library too old to have these, or os.memfd_create.
_CLOSE_ON_EXEC, _ALLOW_SEALING = 1, 2
_ADD_SEALS = 1033
_FIXED_SIZE, _NO_WRITES = 2 | 4, 8


def _memory_file(name: str) -> int:
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _CLOSE_ON_EXEC | _ALLOW_SEALING)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    return descriptor


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


class Arena:
    """A block of memory with no name, which only a process that is handed `descriptor` can map."""

    def __init__(self, size: int) -> None:
        self.descriptor = _memory_file("arena")
        os.ftruncate(self.descriptor, max(size, 1))
        fcntl.fcntl(self.descriptor, _ADD_SEALS, _FIXED_SIZE)
        self.bytes = mmap.mmap(self.descriptor, 0)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.bytes))

    def copy_from(self, other: Arena, size: int) -> None:
        ctypes.memmove(self.address, other.address, size)


def sealed_copy(path: Path) -> int:
    """A descriptor of a fixed copy. The checkout is writable, and a write to a library alters it even once loaded."""
    descriptor = _memory_file(path.name)
    with open(descriptor, "wb", closefd=False) as copy:
        copy.write(path.read_bytes())
    fcntl.fcntl(descriptor, _ADD_SEALS, _FIXED_SIZE | _NO_WRITES)
    return descriptor
