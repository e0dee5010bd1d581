"""What Arbor and OpenEvolve report when the model changes nothing that runs, and the benchmark is a real clock's."""

import itertools
import tempfile
from pathlib import Path

from evolving import imported, install_openevolve, run_arbor, run_openevolve, write_task
from scripted_model import ScriptedModel

CANDIDATES = 40
PROGRAM = "def work():\n    return sum(i * i % 7 for i in range(300_000))\n"
EVALUATOR = """
import runpy
import time
from pathlib import Path

def evaluate(path):
    work = runpy.run_path(path)["work"]
    start = time.perf_counter()
    work()
    score = 0.02 / (time.perf_counter() - start)
    with open(Path(__file__).with_name("scores"), "a") as scores:
        print(score, file=scores)
    return {"combined_score": score}
"""
# Arbor sees through the first without a run. The second has to be measured.
EDITS = [("comments", "# Version {}.\n")] * 3 + [("an unused variable", "unused = {}\n")] * 2


def trial(edit: str, folder: Path) -> tuple[str, str]:
    numbers = itertools.count(1)
    with ScriptedModel(lambda _: f"Faster.\n```python\n{PROGRAM}{edit.format(next(numbers))}```\n") as model:
        task = write_task(folder, PROGRAM, EVALUATOR, CANDIDATES, model.url)
        result = run_arbor(imported(task, model.url), "--time", "90s")[1]
        best = run_openevolve(task)[1]["combined_score"]
    first = float((task / "scores").read_text().split()[0])
    claim = f"{1 + result['gain']:.2f}x" if result["proven"] else "no gain"
    return f"{claim} ({result['nodes'] - 1} nodes, {result['runs']} runs)", f"{best / first:.2f}x"


def main() -> None:
    install_openevolve()
    print(f"{'The model edits':<20}{'Arbor':<36}OpenEvolve's best over its first")
    for name, edit in EDITS:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = trial(edit, Path(folder))
        print(f"{name:<20}{ours:<36}{theirs}", flush=True)


if __name__ == "__main__":
    main()
