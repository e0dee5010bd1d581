"""An outcome or a failure, in the forms that Arbor and its models read."""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Mapping

from .outcome import SCORE, Failure, Outcome

METRICS_BYTES = 1000
NOTES_BYTES = 3000
CAUSE_BYTES = 600
MOST_NOTES = 20


def results_json(outcome: Outcome) -> str:
    return json.dumps(_metrics_of(outcome), indent=2) + "\n"


def feedback_text(outcome: Outcome) -> str:
    """The score comes last, as Arbor shows a model the end of the output."""
    metrics = _metrics_of(outcome)
    others = ", ".join(f"{name} = {value:.8g}" for name, value in metrics.items() if name != SCORE)
    lines = _note_lines(outcome.notes)
    if others:
        lines.append(f"metrics: {_one_line(others, METRICS_BYTES)}")
    return "\n".join([*lines, f"{SCORE}: {outcome.score!r}\n"])


def failure_text(failure: Failure) -> str:
    """The cause comes first, as Arbor quotes the first line that speaks of an error."""
    notes = {name: text for name, text in (failure.notes or {}).items() if not failure.cause.endswith(text)}
    lines = [f"error: {_one_line(failure.cause, CAUSE_BYTES)}", *_note_lines(notes)]
    if missing := re.search(r"No module named '(\w+)", " ".join([failure.cause, *notes.values()])):
        from .missing_packages import PACKAGE_OF

        package = PACKAGE_OF.get(missing[1], missing[1])
        lines.append(f"If the task needs that package, install it: {sys.executable} -m pip install {package}")
    return "\n".join(lines) + "\n"


def _metrics_of(outcome: Outcome) -> dict[str, float]:
    """Arbor ignores case and punctuation in a name, so no two may differ by those alone."""
    metrics = {SCORE: outcome.score}
    for name, value in outcome.metrics.items():
        if math.isfinite(value):
            metrics.setdefault(re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_"), value)
    return metrics


def _note_lines(notes: Mapping[str, str]) -> list[str]:
    """One line for each note. Short ones are whole, and the long ones share the room that is left."""
    # Arbor takes a line that starts with "error:", or JSON with such a key, for the report of a failed run.
    lines = [f"note {name}: {text}".replace('"', "'") for name, text in notes.items() if text.strip()][-MOST_NOTES:]
    room = NOTES_BYTES
    for done, index in enumerate(sorted(range(len(lines)), key=lambda index: len(lines[index]))):
        lines[index] = _one_line(lines[index], room // (len(lines) - done))
        room -= len(lines[index].encode())
    return lines


def _one_line(text: str, most_bytes: int) -> str:
    """What is too long loses its middle: a traceback says most at its end."""
    line = " | ".join(part.strip() for part in text.splitlines() if part.strip()).encode(errors="replace")
    if len(line) > most_bytes:
        half = most_bytes // 2 - 3
        line = line[:half] + b" ... " + line[-half:]
    return line.decode(errors="ignore")
