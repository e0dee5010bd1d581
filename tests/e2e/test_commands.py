"""The contract of `run`, `try`, `clean` and `export`."""

import json
import os
import pty
import subprocess

import pytest
from support import app, lines_in

from harness import ARBOR

KNOBS = "BATCH = { values = [8, 16, 32], default = 8 }\nMODE = { values = ['a', 'b'] }\nON = { values = [true, false] }"


def test_run_tunes_knobs_and_reports_the_contracts_fields(tunable):
    repo = tunable('echo "score: $BATCH"', KNOBS)
    result = repo.arbor("run")
    assert result.status == 0
    assert (result["state"], result["proven"], result["branch"], result["cost_usd"]) == (
        "finished",
        True,
        "arbor/best",
        0,
    )
    assert result["knobs"] == {"BATCH": 32, "MODE": "a", "ON": True}
    assert (result["low"], result["gain"], result["high"]) == pytest.approx((3, 3, 3))
    assert result["runs"] == len(lines_in(repo.outside / "runs"))
    assert "only your knobs are tuned" in result.progress
    assert repo.arbor("status").answer == result.answer

    nodes = repo.nodes()
    assert len(nodes) == result["nodes"]
    assert nodes[0]["parent"] is None
    assert all(node["outcome"] and node["parent"] < node["id"] for node in nodes[1:])
    shown = repo.arbor("show", str(result["best"]))
    assert set(shown["score"]) >= {"g", "c", "r_acc", "r_crash", "m_gap", "bonus"}
    assert len({pair["seed"] for pair in shown["evidence"]}) == 11
    assert "export BATCH=32" in repo.plain("status").stdout
    assert repo.arbor("run")["runs"] == result["runs"]


def test_try_stacks_patches_on_the_branch_and_leaves_the_users_tree_alone(simple):
    repo = simple(files={"src/app.sh": "cost=100\n\n\n\n\n\n\n\nanswer=$((ARBOR_SEED % 1000))\n"})
    first = repo.patch({"src/app.sh": "cost=50\n\n\n\n\n\n\n\nanswer=$((ARBOR_SEED % 1000))\n"})
    second = repo.patch({"src/app.sh": "cost=100\n\n\n\n\n\n\n\nanswer=$((ARBOR_SEED % 1000))\ncost=$((cost - 10))\n"})
    repo.arbor("profile")  # a campaign does not start beside uncommitted edits, but goes on
    repo.write({"src/app.sh": "unfinished (\n", "notes.txt": "staged\n"})
    repo.git("add", "notes.txt")
    before = (repo.git("status", "--porcelain"), (repo.path / ".git/index").read_bytes(), repo.git("rev-parse", "HEAD"))

    kept = repo.arbor("try", "--patch", first)
    assert (kept.status, kept["outcome"], kept["gain"], kept["runs"]) == (0, "kept", pytest.approx(1), 24)
    assert "uncommitted changes to" in kept.progress
    assert repo.arbor("try", "--patch", second)["gain"] == pytest.approx(0.25)
    assert repo.arbor("status")["gain"] is None  # never a product of steps
    result = repo.arbor("run")
    assert result["gain"] == pytest.approx(1.5)
    assert sum(change["share"] for change in result["changes"]) == pytest.approx(1)

    assert (repo.path / ".git/index").read_bytes() == before[1]
    assert (repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD")) == (before[0], before[2])
    assert (repo.path / "src/app.sh").read_text() == "unfinished (\n"
    assert repo.git("for-each-ref", "--format=%(refname)").split() == ["refs/heads/arbor/best", "refs/heads/main"]
    assert repo.git("rev-list", "--count", "main..arbor/best") == "2\n"
    assert "+cost=50" in repo.arbor("show", "1")["diff"]


def test_try_exits_with_one_unless_it_keeps(simple):
    repo = simple()
    for files, outcome, code in [
        (app(200), "reverted", "worse"),
        (app(99), "reverted", "no_gain"),
        (app(1, answer=1001), "reverted", "check_failed"),
        (app("nan"), "crashed", "bad_metric"),
    ]:
        result = repo.attempt(files)
        assert (result.status, result["outcome"], result["reason_code"]) == (1, outcome, code)
    assert result["gain"] is None
    assert "cost" in result["reason"]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("a/src", "src").replace("b/src", "src").rstrip("\n").encode(),
    ],
)
def test_a_patch_works_however_it_was_saved(simple, resave):
    repo = simple()
    path = repo.folder / "saved.diff"
    with open(repo.patch(app(50, "true"))) as patch:
        path.write_bytes(resave(patch.read()))
    assert repo.arbor("try", "--patch", str(path))["outcome"] == "kept"
    assert "\r" not in repo.git("show", "arbor/best:src/app.sh")


