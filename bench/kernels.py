"""The example kernels' searches, replayed, and their results side by side with OpenBLAS and with PyTorch's eager mode.

Arguments name repositories whose finished campaigns are compared in place of replays.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ARBOR, ROOT, Repo

EXAMPLES = ("sgemm", "rmsnorm")


def replayed(example: str, folder: Path) -> Path:
    source = ROOT / "examples" / example
    repo = Repo(folder, {name: (source / name).read_text() for name in ("arbor.toml", f"{example}.c")})
    result = repo.arbor("run", "--replay", str(source / "replies.jsonl"))
    print(
        f"{example}, replayed: {result['gain']:+.0%} [{result['low']:+.0%}, {result['high']:+.0%}] over the naive one"
    )
    return repo.path


def compare(repository: Path, folder: Path) -> None:
    subprocess.run([ARBOR, "export", folder], cwd=repository, check=True, stdout=subprocess.DEVNULL)
    [source] = folder.glob("*.c")
    library = source.with_suffix(".so")
    subprocess.run(["cc", "-O3", "-march=native", "-fopenmp", "-shared", "-fPIC", source, "-o", library], check=True)
    settings = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
    # These would hold OpenBLAS to an older processor's kernels. kernel_rivals.py prints which it runs.
    host = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    words = [ROOT / ".tools/torch/bin/python", ROOT / "bench/kernel_rivals.py", library, folder / "arbor.toml"]
    subprocess.run(words, check=True, env={**host, **settings})


def main() -> None:
    subprocess.run([ROOT / "scripts/setup-torch"], check=True)
    subprocess.run(
        [ROOT / ".tools/torch/bin/python", "-m", "pip", "install", "-q", "scipy-openblas32==0.3.34.481.6"], check=True
    )
    with tempfile.TemporaryDirectory() as scratch:
        repositories = [Path(name) for name in sys.argv[1:]]
        for repository in repositories or [replayed(example, Path(scratch) / example) for example in EXAMPLES]:
            compare(repository, Path(tempfile.mkdtemp(dir=scratch)))


if __name__ == "__main__":
    main()
