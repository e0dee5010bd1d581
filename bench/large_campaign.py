"""A campaign of any size, made in seconds: a few real nodes, copied in its database with other numbers."""

import contextlib
import json
import math
import random
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from harness import Json, Repo

# wide: a knob search, with hundreds of candidates on each keep. bushy: a tree search, with a task, a bill and a
# transcript for each node. deep: the same, but each node is the child of the one before.
SHAPES = ("wide", "bushy", "deep")
KEEPS = 30
PAIRS = 12
CONFIG = """
    [target]
    bench = ". ./app.sh"
    check = "true"
    edit = ["app.sh"]
    [objective]
    metric = "cost"
    goal = "min"
    [budget]
    time = "24h"
    """
IDEAS = ("Unroll", "Vectorise", "Tile", "Prefetch in", "Fuse", "Hoist the bounds check out of")
PLACES = ("the inner loop", "decode_block", "the hash table's probe", "resample_row", "the tokenizer")
REASONS = {"no_gain": 50, "worse": 25, "inconclusive": 8, "wrong_output": 7, "build_failed": 10}


def program(cost: int, lines: int = 0) -> dict[str, str]:
    notes = "".join(f"# line {line} of a change that is as long as a usual one\n" for line in range(lines))
    return {"app.sh": f"{notes}echo cost: $(({cost} + ARBOR_SEED % 7))\n"}


def effect_of(advantage: float) -> Json:
    value, low, high = (math.expm1(advantage + shift) for shift in (0, -0.01, 0.01))
    return {"value": value, "low": low, "high": high, "advantage": advantage, "pairs": PAIRS, "method": "plain"}


def nodes_like(model: Json, count: int, shape: str) -> Iterator[Json]:
    draw = random.Random(1)
    keeps = set(draw.sample(range(2, count), min(KEEPS, count // 10)))
    best, cost = 1, model["verdict"]["metrics"]["cost"]
    for number in range(2, count):
        reason = "better" if number in keeps else draw.choices(list(REASONS), list(REASONS.values()))[0]
        advantage = {"better": draw.uniform(0.02, 0.06), "worse": -0.02 - draw.expovariate(12)}.get(
            reason, draw.gauss(0, 0.006)
        )
        parent = {"wide": best, "deep": number - 1}.get(shape) or draw.choice([best, *range(number)[-300:]])
        is_measured = reason not in ("wrong_output", "build_failed")
        verdict = {"reason": reason, "effect": None, "log": "app.c:12: error: expected ';'\n" * 8}
        if is_measured:
            verdict = model["verdict"] | {"reason": reason, "detail": "", "effect": effect_of(advantage)}
            verdict["roofline"] = {"bound": "memory", "share": 0.43, "source": "measured peaks", "details": []}
            verdict["incumbent_metrics"] = verdict["incumbent_metrics"] | {"cost": cost}
            verdict["metrics"] = verdict["metrics"] | {"cost": cost / math.exp(advantage)}
        title = f"{draw.choice(IDEAS)} {draw.choice(PLACES)}"
        expansion = {
            "number": number,
            "move": "mutation",
            "parent": parent,
            "memory": "inherit",
            "trajectory": [parent],
        }
        origin = {} if shape == "wide" else {"task": number, "lineage": expansion}
        yield model | {
            "id": number,
            "parent": parent,
            "rival": None if parent == best else best,
            "action": model["action"] | {"title": title} | origin,
            "score": {"gain": 0.05, "cost": 8, "yield": 1, "accuracy_risk": 0.1, "crash_risk": 0.1, "total": 0.81},
            "verdict": verdict,
            "runs": 2 * PAIRS * is_measured,
            "ended_at": 8.0 * number,
        }
        if reason == "better":
            best, cost = number, cost / math.exp(advantage)


def add_task(database: sqlite3.Connection, node: Json) -> None:
    number = node["id"]
    task = {"id": number, "stage": "closed", "mandate": {"title": node["action"]["title"]}, "node": number}
    usage = {"input": 3000, "cached": 1000, "cache_write": 0, "output": 700}
    bill = {"usage": usage, "requests": 1, "unpriced": 0, "known_dollars": 0.012, "feared_dollars": 0.0}
    database.execute("INSERT INTO tasks VALUES (?, 'write', 'closed', ?, ?)", (number, number, json.dumps(task)))
    database.execute("INSERT INTO bills VALUES (?, 'specialist', ?)", (number, json.dumps(bill, separators=(",", ":"))))
    for position, speaker in enumerate(("system", "user", "model")):
        message = {"speaker": speaker, "text": "A line of a prompt, or of a reply to it.\n" * 70}
        database.execute("INSERT INTO messages VALUES (?, ?, ?)", (number, position, json.dumps(message)))


def large_campaign(folder: Path, count: int, shape: str) -> Repo:
    repo = Repo(folder, {"arbor.toml": CONFIG, **program(2000)})
    if repo.attempt(program(1800, lines=20)).status != 0:
        raise RuntimeError("the node to copy was not kept")
    with contextlib.closing(sqlite3.connect(repo.database)) as database, database:
        model = json.loads(database.execute("SELECT body FROM nodes WHERE id = 1").fetchone()[0])
        pairs = [body for (body,) in database.execute("SELECT body FROM pairs WHERE node = 1")]
        runs = 0
        for node in nodes_like(model, count, shape):
            outcome = {"better": "kept", "build_failed": "crashed"}.get(node["verdict"]["reason"], "reverted")
            body = json.dumps(node, separators=(",", ":"))
            database.execute("INSERT INTO nodes VALUES (?, ?, ?)", (node["id"], outcome, body))
            rows = [(node["id"], pairs[pair % len(pairs)]) for pair in range(node["runs"] // 2)]
            database.executemany("INSERT INTO pairs (node, purpose, body) VALUES (?, 'gate', ?)", rows)
            runs += node["runs"]
            if node["action"]["task"]:
                add_task(database, node)
        database.execute(
            "REPLACE INTO campaign VALUES ('spent', ?)", (json.dumps({"runs": runs, "seconds": 8 * count}),)
        )
    return repo
