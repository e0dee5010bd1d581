"""What an evaluator returns when it has more to say than numbers."""

from __future__ import annotations


class EvaluationResult:
    def __init__(self, metrics: dict[str, float], artifacts: dict[str, str | bytes] | None = None) -> None:
        self.metrics = metrics
        self.artifacts = {} if artifacts is None else artifacts

    @classmethod
    def from_dict(cls, metrics: dict[str, float]) -> EvaluationResult:
        return cls(metrics)

    def to_dict(self) -> dict[str, float]:
        return self.metrics

    def has_artifacts(self) -> bool:
        return len(self.artifacts) > 0
