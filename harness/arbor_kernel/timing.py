"""How long a benchmark samples, and what it subtracts."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

_SECONDS_PER_CASE = 0.1
_FEWEST_SAMPLES = 3
_SLOW_CASE_SECONDS = 0.15  # past this, a further sample costs more than it steadies
_HANDOVER_SAMPLES = 50


def sampling(seconds: float = _SECONDS_PER_CASE) -> Iterator[None]:
    """Yields once for each sample that there is time to take, and at least once. Warm up first."""
    start = time.perf_counter()
    taken = 0
    while True:
        yield
        taken += 1
        if time.perf_counter() - start >= (seconds if taken >= _FEWEST_SAMPLES else max(seconds, _SLOW_CASE_SECONDS)):
            return


def handover_seconds(empty_request: Callable[[], float]) -> float:
    """The least cost of waking a worker and waiting for it. Measure it before the worker loads a candidate."""
    return min(empty_request() for _ in range(_HANDOVER_SAMPLES))


def without_handover(seconds: float, handover: float) -> float:
    """Work that is shorter than the hand-over's own jitter cannot be resolved, and is given that floor."""
    return max(seconds - handover, handover / 10)
