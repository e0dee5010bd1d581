"""Usage: replay_load.py PLAN SERVER. Starts a server, replays the plan's requests, and stops it."""

from __future__ import annotations

import contextlib
import ctypes
import http.client
import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

PR_SET_CHILD_SUBREAPER = 36


def request(port: int, path: str, body: dict[str, Any] | None = None) -> http.client.HTTPResponse:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
    text = None if body is None else json.dumps(body)
    connection.request("GET" if body is None else "POST", path, text, {"Content-Type": "application/json"})
    return connection.getresponse()


def await_ready(server: subprocess.Popen[bytes], port: int, plan: dict[str, Any]) -> None:
    until = time.monotonic() + plan["seconds"]
    while time.monotonic() < until and server.poll() in (None, 0):
        with contextlib.suppress(OSError, http.client.HTTPException):
            if request(port, plan["health"]).status // 100 == 2:
                return
        time.sleep(0.1)
    sys.exit("The server did not get ready. Run serve.sh to see why.")


def served_model(port: int) -> str:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return str(json.load(request(port, "/v1/models"))["data"][0]["id"])
    return "default"


def complete(port: int, body: dict[str, Any], due: float) -> tuple[list[float], int]:
    """The seconds to each chunk, and how many tokens came."""
    time.sleep(max(due - time.monotonic(), 0))
    sent = time.monotonic()
    moments, texts, counted = [], 0, None
    reply = request(port, "/v1/completions", body)
    if reply.status in (400, 422) and "ignore_eos" in body:
        return complete(port, {key: body[key] for key in body.keys() - {"ignore_eos", "repetition_penalty"}}, due)
    for line in reply:
        if line.startswith(b"data:") and line[5:].strip() not in (b"[DONE]", b""):
            chunk = json.loads(line[5:])
            counted = (chunk.get("usage") or {}).get("completion_tokens", counted)
            if chunk.get("choices"):
                moments.append(time.monotonic() - sent)
                texts += bool(chunk["choices"][0].get("text"))
    tokens = min(texts if counted is None else counted, body["max_tokens"])
    if not moments or (tokens < body["max_tokens"] and "ignore_eos" in body):
        sys.exit(f"An answer ended after {tokens} of its {body['max_tokens']} tokens.")
    return moments, tokens


def run(port: int, entries: list[dict[str, Any]], concurrency: int, gpus: float = 1) -> dict[str, float]:
    model = entries[0]["body"]["model"] or served_model(port)
    start = time.monotonic()
    with ThreadPoolExecutor(concurrency) as pool:
        answers = list(pool.map(lambda e: complete(port, {**e["body"], "model": model}, start + e["due"]), entries))
    duration = time.monotonic() - start
    metrics = {"duration": duration}
    for name, count in ("request", len(answers)), ("output", sum(tokens for _, tokens in answers)):
        metrics[f"{name}_throughput"] = count / duration
        metrics[f"{name}_throughput_per_gpu"] = count / duration / max(gpus, 1)
    for name, seconds in {
        "ttft": [moments[0] for moments, _ in answers],
        "tpot": [(moments[-1] - moments[0]) / max(tokens - 1, 1) for moments, tokens in answers],
        "itl": [moments[i] - moments[i - 1] for moments, _ in answers for i in range(1, len(moments))] or [0],
        "e2el": [moments[-1] for moments, _ in answers],
    }.items():
        percentiles = statistics.quantiles(seconds * (2 if len(seconds) == 1 else 1), n=100, method="inclusive")
        for kind, value in ("mean", statistics.mean(seconds)), ("median", percentiles[49]), ("p99", percentiles[98]):
            metrics[f"{kind}_{name}_ms"] = 1000 * value
    return metrics


def end_descendants() -> None:
    """As each dies, its own children become this process's."""
    while children := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        for child in map(int, children):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        plan = json.load(file)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    os.environ["ARBOR_PORT"] = str(port)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    server = subprocess.Popen(sys.argv[2:], stdout=sys.stderr, start_new_session=True)
    try:
        await_ready(server, port, plan)
        run(port, plan["warm_up"], plan["concurrency"])
        for name, value in run(port, plan["requests"], plan["concurrency"], plan["gpus"]).items():
            print(f"{name}: {value:.6g}")
    finally:
        if plan["stop"]:
            subprocess.run(["sh", "-c", plan["stop"]], stdout=sys.stderr, check=False)
        end_descendants()


if __name__ == "__main__":
    main()
