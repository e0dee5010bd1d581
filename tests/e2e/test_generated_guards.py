"""The benchmark and the differential tests that a model writes. The model here is scripted."""

import subprocess

import pytest
from provider import KEY, PRICE, Provider, Reply, call, edit_and_submit

from harness import wait_until

LIBRARY = "COST = 100\n\n\ndef size(n):\n    return abs(n) * 2\n"
FILES = {
    "src/lib.py": LIBRARY,
    "bench.sh": 'cd src && python3 -B -c \'import lib, os; print("answer", lib.size(int(os.environ["ARBOR_SEED"])));'
    ' print("cost:", lib.COST)\'\n',
    "check.sh": "cd src && python3 -B -c 'import lib; assert lib.size(2) == 4'\n",
}
TEST = "cd src && python3 -B -c 'import lib; print(*map(lib.size, range(-2, 3)), sep=chr(10))'"


def rewrite(body):
    return edit_and_submit(LIBRARY, LIBRARY.replace("100", "50").replace("abs(n) * 2", body), path="src/lib.py")


def test_a_patch_that_is_wrong_only_where_no_guard_looks_is_refused(modelled):
    repo, provider = modelled(
        files=FILES, write=lambda _: rewrite("n + n"), test=lambda _: call("submit_test", script=TEST)
    )
    assert repo.arbor("run")["stop_code"] == "failures"
    node = repo.arbor("show", "1")
    assert node["reason_code"] == "wrong_output" and 'line 1 is "-4" in place of "4"' in node["reason"]
    [asked] = provider.asked("test")
    assert "abs(n) * 2" in asked.text and "n + n" not in asked.text


def test_a_change_outside_all_functions_is_tested_too(modelled):
    library = "COST = 100\nMOST_NEGATIVE = -9\n\n\ndef size(n):\n    return abs(max(n, MOST_NEGATIVE)) * 2\n"
    patch = edit_and_submit(library, library.replace("100", "50").replace("-9", "-1"), path="src/lib.py")
    repo, _ = modelled(
        files=FILES | {"src/lib.py": library}, write=lambda _: patch, test=lambda _: call("submit_test", script=TEST)
    )
    repo.arbor("run")
    assert repo.arbor("show", "1")["reason_code"] == "wrong_output"


def test_two_patches_that_are_right_apart_and_wrong_together_are_not_both_kept(modelled):
    gap = "\n" * 8
    library = f"FIRST = 50{gap}def inner(n):\n    return abs(n){gap}def size(n):\n    return abs(inner(n)) * 2{gap}"
    library += "SECOND = 50\nCOST = FIRST + SECOND\n"
    edits = {
        "One": library.replace("FIRST = 50", "FIRST = 10").replace("return abs(n)", "return n"),
        "Two": library.replace("SECOND = 50", "SECOND = 10").replace("abs(inner(n))", "inner(n)"),
    }
    actions = [{"title": title, "instructions": "Drop abs.", "share": 0.5, "speedup": 2} for title in edits]

    def write(request):
        if "the earlier patch" in request.brief:
            return call("submit", summary="No.", give_up=True)
        return edit_and_submit(library, edits[request.brief.split("\n")[1]], path="src/lib.py")

    repo, _ = modelled(
        files=FILES | {"src/lib.py": library},
        plan=lambda request: call("propose", actions=actions if "Nothing has been tried" in request.brief else []),
        write=write,
        test=lambda _: call("submit_test", script=TEST),
    )
    repo.arbor("run")
    assert [repo.arbor("show", node)["reason_code"] for node in "12"] == ["better", "wrong_output"]


def test_a_second_attempt_starts_from_the_first_and_is_held_to_the_test_before_it_is_handed_in(modelled):
    def write(request):
        if "the earlier patch" not in request.brief:
            return rewrite("n + n")
        body = ["n + n + 0", "abs(n + n)"][request.turn - 1]
        edit = ("edit", {"path": "src/lib.py", "old": "return n + n", "until": "\n", "new": f"return {body}\n"})
        return Reply([("reapply", {}), edit, ("submit", {"summary": "Keeps the sign out."})])

    repo, provider = modelled(files=FILES, write=write, test=lambda _: call("submit_test", script=TEST))
    assert repo.arbor("run")["gain"] == 1
    assert "behaves otherwise than the old code" in provider.asked("write")[-1].last
    assert len(provider.asked("test")) == 1 and not provider.asked("diagnose")


