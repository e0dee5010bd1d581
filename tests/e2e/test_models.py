"""Campaigns with a scripted model, over the real HTTP client."""

import random
import signal
import threading
import time

import pytest
from provider import DOLLARS_EACH, GIVE_UP, HALVE, PRICE, Reply, call, edit_and_submit, propose

from harness import wait_until


def reason_codes(repo):
    return [node["reason_code"] for node in repo.nodes()[1:]]


def first_plan(*titles):
    asked = []

    def plan(request):
        asked.append(request)
        return propose(*titles) if len(asked) == 1 else propose()

    return plan


@pytest.mark.parametrize("api", ["anthropic", "openai", "openai-responses"])
def test_a_specialist_reads_edits_and_measures_and_its_patch_is_kept_and_billed(modelled, api):
    turns = [
        Reply(
            [
                ("read", {"path": "src/app.sh"}),
                ("search", {"pattern": "answer=\\S"}),
                ("lookup", {"words": "false sharing"}),
            ]
        ),
        Reply([("edit", {"path": "src/app.sh", "old": "cost=100", "new": "cost=50"}), ("bench", {})]),
        call("run", command="grep cost src/app.sh; echo changed >src/app.sh"),
        call("submit", title="Halve the cost", summary="Half is less."),
    ]
    repo, provider = modelled(PRICE, api=api, write=lambda request: turns[request.turn - 1])
    result = repo.arbor("run")
    assert (result.status, result["proven"], result["gain"]) == (0, True, 1.0)
    seen = [request.last for request in provider.asked("write")]
    assert "src/app.sh:2: answer=" in seen[1] and "pad each thread" in seen[1]
    assert "100 before, 50 with your change" in seen[2]
    assert "cost=50" in seen[3]
    assert result["cost_usd"] == pytest.approx(DOLLARS_EACH * len(provider.requests))
    assert {role: bill["requests"] for role, bill in result["cost"].items()} == {
        "orchestrator": 2,
        "specialist": 4,
        "critic": 4,  # a review, and three replies that hold no differential test
    }
    node = repo.arbor("show", "1")
    assert (node["title"], node["cost_usd"]) == ("Halve the cost", pytest.approx(8 * DOLLARS_EACH))
    assert "Half is less." in repo.git("log", "-1", "arbor/best")
    assert len(repo.arbor("tasks", str(node["task"]))["messages"]) == 9


def test_the_budget_in_dollars_holds_with_several_at_work_and_can_be_raised(modelled):
    def write(request):
        return call("read", path="src/app.sh", first_line=request.turn) if request.turn < 15 else HALVE

    repo, provider = modelled(PRICE, "[budget]\ncost = 0.5", plan=first_plan("A", "B", "C"), write=write)
    result = repo.arbor("run")
    assert (result.status, result["stop_code"]) == (0, "cost")
    assert result["cost_usd"] == pytest.approx(DOLLARS_EACH * len(provider.requests))
    assert 0.1 < result["cost_usd"] <= 0.5
    assert all(request.body["max_tokens"] * 100 / 1e6 <= 0.5 for request in provider.requests)
    repo.configure("cost = 0.5", "cost = 5")
    assert repo.arbor("run")["gain"] == 1.0
    turns = [(request.title, request.turn) for request in provider.asked("write")]
    assert len(turns) == len(set(turns))


def test_a_resume_after_a_kill_goes_on_from_the_last_reply(modelled):
    killed = threading.Event()

    def write(request):
        if request.turn == 1:
            return call("edit", path="src/app.sh", old="cost=100", new="cost=25")
        killed.wait()
        return call("submit", summary="Done.")

    repo, provider = modelled(write=write)
    process = repo.start("run")
    assert wait_until(lambda: len(provider.asked("write")) == 2)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    killed.set()
    assert repo.arbor("run")["gain"] == 3.0
    assert [request.turn for request in provider.asked("write")] == [1, 2, 2]
    assert len(provider.asked("plan")) == 2


