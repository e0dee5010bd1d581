"""The helper with which an evaluator calls a function of the program, validates its results and scores them."""

from __future__ import annotations

import importlib.util
import json
import math
import statistics
import time
import traceback
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

Metrics = dict[str, Any]


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Callable[[int], dict[str, Any]] | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], Metrics] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    *_unused: object,
    **_unused_by_name: object,
) -> tuple[Metrics, bool, str | None]:
    """Every run is made, one after another: the options for plots, workers and early stopping have no effect."""
    results: list[Any] = []
    seconds: list[float] = []
    objections: list[str] = []
    try:
        experiment = _function_of(program_path, experiment_fn_name)
        for run in range(num_runs):
            arguments = get_experiment_kwargs(run) if get_experiment_kwargs else {"seed": run + 1}
            started = time.perf_counter()
            results.append(experiment(**arguments))
            seconds.append(time.perf_counter() - started)
            is_valid, objection = validate_fn(results[-1]) if validate_fn else (True, None)
            if not is_valid:
                objections.append(objection or "no reason was given")
        metrics = aggregate_metrics_fn(results) if aggregate_metrics_fn else {}
        error = f"run found invalid: {objections[0]}" if objections else None
        if not math.isfinite(metrics.get("combined_score", 0)):
            error = error or f"combined_score is {metrics['combined_score']}"
    except Exception as raised:
        metrics = {"combined_score": 0.0, "text_feedback": traceback.format_exc()}
        error = f"{type(raised).__name__}: {raised}"
    metrics.pop("extra_data", None)  # only for plots, and seldom JSON
    metrics.update(
        execution_time_mean=statistics.fmean(seconds or [0.0]),
        execution_time_std=statistics.pstdev(seconds or [0.0]),
        num_valid_runs=len(results) - len(objections),
        num_invalid_runs=len(objections),
        all_validation_errors=list(dict.fromkeys(objections)),
    )
    _save(Path(results_dir, "metrics.json"), metrics)
    _save(Path(results_dir, "correct.json"), {"correct": error is None, "error": error})
    return metrics, error is None, error


def _function_of(path: str, name: str) -> Any:
    loader = SourceFileLoader("program", str(path))
    spec = importlib.util.spec_from_loader("program", loader)
    assert spec
    program = importlib.util.module_from_spec(spec)
    loader.exec_module(program)
    return getattr(program, name)


def _save(path: Path, content: Metrics) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, default=lambda value: value.tolist()))  # numpy's numbers and arrays
