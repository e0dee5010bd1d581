"""`arbor init` and `arbor run --bench`, on small projects that really build and run."""

import json
import os
import pty
import shutil
import signal
import subprocess

import pytest
from config_schema import load_valid
from support import STUB_SERVER, app, run_with_no_sandbox_at_hand

from harness import ARBOR, wait_until

SUM = "long sum(int n) { long s = 0; for (int i = 1; i <= n; ++i) s += i; return s; }\n"
WRONG_SUM = "long sum(int n) { return n; }\n"
C_SOURCES = {
    "src/sum.c": SUM,
    "src/main.c": '#include <stdio.h>\nlong sum(int);\nint main(void) { printf("%ld\\n", sum(1000)); }\n',
    "tests/unit.c": "long sum(int);\nint main(void) { return sum(4) != 10; }\n",
}
MAKE = {
    **C_SOURCES,
    "Makefile": "app: src/main.c src/sum.c\n\t$(CC) -o $@ $^\nunit: tests/unit.c src/sum.c\n\t$(CC) -o $@ $^\n"
    "check: unit\n\t./unit\n",
}
CMAKE = {
    **C_SOURCES,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(sum C)
        option(SUM_TESTS "" OFF)
        add_executable(app src/main.c src/sum.c)
        if(SUM_TESTS)
          enable_testing()
          add_executable(unit tests/unit.c src/sum.c)
          add_test(NAME unit COMMAND unit)
        endif()
        """,
}
MESON = {
    **C_SOURCES,
    "meson.build": """
        project('sum', 'c')
        test('unit', executable('unit', 'tests/unit.c', 'src/sum.c'))
        timer = executable('timer', 'src/main.c', 'src/sum.c')
        benchmark('sum', timer)
        """,
}
GO = {
    "go.mod": "module sum\n\ngo 1.19\n",
    "sum.go": "package sum\n\nfunc Sum(n int) int { return n * (n + 1) / 2 }\n",
    "sum_test.go": """
        package sum

        import "testing"

        func TestSum(t *testing.T) {
            if Sum(4) != 10 {
                t.Fail()
            }
        }

        func BenchmarkSum(b *testing.B) {
            for i := 0; i < b.N; i++ {
                Sum(i)
            }
        }
        """,
}
PYTHON = {
    "src/total/__init__.py": "def total(n):\n    return sum(range(n + 1))\n",
    "benchmarks/run.py": "from total import total\n\nprint(total(1000))\n",
    "tests/test_total.py": """
        import unittest
        from total import total

        class Total(unittest.TestCase):
            def test_small(self):
                self.assertEqual(total(4), 10)
        """,
}
BRIEFLY = ("--time", "1s")


def stored_bench(repo):
    """The benchmark that later commands use, as an export shows it."""
    folder = repo.folder / f"export-{len(list(repo.folder.glob('export-*')))}"
    assert repo.arbor("export", str(folder)).status == 0
    return (folder / "bench.sh").read_text()


@pytest.mark.parametrize(
    ("files", "name", "wrong", "frozen"),
    [
        (MAKE, "Make", {"src/sum.c": WRONG_SUM}, "tests/unit.c"),
        (CMAKE, "CMake", {"src/sum.c": WRONG_SUM}, "tests/unit.c"),
        (MESON, "Meson", {"src/sum.c": WRONG_SUM}, "src/main.c"),
        (GO, "Go", {"sum.go": "package sum\n\nfunc Sum(n int) int { return n }\n"}, "sum_test.go"),
        (PYTHON, "Python", {"src/total/__init__.py": "def total(n):\n    return n\n"}, "benchmarks/run.py"),
    ],
    ids=["make", "cmake", "meson", "go", "python"],
)
def test_the_written_file_works_unedited(make, files, name, wrong, frozen):
    repo = make(files)
    found = repo.arbor("init")
    assert (found.status, found["found"], found["missing"]) == (0, [name], [])
    assert repo.git("status", "--porcelain", "--ignored") == "?? arbor.toml\n"
    assert load_valid(repo.path / "arbor.toml")["target"]["bench"] == found["bench"]
    assert repo.attempt(wrong)["reason_code"] == "check_failed"
    assert repo.attempt({frozen: "\n"})["reason_code"] == "frozen_file"
    if name == "Go":
        assert "BenchmarkSum" in str(repo.arbor("profile")["bottlenecks"])


def test_a_new_source_file_is_editable_and_an_unbuilt_one_is_not(make):
    makefile = "app: $(filter-out old.c,$(wildcard *.c))\n\t$(CC) -o $@ $^\ncheck: app\n\t./app | grep 500500\n"
    repo = make({"Makefile": makefile, "main.c": C_SOURCES["src/main.c"], "sum.c": SUM, "old.c": SUM})
    assert repo.arbor("init")["edit"] == ["*.c", "*.h", "!old.c"]
    assert repo.attempt({"sum.c": "\n", "fast.c": WRONG_SUM})["reason_code"] == "check_failed"
    assert repo.attempt({"old.c": "\n"})["reason_code"] == "frozen_file"


def tree_of(repo):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in repo.path.rglob("*") if path.is_file()}


@pytest.mark.parametrize("options", [(), ("--no-sandbox",)], ids=["sandbox", "none"])
def test_build_scripts_see_ignored_files_and_write_only_to_a_copy(make, options):
    script = """
        project(p C)
        file(STRINGS local/name.txt name)
        add_executable(${name} main.c)
        file(WRITE ${CMAKE_SOURCE_DIR}/made.h "")
        file(APPEND ${CMAKE_SOURCE_DIR}/local/name.txt "\\n")
        execute_process(COMMAND touch "@OUTSIDE@/ran")
        """
    repo = make({"CMakeLists.txt": script, "main.c": "int main(void) {}\n", ".gitignore": "local\n"})
    repo.write({"local/name.txt": "app"})
    repo.environment["TMPDIR"] = str(repo.home)
    before = tree_of(repo)
    assert repo.arbor("init", *options)["bench"] == "build/app"
    (repo.path / "arbor.toml").unlink()
    changed = {path for path, _ in tree_of(repo).items() ^ before.items() if ".git" not in path.parts}
    assert changed == set() and list(repo.home.glob("arbor-init-*")) == []
    assert (repo.outside / "ran").exists() == bool(options)


def test_the_copy_is_not_made_through_a_link(make):
    repo = make({**MAKE, ".gitignore": "models\n"})
    weights = repo.outside / "large.gguf"
    weights.touch()
    os.truncate(weights, 30_000_000)
    (repo.path / "models").symlink_to(repo.outside)
    (repo.path / "src").rename(repo.outside / "src")
    (repo.path / "src").symlink_to(repo.outside / "src")
    assert repo.arbor("init", "--bench", "./app")["check"] == "make check"
    assert weights.stat().st_size == 30_000_000 and (repo.outside / "src/sum.c").read_text() == SUM


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("CMakeLists.txt", "project(p NONE)\nfind_package(Absent REQUIRED)\n", "FindAbsent"),
        ("Makefile", "$(error set TARGET first)\n", "set TARGET first"),
        ("meson.build", "project('p')\nerror('no luck')\n", "no luck"),
    ],
    ids=["cmake", "make", "meson"],
)
def test_a_tool_that_fails_is_quoted_and_the_usual_build_is_written(make, name, text, cause):
    found = make({**C_SOURCES, name: text}).arbor("init")
    assert found.status == 0 and found["build"] and found["edit"] == ["src/**"]
    assert [note for note in found["notes"] if cause in note and "arbor init --force" in note]


def test_a_missing_tool_or_sandbox_is_named_with_its_remedy(make):
    repo = make(MAKE)
    (repo.outside / "git").symlink_to(shutil.which("git", path=repo.environment["PATH"]))
    whole_path, repo.environment["PATH"] = repo.environment["PATH"], str(repo.outside)
    found = repo.arbor("init")
    assert found["build"] == "make" and len(found["notes"]) == 1
    assert "make is not on PATH" in found["notes"][0] and "Install it" in found["notes"][0]

    repo.environment["PATH"] += ":" + whole_path
    assert "--no-sandbox" in json.loads(run_with_no_sandbox_at_hand(repo, "init", "--force").stdout)["notes"][0]
    assert repo.arbor("init", "--force", "--no-sandbox")["bench"] == "./app"


def test_a_launch_script_becomes_a_server_that_runs(make):
    repo = make({"start.sh": "#!/bin/sh\nBIN=bin\n$BIN/llama-server --port 8080 >log &\n", "src/ways.txt": ""})
    repo.write({"bin/llama-server": f'#!/bin/sh\nexec python3 {STUB_SERVER} "$@"\n'})
    (repo.path / "bin/llama-server").chmod(0o755)
    repo.commit()
    assert repo.arbor("init")["found"] == ["llama.cpp"]
    load_valid(repo.path / "arbor.toml")
    assert repo.arbor("profile").status == 0


def test_ignored_weights_and_an_environment_are_seen_and_nothing_runs_outside_the_sandbox(make):
    trap = "import pathlib; pathlib.Path('@OUTSIDE@/ran').touch()\n"
    repo = make({".gitignore": "models\n", "Makefile": "X := $(shell touch @OUTSIDE@/ran)\n", "site.py": trap})
    repo.write({"setup.py": trap, "models/small.gguf": "GGUF", ".venv/pyvenv.cfg": "", "test_a.py": "def test(): 1"})
    repo.write(
        {".venv/bin/python": "#!/bin/sh\ntouch @OUTSIDE@/ran\n", ".venv/lib/3/site-packages/pytest-8.dist-info/a": ""}
    )
    (repo.path / ".venv/bin/python").chmod(0o755)
    assert "-m models/small.gguf" in repo.arbor("init")["serve"]
    program = repo.arbor("init", "--force", "--bench", "true")
    assert (program["check"], program["setup"]) == (".venv/bin/python -m pytest -q -x", None)
    assert list(repo.outside.iterdir()) == []


def test_without_a_terminal_it_marks_the_line_that_run_then_names(make):
    repo = make({"notes.txt": "nothing to find"})
    done = repo.plain("init")
    lines = (repo.path / "arbor.toml").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "FILL IN" in text)
    assert done.returncode == 0
    assert f"Fill in line {line} of arbor.toml" in done.stdout and "arbor doctor" in done.stdout
    load_valid(repo.path / "arbor.toml")
    refused = repo.arbor("run")
    assert refused.status == 2 and f"arbor.toml:{line}: target.bench is empty" in refused["error"]
    report = repo.arbor("init", "--force")
    assert (report["ready"], report["lines"]["bench"]) == (False, line)
    assert repo.arbor("run", "--bench", "echo 1", *BRIEFLY).status == 0


class Terminal:
    """`arbor init`, with a terminal for its standard input and error."""

    def __init__(self, repo, *words):
        self.screen, inner = pty.openpty()
        self.process = subprocess.Popen(
            [ARBOR, "init", *words],
            cwd=repo.path,
            env=repo.environment,
            stdin=inner,
            stderr=inner,
            stdout=subprocess.PIPE,
        )
        os.close(inner)
        os.set_blocking(self.screen, False)
        self.shown = ""

    def read(self):
        try:
            self.shown += os.read(self.screen, 65536).decode()
        except OSError:
            return self.shown
        return self.read()

    def answer(self, question, reply):
        assert wait_until(lambda: question in self.read())
        os.write(self.screen, reply.encode())

    def finish(self):
        self.process.communicate(timeout=120)
        self.read()
        os.close(self.screen)
        return self.process.returncode


def test_in_a_terminal_it_asks_only_for_what_it_cannot_find(make):
    repo = make({**MAKE, "src/main.c": 'int main(void) { return *"usage: app N"; }\n'})
    terminal = Terminal(repo)
    terminal.answer("Perhaps: ./app", "./app \"a b\" 'c'\n")
    assert terminal.finish() == 0 and terminal.shown.count("?") == 1
    target = load_valid(repo.path / "arbor.toml")["target"]
    assert (target["bench"], target["check"]) == ("./app \"a b\" 'c'", "make check")


def test_questions_can_be_skipped_ended_interrupted_or_answered_beforehand(make):
    repo = make({"notes.txt": ""})
    terminal = Terminal(repo)
    terminal.answer("No benchmark", "")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.finish() == 130 and not (repo.path / "arbor.toml").exists()

    terminal = Terminal(repo)
    terminal.answer("No benchmark", "\n")
    terminal.answer("No tests", "\x04")
    terminal.answer("Which files", "'my lib/**' x.c\n")
    assert terminal.finish() == 0
    assert load_valid(repo.path / "arbor.toml")["target"] == {"bench": "", "edit": ["my lib/**", "x.c"]}

    for words in (["--json"], ["--bench", "true", "--check", "", "--edit", "a/**", "b"]):
        terminal = Terminal(repo, "--force", *words)
        assert (terminal.finish(), terminal.shown) == (0, "")
    assert load_valid(repo.path / "arbor.toml")["target"] == {"bench": "true", "edit": ["a/**", "b"]}


def test_nothing_is_overwritten(make):
    repo = make({**MAKE, "arbor.toml": "mine", "arbor.toml.bak": "older"})
    refused = repo.arbor("init")
    assert refused.status == 2 and "--force" in refused["error"]
    for words in (["--edit", "/etc/**"], ["--bench", " "], ["--bench", os.fsdecode(b"./caf\xe9")]):
        refused = repo.arbor("init", "--force", *words)
        assert refused.status == 2 and refused["error"].startswith(words[0])
    assert repo.arbor("init", "--config", "other")["next"][1] == "arbor run --config other"
    assert (repo.path / "arbor.toml").read_text() == "mine"
    backup = repo.arbor("init", "--force")["backup"]
    assert [(repo.path / name).read_text() for name in (backup, "arbor.toml.bak")] == ["mine", "older"]
    assert load_valid(repo.path / "arbor.toml") == load_valid(repo.path / "other.toml")


def test_it_needs_a_repository_with_a_commit(make):
    repo = make(MAKE, commit=False)
    refused = repo.arbor("init")
    assert refused.status == 2 and "git commit" in refused["error"] and not (repo.path / "arbor.toml").exists()
    repo.path = repo.outside
    refused = repo.arbor("init")
    assert refused.status == 2 and "git init" in refused["error"]


@pytest.mark.parametrize("name", [b'bench it\'s "$(touch x)".py', b"bench caf\xe9\n%s\\.py"])
def test_odd_names_stay_names(make, name):
    repo = make({os.fsdecode(name): "print(42)\n"})
    assert repo.arbor("init").status == 0
    bench = load_valid(repo.path / "arbor.toml")["target"]["bench"]
    assert subprocess.check_output(["sh", "-c", bench], cwd=repo.path, env=repo.environment) == b"42\n"
    assert not (repo.path / "x").exists()


def test_run_needs_no_file_and_later_commands_go_on_without_one(make):
    repo = make(MAKE)
    assert all(way in repo.arbor("run")["error"] for way in ("arbor init", "--bench"))
    first = repo.arbor("run", "--bench", "./app", *BRIEFLY)
    assert first.status == 0 and "build   make" in first.progress and "--check 'make check'" in first.progress
    assert repo.git("status", "--porcelain", "--ignored") == "!! .arbor/\n"
    assert "same output for every ARBOR_SEED" in repo.attempt({"src/sum.c": WRONG_SUM})["error"]
    assert repo.arbor("run", "--check", "make check", *BRIEFLY).status == 0
    assert repo.attempt({"src/sum.c": WRONG_SUM})["reason_code"] == "check_failed"
    assert repo.arbor("run", *BRIEFLY)["nodes"] >= 2
    assert repo.arbor("init")["bench"] == "./app"
    load_valid(repo.path / "arbor.toml")
    assert repo.arbor("run", *BRIEFLY)["nodes"] >= 2
    repo.configure("./app", "./app 2")
    assert "target.bench" in repo.arbor("run")["error"]


@pytest.mark.parametrize("bench", ["sh bench.sh", "python3 x.py"])
def test_a_broken_build_that_the_command_does_not_need_is_left_alone(make, bench):
    repo = make({**MAKE, "src/sum.c": "broken", "bench.sh": "echo 1", "x.py": "print(1)", "requirements.txt": "absent"})
    assert repo.arbor("run", "--bench", bench, *BRIEFLY).status == 0


def test_a_refused_run_leaves_the_stored_configuration(make):
    repo = make({"wait.sh": "touch @OUTSIDE@/started; sleep 600"})
    assert repo.arbor("run", "--bench", "echo first", *BRIEFLY).status == 0
    for words in (["--bench", "echo other"], ["--bench", "echo other", "--fresh", "--edit", "../x"]):
        assert repo.arbor("run", *words).status == 2
    assert repo.arbor("run", "--check", "false").status == 3

    repo.write({"wait.toml": "[target]\nbench = 'sh wait.sh'\n[sandbox]\nwritable = ['@OUTSIDE@']"})
    holder = repo.start("run", "--config", "wait")
    assert wait_until((repo.outside / "started").exists)
    assert "in use" in repo.arbor("run", "--bench", "echo other", "--fresh")["error"]
    holder.terminate()
    holder.communicate()

    assert repo.arbor("run", "--fresh", *BRIEFLY).status == 0
    assert "echo first" in stored_bench(repo)
    assert repo.arbor("run", "--bench", "echo other", "--fresh", *BRIEFLY).status == 0
    assert "echo other" in stored_bench(repo)


def test_options_stand_in_for_a_files_keys_until_it_changes(simple):
    repo = simple()
    text = (repo.path / "arbor.toml").read_text()
    first = repo.arbor("run", "--bench", "./bench.sh again", *BRIEFLY)
    assert (first.status, first["metric"]) == (0, "cost") and "in place of its own" in first.progress
    assert (repo.path / "arbor.toml").read_text() == text
    assert repo.attempt(app(50))["outcome"] == "kept"
    assert "earlier run" in repo.arbor("run", *BRIEFLY).progress
    assert repo.arbor("run", "--fresh", *BRIEFLY).status == 0
    assert "again" not in stored_bench(repo)
    repo.write({"arbor.toml": text + "\n\n[budget]\ntme = 1\n"})
    assert repo.arbor("run", "--bench", "true")["error"] == repo.arbor("run")["error"]
