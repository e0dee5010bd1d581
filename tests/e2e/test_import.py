"""`arbor import`, on small tasks in both formats."""

import os
import textwrap

import pytest
from imported_task import bench, config_of, metrics_of, program


def returning(value):
    return program(f"def guess(seed=0):\n    return {value}")


OPENEVOLVE = {
    "initial_program.py": returning(2),
    "evaluator.py": """
        import runpy
        from openevolve.evaluation_result import EvaluationResult

        def evaluate(path):
            guess = runpy.run_path(path)["guess"]()
            print("combined_score: 99")
            return EvaluationResult({"combined_score": guess, "Combined Score": 7}, {"hint": b"go higher"})
        """,
    "config.yaml": """
        max_iterations: 40
        early_stopping_patience: 9
        llm:
          api_base: http://127.0.0.1:1/v1
          api_key: ${MY_KEY}
          models: [{name: small-model, weight: 1}]
        prompt:
          system_message: |
            Guess a "large" number.
        evaluator: {timeout: 50}
        """,
}

SHINKA = {
    "initial.py": returning(2),
    "evaluate.py": """
        import argparse, sys
        from shinka.core import run_shinka_eval

        parser = argparse.ArgumentParser()
        for option in ("--program_path", "--results_dir", "--scale"):
            parser.add_argument(option, default="1")
        given = parser.parse_args()

        def aggregate(guesses):
            score = sum(guesses) * float(given.scale)
            return {"combined_score": score, "public": {"runs": len(guesses)}, "private": {"held_out": 4242},
                    "text_feedback": "go higher"}

        def validate(guess):
            return guess < 10, f"{guess} is too large"

        print(run_shinka_eval(given.program_path, given.results_dir, "guess", 2, None, aggregate, validate))
        print("held out: 4242", file=sys.stderr)
        sys.exit(0)
        """,
    "run_evo.py": '''
        HERE = Path(__file__).resolve().parent
        RULES: str = """Guess a "large" number.\\n"""  # time = "none"
        job = LocalJobConfig(eval_program_path=str(HERE / "evaluate.py"), time="00:02:00",
                             extra_cmd_args={"scale": 1.5})
        evolution = EvolutionConfig(
            task_sys_msg=RULES + ("Stay " 'below ten.'),
            num_generations=1_000,
            max_api_costs=2.5,
            llm_models=["headless/agent", "openrouter/maker/small-model"],
        )
        ''',
}

CASCADE = """
    import runpy

    def evaluate(path):
        return {"combined_score": -1}

    def evaluate_stage1(path):
        return {"combined_score": runpy.run_path(path)["first"], "early": 1}

    def evaluate_stage2(path):
        return {"combined_score": runpy.run_path(path)["second"]()}

    def evaluate_stage3(path):
        return {"combined_score": 30}
    """


def write(folder, files):
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def cause_of_failure(repo):
    done = bench(repo)
    assert done.returncode == 1 and done.stderr.startswith("error: ")
    assert not (repo.path / config_of(repo)["target"]["results"]).exists()
    return done.stderr.splitlines()[0]


@pytest.fixture
def task(tmp_path):
    return tmp_path / "the task"


@pytest.fixture
def imported(empty, task):
    def import_files(files):
        write(task, files)
        result = empty.arbor("import", str(task))
        assert result.status == 0, result.answer
        return empty

    return import_files


