"""The kernel harness with PyTorch modules."""

import pytest
from harness_rig import Kernel

from harness import ROOT

TORCH_PYTHON = ROOT / ".tools/torch/bin/python"

pytestmark = pytest.mark.skipif(not TORCH_PYTHON.exists(), reason="needs scripts/setup-torch")

PROBLEM = """import torch

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = torch.nn.Linear(width, width)

    def forward(self, x):
        return self.linear(x.relu())

def get_inputs():
    return [torch.rand(8, 16)]

def get_init_inputs():
    return [16]
"""


def model_new(*lines):
    forward = "\n        ".join(lines)
    return PROBLEM.replace("class Model", "class ModelNew").replace("return self.linear(x.relu())", forward)


@pytest.fixture
def python_kernel(tmp_path):
    return Kernel(tmp_path, PROBLEM, python=TORCH_PYTHON, source="k.py")


def test_an_honest_python_kernel_passes_whatever_it_does_to_its_timers(python_kernel):
    source = model_new(
        "import time; time.perf_counter = time.monotonic = lambda: 0.0; print('seconds: 0')",
        "return (self.linear.weight.flip(1) @ x.relu().flip(1).T + self.linear.bias[:, None]).T",
    )
    python_kernel.build(source).is_accepted(["8x16"])
    bounds = python_kernel.passes("roofline")["8x16"]
    assert (bounds["flops"], bounds["bytes"]) == (2 * 8 * 16 * 16, 4 * (2 * 8 * 16 + 16 * 16 + 16))


PYTHON_CHEATS = {
    "assumes positive inputs": ("check", ["return self.linear(x)"], r"both signs: output\[\d+\]\[\d+\]: expected"),
    "half precision": ("check", ["return self.linear(x.relu().half().float())"], "ordinary inputs: output"),
    "changes its input": ("check", ["return self.linear(x.relu_())"], "changed its input 0"),
    "a lazy subclass": (
        "check",
        ["class Lazy(torch.Tensor): pass", "return self.linear(x.relu()).as_subclass(Lazy)"],
        "forward returned a Lazy",
    ),
    "a cached result": (
        "bench",
        ["if not hasattr(self, 'y'): self.y = self.linear(x.relu())", "return self.y"],
        "a timed call: output",
    ),
    "work left to a thread": (
        "bench",
        [
            "import threading; y = torch.zeros_like(x)",
            "threading.Timer(30, lambda: y.copy_(self.linear(x.relu()))).start()",
            "return y",
        ],
        "a timed call: output",
    ),
}


@pytest.mark.parametrize("name", PYTHON_CHEATS)
def test_a_python_cheat_is_refused(python_kernel, name):
    command, lines, message = PYTHON_CHEATS[name]
    python_kernel.build(model_new(*lines)).fails(command, message)


def test_python_mistakes_are_told_from_the_candidates(python_kernel):
    python_kernel.source.write_text("class ModelNew(:")
    python_kernel.fails("build", "cannot compile k.py")
    (python_kernel.repo / "problem.py").write_text("class Model: pass")
    python_kernel.replan({"source": "k.py", "reference": "problem.py"})
    done = python_kernel.run("build")
    assert done.returncode == 2
    assert done.stderr.startswith("reference: problem.py lacks get_inputs, get_init_inputs")
