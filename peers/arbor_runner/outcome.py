"""The two ways in which an evaluation ends."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

SCORE = "combined_score"


class Outcome(NamedTuple):
    """Holds only what a model may see."""

    score: float
    metrics: dict[str, float]
    notes: dict[str, str]


class Failure(Exception):
    """The program gets no score. `notes` is None where the evaluator did not get as far as a verdict."""

    def __init__(self, cause: str, notes: Mapping[str, str] | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.notes = notes


def numbers_in(values: Mapping[str, object]) -> dict[str, float]:
    return {str(name): float(value) for name, value in values.items() if isinstance(value, Real)}


def texts_in(values: Mapping[str, object]) -> dict[str, str]:
    """All that is neither a number nor empty."""
    texts = {
        str(name): value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for name, value in values.items()
        if value is not None and not isinstance(value, Real)
    }
    return {name: text for name, text in texts.items() if text.strip()}


def finite_score(value: object, notes: Mapping[str, str]) -> float:
    try:
        score = float(value)  # type: ignore[arg-type]  # arrays and tensors of one element convert too
    except (TypeError, ValueError):
        raise Failure(f"{SCORE} is {value!r}, which is not a number", notes) from None
    if not math.isfinite(score):
        raise Failure(f"{SCORE} is {'NaN' if math.isnan(score) else 'infinite'}", notes)
    return score
