"""Hardware counters of one CUDA call, from Nsight Compute."""

from __future__ import annotations

import secrets
import subprocess
import tempfile

from ..errors import KernelError
from ..memory import Arena
from .buffers import Buffers, Trial
from .layout import Layout
from .problem import Problem
from .runner import pack_job, pack_request
from .toolchain import Program

_NCU = ("ncu", "--csv", "--section", "SpeedOfLight", "--section", "Occupancy")


def cuda_counters(kernel: Program, problem: Problem, buffers: Buffers) -> str:
    layout = Layout(problem.signature, max(problem.shapes, key=problem.traffic))
    arena = Arena(layout.size)
    buffers.fill(arena, Trial(layout, secrets.randbits(64)))
    job = pack_job(problem.signature, layout, [])
    script = pack_request("L") + pack_request("P") + job + pack_request("U") + pack_request("R")
    with tempfile.TemporaryFile() as requests:
        requests.write(script)
        requests.seek(0)
        descriptors = (arena.descriptor, requests.fileno())
        driver = [str(kernel.driver), str(kernel.binary), "open", *map(str, descriptors), "-1"]
        done = subprocess.run([*_NCU, *driver], pass_fds=descriptors, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise KernelError(f"ncu failed: {' '.join((done.stdout + done.stderr).split())}")
    return "".join(line for line in done.stdout.splitlines(keepends=True) if line.startswith('"'))
