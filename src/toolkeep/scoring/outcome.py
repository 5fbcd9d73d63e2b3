"""What the model did with an example, against what it should have done."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import Field

from toolkeep.config import Config
from toolkeep.data.example import NO_CALL, Example
from toolkeep.scoring.calibration import calibration_error
from toolkeep.tools.call import Call, calls_key, describe
from toolkeep.tools.json_text import canonical

FLOORS = (None, 0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)
"""Those at which an evaluation is reported."""


class Verdicts(Config):
    """How many cases got the right answer, a call that should not have been made, and none where one was wanted."""

    right: int = 0
    wrong: int = 0
    missed: int = 0


class Tally(Config):
    correct: int
    total: int
    verdicts: Verdicts | None = Field(default=None, exclude_if=lambda given: given is None)
    """In a version's scores, `correct` is at floor 0 and these are under the default floors. Format 2 has none."""

    @property
    def accuracy(self) -> float:
        return self.correct / max(1, self.total)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, in which the true accuracy lies 19 times in 20."""
        share, total, z = self.accuracy, self.total, 1.96
        reach = z * math.sqrt(total * share * (1 - share) + z**2 / 4)
        low, high = ((self.correct + z**2 / 2 + side * reach) / (total + z**2) for side in (-1, 1))
        return max(0.0, low), min(1.0, high)

    def __str__(self) -> str:
        return f"{self.accuracy:.1%} ({self.correct}/{self.total})"

    @property
    def with_interval(self) -> str:
        low, high = self.interval
        return f"{self} {100 * low:.0f}-{high:.0%}"

    def to_json(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "correct": self.correct,
            "total": self.total,
            "interval": self.interval,
            **(self.verdicts.model_dump() if self.verdicts else dict.fromkeys(Verdicts.model_fields)),
        }


@dataclass(frozen=True)
class Outcome:
    example: Example
    calls: tuple[Call, ...]
    confidence: float = 1.0
    problem: str | None = None
    """Why the model's text gave no valid call, if it tried to make one."""
    log_probability: float | None = None
    """Given by an engine whose confidence is calibrated on the gate's cases."""
    taken_by: str | None = None
    """The other tool that the router gives it to. Its call then has no arguments, as they were not worked out."""
    withheld: tuple[Call, ...] = ()
    """The calls that a floor held back."""
    default_floor: float = 0.0
    """The confidence that its calls need by default."""

    def at(self, floor: float | None) -> "Outcome":
        """The same answer under another floor. None is each tool's own."""
        likeliest = self.calls or self.withheld
        if self.confidence < (self.default_floor if floor is None else floor):
            return replace(self, calls=(), withheld=likeliest) if self.calls else self
        return replace(self, calls=likeliest, withheld=()) if self.withheld else self

    @property
    def right(self) -> bool:
        """The same names and the same arguments, exactly. Only the order of several calls is free."""
        return self.calls is self.example.calls or calls_key(self.calls) == calls_key(self.example.calls)

    @property
    def verdict(self) -> Literal["right", "wrong", "missed"]:
        """Wrong is a call that should not have been made, and missed is none where one was wanted."""
        return "right" if self.right else "wrong" if self.calls else "missed"

    @property
    def actual(self) -> str:
        if self.withheld:
            return f"no call: {self.at(0).actual} is below the floor"
        if self.taken_by:
            return "no call" if self.taken_by == NO_CALL else f"a call of {self.taken_by}"
        return describe(self.calls) if self.calls or not self.problem else f"no call: {self.problem}"