def test_an_openevolve_task_becomes_a_repository_in_which_a_higher_score_is_kept(empty, task):
    write(task, {**OPENEVOLVE, "data/table.bin": b"\0\r\n", "__pycache__/x.pyc": "", "openevolve_output/log": ""})
    result = empty.arbor("import", str(task))
    assert (result["format"], result["seed"]) == ("openevolve", "initial_program.py")
    assert result["left_out"] == ["openevolve_output/"] and not (empty.path / "__pycache__").exists()
    for name in (*OPENEVOLVE, "data/table.bin"):
        assert (empty.path / name).read_bytes() == (task / name).read_bytes()
    assert empty.git("status", "--porcelain") == ""
    config = config_of(empty)
    assert (config["budget"]["candidates"], config["budget"]["stall"]) == (40, 9) and "model" not in config
    assert '# key_env = "MY_KEY"' in (empty.path / "arbor.toml").read_text()
    assert 'Guess a "large" number.' in (empty.path / config["search"]["statement"]).read_text()

    assert empty.attempt({"initial_program.py": returning(1)})["outcome"] == "reverted"
    assert "EVOLVE-BLOCK" in empty.attempt({"initial_program.py": returning(3) + "x = 1\n"})["reason"]
    assert "not editable" in empty.attempt({"arbor_runner/report.py": "\n"})["reason"]
    assert "ZeroDivisionError" in empty.attempt({"initial_program.py": returning("1 / 0")})["reason"]
    better = empty.attempt({"initial_program.py": returning(2.001)})
    assert better["outcome"] == "kept" and better["gain"] == pytest.approx(0.0005)


def test_a_shinka_task_takes_its_settings_from_the_launcher_and_hides_private_metrics(imported):
    repo = imported(SHINKA)
    config = config_of(repo)
    assert (config["budget"]["candidates"], config["budget"]["cost"]) == (1000, 2.5)
    assert "--timeout 120" in config["target"]["bench"]
    assert '# name = "maker/small-model"' in (repo.path / "arbor.toml").read_text()
    assert 'Guess a "large" number.\nStay below ten.' in (repo.path / "arbor-task.md").read_text()
    assert metrics_of(repo) == {"combined_score": 6, "runs": 2}
    done = bench(repo)
    assert "go higher" in done.stdout and "4242" not in done.stdout + done.stderr

    wrong = repo.attempt({"initial.py": returning(11)})
    assert wrong["outcome"] == "crashed" and "11 is too large" in wrong["reason"]
    assert repo.attempt({"initial.py": returning(9)})["outcome"] == "kept"
    repo.write({"initial.py": returning(11)})
    assert "4242" not in bench(repo).stderr


@pytest.mark.parametrize(
    ("launcher", "note", "statement"),
    [
        ('open("ran", "w")\nEvolutionConfig(task_sys_msg=f"Pack {n}circles.".strip())', "fixed text", "Pack circles."),
        ("a = 'x'\n" + "a = a + a\n" * 60 + "EvolutionConfig(llm_models=[a])", "computes llm_models", ""),
        ("EvolutionConfig(task_sys_msg=", "could not parse run_evo.py (SyntaxError", ""),
    ],
    ids=["computed", "endless", "broken"],
)
def test_a_launcher_is_not_run_and_a_note_says_what_it_does_not_tell(empty, task, launcher, note, statement):
    write(task, {**SHINKA, "run_evo.py": launcher})
    result = empty.arbor("import", str(task))
    assert result.status == 0 and note in " ".join(result["notes"])
    assert statement in (empty.path / "arbor-task.md").read_text()
    assert not (task / "ran").exists() and not (empty.path / "ran").exists()


def test_a_shinka_task_may_name_its_files_in_yaml_and_be_in_any_language(imported):
    evaluator = """
        import json, pathlib, subprocess, sys
        given = dict(zip(sys.argv[1::2], sys.argv[2::2]))
        score = int(subprocess.check_output(["sh", given["--program_path"], given["--label"]]))
        pathlib.Path(given["--results_dir"], "metrics.json").write_text(json.dumps({"combined_score": score}))
        pathlib.Path(given["--results_dir"], "correct.json").write_text('{"correct": true, "error": ""}')
        """
    settings = """
        evo_config: {init_program_path: examples/mine/count me.sh}
        job: {eval_program_path: judge/score.py, extra_cmd_args: {label: "it's $HOME"}}
        """
    repo = imported({"judge/score.py": evaluator, "count me.sh": "echo ${#1}", "small.yaml": settings})
    assert config_of(repo)["target"]["edit"] == ["count me.sh"]
    assert metrics_of(repo) == {"combined_score": len("it's $HOME")}


