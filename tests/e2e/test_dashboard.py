"""The dashboard and the report, in headless Chromium."""

import contextlib
import http.client
import json
import re
import signal
import socket
import sqlite3
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from browser import chromium, dashboard
from large_campaign import large_campaign
from playwright.sync_api import expect
from provider import KEY, Reply, edit_and_submit, propose
from sleepy_kernel import program_with_kernel
from support import ON_CLUSTER, STUB_SERVER, app, joined

from harness import wait_until

expect.set_options(timeout=60_000)  # only so that a failure does not hang

HOSTILE = '</script><!--<script><img src=x onerror="window.hacked=1">&amp;\'`@x@`'
# The colours on the tree's canvas, its background first.
INKS = """() => {
    const canvas = document.getElementById('tree');
    const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    return [...new Set(new Uint32Array(data.buffer))].map((ink) =>
        '#' + [0, 8, 16].map((shift) => (ink >> shift & 255).toString(16).padStart(2, '0')).join(''));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a page, whose `asked` lists its requests. An exception in it, or a breach of its policy, fails the test."""
    pages, faults = [], []

    def open_page(url, width=1400, **options):
        page = browser.new_page(viewport={"width": width, "height": 1000}, **options)
        page.asked = []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: re.search("Policy|Trusted", line.text) and faults.append(line.text))
        pages.append(page)
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def report(repo, *words):
    return Path(repo.arbor("report", *words)["file"]).as_uri()


