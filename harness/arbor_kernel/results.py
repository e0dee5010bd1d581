"""What `roofline` reports."""

from typing import NamedTuple


class Bounds(NamedTuple):
    """The work in one call, and the least time in which this machine could do each part of it."""

    flops: float
    bytes: int
    compute_seconds: float
    memory_seconds: float
    launch_seconds: float