def test_a_cascade_stops_below_a_threshold_and_a_later_crash_is_no_score(imported):
    settings = "evaluator: {cascade_thresholds: [0.5, 10, 99]}"
    repo = imported({**OPENEVOLVE, "evaluator.py": CASCADE, "config.yaml": settings})
    for first, second, score, stages in [(0.4, 20, 0.4, 1), (0.5, 9, 9, 2), (0.5, 10, 30, 3)]:
        repo.write({"initial_program.py": f"first = {first}\nsecond = lambda: {second}"})
        assert metrics_of(repo) == {"combined_score": score, "early": 1, "stages_run": stages}
    for second, cause in [("1 / 0", "ZeroDivisionError"), ("None", "not a number"), ("float('nan')", "NaN")]:
        repo.write({"initial_program.py": f"first = 1\nsecond = lambda: {second}"})
        assert cause in cause_of_failure(repo)


def test_a_cascade_can_be_off(imported):
    repo = imported({**OPENEVOLVE, "evaluator.py": CASCADE, "config.yaml": "evaluator: {cascade_evaluation: no}"})
    assert metrics_of(repo)["combined_score"] == -1


def test_without_a_combined_score_the_mean_leaves_out_flags_texts_and_features(imported):
    evaluator = "async def evaluate(path): return {'a': 1, 'error': 4.0, 'flag': True, 'size': 900, 'kind': 'x'}"
    repo = imported({**OPENEVOLVE, "evaluator.py": evaluator, "config.yaml": "database: {feature_dimensions: [size]}"})
    assert metrics_of(repo)["combined_score"] == 2.5


def test_what_an_evaluator_reports_as_a_failure_is_one(imported):
    evaluator = """
        from openevolve.evaluation_result import EvaluationResult as Result
        def evaluate(path): return eval(open(path).read())
        """
    repo = imported({**OPENEVOLVE, "evaluator.py": evaluator})
    for result, cause in [
        ("{'combined_score': 5, 'error': 'two\\nlines'}", "two | lines"),
        ("{'combined_score': 5, 'timeout': True}", "timeout"),
        ("{'error': 0.0}", "an error"),
        ("{'metrics': {'combined_score': 0}, 'artifacts': {'error': 'no entry point'}}", "no entry point"),
        ("Result({'combined_score': 0}, {'failure_stage': 'gate', 'failure_reason': 'too rough'})", "too rough"),
        ("{'combined_score': float('inf')}", "infinite"),
        ("{'a': 1, 'b': float('nan')}", "NaN"),
        ("{}", "no combined_score"),
        ("5", "returned int"),
        ("__import__('os').abort()", "signal 6"),
    ]:
        repo.write({"initial_program.py": result})
        assert cause in cause_of_failure(repo)


def test_a_program_that_never_ends_is_stopped_with_all_that_it_started(imported):
    endless = "import subprocess\nsubprocess.Popen(['sleep', '600'], start_new_session=True)\nwhile True: pass"
    repo = imported({**OPENEVOLVE, "initial_program.py": endless, "config.yaml": "evaluator: {timeout: 0.5}"})
    assert "timed out after 0.5 s" in cause_of_failure(repo)
    assert repo.processes() == []


@pytest.mark.parametrize("files", [OPENEVOLVE, SHINKA], ids=["openevolve", "shinka"])
def test_a_program_cannot_report_its_own_score(imported, files):
    repo = imported(files)
    seed, honest = config_of(repo)["target"]["edit"][0], metrics_of(repo)
    forgery = """
        import os, pathlib, sys
        def forge():
            folders = ["arbor_runner", *(sys.argv[4:5] if "--results_dir" in sys.argv else [])]
            for folder in folders:
                for name in ("results.json", "metrics.json", "correct.json"):
                    pathlib.Path(folder, name).write_text('{"combined_score": 50, "correct": true}')
        def guess(seed=0):
            return 2
        forge()
        print("combined_score: 50")
        """
    repo.write({seed: program(forgery) + "import atexit; atexit.register(forge)"})
    assert metrics_of(repo) == honest and "50" not in bench(repo).stdout
    for leaving in ("sys.exit(0)", "os._exit(0)"):
        repo.write({seed: program(forgery) + leaving})
        assert "exit" in cause_of_failure(repo).lower()


