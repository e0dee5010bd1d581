"""What each candidate costs in Arbor and in OpenEvolve, where the model and the evaluation cost next to nothing.

Arguments choose rows, as in `arbor:1000 openevolve:3000 imported:3000`.
"""

import random
import sys
import tempfile
from pathlib import Path

from evolving import imported, install_openevolve, native, run_arbor, run_openevolve, write_task
from footprint import Footprint
from scripted_model import ScriptedModel

ROWS = ("arbor:1000", "arbor:3000", "openevolve:3000", "arbor:10000", "imported:200")
PROGRAM = "value=1000000\n"  # in Python and in sh
EVALUATOR = """
import runpy

def evaluate(path):
    return {"combined_score": float(runpy.run_path(path)["value"])}
"""


def measure(tool: str, candidates: int, folder: Path) -> Footprint:
    """Now and then a version is a little better than all before it, as in a real search."""
    chance = random.Random(1)

    def answer() -> str:
        return f"Another value.\n```python\nvalue={round(8e6 * chance.lognormvariate(0, 0.3))}\n```\n"

    with ScriptedModel(answer) as model:
        task = write_task(folder, PROGRAM, EVALUATOR, candidates, model.url)
        if tool == "openevolve":
            install_openevolve()
            return run_openevolve(task)[0]
        footprint, result = run_arbor(
            imported(task, model.url) if tool == "imported" else native(folder, PROGRAM, candidates, model.url)
        )
        if result.get("stop_code") != "candidates" or not result["proven"]:
            raise RuntimeError(f"Arbor ended otherwise than it should: {result}")
        return footprint


def main() -> None:
    print(f"{'':<12}{'candidates':>11}{'ms each':>9}{'CPU ms each':>13}{'peak MB':>9}")
    for row in sys.argv[1:] or ROWS:
        tool, candidates = row.split(":")[0], int(row.split(":")[1])
        with tempfile.TemporaryDirectory() as folder:
            used = measure(tool, candidates, Path(folder))
        each, cpu = 1000 * used.seconds / candidates, 1000 * used.cpu_seconds / candidates
        print(f"{tool:<12}{candidates:>11}{each:>9.1f}{cpu:>13.1f}{used.megabytes:>9.0f}", flush=True)


if __name__ == "__main__":
    main()
