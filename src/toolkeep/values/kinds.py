"""The kinds of typed value: where a text mentions one, what it may mean, and how an argument writes it."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal, NamedTuple

from toolkeep.values.chart import LANGUAGES, Phrase
from toolkeep.values.durations import DAY
from toolkeep.values.numbers import WORDS
from toolkeep.values.phrases import phrases
from toolkeep.values.spelling import OFFSET, UNIX, WRITERS, plain
from toolkeep.values.times import ELAPSED
from toolkeep.values.zones import MACHINE, Zoned, elapsed, placed, zones_said

Kind = Literal["number", "date", "time", "datetime", "duration", "digits"]
UNKNOWN_ZONE = "zone:unknown"
_BEFORE_ZONE = re.compile(r"[ ,(]*(?:in )?")
_RANGE = re.compile(r"(?i) ?(?:to|till?|until|through|and|or|[-–—]) ?")
_OUT_OF_RANGE = (OverflowError, ValueError, OSError)


class Reading(NamedTuple):
    """A value, and the convention that gave it. A datetime's rule joins its date's and its time's with `+`."""

    value: str | int | float
    rule: str


class Mention(NamedTuple):
    """A phrase, by its offsets in the text, and its readings: at least one, the most likely first."""

    start: int
    end: int
    readings: tuple[Reading, ...]


def mentions(kind: Kind, text: str, now: datetime, *, zones: bool = True) -> list[Mention]:
    """Every phrase that can be read as this kind, from left to right and the longer first. They may nest.

    A time is on the clock of `now`. One that the text gives in a zone has its offset, unless `zones` is false.
    """
    said = list(zones_said(text)) if kind in ("time", "datetime") else []
    # Without its zone, "10 am New York time today" is one phrase.
    plain_text = _blanked(text, said)
    spans: dict[tuple[int, int], dict[str | int | float, Reading]] = {}
    for phrase in sorted(
        phrases(kind, plain_text, _wall(now)), key=lambda one: LANGUAGES.index(_language(one))
    ):
        for value, rule in phrase.value:
            if reading := _reading(kind, _shifted(value, now) if rule == ELAPSED else value, rule, phrase):
                spans.setdefault((phrase.start, phrase.end), {}).setdefault(reading.value, reading)
    found = [Mention(start, end, tuple(readings.values())) for (start, end), readings in spans.items()]
    if said and zones:
        found = list(_zoned(found, said, text, on_its_day(text, now)))
    return sorted(found, key=lambda mention: (mention.start, -mention.end))


def _wall(now: datetime) -> datetime:
    return now.replace(tzinfo=None, microsecond=0, fold=0)


def _blanked(text: str, said: Sequence[Zoned]) -> str:
    characters = list(text)
    for zone in said:
        start, end = zone.start, zone.end
        if text[start - 1 : start] == "(" and text[end : end + 1] == ")":
            start, end = start - 1, end + 1
        characters[start:end] = " " * (end - start)
    return "".join(characters)


def _shifted(value: datetime | int, now: datetime) -> datetime | int | None:
    """The grammar adds to the clock, and the clocks may change meanwhile."""
    midnight = datetime.combine(now.date(), time())
    try:
        at = value if isinstance(value, datetime) else midnight + timedelta(seconds=value)
        at = elapsed(now.replace(microsecond=0), at - _wall(now))
    except _OUT_OF_RANGE:
        return None
    return at if isinstance(value, datetime) else at.hour * 3600 + at.minute * 60


def on_its_day(text: str, now: datetime) -> datetime:
    """`now`, moved to the first day that the text names. A zone's offset depends on the day."""
    days = mentions("date", text, now)
    return datetime.combine(date.fromisoformat(str(days[0].readings[0].value)), now.timetz()) if days else now


def _zoned(found: Sequence[Mention], said: Sequence[Zoned], text: str, now: datetime) -> Iterator[Mention]:
    """A zone belongs to the time that it follows, and to the start of the range that this time ends."""
    starting = {zone.start: zone for zone in said}
    of: dict[int, Zoned] = {}
    for one in sorted(found, key=lambda one: -one.start):
        gap, link = _BEFORE_ZONE.match(text, one.end), _RANGE.match(text, one.end)
        assert gap is not None
        own = next((starting[at] for at in range(one.start, gap.end() + 1) if at in starting), None)
        zone = own or (link and of.get(link.end()))
        if not zone or all(rule in (ELAPSED, "relative") or "no-time" in rule for _, rule in one.readings):
            yield one
            continue
        of[one.start] = zone
        readings: dict[str | int | float, Reading] = {}
        for value, rule in one.readings:
            at = _moment(str(value), now)
            instants = dict.fromkeys(own.isoformat() for own in placed(at, zone, now.tzinfo or MACHINE))
            for number, instant in enumerate(instants):
                written = instant if "T" in str(value) else instant[11:]
                readings[written] = Reading(written, f"{rule}+zone:{number}" if len(instants) > 1 else rule)
            if not instants:
                readings[value] = Reading(value, UNKNOWN_ZONE)
        end = max(one.end, own.end + (text[own.end : own.end + 1] == ")")) if own else one.end
        yield Mention(one.start, end, tuple(readings.values()))


def _moment(value: str, now: datetime) -> datetime:
    return datetime.fromisoformat(value if "T" in value else f"{now.date()}T{value}")


def _language(phrase: Phrase) -> str:
    return next(code for code in LANGUAGES if code in phrase.languages)


def _reading(kind: Kind, value: Any, rule: str, phrase: Phrase) -> Reading | None:
    language = _language(phrase)
    if value is None or kind == "digits":
        return value and Reading(value, rule)
    if phrase.tag == "lone_hour" and language != "en":
        rule = f"language:{language}+{rule}"
    if kind == "number":
        foreign = language != "en" and rule in (WORDS, "ordinal")
        return Reading(plain(value), f"language:{language}" if foreign or rule == WORDS else rule)
    if kind == "duration":
        return Reading(plain(value.nominal), "nominal-months" if value.months else rule)
    if kind == "time":
        # "HH:MM" would lose the seconds.
        return None if value % 60 else Reading(f"{value % DAY // 3600:02}:{value // 60 % 60:02}", rule)
    return Reading(value.isoformat(), rule)


def forms(kind: Kind) -> tuple[str, ...]:
    """The ways in which an argument may write this kind, the plain one first."""
    return tuple(WRITERS[kind])


def spell(
    kind: Kind, value: str | int | float, form: str, now: datetime | None = None
) -> str | int | float | None:
    """A reading's value in one of its kind's forms, or None if that form cannot hold it.

    `now` gives the user's zone, and the day of a time. Without it they are the machine's.
    """
    if kind not in ("time", "datetime"):
        return WRITERS[kind][form](value)
    now = now or datetime.now()
    at, zone = _moment(str(value), now), now.tzinfo or MACHINE
    try:
        if has_zone(form):
            there = at if at.tzinfo else at.replace(tzinfo=zone)
            there = there.astimezone(UTC) if form.endswith("Z") else there
        else:
            there = at.astimezone(zone).replace(tzinfo=None) if at.tzinfo else at
        # A time that has crossed midnight would be wrong beside the day in another argument.
        return None if kind == "time" and there.date() != at.date() else WRITERS[kind][form](there)
    except _OUT_OF_RANGE:
        return None


def has_zone(form: str) -> bool:
    return form.endswith(("Z", OFFSET)) or form.startswith(UNIX)
