import pytest

from scripts import app, lines_in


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
    assert any("large/cost got worse" in note for note in result["notes"])
    repo.configure("goal = 'min'", "goal = 'min'\nlimits = ['large/cost <= 1.1 * baseline']")
    repo.arbor("clean")
    assert repo.attempt(app(10, "large=250"))["reason_code"] == "limit_broken"


def test_a_negative_score_is_reported_as_a_difference(tunable):
    result = tunable('echo "score: $((N - 10))"', "N = { values = [2, 15] }").arbor("run")
    assert (result["proven"], result["gain"], result["delta"]) == (True, None, pytest.approx(13))


@pytest.fixture
def flags(make):
    """Editable files a, b and c, each holding 0 or 1, and a cost that is the given sum of them."""

    def make_flags(cost):
        return make(
            {
                "arbor.toml": "[target]\nbench = './bench.sh'\ncheck = 'true'\nedit = ['?']\n"
                "[objective]\nmetric = 'cost'\ngoal = 'min'\n",
                "bench.sh": f'read a <a; read b <b; read c <c\necho "cost: $(({cost}))"\n',
                **dict.fromkeys("abc", "0\n"),
            }
        )

    return make_flags


def test_a_reverted_idea_is_tried_again_after_the_keep_that_it_lacked(flags):
    repo = flags("1000 - 200 * a - 400 * a * b")
    assert repo.attempt({"b": "1\n"})["outcome"] == "reverted"
    assert repo.attempt({"a": "1\n"})["outcome"] == "kept"
    assert repo.arbor("run")["gain"] == pytest.approx(1.5)


def test_small_gains_are_proven_as_a_bundle(flags):
    repo = flags("1000 - 9 * (a + b + c)")
    assert [repo.attempt({name: "1\n"}).status for name in "abc"] == [1, 1, 1]
    result = repo.arbor("run")
    assert result["proven"] and result["gain"] == pytest.approx(1000 / 973 - 1)


def test_two_losers_that_pay_together_are_found(flags):
    repo = flags("1000 + 50 * a + 50 * b - 600 * a * b")
    assert [repo.attempt({name: "1\n"}).status for name in "ab"] == [1, 1]
    assert repo.arbor("run")["gain"] == pytest.approx(1)


def test_the_closing_proof_drops_a_keep_that_no_longer_pays(flags):
    repo = flags("b ? 500 : 1000 - 200 * a")
    assert [repo.attempt({name: "1\n"}).status for name in "ab"] == [0, 0]
    result = repo.arbor("run")
    assert result["gain"] == pytest.approx(1)
    assert [change["node"] for change in result["changes"]] == [2]
    assert repo.git("diff", "--name-only", "main", "arbor/best") == "b\n"


def test_a_keep_that_turns_flaky_is_withdrawn_and_the_next_candidate_is_not_blamed(simple):
    repo = simple(
        rest="[knobs.N]\nvalues = [0, 1]", files={"bench.sh": '. src/app.sh\necho "cost: $((cost - 20 * N))"\n'}
    )
    assert repo.attempt(app(50, "[ ! -e @OUTSIDE@/broken -o $N = 1 ] || exit 9")).status == 0
    (repo.outside / "broken").touch()
    assert repo.arbor("try", "--set", "N=1")["gain"] == pytest.approx(0.25)
    assert repo.git("diff", "main", "arbor/best") == ""


def test_a_setting_that_runs_out_of_memory_gets_a_constraint(tunable):
    script = '[ $N -lt 64 ] || { echo "CUDA out of memory" >&2; exit 1; }\necho "score: $((N + 4 * M))"'
    repo = tunable(script, "N = { values = [8, 32, 64, 128] }\nM = { values = [1, 2, 3] }")
    assert repo.arbor("run", "--seed", "1")["knobs"] == {"N": 32, "M": 3}
    tree = repo.arbor("tree")
    [constraint] = tree["constraints"]
    assert "N >= 64" in constraint["text"]
    assert constraint["evidence"] == [node["id"] for node in tree["nodes"] if node["outcome"] == "crashed"]
    assert len(constraint["evidence"]) <= 2


def test_when_every_candidate_fails_it_stops_and_says_why(tunable):
    repo = tunable(
        '[ $N = 1 ] || { echo "unsupported size" >&2; exit 1; }; echo "score: 1"', "N = { values = [1, 2, 3] }"
    )
    result = repo.arbor("run")
    assert (result.status, result["proven"], result["stop_code"]) == (0, False, "failures")
    assert "unsupported size" in result["stop"]


WIDE = "A = { range = [1, 100] }\nB = { range = [1, 100] }"


@pytest.mark.parametrize("runs", [3, 12, 45, 100])
def test_the_closing_proof_fits_inside_the_runs_budget(tunable, runs):
    repo = tunable('echo "score: $((A + B))"', WIDE, f"[budget]\nruns = {runs}")
    result = repo.arbor("run", "--seed", "1")
    assert result["runs"] == len(lines_in(repo.outside / "runs")) <= runs
    assert (result["stop_code"], result["proven"]) == ("runs", runs >= 45)


