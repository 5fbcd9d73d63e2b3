"""From a tool's examples to what its head learns, and which examples no head can express. It needs no model."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolkeep.data.example import Example
from toolkeep.data.splits import Row
from toolkeep.engines.slots import Slot, Utterance, find_slots, items
from toolkeep.engines.tagger.clauses import between, joints
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import canonical
from toolkeep.tools.tool import Tool
from toolkeep.values.words import Span

Mark = tuple[int, int, int]
"""A span's first word, the word after its last, and its slot's number."""

NESTED, REWORDED = "a nested value", "a value that the request does not spell out"
FOLLOW_UP, CHAIN = "a value from an earlier turn", "a call after a tool's result"
SEVERAL = "several calls that share their words"
LONGEST_VALUE = 200
TOO_LONG = f"a value of more than {LONGEST_VALUE} words"
_MOST_WAYS, _MOST_TRIED = 4, 256


@dataclass
class Unit:
    """One call with its words: an example, or one clause of an example with several calls."""

    key: str
    row: Row
    scene: Utterance
    call: Call | None
    ways: list[list[Mark]] = field(default_factory=list)
    """Each way to mark its values. A value that stands twice gives two."""
    unsaid: list[tuple[int, Any]] = field(default_factory=list)
    """The slot and the value of each choice."""


@dataclass
class Labelled:
    slots: list[Slot]
    units: list[Unit]
    """Those without `ways` teach only the router."""
    strays: list[tuple[Example, str]]
    """The examples that cannot be expressed, each with the cause."""

    @property
    def causes(self) -> Counter[str]:
        return Counter(cause for _, cause in self.strays)


def units(name: str, row: Row) -> list[Unit] | None:
    """What this row teaches about one tool, or about no call. None if its calls cannot be told apart."""
    example, scene = row.example, Utterance.of(row.example)
    if example.steps:
        return None if example.calls else []
    if len(example.calls) < 2:
        return [Unit(row.key, row, scene, next(iter(example.calls), None))]
    if (parts := _parts(scene, example.calls)) is None:
        return None
    numbered = enumerate(zip(parts, example.calls, strict=True))
    return [Unit(f"{row.key}/{n}", row, part, call) for n, (part, call) in numbered if call.name == name]


def _parts(scene: Utterance, calls: Sequence[Call]) -> list[Utterance] | None:
    """Clauses, one for each call in order, that each hold the values of theirs that the request spells out."""

    def said(call: Call, part: Utterance) -> int:
        values = (item for value in call.arguments.values() for item in items(value))
        return sum(bool(part.words.find(str(item))) for item in values)

    for cuts in itertools.islice(itertools.combinations(joints(scene.words), len(calls) - 1), _MOST_TRIED):
        parts = [scene.part(span) for span in between(scene.words, cuts)]
        if all(said(call, part) == said(call, scene) for call, part in zip(calls, parts, strict=True)):
            return parts
    return None


def label(tool: Tool, rows: Sequence[Row]) -> Labelled:
    found: list[Unit] = []
    strays = []
    for row in rows:
        if (own := units(tool.name, row)) is None:
            strays.append((row.example, CHAIN if row.example.steps else SEVERAL))
        found += own or ()
    pairs = [(unit.scene, unit.call) for unit in found if unit.call and not _follows_up(unit)]
    insisted = [unit.call for unit in found if unit.call and unit.row.split == "correction"]
    slots = [s for s in find_slots(tool, pairs, insisted) if any(s.name in c.arguments for _, c in pairs)]
    for unit in found:
        if cause := FOLLOW_UP if _follows_up(unit) else _mark(unit, slots, tool):
            strays.append((unit.row.example, cause))
    return Labelled(slots, found, strays)


def _follows_up(unit: Unit) -> bool:
    """Whether a value stands in an earlier turn, and not in the request."""
    turns = [turn for turn in unit.row.example.history if turn.role != "system"]
    if not turns or unit.call is None:
        return False
    earlier = " ".join(f"{turn.content} {' '.join(map(str, turn.calls))}" for turn in turns).casefold()
    values = (item for value in unit.call.arguments.values() for item in items(value))
    texts = (str(value) for value in values if not isinstance(value, bool))
    return any(text.casefold() in earlier and not unit.scene.words.find(text) for text in texts)


def _mark(unit: Unit, slots: Sequence[Slot], tool: Tool) -> str | None:
    assert unit.call is not None
    if any(isinstance(value, dict) for value in unit.call.arguments.values()):
        return NESTED
    places: list[list[Mark]] = []
    for number, slot in enumerate(slots):
        if slot.name not in unit.call.arguments:
            continue
        names, given = slot.names(unit.scene, tool), list(_given(unit, slot.name))
        for value in items(unit.call.arguments[slot.name]):
            if isinstance(value, dict | list):
                return NESTED
            spans = slot.locate(unit.scene, value, names)
            if any(end - start > LONGEST_VALUE for start, end in spans):
                return TOO_LONG
            if spans := [span for span in spans if span in given] or spans:
                places.append([(*span, number) for span in spans])
            elif canonical(value) in map(canonical, slot.choices):
                unit.unsaid.append((number, value))
            else:
                return REWORDED
    ways = (sorted(way) for way in itertools.islice(itertools.product(*places), _MOST_TRIED))
    apart = (way for way in ways if all(a[1] <= b[0] for a, b in itertools.pairwise(way)))
    unit.ways = [list(way) for way in dict.fromkeys(map(tuple, apart))][:_MOST_WAYS]
    return None if unit.ways else REWORDED


def _given(unit: Unit, argument: str) -> Iterator[Span]:
    """The spans that the example's file marks."""
    for name, start, end in unit.row.example.spans:
        if name == argument and (span := unit.scene.words.span(start, end)):
            yield span
