"""Outside coding agents as specialists. The agents here are shell scripts."""

import json

import pytest
from provider import propose
from support import lines_in

HALVE = "sed -i s/cost=100/cost=50/ src/app.sh"


@pytest.fixture
def with_agent(simple):
    def make(script, rest="", target="", files=None, command=None):
        sandbox = "[sandbox]\nwritable = ['@OUTSIDE@']"
        repo = simple(target, f"{sandbox}\n{rest}\n[agent]\ncommand = '{command or 'sh @OUTSIDE@/agent'}'", files)
        (repo.outside / "agent").write_text("#!/bin/sh\n" + repo.expand(script))
        return repo

    return make


def test_an_agent_gets_its_brief_and_its_edit_goes_through_the_gate(with_agent):
    repo = with_agent(
        f"cat >@OUTSIDE@/brief; git status --short >>@OUTSIDE@/status; {HALVE}\n"
        "cp /bin/true src/scratch; touch src/app.sh.orig\n"
        "git -c user.name=A -c user.email=a@localhost commit -qam Halve; echo 'It is 900% faster.'; exit 1",
        "[search]\nspecialists = 1",
    )
    result = repo.arbor("run")
    assert (result.status, result["gain"], result["nodes"], result["cost_usd"]) == (0, 1.0, 2, None)
    assert repo.git("diff", "--name-only", "main", "arbor/best") == "src/app.sh\n"
    brief = (repo.outside / "brief").read_text()
    assert "./bench.sh" in brief and "src/**" in brief and "#1 kept" in brief
    assert lines_in(repo.outside / "status") == [] and repo.git("status", "--short") == ""


def test_only_the_agent_has_the_network_and_its_credentials(with_agent):
    look = 'echo "$AGENT_TOKEN $(cat ~/.codex/auth.json ~/.ssh/id) $(readlink /proc/self/ns/net)"'
    repo = with_agent(
        f"command -v codex >/dev/null; {look} >@OUTSIDE@/agent-saw; echo $AGENT_TOKEN; touch ~/new; {HALVE}",
        files={"check.sh": f"{look} >>@OUTSIDE@/check-saw\n"},
    )
    repo.environment["AGENT_TOKEN"] = "token-0123456789"
    for name, text in {".codex/auth.json": "login", ".ssh/id": "private"}.items():
        (repo.home / name).parent.mkdir()
        (repo.home / name).write_text(text)
    assert repo.arbor("run")["gain"] == 1.0
    token, login, network = (repo.outside / "agent-saw").read_text().split()
    assert (token, login) == ("token-0123456789", "login")
    seen = (repo.outside / "check-saw").read_text().split()
    assert seen and all(word.startswith("net:") and word != network for word in seen)
    assert not (repo.home / "new").exists() and token not in repo.plain("tasks", "1").stdout


@pytest.mark.parametrize(
    ("script", "reasons"),
    [
        ("echo 'echo cost: 1' >bench.sh", ["frozen_file"]),
        ("echo 'cost=1 answer=x' >src/app.sh", ["check_failed"]),
        ('echo "cost=1 # $AGENT_TOKEN" >>src/app.sh', []),
        ("true", []),
    ],
)
def test_a_useless_agent_gets_nothing_kept_and_is_given_up_on(with_agent, script, reasons):
    repo = with_agent(f"echo >>@OUTSIDE@/calls; {script}")
    repo.environment["AGENT_TOKEN"] = "token-0123456789"
    result = repo.arbor("run")
    assert (result.status, result["best"]) == (0, 0)
    assert [node["reason_code"] for node in repo.nodes()[1:]] == reasons
    assert len(lines_in(repo.outside / "calls")) <= 12


def test_a_failed_patch_comes_back_with_its_log(with_agent):
    repo = with_agent(
        f"if grep -q 'no-such-tool.*not found'; then {HALVE}; else echo 'no-such-tool || exit 9' >>src/app.sh; fi",
        "[search]\nspecialists = 1\n[budget]\ncandidates = 2",
    )
    assert repo.arbor("run")["gain"] == 1.0
    assert repo.arbor("show", "2")["sources"] == [1]


def test_agents_work_at_once_and_stand_still_while_the_gate_measures(with_agent):
    script = f"""
        if mkdir @OUTSIDE@/first; then while :; do echo agent >>@OUTSIDE@/log; sleep 0.002; done; fi
        until [ -s @OUTSIDE@/log ]; do sleep 0.01; done; {HALVE}"""
    bench = """
        . src/app.sh
        [ $cost = 100 ] || { echo start >>@OUTSIDE@/log; sleep 0.02; echo end >>@OUTSIDE@/log; }
        echo cost: $cost"""
    repo = with_agent(script, files={"bench.sh": bench})
    repo.configure("goal = 'min'", "goal = 'min'\ntarget = '50%'")
    assert repo.arbor("run")["stop_code"] == "target"
    log = " ".join(lines_in(repo.outside / "log"))
    assert log.startswith("agent") and log.count("start end") == log.count("start") >= 12
    assert repo.processes() == []


def test_an_agent_that_hangs_is_stopped_and_its_edit_is_still_judged(with_agent):
    repo = with_agent(f"{HALVE}; sleep 1000", "[budget]\ncandidates = 1", "timeout = { agent = 2 }")
    assert repo.arbor("run")["gain"] == 1.0


def test_an_agent_works_without_a_sandbox(with_agent):
    repo = with_agent(HALVE)
    repo.configure("[sandbox]", "[sandbox]\nenabled = false")
    assert repo.arbor("run")["gain"] == 1.0
    assert repo.git("status", "--short") == " M arbor.toml\n"


