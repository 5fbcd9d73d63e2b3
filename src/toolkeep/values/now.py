"""The current date and time, as a system message states them."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, tzinfo
from functools import lru_cache
from typing import NamedTuple

from toolkeep.values.chart import Phrase
from toolkeep.values.languages import SPOKEN
from toolkeep.values.phrases import phrases
from toolkeep.values.words import name_words, sentences
from toolkeep.values.zones import MACHINE, stated_zone, zones_said

_YEAR = re.compile(r"\d{4}|[〇零一二三四五六七八九]{4}年")
_CLOCK = re.compile(r"\d[:：]\d\d|\d ?(?i:[ap]\.?m|uhr)|[点點时時]")
# `date` prints the year after the time.
_YEAR_LAST = re.compile(r"(\d\d:\d\d:\d\d)((?: [A-Z]{2,5})?) (\d{4})\b")
_ASIDE = re.compile(r"\([^()]*\)|\b(?:in|for|en) (?:[A-Z][\w/]* ?){1,3}")
_NAME = re.compile(r"[A-Za-z_]+")
# Only dates with their year count, and those do not depend on this.
_ANY_DAY = datetime(2000, 1, 1)
_REACH = 100


class Present(NamedTuple):
    """What a system message states of the present."""

    days: tuple[date, ...] = ()
    """Two, if the date can be read either way round."""
    clock: time | None = None
    """With a zone if one stands beside it."""
    zone: tzinfo | None = None
    """The user's."""


@lru_cache(maxsize=64)
def present(system: str) -> Present:
    days: tuple[date, ...] = ()
    clock: time | None = None
    heading = ""
    for sentence in sentences(re.sub("[;|]", "\n", _YEAR_LAST.sub(r"\3 \1\2", system))):
        if _YEAR.search(sentence) or _CLOCK.search(sentence):
            for stated in _stated(heading + sentence):
                if isinstance(stated, time):
                    clock = clock or stated
                else:
                    days = days or stated
        heading = sentence if sentence.endswith((":", "：")) else ""
    return Present(days, clock, stated_zone(system) or (clock.tzinfo if clock else None))


def stated_now(system: str, reading: int = 0) -> datetime | None:
    """At midnight if only the date is given, and naive if no zone is. None if no date is stated."""
    days, clock, zone = present(system)
    if not days:
        return None
    now = datetime.combine(days[reading], clock or time())
    return now.astimezone(zone) if now.tzinfo else now.replace(tzinfo=zone)


def current(system: str) -> datetime:
    """What the system message states, and the machine's clock for the rest."""
    _, clock, zone = present(system)
    now = datetime.now((clock and clock.tzinfo) or zone or MACHINE)
    if not (stated := stated_now(system)):
        return datetime.combine(now.date(), clock, now.tzinfo) if clock else now
    # The clock completes a date only if it shows that date.
    return now if not clock and present(system).days == (now.date(),) else stated


def has_clock(now: datetime, system: str) -> bool:
    """Midnight to the microsecond stands for a date alone, unless the system message states that time."""
    return now.time() != time() or present(system).clock is not None


def other_day(now: datetime, system: str) -> datetime | None:
    """The other reading of `now`, if it is from a date that can be read either way round."""
    ambiguous = len(present(system).days) > 1 and now == stated_now(system)
    return stated_now(system, 1) if ambiguous else None


def for_user(now: datetime, system: str) -> datetime:
    """On the clock of the zone that the system message states, unless `now` has a different one of its own."""
    if not (zone := present(system).zone):
        return now
    if not now.tzinfo:
        return now.replace(tzinfo=zone)
    there = now.astimezone(zone)
    return (
        there
        if now.tzname() == "UTC" or now.tzinfo is MACHINE or there.utcoffset() == now.utcoffset()
        else now
    )


def _stated(sentence: str) -> Iterator[tuple[date, ...] | time]:
    """The dates and times that the words before them call current."""
    days = [one for one in phrases("date", sentence, _ANY_DAY) if one.value]
    clocks = [one for one in phrases("time", sentence, _ANY_DAY) if _is_clock(sentence, one)]
    lead, done = "", 0
    for phrase in sorted(days + clocks, key=lambda one: (one.start, -one.end)):
        said = sentence[phrase.start : phrase.end]
        if phrase.start < done or not (_YEAR.search(said) or _CLOCK.search(said) or _is_weekday(phrase)):
            continue
        # Earlier dates and times are left out, so that one cue serves all of "Today is Friday, 5 March 2027, 9:00".
        lead, done = (lead + sentence[done : phrase.start])[-_REACH:], phrase.end
        if not (language := _cue_language(lead, alone=not sentence[phrase.end :].strip(" ."))):
            continue
        if isinstance(phrase.value[0][0], int):
            # A stated time without "pm" is on the 24-hour clock.
            seconds = min(seconds for seconds, _ in phrase.value)
            beside = (one for one in zones_said(sentence) if 0 <= one.start - phrase.end <= 2 and one.zones)
            zone = next((one.zones[0] for one in beside), None)
            yield time(seconds // 3600 % 24, seconds // 60 % 60, seconds % 60, tzinfo=zone)
        elif _YEAR.search(said):
            meant = [day for day, rule in phrase.value if language == "en" or rule != "month-first"]
            yield tuple(day for day in meant or [phrase.value[0][0]] if 1000 < day.year < 9000)


def _is_weekday(phrase: Phrase) -> bool:
    return bool(phrase.value[0][1].startswith("weekday"))


def _is_clock(sentence: str, phrase: Phrase) -> bool:
    said = sentence[phrase.start : phrase.end]
    return bool(phrase.value and _CLOCK.search(said) and not _YEAR.search(said))


def _cue_language(lead: str, *, alone: bool) -> str | None:
    """The language in which these words announce the present, if they do."""
    words = _NAME.sub(lambda name: " ".join(name_words(name[0])), _ASIDE.sub(" ", lead)).lower()
    if alone and not words.strip():
        return "en"
    for code, module in SPOKEN.items():
        rest = rf"(?:\W|{module.NOW}|{module.LABELS}|{module.LINKS})*+$"
        # "The date is" counts at the start of a clause, and "the expiry date is" does not.
        label = rf"(?:^|[^\w\s])\s*(?:(?:{module.LINKS})\s*)?(?:{module.LABELS})"
        if re.search(rf"(?:(?<![a-z])(?:{module.NOW})|{label}){rest}", words):
            return code
    return None
