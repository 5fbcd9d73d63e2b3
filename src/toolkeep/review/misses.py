"""Where a version goes wrong, the examples behind each figure, and what it changed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveInt

from toolkeep import Evaluation, Example
from toolkeep.review.cards import Json, Label, card, drafts
from toolkeep.review.snapshot import Snapshot, held_out
from toolkeep.scoring.advice import doubtful
from toolkeep.scoring.outcome import Outcome
from toolkeep.tools.call import describe


class Search(BaseModel):
    among: Literal["misses", "doubtful", "examples", "pins"] = "misses"
    text: str = ""
    tool: str | None = None
    argument: str | None = None
    instead: str | None = None
    """The tool that was called in place of `tool`."""
    limit: PositiveInt = 30

    def finds(self, example: Example, outcome: Outcome | None) -> bool:
        if self.text.strip().casefold() not in f"{example.request}\n{describe(example.calls)}".casefold():
            return False
        alone = Evaluation((outcome,) if outcome else ())
        if self.instead:
            return (self.tool, self.instead) in alone.confusions
        if self.argument:
            return (self.tool, self.argument) in alone.wrong_arguments
        return self.tool is None or self.tool in example.tools


def find(snapshot: Snapshot, search: Search, labels: Mapping[str, Label]) -> Json:
    evaluation, stored = snapshot.evaluation, set(snapshot.examples)
    # A wrong call is worse than none, and the surer the worse.
    misses = sorted(evaluation.misses, key=lambda miss: (miss.verdict != "wrong", -miss.confidence))
    missed = {miss.example: miss for miss in misses}
    lists = {
        "misses": list(missed),
        "doubtful": [outcome.example for outcome in doubtful(misses)],
        "examples": snapshot.examples,
        "pins": list(snapshot.pins.values()),
    }
    found = [example for example in lists[search.among] if search.finds(example, missed.get(example))]
    tools = sorted(evaluation.tools.items(), key=lambda pair: pair[1].accuracy)

    def listed(example: Example) -> Json:
        miss = missed.get(example)
        answer = miss and {
            "verdict": miss.verdict,
            "calls": drafts(miss.calls),
            "held": drafts(miss.withheld),
            "confidence": miss.confidence,
            "problem": miss.problem,
        }
        return card(example, labels) | {"miss": answer, "stored": example in stored}

    return {
        "scored": len(evaluation.outcomes),
        "verdicts": Counter(miss.verdict for miss in misses),
        "curve": [(floor, own["wrong"], own["missed"]) for floor, own in snapshot.by_floor.items()],
        "floors": sorted({tool.floor for tool in snapshot.catalog.values()}),
        "unscored": sorted(set(snapshot.catalog).difference(evaluation.tools)),
        "tools": [{"tool": tool, **tally.model_dump()} for tool, tally in tools],
        "arguments": [(*pair, number) for pair, number in evaluation.wrong_arguments.items()],
        "confusions": [(*pair, number) for pair, number in evaluation.confusions.items()],
        "sizes": {name: len(own) for name, own in lists.items()},
        "total": len(found),
        "found": list(map(listed, found[: search.limit])),
    }


def changes(store: Path, version: int, parent: int, labels: Mapping[str, Label]) -> Json:
    """The cases of `version` that it mended and broke, against the version that it came from."""
    evaluation = held_out(store, version, parent)
    before = {outcome.example: outcome for outcome in evaluation.earlier or ()}

    def listed(outcomes: Sequence[Outcome]) -> list[Json]:
        return [
            {
                "request": own.example.request,
                "expected": describe(own.example.calls),
                "actual": own.actual,
                "label": (label := labels.get(own.example.meaning_key)) and label.to_json(),
            }
            for own in outcomes
        ]

    mended = [before[outcome.example] for outcome in evaluation.mended]
    return {"scored": len(before), "broken": listed(evaluation.broken), "mended": listed(mended)}
