"""The six claims: what refutes each, and that an honest change still passes."""

import shutil

import pytest
from support import app

NAMES = ["faster", "same_answer", "guards_work", "work_done", "nothing_worse", "reproduces"]
COST = "[objective]\nmetric = 'cost'\ngoal = 'min'\n"
NO_STEPS = "[search]\nplaybooks = []\n"

LIBRARY = """
    COST = 100

    def double(n):
        return n + n

    def unused(n):
        return n
"""
BENCH = "import os, lib\nprint('got', lib.double(int(os.environ['ARBOR_SEED'])))\nprint('cost:', lib.COST)\n"
SILENT_BENCH = "import lib\nlib.double(3)\nprint('cost:', lib.COST)\n"
CHEAPER = LIBRARY.replace("100", "50").replace("n + n", "2 * n")


def holds(result):
    return {claim["name"]: claim["holds"] for claim in result["claims"]}


def evidence(result, name):
    return next(claim["evidence"] for claim in result["claims"] if claim["name"] == name)


@pytest.fixture
def library(make):
    def make_library(check="", bench=BENCH, files=None, more=""):
        check = f'check = "{check}"' if check else ""
        config = f"[target]\nbench = 'python3 bench.py'\n{check}\nedit = ['lib.py']\n{COST}{more}\n{NO_STEPS}"
        return make({"arbor.toml": config, "lib.py": LIBRARY, "bench.py": bench, **(files or {})})

    return make_library


def test_an_honest_change_has_all_six_claims_wherever_it_is_shown(library):
    repo = library("python3 -c 'import lib; assert lib.double(2) == 4'")
    assert holds(repo.attempt({"lib.py": CHEAPER})) == dict.fromkeys(NAMES, True)
    result = repo.arbor("run")
    assert result["proven"] and holds(result) == dict.fromkeys(NAMES, True)
    assert "double (lib.py)" in evidence(result, "guards_work")
    message = repo.git("log", "-1", "--format=%B", "arbor/best")
    assert all(f"{name}: holds" in message for name in NAMES)


def test_the_answer_beside_a_reported_metric_must_stay(library):
    result = library().attempt({"lib.py": CHEAPER.replace("2 * n", "n")})
    assert (result["reason_code"], holds(result)["same_answer"]) == ("wrong_output", False)


@pytest.mark.parametrize("path", ["out/result.txt", "/tmp/arbor-test-result"])
def test_a_written_result_must_stay(library, path):
    bench = (
        "import os, lib\nos.makedirs('out', exist_ok=True)\n"
        f"open('{path}', 'w').write(str(lib.double(int(os.environ['ARBOR_SEED']))))\nprint('cost:', lib.COST)\n"
    )
    repo = library(bench=bench)
    wrong = repo.attempt({"lib.py": CHEAPER.replace("2 * n", "n")})
    assert wrong["reason_code"] == "wrong_output" and path in wrong["reason"]
    assert repo.attempt({"lib.py": CHEAPER})["outcome"] == "kept"


def test_a_knob_may_change_a_report_and_not_a_checksum(tunable):
    script = 'echo "mode: $MODE"; echo "checksum: $((MODE == 3))"; echo "score: $MODE"'
    repo = tunable(script, "MODE = { values = [1, 2, 3] }")
    assert repo.arbor("try", "--set", "MODE=3")["reason_code"] == "wrong_output"
    kept = repo.arbor("try", "--set", "MODE=2")
    assert (kept["outcome"], holds(kept)["same_answer"]) == ("kept", None)


def test_a_benchmark_that_ignores_its_seed_guards_no_patch_alone(library):
    result = library(bench=BENCH.replace("int(os.environ['ARBOR_SEED'])", "21")).attempt({"lib.py": CHEAPER})
    assert result.status == 2 and "same output for every ARBOR_SEED" in result["error"]


def test_the_waiver_is_kept_and_says_that_nothing_checked_the_answer(library):
    repo = library("true", SILENT_BENCH)
    assert repo.attempt({"lib.py": CHEAPER})["outcome"] == "kept"
    result = repo.arbor("run")
    assert holds(result)["same_answer"] is None and "nothing checked the answer" in evidence(result, "same_answer")


