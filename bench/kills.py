"""Kills a campaign at random moments, and checks what is left each time."""

import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness import Json, Repo, wait_until

FILES = {
    "arbor.toml": """
        [target]
        build = "make"
        check = "./app"
        bench = "setsid sleep 600 & ./app"
        edit = ["app.c"]
        [objective]
        metric = "score"
        goal = "max"
        [budget]
        runs = 1000000
        [knobs]
        SIZE = { values = [1, 2, 3, 4] }
        A = { range = [1, 1000] }
        B = { range = [1, 1000] }
        """,
    "Makefile": "app: app.c\n\tcc -DSIZE=$(SIZE) app.c -o app\n",
    "app.c": """
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
          const int a = atoi(getenv("A")), b = atoi(getenv("B"));
          if (b > 900) abort();
          printf("score: %d\\n", 100 * SIZE + a + b);
        }
        """,
}


def problems_after_a_kill(repo: Repo, finished: list[Json]) -> list[str]:
    """Updates `finished` to the nodes that now have a verdict."""
    problems = [] if wait_until(lambda: not repo.processes(), 30) else [f"processes were left: {repo.processes()}"]
    tree = repo.arbor("tree")
    nodes = [node for node in tree.answer.get("nodes", []) if node["outcome"]]
    if nodes[: len(finished)] != finished:
        problems.append(f"finished nodes were lost or changed: {tree.answer}")
    finished[:] = nodes
    if tree.status == 0 and repo.arbor("status")["state"] != "interrupted":
        problems.append("the state is not `interrupted`")
    return problems


def kill_at_random_moments(folder: Path, kills: int, seed: int) -> list[str]:
    """Returns what went wrong."""
    dice = random.Random(seed)
    repo = Repo(folder, FILES)
    finished: list[Json] = []
    problems: list[str] = []
    for _ in range(kills):
        process = repo.start("run")
        time.sleep(dice.uniform(0.05, 0.4) if dice.random() < 0.3 else dice.uniform(0.4, 1.5))
        (os.killpg if dice.random() < 0.5 else os.kill)(process.pid, signal.SIGKILL)
        if process.wait() != -signal.SIGKILL:
            problems.append(f"it ended by itself: {process.communicate()[0]}")
        problems += problems_after_a_kill(repo, finished)

    repo.configure("runs = 1000000", f"runs = {repo.arbor('status').answer.get('runs', 0) + 250}")
    result = repo.arbor("run")
    nodes = repo.nodes()
    with closing(sqlite3.connect(repo.database)) as database:
        is_whole = database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    if not (result.answer.get("proven") and is_whole and nodes[: len(finished)] == finished):
        problems.append(f"the last resume did not end well: {result.answer}")
    if not all(node["outcome"] for node in nodes):
        problems.append("a node was left without a verdict")
    print(f"{kills} kills, with {len(finished)} nodes finished by the last: {len(problems)} problems")
    return problems


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = kill_at_random_moments(Path(scratch), kills=50, seed=random.randrange(2**32))
    sys.exit("\n".join(found) or 0)
