"""The MCTS policy, with a scripted model or agent."""

import re
import subprocess

import pytest
from provider import Reply, edit_and_submit

from harness import wait_until

ANSWER = "answer=$((ARBOR_SEED % 1000))\n"


def search(candidates, more=""):
    return f"[budget]\ncandidates = {candidates}\n[search]\npolicy = 'mcts'\nspecialists = 1\n{more}\n"


def number_of(request):
    return int(re.search(r"Expansion (\d+)", request.title)[1])


def parent_cost(request):
    return int(re.search(r"cost=(\d+)", request.brief.split("## The parent's sources")[1])[1])


def version(request, cost, answer=ANSWER):
    """Its title, its summary and its code each name it, so that a test can tell whom a prompt recalls."""
    name = f"marker_{number_of(request)}_"
    return Reply(text=f"Idea {name}. Because.\n```sh\ncost={cost}\n{answer}{name}=1\n```\n")


def wandering(request):
    return version(request, parent_cost(request) + (-7 if number_of(request) % 3 == 0 else 2))


def expansions(repo):
    return [node for node in repo.nodes() if node["expansion"]]


@pytest.mark.parametrize("mode", ["inherit", "compare", "combine", "clean_slate"])
def test_a_memory_mode_recalls_its_nodes_and_no_others(modelled, mode):
    repo, provider = modelled(rest=search(14, f"memory = '{mode}'\ncrossover = 0"), write=wandering)
    assert repo.arbor("run", "--seed", "1")["stop_code"] == "candidates"
    nodes = {node["id"]: node for node in expansions(repo)}
    by_number = {node["expansion"]["number"]: node for node in nodes.values()}
    recalls = 0
    for request in provider.asked("write"):
        node = by_number[number_of(request)]
        lineage = node["expansion"]
        named = {by_number[int(number)]["id"] for number in re.findall(r"marker_(\d+)_", request.text)}
        if lineage["move"] == "draft":
            assert (lineage["memory"], named) == ("clean_slate", set())
            continue
        trajectory, ancestor = [], node["parent"]
        while ancestor != 0:
            trajectory.insert(0, ancestor)
            ancestor = nodes[ancestor]["parent"]
        assert lineage["memory"] == mode
        assert lineage["trajectory"] == (trajectory[-6:] if mode in ("inherit", "combine") else [])
        elder = [
            other["id"] for other in nodes.values() if other["parent"] == node["parent"] and other["id"] < node["id"]
        ]
        siblings = lineage["siblings"]
        assert siblings == (elder if mode in ("compare", "combine") else [])
        # A patch shows the lines that it removes, which name its own parent.
        recalled = {*lineage["trajectory"], *siblings}
        assert named == (recalled | {node["parent"]} | {nodes[other]["parent"] for other in recalled}) - {0}
        recalls += len(recalled - {node["parent"]})
    assert (recalls > 0) == (mode != "clean_slate")


def test_a_hint_reaches_each_expansion(modelled):
    repo, provider = modelled(rest=search(2), write=wandering)
    repo.arbor("profile")
    repo.arbor("hint", "Try tiles")
    repo.arbor("run")
    assert ["Try tiles" in request.brief for request in provider.asked("write")] == [True, True]


def test_a_valley_is_crossed_by_way_of_a_node_that_lost(modelled):
    def write(request):
        cost = parent_cost(request)
        return version(request, 40 if cost == 105 else 105 if number_of(request) == 2 else 200)

    repo, _ = modelled(rest=search(25), write=write)
    result = repo.arbor("run", "--seed", "1")
    assert (result["proven"], result["gain"]) == (True, 1.5)
    nodes = repo.nodes()
    best = nodes[result["best"]]
    assert (nodes[best["parent"]]["outcome"], best["incumbent"]) == ("reverted", 0)
    assert "cost=40" in repo.git("show", "arbor/best:src/app.sh")
    assert f"#{best['parent']} " in repo.plain("tree").stdout


def test_a_broken_node_is_repaired_with_its_log_and_a_wrong_one_is_never_kept(modelled):
    def write(request):
        if "a repair" in request.title:
            assert "no-such-tool" in request.brief
            return version(request, 50)
        return version(request, 10, "no-such-tool\n")

    repo, _ = modelled(rest=search(4, "drafts = 1"), write=write)
    assert repo.arbor("run")["gain"] == 1
    [kept] = [node for node in expansions(repo) if node["outcome"] == "kept"]
    assert kept["expansion"]["move"] == "repair"
    assert repo.nodes()[kept["parent"]]["reason_code"] == "check_failed"


