"""`arbor compare`: two revisions, whatever they change, and no campaign."""

import json

import pytest
from support import app

CASES = {
    "arbor.toml": "[target]\nbench = 'sh bench.sh'\n[objective]\nmetric = 'ms'\ngoal = 'min'\n",
    "bench.sh": "cat cases.json\n",
}


def cases(**times):
    return {"cases.json": json.dumps({name: {"ms": value} for name, value in times.items()})}


@pytest.mark.parametrize(
    ("cost", "verdict", "gain", "status"), [(125, "slower", -0.2, 1), (80, "faster", 0.25, 0), (101, "same", -0.01, 0)]
)
def test_the_working_tree_gets_a_verdict_and_nothing_is_left_behind(simple, cost, verdict, gain, status):
    repo = simple()
    repo.write(app(cost))
    before = repo.git("status", "--short", "--ignored") + repo.git("for-each-ref")
    result = repo.arbor("compare", "main")
    assert (result.status, result["verdict"], result["head"]) == (status, verdict, None)
    assert result["low"] <= result["gain"] == pytest.approx(gain, abs=0.001)
    assert result["runs"] > 2 * result["pairs"] > 0
    assert repo.git("status", "--short", "--ignored") + repo.git("for-each-ref") == before
    assert repo.arbor("status").status == 2


def test_two_commits_are_compared_whatever_the_working_tree_holds(simple):
    repo = simple()
    repo.write(app(50))
    repo.commit()
    repo.write(app(500))
    assert repo.arbor("compare", "HEAD~", "HEAD")["gain"] == 1
    assert repo.arbor("compare", "HEAD", "HEAD~")["verdict"] == "slower"
    assert repo.arbor("compare", "HEAD", "HEAD")["verdict"] == "same"


def test_each_side_is_set_up_and_built_by_its_own_frozen_files(make):
    repo = make(
        {
            "arbor.toml": "[target]\nsetup = 'cp needs.txt installed'\nbuild = 'sh build.sh'\nbench = 'sh made.sh'\n"
            "[objective]\nmetric = 'cost'\ngoal = 'min'\n",
            "needs.txt": "100",
            "build.sh": 'echo "echo cost: $(cat installed)" >made.sh\n',
        }
    )
    repo.write({"needs.txt": "200", "build.sh": 'echo "echo cost: $((2 * $(cat installed)))" >made.sh; touch new.py\n'})
    assert repo.arbor("compare", "main")["gain"] == -0.75


def test_an_untracked_benchmark_serves_both_sides_and_a_new_source_only_the_head(make):
    repo = make({"main.sh": "cost=100\n"})
    repo.write(
        {
            "arbor.toml": "[target]\nbench = 'sh bench.sh'\n[objective]\nmetric = 'cost'\ngoal = 'min'\n",
            "bench.sh": '. ./main.sh\necho "cost: $((cost * $(ls *.sh | wc -l)))"\n',
            "main.sh": ". ./part.sh\n",
            "part.sh": "cost=100\n",
        }
    )
    assert repo.arbor("compare", "main")["gain"] == pytest.approx(2 / 3 - 1)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (app(50, answer="7777"), "check"),
        (app(50, "test $0 = ./check.sh || exit 3"), "bench exited with status 3"),
        ({"make.sh": "echo 'error: no such header'; false"}, "no such header"),
    ],
)
def test_a_head_that_fails_is_broken(simple, files, words):
    repo = simple(target="build = 'sh make.sh'", files={"make.sh": "true"})
    repo.write(files)
    result = repo.arbor("compare", "main", "--markdown", "comment.md")
    assert (result.status, result["verdict"], result["gain"]) == (1, "broken", None)
    assert words in result["detail"]
    assert (repo.path / "comment.md").read_text().startswith("## Performance: broken")


def test_another_answer_is_broken_unless_it_is_meant(simple):
    repo = simple()
    repo.write(app(50, answer="$((ARBOR_SEED % 1000 + 1))"))
    result = repo.arbor("compare", "main", "--check", "")
    assert (result.status, result["verdict"], result["gain"]) == (1, "broken", 1)
    assert "--ignore-output" in result["notes"][0]
    assert repo.arbor("compare", "main", "--check", "", "--ignore-output")["verdict"] == "faster"


def test_a_base_may_fail_the_check_but_not_the_benchmark(simple):
    repo = simple(files={"check.sh": "false\n"})
    assert "The base fails the check too" in repo.arbor("compare", "main")["notes"][0]
    repo.write({"check.sh": "true\n"})
    assert repo.arbor("compare", "main")["verdict"] == "same"
    repo.write(app(100, "exit 9"))
    repo.commit()
    repo.write(app(100))
    result = repo.arbor("compare", "main")
    assert result.status == 3
    assert "the base, main, failed: bench exited with status 9" in result["error"]


