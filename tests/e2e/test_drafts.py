"""What becomes of the drafts that a specialist tries. The model here is scripted."""

import re
import signal
import threading

import pytest
from provider import Reply, call

from harness import wait_until

SUBMIT = ("submit", {"summary": "Done."})


def try_cost(old, new, *then):
    return Reply([("edit", {"path": "src/app.sh", "old": f"cost={old}", "new": f"cost={new}"}), ("bench", {}), *then])


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_specialist_is_told_of_its_faster_draft_and_can_go_back_to_it(modelled, is_killed):
    may_answer = threading.Event()

    def write(request):
        if request.turn < 3:
            return [try_cost(100, 25), try_cost(25, 50)][request.turn - 1]
        may_answer.wait()
        name = re.search(r"Draft (\w+) was faster, at \+300", request.last)[1]
        return Reply([("reapply", {"draft": name}), SUBMIT])

    repo, provider = modelled(write=write)
    if is_killed:
        process = repo.start("run")
        assert wait_until(lambda: len(provider.asked("write")) == 3)
        process.send_signal(signal.SIGKILL)
        process.communicate()
    may_answer.set()
    assert repo.arbor("run")["gain"] == 3.0


def test_the_fastest_draft_is_handed_in_for_a_specialist_that_runs_out_of_time(modelled):
    over = threading.Event()

    def write(request):
        if request.turn == 1:
            return try_cost(100, 25, *try_cost(25, 50).calls)
        over.wait()
        return Reply([SUBMIT])

    repo, _ = modelled(rest="[budget]\ntime = '25s'", write=write)
    result = repo.arbor("run")
    over.set()
    assert result["gain"] == 3.0


def test_a_draft_that_gets_a_single_pair_is_measured_too(modelled):
    repo, provider = modelled(
        rest="[budget]\nruns = 38",  # two more than the baseline, a verdict and the proof need
        write=lambda request: try_cost(100, 25) if request.turn == 1 else Reply([SUBMIT]),
    )
    repo.arbor("run")
    assert re.search(r"In all: \+300.*from 1 pair\b", provider.asked("write")[1].last)


def test_a_file_can_be_written_by_a_command_and_a_failed_one_writes_nothing(modelled):
    turns = [
        call("generate", path="src/app.sh", command="echo cost=1; echo broken >&2; false"),
        Reply([("generate", {"path": "src/app.sh", "command": "sed s/=100/=$((4 * 5))/ src/app.sh"}), SUBMIT]),
    ]
    repo, provider = modelled(write=lambda request: turns[request.turn - 1])
    assert repo.arbor("run")["gain"] == 4.0
    assert "broken" in provider.asked("write")[1].last


def test_a_fast_draft_that_is_wrong_does_not_displace_a_right_one(modelled):
    check = ". src/app.sh\nsleep 3.1\ntest $cost != 10\n"  # so slow that `bench` leaves it out
    turns = [try_cost(100, 10, SUBMIT), try_cost(10, 50)]
    repo, provider = modelled(
        "turns = 3", files={"check.sh": check}, write=lambda request: [*turns, call("build")][request.turn - 1]
    )
    assert repo.arbor("run")["gain"] == 1.0
    assert "was faster" not in provider.asked("write")[2].last


@pytest.mark.parametrize(("cost", "path", "gain"), [(20, "parse", 4.0), (80, "parse", 1.0), (20, "hash", 4.0)])
def test_a_patch_replaces_a_kept_one_that_it_clashes_with_only_if_it_is_faster(modelled, cost, path, gain):
    together = threading.Barrier(2)
    actions = [
        {"title": title, "target": target, "instructions": "Do it."}
        for title, target in [("First", "parse"), ("Second", path)]
    ]

    def write(request):
        if "no longer applies" in request.brief:
            return call("submit", summary="The kept one stays.", give_up=True)
        together.wait(60)
        if request.title == "Second":
            assert wait_until(lambda: "kept" in [node["outcome"] for node in repo.nodes()[1:]])
        return try_cost(100, cost if request.title == "Second" else 50, SUBMIT)

    repo, _ = modelled(
        plan=lambda request: call("propose", actions=actions if request.is_first_plan() else []), write=write
    )
    assert repo.arbor("run")["gain"] == gain