@pytest.mark.parametrize("budget", ["candidates = 1", "candidates = 6", "stall = 4"])
def test_a_small_budget_of_candidates_still_ends_with_a_keep(tunable, budget):
    result = tunable('echo "score: $((A + B))"', WIDE, f"[budget]\n{budget}").arbor("run", "--seed", "1")
    assert (result["stop_code"], result["proven"]) == (budget.split()[0], True)
    if budget.startswith("candidates"):
        assert result["nodes"] == 1 + int(budget.split()[-1])


def test_a_proven_target_stops_the_run(tunable):
    result = tunable('echo "score: $((100 + A + B))"', WIDE, objective="target = '+50%'").arbor("run", "--seed", "1")
    assert result["stop_code"] == "target" and result["low"] >= 0.5


def test_a_winner_that_the_budget_cuts_short_is_reported_and_not_paid_for_twice(tunable):
    repo = tunable('echo "score: $N"', "N = { values = [1, 2] }", "[budget]\nruns = 30")
    first = repo.arbor("run")
    assert not first["proven"] and first["unfinished"]
    assert "Not done" in repo.plain("status").stdout
    assert repo.arbor("try", "--set", "N=1")["reason_code"] == "no_effect"  # budgets do not bind it
    repo.configure("runs = 30", "runs = 52")
    second = repo.arbor("run")
    assert second["proven"] and second["runs"] <= 52


def test_the_search_seed_does_not_reach_the_benchmark(tunable):
    repo = tunable('echo "score: $((A + B))"', WIDE, "[budget]\ncandidates = 8\n[search]\nknowledge = false")
    titles = []
    seeds = []
    for _ in range(2):
        repo.arbor("run", "--fresh", "--seed", "7")
        titles.append([node["title"] for node in repo.nodes()][:4])
        seeds.append({int(seed) for seed in lines_in(repo.outside / "runs")})
        (repo.outside / "runs").unlink()
    assert titles[0] == titles[1]
    assert not seeds[0] & seeds[1]
    assert all(1 <= seed < 2**31 for seed in seeds[0])


def test_a_pipeline_that_hides_an_error_is_not_faster(make):
    config = "[target]\nbench = 'sh app | cat'\ncheck = 'true'\nsame_output = false\nedit = ['app']\n"
    repo = make({"arbor.toml": config, "app": "sleep 0.2\n"})
    result = repo.attempt({"app": "echo 'Traceback (most recent call last):' >&2; exit 1\n"})
    assert result["outcome"] == "crashed" and "Traceback" in result["reason"]


def test_a_withdrawn_keep_gives_way_to_the_one_that_it_replaced(tunable):
    script = 'case $N in 1) s=100;; 2) s=150;; 3) [ -e @OUTSIDE@/later ] && s=151 || s=160;; esac; echo "score: $s"'
    repo = tunable(script, "N = { values = [1, 2, 3] }")
    assert [repo.arbor("try", "--set", f"N={n}").status for n in (2, 3)] == [0, 0]
    (repo.outside / "later").touch()
    result = repo.arbor("run")
    assert (result["knobs"], result["gain"]) == ({"N": 2}, 0.5)


def test_a_flake_of_the_original_costs_no_keep(tunable):
    script = '[ $N = 1 ] && rm @OUTSIDE@/flake 2>/dev/null && exit 1; echo "score: $N"'
    repo = tunable(script, "N = { values = [1, 2] }")
    repo.arbor("try", "--set", "N=2")
    (repo.outside / "flake").touch()
    result = repo.arbor("run")
    assert result["proven"] and "flaky" in result.progress


def test_a_small_budget_screens_the_few_settings_before_it_gates_one(tunable):
    repo = tunable(
        'echo "score: $((N * 1000 + $(od -An -N1 -tu1 /dev/urandom) / 8))"',
        "N = { values = [1, 2, 4, 8] }",
        "[budget]\nruns = 55",
    )
    result = repo.arbor("run")
    assert (result["knobs"], result["proven"]) == ({"N": 8}, True)


@pytest.mark.parametrize("seed", "123")
def test_a_noisy_limit_is_approached_from_the_safe_side(tunable, seed):
    # The noise follows each value's count of runs, so the random order within pairs changes nothing.
    script = """echo >>@OUTSIDE@/$A; n=$(($(wc -l <@OUTSIDE@/$A) + 31 * A))
        echo "score: $A"; echo "p99: $((A * (900 + n * n * 7919 % 201) / 1000))" """
    repo = tunable(script, "A = { range = [10, 400] }", "[budget]\nruns = 200", objective="limits = ['p99 <= 200']")
    assert 160 <= repo.arbor("run", "--seed", seed)["knobs"]["A"] <= 205


def test_a_baseline_that_uses_up_the_budget_is_run_once_and_says_what_is_needed(tunable):
    repo = tunable('echo "score: $N"', "N = { values = [1, 2] }")
    result = repo.arbor("run", "--time", "1ms")
    assert (result.status, result["stop_code"], result["runs"]) == (0, "time", 1)
    assert "at least 32 runs" in result.progress
    assert repo.arbor("run", "--time", "1h")["gain"] == 1
