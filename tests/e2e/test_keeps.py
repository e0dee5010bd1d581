"""How changes are combined, tried again and withdrawn after their first verdict."""

import pytest
from support import app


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


def test_a_reverted_patch_that_clashes_with_a_keep_is_not_tried_again(flags):
    repo = flags("a == 1 ? 1100 : 1000 - 100 * a")
    assert [repo.attempt({"a": value}).status for value in ("1\n", "2\n")] == [1, 0]
    assert repo.arbor("run")["stop_code"] == "exhausted"
    assert len(repo.nodes()) == 3


def test_the_branch_is_the_same_whether_it_grew_keep_by_keep_or_was_written_at_once(flags):
    repo = flags("1000 - 200 * a - 200 * a * b - 200 * a * b * c")
    assert [repo.attempt({name: "1\n"}).status for name in "cba"] == [1, 1, 0]
    assert repo.arbor("run")["gain"] == pytest.approx(1.5)
    grown = repo.git("rev-parse", "arbor/best")
    repo.git("branch", "--delete", "--force", "arbor/best")
    repo.arbor("run")
    assert repo.git("rev-parse", "arbor/best") == grown


def test_small_gains_are_proven_as_a_bundle(flags):
    repo = flags("1000 - 9 * (a + b + c)")
    assert [repo.attempt({name: "1\n"}).status for name in "abc"] == [1, 1, 1]
    result = repo.arbor("run")
    assert result["proven"] and result["gain"] == pytest.approx(1000 / 973 - 1)


def test_a_bundle_leaves_out_the_patch_that_clashes_with_another(flags):
    repo = flags("1000 - 7 * (a > 0) - 6 * (b + c) - (a == 1)")
    patches = [{"a": "1\n"}, {"a": "2\n"}, {"b": "1\n"}, {"c": "1\n"}]
    assert [repo.attempt(patch).status for patch in patches] == [1, 1, 1, 1]
    assert repo.arbor("run")["gain"] == pytest.approx(1000 / 980 - 1)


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


def test_a_closing_proof_that_meets_a_burst_of_noise_is_repeated_with_more_pairs(tunable):
    script = """
        score=$((100 + 10 * N)) left=$(cat @OUTSIDE@/burst 2>/dev/null || echo 0)
        if [ $N = 1 ] && [ $left -gt 0 ]; then
          echo $((left - 1)) >@OUTSIDE@/burst
          score=$((left % 2 ? 100 : 130))
        fi
        echo "score: $score"
        """
    repo = tunable(script, "N = { values = [0, 1] }", target="profile = 'echo main 1 >$ARBOR_PROFILE'")
    assert repo.arbor("try", "--set", "N=1").status == 0
    (repo.outside / "burst").write_text("4")
    result = repo.arbor("run")
    assert result["proven"] and result["gain"] == pytest.approx(0.1)
