"""From a tool's examples to what its head learns, and which examples no head can express. It needs no model."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolkeep.data.example import Example
from toolkeep.data.splits import Row
from toolkeep.engines.slots import Slot, Utterance, find_slots, flat, items
from toolkeep.engines.tagger.wording import between, joints
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import canonical
from toolkeep.tools.tool import Tool
from toolkeep.values.words import Span

Mark = tuple[int, int, int]
"""A span's first word, the word after its last, and its slot's number."""

NESTED, REWORDED = "a nested value", "a value that the request does not spell out"
CHAIN = "a call after a tool's result"
SEVERAL = "several calls that share their words"
LONGEST_VALUE = 200
TOO_LONG = f"a value of more than {LONGEST_VALUE} words"
_MOST_WAYS, _MOST_TRIED = 4, 256
_EARLIER_CHARACTERS = 3000
"""Of a conversation's words, in which a value that its last turn does not give is looked for."""


@dataclass
class Unit:
    """One call with its words: an example, or one clause of an example with several calls."""

    key: str
    row: Row
    utterance: Utterance
    call: Call | None
    ways: list[list[Mark]] = field(default_factory=list)
    """Each way to mark its values. A value that stands twice gives two."""
    unsaid: list[tuple[int, Any]] = field(default_factory=list)
    """The slot and the value of each choice."""
    said: list[tuple[int, Any]] = field(default_factory=list)


@dataclass
class Labelled:
    slots: list[Slot]
    unmarked: list[Slot]
    """Those whose values stand only in earlier turns."""
    units: list[Unit]
    """Those without `ways` teach no network."""
    strays: list[tuple[Example, str]]
    """The examples that cannot be expressed, each with the cause."""

    @property
    def causes(self) -> Counter[str]:
        return Counter(cause for _, cause in self.strays)


def units(name: str, row: Row) -> list[Unit] | None:
    """What this row teaches about one tool, or about no call. None if its calls cannot be told apart."""
    example, utterance = row.example, Utterance.of(row.example)
    if example.steps:
        return None if example.calls else []
    if len(example.calls) < 2:
        return [Unit(row.key, row, utterance, next(iter(example.calls), None))]
    if (parts := _parts(utterance, example.calls)) is None:
        return None
    numbered = enumerate(zip(parts, example.calls, strict=True))
    return [Unit(f"{row.key}/{n}", row, part, call) for n, (part, call) in numbered if call.name == name]


def _parts(utterance: Utterance, calls: Sequence[Call]) -> list[Utterance] | None:
    """Clauses, one for each call in order, that each hold the values of theirs that the request spells out."""

    def said(call: Call, part: Utterance) -> int:
        values = (item for value in call.arguments.values() for item in items(value))
        return sum(bool(part.words.find(str(item))) for item in values)

    for cuts in itertools.islice(
        itertools.combinations(joints(utterance.words), len(calls) - 1), _MOST_TRIED
    ):
        parts = [utterance.part(span) for span in between(utterance.words, cuts)]
        if all(said(call, part) == said(call, utterance) for call, part in zip(calls, parts, strict=True)):
            return parts
    return None


def leading_to_calls(rows: Iterable[Row]) -> set[str]:
    """The `request_key` of each turn on the way to a call. It gets none yet, and is a request all the same."""
    found = set()
    for history in (row.example.history for row in rows if row.example.calls):
        for at in reversed(range(len(history))):
            if history[at].calls:
                break
            if history[at].role == "user":
                found.add(Example(history[at].content, history=history[:at]).request_key)
    return found


def whole_conversation(unit: Unit) -> Utterance:
    """The words of both speakers, as one text."""
    if not unit.row.example.follows:
        return unit.utterance
    turns = (turn.content for turn in unit.row.example.history if turn.role in ("user", "assistant"))
    text = "\n".join([*turns, unit.utterance.words.text])
    return Utterance(text[-_EARLIER_CHARACTERS:], unit.utterance.system, unit.utterance.now)


def label(tool: Tool, rows: Sequence[Row]) -> Labelled:
    found: list[Unit] = []
    strays = []
    for row in rows:
        if (own := units(tool.name, row)) is None:
            strays.append((row.example, CHAIN if row.example.steps else SEVERAL))
        found += own or ()
    pairs = [(whole_conversation(unit), unit.call) for unit in found if unit.call]
    insisted = [unit.call for unit in found if unit.call and unit.row.split == "correction"]
    given = {name for _, call in pairs for name in flat(tool, call.arguments)}
    slots = [slot for slot in find_slots(tool, pairs, insisted) if slot.name in given]
    for unit, (conversation, _) in zip(found, pairs, strict=True):
        if cause := _mark(unit, conversation, slots, tool):
            strays.append((unit.row.example, cause))
    used = sorted({number for unit in found if unit.ways for number, _ in (*unit.said, *unit.unsaid)})
    for unit in (unit for unit in found if unit.ways):
        unit.ways = [[(start, end, used.index(slot)) for start, end, slot in way] for way in unit.ways]
        unit.said, unit.unsaid = ([(used.index(n), v) for n, v in own] for own in (unit.said, unit.unsaid))
    unmarked = [slot.model_copy(update={"choices": ()}) for n, slot in enumerate(slots) if n not in used]
    return Labelled([slots[number] for number in used], unmarked, found, strays)


def _mark(unit: Unit, conversation: Utterance, slots: Sequence[Slot], tool: Tool) -> str | None:
    assert unit.call is not None
    arguments, example = flat(tool, unit.call.arguments), unit.row.example
    records = " ".join(f"{turn.content} {turn.calls}" for turn in example.history if turn.role != "system")
    places: list[list[Mark]] = []
    unknown = False
    for number, slot in enumerate(slots):
        if slot.name not in arguments:
            continue
        names, given = slot.names(unit.utterance, tool), list(_given(unit, slot.name))
        for value in items(arguments[slot.name]):
            if isinstance(value, dict | list):
                return NESTED
            spans = slot.locate(unit.utterance, value, names)
            if any(end - start > LONGEST_VALUE for start, end in spans):
                return TOO_LONG
            implied = canonical(value) in map(canonical, slot.choices)
            if spans := [span for span in spans if span in given] or spans:
                places.append([(*span, number) for span in spans])
                unit.said.append((number, value))
            elif example.follows and (
                implied or slot.locate(conversation, value, names) or str(value) in records
            ):
                unknown |= implied  # Any of the turns may imply it.
            elif implied:
                unit.unsaid.append((number, value))
            else:
                return REWORDED
    if example.follows and (unknown or not places):
        return None
    ways = (sorted(way) for way in itertools.islice(itertools.product(*places), _MOST_TRIED))
    apart = (way for way in ways if all(a[1] <= b[0] for a, b in itertools.pairwise(way)))
    unit.ways = [list(way) for way in dict.fromkeys(map(tuple, apart))][:_MOST_WAYS]
    return None if unit.ways or example.follows else REWORDED


def _given(unit: Unit, argument: str) -> Iterator[Span]:
    """The spans that the example's file marks."""
    for name, start, end in unit.row.example.spans:
        if name == argument and (span := unit.utterance.words.span(start, end)):
            yield span