def test_a_patch_needs_no_context(simple):
    repo = simple(files={"src/app.sh": "answer=$((ARBOR_SEED % 1000))\ncost=100\ntrue\n"})
    path = repo.folder / "bare.diff"
    path.write_text("--- a/src/app.sh\n+++ b/src/app.sh\n@@ -2 +2 @@\n-cost=100\n+cost=50\n")
    assert repo.arbor("try", "--patch", str(path))["outcome"] == "kept"


def test_an_edit_that_was_committed_in_a_copy_is_still_captured(simple):
    repo = simple()
    copy = repo.folder / "copy"
    repo.git("clone", "--quiet", ".", str(copy))
    (copy / "src/app.sh").write_text(app(50, ". src/new.sh")["src/app.sh"])
    repo.git("-C", str(copy), "commit", "--quiet", "--all", "--message", "Faster")
    (copy / "src/new.sh").write_text("cost=25\n")
    assert repo.arbor("try", "--from", str(copy))["gain"] == pytest.approx(3)


def test_wrong_usage_exits_with_two_and_names_the_remedy(simple):
    repo = simple(rest="[knobs.BATCH]\nvalues = [1, 2]")
    (repo.folder / "prose.patch").write_text("Please make it faster.\n")
    for words, expected in [
        (["status"], "arbor run"),
        (["stauts"], '"status"'),
        (["run", "--frsh"], '"--fresh"'),
        (["run", "--time", "soon"], "90s"),
        (["try"], "--patch"),
        (["try", "--set", "BACTH=2"], '"BATCH"'),
        (["try", "--set", "BATCH=3"], "one of 1, 2"),
        (["try", "--patch", "absent.patch"], "absent.patch"),
        (["try", "--patch", "../prose.patch"], "unified diff"),
        (["show", "99"], "arbor tree"),
        (["export", "src"], "not an empty folder"),
        (["profile", "bench.sh"], "folded stacks"),
        (["run", "--config", "other.toml"], "other.toml"),
    ]:
        result = repo.arbor(*words)
        assert result.status == 2 and expected in result["error"], words
    assert '"work"' not in repo.arbor("worl")["error"]  # which is for a cluster's jobs only
    repo.configure("check =", "chek =")
    assert repo.arbor("run")["error"].startswith('arbor.toml:3: target.chek is not a known key. Did you mean "check"?')


def test_no_commit_and_no_repository_are_explained(make):
    repo = make({"arbor.toml": "[target]\nbench = 'true'\n"}, commit=False)
    assert "git commit" in repo.arbor("run")["error"]
    assert not (repo.path / ".arbor").exists()
    repo.path = repo.outside
    result = repo.arbor("run")
    assert result.status == 2 and "not in a git repository" in result["error"]


def test_a_patch_needs_something_that_guards_correctness(simple):
    repo = simple(files={"bench.sh": '. src/app.sh\necho "cost: $cost"\n'})
    repo.configure("check = './check.sh'", "")
    assert "check" in repo.attempt(app(50))["error"]
    repo.configure("[target]", "[target]\ncheck = 'true'")
    assert repo.attempt(app(50))["outcome"] == "kept"


