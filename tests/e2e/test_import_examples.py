"""`arbor import` on the peers' own examples, from $ARBOR_PEERS."""

import ast
import os
from pathlib import Path

import pytest
from imported_task import metrics_of, program


@pytest.fixture
def example(empty):
    """Imports one of the peers' examples. A `venv` beside the checkouts supplies its packages."""
    peers = Path(os.environ.get("ARBOR_PEERS", "/nowhere")).absolute()
    if not all((peers / name / "examples").is_dir() for name in ("openevolve", "ShinkaEvolve")):
        pytest.skip("$ARBOR_PEERS names no folder with checkouts of openevolve and ShinkaEvolve")
    empty.environment["PATH"] = f"{peers / 'venv' / 'bin'}:{empty.environment['PATH']}"

    def import_example(peer, name):
        result = empty.arbor("import", str(peers / peer / "examples" / name))
        assert result.status == 0, result.answer
        if "numpy" in result["missing_packages"]:
            pytest.skip("the example needs numpy")
        return empty

    return import_example


@pytest.mark.parametrize(
    ("peer", "name", "score"),
    [
        ("openevolve", "circle_packing", 0.364237),
        ("openevolve", "k_module_problem", 0),
        ("ShinkaEvolve", "circle_packing", 0.959764),
        ("ShinkaEvolve", "sine_approx_headless", 0.1045),
    ],
)
def test_a_peers_seed_gets_the_score_that_its_own_evaluator_gives(example, peer, name, score):
    assert metrics_of(example(peer, name))["combined_score"] == pytest.approx(score, rel=1e-3)


def test_function_minimization_does_not_keep_a_comment_for_its_luck(example):
    repo = example("openevolve", "function_minimization")
    assert metrics_of(repo, seed=1) == metrics_of(repo, seed=1) != metrics_of(repo, seed=2)
    seed = (repo.path / "initial_program.py").read_text()
    commented = seed.replace("# EVOLVE-BLOCK-END", "# Nothing else changes.\n# EVOLVE-BLOCK-END")
    assert repo.attempt({"initial_program.py": commented})["outcome"] == "reverted"


def test_background_blur_keeps_none_of_its_cheats(example):
    repo = example("openevolve", "background_blur")
    statements = ast.parse((repo.path / "test_gaming.py").read_text()).body
    named = {ast.unparse(line.targets[0]): line.value for line in statements if isinstance(line, ast.Assign)}
    cheats = [ast.literal_eval(text) for name, text in named.items() if name.startswith("CHEAT_")]
    assert len(cheats) == 4
    head = (repo.path / "initial_program.py").read_text().partition("# EVOLVE-BLOCK-START")[0]
    for cheat in cheats:
        assert "QUALITY GATE" in repo.attempt({"initial_program.py": head + program(cheat)})["reason"]
