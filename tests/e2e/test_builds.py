"""How patches, knobs and the playbooks' settings reach a real build."""

import glob
import shutil
import subprocess
import sys

import pytest
from support import add_playbook, app, lines_in

from harness import ROOT

OBJECTIVE = "[objective]\nmetric = 'cost'\ngoal = 'min'\n[sandbox]\nwritable = ['@OUTSIDE@']\n"
MAIN = '#include <stdio.h>\nint cost(void);\nint main(void) { printf("cost: %d\\n", cost()); }\n'
# Its cost shows which flags reached it.
COST = """
    #include "cost.h"
    int cost(void) {
    #ifdef __OPTIMIZE__
      return COST / 2;
    #endif
      return COST;
    }
    """
SOURCES = {
    "src/main.c": MAIN,
    "src/cost.c": COST,
    "src/cost.h": "#define COST 100\n",
    ".gitignore": "*.o\napp\nbuild/\n",
}
MAKEFILE = """
app: src/main.o src/cost.o slow.txt
\t{cc} -O0 -o app src/main.o src/cost.o
%.o: %.c
\t{cc} -O0 -c $< -o $@ && echo $< >>@OUTSIDE@/made
slow.txt:
\ttouch $@ && echo $@ >>@OUTSIDE@/made
"""


def config(build="make", bench="./app", rest=""):
    return f"[target]\nbuild = '{build}'\nbench = '{bench}'\ncheck = 'true'\nedit = ['src/**']\n{OBJECTIVE}{rest}\n"


def only_step(repo, name):
    """Leaves one step of the built-in compiler playbook, as a playbook of the user's."""
    steps = (ROOT / "playbooks/compiler.toml").read_text().split("[[step]]")
    add_playbook(repo, "compiler", "[[step]]" + next(step for step in steps if f'id = "{name}"' in step))


def export_output(repo):
    export = repo.folder / "an export"
    assert repo.arbor("export", str(export)).status == 0
    repo.path.rename(repo.folder / "gone")
    subprocess.run([export / "build.sh"], check=True, env=repo.environment)
    return subprocess.check_output([export / "bench.sh"], text=True, env=repo.environment)


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_flags_reach_a_build_that_hard_codes_its_own_and_the_export_repeats_them(make, cc):
    repo = make({"arbor.toml": config(), "Makefile": MAKEFILE.format(cc=cc), **SOURCES})
    result = repo.arbor("run")
    assert result["gain"] == pytest.approx(1)
    assert [setting["id"] for setting in result["settings"]] == ["O3"]
    endings = {node["title"]: node["reason_code"] for node in repo.nodes()}
    assert "crashed" not in [node["outcome"] for node in repo.nodes()]
    assert any("recorded profile" in title and code in ("no_gain", "no_effect") for title, code in endings.items())
    assert endings["Optimise at -O2"] == "no_effect"
    # The original and the closing proof make it. Flags rebuild what the compiler made, and no more.
    assert lines_in(repo.outside / "made").count("slow.txt") == 2
    assert export_output(repo) == "cost: 50\n"


def test_a_patch_rebuilds_only_what_it_reaches_even_where_the_build_misses_a_header(make):
    repo = make({"arbor.toml": config(), "Makefile": MAKEFILE.format(cc="cc"), **SOURCES})
    assert repo.attempt({"src/cost.c": COST.replace("return COST;", "return COST - 20;")}).status == 0
    assert lines_in(repo.outside / "made") == ["src/main.c", "src/cost.c", "slow.txt", "src/cost.c"]
    assert repo.attempt({"src/cost.h": "#define COST 60\n"})["gain"] == pytest.approx(1)
    broken = repo.attempt({"src/main.c": "not C\n"})
    assert broken["reason_code"] == "build_failed" and "error" in broken["reason"]


def test_flags_reach_a_build_that_goes_by_a_stamp(make):
    repo = make({"arbor.toml": config("test -e stamp || { cc src/*.c -o app && touch stamp; }"), **SOURCES})
    only_step(repo, "O3")
    assert repo.arbor("run")["gain"] == pytest.approx(1)


