"""Runaway commands, signals, a second Arbor and a full disk, and the resume after each."""

import json
import os
import signal
import sqlite3
import subprocess
import sys

import pytest
from kills import kill_at_random_moments
from support import app, lines_in, run_with_mounts

from harness import free_port, wait_until

HOLD = """
if [ $N = 3 ]; then
  touch @OUTSIDE@/held
  until [ -e @OUTSIDE@/go ]; do sleep 0.05; done
fi
echo "score: $N"
"""
KNOB = "N = { values = [1, 2, 3, 4] }"


def start_held(repo):
    """Starts a campaign, and returns once it is inside a run that waits for `release`."""
    process = repo.start("run")
    assert wait_until((repo.outside / "held").exists)
    return process


def release(repo):
    (repo.outside / "go").touch()


@pytest.mark.parametrize("sandbox", ["namespaces", "landlock", "none"], indirect=True)
@pytest.mark.parametrize(
    ("how", "timeout", "reason"),
    [("loop", "8s", "timed_out"), ("flood", "10m", "flooded"), ("eat", "10m", "out_of_memory")],
)
def test_a_runaway_is_stopped_at_its_limit_and_the_run_goes_on(tunable, sandbox, how, timeout, reason):
    script = f"""
        case $HOW in
          loop) setsid sleep 600 & while :; do :; done ;;
          flood) yes ;;
          eat) {sys.executable} -c 'import time; held = b"x" * 400_000_000; time.sleep(600)' ;;
          good) echo "score: 2" ;;
          *) echo "score: 1" ;;
        esac"""
    knob = f"HOW = {{ values = ['usual', '{how}', 'good'] }}"
    repo = tunable(script, knob, sandbox.replace("[sandbox]", "memory = '200MB'"), f"timeout = '{timeout}'")
    with subprocess.Popen(["sleep", "600"]) as namesake:
        try:
            assert repo.arbor("run")["knobs"] == {"HOW": "good"}
            assert namesake.poll() is None
        finally:
            namesake.kill()
    endings = {node["title"]: node["reason_code"] for node in repo.nodes() if node["outcome"] == "crashed"}
    assert endings == {f"HOW={how}": reason}
    assert repo.processes() == []


def test_a_second_run_is_told_who_holds_the_repository(tunable):
    repo = tunable(HOLD, KNOB)
    process = start_held(repo)
    for command in ("run", "clean"):
        refused = repo.arbor(command)
        assert refused.status == 2 and f"process {process.pid}" in refused["error"]
    assert repo.arbor("status")["state"] == "running"
    assert repo.nodes()[-1]["outcome"] is None
    release(repo)
    assert process.wait() == 0


def test_try_reaches_a_running_campaign_through_its_inbox(tunable):
    repo = tunable(HOLD, KNOB)
    process = start_held(repo)
    attempt = repo.start("try", "--set", "N=4", "--title", "from outside")
    database = sqlite3.connect(repo.database)
    assert wait_until(lambda: database.execute("SELECT * FROM inbox").fetchall())
    release(repo)
    node = json.loads(attempt.communicate()[0])["node"]
    assert (attempt.returncode, process.wait()) == (0, 0)
    assert repo.nodes()[node]["title"] == "from outside"
    assert repo.arbor("status")["best"] == node


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_leaves_no_process_and_resumes(tunable, sandbox, sent, status):
    repo = tunable(HOLD, KNOB)
    process = start_held(repo)
    os.killpg(process.pid, sent)
    assert process.wait() == status
    assert wait_until(lambda: not repo.processes())
    assert repo.arbor("status")["state"] == "interrupted"
    before = repo.nodes()
    release(repo)
    assert repo.arbor("run")["knobs"] == {"N": 4}
    after = repo.nodes()
    assert after[: len(before) - 1] == before[:-1]
    assert after[len(before) - 1]["title"] == "N=3"
    assert all(node["outcome"] for node in after)


@pytest.mark.parametrize("words", [["profile", "@"], ["try", "--patch", "@"], ["kb", "import", "@"]])
def test_one_interrupt_ends_a_wait_for_input(simple, words):
    repo = simple()
    os.mkfifo(pipe := repo.outside / "pipe")
    process = repo.start(*(word.replace("@", str(pipe)) for word in words))
    with open(pipe, "w"):  # returns once Arbor has opened the other end
        process.send_signal(signal.SIGINT)
        assert (json.loads(process.stdout.read()), process.wait()) == ({"error": "interrupted"}, 130)


def test_kills_at_random_moments_lose_nothing(tmp_path):
    assert kill_at_random_moments(tmp_path, kills=15, seed=1) == []


