"""A campaign on a two-node Slurm, through a killed node and a killed Arbor: is any candidate lost, or counted twice?"""

import json
import sys
import tempfile
import time
from pathlib import Path

from slurm import Cluster

from harness import Json, Repo, wait_until

# Each version that it writes is new, and names itself. One in twenty is better than any before it.
AGENT = """
    number=$(grep -o 'Expansion [0-9]*' | head -n 1 | cut -d ' ' -f 2)
    cost=$((number % 20 == 0 ? 10000 - 30 * number : 10000 + number))
    printf 'cost=%s\\nname=%s\\n' "$cost" "$number" >src/app.sh
    echo "Version $number"
"""


def make_repo(folder: Path, cluster: Cluster, candidates: int) -> Repo:
    repo = Repo(
        folder,
        {
            "arbor.toml": f"""
                [target]
                bench = './bench.sh'
                check = 'true'
                edit = ['src/**']
                [objective]
                metric = 'cost'
                goal = 'min'
                [search]
                policy = 'mcts'
                [agent]
                command = './agent.sh'
                price = 0
                [budget]
                candidates = {candidates}
                time = '2h'
                [cluster]
                engine = 'slurm'
                partition = 'main'
            """,
            "agent.sh": AGENT,
            "bench.sh": '. src/app.sh\necho "cost: $cost"\n',
            "src/app.sh": "cost=10000\n",
        },
    )
    repo.environment["SLURM_CONF"] = str(cluster.configuration)
    return repo


def run_through_faults(repo: Repo, cluster: Cluster, candidates: int) -> Json:
    def wait_for(share: float) -> None:
        wait_until(lambda: repo.arbor("status").answer.get("nodes", 0) > share * candidates, 1200)

    first = repo.start("run")
    wait_for(0.1)
    wait_until(lambda: cluster.ask("squeue", "-h", "-t", "running", "-w", "n2"))
    cluster.kill_node("n2")
    wait_for(0.3)
    first.kill()
    first.wait()
    left_running = len(cluster.jobs())
    cluster.start_node("n2")
    result = repo.arbor("run")
    nodes = [node for node in repo.nodes() if node["expansion"]]
    log = (repo.folder / "progress.log").read_text() + result.progress
    return {
        "stop": result.answer.get("stop_code") or result["error"],
        "gain": result.answer.get("gain"),
        "versions": sorted(int(node["title"].split()[1]) for node in nodes),
        "blamed": [node["reason"] for node in nodes if node["reason_code"] not in ("better", "screened")],
        "jobs_left_by_the_kill": left_running,
        "jobs_submitted_again": log.count("is submitted again"),
        "measured_again": log.count("is measured again"),
        "jobs_at_the_end": len(cluster.jobs()),
    }


def main() -> None:
    candidates = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    cluster = Cluster()
    start = time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as folder:
            outcome = run_through_faults(make_repo(Path(folder), cluster, candidates), cluster, candidates)
    finally:
        cluster.close()
    versions = outcome.pop("versions")
    outcome["lost"] = candidates - len(set(versions))
    outcome["counted_twice"] = len(versions) - len(set(versions))
    print(json.dumps({"candidates": candidates, **outcome, "seconds": round(time.monotonic() - start)}, indent=1))


if __name__ == "__main__":
    main()
