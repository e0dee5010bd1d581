"""Campaigns on Debian's real Slurm, with two nodes on loopback."""

import signal

import pytest
from cluster import make_repo, run_through_faults
from support import ON_CLUSTER, add_program, joined

from harness import wait_until


def test_no_candidate_is_lost_or_counted_twice_through_a_killed_node_and_a_killed_arbor(tmp_path, cluster):
    outcome = run_through_faults(tmp_path, cluster, 24)
    assert outcome["stop"] == "candidates"
    assert outcome["versions"] == list(range(1, 25))
    assert outcome["blamed"] == []
    assert outcome["gain"] == pytest.approx(10000 / 9400 - 1)
    assert outcome["jobs_at_the_end"] == 0


def test_the_heuristic_policy_runs_every_command_on_the_cluster(tunable, cluster):
    script = 'echo "$ARBOR_SEED $SLURM_JOB_ID" >>@OUTSIDE@/jobs\necho "score: $((A * 10 + B))"'
    knobs = "A = { values = [1, 2, 3], default = 1 }\nB = { values = [1, 2, 3], default = 1 }"
    repo = joined(tunable(script, knobs, "env = ['SLURM_JOB_ID']\n" + ON_CLUSTER), cluster)
    result = repo.arbor("run")
    assert (result["knobs"], result["proven"]) == ({"A": 3, "B": 3}, True)
    runs = [line.split() for line in (repo.outside / "jobs").read_text().splitlines()]
    assert len(runs) == result["runs"]
    assert len({job for _, job in runs}) > 5
    # The runs of one seed are the two sides of a pair, and share a job.
    assert len({(seed, job) for seed, job in runs}) == len({seed for seed, _ in runs})
    assert len({node["title"] for node in repo.nodes() if node["reason_code"] == "screened"}) == 8


@pytest.mark.parametrize(("options", "memory"), [("[]", "1000M"), ("['--mem-per-cpu=200']", "400M")])
def test_each_job_and_step_has_its_whole_node_unless_the_user_asks_for_less(tunable, cluster, options, memory):
    script = 'echo "$SLURM_CPUS_ON_NODE" >>@OUTSIDE@/cpus\necho "score: $A"'
    rest = f"env = ['SLURM_CPUS_ON_NODE']\n{ON_CLUSTER}\noptions = {options}"
    repo = joined(tunable(script, "A = { values = [1, 2], default = 1 }", rest), cluster)
    assert repo.arbor("run")["proven"]
    assert set((repo.outside / "cpus").read_text().split()) == {"2"}
    given = cluster.ask("squeue", "-h", "-t", "all", "-O", "tres-alloc:80").split()
    assert {line.split(",")[1] for line in given} == {f"mem={memory}"}


def held_repo(tmp_path, cluster, candidates):
    """Its candidates' runs wait for the file `go`."""
    repo = make_repo(tmp_path, cluster, candidates)
    repo.configure("[agent]", "specialists = 1\n[agent]")
    repo.configure("edit =", "timeout = '10m'\nedit =")
    hold = "[ -z $name ] || { touch @OUTSIDE@/started-$name; until [ -e @OUTSIDE@/go ]; do sleep 0.05; done; }\n"
    repo.write({"bench.sh": ". src/app.sh\n" + hold + 'echo "cost: $cost"\n'})
    repo.commit()
    return repo


def is_held(repo, cluster):
    return len(list(repo.outside.glob("started-*"))) == 2 and len(cluster.jobs()) == 3


def test_a_resume_takes_up_the_jobs_that_are_there(tmp_path, cluster):
    repo = held_repo(tmp_path, cluster, 3)
    first = repo.start("run")
    assert wait_until(lambda: is_held(repo, cluster))
    first.kill()
    first.wait()
    assert repo.arbor("status")["jobs"] == 3
    (repo.outside / "go").touch()
    assert repo.arbor("run")["nodes"] == 4
    submitted = [
        line for line in cluster.ask("squeue", "-h", "-t", "all", "-o", "%j").split() if "evaluator" not in line
    ]
    assert len(submitted) == 3


