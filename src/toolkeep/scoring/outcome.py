"""What the model did with an example, against what it should have done."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from toolkeep.config import Config
from toolkeep.data.example import Example
from toolkeep.scoring.calibration import calibration_error
from toolkeep.tools.call import Call, calls_key


class Tally(Config):
    correct: int
    total: int

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> "Tally":
        listed = list(outcomes)
        return cls(correct=sum(listed), total=len(listed))

    @property
    def accuracy(self) -> float:
        return self.correct / max(1, self.total)

    def __str__(self) -> str:
        return f"{self.accuracy:.1%} ({self.correct}/{self.total})"

    def to_json(self) -> dict[str, Any]:
        return {"accuracy": self.accuracy, "correct": self.correct, "total": self.total}


@dataclass(frozen=True)
class Outcome:
    example: Example
    calls: tuple[Call, ...]
    confidence: float = 1.0
    problem: str | None = None
    """Why the model's text gave no valid call, if it tried to make one."""
    log_probability: float = 0.0

    @property
    def right(self) -> bool:
        """The same names and the same arguments, exactly. Only the order of several calls is free."""
        return calls_key(self.calls) == calls_key(self.example.calls)


@dataclass(frozen=True)
class Evaluation:
    """Whole-call accuracy, overall and by tool. An example with several tools counts for each."""

    outcomes: tuple[Outcome, ...]

    @property
    def overall(self) -> Tally:
        return Tally.of(outcome.right for outcome in self.outcomes)

    @property
    def accuracy(self) -> float:
        return self.overall.accuracy

    @property
    def tools(self) -> dict[str, Tally]:
        groups = defaultdict(list)
        for outcome in self.outcomes:
            for tool in outcome.example.tools:
                groups[tool].append(outcome.right)
        return {tool: Tally.of(rights) for tool, rights in sorted(groups.items())}

    @property
    def misses(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.right]

    @property
    def calibration_error(self) -> float:
        return calibration_error([(outcome.confidence, outcome.right) for outcome in self.outcomes])

    def to_json(self) -> dict[str, Any]:
        misses = [
            {
                "origin": miss.example.origin,
                "request": miss.example.request,
                "expected": [call.to_json() for call in miss.example.calls],
                "actual": [call.to_json() for call in miss.calls],
                "confidence": miss.confidence,
                "problem": miss.problem,
            }
            for miss in self.misses
        ]
        return {
            **self.overall.to_json(),
            "calibration_error": self.calibration_error,
            "tools": {tool: tally.to_json() for tool, tally in self.tools.items()},
            "misses": misses,
        }
