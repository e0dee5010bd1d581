"""An OpenEvolve evaluator is a module with `evaluate(path)`, and perhaps the stages of a cascade."""

from __future__ import annotations

import importlib.util
import math
import sys
from collections.abc import Collection, Coroutine, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from .options import Options
from .outcome import SCORE, Failure, Outcome, finite_score, numbers_in, texts_in
from .supervisor import StartStage

CASCADE = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")


def evaluate(options: Options, start_stage: StartStage) -> Outcome:
    evaluator = _load(options.evaluator)
    stages = _stages_of(evaluator, options.thresholds)
    metrics: dict[str, object] = {}
    notes: dict[str, str] = {}
    for done, stage in enumerate(stages, 1):
        start_stage(stage)
        reported, artifacts = _unpack(getattr(evaluator, stage)(str(options.program)), stage)
        notes.update(texts_in(reported))
        if not options.hide_artifacts:
            notes.update(texts_in(artifacts))
        # OpenEvolve would keep an earlier stage's score here, which can beat that of a program that works.
        if cause := _reported_failure(reported, artifacts):
            raise Failure(f"{stage} reported: {cause}", notes)
        metrics = reported if done == 1 else _merged(metrics, reported)
        if done < len(stages) and not _gate_score(metrics) >= options.thresholds[done - 1]:
            notes["cascade"] = f"stopped after {stage}, below its threshold of {options.thresholds[done - 1]:g}"
            break
    score = metrics[SCORE] if SCORE in metrics else _mean_score(metrics, options.features)
    return Outcome(finite_score(score, notes), {**numbers_in(metrics), "stages_run": done}, notes)


def _load(path: Path) -> ModuleType:
    name = "evaluation_module"  # as in OpenEvolve, for evaluators that pickle their own functions
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _stages_of(evaluator: ModuleType, thresholds: list[float]) -> list[str]:
    """Each stage after the first needs a threshold in front of it."""
    if not thresholds or not hasattr(evaluator, CASCADE[0]):
        return ["evaluate"]
    stages = []
    for stage in CASCADE[: len(thresholds) + 1]:
        if not hasattr(evaluator, stage):
            break
        stages.append(stage)
    return stages


def _unpack(result: object, stage: str) -> tuple[dict[str, object], dict[str, object]]:
    if isinstance(result, Coroutine):
        import asyncio

        result = asyncio.run(result)
    metrics = getattr(result, "metrics", result)
    if not isinstance(metrics, Mapping):
        raise Failure(f"{stage} returned {type(metrics).__name__}, and not a dict of metrics or an EvaluationResult")
    reported, artifacts = dict(metrics), dict(getattr(result, "artifacts", None) or {})
    for name, part in (("artifacts", artifacts), ("metrics", reported)):  # a plain dict may have the same two parts
        if isinstance(reported.get(name), Mapping):
            part.update(reported.pop(name))
    return reported, artifacts


def _reported_failure(metrics: Mapping[str, object], artifacts: Mapping[str, object]) -> str | None:
    said = {**texts_in(artifacts), **texts_in(metrics)}
    if metrics.get("timeout") is True or artifacts.get("timeout") is True:
        return "a timeout"
    # A number called "error" is a measurement, unless it is the lone zero by which OpenEvolve marks a failure.
    is_flagged = metrics.get("error") is True or (list(metrics) == ["error"] and not metrics["error"])
    if is_flagged or "error" in said or "failure_stage" in said:
        causes = (said[key] for key in ("error", "failure_reason", "error_message", "failure_stage") if key in said)
        return next(causes, "an error")
    return None


def _counted(metrics: Mapping[str, object]) -> dict[str, float]:
    """The metrics that OpenEvolve takes for numbers: flags are among them, and numpy's integers are not."""
    return {name: float(value) for name, value in metrics.items() if isinstance(value, (int, float))}


def _merged(earlier: Mapping[str, object], later: Mapping[str, object]) -> dict[str, object]:
    merged: dict[str, object] = {**_counted(earlier), **_counted(later)}
    merged.pop("error", None)
    if SCORE in later:
        merged[SCORE] = later[SCORE]  # even one that is no number, or the earlier stage's would stand in for it
    return merged


def _mean(values: Collection[float]) -> float:
    return math.fsum(values) / len(values)


def _gate_score(metrics: Mapping[str, object]) -> float:
    numbers = _counted(metrics)
    numbers.pop("error", None)
    return numbers.get(SCORE, _mean(numbers.values()) if numbers else math.nan)


def _mean_score(metrics: Mapping[str, object], features: Collection[str]) -> float:
    numbers = _counted({name: value for name, value in metrics.items() if not isinstance(value, bool)})
    if not numbers:
        raise Failure(f"the evaluator returned no {SCORE}, and no other number")
    # OpenEvolve leaves a NaN out of the mean, which would reward a program for spoiling its worst metric.
    return _mean([value for name, value in numbers.items() if name not in features] or numbers.values())