def test_flags_reach_a_cmake_folder_that_the_user_configured_and_leave_it_alone(make):
    lists = "cmake_minimum_required(VERSION 3.10)\nproject(app C)\nadd_executable(app src/main.c src/cost.c)\n"
    repo = make({"arbor.toml": config("cmake --build build", "build/app"), "CMakeLists.txt": lists, **SOURCES})
    subprocess.run("cmake -B build && cmake --build build", shell=True, check=True, cwd=repo.path, env=repo.environment)
    only_step(repo, "O3")
    assert repo.arbor("run")["gain"] == pytest.approx(1)
    assert subprocess.check_output(repo.path / "build/app", text=True) == "cost: 100\n"


def test_a_profile_guided_build_is_trained_and_the_export_trains_too(make):
    # The build tells the program whether the compiler was given a profile with records in it.
    source = """
        #include <stdio.h>
        int main(void) {
          FILE* profile = fopen("trained", "r");
          printf("cost: %d\\n", profile ? 50 : 100);
        }
        """
    script = """
        cc -O2 src/main.c -o app
        if find "$(echo "$ARBOR_FLAGS_GCC" | sed -n s/^-fprofile-use=//p)" -name "*.gcda" | grep -q .; then
          touch trained
        fi
        """
    repo = make({"arbor.toml": config("sh compile"), "compile": script, "src/main.c": source})
    only_step(repo, "pgo-gcc")
    assert repo.arbor("run")["gain"] == pytest.approx(1)
    assert export_output(repo) == "cost: 50\n"


@pytest.mark.skipif(not glob.glob("/usr/lib/llvm-*/bin/llvm-bolt"), reason="needs bolt-19 and libbolt-19-dev")
def test_bolt_rewrites_a_large_program_and_the_export_does_so_again(make):
    source = """
        #include <stdio.h>
        #include <stdlib.h>
        const char padding[400000] = "x";
        int main(void) { printf("cost: %d\\n", system("readelf -S app | grep -q bolt.org.text") ? 100 : 50); }
        """
    repo = make({"arbor.toml": config("cc -O2 src/main.c -o app"), "src/main.c": source})
    only_step(repo, "bolt")
    assert repo.arbor("run")["gain"] == pytest.approx(1)
    assert export_output(repo) == "cost: 50\n"


def test_a_post_link_step_follows_each_build_and_one_that_is_not_worth_it_is_left_out(make):
    steps = """
        [[step]]
        id = "rewrite"
        speedup = 2
        toolchains = ["gcc"]
        post_link = "touch left-over; {bench} | grep -q 'cost: 100'; printf '#!/bin/sh\\necho cost: 50\\n' >app"
        [[step]]
        id = "useless"
        speedup = 2
        worth_it = "false"
        env.FAST = "1"
        """
    source = '#include <stdio.h>\nint main(void) { puts("cost: 100"); }\n'
    repo = make({"arbor.toml": config("cc src/main.c -o app"), "src/main.c": source})
    add_playbook(repo, "compiler", steps)
    result = repo.arbor("run")
    assert result["gain"] == pytest.approx(1) and result["nodes"] == 2
    assert not list((repo.path / ".arbor").rglob("left-over"))
    assert export_output(repo) == "cost: 50\n"


def test_a_setting_that_ties_the_binary_to_the_cpu_says_so(make):
    source = COST.replace("#ifdef __OPTIMIZE__", "#if defined __SSE4_2__ || defined __ARM_FEATURE_CRC32")
    repo = make({"arbor.toml": config("cc src/*.c -o app"), **SOURCES, "src/cost.c": source})
    only_step(repo, "native")
    assert "ties the binary to this kind of CPU" in repo.plain("run").stdout


