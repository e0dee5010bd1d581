"""Usage: load.py PLAN SERVER. Starts an OpenAI-compatible server, replays the plan's requests, and stops it."""

from __future__ import annotations

import contextlib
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
from typing import Any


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


def complete(port: int, body: dict[str, Any], due: float) -> tuple[float, float, int]:
    """The seconds to the first and to the last token, and how many came."""
    time.sleep(max(due - time.monotonic(), 0))
    sent = time.monotonic()
    moments, texts, counted = [], 0, None
    for line in request(port, "/v1/completions", body):
        if line.startswith(b"data:") and line[5:].strip() not in (b"[DONE]", b""):
            chunk = json.loads(line[5:])
            counted = (chunk.get("usage") or {}).get("completion_tokens", counted)
            if chunk.get("choices"):
                moments.append(time.monotonic() - sent)
                texts += bool(chunk["choices"][0].get("text"))
    tokens = min(texts if counted is None else counted, body["max_tokens"])
    if not moments or tokens < body["max_tokens"]:
        sys.exit(f"An answer ended after {tokens} of its {body['max_tokens']} tokens.")
    return moments[0], moments[-1], tokens


def run(port: int, entries: list[dict[str, Any]], concurrency: int) -> dict[str, float]:
    model = entries[0]["body"]["model"] or served_model(port)
    start = time.monotonic()
    with ThreadPoolExecutor(concurrency) as pool:
        answers = list(pool.map(lambda e: complete(port, {**e["body"], "model": model}, start + e["due"]), entries))
    duration = time.monotonic() - start
    metrics = {
        "duration": duration,
        "request_throughput": len(answers) / duration,
        "output_throughput": sum(tokens for _, _, tokens in answers) / duration,
    }
    for name, seconds in {
        "ttft": [first for first, _, _ in answers],
        "tpot": [(last - first) / max(tokens - 1, 1) for first, last, tokens in answers],
        "e2el": [last for _, last, _ in answers],
    }.items():
        metrics[f"mean_{name}_ms"] = 1000 * statistics.mean(seconds)
        metrics[f"median_{name}_ms"] = 1000 * statistics.median(seconds)
    return metrics


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        plan = json.load(file)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    os.environ["ARBOR_PORT"] = str(port)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    server = subprocess.Popen(sys.argv[2:], stdout=sys.stderr, start_new_session=True)
    try:
        await_ready(server, port, plan)
        run(port, plan["warm_up"], plan["concurrency"])
        for name, value in run(port, plan["requests"], plan["concurrency"]).items():
            print(f"{name}: {value:.6g}")
    finally:
        if plan["stop"]:
            subprocess.run(["sh", "-c", plan["stop"]], stdout=sys.stderr, check=False)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
