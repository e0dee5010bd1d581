"""A real, and very weak, model on llama-server; and the recorded replies of a capable one."""

import shutil
import subprocess
import urllib.request

import pytest

from harness import ROOT, Repo, free_port, wait_until

LLAMA = ROOT / ".tools/llama"


@pytest.fixture
def llama_url():
    if not (LLAMA / "smollm2-f16.gguf").exists():
        pytest.skip("it needs a large download: scripts/setup-llama")
    port = free_port()
    command = [LLAMA / "bin/llama-server", "-m", LLAMA / "smollm2-f16.gguf", "--host", "127.0.0.1", "--port", str(port)]
    server = subprocess.Popen(
        [*command, "-c", "2048", "-np", "1"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )

    def is_ready():
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health")
        except OSError:
            return False

    try:
        assert wait_until(is_ready)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def test_a_campaign_with_a_real_small_model_ends_cleanly(simple, llama_url):
    model = f"[model]\nname = 'smollm2'\nurl = '{llama_url}'\nprice = 0\nmax_tokens = 64\nturns = 2"
    repo = simple(rest=f"[search]\nspecialists = 1\n[budget]\ntime = '3m'\n{model}")
    result = repo.arbor("run")
    assert (result.status, result["state"], result["cost_usd"]) == (0, "finished", 0)
    assert result["cost"]["orchestrator"]["output_tokens"] > 0
    assert "Retry" not in result.progress


def test_the_recorded_patches_apply_build_and_give_the_same_output(tmp_path):
    # Each changed line scores, so every sound patch is kept and no verdict depends on time.
    config = """
        [target]
        build = "make -j2"
        bench = "./thumbnails $ARBOR_SEED && echo score: $(git diff HEAD | wc -l | xargs expr 1 +)"
        edit = ["src/**", "stb/**"]
        same_output = true
        [objective]
        metric = "score"
        goal = "max"
        min_gain = "0.1%"
        [search]
        playbooks = []
    """
    repo = Repo(tmp_path, {}, commit=False)
    shutil.copytree(ROOT / "examples/thumbnails", repo.path, dirs_exist_ok=True)
    (repo.path / "stb").mkdir()
    for name in ("image", "image_write", "image_resize"):
        shutil.copy(f"/usr/include/stb/stb_{name}.h", repo.path / "stb")
    repo.write({"arbor.toml": config})
    repo.commit()
    result = repo.arbor("run", "--replay", "replies.jsonl")
    assert (result.status, result["recorded_replies"]) == (0, True) and "model-written" in result.progress
    assert len([change for change in result["changes"] if repo.arbor("show", str(change["node"]))["diff"]]) >= 3
    assert not {"wrong_output", "build_failed", "bench_failed"} & {node["reason_code"] for node in repo.nodes()}
