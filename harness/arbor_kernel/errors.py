"""The two ways in which a command fails."""

import contextlib
from collections.abc import Iterator


class PlanError(Exception):
    """A mistake in the user's [kernel] table: exit status 2. Nothing that a candidate does may raise it."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(f"{key}: {' '.join(message.split())}")


class KernelError(Exception):
    """The kernel does not compile, cannot run or is wrong: exit status 1."""


@contextlib.contextmanager
def blaming(case: str) -> Iterator[None]:
    """Names the case in any KernelError."""
    try:
        yield
    except KernelError as failure:
        raise KernelError(f"{case}: {failure}") from None
