"""The kernel harness with OpenCL, CUDA and HIP."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness_rig import LOOPS, NAIVE, PARAMETERS, SGEMM_PLAN, Kernel

needs_opencl = pytest.mark.skipif(
    not (Path("/usr/include/CL/cl.h").exists() and any(Path("/etc/OpenCL/vendors").glob("*.icd"))),
    reason="needs ocl-icd-opencl-dev and pocl-opencl-icd",
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


OPENCL = """// launch: clear global(M * N)
// launch: sgemm global(N, M) local(8, 4)
#define PARAMETERS int M, int N, int K, global const float* A, global const float* B, global float* C
kernel void clear(PARAMETERS) { C[get_global_id(0)] = 0; }
kernel void sgemm(PARAMETERS) {
  const int j = get_global_id(0), i = get_global_id(1);
  if (i >= M || j >= N) return;
  for (int k = 0; k < K; ++k) C[i * N + j] += A[i * K + k] * B[k * N + j];
}"""


@needs_opencl
def test_opencl(tmp_path):
    kernel = Kernel(tmp_path, OPENCL, {"naive.c": NAIVE}, **{**SGEMM_PLAN, "source": "k.cl"}, reference="naive.c")
    kernel.build().is_accepted(["24x32x40"])
    assert kernel.passes("roofline")["24x32x40"]["compute_seconds"] > 0
    kernel.build(OPENCL.replace("i >= M || ", "")).fails("check", "wrote outside C")
    for old, new, message in [
        ("= 0; }", "= oops; }", "k.cl:4.*oops"),
        ("// launch", "// no launch", "0 launch lines"),
        ("global(N, M)", "global(N, L)", '"L" names L'),
        ("launch: clear", "launch: absent", "looking for the kernel absent"),
    ]:
        kernel.source.write_text(OPENCL.replace(old, new))
        kernel.fails("build", message)


GPU = f"""__global__ void cell({PARAMETERS}) {{
  float sum = 0;
  for (int k = 0; k < K; ++k) sum += A[blockIdx.y * K + k] * B[k * N + blockIdx.x];
  C[blockIdx.y * N + blockIdx.x] = sum;
}}
void sgemm({PARAMETERS}) {{ cell<<<dim3(N, M), 1>>>(M, N, K, A, B, C); }}"""


@pytest.mark.parametrize(
    "source", [pytest.param("k.cu", marks=needs("nvcc")), pytest.param("k.hip", marks=needs("hipcc"))]
)
def test_a_gpu_kernel_builds_anywhere_and_runs_where_there_is_a_device(tmp_path, source):
    kernel = Kernel(tmp_path, GPU, {"naive.c": NAIVE}, **{**SGEMM_PLAN, "source": source}, reference="naive.c").build()
    for command in ("check", "roofline"):
        done = kernel.run(command)
        assert done.returncode == 0 or re.fullmatch(r"error: .*no (CUDA|HIP) device is available.*\n", done.stderr)


# Enough of a runtime for the driver. Work on `stream` is done at a synchronisation, and on `late` at a full copy.
STAND_IN_RUNTIME = """#pragma once
#include <stdlib.h>
#include <string.h>
enum cudaError_t { cudaSuccess };
enum { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
struct Work { void (*function)(int, int, int, const float*, const float*, float*); int M, N, K;
              const float *A, *B; float* C; };
struct Queue {
  Work work[128];
  int count;
  void drain() { for (; count; --count) { Work& w = work[count - 1]; w.function(w.M, w.N, w.K, w.A, w.B, w.C); } }
};
inline Queue stream, late;
inline const char* cudaGetErrorString(cudaError_t) { return ""; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaGetDeviceCount(int* count) { *count = 1; return cudaSuccess; }
inline cudaError_t cudaMalloc(void** block, size_t size) { *block = malloc(size); return cudaSuccess; }
inline cudaError_t cudaFree(void* block) { free(block); return cudaSuccess; }
inline cudaError_t cudaDeviceSynchronize() { stream.drain(); return cudaSuccess; }
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t size, int) {
  if (size > 64) late.drain();
  memcpy(to, from, size);
  return cudaSuccess;
}"""
STAND_IN_NVCC = """#!/bin/sh
for word; do
  shift
  case $word in -Xcompiler | -arch=*) ;; *.cu) set -- "$@" -x c++ "$word" -x none ;; *) set -- "$@" "$word" ;; esac
done
exec c++ -std=c++17 -rdynamic -I "$(dirname "$0")" "$@"
"""
STAND_IN_NCU = """#!/bin/sh
shift 5
echo "==PROF== Connected" && "$@" && echo '"Kernel Name","Metric Value"'
"""


def test_the_gpu_driver_waits_for_streams_and_refuses_later_work(tmp_path):
    def on(queue):
        enqueue = f"{queue}.work[{queue}.count++] = {{multiply, M, N, K, A, B, C}};"
        source = f"static void multiply({PARAMETERS}) {{{LOOPS}}}\nvoid sgemm({PARAMETERS}) {{ {enqueue} }}"
        return "#include <cuda_runtime.h>\n" + source

    for name, text in {"cuda_runtime.h": STAND_IN_RUNTIME, "nvcc": STAND_IN_NVCC, "ncu": STAND_IN_NCU}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    kernel = Kernel(tmp_path, on("stream"), **{**SGEMM_PLAN, "source": "k.cu"})
    kernel.environment["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    kernel.build().is_accepted(["24x32x40"])
    assert kernel.passes("counters") == '"Kernel Name","Metric Value"\n'
    kernel.build(on("late")).fails("bench", "C changed after the call had returned")
