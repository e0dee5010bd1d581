"""These tests drive the real binary, git and sandbox. Their benchmarks print a cost, so no verdict depends on time."""

import shutil

import pytest
import slurm
from provider import KEY, Provider

from harness import Repo

pytest.register_assert_rewrite("config_schema", "harness_rig", "imported_task", "support")


@pytest.fixture
def make(tmp_path):
    def make_repo(files, commit=True):
        return Repo(tmp_path, files, commit)

    return make_repo


@pytest.fixture(params=["namespaces", "landlock"])
def sandbox(request, monkeypatch):
    """Runs the test in each kind of sandbox. Returns the start of the [sandbox] table."""
    monkeypatch.setattr(Repo, "is_contained", request.param == "landlock")
    return "[sandbox]\n" + {"copies": "overlay = false\n", "none": "enabled = false\n"}.get(request.param, "")


@pytest.fixture
def empty(make):
    """A folder that is no repository yet, for a user who has no git identity."""
    repo = make({}, commit=False)
    shutil.rmtree(repo.path / ".git")
    return repo


@pytest.fixture
def simple(make):
    """A repository whose editable src/app.sh sets `cost` and `answer`. Arguments add to arbor.toml."""

    def make_simple(target="", rest="", files=None):
        return make(
            {
                "arbor.toml": "[target]\nbench = './bench.sh'\ncheck = './check.sh'\nedit = ['src/**']\n"
                f"{target}\n[objective]\nmetric = 'cost'\ngoal = 'min'\n{rest}\n",
                "bench.sh": '. src/app.sh\necho "answer $answer"\necho "cost: $cost"\n',
                "check.sh": ". src/app.sh\ntest $answer = $((ARBOR_SEED % 1000))\n",
                "src/app.sh": "cost=100\nanswer=$((ARBOR_SEED % 1000))\n",
                **(files or {}),
            }
        )

    return make_simple


@pytest.fixture
def tunable(make):
    """A repository with knobs, whose benchmark is the given script."""

    def make_tunable(script, knobs, rest="", target="", objective=""):
        return make(
            {
                "arbor.toml": f"[target]\nbench = './bench.sh'\n{target}\n[objective]\nmetric = 'score'\ngoal = 'max'\n"
                f"{objective}\n[knobs]\n{knobs}\n[sandbox]\nwritable = ['@OUTSIDE@']\n{rest}\n",
                "bench.sh": 'echo "$ARBOR_SEED" >>@OUTSIDE@/runs\n' + script + "\n",
            }
        )

    return make_tunable


@pytest.fixture
def modelled(simple):
    """A `simple` repository with a scripted model. Returns both."""
    providers = []

    def make_modelled(model="", rest="", api="openai", target="", files=None, **duties):
        provider = Provider(**duties)
        providers.append(provider)
        table = f"[model]\napi = '{api}'\nname = 'scripted'\nurl = '{provider.url}'\nkey_env = 'MY_KEY'\n{model}"
        repo = simple(target, f"{rest}\n{table}", files)
        repo.environment["MY_KEY"] = KEY
        return repo, provider

    yield make_modelled
    for provider in providers:
        provider.close()


@pytest.fixture
def cluster():
    if not slurm.is_installed():
        pytest.skip("Slurm is not installed: run scripts/setup --dev")
    started = slurm.Cluster()
    yield started
    started.close()
