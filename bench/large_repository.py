"""What Arbor itself costs on a large repository, and on a benchmark that prints much, in both kinds of sandbox."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Repo

CONFIG = "[target]\nbench = 'sh bench.sh'\nedit = ['work.sh', 'tree/**']\n[objective]\nmetric = 'cost'\ngoal = 'min'\n"
BENCH = ". ./work.sh\nhead -c 64 data/3 >/dev/null || exit 1\necho answer $((ARBOR_SEED % 1000))\necho cost: $cost\n"
PARTS = ["c", "py", "output"]
LINES = {
    "a plain log": "step {n} of the run went well",
    "name: value pairs": "step: {n} loss: 0.{n} items=32",
    "JSON lines": '{{"step": {n}, "loss": 0.{n}}}',
    "a time that differs in each line": "step {n} took 1{side}.{n} ms",
}


def timed(repo: Repo, *words: str) -> float:
    start = time.perf_counter()
    result = repo.arbor(*words)
    if result.status != 0:
        sys.exit(f"arbor {words[0]} failed: {result.answer}")
    return time.perf_counter() - start


def megabytes(*folders: Path) -> list[int]:
    """A hard link counts once, under the first folder that has it."""
    return [int(line.split()[0]) for line in subprocess.check_output(["du", "-sm", *folders], text=True).splitlines()]


def step(repo: Repo, old: int, new: int) -> str:
    path = repo.folder / f"{new}.patch"
    path.write_text(f"--- a/work.sh\n+++ b/work.sh\n@@ -1 +1 @@\n-cost={old}\n+cost={new}\n")
    return str(path)


def many_files(folder: Path, count: int, extension: str) -> None:
    bench = BENCH + ("/usr/bin/python3 -c 'import json'\n" if extension == "py" else "")  # which Arbor traces
    files = {"arbor.toml": CONFIG, "bench.sh": bench, "work.sh": "cost=100\n", ".gitignore": "data/\n"}
    repo = Repo(folder, files, commit=False)
    for n in range(count):
        path = repo.path / f"tree/{n // 5000}/{n // 100}/{n}.{extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {n % 1000}\n" + "# padding\n" * 100)
    (repo.path / "data").mkdir()
    for n in range(50):
        (repo.path / f"data/{n}").write_bytes(os.urandom(1_000_000) * 20)
    repo.commit()
    print(f"{count} .{extension} files and 1 GB of ignored data. Times are of whole commands, with all their runs.")
    for repo.is_contained in (False, True):
        os.sync()
        tries = [timed(repo, "try", "--patch", step(repo, cost, cost - 10)) for cost in range(100, 50, -10)]
        tracked, _, state = megabytes(repo.path / "tree", repo.path / "data", repo.path / ".arbor")
        os.sync()  # as removal is quicker for what has not reached the disk
        cleaning = timed(repo, "clean")
        repo.git("branch", "--quiet", "-D", "arbor/best")
        later = ", ".join(f"{seconds:.1f}" for seconds in tries[1:])
        print(
            f"{'Landlock' if repo.is_contained else 'namespaces':10}  first try {tries[0]:.1f} s, later {later} s, "
            f".arbor {state / tracked:.2f} times the tracked files, clean {cleaning:.1f} s"
        )


def much_output(folder: Path) -> None:
    print("50 MB of output. The time is that of a first try for each of its runs, less the same with no output.")
    quiet = 0.0
    for number, (name, line) in enumerate({"none": "", **LINES}.items()):
        bench = ". ./work.sh\ncat @OUTSIDE@/$side\necho answer $((ARBOR_SEED % 1000))\necho cost: $cost\n"
        repo = Repo(folder / str(number), {"arbor.toml": CONFIG, "bench.sh": bench, "work.sh": "cost=100 side=0\n"})
        for side in (0, 1):
            text = "".join(line.format(n=n, side=side) + "\n" for n in range(1_700_000 if line else 0))
            (repo.outside / str(side)).write_text(text[: text.rfind("\n", 0, 50_000_000) + 1])
        seconds = timed(repo, "try", "--patch", repo.patch({"work.sh": "cost=50 side=1\n"}))
        each = seconds / repo.arbor("status")["runs"]
        quiet = quiet or each
        print(f"{name:34}{each - quiet:5.2f} s a run, {seconds:5.1f} s in all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS)
    parser.add_argument("--files", type=int, default=100_000)
    arguments = parser.parse_args()
    for part in [arguments.part] if arguments.part else PARTS:
        with tempfile.TemporaryDirectory() as folder:
            if part == "output":
                much_output(Path(folder))
            else:
                many_files(Path(folder), arguments.files, part)


if __name__ == "__main__":
    main()