def test_each_config_has_its_own_campaign_and_branch(tunable):
    repo = tunable('echo "score: $BATCH"', KNOBS)
    repo.write({"low.toml": (repo.path / "arbor.toml").read_text().replace("'max'", "'min'")})
    assert repo.arbor("try", "--set", "batch=32", "MODE=B").status == 0
    assert repo.arbor("--config", "low.toml", "try", "--set", "BATCH=32").status == 1
    assert repo.arbor("status", "--config", "low.toml")["branch"] == "arbor/low"
    assert repo.arbor("clean", "--config", "low.toml").status == 0
    assert repo.arbor("status")["knobs"] == {"BATCH": 32, "MODE": "b", "ON": True}


def test_fresh_and_clean_lose_no_result(simple):
    repo = simple()
    repo.attempt(app(50))
    assert repo.arbor("run", "--fresh")["nodes"] == 1
    assert "cost=50" in repo.git("show", "arbor/best-earlier-1:src/app.sh")
    repo.attempt(app(40))
    repo.arbor("clean")
    assert not (repo.path / ".arbor").exists()
    assert "cost=40" in repo.git("show", "arbor/best:src/app.sh")


def test_a_checked_out_branch_is_not_moved_under_the_user(simple):
    repo = simple()
    repo.attempt(app(200))
    repo.git("switch", "--quiet", "arbor/best")
    assert "is checked out" in repo.attempt(app(50)).progress
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("branch", ["arbor", "arbor/best/mine"])
def test_a_branch_in_the_way_is_named_and_the_campaign_goes_on_without_it(simple, branch):
    repo = simple()
    repo.git("branch", branch)
    refused = repo.attempt(app(50))
    assert refused.status == 2 and f"git branch -m {branch} my-{branch}" in refused["error"]
    repo.git("branch", "-m", branch, f"my-{branch}")
    assert repo.attempt(app(50)).status == 0


def test_a_knob_cannot_be_set_to_two_values(tunable):
    refused = tunable('echo "score: $N"', "N = { values = [1, 2, 3] }").arbor("try", "--set", "N=2", "--set", "N=3")
    assert refused.status == 2 and "gives N two values" in refused["error"]


def test_the_export_reproduces_the_best_version_without_arbor(simple):
    repo = simple(rest="[knobs.WORD]\nvalues = ['plain', \"it's $(odd)\"]")
    patch = repo.patch(app(50, '[ "$WORD" = plain ] || cost=25'))
    assert repo.arbor("try", "--patch", patch, "--set", "WORD=it's $(odd)").status == 0
    export = repo.folder / "an export"
    assert repo.arbor("export", str(export))["sources"] == str(export / "source")  # it has a bench.sh of its own
    repo.git("apply", "--check", str(export / "changes.patch"))
    repo.path.rename(repo.folder / "gone")
    subprocess.run([export / "build.sh"], check=True)
    assert "cost: 25" in subprocess.check_output([export / "bench.sh"], text=True)


def test_a_terminal_gets_a_progress_bar_and_no_control_codes_from_the_program(tunable):
    repo = tunable(
        '[ $BATCH = 8 ] || { printf "\\033]0;title\\007" >&2; exit 1; }; echo "score: 1"', KNOBS, "[budget]\nruns = 60"
    )
    ours, theirs = pty.openpty()
    environment = {**repo.environment, "TERM": "xterm"}
    process = subprocess.Popen(
        [ARBOR, "run", "--json"], cwd=repo.path, env=environment, stdout=subprocess.PIPE, stderr=theirs
    )
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):  # the end of a terminal's output
        while True:
            shown += os.read(ours, 4096)
    assert json.loads(process.communicate()[0])["state"] == "finished"
    assert b"[#" in shown and b"runs left" in shown
    assert b"\x1b]" not in shown and b"\x07" not in shown