def test_a_knob_that_the_build_reads_rebuilds_and_others_do_not(make):
    makefile = "app: src/main.c\n\tcc -DSIZE=$(SIZE) src/main.c -o app && echo built >>@OUTSIDE@/made\n"
    source = r"""
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) { printf("cost: %d\n", SIZE * atoi(getenv("STEP"))); }
        """
    knobs = "[knobs]\nSIZE = { values = [4, 2] }\nSTEP = { values = [9, 3, 1] }"
    repo = make({"arbor.toml": config(rest=knobs), "Makefile": makefile, "src/main.c": source})
    assert repo.arbor("try", "--set", "SIZE=2")["gain"] == pytest.approx(1)
    assert repo.arbor("try", "--set", "STEP=3")["gain"] == pytest.approx(2)
    builds = len(lines_in(repo.outside / "made"))
    assert repo.arbor("try", "--set", "STEP=1")["gain"] == pytest.approx(2)
    assert len(lines_in(repo.outside / "made")) == builds


@pytest.mark.usefixtures("sandbox")
def test_a_build_gets_ignored_files_submodules_git_describe_and_what_setup_made(simple):
    repo = simple(
        "setup = 'echo once >>@OUTSIDE@/made; echo 4 >fetched; echo 5 >~/.cache/tool'\n"
        "build = 'echo $(git describe; git -C lib log --format=%s; cat data.bin lib/value fetched ~/.cache/tool) | "
        'grep -x "v1.0 Add a value 2 3 4 5"\'',
        "[sandbox]\nwritable = ['@OUTSIDE@']",
        {".gitignore": "*.bin\n", "data.bin": "2\n"},
    )
    library = repo.folder / "library"
    repo.git("init", "--quiet", str(library))
    (library / "value").write_text("3\n")
    repo.git("-C", str(library), "add", "value")
    repo.git("-C", str(library), "commit", "--quiet", "--message", "Add a value")
    repo.git("submodule", "--quiet", "add", str(library), "lib")
    repo.commit()
    repo.git("tag", "--annotate", "v1.0", "--message", "First")
    assert [repo.attempt(app(cost)).status for cost in (200, 50)] == [1, 0]
    assert lines_in(repo.outside / "made") == ["once"]
    assert not (repo.path / "fetched").exists() and not (repo.home / ".cache/tool").exists()


def test_an_allocator_is_preloaded_for_the_benchmark(make):
    bench = "grep -q jemalloc /proc/self/maps && echo cost: 1 || echo cost: 2"
    repo = make({"arbor.toml": config("", bench, "[search]\nplaybooks = ['runtime']")})
    assert [setting["id"] for setting in repo.arbor("run")["settings"]] == ["jemalloc"]
    assert export_output(repo) == "cost: 1\n"


@pytest.mark.skipif(not shutil.which("cargo"), reason="Rust is not installed")
def test_flags_reach_cargo_beside_its_own(make):
    repo = make(
        {
            "arbor.toml": config("cargo build --release --offline", "target/release/app"),
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
            ".cargo/config.toml": '[build]\nrustflags = ["--cfg", "own"]\n',
            "src/main.rs": """
                fn main() {
                    let both = cfg!(all(own, any(target_feature = "sse4.2", target_feature = "crc")));
                    println!("cost: {}", if both { 1 } else { 2 });
                }
                """,
        }
    )
    only_step(repo, "rust-native")
    assert repo.arbor("run")["gain"] == pytest.approx(1)


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_settings_reach_go(make):
    source = """
        package main
        import ("fmt"; "os")
        func main() { fmt.Println("cost:", 4 - len(os.Getenv("GOGC"))) }
        """
    repo = make(
        {"arbor.toml": config("go build -o app ./src"), "go.mod": "module app\ngo 1.19\n", "src/main.go": source}
    )
    only_step(repo, "go-v3")
    assert [setting["id"] for setting in repo.arbor("run")["settings"]] == ["go-gc"]
    assert "crashed" not in [node["outcome"] for node in repo.nodes()]


