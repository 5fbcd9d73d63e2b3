"""What the tagger makes of one run of words, and whether a request is several such runs."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from toolkeep.engines.slots import Utterance
from toolkeep.engines.tagger.clauses import between, is_comma, joints
from toolkeep.engines.tagger.head import Head
from toolkeep.engines.tagger.parsing import Parse, Parser, Value
from toolkeep.tools.call import Call
from toolkeep.values.words import Span

_SURE_ROUTE, _RIVAL = 0.7, 5e-4
_KIN = 0.8
"""The cosine between two tools' mean requests above which a clause alone cannot tell them apart."""
_LONG = 25
"""Words. In a longer request, the one clause that asks for something may drown in the rest."""
_AGAIN, _AGAIN_IF_JOINED = 3.0, -3.0
"""The scores at which a second value for one argument counts."""


@dataclass(frozen=True)
class Take:
    scene: Utterance
    ranked: Sequence[tuple[str, float]] = ()
    """The router's likeliest classes."""
    chance: float = 1.0
    """That the request is for `tool` or, without one, for no tool."""
    tool: str | None = None
    reason: str | None = None
    """Why it is for no tool."""
    near_miss: bool = False
    like: float = 0.0
    head: Head | None = None
    parser: Parser | None = None
    """None for a tool that the generator answers."""
    parses: Sequence[Parse] = (Parse(),)
    problem: str | None = None

    @property
    def parse(self) -> Parse:
        return self.parses[0]

    def call(self, parse: Parse | None = None) -> Call:
        assert self.tool is not None and self.head is not None
        return Call(self.tool, (parse or self.parse).arguments(self.head.slots))

    @property
    def confidence(self) -> float:
        if self.tool is None or self.head is None:
            return self.chance
        return self.chance * self.head.notes.calibration.confidence(math.log(self.parse.chance))

    @property
    def typical(self) -> bool:
        return self.tool is not None and self.head is not None and self.like >= self.head.notes.typical

    @property
    def stands_alone(self) -> bool:
        """A clause must be more like a tool's examples than a whole request need be."""
        if self.tool is None or self.head is None:
            return False
        return (
            self.chance >= _SURE_ROUTE
            and 2 * self.like >= self.head.notes.threshold + self.head.notes.typical
        )

    def places(self) -> dict[tuple[int, int], Value]:
        """Its values, by their characters in the whole request."""
        spans = ((self.scene.words.characters(value.span), value) for value in self.parse.values)
        return {(start + self.scene.offset, end + self.scene.offset): value for (start, end), value in spans}


def divide(whole: Take, take: Callable[[Sequence[Utterance]], list[Take]]) -> list[Take]:
    """The takes that a request consists of. Mostly that is `whole` alone."""
    scene = whole.scene
    cuts = [joint for joint in joints(scene.words) if not _within_a_value(whole, joint)]
    if not cuts or not _suspect(whole, cuts):
        return [whole]
    spans = [span for span in between(scene.words, cuts) if span[1] - span[0] > 1]
    clauses = list(zip(spans, take([scene.part(span) for span in spans]), strict=True))
    groups: list[list[tuple[Span, Take]]] = []
    for span, clause in clauses:
        if clause.stands_alone and groups and not _distinct(groups[-1][0][1], clause, whole):
            groups[-1].append((span, clause))
        elif clause.stands_alone:
            groups.append([(span, clause)])
    refused = [span for span, clause in clauses if clause.near_miss]
    if len(groups) == 1 and groups[0][0][1].tool != whole.tool:
        if not (refused or len(scene.words) >= _LONG) or not groups[0][0][1].typical:
            return _twice(whole, cuts)
        return take([scene.part((groups[0][0][0][0], groups[0][-1][0][1]))])
    if len(groups) < 2:
        return _twice(whole, cuts)
    # A clause that asks for nothing by itself belongs to the one before it.
    starts = [group[0][0][0] for group in groups]
    stops = sorted({*starts, *(start for start, _ in refused), len(scene.words) + 1})
    ends = [
        max(end for _, end in spans if end < next(stop for stop in stops if stop > start) + 1)
        for start in starts
    ]
    alone = dict(clauses)
    parts = [alone.get(span) or take([scene.part(span)])[0] for span in zip(starts, ends, strict=True)]
    return [one for part in parts for one in _twice(part, joints(part.scene.words))]


