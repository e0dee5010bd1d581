"""The docs' shell blocks are run, their TOML is read by Arbor, and their other commands and links are looked up."""

import functools
import os
import re
import shutil
import subprocess
import sys

import pytest
import tomllib
from config_schema import load_valid
from provider import KEY, Provider
from support import add_playbook

from harness import ARBOR, ROOT, Repo

PAGES = [
    ROOT / "README.md",
    ROOT / "ARCHITECTURE.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/*/*.md")),
]
DOWNLOADS = {
    "examples/llama-server/README.md": ".tools/llama",
    "examples/torch-server/README.md": ".tools/torch",
    "examples/vllm-cpu/README.md": ".tools/vllm",
}

# The real program, with each search cut down to its baseline, and a dashboard stopped once it has served its page.
SHIM = f"""#!{sys.executable}
import json, subprocess, sys, urllib.request
words = sys.argv[1:]
if words[0] == "run":
    if "--time" in words:
        del words[words.index("--time") : words.index("--time") + 2]
    words += ["--time", "1s"]
if words[0] == "dashboard":
    with subprocess.Popen([{ARBOR!r}, *words, "--json"], stdout=subprocess.PIPE) as server:
        urllib.request.urlopen(json.loads(server.stdout.readline())["url"]).read()
        server.terminate()
    sys.exit()
status = subprocess.run([{ARBOR!r}, *words]).returncode
sys.exit(0 if (words[0], status) == ("try", 1) else status)
"""

TASK = {
    "initial_program.py": "# EVOLVE-BLOCK-START\nRADIUS = 1\n# EVOLVE-BLOCK-END\n",
    "evaluator.py": "import runpy\ndef evaluate(path): return {'combined_score': runpy.run_path(path)['RADIUS']}\n",
}


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=name_of)
def test_shell_blocks_run(tmp_path, page):
    if name_of(page) in DOWNLOADS and not (
        (ROOT / DOWNLOADS[name_of(page)]).exists() and os.environ.get("ARBOR_SERVERS")
    ):
        pytest.skip("it needs a large download, minutes, and ARBOR_SERVERS=1")
    repo = Repo(tmp_path, {"bench.sh": "echo 1\n", "src/app.py": "print(1)\n"})
    put(repo.path / ".gitignore", "*\n")
    if "arbor init" not in "".join(blocks(page, "sh")):
        repo.arbor("init")
        repo.arbor("run", "--time", "1s")
    for folder in ("scripts", "examples"):
        shutil.copytree(ROOT / folder, repo.path / folder)
    for script in ("build", "test", "release"):  # these run tests, or are running this one
        put(repo.path / "scripts" / script, "#!/bin/sh\n")
    put(repo.path / "build/arbor", SHIM)
    put(repo.path / "build/uv", "#!/bin/sh\n")  # test_packaging.py installs the real wheel
    for name in (".tools", "build/cmake_install.cmake", "build/CPackConfig.cmake"):
        (repo.path / name).symlink_to(ROOT / name)
    for name, text in TASK.items():
        put(repo.home / "openevolve/examples/circle_packing" / name, text)
    provider = Provider()
    environment = {**repo.environment, "PATH": f"{repo.path}/build:{repo.environment['PATH']}"}
    environment |= {"ANTHROPIC_BASE_URL": provider.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": KEY}
    # `set -e` does not stop at a failure before `&&`.
    script = (
        "\n".join(blocks(page, "sh"))
        .replace(" && ", "\n")
        .replace("=...", f"={KEY}")
        .replace("NAME", "claude-sonnet-5-5")
    )
    done = subprocess.run(["bash", "-exc", script], cwd=repo.path, env=environment, text=True, capture_output=True)
    provider.close()
    assert done.returncode == 0, done.stderr


TOML = [(page, text) for page in PAGES for text in blocks(page, "toml")]


@pytest.mark.parametrize("page, text", TOML, ids=[name_of(page) for page, _ in TOML])
def test_toml_blocks_are_valid(make, page, text):
    tables = tomllib.loads(text)
    least = "[target]\nbench = 'true'\n"
    if "step" in tables:
        repo = make({"arbor.toml": least + "[search]\nplaybooks = ['mine']\n"})
        add_playbook(repo, "mine", text)
    else:
        whole = text if {"target", "serve", "kernel"} & set(tables) else least + text
        repo = make({"arbor.toml": whole})
        load_valid(repo.path / "arbor.toml")
    # This is refused only after the configuration and the playbooks have been read.
    assert 'has no knob "NONE"' in repo.arbor("try", "--set", "NONE=1")["error"]


@functools.cache
def help_of(*command):
    return subprocess.run([ARBOR, *command, "--help"], text=True, capture_output=True).stdout


def test_each_command_and_flag_in_the_text_exists_and_is_tested():
    tests = "".join(path.read_text() for path in (ROOT / "tests/e2e").glob("*.py")) + "".join(
        blocks(ROOT / "docs/speed-up-a-program.md", "sh")
    )
    mentions = [found for page in PAGES for found in re.findall(r"`arbor ([a-z]+)([^`]*)`", page.read_text())]
    mentions += re.findall(r"arbor ([a-z]+)([^#\n]*)", (ROOT / "src/cli/examples.toml").read_text())
    shown = [text for page in PAGES for language in ("console", "yaml") for text in blocks(page, language)]
    mentions += re.findall(r"^(?:\$|.*run:| +) arbor ([a-z]+)([^#\n]*)", "".join(shown), re.M)
    assert len(mentions) > 100
    for command, rest in mentions:
        assert f"Usage: arbor {command} " in help_of(command), command
        assert command == "work" or f'"{command}"' in tests or f"arbor {command}" in tests, command
        for flag in re.findall(r"--[a-z-]+", rest):
            assert flag in help_of(command), (command, flag)
    assert [flag for _, rest in mentions for flag in re.findall(r"--[a-z-]+", rest) if flag not in tests] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
