"""The knowledge base: what carries over between campaigns, and `arbor kb`."""

import json
import signal
import sqlite3
import tempfile
from dataclasses import dataclass
from pathlib import Path

from provider import edit_and_submit
from transfer import RUNS, Task

from harness import Repo, wait_until

KNOBS = "N = { values = [1, 2, 3, 4] }\nMODE = { values = ['plain', 'fused'] }"
CRASHES = '[ $MODE = plain ] || { echo "illegal access" >&2; exit 1; }\necho score: $((N * 10))'


def crashes(repo):
    return [node["outcome"] for node in repo.nodes()].count("crashed")


def lessons(repo):
    return repo.arbor("kb")["lessons"]


@dataclass
class Campaign:
    home: Path
    gain: float  # the true one, of what it returned
    crashes: int
    keeps: list[tuple[int, float]]  # the runs so far, and the true gain, at each

    def runs_to(self, gain: float) -> int:
        return next((runs for runs, reached in self.keeps if reached >= gain), RUNS)


def campaign(task: Task, runs: int, seed: int, folder: Path, after: Campaign | None = None) -> Campaign:
    repo = Repo(Path(tempfile.mkdtemp(dir=folder)), task.files(runs))
    if after:
        repo.environment["ARBOR_HOME"] = str(after.home)
    result = repo.arbor("run", "--seed", str(seed))
    nodes = repo.nodes()
    keeps = [
        (sum(node["runs"] for node in nodes[: i + 1]), task.gain(repo.arbor("show", str(i))["knobs"]))
        for i, kept in enumerate(nodes)
        if kept["outcome"] == "kept"
    ]
    crashes = sum(node["outcome"] == "crashed" for node in nodes)
    return Campaign(Path(repo.environment["ARBOR_HOME"]), task.gain(result["knobs"]), crashes, keeps)


