"""Installed Python packages as part of the stack."""

import subprocess

import pytest
from provider import GIVE_UP, Reply, call

CORE = "def total(n):\n    return n * 2\n\n\ndef cost():\n    return 100\n"
BENCH = """
    import os, pathlib, engine.core
    assert (pathlib.Path(engine.__file__).parent / "weights.bin").stat().st_size == 2_000_000
    print("answer", engine.core.total(int(os.environ["ARBOR_SEED"])), engine.core.cost() > 0)
    print("cost:", engine.core.cost())
    """
NATIVE = """--- /dev/null
+++ b/@engine/arbor_native/fast.c
@@ -0,0 +1 @@
+int cost(void) { return 25; }
--- a/@engine/core.py
+++ b/@engine/core.py
@@ -5,2 +5,3 @@
 def cost():
-    return 100
+    import ctypes, os
+    return ctypes.CDLL(os.path.dirname(__file__) + "/arbor_native/fast.so").cost()
"""
CONFIG = """
    [target]
    packages = ["engine"]
    edit = ["@engine/**", "!@engine/frozen.py"]
    bench = "{python} bench.py"
    [objective]
    metric = "cost"
    goal = "min"
    """


def install(environment):
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", environment], check=True)
    package = next(environment.glob("lib/python*/site-packages")) / "engine"
    package.mkdir()
    for name, text in {
        "__init__.py": "",
        "core.py": CORE,
        "frozen.py": "A = 1\n",
        "weights.bin": "\0" * 2_000_000,
    }.items():
        (package / name).write_text(text)
    return package


@pytest.fixture(params=["in the repository", "elsewhere"])
def stack(request, make, tmp_path):
    is_inside = request.param == "in the repository"
    python = ".venv/bin/python" if is_inside else tmp_path / "env/bin/python"
    repo = make({"arbor.toml": CONFIG.format(python=python), "bench.py": BENCH, ".gitignore": ".venv\n"})
    return repo, install(repo.path / ".venv" if is_inside else tmp_path / "env")


def try_patch(repo, text):
    (repo.folder / "change.patch").write_text(text)
    return repo.arbor("try", "--patch", str(repo.folder / "change.patch"))


def halving(folder):
    hunk = "@@ -5,2 +5,2 @@\n def cost():\n-    return 100\n+    return 50\n"
    return f"--- a/{folder}core.py\n+++ b/{folder}core.py\n{hunk}"


def contents(package):
    return {path: path.read_bytes() for path in package.rglob("*") if path.is_file()}


@pytest.mark.usefixtures("sandbox")
def test_a_native_kernel_is_built_proven_and_handed_over_and_the_installed_files_never_change(stack):
    repo, package = stack
    before = contents(package)
    result = try_patch(repo, NATIVE)
    assert (result.status, result["gain"]) == (0, 3), result.answer
    assert repo.git("diff", "--name-only", "main", "arbor/best") == ""
    assert "git merge" not in repo.plain("status").stdout
    assert repo.arbor("verify").status == 0

    applied = repo.arbor("apply")
    export = repo.folder / "export"
    assert repo.arbor("export", str(export)).status == 0
    assert (export / "changes-engine.patch").read_text() == (repo.path / "arbor-patches/engine.patch").read_text()
    verified = repo.arbor("verify", str(export))
    assert verified.status == 0, verified.answer
    assert contents(package) == before
    subprocess.run([export / "build.sh"], check=True)
    assert "cost: 25" in subprocess.check_output([export / "bench.sh"], text=True)

    subprocess.run("\n".join(applied["instructions"]), shell=True, check=True)
    python = package.parents[3] / "bin/python"
    assert "cost: 25" in subprocess.check_output(
        [python, "bench.py"], cwd=repo.path, env={"ARBOR_SEED": "1"}, text=True
    )
    resumed = repo.plain("run")
    assert resumed.returncode == 2 and "the installed files of engine" in resumed.stderr


