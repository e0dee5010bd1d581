"""A model's provider: its keys and prices, its refusals and its outages."""

import json
import signal

import pytest
from provider import HALVE, KEY, Reply, edit_and_submit

from harness import wait_until


def test_a_name_and_the_vendors_key_are_enough_and_a_resume_remembers_them(modelled):
    repo, provider = modelled(write=lambda _: HALVE)
    config = repo.path / "arbor.toml"
    config.write_text(config.read_text().split("[model]")[0])
    missing = repo.arbor("run", "--model", "claude-sonnet-4-5")
    assert missing.status == 2 and "ANTHROPIC_API_KEY" in missing["error"]
    repo.environment.update(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=provider.url.removesuffix("/v1"))
    result = repo.arbor("run", "--model", "claude-sonnet-4-5")
    assert result["gain"] == 1.0
    assert result["cost_usd"] == pytest.approx(len(provider.requests) * (600 * 3 + 400 * 0.3 + 50 * 15) / 1e6)
    asked = len(provider.requests)
    repo.arbor("run")
    assert len(provider.requests) == asked + 1
    repo.arbor("run", "--model", "none")
    assert len(provider.requests) == asked + 1


@pytest.mark.parametrize("key", [None, "sk-wrong-0123456789"])
def test_a_missing_or_refused_key_stops_before_the_baseline_and_names_its_variable(modelled, key):
    repo, _ = modelled()
    repo.environment["MY_KEY"] = key or ""
    result = repo.arbor("run")
    assert result.status == 2 and "MY_KEY" in result["error"]
    assert not (repo.path / ".arbor/campaigns").exists()


def test_an_account_without_credit_is_not_retried(modelled):
    repo, provider = modelled(plan=lambda _: Reply(status=429, error={"code": "insufficient_quota", "message": "Pay."}))
    result = repo.arbor("run")
    assert (result.status, len(provider.requests)) == (2, 1) and "MY_KEY" in result["error"]


def test_no_key_reaches_commands_prompts_records_or_output(modelled):
    turns = [
        Reply([("run", {"command": "env; cat notes.txt"}), ("read", {"path": "notes.txt"})], text=f"Is it {KEY}?"),
        edit_and_submit("cost=100", "cost=50", summary=f"It is {KEY}."),
    ]
    repo, provider = modelled(
        rest="[sandbox]\nenv = ['MY_*']\nwritable = ['@OUTSIDE@']",
        files={"notes.txt": KEY, "check.sh": "env >>@OUTSIDE@/env\n"},
        write=lambda request: turns[request.turn - 1],
    )
    result = repo.arbor("run")
    assert result["gain"] == 1.0
    assert "[secret]" in provider.asked("write")[1].last
    said = [
        result.progress,
        repo.git("log", "arbor/best"),
        repo.plain("tasks", "2").stdout,
        *(r.text for r in provider.requests),
    ]
    stored = [*repo.path.glob(".arbor/campaigns/best/tree.db*"), *repo.home.glob("arbor/*"), repo.outside / "env"]
    assert KEY not in "".join(said)
    assert len(stored) >= 3 and not [path for path in stored if KEY.encode() in path.read_bytes()]


def test_an_unknown_price_is_unknown_and_cannot_have_a_budget(modelled):
    repo, _ = modelled(rest="[budget]\ncost = 1", write=lambda _: HALVE)
    refused = repo.arbor("run")
    assert refused.status == 2 and "price" in refused["error"]
    repo.configure("cost = 1", "")
    assert repo.arbor("run")["cost_usd"] is None
    assert repo.nodes()[1]["cost_usd"] is None
    assert "unknown cost" in repo.plain("status").stdout


def test_a_provider_that_is_down_uses_no_candidate_and_the_work_goes_on_later(modelled):
    is_down = True

    def write(_):
        return Reply(status=429, headers={"retry-after-ms": "1"}) if is_down else HALVE

    repo, provider = modelled("retries = 3", "[budget]\ncandidates = 1", write=write)
    result = repo.arbor("run")
    assert result.status == 3 and "429" in result["error"] and "Retry 3 of 3" in result.progress
    assert (len(provider.asked("write")), len(repo.nodes())) == (4, 1)
    is_down = False
    assert repo.arbor("run")["gain"] == 1.0


def test_a_provider_that_never_answers_is_given_up_on(modelled):
    def silent(_):
        provider.closing.wait()

    repo, provider = modelled("retries = 1\ntimeout = 0.2", plan=silent, write=silent)
    result = repo.arbor("run")
    assert result.status == 3 and "nothing came" in result["error"]


def test_an_interrupt_does_not_wait_for_the_model(modelled):
    repo, provider = modelled(plan=lambda _: provider.closing.wait() and None)
    process = repo.start("run")
    assert wait_until(lambda: provider.requests)
    process.send_signal(signal.SIGINT)
    assert json.loads(process.communicate()[0])["state"] == "interrupted"
    assert process.returncode == 130


def test_a_provider_that_rejects_every_request_fails_the_run(modelled):
    def never(_request):
        return Reply(status=400, error={"message": "Your organisation may not stream."})

    result = modelled(plan=never, write=never)[0].arbor("run")
    assert result.status == 3 and "may not stream" in result["error"]


def test_a_rejected_parameter_is_renamed_once_and_for_all(modelled):
    def picky(request):
        if "max_tokens" in request.body:
            return Reply(status=400, error={"message": "Use 'max_completion_tokens' instead.", "param": "max_tokens"})

    repo, provider = modelled(plan=picky, write=lambda request: picky(request) or HALVE)
    assert repo.arbor("run")["gain"] == 1.0
    assert ["max_tokens" in request.body for request in provider.requests] == [True] + [False] * (
        len(provider.requests) - 1
    )
