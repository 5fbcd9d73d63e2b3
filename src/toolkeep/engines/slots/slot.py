"""One argument, and the value that some words of a request give it."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import Field

from toolkeep.config import Config
from toolkeep.engines.slots.utterance import Found, Utterance, inside, naming, outermost, overlap
from toolkeep.tools.arguments import Allowed
from toolkeep.tools.tool import Tool
from toolkeep.values.declared import Reader
from toolkeep.values.digits import ONE_BY_ONE
from toolkeep.values.kinds import UNKNOWN_ZONE, Kind, Reading, spell
from toolkeep.values.names import nearest
from toolkeep.values.now import has_clock, other_day
from toolkeep.values.numbers import OPERAND
from toolkeep.values.rivals import ORDERS, Habits, conventions, divisible
from toolkeep.values.shapes import describe, fits, is_digits, places
from toolkeep.values.times import ELAPSED
from toolkeep.values.units import UNCONVERTED, nearest_whole
from toolkeep.values.words import Span, name_words

CASES: dict[str, Callable[[str], str]] = {
    "typed": str,
    "lower": str.lower,
    "upper": str.upper,
    "title": str.title,
}
# What joins a figure to more of itself where no phrase reads them all, as in 1.2.3, 2^10 and 1e999.
_CUT_BEFORE, _CUT_AFTER = re.compile(r"\d(?:\.|[eE^][+-]?)\Z"), re.compile(r"(?:\.|[eE^][+-]?)\d")
# Words in the names of arguments that take a side of 2^10, and of those whose 300K is no thousands.
_OPERANDS, _THERMAL = {"base", "exponent", "power"}, {"temperature", "temp"}


class Names(NamedTuple):
    """The names that an argument takes in one utterance."""

    own: tuple[str, ...] = ()
    closed: bool = False
    """Whether it takes nothing else."""
    sure: bool = True
    """False if they are merely all that the system message lists, and may have nothing to do with it."""


def digest(text: str) -> int:
    return zlib.crc32(text.casefold().encode(errors="replace"))


class Resolved(NamedTuple):
    """What some marked words give an argument."""

    span: Span
    """The whole phrase that they overlap."""
    values: list[tuple[Any, float]]
    """Each with its chance, the best first."""
    rivals: tuple[Any, ...] = ()
    """The competing values, where neither the words, the examples nor the context settle the reading."""
    problem: str | None = None
    """Why there is no value. It names the argument."""


class Slot(Config):
    """One argument. It holds none of the requests' words, so that erasing an example leaves none behind."""

    name: str
    many: bool = False
    readers: tuple[Reader, ...] = ()
    """The kinds of phrase that it reads, each with the form in which it writes the value."""
    case: str | None = None
    """How it copies text, if it does."""
    headings: tuple[str, ...] | None = None
    """The lists of a system message that its values come from. None if no example had lists."""
    closed: bool = False
    known: tuple[int, ...] = ()
    """Digests of some of its values, by which a list of such values is recognised."""
    choices: tuple[Any, ...] = ()
    """Values that requests imply without saying them."""
    rules: dict[str, tuple[int, int]] = Field(default_factory=dict)
    """For each convention of reading, how often the examples followed it, and how often they could have."""
    types: tuple[str, ...] = ()
    """The JSON types that its schema gives one value."""
    enum: tuple[Any, ...] = ()
    hours: tuple[int, ...] = ()
    """How many of the examples' times lie in each hour of the day."""
    unit: str | None = None
    shape: str | None = None
    """A regular expression that all its values match."""
    zone: str | None = None
    """The time zone that its examples assume where their context gives none. None is the machine's."""
    shared: bool = False
    """Whether another argument takes a part of its phrases: the minutes after its hours, or its time's zone."""
    timed: bool = False
    """Whether a day without a time of day is too little for it."""

    def names(self, utterance: Utterance, tool: Tool) -> Names:
        if enum := tuple(value for value in Allowed.of(tool, self.name).enum if isinstance(value, str)):
            return Names(enum, True)
        if self.case is None or not utterance.lists or self.headings == ():
            return Names()
        if own := tuple(name for heading in self.headings or () for name in utterance.lists.get(heading, ())):
            return Names(own, self.closed)
        known, called = set(self.known), self.name.casefold()
        own = tuple(
            name
            for heading, names in utterance.lists.items()
            if (heading and heading.split()[-1].removesuffix("s") in called)
            or not known.isdisjoint(map(digest, names))
            for name in names
        )
        return Names(own, self.closed) if own else Names(utterance.all_names, sure=False)

    def resolve(self, utterance: Utterance, span: Span, names: Names) -> Resolved:
        """What the whole phrase that these words overlap gives."""
        own = utterance.named(names.own) if names.sure else {}
        # The name "2" is not said by "2.5".
        spans = _meant(
            [one for one in own if overlap(one, span) and self._uncut(utterance, one) == one], span
        )
        spans = spans or self._phrases(utterance, span)
        if not spans and self.case and self.shape:
            spans = _meant(self._shaped(utterance), span)
        found = [self._exactly(utterance, one, names) for one in spans or [self._uncut(utterance, span)]]
        firsts = dict.fromkeys(one.values[0][0] for one in found if one.values)
        if len(firsts) > 1:
            whole = min(one.span[0] for one in found), max(one.span[1] for one in found)
            return Resolved(whole, [(value, 1 / len(firsts)) for value in firsts], tuple(firsts))
        return next((one for one in found if not one.values), found[0])

    def read(self, utterance: Utterance, span: Span, names: Names) -> list[tuple[Any, float]]:
        """The values that exactly these words can be, each with its chance."""
        return self._exactly(utterance, span, names).values

    def convert(self, value: Any, utterance: Utterance) -> Any | None:
        """A value from an earlier call or from a result, as this slot writes it. None if it cannot be one."""
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return value if isinstance(value, bool) and "boolean" in self.types else None
        if not isinstance(value, str) and ("number", "number") in self.readers:
            return None if self._misfit(value) else value
        # A program's 10:30 is on the 24-hour clock, as its 10:30:00 is.
        clock = re.fullmatch(r"\d\d:\d\d", str(value)) and any(kind == "time" for kind, _ in self.readers)
        said = Utterance(f"{value}:00" if clock else str(value), utterance.system, utterance.now)
        if not said.words:
            return None
        own = tuple(one for one in self.enum if isinstance(one, str))
        found = self._exactly(said, (0, len(said.words)), Names(own, bool(own)))
        if any(value == one for one, _ in found.values):
            return value
        return found.values[0][0] if found.values and not found.rivals else None

    def locate(self, utterance: Utterance, value: Any, names: Names) -> list[Span]:
        """The places whose words give this value."""
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return []
        if spans := [span for span, one in utterance.named(names.own).items() if one.names == (value,)]:
            return spans
        for reader in self.readers:
            if spans := self.stating(utterance, value, reader):
                return spans
        if not isinstance(value, str):
            return []
        if names.closed:
            return naming(utterance, value, names.own)
        spans = utterance.words.find(value) if self.case else []
        return [span for span in spans if utterance.words.cut(span) == value] or spans

    def stating(self, utterance: Utterance, value: Any, reader: Reader) -> list[Span]:
        """The phrases of which this value is a reading. A number stands without its unit."""
        found = self._found(utterance, reader[0])
        spans = [s for s in found if any(own == value for own, _ in self.written(utterance, s, reader))]
        bare = [span for span in spans if reader[0] == "number" and span in utterance.mentions("number")]
        return outermost(bare or spans)

    def written(self, utterance: Utterance, span: Span, reader: Reader) -> Iterator[tuple[Any, Reading]]:
        """A phrase's readings, each as this slot writes it, or with None if it cannot."""
        (kind, form), there = reader, utterance.within(self.zone)
        for reading in self._found(utterance, kind).get(span, ()):
            if reading.rule in (UNCONVERTED, UNKNOWN_ZONE):
                yield None, reading
                continue
            value = nearest_whole(reading, self.unit) if self.unit and self._counts else reading.value
            yield spell(kind, value, form, there.day if kind == "time" else there.now), reading

    @property
    def _counts(self) -> bool:
        return "integer" in self.types and "number" not in self.types

    def _found(self, utterance: Utterance, kind: Kind) -> Found:
        if kind == "number" and self.unit:
            return utterance.measures(self.unit, sums=not self.shared)
        if kind in ("time", "datetime"):
            return utterance.within(self.zone).mentions(kind, zones=not self.shared)
        found = utterance.within(self.zone).mentions(kind)
        if kind == "digits" and not is_digits(self.shape):
            # Only a value that is known to be all digits loses its hyphens and spaces.
            return {span: own for span, own in found.items() if own[0].rule == ONE_BY_ONE}
        return found

    def _phrases(self, utterance: Utterance, span: Span) -> list[Span]:
        """The whole phrases that marked words stand for. There are several if that is not clear."""
        kinds = {kind for kind, _ in self.readers}
        found = {
            one: own for kind, _ in self.readers[::-1] for one, own in self._found(utterance, kind).items()
        }
        near = [one for one in found if overlap(one, span)]
        near = [one for one in near if found[one][0].rule != "article"] or near
        if self.shared and "duration" in kinds:
            near = [one for one in near if not _is_sum(utterance, one)]
        if self.case and not is_digits(self.shape) and ("number", "digits") not in self.readers:
            # The rest of a text is a part of the value.
            near = [one for one in near if one == span or inside(span, one)]
        wholes = _meant(near, span)
        if "digits" in kinds and wholes and wholes[0] in self._found(utterance, "digits"):
            # Digits of the right length are one item of a list, whatever follows them.
            item = self.many and "{" in str(self.shape) and fits(self.shape, utterance.words.cut(span))
            return [span] if item and span in found else wholes
        if not (joined := self.joined(utterance, span) if "number" in kinds else None):
            return wholes
        number, way = joined
        parts = _meant([one for one in near if one != number and not inside(number, one)], span)
        habits, part, whole = Habits(self.rules), f"part:{way}", f"whole:{way}"
        if not parts or habits.prefer(whole, part):
            return wholes
        return parts if self.many or way == OPERAND or habits.prefer(part, whole) else wholes + parts

    @staticmethod
    def joined(utterance: Utterance, span: Span) -> tuple[Span, str] | None:
        """The number that these words cut, and how it is put together, if it may be several numbers."""
        numbers = utterance.mentions("number")
        for one in outermost(numbers):
            if 0 < overlap(one, span) < one[1] - one[0]:
                inner = [
                    own[0].rule for part, own in numbers.items() if inside(part, one) and overlap(part, span)
                ]
                if way := divisible(utterance.words.cut(one), numbers[one], inner):
                    return one, way
        return None

    def _uncut(self, utterance: Utterance, span: Span) -> Span:
        """Text ends neither within a figure, nor within a number that is all of it."""
        words, (first, last) = utterance.words, span
        coded = any(kind == "digits" for kind, _ in self.readers)
        numbers = [] if self.joined(utterance, span) else outermost(utterance.mentions("number"))
        for one in [*numbers, *(outermost(utterance.mentions("digits")) if coded and not self.many else ())]:
            if inside(span, one) or (overlap(one, span) and " " not in words.cut(one)):
                first, last = min(first, one[0]), max(last, one[1])
        return first, last

    def _shaped(self, utterance: Utterance) -> list[Span]:
        found = places(str(self.shape), utterance.words.text)
        return [span for start, end in found if (span := utterance.words.span(start, end))]

    def _exactly(self, utterance: Utterance, span: Span, names: Names) -> Resolved:
        if (one := utterance.named(names.own).get(span)) and (names.sure or one.exact):
            return _one_of(one.names, span)
        for reader in self.readers:
            if span in self._found(utterance, reader[0]):
                return self._typed(utterance, span, reader)
        text = utterance.words.cut(span)
        if (names.closed or (names.own and names.sure and not self.headings)) and (
            near := nearest(text, names.own)
        ):
            return _one_of(near, span)
        if names.closed or not self.case:
            return self._refused(utterance, span, "is not one clear value")
        if misfit := self._misfit(value := CASES[self.case](text)):
            return self._refused(utterance, span, misfit)
        return Resolved(span, [(value, 1.0)])

    def _typed(self, utterance: Utterance, span: Span, reader: Reader) -> Resolved:
        habits, options = Habits(self.rules, self.hours), self._options(utterance, span, reader)
        weighed = [
            (habits.weight(reading, rank), value, reading) for rank, (value, reading) in enumerate(options)
        ]
        weighed.sort(key=lambda option: -option[0])
        _, best, reading = weighed[0]
        if problem := self._unknown(utterance, span, reader, best, reading) or self._misfit(best):
            return self._refused(utterance, span, problem)
        chances: dict[Any, float] = defaultdict(float)
        for weight, value, _ in weighed:
            if value is not None:
                chances[value] += weight
        rivals = dict.fromkeys(
            [best, *(value for _, value, other in weighed if habits.is_rival(reading, other))]
        )
        if None in rivals:
            return self._refused(utterance, span, "is not one clear value")
        values = [(value, weight / sum(chances.values())) for value, weight in chances.items()]
        return Resolved(span, values, tuple(rivals) if len(rivals) > 1 else ())

    def _options(self, utterance: Utterance, span: Span, reader: Reader) -> list[tuple[Any, Reading]]:
        """The readings that the argument's type and the rest of the context leave."""
        options = list(self.written(utterance, span, reader))
        out = {"spoken-pair:cents"} if self._counts else set()
        if _THERMAL.intersection(name_words(self.name)):
            out.add("suffix:scale")
        if all(any(order in conventions(own.rule) for _, own in options) for order in ORDERS):
            # A date that is typed in the argument's own form is meant so.
            typed = [option for option in options if option[0] == utterance.words.cut(span)]
            if typed and not any(order in self.rules for order in ORDERS):
                return typed
            if utterance.order:
                out |= {
                    f"{order}{past}" for order in ORDERS if order != utterance.order for past in ("", ":past")
                }
        return [option for option in options if out.isdisjoint(conventions(option[1].rule))] or options

    def _unknown(
        self, utterance: Utterance, span: Span, reader: Reader, value: Any, own: Reading
    ) -> str | None:
        """What would have to be made up, to give this reading."""
        kind, now, system = reader[0], utterance.now, utterance.system
        if own.rule == UNCONVERTED:
            return f"is in a unit that cannot be converted to {self.unit}"
        if own.rule == UNKNOWN_ZONE:
            return "is in a time zone that is not known"
        if value is None:
            return f"cannot be written as {reader[1]}"
        text, (start, end) = utterance.words.text, utterance.words.characters(span)
        for first, last in utterance.mistyped:
            if first < end and start < last:
                return f'is a part of "{text[first:last]}", which seems to be a mistyped number'
        if kind in ("number", "digits"):
            cut = _CUT_BEFORE.search(text, max(0, start - 3), start) or _CUT_AFTER.match(text, end)
            operand = cut and "^" in cut[0] and _OPERANDS.intersection(name_words(self.name))
            partial = cut and not operand and utterance.words.cut(span).isdecimal()
            return "is only a part of a number" if partial else None
        if self.timed and "no-time" in conventions(own.rule):
            return "gives no time of day"
        if kind in ("time", "datetime") and own.rule in (ELAPSED, "relative") and not has_clock(now, system):
            return "counts from the current time, and only the date is stated"
        if other := other_day(now, system):
            there = Utterance(utterance.words.text, system, other)
            if all(value != one for one, _ in self.written(there, span, reader)):
                return "counts from today, and the system message's date can be read either way round"
        return None

    def _misfit(self, value: Any) -> str | None:
        if isinstance(value, float) and self._counts and value % 1:
            return f"gives {value}, and not a whole number"
        if self.shape and not fits(self.shape, str(value)):
            return f"is not {describe(self.shape)}"
        return None

    def _refused(self, utterance: Utterance, span: Span, why: str) -> Resolved:
        return Resolved(span, [], problem=f'{self.name}: "{utterance.words.cut(span)[:80]}" {why}')


def _is_sum(utterance: Utterance, span: Span) -> bool:
    """Whether a length of time goes on in a smaller unit, as "1 hour 5 minutes" and "3 min 20" do."""
    lengths = [one for one in utterance.mentions("duration") if inside(one, span)]
    counts = [
        one
        for one, own in utterance.mentions("number").items()
        if inside(one, span) and isinstance(own[0].value, int) and own[0].rule != "article"
    ]
    return any(first[1] <= second[0] for first in lengths for second in counts)


def _one_of(names: tuple[str, ...], span: Span) -> Resolved:
    return Resolved(span, [(names[0], 1.0)]) if len(names) == 1 else Resolved(span, [], names)


def _meant(phrases: Iterable[Span], marked: Span) -> list[Span]:
    """The longest phrases that are marked whole, or else those of which the most is marked."""
    near = [one for one in outermost(phrases) if overlap(one, marked)]
    most = max((overlap(one, marked) for one in near), default=0)
    return [one for one in near if overlap(one, marked) in (most, one[1] - one[0])]
