"""`arbor apply`: the project's own files give the proven result, without Arbor."""

import os
import shutil
import subprocess

import pytest
from support import add_playbook, app

OBJECTIVE = "[objective]\nmetric = 'cost'\ngoal = 'min'\n[search]\nplaybooks = ['mine']\n"
PROGRAM = (
    '#include <stdio.h>\n#ifndef COST\n#define COST 100\n#endif\nint main(void) { printf("cost: %d\\n", COST); }\n'
)
FLAG = "[[step]]\nid = 'half'\nspeedup = 2\nflags.gcc = ['-DCOST=50']\n"
CMAKE = "cmake_minimum_required(VERSION 3.13)\nproject(app\n  C)\nadd_executable(app app.c)\n"
WITH_CMAKE = "cmake -S . -B out >/dev/null && cmake --build out >/dev/null && cp out/app ."


def by_hand(repo, command):
    return subprocess.run(command, shell=True, cwd=repo.path, check=True, capture_output=True, text=True).stdout


def tuned(make, build, files, steps=FLAG, bench="./app"):
    toml = f"[target]\nbuild = '{build}'\nbench = '{bench}'\ncheck = 'true'\n{OBJECTIVE}"
    repo = make({"arbor.toml": toml, "app.c": PROGRAM, **files})
    add_playbook(repo, "mine", steps)
    assert repo.arbor("run")["proven"]
    return repo


def test_a_patch_is_proven_first_and_applied_once_beside_the_users_edits(simple):
    repo = simple(files={"notes.txt": "one\n"})
    repo.attempt({"src/part.sh": "cost=50\n", **app(100, ". src/part.sh")})
    repo.write({"notes.txt": "two\n"})
    head = repo.git("rev-parse", "HEAD")
    result = repo.arbor("apply")
    assert (result.status, result["gain"], result["files"]) == (0, 1, ["src/app.sh", "src/part.sh"])
    assert "cost: 50" in by_hand(repo, "ARBOR_SEED=1 ./bench.sh")
    assert (repo.git("rev-parse", "HEAD"), repo.git("diff", "--cached")) == (head, "")
    assert (repo.path / "notes.txt").read_text() == "two\n"
    assert repo.arbor("apply")["files"] == []


def test_an_edit_that_clashes_is_left_as_it_is(simple):
    repo = simple()
    repo.attempt(app(50))
    repo.arbor("stop")
    repo.write(app(70))
    result = repo.arbor("apply")
    assert result.status == 2 and "nothing was changed" in result["error"]
    assert "cost=70" in (repo.path / "src/app.sh").read_text()


def test_with_nothing_kept_or_proven_nothing_is_applied(simple):
    repo = simple()
    (repo.outside / "cost").write_text("200")
    repo.attempt(app(300))
    assert "nothing to apply" in repo.arbor("apply")["error"]
    (repo.outside / "cost").write_text("50")
    repo.attempt(app("$(cat @OUTSIDE@/cost)"))
    (repo.outside / "cost").write_text("100")
    assert repo.arbor("apply").status == 2
    assert repo.git("status", "--short") == ""


@pytest.mark.parametrize(
    ("build", "files"),
    [
        ("make", {"Makefile": "CFLAGS = -O1\napp: app.c\n\t$(CC) $(CFLAGS) app.c -o app\n"}),
        ("make", {"Makefile": "CC = gcc\napp: app.c\n\t@$(CC) -O1 app.c \\\n\t  -o app 2>/dev/null && true # done\n"}),
        ("make -C sub", {"sub/Makefile": "../app: ../app.c\n\tcc $(CFLAGS) $< -o $@"}),
        ("sh make.sh", {"make.sh": "set -e\n${CC:-cc} app.c -o app; echo built\n"}),
        (WITH_CMAKE, {"CMakeLists.txt": CMAKE}),
        (WITH_CMAKE, {"CMakeLists.txt": CMAKE + "target_compile_options(app PRIVATE -DCOST=100)\n"}),
        (
            "meson setup out >/dev/null && ninja -C out >/dev/null && cp out/app .",
            {"meson.build": "project('app', 'c')\nexecutable('app', 'app.c')\n"},
        ),
    ],
)
def test_flags_go_where_the_projects_own_build_takes_them(make, build, files):
    repo = tuned(make, build, files)
    result = repo.arbor("apply")
    assert (result["files"], result["instructions"]) == (list(files), [])
    assert repo.arbor("apply")["files"] == []
    assert by_hand(repo, f"({build}) >/dev/null && ./app") == "cost: 50\n"