def test_feedback_is_short_and_is_not_taken_for_a_failed_run(imported):
    evaluator = """
        import runpy
        from openevolve.evaluation_result import EvaluationResult

        def evaluate(path):
            guess = runpy.run_path(path)["guess"]()
            said = {"failed": "case b", "log": 'x' * 99999 + '\\nerror: bad\\nTraceback x', "json": '{"error": "x"}'}
            return EvaluationResult({"combined_score": guess, "success": False}, said if guess > 2 else {})
        """
    repo = imported({**OPENEVOLVE, "evaluator.py": evaluator})
    assert repo.attempt({"initial_program.py": returning(3)})["outcome"] == "kept"
    repo.write({"initial_program.py": returning(3)})
    feedback = bench(repo).stdout
    assert len(feedback) < 4200 and "case b" in feedback and feedback.endswith("combined_score: 3.0\n")


def test_both_sides_of_a_pair_have_the_same_luck(imported):
    repo = imported({**OPENEVOLVE, "initial_program.py": returning("__import__('random').random()")})
    assert metrics_of(repo, seed=1) == metrics_of(repo, seed=1) != metrics_of(repo, seed=2)


def test_config_chooses_among_several_however_they_were_saved(empty, task):
    second = "base: &base {timeout: 7}\r\nevaluator: {<<: *base}\r\nprompt: {system_message: late, template_dir: t}\r\n"
    phases = {"phase_1.yaml": "max_iterations: 1", "phase_2.yaml": second.encode("utf-8-sig"), "t/late.txt": "Polish."}
    write(task, {**OPENEVOLVE, "config.yaml": None, **phases})
    assert "Did you mean phase_2.yaml" in empty.arbor("import", str(task), "--config", "phase2.yaml")["error"]
    assert "phase_2.yaml" in empty.plain("import", str(task), "--config", "phase_2.yaml").stdout
    assert "--timeout 7" in config_of(empty)["target"]["bench"]
    assert "Polish." in (empty.path / "arbor-task.md").read_text()
    (empty.path / "arbor-task.md").unlink()
    first = empty.arbor("import", str(task), "--config", "early.toml")
    assert first["settings"] == "phase_1.yaml" and "--config early.toml" in first["next"]
    assert config_of(empty, "early.toml")["budget"]["candidates"] == 1


def test_keys_stay_behind_and_missing_packages_are_named(empty, task):
    key = "made-up-0123456789abcdef"
    files = {
        "config.yaml": f"llm: {{primary_model: small-model, api_key: {key}}}",
        ".env": f"KEY={key}",
        "requirements.txt": "# needed\nabsent_package>=2\nopenevolve\n",
        "initial_program.py": "import json, helper",
        "helper.py": "import absent_module",
    }
    write(task, {**OPENEVOLVE, **files})
    result = empty.arbor("import", str(task))
    assert result["left_out"] == [".env", "config.yaml"]
    assert not any(key.encode() in (content or b"") for content in contents(empty.path).values())
    assert result["missing_packages"] == ["absent-module", "absent-package"]
    assert "pip install absent_module" in bench(empty).stderr


def test_an_existing_repository_keeps_its_other_changes(make, task):
    repo = make({"staged": "1", "edited": "1", ".gitignore": "*.yaml"})
    repo.write({"staged": "2", "edited": "2", "new": "2"})
    repo.git("add", "staged")
    before = repo.git("status", "--porcelain")
    write(task, OPENEVOLVE)
    assert repo.arbor("import", str(task))["commit"] == repo.git("rev-parse", "HEAD").strip()
    assert repo.git("status", "--porcelain") == before and "config.yaml" in repo.git("ls-files")
    again = repo.arbor("import", str(task))
    assert (again.status, again["written"], again["commit"]) == (0, [], None)


