"""Times one compiled example kernel in turns with its rivals, on one thread. bench/kernels.py runs it."""

import ctypes
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import scipy_openblas32
import tomllib
import torch

ROUNDS = 60
ROW_MAJOR, AS_IT_IS = 101, 111

Calls = dict[str, Callable[[], Any]]


def pointers(*tensors: Any) -> list[ctypes.c_void_p]:
    return [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]


def sgemm(library: ctypes.CDLL, shape: dict[str, Any]) -> Calls:
    m, n, k = shape["M"], shape["N"], shape["K"]
    a, b, ours, theirs = torch.randn(m, k), torch.randn(k, n), torch.empty(m, n), torch.empty(m, n)
    blas = ctypes.CDLL(str(next(Path(scipy_openblas32.get_lib_dir()).glob("libscipy_openblas*.so"))))
    blas.scipy_openblas_get_config.restype = ctypes.c_char_p
    one, zero = ctypes.c_float(1), ctypes.c_float(0)

    def arbors() -> Any:
        library.sgemm(m, n, k, *pointers(a, b, ours))
        return ours

    def openblas() -> Any:
        at_a, at_b, at_c = pointers(a, b, theirs)
        blas.scipy_cblas_sgemm(ROW_MAJOR, AS_IT_IS, AS_IT_IS, m, n, k, one, at_a, k, at_b, n, zero, at_c, n)
        return theirs

    return {"ours": arbors, blas.scipy_openblas_get_config().decode(): openblas}


def rmsnorm(library: ctypes.CDLL, shape: dict[str, Any]) -> Calls:
    m, n, eps = shape["M"], shape["N"], shape["eps"]
    x, weight = torch.randn(m, n), torch.randn(n)

    def arbors() -> Any:
        y = torch.empty(m, n)  # as PyTorch's own must
        library.rmsnorm(m, n, ctypes.c_float(eps), *pointers(x, weight, y))
        return y

    return {
        "ours": arbors,
        f"PyTorch {torch.__version__} rms_norm": lambda: torch.nn.functional.rms_norm(x, (n,), weight, eps),
        "the same as eager operators": lambda: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps) * weight,
    }


def best_time(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    path = Path(sys.argv[1])
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for shape in tomllib.loads(Path(sys.argv[2]).read_text())["kernel"]["shapes"]:
        calls = {"sgemm": sgemm, "rmsnorm": rmsnorm}[path.stem](ctypes.CDLL(str(path)), shape)
        rounds = [
            {name: best_time(calls[name]) for name in random.sample(list(calls), len(calls))} for _ in range(ROUNDS)
        ]
        for rival in list(calls)[1:]:
            torch.testing.assert_close(calls["ours"](), calls[rival](), rtol=1e-4, atol=1e-3)
            low, middle, high = statistics.quantiles([times[rival] / times["ours"] for times in rounds])
            ours = 1e3 * statistics.median(times["ours"] for times in rounds)
            ratio = f"{middle:.2f} (quartiles {low:.2f}, {high:.2f})"
            print(f"{path.stem} {shape}: {ours:.3f} ms, {ratio} times as fast as {rival}")


if __name__ == "__main__":
    main()
