"""`arbor load` against `vllm bench serve`, in turns on one real vLLM server: scripts/bench latency [ROUNDS]."""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ARBOR, ROOT, Json, free_port

VLLM = ROOT / ".tools/vllm/bin/vllm"
MODEL = ROOT / ".tools/vllm/model"
METRICS = ("output_throughput", "mean_ttft_ms", "mean_tpot_ms", "mean_e2el_ms")
STREAMS, REQUESTS, TOKENS = 8, 32, 32
ENVIRONMENT = os.environ | {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
}


def by_arbor(port: int) -> Json:
    """Empty while the server is not up."""
    options = f"--concurrency {STREAMS} --requests {REQUESTS} --input-tokens {TOKENS} --output-tokens {TOKENS} --json"
    load = subprocess.run([ARBOR, "load", f"127.0.0.1:{port}", *options.split()], capture_output=True)
    return dict(json.loads(load.stdout)) if load.returncode == 0 else {}


def by_vllm(port: int) -> Json:
    options = (
        f"--host 127.0.0.1 --port {port} --max-concurrency {STREAMS} --num-prompts {REQUESTS} --dataset-name random "
        f"--random-input-len {TOKENS} --random-output-len {TOKENS} --ignore-eos --temperature 0 --save-result "
        f"--percentile-metrics ttft,tpot,e2el --result-filename result.json --seed {int.from_bytes(os.urandom(3))}"
    )
    with tempfile.TemporaryDirectory() as folder:
        command = [str(VLLM), "bench", "serve", "--model", str(MODEL), *options.split()]
        subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, check=True)
        return dict(json.loads(Path(folder, "result.json").read_text()))


def report(rounds: list[tuple[Json, Json]]) -> None:
    print(f"{'':<20}{'Arbor':>10}{'vLLM':>10}  ratio, with its standard error")
    for name in METRICS:
        ours, theirs = (statistics.geometric_mean(one[side][name] for one in rounds) for side in (0, 1))
        error = statistics.stdev(math.log(a[name] / b[name]) for a, b in rounds) / math.sqrt(len(rounds))
        print(f"{name:<20}{ours:>10.1f}{theirs:>10.1f}  {ours / theirs:.3f} ± {error:.3f}")


def main() -> None:
    subprocess.run([ROOT / "scripts/setup-vllm"], check=True)
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --max-model-len 1024 --enforce-eager"
    command = [str(VLLM), "serve", str(MODEL), *options.split()]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=quiet, stderr=quiet) as server:
        try:
            while not by_arbor(port):  # which also warms it up
                if server.poll() is not None:
                    sys.exit(f"This failed: {' '.join(command)}")
                time.sleep(1)
            rounds = []
            for number in range(int(sys.argv[1]) if sys.argv[1:] else 10):
                seen = {client: client(port) for client in [by_arbor, by_vllm][:: 1 if number % 2 else -1]}
                rounds.append((seen[by_arbor], seen[by_vllm]))
            report(rounds)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
