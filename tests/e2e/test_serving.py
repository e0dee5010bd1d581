"""[serve] and [load], against a stub. The objective is a number that the stub sets, so no verdict depends on time."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from provider import KEY, Provider, Reply, call, edit_and_submit, propose
from support import STUB_SERVER, add_playbook, add_program, lines_in

from harness import free_port, wait_until

COMMAND = "python3 -S server.py --port $ARBOR_PORT $ARBOR_ARGS"


def ways(text=""):
    return {"src/ways.txt": f"log=@OUTSIDE@ {text}\n"}


def logged(repo, name):
    return [json.loads(line) for line in lines_in(repo.outside / name)]


@pytest.fixture
def served(make):
    def make_served(serve="", load="", target="", objective="", rest="", command=COMMAND, original="", files=None):
        config = f"""
            [target]\nedit = ['src/**']\n{target}
            [serve]\ncommand = '{command}'\n{serve}
            [load]\nconcurrency = 4\nrequests = 8\ninput_tokens = 100\noutput_tokens = 16\n{load}
            [objective]\nmetric = 'total_input_tokens'\ngoal = 'min'\n{objective}
            [sandbox]\nwritable = ['@OUTSIDE@']\n{rest}
            """
        repo = make({"arbor.toml": config, **ways(original), **(files or {})}, commit=False)
        (repo.path / "server.py").write_text(STUB_SERVER.read_text())
        repo.commit()
        return repo

    return make_served


def test_a_keep_is_measured_on_many_starts_and_fresh_prompts_and_leaves_nothing_running(served):
    repo = served(load="sweep = [1, 2]")
    result = repo.attempt(ways("cost=50"))
    assert (result.status, result["gain"]) == (0, 1), result.answer
    metrics = result["metrics"]
    assert (metrics["accuracy"], metrics["completed"], metrics["total_output_tokens"]) == (1, 8, 128)
    assert metrics["output_throughput_per_gpu"] == metrics["output_throughput"] > 0
    assert [point["concurrency"] for point in result["frontier"]] == [1, 2, 4]
    assert len(logged(repo, "starts")) >= 2 * result["pairs"] >= 8
    drawn = [tuple(entry) for entry in logged(repo, "prompts") if len(entry[1].split()) == 100]
    assert len(set(drawn)) == len(drawn) > 24 * 8  # no process ever saw one twice
    seeds = [start["seed"] for start in logged(repo, "starts")]
    assert min(map(seeds.count, seeds)) >= 2 and len(set(seeds)) >= result["pairs"]
    assert repo.processes() == []


@pytest.mark.parametrize("overlay", ["true", "false"])
def test_a_later_start_finds_what_the_warm_up_cached_and_nothing_from_a_timed_load(served, overlay):
    repo = served(original="cache=.jit", rest=f"caches = ['~/.jit']\noverlay = {overlay}")
    repo.configure("output_tokens = 16", "output_tokens = 21")  # which tells a timed request from any other
    assert repo.attempt(ways("cache=.jit cost=50")).status == 0
    found = {name for start in logged(repo, "cached") for name in start}
    assert "16-False" in found and "21-False" not in found


def test_a_server_that_shortens_garbles_drops_or_replays_answers_is_never_kept(served):
    repo = served()
    for fault, reason, detail in [
        ("shorten", "wrong_output", "though ignore_eos was set"),
        ("pad", "limit_broken", "accuracy is"),
        ("garble", "limit_broken", "accuracy is"),
        ("replay", "limit_broken", "accuracy is"),
        ("garble-load", "wrong_output", "under load"),
        ("garble-some", "wrong_output", "under load"),
        ("pad-load", "wrong_output", "stop short"),
        ("drop", "bench_failed", "the stream broke off"),
        ("refuse", "bench_failed", "HTTP 500: no luck"),
    ]:
        result = repo.attempt(ways(f"cost=50 fault={fault}"))
        assert (result.status, result["reason_code"]) == (1, reason), fault
        assert detail in result["reason"], fault


def test_harmless_drift_passes_the_accuracy_gate(served):
    result = served().attempt(ways("cost=50 fault=drift"))
    assert result.status == 0, result.answer
    assert result["metrics"]["accuracy"] == pytest.approx(0.999, abs=1e-4)  # one token in ten, at odds of 0.99


def test_a_lower_limit_on_accuracy_is_honoured_but_excuses_no_missing_tokens(served):
    repo = served(objective="limits = ['accuracy >= 0.7']")
    assert "stop short" in repo.attempt(ways("cost=50 fault=pad-load"))["reason"]
    assert repo.attempt(ways("cost=50 fault=lossy"))["metrics"]["accuracy"] == pytest.approx(14 / 15)
    assert repo.nodes()[-1]["outcome"] == "kept"


def test_a_baseline_that_is_never_ready_does_not_outlast_the_budget_for_long(served):
    result = served(original="fault=never-ready").arbor("run", "--time", "1s")
    assert result.status == 3 and "nothing listened on $ARBOR_PORT" in result["error"]


def test_deaths_are_told_apart_and_their_cause_is_in_the_log(served):
    repo = served(target="timeout = '1h'")  # so a death that went unseen would hang the test
    died = repo.attempt(ways("fault=die"))
    assert (died["outcome"], died["reason_code"]) == ("crashed", "bench_failed")
    assert "Segmentation fault" in died["reason"] and "the spare is missing" in died["log"]
    assert repo.attempt(ways("fault=run-out"))["reason_code"] == "out_of_memory"
    assert repo.processes() == []


@pytest.mark.parametrize(("fault", "key"), [("never-ready", "start"), ("hang", "bench")])
def test_a_hang_ends_at_the_timeout(served, fault, key):
    repo = served(target=f"timeout = {{ {key} = '1h' }}")
    assert repo.attempt(ways("cost=200")).status == 1
    repo.configure("1h", "1s")
    assert repo.attempt(ways(f"fault={fault}"))["reason_code"] == "timed_out"
    assert repo.processes() == []


def test_a_baseline_that_dies_is_explained_by_its_signature(served):
    repo = served(serve="engine = 'stub'", original="fault=die")
    add_playbook(repo, "stub", "[[crash]]\npattern = 'spare is miss'\ncause = 'it has no spare'\nremedy = 'Buy one.'")
    result = repo.arbor("run")
    assert result.status == 3
    assert "as it has no spare" in result["error"] and result["error"].endswith("Buy one.")


def test_a_killed_arbor_takes_its_servers_with_it(served):
    repo = served(original="fault=hang")
    process = repo.start("run")
    assert wait_until((repo.outside / "prompts").exists)
    process.kill()
    process.communicate()
    assert wait_until(lambda: repo.processes() == [])


def test_a_playbook_is_checked_against_help_brings_what_it_needs_and_cures_a_crash(served):
    repo = served(serve="engine = 'stub'", rest="[search]\nplaybooks = ['stub']")
    add_playbook(
        repo,
        "stub",
        """
        step = [
          { id = "gone", args = "--old-cost 1", speedup = 9 },
          { id = "gpu", args = "--cost 1", device = "cuda", speedup = 9 },
          { id = "weights", args = "--new|--weights {prepared}/w", prepare = "echo {concurrency}0 >{prepared}/w" },
          { id = "bonus", args = "--bonus 20", needs = ["risk"], speedup = 2 },
          { id = "risk", args = "--fault die", remedy_only = true },
          { id = "spare", args = "--spare 1", remedy_only = true },
        ]
        crash = [{ pattern = "spare is missing", cause = "it has no spare", try = ["spare"] }]
        """,
    )
    result = repo.arbor("run")
    assert (result["proven"], result["gain"]) == (True, pytest.approx(4)), result.progress
    assert [point["concurrency"] for point in result["frontier"]] == [1, 4]
    outcomes = {node["title"]: node["outcome"] for node in repo.nodes()[1:]}
    assert outcomes == {"bonus + risk": "crashed", "bonus + risk + spare": "kept", "weights": "kept"}
    assert "--help lacks a flag of: --old-cost 1" in result.progress
    assert repo.arbor("tree")["constraints"] == []
    assert all(words in repo.plain("status").stdout for words in ("for each user", "tok/s -> "))

    folder = repo.folder / "an export"
    assert repo.arbor("export", str(folder)).status == 0
    output = subprocess.check_output(
        "./build.sh && ./bench.sh", shell=True, cwd=folder, env=repo.environment, text=True
    )
    assert repo.processes() == []
    assert float(dict(line.split(": ") for line in output.splitlines())["output_throughput_per_gpu"]) > 0
    args = logged(repo, "starts")[-1]["args"]
    assert args[:2] == ["--bonus", "20"] and (folder / args[-1]).read_text() == "40\n"


def test_a_flag_that_the_user_tunes_or_has_set_is_left_alone(served):
    command = "python3 -S server.py --port $ARBOR_PORT --cost $COST --bonus 5 $ARBOR_ARGS"
    repo = served(serve="engine = 'stub'", command=command, rest="[knobs.COST]\nvalues = [100, 200]\ndefault = 100")
    add_playbook(
        repo, "stub", "engine = {}\nstep = [{ id = 'cost', args = '-c 1' }, { id = 'bonus', args = '--bonus 5' }]"
    )
    assert repo.arbor("run").status == 0
    assert {"cost", "bonus"}.isdisjoint(node["title"] for node in repo.nodes())


@pytest.mark.usefixtures("sandbox")
def test_the_users_accuracy_command_and_check_reach_the_server(served):
    ask = """
        import json, os, urllib.request as web
        body = json.dumps({"model": "stub", "prompt": "Hello", "max_tokens": 4}).encode()
        text = web.urlopen(f"http://127.0.0.1:{os.environ['ARBOR_PORT']}/v1/completions", body).read()
        print("exact_match:", 0.2 if b"junk" in text else 0.8)
        """
    repo = served(
        serve="accuracy = 'python3 ask.py'\naccuracy_metric = 'exact_match'",
        target="check = 'python3 ask.py'",
        files={"ask.py": ask},
    )
    assert "accuracy is 0.2" in repo.attempt(ways("cost=50 fault=garble"))["reason"]
    assert repo.attempt(ways("fault=run-out-on-hello"))["reason_code"] == "out_of_memory"
    kept = repo.attempt(ways("cost=50"))
    assert (kept.status, kept["metrics"]["accuracy"]) == (0, 0.8)


def test_a_server_with_stop_is_stopped_after_each_start_and_never_runs_twice_at_once(served):
    repo = served(
        serve="stop = 'rmdir @OUTSIDE@/name'\nengine = 'stub'",
        command=f"mkdir @OUTSIDE@/name && ({COMMAND} &)",  # as `docker run -d --name` does
    )
    add_playbook(repo, "stub", "engine = {}\nstep = [{ id = 'a', args = '--cost 50' }, { id = 'b', args = '--gone' }]")
    assert repo.arbor("run")["gain"] == 1
    assert [node["title"] for node in repo.nodes()] == ["Baseline", "a"]
    assert not (repo.outside / "name").exists()


@pytest.mark.parametrize("setting", ["overlay = false", "enabled = false"])
def test_it_works_with_a_lesser_sandbox(served, setting):
    repo = served(rest=setting, target="check = 'test $ARBOR_PORT'")
    assert repo.attempt(ways("cost=50"))["gain"] == 1
    assert repo.processes() == []


def test_each_side_leases_its_own_idle_gpu_and_the_engine_profiles_itself(served):
    repo = served(serve="engine = 'stub'\ngpus = 1")
    rows = "0, GPU-a, 81920, 1, 9.0, H100", "1, GPU-busy, 81920, 70000, 9.0, H100", "2, GPU-c, 81920, 1, 9.0, H100"
    add_program(repo, "nvidia-smi", "".join(f"echo '{row}'\n" for row in rows))
    repo.environment.pop("CUDA_VISIBLE_DEVICES", None)
    add_playbook(
        repo, "stub", "[[engine.profiler]]\nenv.TRACES = '{folder}'\nstart = '/start_profile'\nstop = '/stop_profile'"
    )
    assert repo.attempt(ways("cost=50"))["metrics"]["gpus"] == 1
    assert {start["gpus"] for start in logged(repo, "starts")} == {"0", "2"}
    top = repo.arbor("profile")["bottlenecks"][0]
    assert (top["name"], top["group"], top["launches"]) == ("flash_fwd_kernel", "attention", 1)


def test_nsys_is_told_to_trace_the_load_and_not_the_start(served):
    repo = served()
    add_program(repo, "nvidia-smi", "echo '0, GPU-nsys, 81920, 1, 9.0, H100'")
    add_program(
        repo,
        "nsys",
        """
        echo "$1 $(cat @OUTSIDE@/prompts | wc -l)" >>@OUTSIDE@/nsys
        case $1 in
          launch) shift 4; exec "$@" ;;
          stats) printf 'Time (%%),Total Time (ns),Instances,Name\\n100,9,3,sgemm\\n' >"$8"_cuda_gpu_kern_sum.csv ;;
        esac
        """,
    )
    [kernel] = repo.arbor("profile")["bottlenecks"]
    assert kernel.items() >= {"name": "sgemm", "group": "gemm", "share": 1, "launches": 3}.items()
    seen = {verb: int(count) for verb, count in map(str.split, (repo.outside / "nsys").read_text().splitlines())}
    assert (seen["start"] - seen["launch"], seen["stop"] - seen["start"]) == (4, 4)


def test_a_dataset_is_used_and_its_faults_name_their_line(served):
    repo = served(load="dataset = 'prompts.jsonl'", files={"prompts.jsonl": '{"prompt": "mine"}\n\n{"prompt": 3}\n'})
    refused = repo.arbor("run")
    assert refused.status == 2 and "prompts.jsonl:3: this line has no prompt" in refused["error"]
    repo.write({"prompts.jsonl": '{"prompt": "mine", "output_tokens": "5"}\n'})
    repo.commit()
    assert repo.attempt(ways("cost=200"))["metrics"]["total_output_tokens"] == 40
    assert any(prompt.endswith("\nmine") for _, prompt in logged(repo, "prompts"))
    repo.write({"prompts.jsonl": '{"prompt": "another"}\n'})
    assert "a change to load.dataset" in repo.arbor("run")["error"]


def test_load_measures_a_server_that_is_up(served):
    repo = served()
    port = free_port()
    url = f"http://127.0.0.1:{port}/v1"
    environment = {**repo.environment, "ARBOR_SEED": "1"}
    command = [sys.executable, "server.py", "--port", str(port)]
    with subprocess.Popen(command, cwd=repo.path, env=environment) as server:
        try:
            assert wait_until(lambda: repo.arbor("load", url).status == 0)
            result = repo.arbor("load", url, "--requests=3", "--output-tokens=5", "--rate=100", "--concurrency=2")
        finally:
            for worker in Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split():
                os.kill(int(worker), signal.SIGKILL)
            server.kill()
    assert (result["completed"], result["total_output_tokens"], result["total_input_tokens"]) == (3, 15, 300)
    assert repo.arbor("load", url).status == 3
    assert repo.arbor("load", url, "--output-tokens", "0")["error"].startswith("--output-tokens must be from 1")


def test_an_engine_gets_the_users_settings_but_no_key_and_loads_models_from_the_cache(served):
    test = 'test "$VLLM_USE_V1 $NCCL_ALGO $HF_HUB_OFFLINE $VLLM_API_KEY$TRITON_CACHE_DIR" = "1 Ring 1 "'
    repo = served(command=f"{test} && {COMMAND}")
    repo.environment |= {"VLLM_USE_V1": "1", "NCCL_ALGO": "Ring", "VLLM_API_KEY": "sk-0123456789"}
    repo.environment["TRITON_CACHE_DIR"] = "/var/cache/triton"  # which a command could not write to
    repo.environment.pop("HF_HUB_OFFLINE", None)
    assert repo.attempt(ways("cost=50")).status == 0


def test_a_server_that_refuses_ignore_eos_is_asked_without_it(served):
    repo = served(original="strict=1")
    assert repo.attempt(ways("strict=1 cost=25 fault=shorten")).status == 1
    assert "end sooner" in repo.attempt(ways("strict=1 cost=25 fault=drift-and-end"))["reason"]
    assert repo.attempt(ways("strict=1 cost=50"))["metrics"]["total_output_tokens"] == 8 * 12


def test_a_candidate_cannot_earn_shorter_answers_by_refusing_ignore_eos(served):
    assert "HTTP 422" in served().attempt(ways("strict=1 cost=50"))["reason"]


def test_an_engine_forgets_earlier_requests_before_each_timed_load(served):
    repo = served(serve="engine = 'stub'", load="sweep = []")
    add_playbook(repo, "stub", "engine.reset = '/forget'")
    assert repo.attempt(ways("cost=50")).status == 0
    last_start = logged(repo, "prompts")[-1][0]
    prompts = [prompt for start, prompt in logged(repo, "prompts") if start == last_start]
    assert prompts[-9] == "forget" and "forget" not in prompts[-8:]


@pytest.mark.parametrize(("prompts", "titles"), [(8, ["Baseline", "guess"]), (7, ["Baseline"])])
def test_a_step_that_would_recite_answers_needs_a_prompt_for_each_request(served, prompts, titles):
    dataset = "".join(f'"prompt {number}"\n' for number in range(prompts))
    repo = served(serve="engine = 'stub'", load="dataset = 'd.jsonl'", files={"d.jsonl": dataset})
    add_playbook(repo, "stub", "engine = {}\nstep = [{ id = 'guess', args = '--cost 50', distinct_prompts = true }]")
    repo.arbor("run")
    assert [node["title"] for node in repo.nodes()] == titles


@pytest.mark.parametrize("overlay", ["true", "false"])
def test_other_flags_start_from_the_incumbents_compile_cache_and_other_sources_do_not(served, overlay):
    repo = served(serve="engine = 'stub'", original="cache=.jit", rest=f"caches = ['~/.jit']\noverlay = {overlay}")
    add_playbook(repo, "stub", "engine = {}\nstep = [{ id = 'a', args = '--cost 50' }]")
    assert repo.arbor("run")["gain"] == 1
    starts = list(zip(logged(repo, "starts"), logged(repo, "cached"), strict=True))
    assert next(cached for start, cached in starts if start["args"]) != []
    assert repo.attempt(ways("cache=.jit bonus=25")).status == 0
    assert [] in logged(repo, "cached")[len(starts) :]


def test_a_container_is_given_the_steps_variables(served):
    repo = served(serve="engine = 'stub'", command=f"echo $ARBOR_CONTAINER_ARGS >>@OUTSIDE@/options; {COMMAND}")
    step = "{ id = 'a', args = '--cost 50', env = { FAST = '1' } }"
    add_playbook(repo, "stub", f"engine = {{}}\nstep = [{step}]")
    assert repo.arbor("run")["gain"] == 1
    options = lines_in(repo.outside / "options")
    assert "CUDA_VISIBLE_DEVICES" in options[0] and "FAST" not in options[0]
    assert any(line.endswith("-e FAST") for line in options)
    assert repo.arbor("export", str(repo.folder / "out")).status == 0
    assert "-e FAST" in (repo.folder / "out/serve.sh").read_text()


def test_slow_starts_get_screens_and_one_comparison_of_the_likely_winners(served):
    repo = served(serve="engine = 'stub'", original="loading=2", load="sweep = []")
    steps = {"cost": "--cost 80", "bonus": "--bonus 10", "idle": "--spare 1", "wrong": "--fault garble"}
    listed = ", ".join(f"{{ id = '{name}', args = '{args}' }}" for name, args in steps.items())
    add_playbook(repo, "stub", f"engine = {{}}\nstep = [{listed}]")
    result = repo.arbor("run")
    assert (result["proven"], result["gain"]) == (True, pytest.approx(100 / 70 - 1))
    assert "under a short load" in result.progress
    assert [node["title"] for node in repo.nodes()[5:]] == ["Together: cost + bonus"]
    assert sum(start["args"] == ["--spare", "1"] for start in logged(repo, "starts")) == 1


def test_slow_servers_start_together_until_one_fails_for_it(served):
    repo = served(original="loading=2 loads-alone=1", load="sweep = []")
    assert repo.attempt(ways("loading=2 loads-alone=1 cost=50")).status == 0
    assert logged(repo, "clashes") == [1]


def test_on_a_slow_server_a_small_patch_waits_for_a_far_larger_one_that_is_on_its_way(served):
    is_measured = threading.Event()

    def write(request):
        if request.title == "Small":
            is_measured.wait()
            return edit_and_submit("bonus=0", "bonus=5", "src/ways.txt")
        if request.turn == 1:
            return Reply([("edit", {"path": "src/ways.txt", "old": "cost=100", "new": "cost=25"}), ("bench", {})])
        is_measured.set()
        wait_until(lambda: provider.asked("review"))
        time.sleep(2)  # in which the small one would have gone ahead
        return call("submit", summary="Done.")

    provider = Provider(
        plan=lambda request: propose("Small", "Large") if request.is_first_plan() else propose(), write=write
    )
    repo = served(
        original="loading=2 cost=100" + 8 * "\n" + "bonus=0",
        load="sweep = []",
        rest=f"[model]\nname = 'scripted'\nurl = '{provider.url}'\nkey_env = 'MY_KEY'",
    )
    repo.environment["MY_KEY"] = KEY
    process = repo.start("run")
    assert wait_until(lambda: provider.asked("review") and len(repo.nodes()) > 1, 180)
    process.kill()
    process.communicate()
    provider.close()
    assert repo.nodes()[1]["title"] == "Large"