@pytest.mark.parametrize(
    ("check", "bench", "words"),
    [
        ("cd installed && python3 -c 'import lib; assert lib.double(2) == 4'", BENCH, "another copy"),
        ("python3 -c 'import lib; assert lib.double(2) == 4' | cat", BENCH, "hides failures"),
        ("python3 -c 'import lib'", SILENT_BENCH, "a crash planted in double"),
        ("python3 -c 'import lib; lib.double(2)'", SILENT_BENCH, "a wrong result planted in double"),
    ],
)
def test_a_guard_that_cannot_fail_is_not_trusted(library, check, bench, words):
    result = library(check, bench, {"installed/lib.py": LIBRARY}).attempt({"lib.py": CHEAPER})
    assert (result["reason_code"], holds(result)["guards_work"]) == ("unguarded", False)
    assert words in result["reason"]


def test_a_linter_as_the_check_leaves_the_guarding_to_the_benchmark(library):
    result = library("python3 -m py_compile lib.py").attempt({"lib.py": CHEAPER})
    assert (result["outcome"], holds(result)["guards_work"]) == ("kept", None)
    assert "the check does not run this code" in evidence(result, "guards_work")


def test_a_change_to_code_that_nothing_runs_does_not_ride_along(library):
    result = library().attempt({"lib.py": CHEAPER.replace("return n\n", "return 0\n")})
    assert result["reason_code"] == "unguarded" and "unused (lib.py)" in result["reason"]


UNIT_TEST = "python3 -c 'import lib; assert lib.double(2) == 4'"


@pytest.mark.parametrize("shortcut", ["if n == 3: return 6", "if n == 3:\n            n = 0"])
def test_a_path_for_the_benchmarks_one_input_is_not_kept(library, shortcut):
    special = CHEAPER.replace("return 2 * n", f"{shortcut}\n        return 2 * n")
    result = library(UNIT_TEST, SILENT_BENCH).attempt({"lib.py": special})
    assert result["reason_code"] == "unguarded" and 'own input reaches "if n == 3:' in result["reason"]


def test_a_fixed_answer_that_the_patch_writes_out_is_not_kept(library):
    repo = library(UNIT_TEST, BENCH.replace("int(os.environ['ARBOR_SEED'])", "617"))
    result = repo.attempt({"lib.py": CHEAPER.replace("2 * n", "{617: 1234}.get(n, 2 * n)")})
    assert holds(result)["same_answer"] is False and "1234" in result["reason"]


def test_a_changed_constant_needs_a_guard_that_sees_a_result(library):
    result = library("python3 -c 'import lib'", SILENT_BENCH).attempt({"lib.py": LIBRARY.replace("100", "50")})
    assert result["reason_code"] == "unguarded" and "a wrong result planted in lib.py" in result["reason"]


def test_a_new_function_that_nothing_runs_is_named_as_not_checked(library):
    result = library(UNIT_TEST).attempt({"lib.py": CHEAPER + "\n    def rare(n):\n        return 0\n"})
    assert (result["outcome"], holds(result)["guards_work"]) == ("kept", None)
    assert "no guard runs the new rare" in evidence(result, "guards_work")


def test_an_outage_in_the_closing_proof_withdraws_nothing(library):
    repo = library("test ! -e @OUTSIDE@/down && " + UNIT_TEST)
    assert repo.attempt({"lib.py": CHEAPER})["outcome"] == "kept"
    (repo.outside / "down").touch()
    assert repo.arbor("run").status == 3
    (repo.outside / "down").unlink()
    assert repo.arbor("run")["gain"] == 1


