"""`arbor mcp`, with the official client and line by line."""

import asyncio
import json
import subprocess

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from support import app, mcp_replies

from harness import ARBOR, wait_until

META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def request(id, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})


def test_the_official_client_drives_a_candidate(simple):
    repo = simple()
    with open(repo.patch(app(50))) as file:
        patch = file.read()
    progress = []

    async def on_progress(step, _total, _message):
        progress.append(step)

    async def drive():
        server = StdioServerParameters(command=ARBOR, args=["mcp"], cwd=repo.path, env=repo.environment)
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()

            async def use(tool, **arguments):
                result = await session.call_tool(tool, arguments, progress_callback=on_progress)
                return result.model_dump(by_alias=True)["structuredContent"] or result.content[0].text

            assert {"status", "profile", "next_brief"} < {tool.name for tool in (await session.list_tools()).tools}
            assert "no campaign" in await use("status")
            assert "cost=100" in (await use("next_brief"))["brief"]
            pending = await use("submit_candidate", patch=patch, title="Halve the zebra", wait=0)
            assert pending["outcome"] == "pending" and "no ticket" in await use("await_verdict", ticket=9)
            progress.clear()
            verdict = await use("await_verdict", ticket=pending["ticket"], wait=600)
            assert (verdict["outcome"], verdict["gain"]) == ("kept", 1.0)
            assert progress and progress == sorted(set(progress))
            assert "does not apply" in await use("submit_candidate", patch="nonsense")
            assert "no finished node" in await use("record_finding", text="Made up.", evidence=[7])
            await use("record_finding", text="Zebras halve.", evidence=[verdict["node"]])
            assert "Zebras halve. (evidence: #1)" in (await use("next_brief"))["brief"]
            assert "Halve the zebra" in str((await use("search_lessons", words="zebras"))["lessons"])
            assert (await use("status"))["best"] == (await use("show", node="best"))["id"] == 1
            assert len((await use("tree"))["nodes"]) == 2
            assert "bottlenecks" in await use("profile")

    asyncio.run(drive())


def test_the_brief_has_the_users_statement_of_the_task(simple):
    repo = simple(rest="[search]\nstatement = 'task.md'", files={"task.md": "Keep the answer exact."})
    [reply] = mcp_replies(repo, request(1, "tools/call", name="next_brief"))
    assert "Keep the answer exact." in reply["result"]["structuredContent"]["brief"]


def test_the_style_without_a_handshake(simple):
    old = {**META, "io.modelcontextprotocol/protocolVersion": "2020-01-01"}
    found, tools, unsupported, bare, used = mcp_replies(
        simple(),
        request(1, "server/discover", _meta=META),
        request("two", "tools/list", _meta=META),
        request(3, "tools/list", _meta=old),
        request(4, "server/discover"),
        request(5, "tools/call", name="search_lessons", arguments={"words": 'a" OR (b'}, _meta=META),
    )
    assert "2026-07-28" in found["result"]["supportedVersions"]
    assert tools["id"] == "two" and {"ttlMs", "cacheScope", "tools", "_meta"} < set(tools["result"])
    assert (unsupported["error"]["code"], unsupported["error"]["data"]["requested"]) == (-32022, "2020-01-01")
    assert bare["error"]["code"] == -32602
    assert (used["result"]["resultType"], used["result"]["structuredContent"]) == ("complete", {"lessons": []})


def test_bad_messages_get_their_errors_and_the_server_goes_on(simple):
    *errors, pong, bad_value = mcp_replies(
        simple(),
        "not json",
        "[" * 100000,
        "[]",
        json.dumps({"jsonrpc": "2.0", "method": "notifications/unknown"}),
        request(1, "nothing"),
        request(2, "tools/call", name="nothing"),
        request(3, "ping"),
        request(4, "tools/call", name="submit_candidate", arguments={"knobs": {"NOPE": 1}}),
    )
    assert [error["error"]["code"] for error in errors] == [-32700, -32700, -32600, -32601, -32602]
    assert pong["result"] == {} and bad_value["result"]["isError"]


def test_a_cancelled_call_stops_its_commands_and_gets_no_answer(simple):
    repo = simple(
        rest="[sandbox]\nwritable = ['@OUTSIDE@']", files={"check.sh": "touch @OUTSIDE@/started; sleep 1000\n"}
    )
    server = subprocess.Popen(
        [ARBOR, "mcp"], cwd=repo.path, env=repo.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    print(request(1, "tools/call", name="next_brief"), file=server.stdin, flush=True)
    assert wait_until((repo.outside / "started").exists)
    cancel = json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    output, _ = server.communicate(cancel + "\n" + request(2, "ping") + "\n")
    assert [json.loads(line)["id"] for line in output.splitlines()] == [2]
    assert repo.processes() == []


def test_a_signal_ends_the_server_as_it_does_any_command(simple):
    repo = simple()
    with subprocess.Popen(
        [ARBOR, "mcp"], cwd=repo.path, env=repo.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        print(request(1, "ping"), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.terminate()
        assert (server.stdout.read(), server.wait()) == ("", 130)


def test_a_running_campaign_takes_candidates_and_findings_through_its_inbox(simple):
    repo = simple(rest="[knobs]\nN = { range = [0.0, 1.0] }")
    run = repo.start("run")
    assert wait_until(lambda: repo.arbor("status").answer.get("nodes", 0) > 1)
    repo.write(app(50))
    mcp_replies(repo, request(1, "tools/call", name="record_finding", arguments={"text": "A hint."}))
    [answer] = mcp_replies(repo, request(1, "tools/call", name="submit_candidate", arguments={"folder": "."}))
    assert run.poll() is None
    run.terminate()
    run.communicate()
    assert answer["result"]["structuredContent"]["outcome"] == "kept"
    assert [finding["text"] for finding in repo.arbor("tasks")["findings"]] == ["A hint."]