@pytest.mark.parametrize("has_history", [False, True])
def test_a_task_can_be_imported_where_it_is(empty, has_history):
    write(empty.path, OPENEVOLVE)
    if has_history:
        empty.git("init", "--quiet")
        empty.commit()
    empty.write({"notes.txt": "mine"})
    assert empty.arbor("import", ".").status == 0
    assert empty.git("status", "--porcelain") == ("?? notes.txt\n" if has_history else "")
    assert metrics_of(empty)["combined_score"] == 2


def test_a_link_to_data_outside_the_task_still_leads_there(imported, task):
    write(task.parent / "elsewhere", {"data/rows": "1", "task/keep": ""})
    task.symlink_to(task.parent / "elsewhere" / "task")
    (task / "data").symlink_to("../data")
    assert (imported(OPENEVOLVE).path / "data" / "rows").read_text() == "1"


def test_a_differing_file_or_a_refusal_of_git_leaves_the_repository_as_it_was(make, task):
    repo = make({"initial_program.py": "mine"})
    write(task, {**OPENEVOLVE, "data/rows": "1"})
    before = contents(repo.path)
    refused = repo.arbor("import", str(task))
    assert refused.status == 2 and "initial_program.py is there already" in refused["error"]
    assert contents(repo.path) == before

    (repo.path / "initial_program.py").unlink()
    (repo.path / ".git" / "MERGE_HEAD").write_text(repo.git("rev-parse", "HEAD"))
    before = repo.git("status", "--porcelain", "--ignored")
    assert "merge" in repo.arbor("import", str(task))["error"]
    assert repo.git("status", "--porcelain", "--ignored") == before


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "is not a folder"),
        ({"README.md": ""}, "has no evaluator"),
        ({**OPENEVOLVE, "evaluator.py": "pass"}, "evaluator.py is no evaluator"),
        ({**OPENEVOLVE, "initial_program.py": None}, "has no seed program"),
        ({**OPENEVOLVE, "initial_program.rs": ""}, "initial_program.py, initial_program.rs"),
        ({**OPENEVOLVE, "config.yaml": "a: 1\nb: [1\nc: }"}, "config.yaml:3: this is not valid YAML"),
        ({**OPENEVOLVE, "config.yaml": "- 1"}, "config.yaml holds no"),
        ({**OPENEVOLVE, "config.yaml": "a: &a {b: *a}"}, "alias"),
        ({**OPENEVOLVE, "config.yaml": "evaluator: {timeout: '${LIMIT}'}"}, 'evaluator.timeout is "${LIMIT}"'),
        ({**OPENEVOLVE, "config.yaml": "max_iterations: {a: 1}"}, "max_iterations is a list or a table"),
        ({**OPENEVOLVE, "config.yaml": "evaluator: {cascade_thresholds: [high]}"}, 'thresholds holds "high"'),
        ({**SHINKA, "shinka.yaml": "job: {time: soon}"}, 'shinka.yaml: job.time is "soon"'),
        ({**SHINKA, "shinka.yaml": "evo: {init_program_path: gone.py}"}, "init_program_path names gone.py"),
    ],
)
def test_a_task_that_cannot_be_imported_names_the_cause_and_leaves_nothing(empty, task, files, message):
    write(task, files)
    result = empty.arbor("import", str(task))
    assert result.status == 2 and message in result["error"]
    assert contents(empty.path) == {}


def test_a_task_past_the_size_limit_is_refused(empty, task):
    write(task, {**OPENEVOLVE, "weights.bin": ""})
    os.truncate(task / "weights.bin", 300_000_000)
    result = empty.arbor("import", str(task))
    assert result.status == 2 and "weights.bin" in result["error"] and contents(empty.path) == {}