@dataclass(frozen=True)
class Evaluation:
    """Whole-call accuracy, overall and by tool. An example with several tools counts for each."""

    outcomes: tuple[Outcome, ...]
    earlier: tuple[Outcome, ...] | None = None
    """Another version's outcomes for the same examples, if one was named to compare with."""

    def at(self, floor: float | None) -> "Evaluation":
        """The same answers under another floor, without asking the model again. None is each tool's own."""
        earlier = self.earlier and tuple(outcome.at(floor) for outcome in self.earlier)
        return Evaluation(tuple(outcome.at(floor) for outcome in self.outcomes), earlier)

    @property
    def broken(self) -> list[Outcome]:
        return [
            now for now, was in zip(self.outcomes, self.earlier or (), strict=False) if was.right > now.right
        ]

    @property
    def mended(self) -> list[Outcome]:
        return [
            now for now, was in zip(self.outcomes, self.earlier or (), strict=False) if was.right < now.right
        ]

    @property
    def confusions(self) -> dict[tuple[str, str], int]:
        """How many misses went from each tool to each other one, the commonest first."""
        pairs = (
            (miss.example.tools, tuple(dict.fromkeys(c.name for c in miss.calls))) for miss in self.misses
        )
        named = ((", ".join(right), ", ".join(given) or NO_CALL) for right, given in pairs)
        return dict(Counter((right, given) for right, given in named if right != given).most_common())

    @property
    def wrong_arguments(self) -> dict[tuple[str, str], int]:
        """How often each tool's argument was wrong, absent or unasked for, where the tool was right."""
        found = Counter[tuple[str, str]]()
        for miss in self.misses:
            for right, given in zip(miss.example.calls, miss.calls, strict=False):
                both = (right.arguments, given.arguments) if right.name == given.name else ({}, {})
                for name in dict.fromkeys([*both[0], *both[1]]):
                    found[right.name, name] += len({canonical(own.get(name, {})) for own in both}) > 1
        return dict((+found).most_common())

    @property
    def overall(self) -> Tally:
        verdicts = Verdicts(**Counter[str](outcome.verdict for outcome in self.outcomes))
        return Tally(correct=verdicts.right, total=len(self.outcomes), verdicts=verdicts)

    @property
    def accuracy(self) -> float:
        return self.overall.accuracy

    @property
    def tools(self) -> dict[str, Tally]:
        groups = defaultdict(list)
        for outcome in self.outcomes:
            for tool in outcome.example.tools:
                groups[tool].append(outcome)
        return {tool: Evaluation(tuple(own)).overall for tool, own in sorted(groups.items())}

    @property
    def floors(self) -> dict[float | None, Tally]:
        """The overall result at each of a few floors. None is each tool's own."""
        return {floor: self.at(floor).overall for floor in FLOORS}

    @property
    def misses(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.right]

    @property
    def calibration_error(self) -> float:
        """A confidence is that of the likeliest answer, whether or not a floor held it back."""
        return calibration_error([(outcome.confidence, outcome.right) for outcome in self.at(0).outcomes])

    def to_json(self) -> dict[str, Any]:
        compared = {"broken": self.broken, "mended": self.mended} if self.earlier is not None else {}
        return {
            **self.overall.to_json(),
            "calibration_error": self.calibration_error,
            "floors": [{"floor": floor, **tally.to_json()} for floor, tally in self.floors.items()],
            "tools": {tool: tally.to_json() for tool, tally in self.tools.items()},
            **{name: list(map(_to_json, own)) for name, own in {"misses": self.misses, **compared}.items()},
            "confusions": [
                {"expected": a, "actual": b, "misses": n} for (a, b), n in self.confusions.items()
            ],
            "arguments": [
                {"tool": a, "argument": b, "misses": n} for (a, b), n in self.wrong_arguments.items()
            ],
        }


def _to_json(outcome: Outcome) -> dict[str, Any]:
    return {
        "origin": outcome.example.origin,
        "request": outcome.example.request,
        "expected": [call.to_json() for call in outcome.example.calls],
        "actual": [call.to_json() for call in outcome.calls],
        "withheld": [call.to_json() for call in outcome.withheld],
        "verdict": outcome.verdict,
        "confidence": outcome.confidence,
        "problem": outcome.problem,
    }