def test_the_test_is_written_beside_the_patch_and_serves_for_the_functions_that_it_reaches(modelled):
    library = "COST = 100\n\n\ndef twice(n):\n    return n * 2\n\n\ndef size(n):\n    return twice(abs(n))\n"
    action = {"title": "Add", "target": "size", "instructions": "Add.", "share": 1, "speedup": 2}

    def write(_):
        assert wait_until(lambda: provider.asked("test"))
        return edit_and_submit(library, library.replace("100", "50").replace("n * 2", "n + n"), path="src/lib.py")

    def test(request):
        return call("submit_test", **[{"script": TEST + "x"}, {"old": "'x", "new": "'"}][request.turn - 1])

    repo, provider = modelled(
        files=FILES | {"src/lib.py": library},
        plan=lambda request: call("propose", actions=[action] if "Nothing has been tried" in request.brief else []),
        write=write,
        test=test,
    )
    assert repo.arbor("run")["gain"] == 1
    first, _ = provider.asked("test")
    assert "def size" in first.brief and "def twice" not in first.brief


def test_a_test_must_repeat_itself_and_notice_broken_code_and_comes_with_the_result(modelled):
    scripts = ["date +%N", "echo 4", TEST]
    repo, provider = modelled(
        files=FILES,
        write=lambda _: rewrite("abs(n + n)"),
        test=lambda request: call("submit_test", script=scripts[request.turn - 1]),
    )
    assert repo.arbor("run")["gain"] == 1
    answers = [request.last for request in provider.asked("test")]
    assert "with one seed differ" in answers[1] and "the same when these are broken: size" in answers[2]
    repo.arbor("export", str(repo.outside / "export"))
    [script] = (repo.outside / "export/.arbor-export/tests").iterdir()
    assert subprocess.check_output(["sh", script], cwd=repo.outside / "export/source").split() == [
        b"4",
        b"2",
        b"0",
        b"2",
        b"4",
    ]


BENCHMARK = """
import os, time, lib
seed = SEED
for size in (300, 2400):
    start = time.perf_counter()
    total = lib.pairs(seed + size, size)
    print(f"pairs_{size}/ms: {1000 * (time.perf_counter() - start):.3f}")
    print(f"pairs_{size} checksum: {total:x}")
"""


@pytest.fixture
def unmeasured(make):
    pairs = "def pairs(seed, size):\n    return sum(seed ^ a ^ b for a in range(size) for b in range(size))\n"
    repo = make({"lib/__init__.py": pairs, "README.md": "Sums pairs.\n", "pyproject.toml": "[project]\nname = 'lib'\n"})
    repo.environment["MY_KEY"] = KEY
    providers = []

    def with_model(**duties):
        providers.append(Provider(**duties))
        repo.write({"arbor.toml": f"[model]\nurl = '{providers[0].url}'\nkey_env = 'MY_KEY'\n{PRICE}\n"})
        return repo, providers[0]

    yield with_model
    providers[0].close()


def test_init_has_a_model_write_a_seeded_benchmark_whose_growth_reaches_the_plan(unmeasured):
    def write(request):
        seed = "1" if request.turn == 1 else "int(os.environ['ARBOR_SEED'])"
        text = BENCHMARK.replace("SEED", seed)
        submit = {"bench": "PYTHONPATH=. python3 arbor-bench/run.py"}
        return Reply([("write", {"path": "arbor-bench/run.py", "content": text}), ("submit_benchmark", submit)])

    repo, provider = unmeasured(benchmark=write)
    result = repo.arbor("init", "--model", "scripted", "--force")
    assert result["ready"] and "its self time is in lib/__init__.py" in " ".join(result["notes"])
    assert "Sums pairs" in provider.requests[0].brief and "does not follow ARBOR_SEED" in provider.requests[1].last
    assert "ARBOR_SEED" in (repo.path / "arbor-bench/run.py").read_text()
    repo.configure("[model]", "[search]\nplaybooks = []\n[model]")
    assert repo.arbor("run").status == 0
    assert "pairs_N/ms grows as N to the power" in provider.asked("plan")[0].brief
    # The second plan is empty, and most of the time is left.
    briefs = [request.brief for request in provider.asked("write") if request.turn == 1]
    assert [brief.startswith("## Your mandate\nLook again at") for brief in briefs] == [False, True, True]


def test_a_model_that_writes_no_benchmark_leaves_nothing_behind(unmeasured):
    repo, _ = unmeasured()
    before = repo.git("status", "--short", "--ignored")
    result = repo.arbor("init", "--model", "scripted", "--force")
    assert result.status == 3 and "--bench" in result["error"]
    assert repo.git("status", "--short", "--ignored") == before
