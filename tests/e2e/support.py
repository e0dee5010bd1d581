"""Pieces that several test files share."""

import json
import subprocess
from pathlib import Path

import container
import pytest

from harness import ARBOR

STUB_SERVER = Path(__file__).with_name("stub_server.py")
ON_CLUSTER = "[cluster]\nengine = 'slurm'\n"

in_every_sandbox = pytest.mark.parametrize("sandbox", ["namespaces", "copies", "landlock"], indirect=True)
in_every_sandbox_and_none = pytest.mark.parametrize(
    "sandbox", ["namespaces", "copies", "landlock", "none"], indirect=True
)


def app(cost, extra="", answer="$((ARBOR_SEED % 1000))"):
    """A new src/app.sh for the `simple` repository."""
    return {"src/app.sh": f"cost={cost}\nanswer={answer}\n{extra}\n"}


def lines_in(path):
    return path.read_text().splitlines() if path.exists() else []


def add_playbook(repo, name, text):
    """As one of the user's own, which replaces a built-in one of that name."""
    path = repo.home / f"arbor/playbooks/{name}.toml"
    path.parent.mkdir(parents=True)
    path.write_text(repo.expand(text))


def add_program(repo, name, script):
    """Puts a shell script on PATH, ahead of any real program of that name."""
    path = repo.folder / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("#!/bin/sh\n" + repo.expand(script))
    path.chmod(0o755)
    repo.environment["PATH"] = f"{path.parent}:{repo.environment['PATH']}"


def joined(repo, cluster):
    repo.environment["SLURM_CONF"] = str(cluster.configuration)
    return repo


def mcp_replies(repo, *lines):
    done = subprocess.run(
        [ARBOR, "mcp"], cwd=repo.path, env=repo.environment, input="\n".join(lines), text=True, capture_output=True
    )
    assert done.returncode == 0
    return [json.loads(line) for line in done.stdout.splitlines()]


def run_with_mounts(repo, script):
    """Runs a script that may mount disks, with Arbor as $0. It exits with 77 where the host does not let it."""
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, ARBOR]
    done = subprocess.run(command, cwd=repo.path, env=repo.environment, text=True, capture_output=True)
    if done.returncode == 77:
        pytest.skip("this host does not let a user mount a small disk")
    return done


def run_with_no_sandbox_at_hand(repo, *words):
    """As in a container whose kernel has no Landlock."""
    return subprocess.run(
        [ARBOR, *words, "--json"],
        cwd=repo.path,
        env=repo.environment,
        text=True,
        capture_output=True,
        preexec_fn=lambda: container.contain(missing=[container.LANDLOCK_CREATE_RULESET]),
    )
