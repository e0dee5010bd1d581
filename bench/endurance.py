"""One long campaign through crashes, hangs, outages of the model, a full disk and SIGKILLs.

The arguments are the candidates and the kills. It runs on a memory disk of its own, so that it can fill it.
"""

import contextlib
import errno
import hashlib
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from evolving import native
from footprint import megabytes_of
from scripted_model import ScriptedModel

from harness import Json, wait_until

DISK_BYTES = 2**30
# With the share of versions that has each.
FLAWS = {
    "kill -SEGV $$\n": 0.05,
    "exit 3\n": 0.05,
    "setsid sleep 600 &\nsleep 600\n": 0.003,
    "setsid sleep 600 &\n": 0.05,
}


class Writer:
    def __init__(self) -> None:
        self.chance = random.Random()
        self.down_until = 0.0
        self.outages = 0

    def answer(self, _: object) -> str | None:
        if self.chance.random() < 0.002:
            self.down_until = time.monotonic() + self.chance.uniform(0.1, 3)
            self.outages += 1
        if time.monotonic() < self.down_until:
            return None
        flaw = self.chance.choices([*FLAWS, ""], [*FLAWS.values(), 1 - sum(FLAWS.values())])[0]
        return f"Another value.\n```sh\nvalue={round(8e8 * self.chance.lognormvariate(0, 0.3))}\n{flaw}```\n"


def megabytes_in(folder: Path) -> float:
    return sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / 1e6


class Ordeal:
    def __init__(self, folder: Path, candidates: int, url: str) -> None:
        self.repo = native(folder, "value=100000000\n", candidates, url, timeout="1s")
        self.problems: list[str] = []
        self.finished, self.digest = 0, hashlib.sha256().hexdigest()
        self.peak = 0.0

    def rows(self, query: str) -> list[tuple[str, ...]]:
        address = f"file:{self.repo.database}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=30)) as database:
            return database.execute(query).fetchall()

    def nodes(self) -> int:
        with contextlib.suppress(sqlite3.OperationalError):
            return int(self.rows("SELECT coalesce(max(id), 0) FROM nodes")[0][0])
        return 0

    def start_and_reach(self, nodes: int) -> "subprocess.Popen[str]":
        process = self.repo.start("run")
        while process.poll() is None and self.nodes() < nodes:
            self.peak = max(self.peak, megabytes_of(process.pid, with_children=False))
            time.sleep(0.1)
        return process

    def inspect(self, after: str) -> None:
        if not wait_until(lambda: not self.repo.processes(), 30):
            self.problems.append(f"after {after}, processes were left: {self.repo.processes()}")
        bodies = (
            [row[0] for row in self.rows("SELECT body FROM nodes WHERE outcome != '' ORDER BY id")]
            if self.nodes()
            else []
        )
        if hashlib.sha256("".join(bodies[: self.finished]).encode()).hexdigest() != self.digest:
            self.problems.append(f"after {after}, finished nodes were lost or changed")
        self.finished, self.digest = len(bodies), hashlib.sha256("".join(bodies).encode()).hexdigest()

    def kill_at(self, nodes: int, delay: float, whole_group: bool) -> None:
        process = self.start_and_reach(nodes)
        time.sleep(delay)
        if process.poll() is None:
            (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
        if process.wait() != -signal.SIGKILL:
            self.problems.append(f"it ended by itself: {process.communicate()[0]}")
        self.inspect("a kill")

    def fill_the_disk(self) -> None:
        process = self.start_and_reach(self.nodes() + 5)
        ballast = self.repo.outside / "ballast"
        with open(ballast, "ab", buffering=0) as file:
            try:
                os.posix_fallocate(file.fileno(), 0, 4096 * (os.statvfs(ballast).f_bavail - 2000))
                while True:
                    file.write(bytes(4096))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        said = process.communicate()[0]
        ballast.unlink()
        if process.returncode != 3 or "disk" not in said:
            self.problems.append(f"on a full disk it gave status {process.returncode} and said: {said}")
        self.inspect("a full disk")

    def report_size(self) -> None:
        state = megabytes_in(self.repo.path / ".arbor")
        stored = sum(path.stat().st_blocks for path in self.repo.database.parent.glob("tree.db*")) * 512 / 1e6
        objects, lessons = megabytes_in(self.repo.path / ".git"), megabytes_in(self.repo.home)
        print(
            f"{self.nodes():>7}{self.peak:>9.0f}{stored:>10.1f}{state - stored:>12.1f}{objects:>8.1f}{lessons:>11.1f}",
            flush=True,
        )
        self.peak = 0

    def finish(self, candidates: int) -> Counter[str]:
        process = self.start_and_reach(2 * candidates)
        result: Json = json.loads(process.communicate()[0])
        self.inspect("the end")
        self.report_size()
        nodes = self.repo.nodes()
        tasks = Counter(json.loads(body)["action"].get("task") for (body,) in self.rows("SELECT body FROM nodes"))
        checks = {
            f"it ends with a proof at its budget: {result}": result.get("proven")
            and result["stop_code"] == "candidates",
            "the database is whole": self.rows("PRAGMA integrity_check") == [("ok",)],
            "the repository is whole": subprocess.run(["git", "fsck", "--no-dangling"], cwd=self.repo.path).returncode
            == 0,
            "each node has a verdict": all(node["outcome"] for node in nodes),
            "no version is judged twice": all(count == 1 for task, count in tasks.items() if task),
            "no version is blamed for the disk": not any("space left" in node["reason"] for node in nodes),
        }
        self.problems += [f"it is not so that {claim}" for claim, holds in checks.items() if not holds]
        return Counter(node["reason_code"] for node in nodes)


def endure(folder: Path, candidates: int, kills: int) -> list[str]:
    chance, writer = random.Random(), Writer()
    with ScriptedModel(writer.answer) as model:
        ordeal = Ordeal(folder, candidates, model.url)
        print(f"{'nodes':>7}{'peak MB':>9}{'database':>10}{'other state':>12}{'git':>8}{'knowledge':>11}")
        for kill in range(1, kills + 1):
            is_early = chance.random() < 0.2  # while it starts or resumes
            nodes = 0 if is_early else int(0.9 * candidates * kill / kills)
            ordeal.kill_at(nodes, chance.uniform(0, 0.5 if is_early else 0.1), chance.random() < 0.5)
            if kill % max(kills // 4, 1) == 0:
                ordeal.fill_the_disk()
            if kill in (kills // 10, kills // 2):
                ordeal.report_size()
        reasons = ordeal.finish(candidates)
    print(f"{kills} kills, {writer.outages} outages, and verdicts: {dict(reasons)}; {len(ordeal.problems)} problems")
    return ordeal.problems


def main() -> None:
    if disk := os.environ.get("ENDURANCE_DISK"):
        candidates, kills = map(int, sys.argv[1:] or (10_000, 100))
        sys.exit("\n".join(endure(Path(disk), candidates, kills)) or 0)
    with tempfile.TemporaryDirectory() as disk:
        own_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(DISK_BYTES), "--tmpfs", disk]
        sys.exit(subprocess.call([*own_disk, sys.executable, *sys.argv], env={**os.environ, "ENDURANCE_DISK": disk}))


if __name__ == "__main__":
    main()
