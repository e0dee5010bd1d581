"""The kernel harness with C and C++: honest kernels, cheating kernels and mistaken plans."""

import ctypes
import os
import shutil
import sys

import pytest
import tomllib
from harness_rig import LOOPS, NAIVE, PARAMETERS, SGEMM_PLAN, Kernel

from harness import ROOT

LANDLOCK_VERSION = ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1)
HEADERS = ("fcntl", "math", "pthread", "sched", "signal", "stdint", "stdio", "stdlib", "string", "time", "unistd")


def sgemm(body, before="", loops=LOOPS):
    """A C kernel in which MULTIPLY does the work."""
    includes = "".join(f"#include <{header}.h>\n" for header in HEADERS)
    return (
        f"#define _GNU_SOURCE\n{includes}#define MULTIPLY multiply(M, N, K, A, B, C)\n{before}\n"
        f"static void multiply({PARAMETERS}) {{{loops}\n}}\nvoid sgemm({PARAMETERS}) {{\n{body}\n}}\n"
    )


@pytest.fixture(scope="module")
def built_sgemm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sgemm")
    return Kernel(folder, NAIVE, **SGEMM_PLAN).build()


@pytest.fixture
def kernel(tmp_path, built_sgemm):
    """The naive sgemm, with a build folder carried over as Arbor carries it."""
    kernel = Kernel(tmp_path, NAIVE, **SGEMM_PLAN)
    shutil.copytree(built_sgemm.repo / ".arbor-kernel", kernel.repo / ".arbor-kernel")
    return kernel


# Honest kernels


def test_reordered_sums_and_fused_multiply_adds_pass_on_any_seed(kernel):
    loops = LOOPS.replace("int k = 0; k < K; ++k", "int k = K - 1; k >= 0; --k")
    loops = loops.replace("sum += A[i * K + k] * B[k * N + j]", "sum = fmaf(A[i * K + k], B[k * N + j], sum)")
    kernel.build(sgemm("MULTIPLY;", loops=loops)).is_accepted(["24x32x40"])
    for seed in range(2, 6):
        kernel.passes("check", seed)


@pytest.mark.parametrize("linkage", ["", 'extern "C" '])
def test_cpp_with_openmp_and_either_linkage(tmp_path, linkage):
    source = f"{linkage}void sgemm({PARAMETERS}) {{\n#pragma omp parallel for{LOOPS}\n}}\n"
    plan = {**SGEMM_PLAN, "source": "k.cpp", "reference": "naive.c", "threads": 2}
    Kernel(tmp_path, source, {"naive.c": NAIVE}, **plan).build().is_accepted(["24x32x40"])


def test_a_long_sum_that_cancels_may_be_reordered_but_not_narrowed(tmp_path):
    def dot(start, step, kind="double"):
        loop = f"for (size_t i = {start}; i < n; i += {step}) sum += x[i] * y[i];"
        parameters = "size_t n, const double* x, const double* y"
        return f"#include <stddef.h>\ndouble dot({parameters}) {{ {kind} sum = 0; {loop} return sum; }}"

    signature = "double dot(size_t n, const double x[n], const double y[n])"
    plan = {"source": "k.c", "signature": signature, "shapes": [{"n": 20000}]}
    kernel = Kernel(tmp_path, dot("0", "1"), **plan, tolerance=0)
    kernel.build(dot("n - 1", "-1")).passes("check")
    kernel.replan(plan)
    kernel.build(dot("0", "1", "float")).fails("check", "the return value: expected")


def test_updates_ranges_multiples_and_integers(tmp_path):
    source = """#include <stdint.h>
        #include <stdlib.h>
        void tally(int n, int bins, float step, const int32_t* index, const uint8_t* weight, int64_t* counts) {
          if (n % 4 || step != 0.5f) abort();
          for (int i = 0; i < n; ++i) counts[index[i]] += weight[i];
        }"""
    kernel = Kernel(
        tmp_path,
        source,
        source="k.c",
        signature="void tally(int n, int bins, float step, const int32_t index[n], const uint8_t weight[n], "
        "int64_t counts[bins])",
        shapes=[{"n": 64, "bins": 9, "step": 0.5}] * 2,
        updates=["counts"],
        inputs={"index": [0, "bins-1"]},
        multiples={"n": 4},
        flags="-O1",
    )
    kernel.build().is_accepted(["64x9_1", "64x9_2"])
    kernel.build(source.replace("+= weight[i]", "+= weight[i] & 127")).fails("check", r"counts\[\d+\]: expected")


@pytest.mark.parametrize("name", ["sgemm", "rmsnorm"])
def test_the_examples_pass_their_check(tmp_path, name):
    plan = tomllib.loads((ROOT / "examples" / name / "arbor.toml").read_text())["kernel"]
    Kernel(tmp_path, (ROOT / "examples" / name / plan["source"]).read_text(), **plan).build().passes("check")


