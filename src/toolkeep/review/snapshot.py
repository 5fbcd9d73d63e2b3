"""The store's current version, and what the page asks of it. Each part is worked out when first needed."""

from collections import Counter
from functools import cached_property
from pathlib import Path

import toolkeep
from toolkeep import Answer, Evaluation, Example, InputError, Status
from toolkeep.data.reading.chat import to_chat
from toolkeep.errors import NoCases
from toolkeep.review.cards import Label


def stamp(store: Path) -> bytes:
    """It differs after any change to the store, by whichever program."""
    try:
        return (store / "toolkeep.json").read_bytes()
    except OSError as error:
        raise InputError(f"{store} is not a toolkeep store; make one with: toolkeep init {store}") from error


def held_out(store: Path, version: int, against: int | None = None) -> Evaluation:
    """It is empty for a version whose tools have too few examples."""
    try:
        return toolkeep.evaluate(store, version=version, against=against)
    except NoCases:
        return Evaluation(())


class Snapshot:
    def __init__(self, store: Path) -> None:
        self.store, self.stamp = store, stamp(store)
        self.caller = toolkeep.Caller(store)
        self.version, self.catalog = self.caller.version.number, self.caller.catalog

    def check(self, example: Example) -> None:
        self.caller.check(self.caller.query(to_chat(example)["messages"][:-1]))

    def answer(self, example: Example) -> Answer:
        return self.caller.call(to_chat(example)["messages"][:-1], now=example.now)

    @cached_property
    def examples(self) -> list[Example]:
        return toolkeep.stored_examples(self.store, version=self.version)

    @cached_property
    def pins(self) -> dict[str, Example]:
        pins = toolkeep.stored_examples(self.store, version=self.version, pins=True)
        return {example.meaning_key: example for example in pins}

    @cached_property
    def labelled(self) -> dict[str, Label]:
        stored = {example.meaning_key: Label("example", example) for example in self.examples}
        return stored | {key: Label("pin", example) for key, example in self.pins.items()}

    @cached_property
    def status(self) -> Status:
        return toolkeep.status(self.store)

    @cached_property
    def lineage(self) -> list[int]:
        """The current version, and those that it came from."""
        parents = {entry.version: entry.parent for entry in self.status.history}
        line = [self.version]
        while (parent := parents.get(line[-1])) is not None:
            line.append(parent)
        return line

    @cached_property
    def evaluation(self) -> Evaluation:
        return held_out(self.store, self.version)

    @cached_property
    def by_floor(self) -> dict[float, Counter[str]]:
        """How many examples would be right, wrong and missed if every tool had each floor."""
        floors = (step / 20 for step in range(21))
        return {at: Counter[str](own.verdict for own in self.evaluation.at(at).outcomes) for at in floors}
