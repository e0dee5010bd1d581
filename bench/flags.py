"""Checks the serving playbooks against the source of vLLM and SGLang, which is read but never imported."""

import argparse
import ast
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib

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
LINE_BREAK_IN_STRING = re.compile(r'"\n *f?"')
PLACEHOLDER = re.compile(r"\{(concurrency|gpus|cores|half_cores)\}")


@dataclass
class Engine:
    """All but the first two are regular expressions for paths in the wheel."""

    name: str
    version: str
    parser: str
    types: str
    variables: str
    routes: str


ENGINES = [
    Engine(
        "vllm",
        "0.35.0",
        parser=r"engine/arg_utils|entrypoints/common/cli_args",
        types=r"config/\w+|v1/attention/backends/registry|model_executor/layers/quantization/__init__",
        variables=r"envs",
        routes=r"entrypoints/serve/profile/api_router",
    ),
    Engine(
        "sglang",
        "1.0.1",
        parser=r"srt/arg_groups/fields/\w+",
        types=r"srt/arg_groups/choices|srt/speculative/spec_info",
        variables=r"srt/environ|srt/distributed/device_communicators/quick_all_reduce",
        routes=r"srt/entrypoints/http_server",
    ),
]


def strings(node: ast.AST) -> list[str]:
    return [n.value for n in ast.walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def fields(node: ast.ClassDef) -> dict[str, ast.expr]:
    return {ast.unparse(n.target): n.annotation for n in node.body if isinstance(n, ast.AnnAssign)}


def names(node: ast.AST) -> list[str]:
    return [n.id for n in ast.walk(node) if isinstance(n, ast.Name)]


class Source:
    """What one wheel defines. Each flag and variable maps to the expression that gives its type or its choices."""

    def __init__(self, engine: Engine, wheel: Path) -> None:
        with zipfile.ZipFile(wheel) as archive:
            paths = [path for path in archive.namelist() if path.endswith(".py")]
            self.texts = {path[len(engine.name) + 1 : -3]: archive.read(path).decode() for path in paths}
        self.joined = {path: LINE_BREAK_IN_STRING.sub("", text) for path, text in self.texts.items()}
        self.classes: dict[str, ast.ClassDef] = {}
        self.aliases: dict[str, ast.expr] = {}
        for module in self.modules(engine.types):
            for node in module.body:
                if isinstance(node, ast.ClassDef):
                    self.classes[node.name] = node
                elif isinstance(node, ast.Assign):
                    self.aliases[ast.unparse(node.targets[0])] = node.value
        read_flags = self.vllm_flags if engine.name == "vllm" else self.sglang_flags
        self.flags = {flag: kind for module in self.modules(engine.parser) for flag, kind in read_flags(module)}
        self.variables = dict(pair for module in self.modules(engine.variables) for pair in self.declared(module))
        decorators = [
            ast.unparse(decorator)
            for module in self.modules(engine.routes)
            for node in module.body
            if isinstance(node, ast.AsyncFunctionDef)
            for decorator in node.decorator_list
        ]
        self.routes = {text.split("'")[1] for text in decorators if ".post(" in text or "'POST'" in text}

    def modules(self, pattern: str) -> list[ast.Module]:
        return [ast.parse(text) for path, text in self.texts.items() if re.fullmatch(pattern, path)]

    def vllm_flags(self, module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
        """Most read `add_argument("--flag", **group["field"])`, after `group = get_kwargs(Config)`."""
        assigned = {ast.unparse(n.targets[0]): n.value for n in ast.walk(module) if isinstance(n, ast.Assign)}
        for call in ast.walk(module):
            if not (isinstance(call, ast.Call) and ast.unparse(call.func).endswith(".add_argument")):
                continue
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            kind = (
                keywords.get("choices") or keywords.get("type") or ast.Name("bool" if "action" in keywords else "str")
            )
            spread = keywords.get(None)
            if isinstance(spread, ast.Name):
                spread = assigned.get(spread.id)
            if isinstance(spread, ast.Subscript):
                config = names(assigned.get(ast.unparse(spread.value), spread.value))[-1]
                if config in self.classes:
                    kind = fields(self.classes[config]).get(strings(spread.slice)[0], kind)
            yield from ((flag, kind) for argument in call.args for flag in strings(argument))

    def sglang_flags(self, module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
        """Each is a field `name: A[type, "help"]` or `name: A[type, Arg(...)]`."""
        for node in ast.walk(module):
            match node:
                case ast.AnnAssign(ast.Name(name), ast.Subscript(ast.Name("A"), ast.Tuple([kind, about, *_]))):
                    keywords = {k.arg: k.value for k in about.keywords} if isinstance(about, ast.Call) else {}
                    if "no_cli" in keywords or "DeprecatedAction" in names(about):
                        continue
                    if name == "speculative_algorithm":  # A plain string to the parser, and looked up later.
                        kind = ast.Name("SpeculativeAlgorithm")
                    flags = strings(keywords.get("cli_name", ast.Constant("--" + name.replace("_", "-"))))
                    flags += strings(keywords.get("aliases", ast.Constant(None)))
                    yield from ((flag, keywords.get("choices", kind)) for flag in flags)

    @staticmethod
    def declared(module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
        for node in ast.walk(module):
            match node:
                case ast.AnnAssign(ast.Name(name), kind) if name.isupper():
                    yield name, kind
                case ast.Assign([ast.Name(name)], ast.Call(ast.Name(maker))) if maker.startswith("Env"):
                    yield name, ast.Name("str")
                case ast.Call(reader, [ast.Constant(str(name)), *_]) if ast.unparse(reader) == "os.environ.get":
                    yield name, ast.Name("str")

    def choices(self, kind: ast.expr) -> list[str]:
        """Empty where the source lists none. `Literal[...] | str` counts as closed: only plug-ins add to it."""
        found = strings(kind)
        for name in names(kind):
            if name in self.aliases:
                found += self.choices(self.aliases[name])
            elif name in self.classes and any("Enum" in ast.unparse(base) for base in self.classes[name].bases):
                found += [ast.unparse(n.targets[0]) for n in self.classes[name].body if isinstance(n, ast.Assign)]
        return found

    def says(self, pattern: str) -> bool:
        """Whether a string other than a docstring matches. Only files whose text matches are parsed."""
        for path, text in self.joined.items():
            if re.search(pattern, text):
                nodes = list(ast.walk(ast.parse(self.texts[path])))
                docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
                for node in nodes:
                    if isinstance(node, ast.Constant | ast.JoinedStr) and node not in docstrings:
                        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
                        message = "".join(str(p.value) if isinstance(p, ast.Constant) else "1" for p in parts)
                        if re.search(pattern, message):
                            return True
        return False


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("playbooks", nargs="?", type=Path, default=Path(__file__).resolve().parents[1] / "playbooks")
    parser.add_argument("--wheels", type=Path, help="a folder that holds the wheels already")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.wheels:
            download = [
                sys.executable,
                "-m",
                "pip",
                "download",
                "-q",
                "--no-deps",
                "--only-binary=:all:",
                "-d",
                scratch,
            ]
            subprocess.run(download + [f"{engine.name}=={engine.version}" for engine in ENGINES], check=True)
        passed = [check(engine, options.playbooks, options.wheels or Path(scratch)) for engine in ENGINES]
    sys.exit(0 if all(passed) else 1)
