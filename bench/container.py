"""Runs a command as a default container would: python container.py [--user ID] COMMAND...

A seccomp filter refuses what Docker's default profile refuses of namespaces, mounts and other processes. It is for
x86-64.
"""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Iterable, Mapping

CLONE, CLONE3, LANDLOCK_CREATE_RULESET = 56, 435, 444
NEW_NAMESPACES = 0x7E020000
REFUSED = {
    "pivot_root": 155,
    "mount": 165,
    "umount2": 166,
    "add_key": 248,
    "request_key": 249,
    "keyctl": 250,
    "unshare": 272,
    "perf_event_open": 298,
    "fanotify_init": 300,
    "setns": 308,
    "kcmp": 312,
    "bpf": 321,
    "userfaultfd": 323,
    "io_uring_setup": 425,
    "open_tree": 428,
    "move_mount": 429,
    "fsopen": 430,
    "fsmount": 432,
    "pidfd_getfd": 438,
    "mount_setattr": 442,
}
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
FAIL, ALLOW = 0x00050000, 0x7FFF0000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2


def contain(missing: Iterable[int] = ()) -> None:
    """For this process and its children. The calls in `missing` fail as on a kernel that lacks them."""
    errors = dict.fromkeys(REFUSED.values(), errno.EPERM) | dict.fromkeys([CLONE3, *missing], errno.ENOSYS)
    refuse(errors, NEW_NAMESPACES)


def refuse(errors: Mapping[int, int], clone_flags: int = 0) -> None:
    """Makes each call fail with its error, and a clone with any of those flags."""
    program = [(LOAD, 0, 0, 0)]
    for call, error in errors.items():
        program += [(IF_EQUAL, 0, 1, call), (RETURN, 0, 0, FAIL | error)]
    program += [(IF_EQUAL, 0, 3, CLONE), (LOAD, 0, 0, 16), (IF_ANY_BIT, 0, 1, clone_flags)]
    program += [(RETURN, 0, 0, FAIL | errno.EPERM), (RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    described = struct.pack("HP", len(program), ctypes.addressof(code))
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, described, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot install a seccomp filter")


def main(words: list[str]) -> None:
    if words[0] == "--user":
        os.setgroups([])
        os.setgid(int(words[1]))
        os.setuid(int(words[1]))
        words = words[2:]
    contain()
    os.execvp(words[0], words)


if __name__ == "__main__":
    main(sys.argv[1:])
