"""Writes programs for an imported task, and runs its benchmark."""

import json
import subprocess
import textwrap

import tomllib


def program(body):
    return f"# EVOLVE-BLOCK-START\n{textwrap.dedent(body).strip()}\n# EVOLVE-BLOCK-END\n"


def config_of(repo, name="arbor.toml"):
    return tomllib.loads((repo.path / name).read_text())


def bench(repo, seed=1):
    """Runs the imported benchmark once, as a user would by hand."""
    command, environment = config_of(repo)["target"]["bench"], {**repo.environment, "ARBOR_SEED": str(seed)}
    return subprocess.run(command, shell=True, cwd=repo.path, env=environment, text=True, capture_output=True)


def metrics_of(repo, seed=1):
    done = bench(repo, seed)
    assert done.returncode == 0, done.stderr
    return json.loads((repo.path / config_of(repo)["target"]["results"]).read_text())