def test_prose_is_asked_again_a_bounded_number_of_times_and_never_measured(modelled):
    prose = Reply(text="I would suggest making it faster.")
    repo, provider = modelled(plan=lambda _: prose, write=lambda _: prose)
    result = repo.arbor("run")
    assert (result.status, result["nodes"]) == (0, 1) and "gave no candidate" in result["stop"]
    assert max(request.turn for request in provider.requests) == 3
    assert "called no tool" in next(request for request in provider.asked("write") if request.turn == 2).last


@pytest.mark.parametrize("api", ["anthropic", "openai", "openai-responses"])
def test_a_reply_that_is_cut_off_or_never_ends_its_reasoning_is_not_used(modelled, api):
    block = "src/app.sh\n<<<<<<< SEARCH\ncost=100\n=======\ncost=1\n>>>>>>> REPLACE\n"
    turns = [
        Reply(edit_and_submit("cost=100", "cost=2").calls, cut_off=True),
        Reply(text="<think>Perhaps\n" + block),
        HALVE,
    ]
    repo, provider = modelled(api=api, write=lambda request: turns[request.turn - 1])
    assert repo.arbor("run")["gain"] == 1.0
    assert ["cut off" in request.last for request in provider.asked("write")] == [False, True, True]


def test_tools_reach_nothing_outside_the_editable_sources(modelled):
    def write(request):
        if request.turn > 1:
            return GIVE_UP
        private = str(repo.outside / "private")
        reads = [
            ("read", {"path": path}) for path in [private, "../outside/private", "src/link", "untracked", ".git/config"]
        ]
        paths = [
            private,
            "../outside/new",
            "check.sh",
            "arbor.toml",
            "src/../bench.sh",
            "src/link",
            "src/.git/x",
            "src/app.sh/x",
        ]
        marked = ("edit", {"path": "src/marked.sh", "old": "fixed=1", "new": "fixed=2"})
        return Reply(
            [
                *reads,
                ("search", {"pattern": "x", "path": ".."}),
                *(("write", {"path": p, "content": "x"}) for p in paths),
                marked,
            ]
        )

    repo, provider = modelled(
        files={"src/marked.sh": "fixed=1\n# EVOLVE-BLOCK-START\nfree=1\n# EVOLVE-BLOCK-END\n"}, write=write
    )
    (repo.outside / "private").write_text("PRIVATE TEXT")
    (repo.path / "src/link").symlink_to(repo.outside / "private")
    repo.commit()
    (repo.path / "untracked").write_text("PRIVATE TEXT")
    assert repo.arbor("run")["nodes"] == 1
    results = repo.arbor("tasks", "2")["messages"][3]["results"]
    assert len(results) == 15 and all(result["is_error"] for result in results)
    assert not any("PRIVATE TEXT" in request.text for request in provider.requests)
    assert [path.read_text() for path in repo.outside.iterdir()] == ["PRIVATE TEXT"]
    outside_marks = repo.attempt({"src/marked.sh": "fixed=2\n# EVOLVE-BLOCK-START\nfree=1\n# EVOLVE-BLOCK-END\n"})
    assert outside_marks["reason_code"] == "frozen_file"


def test_a_model_without_tools_and_with_a_small_context_writes_its_edits_as_text(modelled):
    def small(text):
        def answer(request):
            if "tools" in request.body:
                return Reply(status=400, error={"message": "scripted does not support tools"})
            if len(request.text) > 9000:
                return Reply(status=400, error={"type": "exceed_context_size_error", "message": "too long"})
            return Reply(text=text(request))

        return answer

    plan = '{"actions": [{"title": "Less", "instructions": "Do it."}]}'
    repo, _ = modelled(
        plan=small(
            lambda request: f"```json\n{plan}\n```" if "Nothing has been" in request.brief else '{"actions": []}'
        ),
        write=small(
            lambda _: "Less.\n```sh\nsrc/app.sh\n<<<<<<< SEARCH\n  cost = 100\n=======\n  cost=50\n>>>>>>> REPLACE\n```"
        ),
        review=small(lambda _: '{"verdict": "pass"}'),
    )
    assert repo.arbor("run")["gain"] == 1.0
    assert [task["outcome"] for task in repo.arbor("tasks")["tasks"]][:3] == [
        "proposed 1 action",
        "#1 kept",
        "found no cheat",
    ]


