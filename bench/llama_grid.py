"""examples/llama-server as a landscape: every setting of five knobs, timed on the real server in shuffled rounds.

A tuner's campaign on the server itself takes 20 minutes, and its result could only be scored by more noisy runs. So the
timings are recorded in llama-grid.json. Remove that file to have them made again, on a quiet machine.
"""

import itertools
import json
import math
import random
import statistics
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from landscapes import Knob, Landscape, Part, Value

from harness import ARBOR, ROOT, free_port, wait_until

RECORD = ROOT / "bench/llama-grid.json"
LLAMA = ROOT / ".tools/llama"
ROUNDS = 2
KNOBS = (  # with llama.cpp's own defaults
    Knob("WEIGHTS", ("f16", "q8_0"), "f16"),
    Knob("SLOTS", (1, 2, 4, 8), 4),
    Knob("KV_UNIFIED", ("on", "off"), "on"),
    Knob("FLASH_ATTENTION", ("auto", "off"), "auto"),
    Knob("V_CACHE", ("f16", "q8_0"), "f16"),
)
SETTINGS = list(itertools.product(*(knob.values for knob in KNOBS)))
LOAD = "--concurrency 8 --requests 8 --input-tokens 32 --output-tokens 24"  # the example's
WARM_UP = "--concurrency 1 --requests 1 --input-tokens 4 --output-tokens 2"


def name_of(setting: tuple[Value, ...]) -> str:
    return " ".join(map(str, setting))


def is_up(url: str) -> bool:
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + "/health", timeout=5).close()
    except OSError:
        return False
    return True


def throughput_of(setting: tuple[Value, ...], models: dict[Value, Path], seed: int) -> float | None:
    """Of a fresh server; None if it dies."""
    weights, slots, unified, attention, cache = setting
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    flags = f"--port {port} -np {slots} {'-kvu' if unified == 'on' else '-no-kvu'} -fa {attention} -ctv {cache}"
    command = [str(LLAMA / "bin/llama-server"), "-m", str(models[weights]), *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_up(url))
            if server.poll() is not None:
                return None
            subprocess.check_output([ARBOR, "load", url, *WARM_UP.split()])
            result = subprocess.check_output([ARBOR, "load", url, *LOAD.split(), "--seed", str(seed), "--json"])
            return round(float(json.loads(result)["output_throughput"]), 2)
        finally:
            server.kill()


def record() -> None:
    subprocess.run([ROOT / "scripts/setup-llama"], check=True)
    throughputs: dict[str, list[float]] = {name_of(setting): [] for setting in SETTINGS}
    with tempfile.TemporaryDirectory() as scratch:
        models: dict[Value, Path] = {"f16": LLAMA / "smollm2-f16.gguf", "q8_0": Path(scratch) / "q8.gguf"}
        subprocess.run([LLAMA / "bin/llama-quantize", *models.values(), "Q8_0"], check=True, capture_output=True)
        for seed in range(1, ROUNDS + 1):
            for setting in random.sample(SETTINGS, len(SETTINGS)):
                if throughput := throughput_of(setting, models, seed):
                    throughputs[name_of(setting)].append(throughput)
    lines = (f"  {json.dumps(name)}: {json.dumps(values)}" for name, values in throughputs.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def llama_landscape() -> Landscape:
    """A setting's true cost is the mean of its rounds, and the noise is their deviation, less each round's own pace."""
    if not RECORD.exists():
        record()
    recorded = json.loads(RECORD.read_text())
    if any(len(values) not in (0, ROUNDS) for values in recorded.values()):
        raise RuntimeError(f"a setting died in some rounds only. Remove {RECORD}, and run this again")
    costs = {name: [-math.log(value) for value in values] for name, values in recorded.items() if values}
    paces = [statistics.mean(column) for column in zip(*costs.values(), strict=True)]
    variance = statistics.mean(
        statistics.variance(cost - pace for cost, pace in zip(own, paces, strict=True)) for own in costs.values()
    )
    losses, crashes = [], ["0"]
    for setting in SETTINGS:
        is_it = " * ".join(f"({knob.name} == {json.dumps(value)})" for knob, value in zip(KNOBS, setting, strict=True))
        if name_of(setting) in costs:
            losses.append(f"{statistics.mean(costs[name_of(setting)]):.5f} * {is_it}")
        else:
            crashes.append(is_it)
    return Landscape((Part(KNOBS, " + ".join(losses), " + ".join(crashes)),), math.sqrt(variance))
