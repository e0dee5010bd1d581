"""What some system calls cost a command in each kind of sandbox, and in none."""

import statistics
import sys
import tempfile
from pathlib import Path

from harness import Repo

CALLS = """
    import os, socket, timeit
    server = socket.create_server(("127.0.0.1", 0))
    open("a", "w").close()
    calls = {
        "read": lambda: os.close(os.open("a", os.O_RDONLY)),
        "make and remove": lambda: (os.close(os.open("b", os.O_WRONLY | os.O_CREAT)), os.remove("b")),
        "rename": lambda: os.rename("a", "a"),
        "connect": lambda: (socket.create_connection(server.getsockname()).close(), server.accept()[0].close()),
    }
    with open("@OUTSIDE@/times", "a") as times:
        for name, call in calls.items():
            print(name, timeit.timeit(call, number=1000) * 1000, sep=":", file=times)
    """
KINDS = {"no sandbox": "enabled = false", "namespaces": "", "Landlock": ""}


def main() -> None:
    # In /tmp, Landlock cannot be told to allow the repository's neighbours alone, and reads cost more too.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        repos = {}
        for kind, setting in KINDS.items():
            target = f"[target]\nbuild = '{sys.executable} calls.py'\nbench = 'true'\n"
            files = {"arbor.toml": f"{target}[sandbox]\nwritable = ['@OUTSIDE@']\n{setting}\n", "calls.py": CALLS}
            repos[kind] = Repo(Path(folder, kind), files)
        repos["Landlock"].is_contained = True
        for _ in range(7):
            for repo in repos.values():
                repo.arbor("profile")
                repo.arbor("clean")
        for kind, repo in repos.items():
            times: dict[str, list[float]] = {}
            for line in (repo.outside / "times").read_text().splitlines():
                times.setdefault(line.split(":")[0], []).append(float(line.split(":")[1]))
            print(f"{kind:12}", ", ".join(f"{name} {statistics.median(each):.0f} us" for name, each in times.items()))


if __name__ == "__main__":
    main()