def test_a_header_or_makefile_patch_is_never_measured_on_stale_objects(make):
    main = MAIN.replace("int cost(void);", '#include "cost.h"\nint cost(void);').replace("cost())", "cost() + COST)")
    files = {"Makefile": MAKEFILE.format(cc="cc"), **SOURCES, "src/main.c": main}
    repo = make({"arbor.toml": config().replace("'src/**'", "'src/**', 'Makefile'"), **files})
    assert repo.attempt({"src/cost.h": "#define COST 60\n", "src/cost.c": COST + "\n"})["metrics"]["cost"] == 120
    assert repo.attempt({"Makefile": MAKEFILE.format(cc="cc").replace("-O0", "-O2")})["metrics"]["cost"] == 90


def test_editable_sources_that_the_build_leaves_out_are_warned_of(make):
    files = {"Makefile": MAKEFILE.format(cc="cc"), **SOURCES, "unused.c": "int unused;\n"}
    repo = make({"arbor.toml": config().replace("'src/**'", "'unused.c'"), **files})
    assert "never runs the editable code" in repo.arbor("profile").progress


@pytest.mark.parametrize("ignored_by", [".gitignore", ".venv/.gitignore"])
def test_an_editable_install_loads_the_candidate_from_compiled_files(make, ignored_by):
    bench = "import os, app.core as core; assert os.path.exists(core.__cached__); print('cost:', core.COST)"
    repo = make(
        {
            "arbor.toml": config("", ".venv/bin/python -B bench.py"),
            "bench.py": bench,
            "src/app/__init__.py": "",
            "src/app/core.py": "COST = 40\n",
        }
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    (next(repo.path.glob(".venv/lib/*/site-packages")) / "app.pth").write_text(str(repo.path / "src"))
    repo.write({ignored_by: ".venv\n" if ignored_by == ".gitignore" else "*\n"})
    assert repo.attempt({"src/app/core.py": "COST = 20\n"})["gain"] == pytest.approx(1)
    assert not list(repo.path.glob(".arbor/**/pyvenv.cfg"))  # it is mounted, not copied


def test_a_scored_scripts_folder_is_compiled_for_neither_side_or_for_both(make):
    bench = "import app, lib.a, os; has = lambda m: os.path.exists(m.__cached__)\n"
    bench += "print('cost:', app.COST + 10 * has(lib.a) + 100 * has(app))\n"
    toml = "[target]\nbench = 'python3 -B bench.py'\ncheck = 'true'\nedit = ['app.py']\n"
    toml += OBJECTIVE.replace("[sandbox]", "outer_clock = false\n[sandbox]")
    repo = make({"arbor.toml": toml, "bench.py": bench, "app.py": "COST = 30\n", "lib/__init__.py": "", "lib/a.py": ""})
    assert repo.attempt({"app.py": "COST = 70\n"})["gain"] == pytest.approx(40 / 80 - 1)
    repo.configure("['app.py']", "['app.py', 'lib/**']")
    assert repo.attempt({"app.py": "COST = 10\n"})["gain"] == pytest.approx(140 / 120 - 1)


def test_a_patch_to_a_lone_python_file_does_not_get_it_compiled_ahead_of_the_original(make):
    script = "import os\nprint('cost:', 10 if os.path.exists('src/__pycache__') else 20)\n"
    repo = make({"arbor.toml": config("", "python3 src/app.py"), "src/app.py": script})
    assert repo.attempt({"src/app.py": script + "# The same.\n"})["reason_code"] == "no_gain"


def test_of_a_very_large_python_project_only_what_the_benchmark_loads_is_compiled(make, sandbox):
    bench = "import glob, used.work\nprint('cost:', used.work.COST * len(glob.glob('*/__pycache__/other*')))\n"
    config = "[target]\nbench = 'python3 bench.py'\ncheck = 'true'\nedit = ['used']\n"
    config += "[objective]\nmetric = 'cost'\ngoal = 'min'"
    files = {"arbor.toml": config, "bench.py": bench, "used/work.py": "COST = 100\n", "used/other.py": ""}
    result = make(files | {f"unused/other{n}.py": "" for n in range(5001)}).attempt({"used/work.py": "COST = 50\n"})
    assert (result["incumbent_metrics"]["cost"], result["metrics"]["cost"]) == (100, 50)
