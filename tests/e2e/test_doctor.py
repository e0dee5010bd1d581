"""`arbor doctor`. What is asserted rests on crashes and on planted delays, which no noise can hide."""

import shutil

import pytest
from provider import Reply, call
from support import app

from harness import free_port, wait_until

C_PROGRAM = {
    "arbor.toml": """
        [target]
        build = 'cc -O2 -Wall -Werror main.c src/sum.c -o app'
        check = './app skip'
        bench = './app'
        edit = ['src/**']
    """,
    "src/sum.c": "long sum(long n) {\n  volatile long total = 0;\n  while (n--) total += n;\n  return total;\n}\n",
    "main.c": "long sum(long);\nint main(int n, char** words) { return n == 1 && sum(100000000) < 0; }\n",
}


def texts(result, name, status):
    return " ".join(check["text"] for check in result["checks"] if (check["name"], check["status"]) == (name, status))


def test_a_sound_set_up_is_ready_and_no_campaign_is_left(simple):
    repo = simple()
    result = repo.arbor("doctor")
    assert (result.status, result["ok"], result["noise"], result["lockstep"]) == (0, True, 0, False)
    assert result["check_reaches_code"] and result["bench_reaches_code"]
    assert "cannot write to your files" in texts(result, "sandbox", "ok")
    assert repo.arbor("status").status == 2
    assert repo.git("status", "--porcelain") == "" and "arbor/" not in repo.git("branch")


def test_it_leaves_a_campaign_as_it_was(simple):
    repo = simple()
    repo.attempt(app(50))
    before = repo.arbor("status").answer
    assert "Ready" in repo.plain("doctor").stdout
    assert repo.arbor("status").answer == before


def test_a_campaign_is_not_running_while_the_doctor_is(simple):
    repo = simple(rest="[sandbox]\nwritable = ['@OUTSIDE@']")
    repo.arbor("run")
    repo.configure(
        "[target]", f"[target]\nsetup = 'cd {repo.outside}; touch in; until test -e out; do sleep 0.1; done'"
    )
    doctor = repo.start("doctor")
    assert wait_until((repo.outside / "in").exists)
    state = repo.arbor("status")["state"]
    (repo.outside / "out").touch()
    doctor.communicate()
    assert state == "finished"


def test_commands_that_never_run_the_editable_code_are_found_out(simple):
    repo = simple(files={"bench.sh": "echo 'cost: 100'\n", "check.sh": "exit 0\n"})
    result = repo.arbor("doctor")
    assert (result.status, result["check_reaches_code"], result["bench_reaches_code"]) == (0, False, False)
    assert "never runs the editable code" in texts(result, "reach", "warning")
    assert "does not guard" in texts(result, "reach", "warning")


def test_the_crash_goes_into_the_hot_function_so_that_linking_it_is_not_enough(make):
    result = make(C_PROGRAM).arbor("doctor")
    assert (result["check_reaches_code"], result["bench_reaches_code"]) == (False, True)
    assert "planted in sum (src/sum.c)" in texts(result, "reach", "warning")
    assert "shows a slowdown" in texts(result, "reach", "ok")
    gains = [step["gain"] for step in result["provable"]]
    assert len(gains) == 3 and gains == sorted(gains, reverse=True) and gains[-1] > 0


LANGUAGES = {
    "python3": ("", "python3 src/a.py", "src/a.py", '"""Text."""\nfrom __future__ import annotations\nprint(1)\n'),
    "go": ("go build -o app src/a.go", "./app", "src/a.go", 'package main\n\nfunc main() {\n\tprintln("1")\n}\n'),
    "c++": (
        "c++ src/a.cc",
        "./a.out",
        "src/a.cc",
        "// EVOLVE-BLOCK-START\nint main() {}\n// EVOLVE-BLOCK-END\n",
    ),
    "rustc": ("rustc -O src/a.rs -o app", "./app", "src/a.rs", "fn main() {}\n"),
    "node": ("", "node src/a.js", "src/a.js", "console.log(1)\n"),
}


