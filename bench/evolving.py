"""Runs a small task with a scripted model: under OpenEvolve, imported into Arbor, or in Arbor's own form."""

import json
import subprocess
import sys
from pathlib import Path

from footprint import Footprint, watch

from harness import ROOT, Json, Repo

OPENEVOLVE = ROOT / ".tools/openevolve"


def install_openevolve() -> None:
    if not (OPENEVOLVE / "bin/openevolve-run").exists():
        subprocess.run([sys.executable, "-m", "venv", OPENEVOLVE], check=True)
        subprocess.run([OPENEVOLVE / "bin/pip", "install", "--quiet", "openevolve==0.4.1"], check=True)


def write_task(folder: Path, program: str, evaluator: str, candidates: int, url: str) -> Path:
    """OpenEvolve has its defaults, but that it takes whole files."""
    task = folder / "task"
    task.mkdir()
    (task / "initial_program.py").write_text(program)
    (task / "evaluator.py").write_text(evaluator)
    model = {"api_base": url, "api_key": "none", "models": [{"name": "scripted", "weight": 1}]}
    config = {"max_iterations": candidates, "diff_based_evolution": False, "llm": model}
    (task / "config.yaml").write_text(json.dumps({**config, "evaluator": {"cascade_evaluation": False}}))
    return task


def run_openevolve(task: Path) -> tuple[Footprint, Json]:
    """Also returns the metrics of its best program."""
    output = task.parent / "openevolve"
    words = ["initial_program.py", "evaluator.py", "--config", "config.yaml", "--output", str(output)]
    with open(task.parent / "openevolve.log", "w") as log:
        process = subprocess.Popen(
            [OPENEVOLVE / "bin/openevolve-run", *words], cwd=task, stdout=log, stderr=log, text=True
        )
        footprint = watch(process)
    return footprint, json.loads((output / "best/best_program_info.json").read_text())["metrics"]


def model_table(url: str) -> str:
    return f"\n[model]\napi = 'openai'\nname = 'scripted'\nurl = '{url}'\n"


def native(folder: Path, program: str, candidates: int, url: str, timeout: str = "5m", policy: str = "mcts") -> Repo:
    """A search for the highest `value` that a shell script sets."""
    config = f"""
[target]
bench = '. ./program.sh; echo "score: $value"'
check = "true"
edit = ["program.sh"]
timeout = "{timeout}"
[objective]
metric = "score"
goal = "max"
[search]
policy = "{policy}"
[budget]
time = "10h"
candidates = {candidates}
"""
    return Repo(folder, {"arbor.toml": config + model_table(url), "program.sh": program})


def imported(task: Path, url: str) -> Repo:
    repo = Repo(task.parent / "arbor", {}, commit=False)
    if (result := repo.arbor("import", str(task))).status != 0:
        raise RuntimeError(result["error"])
    with open(repo.path / "arbor.toml", "a") as config:
        config.write(model_table(url))
    return repo


def run_arbor(repo: Repo, *options: str) -> tuple[Footprint, Json]:
    process = repo.start("run", *options)
    footprint = watch(process)
    return footprint, json.loads(process.communicate()[0])
