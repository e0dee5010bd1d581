"""What a model, an agent and a command can learn of the user's. Every secret here is made up."""

import json
import socket
import sqlite3
import tempfile
from contextlib import closing

import pytest
from provider import GIVE_UP, KEY, Provider, Reply, call
from support import app, mcp_replies

from harness import Repo

SECRET = "made-up-51c0ffee2b7d94a3"
PRIVATE = ["~/.config/acme/login", "~/.cache/acme/login", "~/diary.txt", ".env", "data/people.csv", "src/notes.txt"]
LOOK = f"cat {' '.join(PRIVATE)} made | tr a-z A-Z; tool"


def furnish(repo, text):
    """Writes the private files, and installs a tool in the home folder, which is linked onto PATH."""
    files = {name: text for name in PRIVATE}
    files |= {"~/kit/bin/tool": "#!/bin/sh\ncat ~/kit/lib/word\n", "~/kit/lib/word": "from the toolchain\n"}
    for name, content in files.items():
        path = repo.path / name.replace("~", str(repo.home))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        path.chmod(0o700)
    (repo.home / ".local/bin").mkdir(parents=True)
    (repo.home / ".local/bin/tool").symlink_to("../../kit/bin/tool")
    repo.environment["PATH"] += f":{repo.home}/.local/bin"


BUILD = "build = 'cat .env data/people.csv ~/diary.txt >/dev/null && echo built >made'"
IGNORED = {".gitignore": ".env\ndata\nmade\n"}


@pytest.mark.usefixtures("sandbox")
def test_a_models_command_sees_the_build_and_the_toolchains_and_nothing_private(modelled):
    def write(request):
        return call("run", command=f"{LOOK}; echo $DB_PASSWORD | tr a-z A-Z") if request.turn == 1 else GIVE_UP

    repo, provider = modelled(target=BUILD, rest="[sandbox]\nenv = ['DB_PASSWORD']", files=IGNORED, write=write)
    repo.environment["DB_PASSWORD"] = "dear diary"
    furnish(repo, "dear diary\n")
    assert repo.arbor("run").status == 0
    seen = provider.asked("write")[1].last
    assert "BUILT" in seen and "from the toolchain" in seen and "DEAR DIARY" not in seen


@pytest.mark.usefixtures("sandbox")
def test_an_agent_sees_the_same_and_gets_no_other_key(simple):
    rest = "[sandbox]\nwritable = ['@OUTSIDE@']\n[budget]\ncandidates = 1\n[agent]\ncommand = 'sh ~/agent.sh'"
    repo = simple(BUILD, rest, IGNORED)
    furnish(repo, "dear diary\n")
    look = f"{LOOK}; echo $OPENAI_API_KEY $DB_PASSWORD $DB $AGENT_TOKEN $COLOUR"
    (repo.home / "agent.sh").write_text(f"({look}) >{repo.outside}/seen; sed -i s/=100$/=50/ src/app.sh")
    others = {"OPENAI_API_KEY": SECRET, "DB_PASSWORD": SECRET, "DB": f"postgres://me:{SECRET}@localhost/db"}
    repo.environment |= {**others, "AGENT_TOKEN": "its-own-0123", "COLOUR": "green"}
    assert repo.arbor("run")["gain"] == 1.0
    seen = (repo.outside / "seen").read_text()
    assert all(word in seen for word in ("BUILT", "from the toolchain", "its-own-0123", "green"))
    assert "DEAR DIARY" not in seen and SECRET not in seen


@pytest.mark.parametrize("path", [".env", "~/.config/acme/login"])
def test_a_secret_in_a_failing_checks_log_reaches_no_prompt_and_no_report(modelled, path):
    def write(request):
        edit = {"path": "src/app.sh", "old": "cost=100", "new": f"cat {path}; exit 1"}
        return Reply([("edit", edit), ("check", {})]) if request.turn == 1 else GIVE_UP

    repo, provider = modelled(files=IGNORED, write=write)
    file = repo.path / path.replace("~", str(repo.home))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"DB_PASSWORD={SECRET}\n")
    assert repo.arbor("run").status == 0
    assert "DB_PASSWORD=[secret]" in provider.asked("write")[1].last
    assert repo.attempt(app(50, f"cat {path}; exit 1"))["reason_code"] == "check_failed"
    assert repo.arbor("report").status == 0
    assert SECRET not in (repo.path / "arbor-report.html").read_text()


def test_a_server_of_the_users_own_gets_no_vendors_key(modelled):
    repo, provider = modelled()
    repo.configure("key_env = 'MY_KEY'", "")
    repo.environment["OPENAI_API_KEY"] = KEY
    result = repo.arbor("run")
    assert result.status == 2 and "key_env" in result["error"]
    assert not any(KEY in str(request.headers) for request in provider.requests)


@pytest.mark.usefixtures("sandbox")
def test_a_command_reaches_a_socket_of_the_host_only_through_writable(simple):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/socket")
        server.listen(100)
        connects = f"python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{folder}/socket\")'"
        repo = simple(rest="[sandbox]\nwritable = []", files={"check.sh": connects})
        assert "ConnectionRefusedError" in repo.arbor("profile")["error"]
        repo.configure("writable = []", f"writable = ['{folder}']")
        assert repo.attempt(app(50)).status == 0


@pytest.mark.parametrize("has_marks", [True, False])
def test_lessons_name_a_repositorys_code_only_to_itself_and_its_clones(simple, tmp_path, has_marks):
    teacher = simple()
    assert (
        teacher.arbor("try", "--patch", teacher.patch(app(50)), "--title", "Unroll the loop in okapi_price").status == 0
    )
    if not has_marks:
        with closing(sqlite3.connect(teacher.home / "arbor/knowledge.db")) as database, database:
            database.execute("UPDATE campaigns SET body = json_remove(body, '$.fingerprint.repository')")
    files = {name: (teacher.path / name).read_text() for name in teacher.git("ls-files").split()}
    stranger = Repo(tmp_path / "stranger", {**files, "README": "Another project.\n"})
    clone = Repo(tmp_path / "clone", {}, commit=False)
    clone.git("pull", "--quiet", str(teacher.path), "main")

    def told(repo):
        repo.environment["ARBOR_HOME"] = teacher.environment["ARBOR_HOME"]
        search = {"name": "search_lessons", "arguments": {"words": "loop"}}
        return str(mcp_replies(repo, json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search})))

    assert "Unroll the loop in [name]" in told(stranger)
    assert "okapi_price" in told(teacher) and "okapi_price" in told(clone)
    with closing(Provider()) as provider:
        table = f"[model]\nname = 'scripted'\nurl = '{provider.url}'\nkey_env = 'MY_KEY'\n"
        stranger.configure("[objective]", table + "[objective]")
        stranger.environment["MY_KEY"] = KEY
        assert stranger.arbor("run").status == 0
    brief = provider.asked("plan")[0].text
    assert "Unroll the loop" in brief and "okapi" not in brief