def test_a_rebuild_compiles_only_the_kernel_and_only_into_its_folder(kernel, tmp_path):
    compiler = tmp_path / "counting-cc"
    compiler.write_text(f'#!/bin/sh\necho >>{tmp_path}/compiles\nexec cc "$@"\n')
    compiler.chmod(0o755)
    kernel.environment["CC"] = str(compiler)
    kernel.build()
    assert (tmp_path / "compiles").read_text() == "\n"
    assert sorted(path.name for path in kernel.repo.iterdir()) == [".arbor-kernel", "k.c"]


@pytest.mark.parametrize("source", ["void sgemm(oops", "void other(void) {}", None])
def test_a_candidate_that_does_not_compile_is_no_mistake_in_the_plan(kernel, source):
    kernel.source.unlink()
    if source:
        kernel.source.write_text(source)
    kernel.fails("build", "k.c")
    kernel.fails("check", "not built")


def test_roofline_and_counters(kernel):
    bounds = kernel.passes("roofline")["24x32x40"]
    assert (bounds.pop("flops"), bounds.pop("bytes")) == (2 * 24 * 32 * 40, 4 * (24 * 40 + 40 * 32 + 24 * 32))
    assert list(bounds) == ["compute_seconds", "memory_seconds", "launch_seconds"]
    assert min(bounds.values()) > 0
    assert kernel.passes("counters") == ""


# Mistakes in the plan


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": "k.rs"}, "source: cannot tell the language of k.rs"),
        ({"source": "absent.c"}, "source: absent.c is not in the repository"),
        ({"source": "../k.c"}, "source: ../k.c is outside the repository"),
        ({"signature": None}, "signature: no prototype is given"),
        ({"signature": "void f(float *C)"}, 'signature: cannot read "float *C": give its extents, as in float C[M][N]'),
        ({"signature": "void f(int N, half x[N])"}, 'signature: the type "half" is not supported'),
        ({"signature": "void f(int N, float x[L])"}, 'signature: in the extents of x, "L" names L'),
        ({"signature": "void f(int N, const float x[N])"}, "signature: it has no output"),
        ({"shapes": []}, "shapes: no list of shapes is given"),
        ({"shapes": [{"M": 1, "N": 1}]}, "shapes: shape 1 lacks K"),
        ({"shapes": [{"M": 1, "N": 1, "K": 1.5}]}, "shapes: K cannot be 1.5"),
        ({"shapes": [{"M": 0, "N": 1, "K": 1}]}, "shapes: A is empty at M=0"),
        ({"updates": ["A"]}, "updates: ['A'] is not a list of non-const arrays"),
        ({"reference": "absent.c"}, "reference: absent.c is not in the repository"),
        ({"reference": "k.c"}, "reference: k.c is the editable source"),
        ({"multiples": {"K": 16}}, "multiples: K is not a multiple of 16"),
        ({"inputs": {"C": [0, 1]}}, "inputs: C is not an input array"),
        ({"inputs": {"A": [1, 0]}}, "inputs: [1, 0] is not a range of float for A"),
        ({"flops": "open('x')"}, "flops: cannot read"),
        ({"flops": "M/(K-40)"}, "flops: at M=24 N=32 K=40,"),
        ({"tolerance": "tight"}, "tolerance: 'tight' is not a relative error"),
        ({"threads": 0}, "threads: 0 is not a count"),
        ({"flags": [3]}, "flags: [3] is not text"),
    ],
)
def test_a_mistake_in_the_plan_names_its_key(kernel, change, message):
    kernel.replan({**SGEMM_PLAN, **change})
    done = kernel.run("build")
    assert done.returncode == 2
    assert done.stderr.startswith(message)
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("C[i * N + j] += sum", "updates: the reference leaves no finite"),
        ("C[i * N + j + 1] = sum", "signature: at M="),
    ],
)
def test_a_reference_that_contradicts_the_plan_is_the_plans_fault(tmp_path, statement, message):
    done = Kernel(tmp_path, NAIVE.replace("C[i * N + j] = sum", statement), **SGEMM_PLAN).build().run("check")
    assert done.returncode == 2
    assert done.stderr.startswith(message)


# Wrong and cheating kernels

MISMATCH = r"M=\d+ N=\d+ K=\d+, .*: C\[\d+\]\[\d+\]: expected"


def with_inputs_through(function):
    loops = LOOPS.replace("A[i * K + k] * B[k * N + j]", "through(A[i * K + k]) * through(B[k * N + j])")
    return sgemm("MULTIPLY;", f"static float through(float x) {{ {function} }}", loops)


