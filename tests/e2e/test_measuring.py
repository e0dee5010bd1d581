"""What counts as a measurement, and what is said where there is none."""

from pathlib import Path

import pytest
from support import app


def test_a_benchmark_that_never_runs_the_edited_code_is_warned_of(simple):
    repo = simple()
    assert "never runs" not in repo.arbor("run").progress
    repo.write({"bench.sh": "echo cost: 5\n"})
    repo.commit()
    assert "never runs the editable code" in repo.arbor("run", "--fresh").progress


def test_a_baseline_that_fails_its_check_stops_the_run_and_can_be_fixed(simple):
    repo = simple(files={"check.sh": "echo 3 of 9 tests failed; exit 1\n"})
    result = repo.arbor("run")
    assert result.status == 3 and "3 of 9 tests failed" in result["error"]
    repo.write({"check.sh": "true\n"})
    repo.commit()
    assert repo.arbor("run").status == 0


def test_an_ambiguous_number_gets_a_message(simple):
    result = simple(files=app("1,5")).arbor("run")
    assert result.status == 3 and '"1,5" is ambiguous' in result["error"]


def test_a_limit_that_the_baseline_breaks_is_said_and_then_met(tunable):
    repo = tunable(
        'echo "score: $N"; echo "p99_ms: $((N * 10))"',
        "N = { values = [5, 10, 20, 40], default = 40 }",
        objective="limits = ['P99_ms <= 150']",
    )
    result = repo.arbor("run")
    assert "breaks a limit" in result.progress.splitlines()[0]
    assert (result["knobs"], result["proven"]) == ({"N": 10}, False)


def test_an_error_or_a_timeout_is_never_a_score(simple):
    repo = simple("timeout = { bench = 3 }")
    in_bench = '[ "$0" = ./check.sh ] || '
    assert repo.attempt(app(0, in_bench + "echo 'Error: no input'"))["outcome"] == "crashed"
    assert repo.attempt(app(0, in_bench + """echo '{"timeout": true}'"""))["outcome"] == "crashed"
    assert repo.attempt(app(1, in_bench + "{ echo cost: 1; sleep 600; }"))["reason_code"] == "timed_out"


@pytest.mark.parametrize("place", ["out.json", "@OUTSIDE@/out.json"])
def test_a_result_file_from_an_earlier_run_is_never_read(simple, place):
    repo = simple(
        f"results = '{place}'",
        "[sandbox]\nwritable = ['@OUTSIDE@']",
        {
            "out.json": '{"cost": 1}',
            "bench.sh": f'. src/app.sh\n[ $cost = 0 ] || echo "{{\\"cost\\": $cost}}" >{place}\n',
        },
    )
    result = repo.attempt(app(0))
    assert result["outcome"] == "crashed" and "did not write" in result["reason"]
    assert repo.attempt(app(50))["gain"] == pytest.approx(1)


def test_each_case_is_shown_and_can_have_a_limit(simple):
    cases = {"bench.sh": '. src/app.sh\necho "small/cost: $cost"\necho "large/cost: ${large:-100}"\n'}
    repo = simple(files=cases)
    result = repo.attempt(app(10, "large=250"))
    assert result["gain"] == pytest.approx(1)
    assert result["metrics"]["large/cost"] == 250
    assert result["reason_code"] == "regression" and "large/cost got worse" in result["reason"]
    repo.configure("goal = 'min'", "goal = 'min'\nlimits = ['large/cost <= 1.1 * baseline']")
    repo.arbor("clean")
    assert repo.attempt(app(10, "large=250"))["reason_code"] == "limit_broken"


def test_a_negative_score_is_reported_as_a_difference(tunable):
    result = tunable('echo "score: $((N - 10))"', "N = { values = [2, 15] }").arbor("run")
    assert (result["proven"], result["gain"], result["delta"]) == (True, None, pytest.approx(13))


def test_a_pipeline_that_hides_an_error_is_not_faster(make):
    config = "[target]\nbench = 'sh app | cat'\ncheck = 'true'\nsame_output = false\nedit = ['app']\n"
    repo = make({"arbor.toml": config, "app": "sleep 0.2\n"})
    result = repo.attempt({"app": "echo 'Traceback (most recent call last):' >&2; exit 1\n"})
    assert result["outcome"] == "crashed" and "Traceback" in result["reason"]


def test_a_wildcard_limit_holds_each_case_and_must_match_one(tunable):
    script = 'echo "score: $N"; echo "read/ms: 100"; echo "write/ms: $((N * 2))"'
    repo = tunable(script, "N = { values = [2, 3, 4], default = 2 }", objective="limits = ['*/ms <= 1.5 * baseline']")
    assert "write/ms is 8" in repo.arbor("try", "--set", "N=4")["reason"]
    assert repo.arbor("try", "--set", "N=3")["outcome"] == "kept"
    repo.configure("'*/ms", "'scan*/ms")
    assert "matches no case" in repo.arbor("run", "--fresh")["error"]


def test_a_knob_that_makes_a_server_generate_less_is_not_kept(tunable):
    report = '{\\"completed\\": 8, \\"output_throughput\\": 1, \\"total_output_tokens\\": $((64 / N)), \\"score\\": $N}'
    repo = tunable(f'echo "{report}"', "N = { values = [1, 2], default = 1 }")
    assert repo.arbor("try", "--set", "N=2")["reason_code"] == "workload_changed"


def test_with_few_runs_a_patch_that_must_be_compiled_first_is_still_timed_warm(simple):
    bench = """
        . src/app.sh
        test -e ~/.triton/cache/$cost || { touch ~/.triton/cache/$cost; cost=1000; }
        echo "cost: $cost.$(od -An -N1 -tu1 /dev/urandom | tr -d ' ')"
        """
    repo = simple(rest="[budget]\nruns = 60", files={"bench.sh": bench})
    Path(repo.environment["HOME"], ".triton/cache").mkdir(parents=True)
    result = repo.attempt({"src/app.sh": "cost=50\nanswer=$((ARBOR_SEED % 1000))\n"})
    assert (result.status, result["gain"]) == (0, pytest.approx(1, abs=0.05))
