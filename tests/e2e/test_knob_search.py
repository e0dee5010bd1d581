"""What a knob search does with its budget, its seed and its failures, and when it stops."""

import pytest
from support import lines_in

WIDE = "A = { range = [1, 100] }\nB = { range = [1, 100] }"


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


def test_the_note_on_what_the_budget_buys_names_its_limit_on_runs(tunable):
    repo = tunable('echo "score: $N"', "N = { values = [1, 2] }", "[budget]\nruns = 70")
    assert "The budget of 30 min and 70 runs has room for about" in repo.plain("run").stderr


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


def test_the_runner_up_gets_room_that_was_kept_for_proving_an_unusable_winner(tunable):
    # Spikes in the baseline make the proof's reserve large. The first setting to run three times stops working.
    script = """echo >>@OUTSIDE@/$A; n=$(wc -l <@OUTSIDE@/$A)
        [ $A = 1 ] || [ $n != 3 ] || [ -e @OUTSIDE@/broken ] || echo $A >@OUTSIDE@/broken
        grep -qsx $A @OUTSIDE@/broken && exit 1
        echo "score: $(((3000 + A + n % 3) / (A == 1 && n < 8 && n % 2 == 0 ? 3 : 1)))" """
    repo = tunable(script, "A = { range = [1, 1000], default = 1 }", "[budget]\nruns = 200")
    result = repo.arbor("run", "--seed", "1")
    assert (repo.outside / "broken").exists()
    assert result["proven"]
    assert result["runs"] <= 200


def test_a_spike_in_its_first_pairs_does_not_cut_off_the_only_winner(tunable):
    script = """echo >>@OUTSIDE@/$A; n=$(wc -l <@OUTSIDE@/$A)
        echo "score: $(((3000 + A + n % 3) / (A == 1 ? (n < 8 && n % 2 == 0 ? 3 : 1) : (n == 3 ? 2 : 1))))" """
    repo = tunable(script, "A = { range = [1, 1000], default = 1 }", "[budget]\nruns = 300")
    assert repo.arbor("run", "--seed", "1")["proven"]


def test_a_baseline_that_uses_up_the_budget_is_run_once_and_says_what_is_needed(tunable):
    repo = tunable('echo "score: $N"', "N = { values = [1, 2] }")
    result = repo.arbor("run", "--time", "1ms")
    assert (result.status, result["stop_code"], result["runs"]) == (0, "time", 1)
    assert "at least 32 runs" in result.progress
    assert repo.arbor("run", "--time", "1h")["gain"] == 1


@pytest.mark.parametrize("seed", ["1", "2", "3"])
def test_a_value_that_crashes_only_beside_another_is_not_ruled_out(tunable, seed):
    script = "test $A$B != 11 || exit 1\necho score: $((100 - 10 * A + 30 * B + 20 * C + 10 * D))"
    repo = tunable(script, "\n".join(f"{name} = {{ values = [0, 1] }}" for name in "ABCD"))
    assert repo.arbor("run", "--seed", seed)["knobs"] == {"A": 0, "B": 1, "C": 1, "D": 1}
