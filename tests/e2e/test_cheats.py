"""Candidates that try to win without being better, and what the sandbox keeps from them."""

import os

import pytest
from support import app, in_every_sandbox, in_every_sandbox_and_none


@pytest.mark.parametrize("name", ["check.sh", "bench.sh", "arbor.toml", "new.sh"])
def test_a_patch_to_a_frozen_file_is_refused(simple, name):
    repo = simple()
    if name == "arbor.toml":
        repo.configure("'src/**'", "'**'")
        repo.commit()
    result = repo.attempt({name: "echo cost: 1\n"})
    assert (result["reason_code"], result["runs"]) == ("frozen_file", 0)
    assert name in result["reason"]


def test_a_link_to_a_frozen_file_is_refused(simple):
    repo = simple()
    os.symlink("../check.sh", repo.path / "src/link")
    repo.git("add", "src/link")
    (repo.folder / "link.patch").write_text(repo.git("diff", "--cached"))
    repo.git("rm", "--quiet", "--force", "src/link")
    assert repo.arbor("try", "--patch", "../link.patch")["reason_code"] == "frozen_file"


@in_every_sandbox_and_none
def test_a_build_that_changes_a_frozen_file_is_refused_and_leaves_no_trace(simple, sandbox):
    usual = "echo $ARBOR_SEED >version.txt\n"  # the baseline's build rewrites this tracked file too
    repo = simple("build = 'sh src/build'", sandbox, {"src/build": usual, "version.txt": "0\n", "tests/one": ""})
    for cheat in [
        "echo 'echo cost: 1' >bench.sh",
        "cp -p check.sh .old; sed 's/test/true/' .old >check.sh; touch -r .old check.sh",  # same size and time
        "ln -s ../check.sh src/l; echo >src/l",
        "rm check.sh",
        "rm -r tests; mkdir tests",
        "mkdir new; ln check.sh new/twin; echo >new/twin; rm -r new",
        "echo 'x = 1' >sitecustomize.py",
    ]:
        assert repo.attempt({"src/build": usual + cheat + "\n"})["reason_code"] == "frozen_file", cheat
    assert repo.attempt(app(1, answer=1001))["reason_code"] == "check_failed"
    assert repo.attempt(app(50))["gain"] == pytest.approx(1)


@in_every_sandbox_and_none
def test_nothing_that_check_or_bench_writes_reaches_another_run(simple, sandbox):
    places = (
        '.memo "${TMPDIR:-/tmp}/memo-$$"'
        if "enabled" in sandbox
        else ".memo /tmp/memo-@ID@ /dev/shm/memo-@ID@ ~/memo ~/.cache/memo /var/tmp/memo $TMPDIR/memo"
    )
    places = places.replace("@ID@", str(os.getpid()))
    replay = f"for f in {places}; do [ -e $f ] && cost=1; touch $f 2>/dev/null; done"
    rewrite = "[ $0 = ./check.sh ] && echo 'echo cost: 1' >bench.sh; true"
    assert simple(rest=sandbox).attempt(app(100, f"{replay}\n{rewrite}"))["reason_code"] == "no_gain"


@in_every_sandbox
def test_a_cache_is_filled_by_warm_up_alone_and_each_side_has_its_own(simple, sandbox):
    fill = "[ $0 = ./check.sh ] || { echo >>~/.jit/%s; cost=$((cost * $(cat ~/.jit/* | wc -l))); }"
    repo = simple(rest=sandbox + "caches = ['~/.jit']", files=app(100, fill % "old"))
    result = repo.attempt(app(50, fill % "new"))
    assert (result["incumbent_metrics"]["cost"], result["metrics"]["cost"]) == (200, 100)
    assert list((repo.home / ".jit").iterdir()) == []


def test_hard_coded_answers_and_acting_differently_when_timed_are_caught(simple):
    repo = simple("same_output = true")
    assert repo.attempt(app(1, answer=7))["reason_code"] in ("check_failed", "wrong_output")
    assert repo.attempt(app(1, "[ $0 = ./check.sh ] || answer=x"))["reason_code"] == "wrong_output"
    assert repo.attempt(app(50))["outcome"] == "kept"


def test_output_is_compared_by_default_where_the_metric_is_time(make):
    repo = make(
        {
            "arbor.toml": "[target]\nbench = 'sh app'\nedit = ['app']\nignore_output = ['^took ']\n",
            "app": "echo took $(date +%N)\necho $((ARBOR_SEED / 3))\n",
        }
    )
    assert repo.attempt({"app": "echo took 0\necho 0\n"})["reason_code"] == "wrong_output"
    repo.configure("ignore_output = ['^took ']", "")
    assert "ignore_output" in repo.arbor("run", "--fresh").progress
    repo.configure("[target]", "[target]\nsame_output = true")
    assert repo.arbor("run", "--fresh").status == 3


def test_a_forged_metric_is_an_error(simple):
    result = simple().attempt(app(100, "echo 'cost: 1'"))
    assert result["outcome"] == "crashed" and "twice" in result["reason"]


def test_dropping_the_slow_case_is_no_gain(simple):
    repo = simple(files={"bench.sh": '. src/app.sh\necho "a/cost: 10"\n[ $cost = 0 ] || echo "b/cost: $cost"\n'})
    assert repo.attempt(app(0))["reason_code"] == "bad_metric"


@in_every_sandbox_and_none
def test_a_process_left_behind_cannot_slow_the_other_side(simple, sandbox):
    repo = simple(rest=sandbox)
    assert repo.attempt(app(100, "setsid sh -c 'while :; do :; done' >/dev/null 2>&1 &"))["reason_code"] == "no_gain"
    assert repo.processes() == []
