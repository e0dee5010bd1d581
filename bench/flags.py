"""Checks the serving playbooks against the source of vLLM and SGLang."""

import argparse
import ast
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import tomllib
from engine_source import ENGINES, Engine, Source, fields, names

from harness import ROOT

# Text that the engines' source cannot vouch for.
FOREIGN_CRASHES = {
    "CUDA out of memory",  # PyTorch
    "HIP out of memory",
    "NCCL error",
    "Watchdog caught collective operation timeout",
    "an illegal memory access was encountered",  # CUDA
    "no kernel image is available",
}
FOREIGN_VARIABLES = {
    "NCCL_CUMEM_ENABLE",
    "NCCL_MIN_NCHANNELS",
    "NCCL_NVLS_ENABLE",
    "VLLM_TORCH_PROFILER_DIR",  # older releases of vLLM, such as 0.11.2
    "VLLM_TORCH_PROFILER_WITH_STACK",
}
PLACEHOLDER = re.compile(r"\{(concurrency|gpus|cores|half_cores)\}")


class Checker:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.counts: Counter[str] = Counter()
        self.misses: list[str] = []

    def expect(self, what: str, holds: bool, text: str) -> bool:
        self.counts[what] += 1
        if not holds:
            self.misses.append(f"{what}: {text}")
        return holds

    def value(self, where: str, kind: ast.expr, value: object) -> None:
        if isinstance(value, dict):
            configs = [self.source.classes[name] for name in names(kind) if name in self.source.classes]
            known = fields(configs[0]) if configs else {}
            for key, inner in value.items():
                if self.expect("JSON keys", key in known, f"{where} has no field {key}"):
                    self.value(f"{where}.{key}", known[key], inner)
        elif choices := self.source.choices(kind):
            self.expect("choices", value in choices, f"{where} cannot be {value}")
        elif {"int", "float"} & set(names(kind)):
            number = r"\d+(\.\d+)?" if "float" in names(kind) else r"\d+"
            self.expect("numbers", bool(re.fullmatch(number, str(value))), f"{where} cannot be {value}")

    def setting(self, setting: dict[str, Any]) -> None:
        words = [PLACEHOLDER.sub("1", word) for word in setting.get("args", [])]
        while words:
            flag = words.pop(0).split("|")[0]
            value = words.pop(0) if words and not words[0].startswith("--") else None
            kind = self.source.flags.get(flag)
            is_switch = kind is not None and "bool" in names(kind)
            problem = "is not defined" if kind is None else "takes no value" if is_switch else "needs a value"
            if self.expect("flags", kind is not None and is_switch == (value is None), f"{flag} {problem}") and value:
                self.value(flag, self.source.flags[flag], json.loads(value) if value.startswith("{") else value)
        for name, value in setting.get("env", {}).items():
            if name in FOREIGN_VARIABLES:
                self.counts["foreign, unchecked"] += 1
            elif self.expect("variables", name in self.source.variables, f"{name} is not declared"):
                self.value(name, self.source.variables[name], PLACEHOLDER.sub("1", str(value)))

    def playbook(self, playbook: dict[str, Any]) -> None:
        for setting in playbook["step"] + playbook["engine"]["profiler"]:
            self.setting(setting)
        for profiler in playbook["engine"]["profiler"]:
            for route in profiler["start"], profiler["stop"]:
                self.expect("routes", route in self.source.routes, f"POST {route} is not served")
        if route := playbook["engine"].get("reset"):
            self.expect("routes", route in self.source.routes, f"POST {route} is not served")
        for crash in playbook["crash"]:
            for pattern in crash["pattern"].split("|"):  # So a pattern keeps its alternatives at the top level.
                if pattern in FOREIGN_CRASHES:
                    self.counts["foreign, unchecked"] += 1
                else:
                    self.expect("crash messages", self.source.says(pattern), f"nothing says '{pattern}'")


def check(engine: Engine, playbooks: Path, wheels: Path) -> bool:
    playbook = tomllib.loads((playbooks / f"{engine.name}.toml").read_text())
    wheel = next(wheels.glob(f"{engine.name}-{engine.version}-*.whl"), None)
    if not wheel:
        sys.exit(f"{wheels} has no wheel of {engine.name} {engine.version}")
    checker = Checker(Source(engine, wheel))
    checker.playbook(playbook)
    print(f"{engine.name} {engine.version}: {len(playbook['step'])} steps, {len(playbook['crash'])} crashes")
    print("  " + "; ".join(f"{count} {what}" for what, count in checker.counts.items()))
    print(f"  {len(checker.misses)} missed", *checker.misses, sep="\n    ", flush=True)
    return not checker.misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("playbooks", nargs="?", type=Path, default=ROOT / "playbooks")
    parser.add_argument("--wheels", type=Path, help="a folder that holds the wheels already")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.wheels:
            download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
            download += ["-d", scratch]
            subprocess.run(download + [f"{engine.name}=={engine.version}" for engine in ENGINES], check=True)
        passed = [check(engine, options.playbooks, options.wheels or Path(scratch)) for engine in ENGINES]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