@pytest.mark.parametrize("program", LANGUAGES)
def test_faults_are_planted_in_each_language(make, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    build, bench, path, source = LANGUAGES[program]
    table = f"[target]\ncheck = '{bench}'\nbench = '{bench}'\nedit = ['src/**']\n" + (build and f"build = '{build}'\n")
    result = make({"arbor.toml": table, path: source}).arbor("doctor")
    assert result["check_reaches_code"] and result["bench_reaches_code"], result["checks"]
    assert "shows a slowdown" in texts(result, "reach", "ok")


def test_noise_that_hides_small_gains_is_a_warning(tunable):
    repo = tunable('echo "score: $((100 + $(wc -l <@OUTSIDE@/runs) % 2 * 60))"', "A = { values = [1, 2], default = 1 }")
    result = repo.arbor("doctor")
    assert result["noise"] > 0.3
    assert "inconclusive" in texts(result, "noise", "warning")
    assert "nothing guards correctness" in texts(result, "check", "warning")


@pytest.mark.parametrize(
    "change, part, named",
    [
        ({"target": "build = 'echo no such header >&2; exit 1'"}, "build", "no such header"),
        ({"files": {"check.sh": "echo wrong sum; exit 1\n"}}, "baseline", "wrong sum"),
        ({"files": {"bench.sh": "echo 'price: 1'\n"}}, "baseline", "price"),
    ],
)
def test_what_would_end_a_campaign_fails_with_its_output(simple, change, part, named):
    result = simple(**change).arbor("doctor")
    assert (result.status, result["ok"]) == (3, False)
    assert named in texts(result, part, "failed") and named in result["error"]


def test_the_model_gets_one_request(modelled):
    repo, provider = modelled("price = 0\n", diagnose=lambda _: call("submit", summary="OK"))
    assert "answers, and calls tools" in texts(repo.arbor("doctor"), "model", "ok")
    assert len(provider.requests) == 1
    provider.duties["diagnose"] = lambda _: Reply(text="OK")
    assert "tools = false" in texts(repo.arbor("doctor"), "model", "warning")
    repo.environment["MY_KEY"] = "sk-wrong-0123456789"
    refused = repo.arbor("doctor")
    assert refused.status == 2 and "MY_KEY" in texts(refused, "model", "failed")
    assert refused["bench_reaches_code"]
    assert repo.arbor("doctor", "--model", "none").status == 0


def test_a_model_that_is_down_and_an_agent_that_is_missing(simple):
    repo = simple(rest=f"[model]\nname = 'm'\nurl = 'http://127.0.0.1:{free_port()}/v1'\n")
    result = repo.arbor("doctor")
    assert result.status == 3 and "url" in texts(result, "model", "failed")
    repo.configure("[model]", "[agent]\ncommand = 'no-such-agent --yes'\n[model]")
    assert "no-such-agent" in repo.arbor("doctor")["error"]


def test_a_programs_kernel_is_tried_in_its_harness(simple):
    table = "[[kernel]]\nsource = 'src/k.c'\nsignature = 'void misnamed(int n, float y[n])'\nshapes = [{ n = 8 }]\n"
    result = simple(rest=table, files={"src/k.c": "void k(int n, float* y) {}\n"}).arbor("doctor")
    assert not result["ok"] and "misnamed" in texts(result, "kernel", "failed")


def test_a_campaign_that_cannot_go_on_is_a_warning(simple):
    repo = simple()
    repo.arbor("run")
    repo.configure("./bench.sh", "sh bench.sh")
    assert "target.bench" in texts(repo.arbor("doctor"), "campaign", "warning")
    repo.database.write_text("damaged")
    assert "--fresh" in texts(repo.arbor("doctor"), "campaign", "warning")


def test_a_finding_is_shown_while_a_later_step_still_runs(simple):
    check = "until [ -e @OUTSIDE@/go ]; do sleep 0.05; done\n"
    repo = simple(rest="[sandbox]\nwritable = ['@OUTSIDE@']", files={"check.sh": check})
    process = repo.start("doctor")
    try:
        assert wait_until(lambda: "running the check and the benchmark..." in repo.progress_log.read_text())
        assert "commands cannot write to your files" in repo.progress_log.read_text()
    finally:
        (repo.outside / "go").touch()
        process.communicate()
