"""What the source of vLLM or SGLang defines: its flags, variables, routes and messages. It is read, never imported."""

import ast
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LINE_BREAK_IN_STRING = re.compile(r'"\n *f?"')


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