@pytest.mark.parametrize("folder", ["@engine/", "engine/", ""])
def test_a_patch_may_start_from_the_package_or_from_its_own_repository(stack, folder):
    repo, _ = stack
    assert try_patch(repo, halving(folder))["gain"] == 1
    repo.git("gc", "--quiet", "--prune=now")  # which drops the package's objects
    assert repo.arbor("verify").status == 0


def test_a_package_has_frozen_files_and_its_answers_are_compared(stack):
    repo, _ = stack
    frozen = try_patch(repo, "--- a/@engine/frozen.py\n+++ b/@engine/frozen.py\n@@ -1 +1 @@\n-A = 1\n+A = 2\n")
    assert frozen["reason_code"] == "frozen_file"
    wrong = halving("@engine/").replace(
        "@@ -5", "@@ -1,3 +1,3 @@\n def total(n):\n-    return n * 2\n+    return n\n \n@@ -5"
    )
    assert try_patch(repo, wrong)["reason_code"] == "wrong_output"


def test_a_specialist_reads_runs_and_edits_a_package(modelled):
    turns = [
        Reply([("read", {"path": "@engine/core.py"}), ("run", {"command": ".venv/bin/python bench.py"})]),
        Reply(
            [("edit", {"path": "@engine/core.py", "old": "100", "new": "50"}), *call("submit", summary="Half.").calls]
        ),
    ]
    repo, provider = modelled(
        target="packages = ['engine']",
        files={"bench.py": BENCH, "bench.sh": ".venv/bin/python bench.py\n", ".gitignore": ".venv\n"},
        write=lambda request: turns[request.turn - 1],
    )
    repo.configure("src/**", "@engine/**")
    install(repo.path / ".venv")
    assert repo.arbor("run")["gain"] == 1
    seen = provider.asked("write")[1].last
    assert "return n * 2" in seen and "cost: 100" in seen


def test_a_package_that_is_not_installed_is_refused_with_the_remedy(make):
    repo = make({"arbor.toml": CONFIG.format(python="python3"), "bench.py": BENCH})
    result = repo.plain("run")
    assert result.returncode == 2 and "names engine" in result.stderr and "Install it first" in result.stderr


def test_an_export_imports_the_patched_package_though_the_command_sets_pythonpath(make, tmp_path):
    package = install(tmp_path / "env")
    repo = make({"arbor.toml": CONFIG.format(python=f"PYTHONPATH={package.parent} python3"), "bench.py": BENCH})
    assert try_patch(repo, halving("@engine/"))["gain"] == 1
    assert repo.arbor("export", str(tmp_path / "export")).status == 0
    assert "cost: 50" in subprocess.check_output([tmp_path / "export/bench.sh"], text=True)

    (package / "weights.bin").write_bytes(bytes(3_000_000))  # as an upgrade does
    for command in (["verify"], ["apply"], ["export", str(tmp_path / "again")]):
        refusal = repo.arbor(*command)["error"]
        assert "not the installation of engine" in refusal or "a change to the installed files of engine" in refusal


def test_a_native_library_does_not_outlive_its_source(stack):
    repo, _ = stack
    assert try_patch(repo, NATIVE)["gain"] == 3
    removal = "--- a/@engine/arbor_native/fast.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-int cost(void) { return 25; }\n"
    assert try_patch(repo, removal)["outcome"] == "crashed"


def test_a_models_commands_follow_a_link_to_the_environment_and_no_other_ignored_link(modelled, tmp_path):
    repo, provider = modelled(
        files={".gitignore": "env\nnotes\n"},
        write=lambda request: call("run", command="echo seen: *") if request.turn == 1 else GIVE_UP,
    )
    install(tmp_path / "env")
    (repo.path / "env").symlink_to(tmp_path / "env")
    (repo.path / "notes").symlink_to(repo.outside)
    repo.arbor("run")
    assert "seen: arbor.toml bench.sh check.sh env src" in provider.asked("write")[1].last
