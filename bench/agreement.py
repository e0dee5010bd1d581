"""Arbor's load generator against guidellm, in turns on one server, which has a core of its own."""

import json
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import ARBOR, ROOT, free_port, wait_until

TOOLS = ROOT / ".tools"
GUIDELLM = TOOLS / "guidellm/bin/guidellm"
WORDS = (ROOT / "prompts/serving/words.txt").read_text().split()
STREAMS, REQUESTS, INPUT, OUTPUT = 4, 12, 32, 48
MARK = 4  # the words that Arbor puts in front of a dataset's prompt
NAMES = {
    "output_throughput": ("output_tokens_per_second", 1),
    "request_throughput": ("requests_per_second", 1),
    "mean_ttft_ms": ("time_to_first_token_ms", 1),
    "mean_tpot_ms": ("inter_token_latency_ms", 1),  # guidellm's own TPOT includes the first token
    "mean_e2el_ms": ("request_latency", 1000),
}


def install() -> None:
    for script in "setup-llama", "setup-torch":
        subprocess.run([ROOT / "scripts" / script], check=True)
    if not GUIDELLM.exists():
        subprocess.run(
            [TOOLS / "torch/bin/python", "-m", "venv", "--system-site-packages", TOOLS / "guidellm"], check=True
        )
        subprocess.run([TOOLS / "guidellm/bin/pip", "install", "--quiet", "guidellm==0.8.1"], check=True)


def write_prompts(path: Path, has_mark: bool) -> None:
    with path.open("w") as file:
        for _ in range(REQUESTS):
            mark = " ".join(random.sample(WORDS, MARK)) + "\n" if has_mark else ""
            prompt = mark + " ".join(random.sample(WORDS, INPUT))
            print(json.dumps({"prompt": prompt, "output_tokens_count": OUTPUT}), file=file)


def by_arbor(url: str, folder: Path) -> dict[str, float]:
    write_prompts(folder / "prompts.jsonl", False)
    options = f"--concurrency {STREAMS} --requests {REQUESTS} --output-tokens {OUTPUT} --dataset prompts.jsonl --json"
    return dict(json.loads(subprocess.check_output([ARBOR, "load", url, *options.split()], cwd=folder)))


def by_guidellm(url: str, folder: Path) -> dict[str, float]:
    write_prompts(folder / "prompts.json", True)
    options = {
        "backend": {"kind": "openai_http", "target": url, "request_format": "/v1/completions", "http2": False},
        "profile": {"kind": "concurrent", "streams": STREAMS},
        "constraint": {"kind": "max_requests", "count": REQUESTS},
        "data": {"kind": "json_file", "path": "prompts.json"},
        "tokenizer": {"kind": "huggingface_auto", "model": str(TOOLS / "torch/model")},
        "output": {"kind": "json", "path": "report.json"},
    }
    words = [word for name, value in options.items() for word in (f"--{name}", json.dumps(value))]
    environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_DATASETS_CACHE": str(folder), "NO_PROXY": "*"}
    done = subprocess.run([GUIDELLM, "run", *words], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    metrics = json.loads((folder / "report.json").read_text())["benchmarks"][0]["metrics"]
    if metrics["output_token_count"]["successful"]["total_sum"] != REQUESTS * OUTPUT:
        sys.exit("guidellm did not get every token")
    return {name: scale * metrics[theirs]["successful"]["mean"] for name, (theirs, scale) in NAMES.items()}


def compare(url: str, folder: Path, rounds: int) -> None:
    ratios = defaultdict(list)
    for number in range(rounds):
        results = {tool: tool(url, folder) for tool in [by_arbor, by_guidellm][:: 1 if number % 2 else -1]}
        for name in NAMES:
            ratios[name].append(math.log(results[by_arbor][name] / results[by_guidellm][name]))
    for name, logs in ratios.items():
        error = statistics.stdev(logs) / math.sqrt(rounds)
        print(
            f"{name:<20} Arbor's is {math.expm1(statistics.mean(logs)):+.1%} off, with a standard error of {error:.1%}"
        )


def compare_on(command: list[str], core: int, folder: Path, rounds: int) -> None:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = ["taskset", "-c", str(core), *command, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as server:
        try:
            warm_up = [ARBOR, "load", url, "--requests", "4", "--input-tokens", "8", "--output-tokens", "4"]
            wait_until(lambda: subprocess.run(warm_up, capture_output=True).returncode == 0, 40)
            compare(url, folder, rounds)
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def main(servers: list[str]) -> None:
    install()
    own, other = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, {own})
    with tempfile.TemporaryDirectory() as scratch:
        if "mock" in servers:
            print("guidellm's mock server, whose pace does not depend on the machine's:", flush=True)
            flags = f"mock-server --host 127.0.0.1 --ttft-ms 300 --itl-ms 20 --output-tokens {OUTPUT}"
            compare_on([str(GUIDELLM), *flags.split()], other, Path(scratch), 3)
        if "llama" in servers:
            print("llama-server:", flush=True)
            model = f"{scratch}/q8.gguf"
            quantise = [f"{TOOLS}/llama/bin/llama-quantize", f"{TOOLS}/llama/smollm2-f16.gguf", model, "Q8_0"]
            subprocess.run(quantise, check=True, capture_output=True)
            flags = f"-m {model} -t 1 -np {STREAMS} --temp 0 --no-cache-prompt -cram 0 --log-disable"
            compare_on([f"{TOOLS}/llama/bin/llama-server", *flags.split()], other, Path(scratch), 10)


if __name__ == "__main__":
    main(sys.argv[1:] or ["mock", "llama"])