def _within_a_value(whole: Take, joint: Span) -> bool:
    """Whether the joint is part of a value that may hold such words, or stands between the items of a list."""
    if whole.head is None or whole.parser is None:
        return False
    words, values = whole.scene.words, [value for value in whole.parse.values if value.how == "read"]
    for value in values:
        slot = whole.head.slots[value.slot]
        if value.span[0] < joint[1] and joint[0] < value.span[1]:
            seen = all(whole.head.lexicon.word(word)[value.slot] for word in words.folded[slice(*joint)])
            return seen or value.value != words.cut(value.span)
        if slot.many and value.span[1] == joint[0]:
            return any(other.slot == value.slot and other.span[0] == joint[1] for other in values)
    return False


def _suspect(whole: Take, cuts: Sequence[Span]) -> bool:
    """Reading the clauses costs as much again, and is spared where the whole is plainly one request."""
    rivals = any(chance > _RIVAL for _, chance in whole.ranked[1:])
    crossed = any(start < cut[0] < end for start, end in whole.parse.spans for cut in cuts)
    return rivals or crossed or not whole.typical or whole.parse.chance < 0.9 or bool(_seconds(whole, cuts))


def _distinct(first: Take, second: Take, whole: Take) -> bool:
    """Whether two clauses ask for two calls, and are not two ways of asking for one."""
    assert first.head is not None and second.head is not None
    if first.tool != second.tool and float(first.head.centre @ second.head.centre) < _KIN:
        return True
    one, other = first.call().arguments, second.call().arguments
    clash = any(
        not isinstance(value, list) and other.get(name, value) != value for name, value in one.items()
    )
    explained = whole.places().keys() >= {
        place for part in (first, second) for place, value in part.places().items() if value.how == "read"
    }
    chosen = any(value.how == "chosen" for part in (first, second) for value in part.parse.values)
    return clash and (not explained or (chosen and first.tool != second.tool))


def _seconds(whole: Take, cuts: Sequence[Span]) -> list[tuple[Value, Value, bool]]:
    """Arguments with a second value across a joint: both values, and whether only the joint parts them."""
    if whole.parser is None or whole.tool is None:
        return []
    firsts = {
        v.slot: v for v in whole.parse.values if v.how == "read" and not whole.parser.slots[v.slot].many
    }
    taken, found = whole.parse.spans, []
    for (start, end, slot), score in whole.parser.candidates(_AGAIN_IF_JOINED):
        if slot not in firsts or any(start < other[1] and other[0] < end for other in taken):
            continue
        (_, left), (right, _) = sorted([(start, end), firsts[slot].span])
        words, own = whole.scene.words, whole.parser.slots[slot]
        joint = next((cut for cut in cuts if left <= cut[0] and cut[1] <= right), None)
        readings = whole.parser.read((start, end, slot))
        if joint is None or not readings or readings[0][0] == firsts[slot].value:
            continue
        joined = right - left - (joint[1] - joint[0]) <= 2 and not is_comma(words, joint)
        told = own.case is None or (start, end) in whole.scene.named(whole.parser.names[slot].own)
        if score > (_AGAIN_IF_JOINED if joined and told else _AGAIN):
            found.append(
                (
                    firsts[slot],
                    Value(slot, (start, end), max(readings, key=lambda r: r[1])[0], "read"),
                    joined,
                )
            )
            taken = [*taken, (start, end)]
    return found


def _twice(whole: Take, cuts: Sequence[Span]) -> list[Take]:
    """ "The hall and the attic" is two calls. Where it is not clear what goes with what, there is none."""
    if not (seconds := _seconds(whole, cuts)):
        return [whole]
    first = seconds[0][0]
    if len({one.slot for one, _, _ in seconds}) > 1 or not any(joined for _, _, joined in seconds):
        return [replace(whole, problem="the request seems to ask for several calls; ask for one at a time")]
    rest = [value for value in whole.parse.values if value != first]
    values = sorted(
        itertools.chain([first], (second for _, second, _ in seconds)), key=lambda value: value.span
    )
    return [replace(whole, parses=[Parse((*rest, value), 0.8)]) for value in values]