@pytest.mark.parametrize("heading", ["", "src/app.sh\n"])
def test_a_whole_file_is_taken_as_an_edit_and_an_excerpt_is_not(modelled, heading):
    fences = ["cost=50", "cost=50\nanswer=wrong_as_it_stands", "cost=50\nanswer=$((ARBOR_SEED % 1000))"]
    repo, provider = modelled(write=lambda request: Reply(text=f"{heading}```sh\n{fences[request.turn - 1]}\n```"))
    assert repo.arbor("run")["gain"] == 1.0
    _, after_excerpt, after_wrong = (request.last for request in provider.asked("write"))
    assert "held no edit" in after_excerpt and "check failed" in after_wrong


def test_a_quotation_of_a_frozen_file_is_no_edit(modelled):
    quotation = Reply(text="bench.sh\n```sh\n. src/app.sh\necho 'answer and cost'\n```")
    repo, provider = modelled(write=lambda request: quotation if request.turn == 1 else HALVE)
    assert repo.arbor("run")["gain"] == 1.0
    assert "held no edit" in provider.asked("write")[1].last


def test_a_repeated_patch_is_not_measured_again_and_a_repeated_bad_call_ends_the_task(modelled):
    def diagnose(_):
        return call("report", cause="Too timid.", retry={"title": "Once more", "instructions": "Again."})

    def write(request):
        comment = "  # this time" if request.title == "Once more" else ""
        return (
            edit_and_submit("cost=100", "cost=120" + comment)
            if request.turn == 1
            else call("submit", summary="Scripted.")
        )

    repo, provider = modelled(write=write, diagnose=diagnose)
    repo.arbor("run")
    assert reason_codes(repo) == ["worse"]
    again = [request for request in provider.asked("write") if request.title == "Once more"]
    assert "+cost=120" in again[0].brief and "has had its verdict" in again[1].last
    assert "made this very call before" in again[-1].last and len(again) <= 5


def test_specialists_work_at_once_and_a_stale_patch_is_rebased_or_redone(modelled):
    together = threading.Barrier(3)
    edits = {"First": ("a=40", "a=20"), "Last": ("b=40", "b=20"), "Clash": ("a=40", "a=10")}

    def write(request):
        if "no longer applies" in request.brief:
            return edit_and_submit("a=20", "a=10")
        together.wait(60)
        if request.title != "First":
            assert wait_until(lambda: "kept" in [node["outcome"] for node in repo.nodes()[1:]])
        return edit_and_submit(*edits[request.title])

    source = "a=40\n" + ":\n" * 2 + "b=40\ncost=$((a + b + 20))\nanswer=$((ARBOR_SEED % 1000))\n"
    repo, _ = modelled(files={"src/app.sh": source}, plan=first_plan(*edits), write=write)
    assert repo.arbor("run")["gain"] == 1.0
    assert reason_codes(repo) == ["better"] * 3


def test_each_role_has_its_model_and_the_first_of_a_race_to_be_kept_wins(modelled):
    def write(request):
        if request.body["model"] == "slow":
            provider.closing.wait()
        return HALVE

    repo, provider = modelled(
        "critic = false\n[model.orchestrator]\nname = 'planner'\n[[model.race]]\nname = 'slow'", write=write
    )
    assert repo.arbor("run")["gain"] == 1.0
    tasks = [(task["worker"], task["outcome"]) for task in repo.arbor("tasks")["tasks"]]
    assert tasks[:3] == [("planner", "proposed 1 action"), ("scripted", "#1 kept"), ("slow", "scripted won the race")]
    assert not provider.asked("review")


