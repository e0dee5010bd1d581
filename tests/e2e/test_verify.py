"""`arbor verify`: the proof again, of a campaign or of an export."""

import shutil
import subprocess
import sys

import pytest
from support import app


def standing(result):
    return {claim["name"]: claim["holds"] for claim in result["claims"]}


@pytest.fixture
def exported(simple):
    """An export of a patch that adds a file, and of a knob. The repository is gone."""
    repo = simple(
        target="build = 'cp src/app.sh built.sh'",
        rest="[knobs]\nN = { values = [1, 2] }",
        files={"bench.sh": '. ./built.sh\necho "answer $answer"\necho "cost: $((cost / N))"\n'},
    )
    assert repo.attempt({"src/part.sh": "cost=50\n", **app(100, ". src/part.sh")}).status == 0
    assert repo.arbor("try", "--set", "N=2").status == 0
    assert repo.arbor("export", str(repo.outside / "export")).status == 0
    shutil.rmtree(repo.path)
    repo.path.mkdir()
    return repo, repo.outside / "export"


def test_a_campaigns_result_is_proven_again_and_the_campaign_is_unchanged(simple):
    repo = simple()
    repo.attempt(app(50))
    before = repo.arbor("status").answer
    result = repo.arbor("verify")
    assert (result.status, result["verified"], result["gain"]) == (0, True, 1)
    assert list(standing(result).values()) == [True] * 6
    assert repo.arbor("status").answer == before


def test_a_gain_that_this_machine_does_not_show_fails(simple):
    repo = simple()
    (repo.outside / "cost").write_text("50")
    repo.attempt(app("$(cat @OUTSIDE@/cost)"))
    (repo.outside / "cost").write_text("100")
    result = repo.arbor("verify")
    assert (result.status, result["verified"], standing(result)["faster"]) == (1, False, False)


def test_with_nothing_kept_there_is_nothing_to_verify(simple):
    repo = simple()
    repo.attempt(app(200))
    assert "nothing to verify" in repo.arbor("verify")["error"]
    repo.arbor("export", str(repo.outside / "export"))
    assert "nothing to verify" in repo.arbor("verify", str(repo.outside / "export"))["error"]
    assert "arbor export DIR" in repo.arbor("verify", str(repo.home))["error"]


def test_an_export_is_proven_without_its_repository_and_stays_as_it_is(exported):
    repo, folder = exported
    before = sorted(folder.rglob("*"))
    result = repo.arbor("verify", str(folder))
    assert (result.status, result["gain"]) == (0, 3)
    assert False not in standing(result).values()
    assert sorted(folder.rglob("*")) == before


def test_what_was_built_in_an_export_stays_behind_and_supplied_data_does_not(make):
    source = '#include <stdio.h>\nint main(void) { puts("cost: 100"); }\n'
    toml = "[target]\nbuild = 'cmake -B build && cmake --build build'\ncheck = 'true'\nedit = ['main.c']\n"
    toml += "bench = 'test -e $(echo atad | rev) && build/app'\n[objective]\nmetric = 'cost'\ngoal = 'min'\n"
    lists = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nadd_executable(app main.c)\n"
    repo = make({"arbor.toml": toml, "CMakeLists.txt": lists, "main.c": source, ".gitignore": "build/\nd*\n"})
    (repo.path / "data").touch()  # the benchmark needs it, but nothing names it
    subprocess.run(["cmake", "-B", "build"], cwd=repo.path, env=repo.environment, check=True, capture_output=True)
    assert repo.attempt({"main.c": source.replace("100", "50")}).status == 0
    folder = repo.outside / "export"
    repo.arbor("export", str(folder))
    (folder / "data").touch(exist_ok=False)
    subprocess.run([folder / "build.sh"], env=repo.environment, check=True, capture_output=True)
    result = repo.arbor("verify", str(folder))
    assert (result.status, result["gain"]) == (0, pytest.approx(1))


@pytest.mark.parametrize(
    ("files", "claim"),
    [
        ({"src/part.sh": "cost=300\n"}, "faster"),
        (app(50, answer="7777"), "same_answer"),
        ({"check.sh": "true\n", **app(50, answer="7777")}, "same_answer"),
        ({"bench.sh": 'echo "answer $((ARBOR_SEED % 1000))"\necho "cost: 1"\n'}, "faster"),
        ({"check.sh": "true\n"}, "reproduces"),
    ],
)
def test_an_export_that_was_edited_is_held_to_the_original(exported, files, claim):
    repo, folder = exported
    for name, text in files.items():
        (folder / "source" / name).write_text(text)
    result = repo.arbor("verify", str(folder))
    assert (result.status, standing(result)[claim]) == (1, False)


@pytest.mark.parametrize("sandbox", ["true", "false"])
def test_an_editable_install_loads_each_side_of_an_export(make, sandbox):
    toml = "[target]\nbench = '@OUTSIDE@/bin/python -B cost.py'\ncheck = 'true'\nedit = ['src/**']\n"
    toml += f"[objective]\nmetric = 'cost'\ngoal = 'min'\n[sandbox]\nenabled = {sandbox}\nwritable = ['@OUTSIDE@']\n"
    sources = {"cost.py": "import core; print('cost:', core.COST)", "src/core.py": "COST = 40\n", "pyproject.toml": ""}
    repo = make({"arbor.toml": toml, **sources})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.outside], check=True)
    (next(repo.outside.glob("lib/*/site-packages")) / "core.pth").write_text(str(repo.path / "src"))
    assert repo.attempt({"src/core.py": "COST = 20\n"}).status == 0
    repo.arbor("export", str(repo.folder / "export"))
    assert repo.arbor("verify", str(repo.folder / "export"))["gain"] == pytest.approx(1)