def test_an_agent_that_is_not_installed_is_a_mistake_in_the_configuration(with_agent):
    result = with_agent("", command="no-such-agent --yes").arbor("run")
    assert result.status == 2 and "no-such-agent" in result["error"]


def test_a_preset_gets_its_arguments_and_variables_and_its_cost_is_held_to_the_budget(with_agent):
    answer = json.dumps({"type": "result", "total_cost_usd": 0.4, "result": "Halved.", "usage": {"output_tokens": 7}})
    repo = with_agent(
        f"echo \"$* $ANTHROPIC_API_KEY.$OTHER\" >>@OUTSIDE@/calls; touch ~/.claude/state; {HALVE}; echo '{answer}'",
        "[budget]\ncost = 1",
        command="@OUTSIDE@/claude",
    )
    (repo.outside / "agent").rename(repo.outside / "claude").chmod(0o755)
    repo.environment.update(ANTHROPIC_API_KEY="scripted", OTHER="other")
    result = repo.arbor("run")
    assert (result["stop_code"], result["gain"], result["cost_usd"]) == ("cost", 1.0, pytest.approx(0.8))
    assert repo.arbor("run")["cost_usd"] == pytest.approx(0.8)
    calls = lines_in(repo.outside / "calls")
    assert calls[0].startswith("-p --output-format json") and calls[1].endswith("--max-budget-usd 0.6000 scripted.")
    assert not (repo.home / ".claude/state").exists() and repo.arbor("show", "1")["summary"] == "Halved."


@pytest.fixture
def with_claude(with_agent):
    def make(script, arguments=""):
        repo = with_agent(
            script, "[search]\nspecialists = 1\n[budget]\ncandidates = 1", command=f"@OUTSIDE@/claude {arguments}"
        )
        (repo.outside / "agent").rename(repo.outside / "claude").chmod(0o755)
        return repo

    return make


def test_a_preset_keeps_its_arguments_beside_the_users(with_claude):
    repo = with_claude(f'echo "$*" >@OUTSIDE@/calls; {HALVE}', "--model opus --permission-mode plan")
    repo.arbor("run")
    [call] = lines_in(repo.outside / "calls")
    assert call.startswith("--model opus --permission-mode plan -p --output-format json --allowedTools")


@pytest.mark.usefixtures("sandbox")
def test_a_preset_renews_its_login_and_nothing_else_and_bills_no_key_beside_it(with_claude):
    seen = 'echo "[$ANTHROPIC_API_KEY] $AWS_PROFILE" $(cat settings.json ~/.aws/credentials projects/old)'
    repo = with_claude(
        f"{HALVE}; cd $CLAUDE_CONFIG_DIR; {seen} >@OUTSIDE@/saw; echo new | tee settings.json >.credentials.json"
    )
    files = {
        "moved/settings.json": "mine",
        "moved/.credentials.json": "old",
        "moved/projects/old": "chat",
        ".aws/credentials": "aws",
    }
    for name, text in files.items():
        (repo.home / name).parent.mkdir(exist_ok=True)
        (repo.home / name).write_text(text + "\n")
    repo.environment.update(CLAUDE_CONFIG_DIR=str(repo.home / "moved"), ANTHROPIC_API_KEY="scripted")
    repo.environment.update(CLAUDE_CODE_USE_BEDROCK="1", AWS_PROFILE="work")
    assert repo.arbor("run")["gain"] == 1
    assert lines_in(repo.outside / "saw") == ["[] work mine aws"]
    assert [lines_in(repo.home / "moved" / name) for name in ("settings.json", ".credentials.json")] == [
        ["mine"],
        ["new"],
    ]
    assert not list(repo.path.glob(".arbor/**/.credentials.json"))


def test_an_agent_over_its_limit_fails_the_run_and_doctor_finds_it(with_claude):
    answer = {"type": "result", "total_cost_usd": 0, "is_error": True, "result": "You have hit your session limit"}
    repo = with_claude(f"echo '{json.dumps(answer)}'")
    result = repo.arbor("run")
    assert result.status == 3 and "session limit" in result["error"]
    examined = repo.arbor("doctor")
    assert examined.status != 0 and "session limit" in str(examined.answer)


def test_a_model_plans_and_reviews_for_an_agent(modelled):
    repo, provider = modelled(
        rest=f"[agent]\ncommand = \"grep -q 'Zebra plan' && {HALVE}\"",
        plan=lambda request: propose("Zebra plan") if "Nothing has been" in request.brief else None,
    )
    assert repo.arbor("run")["gain"] == 1.0
    assert [request.duty for request in provider.requests] == ["plan", "review", *["test"] * 3, "plan"]


def test_a_quick_agent_leaves_the_knobs_their_turns(with_agent):
    bench = '. src/app.sh\necho "cost: $((cost / N))"\n'
    rest = "[knobs]\nN = { values = [1, 2] }\n[budget]\ncandidates = 14"
    repo = with_agent("echo x$ARBOR_SEED=1 >>src/app.sh", rest, files={"bench.sh": bench})
    assert repo.arbor("run")["knobs"] == {"N": 2}


def test_what_an_agent_leaves_behind_does_not_end_the_campaign(with_agent):
    script = f"""
        if mkdir @OUTSIDE@/first; then rm src/app.sh; mkfifo src/app.sh; exit; fi
        {HALVE}; yes | head -c 3000000 >src/large.txt; head -c 9 /dev/zero >src/data"""
    repo = with_agent(script, "[search]\nspecialists = 1\n[budget]\ncandidates = 1")
    assert repo.arbor("run")["gain"] == 1.0
    assert repo.git("diff", "--name-only", "main", "arbor/best") == "src/app.sh\n"
