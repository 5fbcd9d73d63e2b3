"""Where a version goes wrong, the examples behind each figure, and what it changed."""

from collections.abc import Sequence, Set
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveInt

import toolkeep
from toolkeep import Evaluation, Example, InputError
from toolkeep.review.cards import Json, card, drafts
from toolkeep.review.snapshot import Snapshot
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


def _scored(snapshot: Snapshot) -> tuple[Evaluation, str | None]:
    """A version may have no held-out answers, and its examples can be searched all the same."""
    try:
        return snapshot.evaluation, None
    except InputError as error:
        return Evaluation(()), str(error)


def find(snapshot: Snapshot, search: Search, decided: Set[str]) -> Json:
    """`decided` has the requests whose new label is not learned yet."""
    evaluation, unscored = _scored(snapshot)
    misses, stored = evaluation.misses, set(snapshot.examples)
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
        wrong = miss and {"calls": drafts(miss.calls), "problem": miss.problem}
        return card(example) | {
            "wrong": wrong,
            "stored": example in stored,
            "decided": example.meaning_key in decided,
        }

    return {
        "unscored": unscored,
        "overall": evaluation.overall.model_dump(),
        "tools": [{"tool": tool, **tally.model_dump()} for tool, tally in tools],
        "arguments": [(*pair, number) for pair, number in evaluation.wrong_arguments.items()],
        "confusions": [(*pair, number) for pair, number in evaluation.confusions.items()],
        "sizes": {name: len(own) for name, own in lists.items()},
        "total": len(found),
        "found": list(map(listed, found[: search.limit])),
    }


def changes(store: Path, version: int, parent: int) -> Json:
    """The cases of `version` that it mended and broke, against the version that it came from."""
    evaluation = toolkeep.evaluate(store, version=version, against=parent)
    before = {outcome.example: outcome for outcome in evaluation.earlier or ()}

    def listed(outcomes: Sequence[Outcome]) -> list[Json]:
        return [
            {"request": own.example.request, "expected": describe(own.example.calls), "actual": own.actual}
            for own in outcomes
        ]

    mended = [before[outcome.example] for outcome in evaluation.mended]
    return {"broken": listed(evaluation.broken), "mended": listed(mended)}
