"""Drives the kernel harness directly, as Arbor does, and has a naive sgemm to drive it with."""

import json
import os
import re
import shutil
import subprocess
import sys

from harness import ROOT


class Kernel:
    """A repository, and a copy of the harness with the plan and the original source added."""

    def __init__(self, folder, original, files=None, python=sys.executable, **plan):
        self.repo, self.home = folder / "repo", folder / "harness"
        self.source = self.repo / plan["source"]
        self.python = python
        self.environment = dict(os.environ)
        shutil.copytree(ROOT / "harness", self.home)
        (self.home / "k/original").mkdir(parents=True)
        (self.home / "k/original" / plan["source"]).write_text(original)
        self.replan(plan)
        self.repo.mkdir()
        for name, text in {plan["source"]: original, **(files or {})}.items():
            (self.repo / name).write_text(text)

    def replan(self, plan):
        (self.home / "k/plan.json").write_text(json.dumps(plan))

    def run(self, command, seed=1):
        return subprocess.run(
            [self.python, "-I", self.home / "kernel.py", "k", command],
            cwd=self.repo,
            env={**self.environment, "ARBOR_SEED": str(seed)},
            capture_output=True,
            text=True,
            timeout=300,
        )

    def passes(self, command, seed=1):
        done = self.run(command, seed)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if command in ("bench", "roofline") else done.stdout

    def fails(self, command, message):
        done = self.run(command)
        assert (done.returncode, done.stdout) == (1, ""), done.stderr
        assert re.fullmatch(rf"error: .*({message}).*\n", done.stderr, re.DOTALL if command == "build" else 0)

    def build(self, source=None):
        if source is not None:
            self.source.write_text(source)
        self.passes("build")
        return self

    def is_accepted(self, cases):
        self.passes("check")
        times = self.passes("bench")
        assert list(times) == cases
        assert all(case["seconds"] > 0 for case in times.values())


SGEMM_PLAN = {
    "source": "k.c",
    "signature": "void sgemm(int M, int N, int K, const float A[M][K], const float B[K][N], float C[M][N])",
    "shapes": [{"M": 24, "N": 32, "K": 40}],
    "flops": "2*M*N*K",
}
PARAMETERS = "int M, int N, int K, const float* A, const float* B, float* C"
LOOPS = """
  for (int i = 0; i < M; ++i)
    for (int j = 0; j < N; ++j) {
      float sum = 0;
      for (int k = 0; k < K; ++k) sum += A[i * K + k] * B[k * N + j];
      C[i * N + j] = sum;
    }"""
NAIVE = f"void sgemm({PARAMETERS}) {{{LOOPS}\n}}\n"