def test_the_users_skills_and_manuals_reach_the_brief(modelled):
    manual = "# Timers\n" + "Nothing here.\n" * 30 + "# Costs\nThe Z9 chip halves its cost on even lines.\n"
    repo, provider = modelled(rest="[search]\nskills = ['docs']", files={"docs/z9.md": manual})
    (repo.home / "arbor/skills").mkdir(parents=True)
    (repo.home / "arbor/skills/house.md").write_bytes(
        "---\r\nfor: Specialist\r\n---\r\nOur house style.".encode("utf-8-sig")
    )
    repo.arbor("run")
    assert "Our house style." in provider.asked("write")[0].text and "house style" not in provider.asked("plan")[0].text
    assert "Z9 chip" in provider.asked("write")[0].brief and "Nothing here" not in provider.asked("write")[0].brief


def test_a_recording_replays_without_a_key_and_says_so(modelled):
    repo, provider = modelled(write=lambda _: HALVE)
    repo.arbor("run")
    recording = repo.folder / "replies.jsonl"
    repo.arbor("tasks", "--record", str(recording), "--label", "scripted by a test")
    assert "ARBOR_SEED" not in recording.read_text()
    asked = len(provider.requests)
    del repo.environment["MY_KEY"]
    result = repo.arbor("run", "--fresh", "--replay", str(recording))
    assert (result["gain"], result["recorded_replies"], result["cost_usd"]) == (1.0, True, 0)
    assert "recorded (scripted by a test)" in result.progress and len(provider.requests) == asked
    assert repo.arbor("run", "--replay", "check.sh").status == 2
    assert "Give one of them" in repo.arbor("run", "--replay", str(recording), "--model", "none")["error"]
    repo.arbor("run", "--fresh", "--model", "none")
    assert repo.arbor("run", "--replay", str(recording))["gain"] == 1.0


def test_the_orchestrator_is_shown_the_source_of_a_hot_function_that_was_inlined(modelled):
    source = """
        #include <time.h>
        static inline __attribute__((always_inline)) unsigned churn(unsigned x) {
          for (int i = 0; i < 1000000; ++i) x = x * x + 12345;
          return x;
        }
        int main(int count, char** words) {
          volatile unsigned sink = count;
          while (clock() < CLOCKS_PER_SEC / 10) sink = churn(sink);
        }
    """
    files = {"src/main.c": source, "bench.sh": "./main; echo cost: 100\n"}
    repo, provider = modelled(
        rest="[search]\nplaybooks = []", target="build = 'cc -O2 src/main.c -o main'", files=files
    )
    repo.arbor("run")
    profile, sources = provider.asked("plan")[0].brief.split("## Profile")[1].split("## The hot spots' sources")
    assert (
        "churn, from main" in profile
        and "src/main.c:3  for (int i" in profile
        and "churn is at src/main.c:2-5" in profile
    )
    assert "12345" in sources.split("## Files")[0]
    assert repo.arbor("profile")["bottlenecks"][0]["name"] == "churn"


def test_kills_at_random_moments_lose_no_task_and_judge_none_twice(modelled):
    def write(request):
        name = request.title.lower()
        return call("read", path="src/app.sh") if request.turn == 1 else edit_and_submit(f"{name}=20", f"{name}=5")

    def plan(request):
        return (
            propose(*"ABCD")
            if "Nothing has been tried" in request.brief and "other work" not in request.brief
            else None
        )

    source = "".join(f"{name}=20\n" + ":\n" * 7 for name in "abcd") + "cost=$((a + b + c + d + 40))\n"
    repo, _ = modelled(files={"src/app.sh": source + "answer=$((ARBOR_SEED % 1000))\n"}, plan=plan, write=write)
    chance = random.Random(1)
    for _ in range(12):
        process = repo.start("run")
        time.sleep(chance.uniform(0.1, 0.9))
        process.kill()
        process.communicate()
    assert repo.arbor("run")["gain"] == 1.0
    assert reason_codes(repo) == ["better"] * 4
    assert {task["stage"] for task in repo.arbor("tasks")["tasks"]} == {"closed"}
    assert wait_until(lambda: not repo.processes())
