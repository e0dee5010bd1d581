"""Prints the packages that a task needs and this Python lacks, one a line. It runs none of the task's code.

Usage, in the task's folder: python3 arbor_runner/missing_packages.py FILE...
"""

from __future__ import annotations

import ast
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path

STOOD_IN_FOR = {"openevolve", "openevolve.evaluation_result", "shinka.core"}
PACKAGE_OF = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "shinka": "shinka-evolve",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def missing_requirements(path: Path) -> Iterator[str]:
    for line in path.read_text("utf-8-sig", errors="replace").splitlines():
        # Options, addresses and lines with a condition are left to pip.
        named = re.fullmatch(r"\s*(\w[\w.-]*)\s*([\[<>=!~][^;#]*)?(#.*)?", line)
        if named and named[1] not in STOOD_IN_FOR:
            try:
                importlib.metadata.distribution(named[1])
            except importlib.metadata.PackageNotFoundError:
                yield named[1]


def missing_imports(path: Path, seen: set[Path]) -> Iterator[str]:
    """Follows imports of the task's own modules. One inside a function or a `try` may be optional, and is skipped."""
    seen.add(path)
    for module in imports_of(path):
        top = module.partition(".")[0]
        local = path.parent / f"{top}.py"
        if local.is_file():
            yield from missing_imports(local, seen) if local not in seen else ()
        elif module not in STOOD_IN_FOR and not local.with_suffix("").is_dir() and not importlib.util.find_spec(top):
            yield PACKAGE_OF.get(top, top)


def imports_of(path: Path) -> Iterator[str]:
    try:
        statements = ast.parse(path.read_bytes()).body
    except (SyntaxError, ValueError):
        return  # the first evaluation reports it, with the line
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and statement.module and statement.level == 0:
            yield statement.module


def main() -> None:
    del sys.path[0]  # the runner's modules are not the task's
    missing: set[str] = set()
    for path in map(Path, sys.argv[1:]):
        if path.suffix == ".py":
            missing.update(missing_imports(path, set()))
        elif path.name == "requirements.txt" and path.is_file():
            missing.update(missing_requirements(path))
    for name in sorted({name.lower().replace("_", "-") for name in missing}):
        print(name)


if __name__ == "__main__":
    main()
