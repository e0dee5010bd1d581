"""The manual page, completion, help and colour."""

import gzip
import os
import pty
import re
import subprocess

import pytest

from harness import ARBOR, ROOT

BUILD = ROOT / "build"
PROJECT = {
    "arbor.toml": "[target]\nbench = 'echo cost: $((100 / N))'\n[objective]\nmetric = 'cost'\ngoal = 'min'\n"
    "[knobs.N]\nvalues = [1, 2]\ndefault = 1\n"
}


def output(*words, **options):
    return subprocess.check_output(words, text=True, **options)


def commands():
    return re.findall(r"^  ([a-z]+)  ", output(ARBOR, "--help").split("Subcommands:")[1].split("Examples:")[0], re.M)


def test_cmake_installs_a_manual_page_that_has_every_command(tmp_path):
    output("cmake", "--install", BUILD, "--prefix", tmp_path)
    assert output(tmp_path / "bin/arbor", "--version").startswith("arbor ")
    assert (tmp_path / "share/bash-completion/completions/arbor").exists()
    page = gzip.decompress((tmp_path / "share/man/man1/arbor.1.gz").read_bytes()).decode()
    shown = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou"], input=page, text=True, capture_output=True)
    assert shown.stderr == ""
    assert all(f"   arbor {name}\n" in shown.stdout for name in commands()) and "--patch FILE" in shown.stdout


def test_each_commands_help_has_an_example_of_it():
    assert len(commands()) > 15
    for name in commands():
        assert f"arbor {name}" in output(ARBOR, name, "--help").split("Examples:")[1]


@pytest.mark.parametrize(
    "typed, offered",
    [("do", ["doctor"]), ("try --p", ["--patch"]), ("try --patch f", ["fix it.patch"]), ("run --time f", [])],
)
def test_bash_and_fish_complete(tmp_path, typed, offered):
    (tmp_path / "fix it.patch").touch()
    bash = 'source <("$0" completion bash); COMP_WORDS=(arbor $1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _arbor; '
    bash += 'for word in "${COMPREPLY[@]}"; do echo "$word"; done'
    assert output("bash", "-c", bash, ARBOR, typed, cwd=tmp_path).splitlines() == offered
    fish = 'function arbor; end; $argv[1] completion fish | source; complete -C "arbor $argv[2]"'
    lines = output(
        "fish", "-c", fish, ARBOR, typed, cwd=tmp_path, env={"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    )
    assert [line.split("\t")[0] for line in lines.splitlines()] == offered


def test_the_scripts_are_sound_and_another_shell_is_refused():
    output("shellcheck", "-", input=output(ARBOR, "completion", "bash"))
    # zsh completes only on a terminal, so its helpers are replaced by ones that print what they are given.
    script = '_arguments() { print -l -- $@; }; f() { words=(arbor try \'\'); CURRENT=3; eval "$1"; }; f "$1"'
    assert "]:FILE:_files" in output("zsh", "-fc", script, "zsh", output(ARBOR, "completion", "zsh"))
    assert subprocess.run([ARBOR, "completion", "csh"], capture_output=True).returncode == 2


@pytest.mark.parametrize("no_color, coloured", [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(make, no_color, coloured):
    repo = make(PROJECT)
    ours, theirs = pty.openpty()
    environment = {**repo.environment, "TERM": "xterm", "NO_COLOR": no_color}
    with subprocess.Popen([ARBOR, "run"], cwd=repo.path, env=environment, stdout=theirs, stderr=theirs):
        os.close(theirs)
        seen = subprocess.run(["cat"], stdin=ours, capture_output=True).stdout
    os.close(ours)
    assert b"Proven" in seen and bool(re.search(rb"\x1b\[\d+m", seen)) == coloured
