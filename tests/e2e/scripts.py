"""Pieces that several test files share."""

import subprocess

import pytest

from harness import ARBOR


def app(cost, extra="", answer="$((ARBOR_SEED % 1000))"):
    """A new src/app.sh for the `simple` repository."""
    return {"src/app.sh": f"cost={cost}\nanswer={answer}\n{extra}\n"}


def lines_in(path):
    return path.read_text().splitlines() if path.exists() else []


def run_with_mounts(repo, script):
    """Runs a script that may mount disks, with Arbor as $0. It exits with 77 where the host does not let it."""
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, ARBOR]
    done = subprocess.run(command, cwd=repo.path, env=repo.environment, text=True, capture_output=True)
    if done.returncode == 77:
        pytest.skip("this host does not let a user mount a small disk")
    return done
