"""The limits of docs/security.md that the commands themselves apply. tests/unit has those of the parsers."""

import gzip
import json
import os

import pytest
from support import mcp_replies


@pytest.mark.parametrize(
    ("words", "name", "megabytes"),
    [(["run"], "arbor.toml", 1), (["try", "--patch", "big"], "big", 16), (["kb", "import", "big"], "big", 500)],
)
def test_a_file_past_its_limit_is_a_usage_error(simple, words, name, megabytes):
    repo = simple()
    (repo.path / name).touch()
    os.truncate(repo.path / name, megabytes * 1_000_000 + 1)
    result = repo.arbor(*words)
    assert result.status == 2 and f"{name} is larger than the limit of {megabytes}.0 MB" in result["error"]


def test_a_profile_is_unpacked_only_up_to_its_limit(simple):
    repo = simple()
    (repo.path / "bomb.gz").write_bytes(gzip.compress(b"a" * 10_000_000) * 1000)
    result = repo.arbor("profile", "bomb.gz")
    assert result.status == 2 and "over 1.0 GB" in result["error"]


def test_an_mcp_message_past_its_limit_is_refused_and_the_next_is_answered(simple):
    repo = simple()
    lines = [json.dumps({"id": 1, "method": "ping", "padding": "x" * size}) for size in (34_000_000, 1)]
    refusal, answer = mcp_replies(repo, *lines)
    assert "over 32 MB" in refusal["error"]["message"] and answer["result"] == {}
