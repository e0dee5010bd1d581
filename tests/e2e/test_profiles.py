"""`arbor profile`, and what a search does with a profile."""

import json

import pytest
from support import add_playbook, app

# Each function spins for a set CPU time, so the ranking does not depend on the machine's load.
NATIVE = """
    #include <time.h>
    #define SPIN(until) while (clock() < (until) * CLOCKS_PER_SEC) for (volatile int i = 0; i < 200000; ++i) {}
    __attribute__((noinline)) static void cool(void) { SPIN(0.1) }
    __attribute__((noinline)) static void hot(void) { SPIN(0.7) }
    int main(void) { cool(); hot(); }
    """
PYTHON = """
    import time

    def hot():
        while time.process_time() < 0.8:
            for _ in range(10000):
                pass

    hot()
    """


@pytest.mark.parametrize("linking", ["", "-static"])
def test_a_native_program_is_profiled_with_no_set_up(make, linking):
    repo = make(
        {"arbor.toml": f"[target]\nbuild = 'cc -O1 {linking} app.c -o app'\nbench = './app; true'\n", "app.c": NATIVE}
    )
    ranked = repo.arbor("profile")["bottlenecks"]
    assert (ranked[0]["name"], ranked[0]["group"]) == ("hot", "program")
    assert sum(bottleneck["share"] for bottleneck in ranked) == pytest.approx(1)


@pytest.mark.parametrize("compiler", ["cc -O2", "cc -O0", "cc -O2 -static", "clang -O2"])
def test_native_code_has_callers_and_lines_with_no_frame_pointers_or_debug_flags(make, compiler):
    library = """\
        // The line of the loop below is the third.
        static inline __attribute__((always_inline)) void inner(void) {
          for (volatile int i = 0; i < 200000; ++i) {}
        }
        __attribute__((noinline)) void leaf(void) { volatile char room[40000]; room[0] = 1; inner(); }
        void outer(void) { for (int i = 0; i < 1500; ++i) leaf(); }
        """
    bench = "void outer(void);\nint main(void) {\n"
    bench += "  for (volatile int i = 0; i < 100000000; ++i) {}\n  outer();\n}\n"
    toml = f"[target]\nbuild = '{compiler} lib/work.c bench.c -o app'\nbench = './app'\nedit = ['lib/**']\n"
    repo = make({"arbor.toml": toml, "lib/work.c": library, "bench.c": bench})
    profile = repo.arbor("profile")
    named = {function["name"]: function for function in profile["bottlenecks"]}
    assert [named[name]["callers"][0]["name"] for name in ("inner", "leaf", "outer")] == ["leaf", "outer", "main"]
    assert named["main"]["inclusive"] > named["outer"]["inclusive"] >= named["inner"]["share"] > 0
    assert (named["inner"]["lines"][0]["file"], named["inner"]["lines"][0]["line"]) == ("lib/work.c", 3)
    assert (named["main"]["harness"], named["inner"]["harness"]) == (True, False)
    assert "lib/work.c:3" in repo.plain("profile").stdout


@pytest.mark.parametrize("variables", ["", "PYTHONPATH=. "])
def test_a_short_python_run_keeps_its_functions_and_lines(make, variables):
    files = {
        "lib.py": "def hot():\n    while spent() < 0.05: sum(range(5000))\n\nfrom time import process_time as spent\n"
    }
    toml = f"[target]\nbench = '{variables}python3 bench.py'\nedit = ['lib.py']\n"
    top = make({"arbor.toml": toml, "bench.py": "import lib\nlib.hot()\n", **files}).arbor("profile")["bottlenecks"][0]
    assert (top["name"], top["callers"][0]["name"]) == ("hot (lib.py)", "<module> (bench.py)")
    assert (top["lines"][0]["file"], top["lines"][0]["line"]) == ("lib.py", 2)


def test_python_is_profiled_by_its_own_functions(make):
    repo = make({"arbor.toml": "[target]\nbench = 'python3 app.py'\n", "app.py": PYTHON})
    assert repo.arbor("profile")["bottlenecks"][0]["name"] == "hot (app.py)"


def test_the_users_profile_command_runs_again_after_each_keep(simple):
    repo = simple("""profile = '. src/app.sh; printf "main;parse $cost\\nmain;write 60\\n" >$ARBOR_PROFILE'""")
    top = repo.arbor("profile")["bottlenecks"][0]
    assert (top["name"], top["group"], top["share"]) == ("parse", "program", 0.625)
    assert top["callers"] == [{"name": "main", "share": 0.625}]
    repo.attempt(app(20))
    assert "75% of the time is in write" in repo.arbor("run").progress


def test_a_profile_file_needs_no_repository(make):
    repo = make({})
    repo.path = repo.outside
    (repo.path / "stacks").write_text("main;a 1\nmain;b 3\n")
    assert [bottleneck["name"] for bottleneck in repo.arbor("profile", "stacks")["bottlenecks"]] == ["b", "a"]


def test_a_gzipped_trace_from_the_profile_command_steers_a_playbook_step(make):
    events = [("flash_fwd", 0, 60), ("sgemm", 60, 1), ("relu", 99, 1)]
    trace = {"traceEvents": [{"ph": "X", "cat": "kernel", "name": n, "ts": ts, "dur": dur} for n, ts, dur in events]}
    repo = make(
        {
            "arbor.toml": """
                [target]
                bench = "sleep 0.02"
                check = "true"
                profile = "gzip <trace.json >$ARBOR_PROFILE"
                [budget]
                candidates = 2
            """,
            "trace.json": json.dumps(trace),
        }
    )
    steps = "".join(
        f"[[step]]\nid = '{group}'\nspeedup = 2\nreaches = {{ {group} = 1 }}\nenv.{group.upper()} = '1'\n"
        for group in ("gemm", "attention", "idle")
    )
    add_playbook(repo, "gpu", steps)
    profile = repo.arbor("profile")
    top = {"name": "flash_fwd", "group": "attention", "share": 60 / 62, "launches": 1}
    assert profile["bottlenecks"][0].items() >= top.items()
    assert profile["idle"] == pytest.approx(0.38)
    repo.arbor("run")
    assert [node["title"] for node in repo.nodes()[1:3]] == ["attention", "idle"]
