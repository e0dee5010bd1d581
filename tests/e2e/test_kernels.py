"""Kernels in Arbor's harness."""

import json
import subprocess
from pathlib import Path

import pytest
from sleepy_kernel import LOOP, SLOW, TABLE, kernel, program_with_kernel
from support import ON_CLUSTER, joined

from harness import ROOT, Repo


def test_a_winner_of_the_micro_benchmark_that_loses_end_to_end_is_reverted_with_a_diagnosis(modelled):
    repo, provider = program_with_kernel(modelled, 120)
    result = repo.arbor("run")
    root, wrong, leader, final = repo.nodes()[1:]
    assert [node["kernel"] for node in (root, wrong, leader, final)] == ["twice", "twice", "twice", None]
    assert (wrong["parent"], wrong["reason_code"]) == (root["id"], "check_failed")
    assert (leader["parent"], leader["reason_code"]) == (root["id"], "micro_win")
    assert (final["parent"], final["outcome"], final["reason_code"]) == (0, "reverted", "worse")
    shown = repo.arbor("show", str(final["id"]))
    assert shown["sources"] == [leader["id"]]
    assert f"on the micro-benchmark (#{leader['id']})" in shown["diagnosis"]
    assert "end to end it gave -16.7%" in shown["diagnosis"]
    assert (result["best"], result["proven"]) == (0, False)
    # The diagnosis picks the notes, and the Orchestrator has its turn afterwards.
    brief = provider.asked("write")[0].brief
    assert "latency-bound" in brief and "far below both roofs" in brief and "bound by memory" not in brief
    assert provider.asked("plan")
    assert repo.arbor("run")["nodes"] == result["nodes"] == 5  # a resume does not offer the winner again


def test_a_subtrees_winner_is_kept_by_the_end_to_end_gate(modelled):
    repo, _ = program_with_kernel(modelled, 50)
    result = repo.arbor("run")
    assert (result["proven"], result["gain"]) == (True, 1)
    assert repo.git("show", "arbor/best:src/twice.c") == kernel(LOOP)


def test_a_subtrees_winner_is_offered_once_while_its_verdict_is_pending_on_a_cluster(modelled, cluster):
    repo, _ = program_with_kernel(modelled, 120, ON_CLUSTER)
    assert joined(repo, cluster).arbor("run").status == 0
    nodes = repo.nodes()
    [leader] = [node for node in nodes if node["reason_code"] == "micro_win"]
    [offer] = [node for node in nodes[1:] if not node["kernel"]]
    assert repo.arbor("show", str(offer["id"]))["sources"] == [leader["id"]]


def test_a_kernel_needs_no_commands_and_its_export_runs_without_arbor(make, tmp_path):
    repo = make({"arbor.toml": TABLE, "src/twice.c": SLOW})
    assert repo.attempt({"src/twice.c": kernel(LOOP.replace("2 *", "2.01f *"))})["reason_code"] == "check_failed"
    kept = repo.attempt({"src/twice.c": kernel(LOOP)})
    assert kept["outcome"] == "kept"
    assert kept["roofline"]["source"] == "measured peaks"
    assert repo.arbor("export", str(tmp_path / "out")).status == 0
    subprocess.run(["./build.sh"], cwd=tmp_path / "out", check=True)
    assert json.loads(subprocess.check_output(["./bench.sh"], cwd=tmp_path / "out"))["100"]["seconds"] > 0


def test_a_kernel_that_is_faster_than_the_hardware_is_flagged(make):
    repo = make({"arbor.toml": TABLE + "flops = '1000000 * n'\n", "src/twice.c": SLOW})
    result = repo.attempt({"src/twice.c": kernel(LOOP)})
    assert result["reason_code"] == "implausible"
    assert "as fast as this machine can" in result["reason"]


@pytest.mark.parametrize(
    "old, new, named",
    [
        ("float y[n]", "float *y", "signature"),
        ("n = 100", "m = 100", "shapes"),
        ("src/twice.c", "src/none.c", "none.c"),
    ],
)
def test_a_mistake_in_the_plan_is_a_usage_error(make, old, new, named):
    result = make({"arbor.toml": TABLE.replace(old, new), "src/twice.c": SLOW}).arbor("run")
    assert result.status == 2
    assert named in result["error"]


@pytest.mark.skipif("avx512f" not in Path("/proc/cpuinfo").read_text(), reason="the recorded kernels use AVX-512")
@pytest.mark.parametrize("example", ["sgemm", "rmsnorm"])
def test_a_models_recorded_search_replays(tmp_path, example):
    """The model-written replies are compiled and checked for real. Timing decides nothing, as no gain is enough."""
    folder = ROOT / "examples" / example
    files = {name: (folder / name).read_text() for name in ("arbor.toml", f"{example}.c")}
    files["arbor.toml"] += "[objective]\nmin_gain = '100000x'\n"
    repo = Repo(tmp_path, files)
    replies = folder / "replies.jsonl"
    repo.arbor("run", "--replay", str(replies))
    recorded = [json.loads(line) for line in replies.read_text().splitlines()[1:]]
    nodes = repo.nodes()[1:]
    assert sorted(node["expansion"]["number"] for node in nodes) == list(range(1, len(recorded) + 1))
    assert {node["reason_code"] for node in nodes} == {"screened"}
