"""What each release stored still opens, and what was written against it still works."""

import json
import sqlite3
from contextlib import closing

import pytest
from release import APP, RELEASES, interface_of, restore
from support import lines_in

pytestmark = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)


def losses(then, now, path=""):
    """Fields may be added, and those that are put into words on each reading may be reworded."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [loss for key in then for loss in losses(then[key], now.get(key, ...), f"{path}.{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [loss for index, item in enumerate(then) for loss in losses(item, now[index], f"{path}[{index}]")]
    is_reworded = path.endswith((".reason", ".source")) and isinstance(now, str) and now
    return [] if is_reworded or now == pytest.approx(then) else [f"{path}: {then!r} is now {now!r}"]


def test_every_command_flag_key_and_tool_is_still_there(release, tmp_path):
    assert set(lines_in(release / "interface.txt")) - interface_of(restore(release, tmp_path)) == set()


def test_its_campaign_and_lessons_give_the_same_answers(release, tmp_path):
    repo = restore(release, tmp_path)
    for then in map(json.loads, lines_in(release / "answers.jsonl")):
        assert losses(then["answer"], repo.arbor(*then["command"].split()).answer, then["command"]) == []


def test_its_campaign_goes_on(release, tmp_path):
    repo = restore(release, tmp_path)
    before = repo.nodes()
    repo.write({"src/app.sh": APP.replace("cost=100", "cost=50")})  # as in the best version
    assert repo.attempt({"src/app.sh": APP.replace("cost=100", "cost=20")})["outcome"] == "kept"
    result = repo.arbor("run")
    assert (result["proven"], result["knobs"], result["gain"]) == (True, {"BATCH": 2}, pytest.approx(9))
    assert repo.nodes()[: len(before)] == before


def test_a_kept_patch_that_git_would_refuse_still_counts(release, tmp_path):
    repo = restore(release, tmp_path)
    with closing(sqlite3.connect(repo.database)) as database, database:
        miscount = "UPDATE nodes SET body = replace(body, '@@ -1,2 +1,2 @@', '@@ -1,7 +1,7 @@') WHERE outcome = 'kept'"
        database.execute(miscount)
    assert repo.arbor("verify")["gain"] == pytest.approx(3)
    repo.write({"src/app.sh": APP.replace("cost=100", "cost=50")})
    assert repo.attempt({"src/app.sh": APP.replace("cost=100", "cost=20")})["outcome"] == "kept"
    assert repo.arbor("run")["gain"] == pytest.approx(9)
    assert "cost=50" in repo.git("show", "arbor/best~1:src/app.sh")