def test_flags_that_no_file_takes_are_an_instruction(make):
    repo = tuned(make, "cc app.c -o app", {})
    result = repo.arbor("apply")
    assert (result["files"], result["instructions"]) == ([], ["add after gcc's other flags: -DCOST=50"])


def test_a_benchmark_that_the_command_compiles_does_not_keep_flags_from_the_library(make):
    files = {"Makefile": "app.o: app.c\n\tcc $(CFLAGS) -c app.c\n", "driver.c": "int unused;\n"}
    repo = tuned(make, "make && cc driver.c app.o -o app", files)
    result = repo.arbor("apply")
    assert result["files"] == ["Makefile"] and "Add these there: -DCOST=50" in " ".join(result["notes"])


def test_a_recorded_profile_comes_with_its_flags(make):
    steps = "[[step]]\nid = 'pgo'\nspeedup = 2\ntraining_flags.gcc = ['-fprofile-generate={profile}']\n"
    steps += "flags.gcc = ['-fprofile-use={profile}', '-DCOST=50']\n"
    makefile = "app: app.c\n\tcc -O2 -Werror $(CFLAGS) app.c -o app\n"  # so a missing profile is an error
    repo = tuned(make, "make", {"Makefile": makefile}, steps)
    assert repo.arbor("apply")["files"] == ["Makefile", "arbor-profile/"]
    assert by_hand(repo, "make -s && ./app") == "cost: 50\n"


def test_knobs_and_variables_go_into_the_launch_script_and_stand_once(make):
    script = "#!/bin/sh\nset -u\ntunables=${GLIBC_TUNABLES:-}\necho cost: $((1000 / ${N:-1} - 10 * ${#tunables}))\n"
    steps = "".join(f"[[step]]\nid = '{one}'\nspeedup = 2\nenv.GLIBC_TUNABLES = '{one}=1'\n" for one in "ab")
    toml = f"[target]\nbench = './run.sh'\ncheck = 'true'\n{OBJECTIVE}[knobs]\nN = {{ values = [1, 2], default = 1 }}\n"
    repo = make({"arbor.toml": toml, "run.sh": script})
    add_playbook(repo, "mine", steps)
    assert repo.plain("run").stdout.count("export GLIBC_TUNABLES=") == 1
    assert repo.arbor("apply")["files"] == ["run.sh"]
    assert (by_hand(repo, "./run.sh"), by_hand(repo, "N=1 ./run.sh")) == ("cost: 430\n", "cost: 930\n")


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_cargo_gets_its_profile_and_its_flags(make):
    steps = "[[step]]\nid = 'flag'\nspeedup = 2\nflags.rust = ['--cfg=half']\n"
    steps += "[[step]]\nid = 'key'\nspeedup = 2\nrebuild = true\nenv.CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS = 'false'\n"
    cost = "(if cfg!(half) { 50 } else { 100 }) * (if cfg!(debug_assertions) { 2 } else { 1 })"
    files = {
        "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\n\n[profile.release]\ndebug-assertions = true\n',
        "src/main.rs": f'fn main() {{ println!("cost: {{}}", {cost}); }}\n',
    }
    repo = tuned(make, "cargo build -q --release", files, steps, "target/release/app")
    assert sorted(repo.arbor("apply")["files"]) == [".cargo/config.toml", "Cargo.toml"]
    assert by_hand(repo, f"PATH={os.environ['PATH']} cargo run -q --release") == "cost: 50\n"