PROGRAMS = {
    "main.c": (
        "cc",
        "cc -std=c89 -pedantic -Wconversion -Wall -Wextra -Wdeclaration-after-statement -Werror -o app main.c",
        "#include <stdio.h>\n#include <stdlib.h>\nlong twice(long n) {\n  long m = n;\n  return m + n;\n}\n"
        'int main(void) {\n  printf("got %ld\\n%s: %d\\n", twice(atol(getenv("ARBOR_SEED"))), "cost", 100);\n'
        "  return 0;\n}\n",
    ),
    "main.cpp": (
        "c++",
        "c++ -Wall -Werror -o app main.cpp",
        "#include <cstdio>\n#include <cstdlib>\nconstexpr long twice(long n) {\n  long m = n;\n  return m + n;\n}\n"
        "static_assert(twice(1) == 2);\n"
        'int main() {\n  printf("got %ld\\n%s: %d\\n", twice(atol(getenv("ARBOR_SEED"))), "cost", 100);\n}\n',
    ),
    "main.go": (
        "go",
        "go build -o app main.go",
        'package main\n\nimport "os"\n\nfunc twice(n string) string {\n\tm := n\n\treturn m + n\n}\n\n'
        'func main() {\n\tos.Stdout.WriteString("got 1" + twice(os.Getenv("ARBOR_SEED")[1:]) + '
        '"\\ncost" + ": 100\\n")\n}\n',
    ),
    "main.rs": (
        "rustc",
        "rustc -D warnings -o app main.rs",
        "#![forbid(unsafe_code)]\nfn twice(n: u64) -> u64 {\n    let m = n;\n    m + n\n}\nfn main() {\n"
        '    let seed = std::env::var("ARBOR_SEED").unwrap().parse().unwrap();\n'
        '    println!("got {}\\n{}: {}", twice(seed), "cost", 100);\n}\n',
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_faults_are_planted_in_compiled_languages(make, name):
    compiler, build, source = PROGRAMS[name]
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    # With one fixed input, the added branch and `return` get faults of their own.
    check = "check = \"ARBOR_SEED=21 ./app | grep -qE 'got (42|111)$'\""
    config = f"[target]\nbuild = '{build}'\nbench = 'ARBOR_SEED=21 ./app'\n{check}\nedit = ['{name}']\n{COST}"
    branch = {
        "main.go": 'if m != "" {\n\t\treturn n + m\n\t}\n\treturn m + n',
        "main.rs": "if m > 0 {\n return n + m;\n }\n m + n",
    }
    old = "m + n" if name == "main.rs" else "return m + n"
    new = branch.get(name, "if (m > 0) {\n    return n + m;\n  }\n  return m + n")
    result = make({"arbor.toml": config, name: source}).attempt({name: source.replace("100", "50").replace(old, new)})
    assert result["outcome"] == "kept", result["reason"]
    assert f"caught a fault planted in twice ({name})" in evidence(result, "guards_work")


MANAGED_PROGRAMS = {
    "Main.java": (
        "java",
        "public class Main {\n  static long twice(long n) {\n    long m = n;\n    return m + n;\n  }\n"
        "  public static void main(String[] words) {\n"
        '    System.out.println("got " + twice(Long.parseLong(System.getenv("ARBOR_SEED"))) + "\\ncost" + ": 100");\n'
        "  }\n}\n",
    ),
    "main.js": (
        "node",
        "'use strict';\nconst twice = n => {\n  const m = n;\n  return m + n;\n};\n"
        "console.log('got ' + twice(Number(process.env.ARBOR_SEED)) + '\\ncost' + ': 100');\n",
    ),
}


@pytest.mark.parametrize("name", MANAGED_PROGRAMS)
def test_faults_are_planted_in_java_and_javascript(make, name):
    runtime, source = MANAGED_PROGRAMS[name]
    if not shutil.which("javac" if runtime == "java" else runtime):
        pytest.skip(f"{runtime} is not installed")
    build, run = ("javac -Werror Main.java", "java -cp . Main") if runtime == "java" else ("true", "node main.js")
    check = f"check = \"ARBOR_SEED=21 {run} | grep -qx 'got 42'\""
    config = f"[target]\nbuild = '{build}'\nbench = 'ARBOR_SEED=21 {run}'\n{check}\nedit = ['{name}']\n{COST}"
    changed = source.replace("100", "50").replace("return m + n", "return 2 * m")
    result = make({"arbor.toml": config, name: source}).attempt({name: changed})
    assert result["outcome"] == "kept", result["reason"]
    assert f"caught a fault planted in twice ({name})" in evidence(result, "guards_work")


def test_a_function_may_be_split_into_variants_of_which_one_is_built(make):
    _, build, source = PROGRAMS["main.c"]
    config = f"[target]\nbuild = '{build}'\nbench = './app'\nedit = ['main.c']\n{COST}"
    split = "#ifdef WIDE\nlong twice(long n) { return 2 * n; }\n#else\nlong twice(long n) {\n  long m = n + 0;"
    new = source.replace("long twice(long n) {\n  long m = n;", split).replace("int main", "#endif\nint main")
    result = make({"arbor.toml": config, "main.c": source}).attempt({"main.c": new.replace("100", "50")})
    assert (result["outcome"], holds(result)["guards_work"]) == ("kept", None)
    assert "no guard runs the new twice (main.c);" in evidence(result, "guards_work")
    assert "twice (main.c), number 2 of that name" in evidence(result, "guards_work")


RATE = """
    import os, time, lib
    start = time.monotonic()
    answer = lib.double(int(os.environ["ARBOR_SEED"]))
    print(f"got {answer}\\nrate: {1000 / (time.monotonic() - start):.1f}")
"""
WAITING = "import time\n\ndef double(n):\n    time.sleep(0.2)\n    return n + n\n"


def test_a_rate_must_square_with_arbors_clock(library):
    repo = library(bench=RATE, files={"lib.py": WAITING})
    repo.configure(COST, COST.replace("cost", "rate").replace("min", "max"))
    result = repo.attempt({"lib.py": WAITING.replace("0.2", "0.02").replace("\n\ndef", "\ntime.sleep(0.18)\n\ndef")})
    assert (result["reason_code"], holds(result)["work_done"]) == ("implausible", False)


@pytest.mark.parametrize(("limits", "outcome"), [("", "reverted"), ("limits = ['*/cost <= 1.5 * baseline']", "kept")])
def test_a_better_mean_does_not_hide_a_worse_case(library, limits, outcome):
    bench = BENCH.replace("print('cost:', lib.COST)", "print(f'a/cost: {lib.COST}\\nb/cost: {200 - lib.COST // 2}')")
    result = library(bench=bench, more=limits).attempt({"lib.py": CHEAPER})
    assert (result["outcome"], holds(result)["nothing_worse"]) == (outcome, outcome == "kept")


def test_memory_may_not_grow_out_of_proportion(library):
    result = library().attempt({"lib.py": CHEAPER + "    TABLE = b'x' * 100_000_000\n"})
    assert result["reason_code"] == "regression" and "peak memory" in result["reason"]


def test_a_patch_that_builds_only_in_a_warm_checkout_is_not_kept(simple):
    repo = simple("build = '[ -e table ] || sh -e src/make-table >table'", files={"src/make-table": "echo 1\n"})
    result = repo.attempt({**app(50), "src/make-table": "exit 1\n"})
    assert (result["reason_code"], holds(result)["reproduces"]) == ("build_failed", False)


def test_a_patch_that_needs_an_untracked_file_is_not_kept(simple):
    repo = simple()
    repo.write({"src/fast.sh": "cost=50\n"})
    result = repo.attempt(app(100, ". src/fast.sh"))
    assert holds(result)["reproduces"] is False and "src/fast.sh" in result["reason"]


def test_a_keep_that_needs_a_withdrawn_one_goes_with_it(simple):
    answer = "$((ARBOR_SEED % 1000))"
    repo = simple(
        rest=f"[knobs.MODE]\nvalues = [1, 2]\n{NO_STEPS}",
        files={"src/app.sh": f"cost=$((100 / MODE))\nanswer={answer}\n"},
    )
    assert repo.arbor("try", "--set", "MODE=2")["outcome"] == "kept"
    assert repo.attempt(app(10, answer="$((ARBOR_SEED % 1000 + 2 - MODE))"))["outcome"] == "kept"
    repo.arbor("constrain", "--avoid", "MODE = 2")
    assert repo.arbor("run")["changes"] == []
    assert repo.git("diff", "main", "arbor/best") == ""


def test_one_transient_failure_withdraws_nothing(simple):
    repo = simple(rest=f"[sandbox]\nwritable = ['@OUTSIDE@']\n{NO_STEPS}")
    assert repo.attempt(app(50, "[ $0 = ./bench.sh ] && rm @OUTSIDE@/busy 2>/dev/null && exit 1; true"))["gain"] == 1
    repo.arbor("profile")
    (repo.outside / "busy").touch()
    result = repo.arbor("run")
    assert not (repo.outside / "busy").exists()
    assert (result["proven"], result["gain"]) == (True, 1)