def test_a_related_task_gets_the_gain_in_a_fifth_of_the_runs_without_the_known_crash(tmp_path):
    first = Task.draw(1, noise=0)
    task = first.shifted(1)
    cold = campaign(task, RUNS, 1, tmp_path)
    warm = campaign(task, RUNS // 5, 1, tmp_path, campaign(first, RUNS, 1, tmp_path))
    assert warm.gain >= 0.95 * cold.gain > 0
    assert warm.crashes == 0 < cold.crashes


def test_misleading_lessons_cost_little_and_fade(tmp_path):
    task = Task.draw(2, noise=0)
    cold = campaign(task, RUNS, 2, tmp_path)
    misled = campaign(task, RUNS, 2, tmp_path, campaign(task.mirrored(), RUNS, 2, tmp_path))
    assert misled.runs_to(0.95 * cold.gain) <= 1.2 * cold.runs_to(0.95 * cold.gain) < RUNS
    reader = Repo(tmp_path / "reader", {})
    reader.environment["ARBOR_HOME"] = str(misled.home)
    assert [lesson["weight"] < 0.5 for lesson in lessons(reader) if lesson["kind"] == "knobs"] == [True, False]


def test_a_known_crash_is_avoided_until_it_is_forgotten_or_knowledge_is_off(tunable):
    repo = tunable(CRASHES, KNOBS)
    repo.arbor("run")
    [failure] = [lesson for lesson in lessons(repo) if lesson["kind"] == "failure"]
    assert "MODE = fused" in failure["text"] and crashes(repo) > 0
    second = repo.arbor("run", "--fresh")
    assert (second["gain"], crashes(repo)) == (3.0, 0) and f"kb forget {failure['id']}" in second.progress
    repo.configure("[sandbox]", "[search]\nknowledge = false\n[sandbox]")
    known = lessons(repo)
    repo.arbor("run", "--fresh")
    assert crashes(repo) > 0 and lessons(repo) == known
    repo.configure("knowledge = false", "")
    assert repo.arbor("kb", "forget", str(failure["id"]))["forgotten"] == 1
    repo.arbor("run", "--fresh")
    assert crashes(repo) > 0


def test_a_crash_that_has_been_fixed_is_measured_again_where_nothing_else_gains(tunable):
    repo = tunable(CRASHES, KNOBS)
    repo.arbor("run")
    repo.write({"bench.sh": "[ $MODE = plain ] && echo score: 10 || echo score: 20\n"})
    repo.commit()
    assert repo.arbor("run", "--fresh")["knobs"]["MODE"] == "fused"
    assert [lesson["refuted"] for lesson in lessons(repo) if lesson["kind"] == "failure"] == [1]


def test_a_technique_reaches_the_next_campaigns_prompts(modelled):
    repo, provider = modelled(write=lambda _: edit_and_submit("cost=100", "cost=50", title="Halve the zebra"))
    repo.arbor("run")
    provider.requests.clear()
    repo.arbor("run", "--fresh")
    assert all("Halve the zebra" in provider.asked(duty)[0].brief for duty in ("plan", "write"))


def test_lessons_are_searched_exported_forgotten_and_imported(tunable):
    repo = tunable(CRASHES, KNOBS)
    repo.arbor("run")
    before = [lesson["text"] for lesson in lessons(repo)]
    assert [lesson["kind"] for lesson in repo.arbor("kb", "search", 'ILLEGAL "accesses*')["lessons"]] == ["failure"]
    file = repo.folder / "lessons.json"
    assert repo.arbor("kb", "export", str(file))["exported"] == len(before) == 2
    assert repo.arbor("kb", "forget").status == repo.arbor("kb", "forget", "1", "99").status == 2
    assert repo.arbor("kb", "forget", "--all")["forgotten"] == 2 and lessons(repo) == []

    whole = file.read_text()
    broken = json.loads(whole)
    broken["campaigns"].append({"id": 7})
    for text in (whole[:-20], json.dumps(broken), "[" * 100000):
        file.write_text(text)
        assert repo.arbor("kb", "import", str(file)).status == 2 and lessons(repo) == []
    file.write_bytes(json.dumps(json.loads(whole), indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    assert [repo.arbor("kb", "import", str(file))["imported"] for _ in range(2)] == [2, 0]
    assert [lesson["text"] for lesson in lessons(repo)] == before
    repo.arbor("run", "--fresh")
    assert crashes(repo) == 0
    assert 'Did you mean "search"' in repo.arbor("kb", "serach")["error"]


def test_campaigns_share_it_at_once_and_a_killed_one_still_teaches(tmp_path):
    repos = [Repo(tmp_path / str(seed), Task.draw(seed, 0).files(100000)) for seed in range(3)]
    for repo in repos:
        repo.environment["ARBOR_HOME"] = str(tmp_path / "shared")
    running = [repo.start("run") for repo in repos]
    assert wait_until(lambda: all(repo.arbor("status").answer.get("best") for repo in repos))
    assert wait_until(lambda: sum(lesson["kind"] == "knobs" for lesson in lessons(repos[0])) == 3)
    for process in running:
        process.send_signal(signal.SIGKILL)
        process.communicate()
    assert not any("knowledge base" in repo.progress_log.read_text() for repo in repos)
    with sqlite3.connect(tmp_path / "shared/knowledge.db") as database:
        assert database.execute("SELECT count(DISTINCT campaign) FROM outcomes").fetchone() == (3,)


def test_a_damaged_knowledge_base_stops_no_campaign_and_is_left_alone(tunable):
    repo = tunable("echo score: $((N * 10))", KNOBS)
    path = repo.home / "arbor/knowledge.db"
    path.parent.mkdir()
    path.write_text("not a database" * 100)
    result = repo.arbor("run")
    assert result["gain"] == 3.0 and result.progress.count("without the knowledge base") == 1
    assert "move it away" in repo.arbor("kb")["error"] and path.read_text() == "not a database" * 100
