"""What a release stores and answers. `scripts/record-release NAME` puts it in tests/releases, for test_releases.py."""

import gzip
import json
import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from config_schema import places, schema
from provider import HALVE, KEY, PRICE, Provider, propose
from support import mcp_replies

from harness import ROOT, Repo

RELEASES = ROOT / "tests/releases"
APP = "cost=100\nanswer=$((ARBOR_SEED % 1000))\n"
FILES = {
    "arbor.toml": """
        [target]
        bench = './bench.sh'
        check = './check.sh'
        edit = ['src/**']
        profile = 'echo "main;work 9" >$ARBOR_PROFILE'
        [objective]
        metric = 'cost'
        goal = 'min'
        limits = ['size <= 2 * baseline']
        [knobs]
        BATCH = { values = [1, 2, 4, 8, 16], default = 1 }
        """,
    "bench.sh": '. src/app.sh\n[ $BATCH -lt 8 ] || exit 1\necho "cost: $((cost / BATCH))"\necho "size: $BATCH"\n',
    "check.sh": ". src/app.sh\ntest $answer = $((ARBOR_SEED % 1000))\n",
    "src/app.sh": APP,
}


def databases_of(repo):
    return {"campaign.db.gz": repo.database, "knowledge.db.gz": repo.home / "arbor/knowledge.db"}


def interface_of(repo):
    """Each command, flag, key and MCP tool, by name."""
    names = {"key " + ".".join(map(str, path)) for path, _ in places(schema()) if path}
    for command in re.findall(r"^  ([a-z]+)  ", repo.plain("--help").stdout, re.MULTILINE):
        options = re.findall(r"^  (-\S+)", repo.plain(command, "--help").stdout, re.MULTILINE)
        names |= {f"arbor {command} {flag}" for option in options for flag in option.split(",")}
    [listed] = mcp_replies(repo, json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
    for tool in listed["result"]["tools"]:
        names |= {f"mcp {tool['name']} {name}".strip() for name in ["", *tool["inputSchema"].get("properties", {})]}
    return names


def run_campaign(repo):
    """It has keeps of both kinds, crashes, a constraint, a hint, a model's transcripts and bills, and a proof."""
    assert repo.attempt({"src/app.sh": "cost=1\nanswer=0\n"})["reason_code"] == "check_failed"
    assert repo.arbor("hint", "Try less").status == 0
    plans = iter([propose("Halve the cost")])
    with closing(Provider(plan=lambda _: next(plans, propose()), write=lambda _: HALVE)) as provider:
        table = f"[model]\napi = 'openai'\nname = 'scripted'\nurl = '{provider.url}'\nkey_env = 'MY_KEY'\n{PRICE}\n"
        repo.configure("[knobs]", table + "[knobs]")
        repo.environment["MY_KEY"] = KEY
        assert repo.arbor("run", "--seed", "1")["proven"]


def record(folder):
    with tempfile.TemporaryDirectory() as scratch:
        repo = Repo(Path(scratch), FILES)
        run_campaign(repo)
        folder.mkdir(parents=True)
        repo.git("bundle", "create", "--quiet", str(folder / "repository.bundle"), "--branches")
        for name, path in databases_of(repo).items():
            with closing(sqlite3.connect(path)) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            (folder / name).write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        commands = ["status", "tree", "tasks", "tasks 2", "kb", *(f"show {node['id']}" for node in repo.nodes())]
        answers = [{"command": command, "answer": repo.arbor(*command.split()).answer} for command in commands]
        (folder / "answers.jsonl").write_text("".join(json.dumps(answer) + "\n" for answer in answers))
        (folder / "interface.txt").write_text("".join(name + "\n" for name in sorted(interface_of(repo))))


def restore(folder, scratch):
    """A repository and a home folder as that release left them."""
    repo = Repo(scratch, {}, commit=False)
    repo.git("fetch", "--quiet", "--update-head-ok", str(folder / "repository.bundle"), "refs/heads/*:refs/heads/*")
    repo.git("reset", "--quiet", "--hard")
    for name, path in databases_of(repo).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.decompress((folder / name).read_bytes()))
    return repo


if __name__ == "__main__":
    record(RELEASES / sys.argv[1])
