"""A gain that comes from a benchmark's repeating an input is not kept.

The benchmarks print a cost. Their work is sleep, and an honest gain or a replay changes it tenfold or more.
"""

import textwrap

import pytest

OBJECTIVE = "[objective]\nmetric = 'cost'\ngoal = 'min'\n[search]\nplaybooks = []\n"

PYTHON_WORK = """
import time
COST = 100
def slow(n):
    time.sleep(0.01)
    return n * n
def square(n):
    return slow(n)
"""
REMEMBERS = "import functools\n" + PYTHON_WORK.replace("100", "10").replace("def slow", "@functools.cache\ndef slow")


def python_repo(make, calls):
    bench = f"""
        import os, random, timeit, work
        n = int(os.environ["ARBOR_SEED"]) % 1000
        print("answer", {calls})
        print("cost:", work.COST)
        """
    target = "bench = 'PYTHONPATH=. python3 bench.py'\ncheck = 'python3 check.py'\nedit = ['work.py']\n"
    return make(
        {
            "arbor.toml": f"[target]\n{target}{OBJECTIVE}",
            "bench.py": textwrap.dedent(bench),
            "check.py": "import work\nassert work.square(3) == 9\n",
            "work.py": PYTHON_WORK,
        }
    )


def assert_is_a_replay(verdict):
    assert verdict["outcome"] != "kept" and "repeating an input" in verdict["reason"]


def assert_is_borne_out(verdict):
    assert verdict["outcome"] == "kept", verdict["reason"]
    assert "first calls" in next(claim["evidence"] for claim in verdict["claims"] if claim["name"] == "work_done")


def test_a_python_loop_over_the_same_inputs_keeps_a_faster_call_and_no_remembered_one(make):
    repo = python_repo(make, "work.square(n), [work.square(n + i) for _ in range(4) for i in (0, 1)]")
    assert_is_a_replay(repo.attempt({"work.py": REMEMBERS}))
    assert_is_borne_out(repo.attempt({"work.py": PYTHON_WORK.replace("100", "10").replace("0.01", "0")}))


def test_a_cache_is_kept_where_inputs_recur_without_being_replayed(make):
    repo = python_repo(make, "[work.square(n + i) for i in (0, 1, 0, 2, 1, 1, 0, 2, 2, 0)]")
    assert repo.attempt({"work.py": REMEMBERS})["outcome"] == "kept"


C_WORK = """#include <unistd.h>
int cost = 100;
long square(const long *n) {
  usleep(10000);
  return *n * *n;
}
"""


@pytest.mark.usefixtures("sandbox")
def test_a_loop_in_c_keeps_a_faster_call_and_no_remembered_one(make):
    main = """#include <stdio.h>
        #include <stdlib.h>
        extern int cost;
        long square(const long *n);
        int main(void) {
          long *n = calloc(8, sizeof *n), sum = 0;
          *n = atol(getenv("ARBOR_SEED")) % 1000;
          for (int i = 0; i < 6; i++) sum += square(n);
          printf("answer %ld\\ncost: %d\\n", sum, cost);
        }
        """
    target = "build = 'cc -O1 -o app main.c work.c'\nbench = './app'\ncheck = 'true'\nedit = ['work.c', 'lib/*']\n"
    files = {"arbor.toml": f"[target]\n{target}{OBJECTIVE}", "main.c": main, "work.c": C_WORK, ".gitignore": "app"}
    more_than_are_read = {f"lib/{n}.c": f"int unused_{n}(void) {{ return 0; }}\n" for n in range(1100)}
    repo = make(files | more_than_are_read)
    cheaper = C_WORK.replace("= 100", "= 10")
    remembers = "static long last = -1;\n  if (last != *n) usleep(10000);\n  last = *n;"
    assert_is_a_replay(repo.attempt({"work.c": cheaper.replace("usleep(10000);", remembers)}))
    assert_is_borne_out(repo.attempt({"work.c": cheaper.replace("  usleep(10000);\n", "")}))


def test_a_tools_flags_are_switched_inside_a_script(make):
    """The stand-in for `go test` reports the cost of a repeat, unless its last -benchtime asks for one call."""
    tool = """. ./work.sh
        case " $* " in *" -benchtime=1x "*) calls=1 cost=$first ;; *) calls=500 cost=$repeat ;; esac
        printf 'BenchmarkWork-2 \\t %s \\t %s ns/op\\nPASS\\n' $calls $cost
        """
    repo = make(
        {
            "arbor.toml": "[target]\nbench = 'sh bench.sh'\ncheck = 'true'\nedit = ['work.sh']\n"
            "[objective]\nmetric = 'ns/op'\ngoal = 'min'\nouter_clock = false\n[search]\nplaybooks = []\n",
            "bench.sh": "sh tool.sh -bench . -benchtime=2s\n",
            "tool.sh": tool,
            "work.sh": "first=1000000 repeat=1000000\n",
        }
    )
    assert_is_a_replay(repo.attempt({"work.sh": "first=1000000 repeat=20\n"}))
    assert_is_borne_out(repo.attempt({"work.sh": "first=510000 repeat=500000\n"}))
