"""A throwaway git repository with the real `arbor` binary, for the benchmarks and the end-to-end tests."""

import contextlib
import difflib
import json
import os
import socket
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ARBOR = os.environ.get("ARBOR_BINARY", str(ROOT / "build" / "arbor"))
IN_CONTAINER = [sys.executable, "-I", "-S", str(ROOT / "bench" / "container.py")]

VENDORS = ("ANTHROPIC", "CLAUDE", "OPENAI", "CODEX", "GEMINI", "GOOGLE", "OPENROUTER")

Json = dict[str, Any]


@dataclass
class Result:
    status: int
    answer: Json
    progress: str

    def __getitem__(self, key: str) -> Any:
        if key not in self.answer:
            raise KeyError(f"no {key} in {self.answer}")
        return self.answer[key]


class Repo:
    """`folder` gets the repository, a home folder, and `outside`, for what commands may write."""

    is_contained = False  # Arbor runs as in a default container, which refuses namespaces

    def __init__(self, folder: Path, files: Mapping[str, str], commit: bool = True) -> None:
        self.folder = folder
        self.path = folder / "my project"
        self.outside = folder / "outside"
        self.home = folder / "home"
        self.database = self.path / ".arbor/campaigns/best/tree.db"
        self.progress_log = folder / "progress.log"  # the standard error of all that `start` has started
        for path in (self.path, self.outside, self.home):
            path.mkdir(parents=True)
        # No test may reach a real model, whatever the shell that runs it has set.
        host = {name: value for name, value in os.environ.items() if not name.startswith(VENDORS)}
        self.environment = {**host, "HOME": str(self.home), "ARBOR_HOME": str(self.home / "arbor")}
        self.environment.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
        self.environment["PATH"] = "/usr/bin:" + os.environ["PATH"]  # past version managers, which need the real home
        self.git("init", "--quiet", "--initial-branch=main")
        self.write(files)
        if commit:
            self.commit()

    def expand(self, text: str) -> str:
        return textwrap.dedent(text).lstrip("\n").replace("@OUTSIDE@", str(self.outside))

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self.expand(text))
            if name.endswith(".sh"):
                path.chmod(0o755)

    def configure(self, old: str, new: str) -> None:
        config = self.path / "arbor.toml"
        if old not in config.read_text():
            raise ValueError(f"arbor.toml lacks {old!r}")
        config.write_text(config.read_text().replace(old, new))

    def git(self, *words: str) -> str:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]
        return subprocess.check_output(["git", *identity, *words], cwd=self.path, env=self.environment, text=True)

    def commit(self) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Change something")

    def command(self, *words: str) -> list[str]:
        return [*(IN_CONTAINER if self.is_contained else []), ARBOR, *words]

    def start(self, *words: str) -> "subprocess.Popen[str]":
        with open(self.progress_log, "a") as progress:
            return subprocess.Popen(
                self.command(*words, "--json"),
                cwd=self.path,
                env=self.environment,
                text=True,
                stdout=subprocess.PIPE,
                stderr=progress,
                start_new_session=True,
            )

    def plain(self, *words: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(self.command(*words), cwd=self.path, env=self.environment, text=True, capture_output=True)

    def arbor(self, *words: str) -> Result:
        done = self.plain(*words, "--json")
        return Result(done.returncode, json.loads(done.stdout), done.stderr)

    def patch(self, files: Mapping[str, str]) -> str:
        """Writes the patch that gives `files` their new texts, and returns its path."""
        lines: list[str] = []
        for name, text in files.items():
            exists = (self.path / name).exists()
            old = (self.path / name).read_text().splitlines(keepends=True) if exists else []
            new = self.expand(text).splitlines(keepends=True)
            lines += difflib.unified_diff(old, new, f"a/{name}" if exists else "/dev/null", f"b/{name}")
        path = self.folder / f"change-{len(list(self.folder.glob('*.patch')))}.patch"
        path.write_text("".join(lines))
        return str(path)

    def attempt(self, files: Mapping[str, str]) -> Result:
        return self.arbor("try", "--patch", self.patch(files))

    def nodes(self) -> list[Json]:
        return list(self.arbor("tree")["nodes"])

    def processes(self) -> list[str]:
        """The command lines of what Arbor has started for this repository, told by their home or working folder."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                command = (process / "cmdline").read_bytes()
                is_ours = f"HOME={self.home}\0".encode() in (process / "environ").read_bytes()
                if is_ours or (process / "cwd").readlink().is_relative_to(self.path):
                    found.append(command.replace(b"\0", b" ").decode(errors="replace"))
        return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], object], seconds: float = 120) -> bool:
    """Whether `condition` came true. The limit is only there so that a failure does not hang."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
