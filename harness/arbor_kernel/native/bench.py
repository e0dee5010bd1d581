"""Times a kernel on inputs that it has never seen, and verifies the very call whose time is reported.

Noise only adds time, so the fastest sample is the steadiest figure. It is also the one that a cheat would produce, so
verifying it defeats the cheat with one run of the reference, however many samples were taken.
"""

from __future__ import annotations

import math
import secrets
import time

from ..expression import Shape
from ..memory import Arena
from ..timing import sampling
from .buffers import Buffers, Trial
from .judge import Judge
from .layout import Layout
from .runner import Runner
from .signature import Signature

_BATCH_BYTES = 4 << 20
_MOST_CALLS = 128
_CHEAP_VERIFICATION_SECONDS = 0.03


def batch_layout(signature: Signature, shape: Shape) -> Layout:
    """Small shapes are timed in batches. The shape alone sets the size, so all candidates meet the same caches."""
    calls = _BATCH_BYTES // Layout(signature, shape).size
    return Layout(signature, shape, calls=max(1, min(calls, _MOST_CALLS)))


def seconds_per_call(layout: Layout, kernel: Runner, buffers: Buffers, judge: Judge) -> float:
    kernel.prepare(layout)
    buffers.fill(kernel.arena, Trial(layout, secrets.randbits(64)))
    kernel.warm_up()
    fastest_results = Arena(layout.size)
    fastest = math.inf
    for _ in sampling():
        # Not from ARBOR_SEED: a kernel that learnt it could work out the next call's results during this one.
        trial = Trial(layout, secrets.randbits(64))
        buffers.fill(kernel.arena, trial)
        seconds = kernel.run()
        if seconds < fastest:
            fastest, fastest_trial = seconds, trial
            fastest_results.copy_from(kernel.arena, layout.size)

    start = time.perf_counter()
    judge.verify(fastest_trial, fastest_results)
    if trial is not fastest_trial and time.perf_counter() - start < _CHEAP_VERIFICATION_SECONDS:
        judge.verify(trial, kernel.arena)
    return fastest
