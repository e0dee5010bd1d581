"""A campaign on a two-node Slurm, through a killed node and a killed Arbor: is any candidate lost, or counted twice?"""

import json
import signal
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


# One version's first run names its node and waits there, so that a job is sure to die with the node.
BENCH = """
    . src/app.sh
    if [ "$name" = @HELD@ ] && [ ! -e @OUTSIDE@/node ]; then
      echo "$SLURMD_NODENAME" >@OUTSIDE@/next && mv @OUTSIDE@/next @OUTSIDE@/node
      sleep 600
    fi
    echo "cost: $cost"
"""


def make_repo(folder: Path, cluster: Cluster, candidates: int, held: int = 0) -> Repo:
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
                [sandbox]
                writable = ['@OUTSIDE@']
                env = ['SLURMD_NODENAME']
                [cluster]
                engine = 'slurm'
                partition = 'main'
            """,
            "agent.sh": AGENT,
            "bench.sh": BENCH.replace("@HELD@", str(held)),
            "src/app.sh": "cost=10000\n",
        },
    )
    repo.environment["SLURM_CONF"] = str(cluster.configuration)
    return repo


def run_through_faults(folder: Path, cluster: Cluster, candidates: int) -> Json:
    repo = make_repo(folder, cluster, candidates, held=max(candidates // 10, 2))
    first = repo.start("run")
    wait_until((repo.outside / "node").exists, 1200)
    victim = (repo.outside / "node").read_text().strip()
    cluster.kill_node(victim)
    wait_until(lambda: repo.arbor("status").answer.get("nodes", 0) > 0.3 * candidates, 1200)
    first.kill()
    if first.wait() != -signal.SIGKILL:
        raise RuntimeError(f"Arbor ended before it could be killed: {first.communicate()[0]}")
    left_running = len(cluster.jobs())
    cluster.start_node(victim)
    result = repo.arbor("run")
    nodes = [node for node in repo.nodes() if node["expansion"]]
    log = repo.progress_log.read_text() + result.progress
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
            outcome = run_through_faults(Path(folder), cluster, candidates)
    finally:
        cluster.close()
    versions = outcome.pop("versions")
    outcome["lost"] = candidates - len(set(versions))
    outcome["counted_twice"] = len(versions) - len(set(versions))
    print(json.dumps({"candidates": candidates, **outcome, "seconds": round(time.monotonic() - start)}, indent=1))


if __name__ == "__main__":
    main()
