"""The grammar of lengths of time. A `duration` is a tuple of readings, each a Length and its rule."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from toolkeep.values.chart import Grammar
from toolkeep.values.numbers import WORDS, Numbers

DAY = 86400
_SECONDS = {
    "second": 1,
    "minute": 60,
    "quarter-hour": 900,
    "hour": 3600,
    "day": DAY,
    "week": 7 * DAY,
    "fortnight": 14 * DAY,
}
_MONTHS = {"month": 1, "year": 12}


class Length(NamedTuple):
    """Months are kept apart, since their seconds depend on where they start."""

    months: Decimal
    seconds: Decimal
    unit: str

    def times(self, factor: Decimal | int) -> "Length":
        return Length(self.months * factor, self.seconds * factor, self.unit)

    @property
    def nominal(self) -> Decimal:
        """Seconds, at 365 days a year and 30 a month."""
        years, months = divmod(self.months, 12)
        return self.seconds + (years * 365 + months * 30) * DAY


Lengths = tuple[tuple[Length, str], ...]


def length(count: Decimal | int, unit: str) -> Length:
    return Length(Decimal(count * _MONTHS.get(unit, 0)), Decimal(count * _SECONDS.get(unit, 0)), unit)


def _counted(now: datetime, numbers: Numbers, unit: str) -> Lengths | None:
    lengths = tuple(
        (length(count, unit), rule if rule.startswith("decimal") else "units")
        for count, rule in numbers
        if 0 <= count < 10**12
    )
    return lengths or None


def _of_one(now: datetime, count: Decimal | int, unit: str) -> Lengths | None:
    return _counted(now, ((Decimal(count), WORDS),), unit)


def _and_share(now: datetime, lengths: Lengths, share: Decimal) -> Lengths | None:
    return _sum(now, lengths, ((length(share, lengths[0][0].unit), WORDS),), same_unit=True)


def _sum(now: datetime, lengths: Lengths, smaller: Lengths, same_unit: bool = False) -> Lengths | None:
    more = smaller[0][0]
    if not same_unit and length(1, more.unit).nominal >= length(1, lengths[0][0].unit).nominal:
        return None
    return tuple(
        (Length(one.months + more.months, one.seconds + more.seconds, more.unit), rule)
        for one, rule in lengths
    )


def _bare_minutes(now: datetime, lengths: Lengths, count: int) -> Lengths | None:
    """The 30 of "1h30" or of "two minutes thirty" is in the next smaller unit."""
    unit = {"hour": "minute", "minute": "second"}.get(lengths[0][0].unit)
    return _sum(now, lengths, ((length(count, unit), WORDS),)) if unit and 5 <= count < 60 else None


def _on_a_clock(now: datetime, parts: tuple[str, ...]) -> Lengths | None:
    first, second, *third = map(int, parts)
    if max([second, *third]) >= 60:
        return None
    short = first * 60 + second
    if third:
        return ((length(short * 60 + third[0], "second"), "units"),)
    return (
        (length(short, "minute"), "colon:hours-minutes"),
        (length(short, "second"), "colon:minutes-seconds"),
    )


GRAMMAR = Grammar()
rule = GRAMMAR.add

rule("measure", "NUMBER|GROUPED more? UNIT", _counted)
rule("measure", "article|another more? UNIT", lambda now, unit: _of_one(now, 1, unit))
rule("measure", "SHARE|RATIO of? article? UNIT", _of_one)
rule(
    "measure",
    "WHOLE more FRACTION UNIT",
    lambda now, whole, part, unit: _of_one(now, whole + Decimal(str(part)), unit),
)
rule("measure", "UNIT (and) (share)", lambda now, unit: _of_one(now, 1, unit))
rule("measure", "LENGTH", lambda now, seconds: _of_one(now, Decimal(seconds) // 60, "minute"))
rule("duration", "MEASURE and SHARE", _and_share)
rule("duration", "MEASURE")
for _ in ("hours", "minutes", "seconds"):
    rule("duration", "DURATION comma? and? MEASURE", _sum)
rule("bare_minutes", "MEASURE WHOLE", _bare_minutes)
rule("clock_duration", "COLON_CLOCK", _on_a_clock)

# An `offset` is a signed duration from now.
rule("offset", "within DURATION hence?")
rule("offset", "ago DURATION", lambda now, lengths: tuple((one.times(-1), rule) for one, rule in lengths))
rule(
    "offset",
    "DURATION HENCE",
    lambda now, lengths, sign: tuple((one.times(sign), rule) for one, rule in lengths),
)