def ask(served, path, method="GET", token=None, **headers):
    prefix = urlsplit(served.url).path.rstrip("/") if token is None else token
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", served.port)) as connection:
        connection.request(method, prefix + path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read().decode()


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tabpanel", name=name)).to_be_visible()
    return page.locator("#tab")


def expect_selected(page, node):
    expect(page.locator("#node-head b")).to_have_text(f"#{node}")
    expect(page.locator("#list")).to_have_attribute("aria-activedescendant", f"row-{node}")
    expect(page.locator("#tab")).not_to_have_attribute("aria-busy", "true")


def alter(repo, statement, *values):
    with contextlib.closing(sqlite3.connect(repo.database)) as database, database:
        database.execute(statement, values)


def plotted(page, chart):
    """The closing proof and the kept steps."""
    script = "canvas => Chart.getChart(canvas).data.datasets.map(({data}) => data.map(({x, y}) => [x, y]))"
    return page.locator(f"#{chart} canvas").evaluate(script)[:2]


def tried(repo):
    """#1 and #5 are kept, #2 is worse, #3 is wrong, and #4 crashes."""
    repo.attempt(app(80))
    repo.write(app(80))
    for files in (app(90), app(10, answer="-1"), app(10, "case $0 in *bench*) echo out of luck >&2; exit 3; esac")):
        repo.attempt(files)
    repo.attempt(app(40))
    repo.git("checkout", "--", ".")
    return repo


def test_a_report_asks_for_nothing_and_calls_only_the_closing_proof_a_result(simple, visit):
    repo = tried(simple(rest="[search]\nplaybooks = []"))
    page = visit(report(repo))
    expect(page.locator(".result")).to_contain_text("Not proven yet≈ +150%provisional")
    expect(page.locator("#kinds button")).to_have_text(["Kept 2", "Reverted 1", "Rejected 1", "Crashed 1"])
    proof, steps = plotted(page, "by-time")
    assert (proof, [gain for _, gain in steps]) == ([], pytest.approx([0, 0.25, 1.5]))

    assert repo.arbor("run")["proven"]
    url = report(repo)
    assert url == (repo.path / "arbor-report.html").as_uri()
    page = visit(url + "#node=4&tab=log")
    expect(page.locator(".result")).to_contain_text(re.compile(r"✓ Proven.*\+150.0%"))
    expect(page.locator("#claims tbody tr")).to_have_count(6)
    expect(page.locator(".result")).to_contain_text("100 → 40 in cost")
    expect(page.locator(".usage pre")).to_have_text("git merge arbor/best")
    expect(page.locator("#tab")).to_contain_text("out of luck")
    assert plotted(page, "by-cost")[0] == [[repo.arbor("status")["runs"], pytest.approx(1.5)]]
    assert {page.evaluate(f"theme.value('{kind}')") for kind in ("kept", "rejected", "crashed")} < set(
        page.evaluate(INKS)
    )
    for panel in ("queue", "frontier", "models", "constraints"):
        expect(page.locator(f"#{panel}")).to_be_hidden()

    page.locator("#changes").get_by_role("link", name="#5").click()
    expect_selected(page, 5)
    expect(tab(page, "Diff").locator(".added")).to_have_text("+cost=40")
    pairs = repo.arbor("show", "5")["evidence"]
    seeds = tab(page, "Samples").locator("table").last.locator("td:first-child")
    expect(seeds).to_have_text([str(pair["seed"]) for pair in pairs])
    assert [asked for asked in page.asked if not asked.startswith("data:")] == [url]


def test_a_report_leads_with_the_changes_and_their_evidence(simple, visit):
    files = {"bench.sh": '. src/app.sh\necho "cost: $((cost / N))"\n'}
    repo = simple(rest="[knobs.N]\nvalues = [1, 2]\n[search]\nplaybooks = []", files=files)
    repo.attempt(app(50, "\n".join(f"# a long comment, {line:040}" for line in range(4000))))
    assert repo.arbor("run")["gain"] == 3
    page = visit(report(repo))
    order = ["headline", "claims", "changes", "metrics", "budget", "progress", "explorer"]
    tops = [page.locator(f"#{part}").bounding_box()["y"] for part in order]
    assert tops == sorted(set(tops))
    patch, knob = page.locator("#changes li").all()
    expect(patch).to_contain_text(re.compile(r"When kept, \d+ pairs\+100.0%.*In the result.*\+100.0%.*50%"))
    expect(patch.locator(".added", has_text="+cost=50")).to_be_visible()
    expect(knob.locator("pre")).to_have_text("N=2")
    patch.get_by_role("link", name="more lines in #1").click()
    expect_selected(page, 1)
    expect(page.get_by_role("tab", name="Diff", selected=True)).to_be_visible()
    with dashboard(repo) as served:
        live = visit(served.url).locator("#changes")
        expect(live.locator("summary")).to_be_visible()
        expect(live.locator(".diff")).to_be_hidden()
        live.locator("summary").click()
        expect(live.locator(".diff")).to_be_visible()


def test_the_keyboard_the_pointer_and_the_theme_work_in_a_narrow_window(simple, visit):
    page = visit(report(tried(simple())), width=380, color_scheme="dark")
    expect_selected(page, 5)
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    press = page.keyboard.press

    dark = page.evaluate(INKS)
    press("Tab")
    press("Enter")
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    assert wait_until(lambda: page.evaluate(INKS)[0] != dark[0])

    stops = []
    while "tab" not in stops:
        press("Tab")
        stops.append(page.evaluate("document.activeElement.id"))
        assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid" and len(stops) < 40
    assert {"search", "tree", "zoom-in", "order", "list", "tab-overview"} < set(stops)

    page.focus("#tree")
    for key, node in [("ArrowLeft", 1), ("ArrowRight", 5), ("ArrowUp", 4), ("Home", 0), ("b", 5)]:
        press(key)
        expect_selected(page, node)
    press("/")
    page.keyboard.type("crashed")
    expect(page.locator("#matches")).to_have_text("1 of 6 nodes")
    press("Enter")
    expect_selected(page, 4)
    page.fill("#search", "")
    page.get_by_role("button", name="Kept").press("Space")
    expect(page.get_by_role("option").filter(has_text="#")).to_have_count(2)
    page.focus("#list")
    for key, node in [("End", 5), ("ArrowUp", 1)]:
        press(key)
        expect_selected(page, node)
    page.get_by_role("tab", name="Overview").press("ArrowRight")
    expect(page.get_by_role("tab", name="Diff", selected=True)).to_be_focused()
    expect(page).to_have_url(re.compile("#node=1&tab=diff$"))

    def place(node):
        return page.evaluate(f"app.explorer.tree.place({node})")

    page.get_by_role("button", name="Kept").click()
    page.locator("#tree").click(position=place(2))
    expect_selected(page, 2)
    start, corner = place(2), page.locator("#tree").bounding_box()
    page.mouse.move(corner["x"] + 100, corner["y"] + 100)
    page.mouse.down()
    page.mouse.move(corner["x"] + 70, corner["y"] + 120)
    page.mouse.up()
    assert place(2) == pytest.approx({"x": start["x"] - 30, "y": start["y"] + 20})
    width = place(1)["x"] - place(0)["x"]
    press("+")
    assert place(1)["x"] - place(0)["x"] > width
    press("0")
    assert place(2) == start


def test_a_live_page_follows_a_campaign_from_before_its_start_to_its_proof(tunable, visit):
    script = "while [ $N = 4 ] && [ ! -e @OUTSIDE@/go ]; do touch @OUTSIDE@/held; sleep 0.05; done; echo score: $N"
    repo = tunable(script, "N = { values = [1, 2, 4], default = 1 }", target="timeout = '10m'")
    with dashboard(repo) as served:
        page = visit(served.url)
        expect(page.locator("#trouble")).to_contain_text("Start one with arbor run")
        assert repo.arbor("try", "--set", "N=2").status == 0
        run = repo.start("run")
        try:
            assert wait_until((repo.outside / "held").exists)
            hint = repo.start("hint", "Mind the cache")
            expect(page.locator("#state")).to_contain_text("Running")
            expect(page.locator("#list")).to_contain_text("Under way")
            expect(page.locator("#queue")).to_contain_text("Take a hint: Mind the cache")
            expect(page.locator(".result")).to_contain_text("Not proven yet")
            # With one knob the search has no other offers, so these are put in while it is held.
            prospects = [{"title": "Try another allocator", "score": {"gain": 0.05, "cost": 8, "total": 0.625}}]
            alter(repo, "REPLACE INTO campaign VALUES ('outlook', ?)", json.dumps({"prospects": prospects}))
            expect(page.locator("#queue tbody td")).to_have_text(["Try another allocator", "+5.0%", "8 s", "0.625"])
            page.locator("#row-1").click()
            tab(page, "Samples")
            page.get_by_role("button", name="Kept").focus()
        finally:
            (repo.outside / "go").touch()
            assert run.wait() == 0
        assert hint.wait() == 0
        expect(page.locator(".result")).to_contain_text(re.compile(r"✓ Proven.*\+300.0%"))
        expect(page.locator("#constraints")).to_contain_text("Mind the cache")
        expect(page.get_by_role("option").filter(has_text="#")).to_have_count(len(repo.nodes()))
        expect(page.locator("#list")).not_to_contain_text("Under way")
        expect(page.get_by_role("button", name="Kept 2")).to_be_focused()
        expect(page.get_by_role("tab", name="Samples", selected=True)).to_be_visible()
        expect_selected(page, 1)

        assert all(asked.startswith((served.url, "data:")) for asked in page.asked)
        with page.expect_response(re.compile("api/state")) as poll:
            pass
        assert (poll.value.json()["from"], poll.value.json()["nodes"]) == (len(repo.nodes()), [])


def test_a_live_page_says_what_became_of_its_campaign_and_its_server(simple, visit):
    repo = simple()
    repo.attempt(app(50))
    with dashboard(repo) as served:
        page = visit(served.url + "#node=1")
        expect_selected(page, 1)
        whole = repo.database.read_bytes()
        repo.database.write_bytes(b"not a database" * 1000)
        expect(page.locator("#trouble")).to_contain_text("The database is damaged; arbor run --fresh")
        damaged = repo.arbor("report")
        assert damaged.status == 3 and "arbor run --fresh" in damaged["error"]
        repo.database.write_bytes(whole)
        alter(repo, "UPDATE nodes SET body = json_set(body, '$.parent', 1) WHERE id = 1")
        assert "is damaged at node 1" in repo.arbor("report")["error"]
        assert repo.arbor("run", "--fresh").status == 0
        expect(page.locator("#notices")).to_contain_text("A new campaign")
        expect(page.locator(".result")).to_contain_text("No change was kept")
        expect(page.locator("#trouble")).to_be_hidden()
        expect_selected(page, 0)
        repo.arbor("clean")
        expect(page.locator("#trouble")).to_contain_text("The campaign was removed")
    expect(page.locator("#trouble")).to_contain_text("Start it again with arbor dashboard")
    with dashboard(repo, port=served.port):
        expect(page.locator("#trouble")).to_contain_text("The dashboard has a new address")


def test_a_page_gives_units_unchecked_claims_and_a_moved_head(simple, visit):
    repo = simple(files={"bench.sh": '. src/app.sh\necho "cost: ${cost}00000 ns"\n'})
    repo.attempt(app(25))
    repo.arbor("run")
    alter(repo, "UPDATE campaign SET body = json_remove(body, '$.proof.claims') WHERE key = 'header'")
    repo.commit()
    page = visit(report(repo))
    expect(page.locator(".result")).to_contain_text(re.compile("ProvenNot checked: same_answer.*10 ms → 2.5 ms"))
    expect(page.locator("#notices")).to_contain_text("HEAD has moved")


def test_with_no_campaign_or_an_empty_one_the_report_says_what_to_do(simple, visit):
    repo = simple(files={"bench.sh": "exit 7\n"})
    missing = repo.arbor("report")
    assert missing.status == 2 and "arbor run" in missing["error"] and not list(repo.path.glob("*.html"))
    assert repo.arbor("run").status == 3
    assert "the baseline has not been measured" in repo.plain("report").stdout
    page = visit(report(repo))
    expect(page.locator("#trouble")).to_contain_text(re.compile("not been measured.*status 7.*arbor run", re.DOTALL))
    expect(page.locator("#explorer")).to_be_hidden()


def test_a_report_replaces_only_a_page_and_follows_config(simple, visit):
    repo = simple()
    repo.write({"other.toml": (repo.path / "arbor.toml").read_text()})
    assert repo.arbor("try", "--config", "other.toml", "--patch", repo.patch(app(50))).status == 0
    for name in ("src", "src/app.sh", "bench.sh/report.html", "new/"):
        assert repo.arbor("report", "--config", "other.toml", name).status == 2, name
    assert repo.git("diff") == ""
    page = visit(report(repo, "--config", "other.toml", "new folder/page.html"))
    expect(page.locator(".usage")).to_contain_text(re.compile("merge arbor/other.*export DIR --config '?other.toml"))
    with dashboard(repo, "--config", "other.toml") as served:
        assert json.loads(ask(served, "/api/state")[2])["status"]["branch"] == "arbor/other"


def test_a_models_words_stay_text_and_its_key_stays_out(modelled, visit):
    def plan(request):
        return propose(HOSTILE) if request.is_first_plan() else None

    def write(_):
        reply = edit_and_submit("cost=100", f"cost=50 # {HOSTILE}", summary=f"{HOSTILE} {KEY} sk-later-0123456789")
        return Reply(reply.calls, text=HOSTILE)

    repo, _ = modelled(plan=plan, write=write)
    assert repo.arbor("run")["proven"]
    repo.arbor("hint", HOSTILE)
    repo.environment["OPENAI_API_KEY"] = "sk-later-0123456789"  # not known as a key when it was stored
    url = report(repo)
    assert not re.search(f"{KEY}|sk-later", (repo.path / "arbor-report.html").read_text())
    with dashboard(repo) as served:
        for page in (visit(url), visit(served.url)):
            for place in ("#list", "#node-head", "#changes", "#constraints"):
                expect(page.locator(place)).to_contain_text(HOSTILE)
            expect(page.locator("#tab")).to_contain_text(f"{HOSTILE} [secret] [secret]")
            for name in ("Diff", "Transcript"):
                expect(tab(page, name)).to_contain_text(HOSTILE)
            expect(tab(page, "Score")).to_contain_text("r_crash")
            expect(page.locator("#by-cost .caption")).to_contain_text("Tokens")
            expect(page.locator("#models")).to_contain_text("Specialist")
            assert (page.locator("img").count(), page.evaluate("window.hacked")) == (0, None)


def test_a_score_below_zero_is_shown_as_a_difference(tunable, visit):
    repo = tunable("echo score: $((N - 10))", "N = { values = [1, 4, 30], default = 1 }")
    for value in (4, 30):
        assert repo.arbor("try", "--set", f"N={value}").status == 0
    repo.arbor("run")
    repo.arbor("constrain", "--avoid", "N=4", "--why", "it is unlucky")
    page = visit(report(repo))
    expect(page.locator(".result strong")).to_have_text("+29")
    expect(page.locator("#constraints")).to_contain_text("it is unlucky")
    proof, steps = plotted(page, "by-time")
    assert [gain for _, gain in proof + steps] == pytest.approx([29, 0, 3, 29])
    assert 0 < steps[1][0] < steps[2][0] < proof[0][0]


def test_profiles_and_a_servers_frontier_are_drawn(make, visit):
    config = """
        [target]\nedit = ['src/**']\nprofile = 'cp src/stacks $ARBOR_PROFILE'
        [serve]\ncommand = 'python3 -S server.py --port $ARBOR_PORT'
        [load]\nconcurrency = 2\nrequests = 4\ninput_tokens = 20\noutput_tokens = 16\nsweep = [1]
        [objective]\nmetric = 'total_input_tokens'\ngoal = 'min'
        """
    repo = make(
        {"arbor.toml": config, "src/ways.txt": "cost=100\n", "src/stacks": "main;slow 75\nmain;rest 25\n"}, False
    )
    (repo.path / "server.py").write_text(STUB_SERVER.read_text())
    repo.commit()
    assert repo.arbor("profile").status == 0
    assert repo.attempt({"src/ways.txt": "cost=50\n", "src/stacks": "main;slow 25\nmain;rest 25\n"}).status == 0
    assert repo.arbor("profile").status == 0
    frontier = repo.arbor("run")["frontier"]
    page = visit(report(repo))
    expect(page.locator("#profile tbody tr").first).to_have_text("slowOriginal: 75.0%Best version: 50.0%")
    for side, line in zip(("after", "before"), plotted(page, "frontier"), strict=True):
        assert line == [[point[side]["interactivity"], point[side]["output_throughput_per_gpu"]] for point in frontier]
    assert len(frontier) == 2
    expect(tab(page, "Frontier").locator("tbody tr")).to_have_count(2)


def test_a_kernels_subtree_has_its_own_marks_and_stays_off_the_programs_charts(modelled, visit):
    repo, _ = program_with_kernel(modelled, 50)
    repo.arbor("run")
    [leader] = [node["id"] for node in repo.nodes() if node["reason_code"] == "micro_win"]
    page = visit(f"{report(repo)}#node={leader}")
    expect(page.locator("#kinds button")).to_have_text(["Kept 1", "Led a kernel 1", "Rejected 1", "Screened 1"])
    expect(page.locator(f"#row-{leader}")).to_contain_text("Led a kernel")
    expect(page.locator("#tab")).to_contain_text("of the micro-benchmark of twice")
    assert page.evaluate("theme.value('leads')") in page.evaluate(INKS)
    expect(page.locator("#by-cost .caption")).to_contain_text("3 nodes on a kernel’s micro-benchmark are not shown")
    assert [gain for _, gain in plotted(page, "by-time")[1]] == pytest.approx([0, 1])


def test_a_live_page_lists_the_clusters_jobs_and_their_attempts(tunable, cluster, visit):
    script = "while [ $N = 2 ] && [ ! -e @OUTSIDE@/go ]; do touch @OUTSIDE@/held; sleep 0.05; done; echo score: $N"
    repo = joined(tunable(script, "N = { values = [1, 2] }", ON_CLUSTER, "timeout = '10m'"), cluster)
    with dashboard(repo) as served:
        run = repo.start("run")
        try:
            assert wait_until((repo.outside / "held").exists)
            page = visit(served.url)
            rows = page.locator("#queue h3:text('On the cluster') + ul li")
            expect(rows).to_have_text(["N=2"])
            cluster.ask("scancel", *cluster.jobs())
            expect(rows).to_have_text(["N=2attempt 2"])
        finally:
            (repo.outside / "go").touch()
            assert run.wait() == 0
        expect(rows).to_have_count(0)


def test_a_chain_of_ten_thousand_nodes_is_drawn_and_its_report_is_bounded(tmp_path, visit):
    repo = large_campaign(tmp_path, 10_000, "deep")
    written = repo.arbor("report")
    assert written["bytes"] < 18e6 and 0 < written["details_left_out"] < 9_000 and written["transcripts_left_out"] > 0
    page = visit(Path(written["file"]).as_uri())
    expect(page.locator("#notices")).to_contain_text(f"the details of {written['details_left_out']:,} nodes")
    expect_selected(page, repo.arbor("status")["best"])
    expect(page.locator("#tab")).to_contain_text(re.compile(r"Memory-bound, at 43.0%.*a mutation.*inherit: #\d+"))
    expect(tab(page, "Transcript")).to_contain_text("A line of a prompt")
    expect(page.locator("#by-cost .caption")).to_contain_text("Dollars")
    page.locator("#list").press("End")
    expect_selected(page, 9_999)
    expect(page.locator("#tab")).to_contain_text("arbor show 9999")
    assert page.locator("#list .row").count() < 40


def test_the_server_is_local_and_only_reads(simple):
    repo = simple()
    repo.attempt(app(50))

    def stored():
        with contextlib.closing(sqlite3.connect(repo.database)) as database:
            return list(database.iterdump())

    before = stored()
    with dashboard(repo) as served:
        sockets = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
        listening = [row[1] for row in sockets if row[3] == "0A" and row[1].endswith(f":{served.port:04X}")]
        assert listening == [f"0100007F:{served.port:04X}"]
        for host in ("elsewhere.test", f"localhost.elsewhere.test:{served.port}", "127.0.0.1.test", ""):
            status, _, body = ask(served, "/api/state", Host=host)
            assert (status, json.loads(body)["code"]) == (403, "wrong_host"), host
        status, headers, _ = ask(served, "/", Host="localhost:9000")  # as through a tunnel
        assert (status, headers["X-Content-Type-Options"]) == (200, "nosniff")
        assert re.fullmatch("default-src 'none'.*frame-ancestors 'none'", headers["Content-Security-Policy"])
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert [ask(served, "/api/state", method)[0] for method in ("POST", "PUT", "DELETE")] == [405] * 3
        for path in ("/api/nodes/2", "/api/nodes/" + "9" * 30, "/api/tasks/1", "/arbor.toml", "/../arbor.toml"):
            assert ask(served, path)[0] == 404, path
        assert ask(served, "/api/state?from=-1")[0] == 400
        with contextlib.suppress(http.client.HTTPException):  # how it declines depends on the library's version
            assert ask(served, "/api/nodes/1", Range="bytes=900000-900100")[2] == ask(served, "/api/nodes/1")[2]
        node = json.loads(ask(served, "/api/nodes/1")[2])
        assert (node["diff"], node["gain"]) == (repo.arbor("show", "1")["diff"], 1)
    assert stored() == before


def test_the_server_answers_only_to_its_own_token(simple):
    repo = simple()
    repo.attempt(app(50))
    with dashboard(repo) as served, dashboard(repo) as other:
        own, others = (urlsplit(one.url).path.rstrip("/") for one in (served, other))
        for token in ("", own[:-1], others):
            for path in ("/", "/api/state", "/api/nodes/1", "/api/tasks/1"):
                status, _, body = ask(served, path, token=token)
                assert (status, json.loads(body)["code"]) == (403, "wrong_token") and own not in body
        status, headers, body = ask(served, "/api/nodes/1")
        assert (status, headers["Set-Cookie"]) == (200, None) and "cost=50" in body


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_named_port_in_use_is_an_error_and_a_signal_ends_the_server(simple, ending):
    repo = simple()
    with dashboard(repo) as served:
        second = repo.arbor("dashboard", "--port", str(served.port))
        assert second.status == 2 and f"port {served.port} is in use. Choose another with --port" in second["error"]
        with socket.create_connection(("127.0.0.1", served.port)):  # idle, as browsers leave them
            served.process.send_signal(ending)
            assert (served.process.stdout.read(), served.process.wait()) == ("", 130)
    assert "no campaign here yet" in repo.progress_log.read_text()
    assert repo.arbor("dashboard", "--port", "70000").status == 2


def test_the_usual_port_gives_way_to_a_free_one(simple):
    repo = simple()
    with dashboard(repo, port=None) as first, dashboard(repo, port=None) as second:
        assert first.port != second.port
        assert ask(first, "/")[0] == ask(second, "/")[0] == 200