def test_polling_status_disturbs_neither_side(tunable):
    repo = tunable('echo "score: $N"', "N = { range = [1, 1000] }", "[budget]\nruns = 200")
    process = repo.start("run")
    assert wait_until(lambda: repo.arbor("status").status == 0)
    while process.poll() is None:
        assert repo.arbor("status")["state"] in ("running", "finished")
        assert repo.arbor("tree").status == 0
    assert json.loads(process.communicate()[0])["proven"]


def test_a_resume_takes_a_new_budget_or_model_and_refuses_a_new_benchmark_or_objective(tunable):
    repo = tunable('echo "score: $N"', "N = { range = [1, 1000] }", "[budget]\nruns = 50")
    first = repo.arbor("run")
    model = f"[model]\napi = 'openai'\nname = 'another'\nurl = 'http://127.0.0.1:{free_port()}'"
    repo.configure("runs = 50", f"runs = 90\n{model}")
    second = repo.arbor("run")
    assert first["runs"] < second["runs"] == len(lines_in(repo.outside / "runs")) <= 90
    for old, new, key in [("'max'", "'min'", "objective.goal"), ("./bench.sh", "sh bench.sh", "target.bench")]:
        repo.configure(old, new)
        refused = repo.arbor("run")
        assert refused.status == 2 and key in refused["error"] and "--fresh" in refused["error"]
        repo.configure(new, old)
    repo.write({"bench.sh": "echo score: 1\n"})
    repo.commit()
    assert "bench.sh" in repo.arbor("run")["error"]
    repo.git("reset", "--quiet", "HEAD~")
    repo.git("checkout", "--", "bench.sh")
    assert repo.arbor("status").answer == second.answer


def test_a_damaged_database_is_explained_and_set_aside(simple):
    repo = simple()
    repo.arbor("run")
    repo.database.write_text("rubbish " * 1000)
    assert "--fresh" in repo.arbor("status")["error"]
    assert repo.arbor("run", "--fresh").status == 0


def test_the_checkouts_are_only_a_cache(simple):
    repo = simple("build = 'cp src/app.sh built'")
    repo.attempt(app(50))
    subprocess.run(["rm", "-rf", repo.path / ".arbor/campaigns/best/work"], check=True)
    repo.git("branch", "--quiet", "-D", "arbor/best")
    repo.git("gc", "--quiet", "--prune=now")
    assert repo.arbor("run")["gain"] == pytest.approx(1)


def test_a_full_disk_is_not_the_candidates_fault_and_loses_nothing(simple):
    repo = simple("build = 'sh src/build'", files={"src/build": "true\n"})
    first = repo.patch(app(50))
    large = repo.patch({"src/build": "head -c 3000000 /dev/zero >big\n"})
    script = f"""
        mkdir .arbor && mount -t tmpfs -o size=12m none .arbor || exit 77
        "$0" try --patch {first} --json
        fallocate -l $(($(df -B1 --output=avail .arbor | tail -1) - 1500000)) .arbor/filler
        "$0" try --patch {large} --json; echo $?
        cat /dev/zero >>.arbor/filler
        "$0" run --json; echo $?
        rm .arbor/filler
        "$0" run --json
        "$0" tree --json"""
    done = run_with_mounts(repo, script)
    kept, refused, status, refused_again, status_again, result, tree = map(json.loads, done.stdout.splitlines())
    assert kept["outcome"] == "kept"
    assert (status, status_again) == (3, 3)
    assert "disk is full" in refused["error"] and "disk is full" in refused_again["error"]
    assert result["gain"] == pytest.approx(1)
    assert [node["reason_code"] for node in tree["nodes"]] == ["baseline", "better", "no_gain"]


def test_a_kill_during_the_closing_proof_keeps_its_pairs(tunable):
    hold = '[ $(wc -l <@OUTSIDE@/runs) = 38 ] && touch @OUTSIDE@/held && sleep 600\necho "score: $N"'
    repo = tunable(hold, "N = { values = [1, 2] }", target="profile = 'echo main 1 >$ARBOR_PROFILE'")
    assert repo.arbor("try", "--set", "N=2").status == 0  # 7 runs of the baseline, and 24 of the gate
    process = start_held(repo)  # in the proof's third pair
    process.kill()
    process.wait()
    result = repo.arbor("run")
    assert result["proven"] and len(lines_in(repo.outside / "runs")) == 38 + 4  # one more warm-up, and the third pair


def test_a_long_time_on_the_command_line_outlasts_an_interrupt(tunable):
    repo = tunable(HOLD, KNOB, "[budget]\ntime = '1 ms'")
    process = repo.start("run", "--time", "10m")
    assert wait_until((repo.outside / "held").exists)
    process.send_signal(signal.SIGINT)
    process.wait()
    release(repo)
    assert repo.arbor("run")["proven"]
