"""Hints, constraints, pause and stop. A file outside the sandbox holds a run back, so that no test waits on time."""

import json
import threading

import pytest
from provider import GIVE_UP, propose
from support import app, lines_in

from harness import wait_until

KNOBS = "A = { values = [1, 2, 3, 4], default = 1 }\nB = { range = [1, 6], default = 1 }"
HELD = 'while [ -e @OUTSIDE@/hold ]; do sleep 0.02; done\necho "$A" >>@OUTSIDE@/values\necho "score: $((A * 100))"'


@pytest.fixture
def held(tunable):
    """A search that stands in a run of its first candidate until `release` is called."""
    repo = tunable("[ $A$B = 11 ] || [ -e @OUTSIDE@/free ] || touch @OUTSIDE@/hold\n" + HELD, KNOBS)
    search = repo.start("run")
    assert wait_until((repo.outside / "hold").exists)

    def release():
        (repo.outside / "free").touch()
        (repo.outside / "hold").unlink()

    yield repo, search, release
    search.kill()
    search.wait()


def test_a_pause_stops_the_runs_and_the_clock_and_try_still_works(held):
    repo, search, release = held
    assert repo.arbor("pause").answer == {"paused": False, "queued": True}
    release()
    assert wait_until(lambda: repo.arbor("status")["paused"])
    before = repo.arbor("status")
    assert repo.arbor("pause").answer == {"paused": True, "queued": False}
    assert repo.arbor("try", "--set", "A=2")["outcome"] == "kept"
    after = repo.arbor("status")
    assert (after["state"], after["nodes"], after["seconds"]) == ("running", before["nodes"] + 1, before["seconds"])
    assert repo.arbor("resume")["paused"] is False
    assert json.loads(search.communicate()[0])["knobs"]["A"] == 4


def test_a_stop_ends_with_the_closing_proof(held):
    repo, search, release = held
    repo.arbor("pause")
    release()
    assert repo.arbor("try", "--set", "A=3")["outcome"] == "kept"
    stopped = repo.arbor("stop")
    assert (stopped["state"], stopped["stop_code"], stopped["proven"], stopped["gain"]) == (
        "finished",
        "stopped",
        True,
        2,
    )
    assert json.loads(search.communicate()[0])["gain"] == 2 and search.returncode == 0
    assert repo.arbor("run")["knobs"]["A"] == 4


def test_a_constraint_binds_a_running_search(held):
    repo, search, release = held
    assert repo.arbor("constrain", "--avoid", "a > 2", "--why", "too much memory")["queued"]
    release()
    result = json.loads(search.communicate()[0])
    assert (result["knobs"]["A"], result["proven"]) == (2, True)
    assert [value for value in lines_in(repo.outside / "values") if int(value) > 2] in ([], ["3"], ["4"])
    assert repo.arbor("tree")["constraints"] == [{"text": "avoid A > 2: too much memory", "evidence": [], "by": "user"}]


def test_a_constraint_takes_a_keep_out_and_a_lift_lets_it_back(tunable):
    repo = tunable(HELD, KNOBS)
    for value in "24":
        repo.arbor("try", "--set", f"A={value}")
    assert not repo.arbor("constrain", "--avoid", "A = 4")["queued"]
    assert repo.arbor("status")["knobs"]["A"] == 2
    assert "the user said to avoid A = 4" in repo.plain("report", "--markdown").stdout
    assert "--lift" in repo.arbor("try", "--set", "A=4")["error"]
    assert repo.arbor("constrain", "--lift", "1")["constraints"] == []
    assert repo.arbor("run")["knobs"]["A"] == 4


def test_a_lifted_constraint_of_the_critics_stays_lifted(tunable):
    repo = tunable("[ $A != 4 ] || [ -e @OUTSIDE@/mended ] || exit 1\n" + HELD, "A = { values = [1, 4], default = 1 }")
    assert repo.arbor("run")["knobs"]["A"] == 1
    assert repo.arbor("constrain")["constraints"][0]["by"] == "critic"
    (repo.outside / "mended").touch()
    assert repo.arbor("constrain", "--lift", "1")["constraints"] == []
    assert repo.arbor("run")["knobs"]["A"] == 4
    assert repo.arbor("constrain")["constraints"] == []


def test_a_stop_gives_an_idle_campaign_its_proof(tunable):
    repo = tunable(HELD, KNOBS)
    repo.arbor("try", "--set", "A=2")
    assert (repo.arbor("stop")["proven"], repo.arbor("stop")["gain"]) == (True, 1)
    assert "`arbor run`" in repo.arbor("pause")["error"]


def test_a_hint_brings_a_new_plan_while_specialists_work(modelled):
    heard = threading.Event()

    def plan(request):
        if "Try <tiles>" in request.brief:
            heard.set()
            return propose()

    repo, provider = modelled(plan=plan, write=lambda _: heard.wait(60) and GIVE_UP)
    search = repo.start("run")
    assert wait_until(lambda: provider.asked("write"))
    repo.arbor("hint", "Try", "<tiles>")
    search.communicate()
    assert heard.is_set()
    assert repo.arbor("status")["hints"] == ["Try <tiles>"]
    assert repo.arbor("hint", "--clear")["hints"] == []


def test_orders_that_make_no_sense_are_refused(tunable):
    repo = tunable(HELD, KNOBS)
    for words in (["pause"], ["stop"], ["hint", "x"], ["constrain"]):
        assert "no campaign" in repo.arbor(*words)["error"]
    repo.arbor("try", "--set", "A=2")
    for words, named in [
        (["constrain", "--avoid", "C = 1"], 'no knob "C"'),
        (["constrain", "--avoid", "A = 7"], "cannot be"),
        (["constrain", "--avoid", "A > many"], "two numbers"),
        (["constrain", "--avoid", "A <= 2"], "rule out the original"),
        (["constrain", "--avoid", "no threads please"], "arbor hint"),
        (["constrain", "--lift", "1"], "no constraint 1"),
        (["hint", "x" * 1001], "statement"),
    ]:
        refused = repo.arbor(*words)
        assert refused.status == 2 and named in refused["error"]
    assert "only models and agents" in repo.arbor("hint", "x").progress


def test_a_stop_obeys_the_orders_before_it(held):
    repo, search, release = held
    repo.arbor("constrain", "--avoid", "A > 2")
    stopping = repo.start("stop")
    assert wait_until(lambda: "stops after its closing proof" in repo.progress_log.read_text())
    release()
    assert json.loads(stopping.communicate()[0])["stop_code"] == "stopped"
    assert len(repo.arbor("tree")["constraints"]) == 1


def test_the_closing_proof_drops_no_knob_that_a_constraint_needs(tunable):
    repo = tunable(HELD, KNOBS)
    repo.arbor("try", "--set", "A=4", "B=2")
    repo.arbor("constrain", "--avoid", "A = 4 and B = 1")
    assert repo.arbor("stop")["knobs"] == {"A": 4, "B": 2}


def test_a_constraint_spares_the_patch_that_came_with_the_knob(simple):
    repo = simple(rest="[knobs]\n" + KNOBS, files={"bench.sh": '. src/app.sh\necho "cost: $((cost / A))"\n'})
    repo.arbor("try", "--patch", repo.patch(app(50)), "--set", "A=2")
    repo.arbor("constrain", "--avoid", "A=2")
    result = repo.arbor("stop")
    assert (result["knobs"]["A"], result["gain"]) == (1, 1)
