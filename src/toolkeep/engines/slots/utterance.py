"""A request with its context, and the phrases and names that it says, by their words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from toolkeep.data.example import Example
from toolkeep.values.kinds import Kind, Mention, Reading, mentions, on_its_day
from toolkeep.values.names import Named, listed, named, nearest
from toolkeep.values.now import current, for_user
from toolkeep.values.rivals import shown_order
from toolkeep.values.slips import mistyped
from toolkeep.values.units import measures, unit_named
from toolkeep.values.words import Span, Words
from toolkeep.values.zones import MACHINE, zone_named

Found = dict[Span, tuple[Reading, ...]]
_LONGEST_NAME = 6


def system_text(example: Example) -> str:
    return "\n".join(turn.content for turn in example.history if turn.role == "system")


def asked_at(example: Example) -> datetime:
    return example.now or current(system_text(example))


class Utterance:
    """A request with its context. What it mentions is worked out once, when first asked for."""

    def __init__(self, text: str, system: str, now: datetime, offset: int = 0) -> None:
        self.words, self.system, self.now = Words(text), system, for_user(now, system)
        self.offset = offset
        """Where it begins in the whole request."""
        self._mentions: dict[tuple[str, bool], Found] = {}
        self._zoned: dict[str, Utterance] = {}
        self._named: dict[tuple[str, ...], dict[Span, Named]] = {}

    @classmethod
    def of(cls, example: Example) -> "Utterance":
        return cls(example.request, system_text(example), asked_at(example))

    def part(self, span: Span) -> "Utterance":
        start, _ = self.words.characters(span)
        return Utterance(self.words.cut(span), self.system, self.now, self.offset + start)

    @cached_property
    def lists(self) -> Mapping[str, tuple[str, ...]]:
        return listed(self.system) if self.system else {}

    @cached_property
    def all_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for names in self.lists.values() for name in names))

    @cached_property
    def nameless(self) -> Words | None:
        """The text with each listed name replaced by what its list is of, if it says any."""
        text = self.words.text
        for one in reversed(self.named(self.all_names).values()):
            if one.exact:
                heading = next(heading for heading, names in self.lists.items() if one.names[0] in names)
                kind = heading.rpartition(" ")[2].removesuffix("s") or "thing"
                text = text[: one.start] + kind + text[one.end :]
        return None if text == self.words.text else Words(text)

    def within(self, zone: str | None) -> "Utterance":
        """As said in this time zone, unless its context gives one."""
        if zone is None or self.now.tzinfo not in (None, MACHINE):
            return self
        if zone not in self._zoned:
            there = zone_named(zone)
            now = self.now.astimezone(there) if self.now.tzinfo else self.now.replace(tzinfo=there)
            self._zoned[zone] = Utterance(self.words.text, self.system, now, self.offset)
        return self._zoned[zone]

    @cached_property
    def day(self) -> datetime:
        """The day that its times are on."""
        return on_its_day(self.words.text, self.now)

    @cached_property
    def order(self) -> str | None:
        """Whether its writer puts the day or the month first, if another of its dates shows it."""
        return shown_order(
            one.readings for one in mentions("date", f"{self.words.text}\n{self.system}", self.now)
        )

    @cached_property
    def mistyped(self) -> list[tuple[int, int]]:
        """The offsets of its numbers that have a mistyped word."""
        return mistyped(self.words.text)

    def mentions(self, kind: Kind, zones: bool = True) -> Found:
        if (kind, zones) not in self._mentions:
            self._mentions[kind, zones] = self._by_span(
                mentions(kind, self.words.text, self.now, zones=zones)
            )
        return self._mentions[kind, zones]

    def measures(self, unit: str, sums: bool = True) -> Found:
        """Its numbers in this unit, each with and without the words of the unit that it says."""
        if (unit, sums) not in self._mentions:
            numbers = self.mentions("number")
            said = [Mention(*self.words.characters(span), own) for span, own in numbers.items()]
            converted = measures(self.words.text, said, unit_named(unit), sums)
            self._mentions[unit, sums] = numbers | self._by_span(converted)
        return self._mentions[unit, sums]

    def _by_span(self, found: Iterable[Mention]) -> Found:
        return {span: one.readings for one in found if (span := self.words.span(one.start, one.end))}

    def named(self, names: tuple[str, ...]) -> dict[Span, Named]:
        if names not in self._named:
            found = named(self.words.text, names) if names else ()
            spans = {s: one for one in found if (s := self.words.span(one.start, one.end))}
            for span, one in self._reordered(names):
                if all(other[1] <= span[0] or span[1] <= other[0] or inside(other, span) for other in spans):
                    spans = {other: own for other, own in spans.items() if not inside(other, span)} | {
                        span: one
                    }
            self._named[names] = dict(sorted(spans.items()))
        return self._named[names]

    def _reordered(self, names: tuple[str, ...]) -> Iterator[tuple[Span, Named]]:
        """Names whose words all stand close together in another order: "the freezer in the kitchen"."""
        said = set(self.words.folded)
        for name in names:
            own = name.casefold().split()
            if len(own) > 1 and said.issuperset(own):
                for span in naming(self, name, names):
                    between = self.words.folded[slice(*span)]
                    if set(between).issuperset(own) and between[: len(own)] != own and "and" not in between:
                        yield span, Named(*self.words.characters(span), (name,), False)


def inside(inner: Span, outer: Span) -> bool:
    return inner != outer and outer[0] <= inner[0] and inner[1] <= outer[1]


def overlap(one: Span, other: Span) -> int:
    return max(0, min(one[1], other[1]) - max(one[0], other[0]))


def outermost(spans: Iterable[Span]) -> list[Span]:
    kept, reach = [], 0
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        if span[1] > reach:
            kept.append(span)
            reach = span[1]
    return kept


def naming(utterance: Utterance, name: str, names: Sequence[str]) -> list[Span]:
    """Where a name is said in part or in another order."""
    own = set(Words(name).folded)
    places = [at for at, word in enumerate(utterance.words.folded) if word in own or word[:-1] in own]
    spans = [(first, last + 1) for first in places for last in places if 0 <= last - first < _LONGEST_NAME]
    return outermost([span for span in spans if nearest(utterance.words.cut(span), names) == (name,)])