def test_a_stop_cancels_the_jobs_and_a_cancelled_job_is_not_the_candidates_fault(tmp_path, cluster):
    repo = held_repo(tmp_path, cluster, 3)
    first = repo.start("run")
    assert wait_until(lambda: is_held(repo, cluster))
    cluster.ask("scancel", cluster.jobs("running")[0])
    assert wait_until(lambda: "ended as CANCELLED" in repo.progress_log.read_text())
    first.send_signal(signal.SIGINT)
    assert first.wait() == 130
    assert cluster.jobs() == []
    (repo.outside / "go").touch()
    repo.arbor("run")
    assert [node["reason_code"] for node in repo.nodes()] == ["baseline", "screened", "screened", "screened"]


def test_a_winner_over_an_older_incumbent_is_measured_again(tmp_path, cluster):
    repo = held_repo(tmp_path, cluster, 3)
    repo.write({"agent.sh": (repo.path / "agent.sh").read_text().replace("10000 + number", "5000 + number")})
    repo.commit()
    running = repo.start("run")
    assert wait_until(lambda: is_held(repo, cluster))
    (repo.outside / "go").touch()
    assert running.wait() == 0
    kept, *rest = repo.nodes()[1:]
    assert kept["outcome"] == "kept"
    assert [(node["outcome"], node["incumbent"]) for node in rest] == [("reverted", kept["id"])] * 2


def test_try_goes_on_when_its_node_is_taken_away(simple, cluster):
    repo = joined(simple("timeout = '10m'", "[sandbox]\nwritable = ['@OUTSIDE@']\n" + ON_CLUSTER), cluster)
    hold = "touch @OUTSIDE@/started; until [ -e @OUTSIDE@/go ]; do sleep 0.05; done\n"
    patch = repo.patch({"src/app.sh": hold + "cost=50\nanswer=$((ARBOR_SEED % 1000))\n"})
    trying = repo.start("try", "--patch", patch)
    assert wait_until((repo.outside / "started").exists)
    cluster.ask("scancel", *cluster.jobs())
    assert wait_until(lambda: "another is taken" in repo.progress_log.read_text())
    (repo.outside / "go").touch()
    assert trying.wait() == 0


def test_a_partition_that_is_not_there_is_a_usage_error(simple, cluster):
    result = joined(simple(rest=ON_CLUSTER + "partition = 'nowhere'"), cluster).arbor("run")
    assert result.status == 2
    assert "partition" in result["error"] and "[cluster]" in result["error"]


def replace_in_slurm(repo, program, script):
    """Arbor takes all of Slurm's programs from one folder, so the others are put beside it."""
    add_program(repo, program, script)
    for name in {"sbatch", "srun", "squeue", "scancel"} - {program}:
        (repo.folder / "bin" / name).symlink_to(f"/usr/bin/{name}")


def test_a_candidate_that_outgrows_its_node_crashes_and_the_rest_go_on(tunable, cluster):
    repo = joined(tunable('echo "score: $A"', "A = { values = [1, 2, 3], default = 1 }", ON_CLUSTER), cluster)
    replace_in_slurm(repo, "squeue", '/usr/bin/squeue "$@" | sed -E "s,^COMPLETED (.*/jobs/1-),OUT_OF_MEMORY \\1,"')
    assert repo.arbor("run")["proven"]
    assert [node["reason_code"] for node in repo.nodes()].count("out_of_memory") == 1


def test_doctor_shows_why_slurm_takes_no_job(simple, cluster):
    repo = joined(simple(rest=ON_CLUSTER), cluster)
    assert repo.arbor("doctor")["bench_reaches_code"]
    replace_in_slurm(repo, "sbatch", "echo 'Job violates accounting/QOS policy' >&2; exit 1")
    assert "QOS policy" in repo.arbor("doctor")["error"]


def test_a_stop_ends_the_wait_for_a_node(simple, cluster):
    repo = joined(simple(rest=ON_CLUSTER + "options = ['--begin=now+1hour']"), cluster)
    search = repo.start("run")
    assert wait_until(lambda: "waiting for a node" in (repo.arbor("status").answer.get("activity") or ""))
    repo.arbor("stop")
    assert search.wait() == 130
    assert wait_until(lambda: cluster.jobs() == [])