def test_one_slower_case_makes_it_slower_whatever_the_mean(make):
    repo = make({**CASES, **cases(small=10, large=100, idle=5)})
    repo.write(cases(small=12.5, large=25, idle=5))
    result = repo.arbor("compare", "main")
    assert (result.status, result["verdict"]) == (1, "slower")
    assert result["gain"] > 0
    assert {case["name"]: case["verdict"] for case in result["cases"]} == {
        "small/ms": "slower",
        "large/ms": "faster",
        "idle/ms": "same",
    }


def test_only_the_cases_that_both_sides_have_are_compared(make):
    repo = make({**CASES, **cases(kept=10, also=20, gone=1)})
    repo.write(cases(kept=10, also=20, new=5000))
    result = repo.arbor("compare", "main")
    assert (result.status, result["verdict"], result["gain"]) == (0, "same", 0)
    assert [note.split(": ")[-1] for note in result["notes"]] == ["gone/ms", "new/ms"]


@pytest.mark.parametrize(("answer", "verdict"), [("$ARBOR_SEED", "same"), ("7777", "broken")])
def test_a_new_case_does_not_hide_another_answer(make, answer, verdict):
    line = 'echo "{0} checksum {1}"; echo "{0}/ms: 10"\n'
    repo = make({**CASES, "bench.sh": line.format("a", "$ARBOR_SEED") + line.format("b", 1)})
    repo.write({"bench.sh": line.format("a", answer) + line.format("new", 2) + line.format("b", 1)})
    assert repo.arbor("compare", "main")["verdict"] == verdict


def test_where_every_case_is_renamed_the_totals_are_compared(make):
    repo = make({**CASES, **cases(a=10, b=20)})
    repo.write(cases(c=20, d=40))
    result = repo.arbor("compare", "main")
    assert (result["verdict"], result["gain"]) == ("slower", pytest.approx(-0.5))


def test_a_limit_that_the_base_breaks_waives_no_other(make):
    toml = CASES["arbor.toml"] + "limits = ['size <= 1', 'depth <= 5']\n"
    repo = make({"arbor.toml": toml, "bench.sh": "echo ms: 1; echo size: 2; echo depth: 5"})
    assert repo.arbor("compare", "main")["verdict"] == "same"
    repo.write({"bench.sh": "echo ms: 1; echo size: 2; echo depth: 6"})
    result = repo.arbor("compare", "main")
    assert result["verdict"] == "broken" and "depth" in result["detail"] and "size" not in result["detail"]


def test_the_comment_has_the_machine_and_the_method_and_keeps_names_as_text(make):
    name = "<b>@all</b>|[x](y)"
    repo = make({**CASES, **cases(plain=10, **{name: 10})})
    repo.write(cases(plain=10, **{name: 20}))
    for _ in range(2):  # its own file may be replaced
        assert repo.plain("compare", "main", "--markdown", str(repo.outside / "comment.md")).returncode == 1
    comment = (repo.outside / "comment.md").read_text()
    assert comment.startswith("## Performance: slower")
    assert all(words in comment for words in ("Machine: ", "pairs of runs", "bench: sh bench.sh", "**slower**"))
    assert "<b>" not in comment and "@all" not in comment and "[x](y)" not in comment
    assert repo.plain("compare", "main", "--markdown", "-").stdout == comment
    assert "would be lost" in repo.plain("compare", "main", "--markdown", "bench.sh").stderr


def test_with_no_configuration_the_options_say_it_all(make):
    repo = make({"app.sh": "echo 42\n"})
    assert "--bench" in repo.arbor("compare", "main")["error"]
    repo.write({"app.sh": "echo 43\n"})
    result = repo.arbor("compare", "main", "--bench", "sh app.sh", "--check", "test $(sh app.sh) = 42")
    assert (result["verdict"], result["metric"]) == ("broken", "time")
    assert sorted(path.name for path in repo.path.iterdir()) == [".git", "app.sh"]


def test_too_little_time_is_undecided_and_no_failure(simple):
    result = simple().arbor("compare", "main", "--time", "1ms")
    assert (result.status, result["verdict"], result["gain"]) == (0, "undecided", None)


@pytest.mark.parametrize("revision", ["nowhere", "main:bench.sh", ""])
def test_what_is_no_commit_is_refused_with_the_remedy(simple, revision):
    result = simple().arbor("compare", revision)
    assert result.status == 2
    assert "fetch it first" in result["error"]


def test_a_campaign_is_left_as_it_is(simple):
    repo = simple()
    repo.attempt(app(50))
    before = repo.arbor("status").answer
    assert repo.arbor("compare", "main", "arbor/best")["verdict"] == "faster"
    assert repo.arbor("status").answer == before
    assert [path.name for path in (repo.path / ".arbor/campaigns").iterdir()] == ["best"]