def test_a_crossover_is_shown_both_parents(modelled):
    repo, provider = modelled(rest=search(10, "selection = 'evolutionary'\ncrossover = 1"), write=wandering)
    repo.arbor("run", "--seed", "1")
    nodes = repo.nodes()
    crossed = [node for node in expansions(repo) if node["expansion"]["move"] == "crossover"]
    assert crossed
    for node in crossed:
        [request] = [one for one in provider.asked("write") if number_of(one) == node["expansion"]["number"]]
        for parent in (node["parent"], node["expansion"]["mate"]):
            assert f"marker_{nodes[parent]['expansion']['number']}_=1" in request.brief


def test_code_that_comes_again_is_not_measured_again(modelled):
    def write(request):
        return Reply(text=f"```\n# try {number_of(request)}\ncost=80\n\n{ANSWER}```")

    repo, provider = modelled(rest=search(20), write=write)
    result = repo.arbor("run")
    assert (result["nodes"], result["stop_code"]) == (2, "exhausted")
    assert "its code is that of #1" in result["stop"]
    assert len(provider.requests) < 12


def test_edits_and_rewrites_keep_to_the_marks(modelled):
    marked = f"# EVOLVE-BLOCK-START\ncost=100\n# EVOLVE-BLOCK-END\n{ANSWER}"
    replies = {
        1: Reply(text="Only the region.\n```\ncost=90\n```"),
        2: Reply(text="src/app.sh\n```\n# EVOLVE-BLOCK-START\ncost=80\n# EVOLVE-BLOCK-END\nanswer=0\n```"),
        3: Reply(text="<<<<<<< SEARCH\ncost=100\n=======\ncost=70\n>>>>>>> REPLACE"),
        4: edit_and_submit("cost=100", "cost=60"),
    }
    repo, _ = modelled(
        rest=search(4, "drafts = 4"), files={"src/app.sh": marked}, write=lambda r: replies[number_of(r)]
    )
    repo.arbor("run")
    assert [node["outcome"] for node in expansions(repo)] == ["kept"] * 4
    assert repo.git("show", "arbor/best:src/app.sh") == marked.replace("100\n", "60\n", 1)


@pytest.mark.parametrize(
    "old, new, stop", [("goal", "target = '+10%'\ngoal", "target"), ("candidates = 50", "stall = 2", "stall")]
)
def test_it_stops_at_its_target_or_on_a_stall(modelled, old, new, stop):
    repo, _ = modelled(rest=search(50), write=wandering)
    repo.configure(old, new)
    assert repo.arbor("run", "--seed", "1")["stop_code"] == stop


def test_many_expansions_are_in_flight_and_a_kill_loses_none(modelled):
    released = []

    def write(request):
        wait_until(lambda: released or len(provider.requests) >= 6)
        return wandering(request)

    repo, provider = modelled(rest=search(16).replace("specialists = 1", "specialists = 6"), write=write)
    first = repo.start("run")
    assert wait_until(lambda: repo.arbor("status").answer.get("nodes", 0) > 4)
    assert len(provider.requests) >= 6
    first.kill()
    first.wait()
    released.append(True)
    subprocess.run(["git", "gc", "--quiet", "--prune=now"], cwd=repo.path, check=True)
    assert repo.arbor("run")["stop_code"] == "candidates"
    assert sorted(node["expansion"]["number"] for node in expansions(repo)) == list(range(1, 17))


def test_a_recording_replays_the_same_tree_whatever_the_seed(modelled, tmp_path):
    def shape():
        nodes = repo.nodes()
        parents = {node["id"]: (node["expansion"] or {}).get("number") for node in nodes}
        return sorted((parents[node["id"]], parents[node["parent"]] or 0, node["title"]) for node in nodes[1:])

    repo, provider = modelled(rest=search(10), write=wandering)
    gain = repo.arbor("run", "--seed", "1")["gain"]
    recorded, asked = shape(), len(provider.requests)
    repo.arbor("tasks", "--record", str(tmp_path / "replies.jsonl"))
    assert repo.arbor("run", "--fresh", "--seed", "2", "--replay", str(tmp_path / "replies.jsonl"))["gain"] == gain
    assert (shape(), len(provider.requests)) == (recorded, asked)


def test_an_outside_agent_expands_the_parents_sources(simple):
    agent = '. src/app.sh; grep -q "The best task" && echo "cost=$((cost - 10)); n=$$$ARBOR_SEED" >>src/app.sh\n'
    rest = search(6, "drafts = 1\nselection = 'greedy'\nstatement = 'task.md'") + "[agent]\ncommand = './agent.sh'"
    repo = simple(rest=rest, files={"agent.sh": agent, "task.md": "The best task there is."})
    assert repo.arbor("run")["gain"] >= 100 / 70 - 1


def test_with_no_writer_the_knobs_are_still_tuned(tunable):
    repo = tunable('echo "score: $A"', "A = { values = [1, 2], default = 1 }", "[search]\npolicy = 'mcts'")
    result = repo.arbor("run")
    assert result["knobs"] == {"A": 2}
    assert "needs a writer" in result.progress