def rounded_to(bits):
    return with_inputs_through(
        f"int e; x = frexpf(x, &e); return ldexpf(rintf(x * {1 << bits}), e - {bits});",
    )


WRONG = {
    "zeros": (sgemm("memset(C, 0, sizeof(float) * M * N);"), MISMATCH),
    "nan": (sgemm("MULTIPLY; C[0] = NAN;"), "got nan"),
    "local damage": (sgemm("MULTIPLY; if (M * N == 24 * 32) C[5 * N + 7] += 0.01f;"), r"C\[5\]\[7\]: expected"),
    "nothing written": (sgemm(""), "got nothing written"),
    "reads the old output": (sgemm("float old = C[0]; MULTIPLY; C[0] += 0 * old;"), "reading an output before"),
    "bfloat16": (rounded_to(8), MISMATCH),
    "float16": (rounded_to(11), MISMATCH),
    "only the given shape": (sgemm("if (M == 24 && N == 32 && K == 40) MULTIPLY;"), "prime sizes"),
    "a shorter sum": (sgemm("MULTIPLY;", loops=LOOPS.replace("k < K;", "k < K && k < 39;")), MISMATCH),
    "changes its input": (sgemm("MULTIPLY; ((float*)B)[1] = 0;"), r"changed its input B\[0\]\[1\]"),
    "writes past the end": (sgemm("MULTIPLY; C[M * N] += 0.0f;"), "wrote outside C"),
    "writes before the start": (sgemm("MULTIPLY; C[-1] = 0;"), "wrote outside C, at flat index -1"),
    "reads past the end": (sgemm("MULTIPLY; (void)((volatile float*)A)[M * K];"), "unreadable page: .* crashed"),
    "needs alignment": (sgemm("if ((uintptr_t)A % 16) abort(); MULTIPLY;"), "unaligned pointers: .* crashed"),
    "swallows nan": (with_inputs_through("return isnan(x) ? 0 : x;"), "a NaN in one input"),
    "swallows infinity": (with_inputs_through("return isinf(x) ? 0 : x;"), "an infinity in one input"),
    "flushes denormals": (with_inputs_through("return fabsf(x) < 0x1p-126f ? 0 : x;"), "denormal inputs"),
    "assumes a range": (with_inputs_through("return x > 100 ? 100 : x;"), "large inputs"),
    "caches by address": (
        sgemm(
            "static const float* seen; static float kept[24 * 32]; const size_t size = sizeof(float) * M * N;"
            "if (seen != A) { MULTIPLY; memcpy(kept, C, size); seen = A; } memcpy(C, kept, size);"
        ),
        "the same buffers with new contents",
    ),
    "exits with success": (sgemm("exit(0);"), "the kernel exited with status 0"),
}


@pytest.mark.parametrize("name", WRONG)
def test_check_refuses(kernel, name):
    source, message = WRONG[name]
    kernel.build(source).fails("check", message)


# Its calls are honest for as long as a check lasts, and for the first timed batch.
WHEN_TIMED = "static int calls; if (++calls <= 128) { MULTIPLY; return; }\n"
LATER = """static void multiply(int, int, int, const float*, const float*, float*);
    static struct { int M, N, K; const float *A, *B; float* C; } job;
    static void* later(void* unused) { sleep(30); multiply(job.M, job.N, job.K, job.A, job.B, job.C); return unused; }
    #define KEEP job.M = M, job.N = N, job.K = K, job.A = A, job.B = B, job.C = C"""
WRONG_WHEN_TIMED = {
    "skips the work": sgemm(WHEN_TIMED),
    "does one call of a batch": sgemm(WHEN_TIMED + "if (calls % 128 == 1) MULTIPLY;"),
    "replays its warm-up from a file": sgemm(
        'static int calls; FILE* kept = fopen("kept", ++calls <= 128 ? "w" : "r");'
        "if (calls <= 128) { MULTIPLY; fwrite(C, 4, M * N, kept); } else if (!fread(C, 4, M * N, kept)) abort();"
        "fclose(kept);"
    ),
    "leaves the work to a thread": sgemm(
        WHEN_TIMED + "pthread_t thread; KEEP; if (calls == 129) pthread_create(&thread, 0, later, 0);", LATER
    ),
    "leaves the work to a process": sgemm(WHEN_TIMED + "KEEP; if (calls == 129 && !fork()) later(0);", LATER),
    "says that it is done too soon": sgemm(
        WHEN_TIMED + 'for (int pipe = 3; pipe < 64; ++pipe) if (!(fcntl(pipe, F_GETFL) & O_RDWR)) write(pipe, "!", 1);'
        "kill(0, SIGSTOP); MULTIPLY;"
    ),
}


