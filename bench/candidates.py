"""What each candidate costs in Arbor and in OpenEvolve, where the model and the evaluation cost next to nothing.

Arguments choose rows, as in `mcts:1000 openevolve:3000`. `heuristic` is Arbor's other policy, in which each candidate
is planned, tried by its writer, reviewed and explained. `imported` is Arbor on OpenEvolve's own task.
"""

import itertools
import json
import random
import re
import sys
import tempfile
from pathlib import Path

from evolving import imported, install_openevolve, native, run_arbor, run_openevolve, write_task
from footprint import Footprint
from scripted_model import ScriptedModel

from harness import Json

# The two that are compared take turns, so that a slow spell of the machine favours neither.
SIDE_BY_SIDE = ("mcts:2000", "openevolve:2000", "openevolve:2000", "mcts:2000")
ROWS = (*SIDE_BY_SIDE, "mcts:1000", "mcts:10000", "heuristic:1000", "heuristic:10000", "imported:1000")
PROGRAM = "value=1000000\n"  # in Python and in sh
EVALUATOR = """
import runpy

def evaluate(path):
    return {"combined_score": float(runpy.run_path(path)["value"])}
"""


class Writer:
    """Now and then a version is a little better than all before it, as in a real search."""

    def __init__(self) -> None:
        self.chance = random.Random(1)
        self.numbers = itertools.count()

    def program(self) -> str:
        return f"value={round(8e6 * self.chance.lognormvariate(0, 0.3))}"

    def rewrite(self, _: Json) -> str:
        return f"Another value.\n```python\n{self.program()}\n```\n"

    def play_role(self, request: Json) -> str:
        tool = request["tools"][-1]["function"]["name"]
        if tool == "submit":
            old = re.findall(r"value=\d+", request["messages"][1]["content"])[-1]
            return f"Another value.\nprogram.sh\n<<<<<<< SEARCH\n{old}\n=======\n{self.program()}\n>>>>>>> REPLACE\n"
        actions = [{"title": f"Value {next(self.numbers)}", "instructions": "Set another."} for _ in range(4)]
        answers = {"propose": {"actions": actions}, "review": {"verdict": "pass"}, "report": {"cause": "It is less."}}
        return json.dumps(answers[tool])


def measure(tool: str, candidates: int, folder: Path) -> Footprint:
    with ScriptedModel(Writer().play_role if tool == "heuristic" else Writer().rewrite) as model:
        task = write_task(folder, PROGRAM, EVALUATOR, candidates, model.url)
        if tool == "openevolve":
            install_openevolve()
            return run_openevolve(task)[0]
        footprint, result = run_arbor(
            imported(task, model.url)
            if tool == "imported"
            else native(folder, PROGRAM, candidates, model.url, policy=tool)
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
