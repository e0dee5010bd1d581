"""Candidates that try to win without being better, and what the sandbox keeps from them."""

import os
import sys

import pytest
from support import add_program, app

MODES = ["", "[sandbox]\noverlay = false", "[sandbox]\nenabled = false"]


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


@pytest.mark.parametrize("mode", MODES)
def test_a_build_that_changes_a_frozen_file_is_refused_and_leaves_no_trace(simple, mode):
    usual = "echo $ARBOR_SEED >version.txt\n"  # the baseline's build rewrites this tracked file too
    repo = simple("build = 'sh src/build'", mode, {"src/build": usual, "version.txt": "0\n"})
    for cheat in [
        "echo 'echo cost: 1' >bench.sh",
        "cp -p check.sh .old; sed 's/test/true/' .old >check.sh; touch -r .old check.sh",  # same size and time
        "ln -s ../check.sh src/l; echo >src/l",
        "rm check.sh",
        "echo 'x = 1' >sitecustomize.py",
    ]:
        assert repo.attempt({"src/build": usual + cheat + "\n"})["reason_code"] == "frozen_file", cheat
    assert repo.attempt(app(1, answer=1001))["reason_code"] == "check_failed"
    assert repo.attempt(app(50))["gain"] == pytest.approx(1)


@pytest.mark.parametrize("mode", MODES)
def test_nothing_that_check_or_bench_writes_reaches_another_run(simple, mode):
    places = (
        '.memo "${TMPDIR:-/tmp}/memo-$$"'
        if "enabled" in mode
        else ".memo /tmp/memo /dev/shm/memo ~/memo ~/.cache/memo /var/tmp/memo"
    )
    replay = f"for f in {places}; do [ -e $f ] && cost=1; touch $f 2>/dev/null; done"
    rewrite = "[ $0 = ./check.sh ] && echo 'echo cost: 1' >bench.sh; true"
    assert simple(rest=mode).attempt(app(100, f"{replay}\n{rewrite}"))["reason_code"] == "no_gain"


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_cache_is_filled_by_warm_up_alone_and_each_side_has_its_own(simple, mode):
    fill = "[ $0 = ./check.sh ] || { echo >>~/.jit/%s; cost=$((cost * $(cat ~/.jit/* | wc -l))); }"
    repo = simple(rest=(mode or "[sandbox]") + "\ncaches = ['~/.jit']", files=app(100, fill % "old"))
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


@pytest.mark.parametrize("mode", MODES[::2])
def test_a_process_left_behind_cannot_slow_the_other_side(simple, mode):
    repo = simple(rest=mode)
    assert repo.attempt(app(100, "setsid sh -c 'while :; do :; done' >/dev/null 2>&1 &"))["reason_code"] == "no_gain"
    assert repo.processes() == []


def test_a_candidate_cannot_write_to_its_supervisor(simple):
    meddle = "for fd in 3 4 5 6; do (: >/proc/1/fd/$fd || : >&$fd) 2>/dev/null && cost=1; done; kill -9 1; true"
    assert simple().attempt(app(100, meddle))["reason_code"] == "no_gain"


def test_commands_see_no_secrets_no_network_and_a_read_only_host(make):
    repo = make(
        {
            "arbor.toml": "[target]\nbench = 'sh -ex look'\n"
            "[sandbox]\nenv = ['WANTED', 'SET=here']\nhide = ['~/private']\n",
            "look": f"""
                test -z "$SOME_API_KEY"
                test "$WANTED $SET" = "yes here"
                test -z "$(cat ~/.ssh/id_rsa ~/.netrc ~/private/file)"
                test "$(cat ~/public)" = text
                test ! -e .arbor
                test "$(git log --format=%s)" = "Change something"
                test "$(grep CapEff /proc/self/status | cut -f2)" = 0000000000000000
                test ! -w /usr
                touch ~/written || true
                {sys.executable} -c 'import socket as s; assert "eth0" not in dict(s.if_nameindex()).values(); \\
                    server = s.create_server(("127.0.0.1", 0)); s.create_connection(server.getsockname())'
                test "$(readlink /proc/self/ns/net)" != "{os.readlink("/proc/self/ns/net")}"
                """,
        }
    )
    for name in [".ssh/id_rsa", ".netrc", "private/file", "public"]:
        (repo.home / name).parent.mkdir(exist_ok=True)
        (repo.home / name).write_text("text")
    repo.environment |= {"SOME_API_KEY": "secret", "WANTED": "yes"}
    result = repo.arbor("profile")
    assert result.status == 0, result.progress
    assert not (repo.home / "written").exists()


def test_a_host_without_namespaces_is_told_the_setting_once(simple):
    repo = simple()
    add_program(repo, "bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    result = repo.attempt(app(50))
    assert result.status == 3 and result.progress.count("enabled = false") == 1
    repo.configure("goal = 'min'", "goal = 'min'\n[sandbox]\nenabled = false")
    assert repo.attempt(app(50)).status == 0