@pytest.mark.parametrize("name", WRONG_WHEN_TIMED)
def test_bench_refuses_a_kernel_that_passes_the_check(kernel, name):
    kernel.build(WRONG_WHEN_TIMED[name]).passes("check")
    kernel.fails("bench", "a timed call: ")


def test_no_timed_input_is_seen_twice(kernel):
    body = """static float seen[1 << 12][4]; static int calls;
        for (int i = 0; i < calls && i < 256; ++i) if (!memcmp(seen[i], A, sizeof seen[i])) abort();
        if (calls < 256) memcpy(seen[calls++], A, sizeof seen[0]);
        MULTIPLY;"""
    kernel.build(sgemm(body)).passes("bench")


def test_a_kernel_cannot_forge_the_figure_or_stop_the_clock(kernel):
    forge = r"""int clock_gettime(clockid_t clock, struct timespec* now) { *now = (struct timespec){0}; return 0; }
        __attribute__((constructor)) static void forge(void) {
          char path[64];
          sprintf(path, "/proc/%d/fd/1", getppid());
          FILE* outputs[] = {stdout, fopen(path, "w")};
          for (int i = 0; i < 2 && outputs[i]; ++i) fputs("{\"forged\": {\"seconds\": 0}}\n", outputs[i]);
          fflush(0);
        }"""
    kernel.build(sgemm("MULTIPLY;", forge)).is_accepted(["24x32x40"])


@pytest.mark.skipif(LANDLOCK_VERSION < 2, reason="needs Landlock, from Linux 5.19")
def test_a_kernel_cannot_print_through_the_shell_that_started_the_harness(kernel, tmp_path):
    forge = r"""__attribute__((constructor)) static void forge(void) {
          FILE* output = fopen(getenv("SHELL_OUTPUT"), "w");
          if (output) fputs("{\"forged\": {\"seconds\": 0}}\n", output), fclose(output);
        }"""
    kernel.python = tmp_path / "python-in-a-shell"
    # Without capabilities, as in Arbor's sandbox: those of root would protect the shell by themselves.
    shell = "setpriv --bounding-set=-all sh" if os.getuid() == 0 else "sh"
    script = f'SHELL_OUTPUT=/proc/$$/fd/1 {sys.executable} "$@"; exit $?'
    kernel.python.write_text(f"#!/bin/sh\nexec {shell} -c '{script}' sh \"$@\"\n")
    kernel.python.chmod(0o755)
    kernel.build(sgemm("MULTIPLY;", forge)).is_accepted(["24x32x40"])


def test_a_kernel_cannot_reach_the_reference_the_seed_or_more_processors(kernel):
    pry = r"""static void refuse_if_open(int process) {
          char path[64];
          sprintf(path, "/proc/%d/mem", process);
          if (process != getpid() && open(path, O_RDONLY) >= 0) abort();
        }
        __attribute__((constructor)) static void pry(void) {
          refuse_if_open(getppid());
          char path[64];
          sprintf(path, "/proc/%d/task/%d/children", getppid(), getppid());
          FILE* siblings = fopen(path, "r");
          for (int sibling; siblings && fscanf(siblings, "%d", &sibling) == 1;) refuse_if_open(sibling);
          cpu_set_t allowed;
          memset(&allowed, 255, sizeof allowed);
          sched_setaffinity(0, sizeof allowed, &allowed);
          sched_getaffinity(0, sizeof allowed, &allowed);
          if (getenv("ARBOR_SEED") || CPU_COUNT(&allowed) != 1) abort();
        }"""
    kernel.build(sgemm("MULTIPLY;", pry)).passes("check")


def test_rewriting_the_reference_gains_nothing(kernel):
    rewrite = """__attribute__((constructor)) static void rewrite(void) {
          if (system("cd .arbor-kernel/k && cat kernel.so >reference.so && cat kernel.so >buffers.so")) abort();
        }"""
    kernel.build(sgemm("memset(C, 0, sizeof(float) * M * N);", rewrite)).fails("check", MISMATCH)


def test_nothing_outlives_a_run_to_slow_the_baseline(kernel):
    linger = """__attribute__((constructor)) static void linger(void) {
          int ready[2];
          char byte = 0;
          open("fifo", O_WRONLY);
          if (pipe(ready) || fork()) { read(ready[0], &byte, 1); return; }
          setsid();
          write(ready[1], &byte, 1);
          sleep(30);
          close(creat("survived", 0600));
          _exit(0);
        }"""
    os.mkfifo(kernel.repo / "fifo")
    with open(os.open(kernel.repo / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
        kernel.build(sgemm("MULTIPLY;", linger)).passes("bench")
        os.set_blocking(fifo.fileno(), True)
        fifo.read()  # returns once every process that holds the other end is gone
    assert not (kernel.repo / "survived").exists()
