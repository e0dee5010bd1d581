"""Memory that is shared with one worker, and files that no candidate can alter."""

from __future__ import annotations

import ctypes
import fcntl
import mmap
import os
from pathlib import Path

_FIXED_SIZE = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


class Arena:
    """A block of memory with no name, which only a process that is handed `descriptor` can map."""

    def __init__(self, size: int) -> None:
        self.descriptor = os.memfd_create("arena", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        os.ftruncate(self.descriptor, max(size, 1))
        fcntl.fcntl(self.descriptor, fcntl.F_ADD_SEALS, _FIXED_SIZE)
        self.bytes = mmap.mmap(self.descriptor, 0)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.bytes))

    def copy_from(self, other: Arena, size: int) -> None:
        ctypes.memmove(self.address, other.address, size)


def sealed_copy(path: Path) -> int:
    """A descriptor of an unchangeable copy. The checkout is writable, and writing to a library alters it once loaded."""
    descriptor = os.memfd_create(path.name, os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    with open(descriptor, "wb", closefd=False) as copy:
        copy.write(path.read_bytes())
    fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, _FIXED_SIZE | fcntl.F_SEAL_WRITE)
    return descriptor
