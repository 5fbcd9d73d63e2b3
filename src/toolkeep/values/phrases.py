"""From a text to its phrases of each kind: the grammars in order, and then which phrases give way to others."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from toolkeep.values import dates, durations, numbers, times
from toolkeep.values.chart import Chart, Phrase
from toolkeep.values.digits import ONE_BY_ONE, digit_runs
from toolkeep.values.figures import figures
from toolkeep.values.languages import known_words
from toolkeep.values.number_words import spelled_numbers
from toolkeep.values.tokens import tokens

_RANGE_START = re.compile(r"(?i)(?:\b(?:from|between) \S{1,9}|(?<![\d:.])(?:\d|1[0-2])) ?\Z")
_COUNTED = re.compile(r"(?i) (?:[a-z]{3,}s|people)\b")
_SAME_CLAUSE = re.compile(r",?[^,.;!?\n]{0,200}")
_LONGEST_NUMBER = 26


# An engine asks about one request for one kind after another.
@lru_cache(maxsize=8)
def _parsed(text: str, now: datetime) -> Chart:
    chart, found = Chart(text), tokens(text)
    chart.add(figures(text))
    chart.add(spelled_numbers(text, found))
    chart.add(
        one for one in known_words(found) if not _joins_a_range(text, one) and not _is_margin(text, one)
    )
    chart.add(list(digit_runs(chart)))
    for grammar in (numbers.GRAMMAR, durations.GRAMMAR, dates.GRAMMAR):
        grammar.apply(chart, now)
    chart.add(list(_days_with_parts(chart)))
    times.GRAMMAR.apply(chart, now)
    return chart


def _joins_a_range(text: str, word: Phrase) -> bool:
    """Neither "5 to 7" nor "from ten to six" is some minutes before the hour."""
    if word.tag != "side" or not text[word.start : word.end].lower().startswith("t"):
        return False
    return bool(_RANGE_START.search(text, max(0, word.start - 20), word.start))


def _is_margin(text: str, word: Phrase) -> bool:
    return word.tag == "minus" and text[max(0, word.start - 8) : word.start].lower() == "plus or "


def _days_with_parts(chart: Chart) -> Iterator[Phrase]:
    """Days such as "tonight" and "Freitagabend", whose last word is also a part of the day."""
    parts = {part.end: part for part in chart.tagged.get("part", ())}
    for day in chart.tagged.get("date", ()):
        if (part := parts.get(day.end)) and part.start >= day.start:
            yield day._replace(tag="date_part", value=(day.value, part.value))


def phrases(kind: str, text: str, now: datetime) -> list[Phrase]:
    """Those of one kind, each with a tuple of readings, and the more telling ones first."""
    chart = _parsed(text, now)

    def tagged(*tags: str) -> list[Phrase]:
        return [phrase for tag in tags for phrase in chart.tagged.get(tag, ())]

    if kind == "digits":
        return tagged("digit_run")
    if kind == "number":
        whole = tagged("number")
        spoken = [
            one._replace(value=((Decimal(digits), rule),))
            for one in tagged("digit_run")
            for digits, rule in one.value
            if rule == ONE_BY_ONE and len(digits) <= _LONGEST_NUMBER
        ]
        return tagged("plain_number") + _outside(whole + tagged("extra_number") + spoken, whole)
    if kind == "duration":
        # The 10 of "2 hours 10 people" is no minutes.
        bare = [one for one in tagged("bare_minutes") if not _COUNTED.match(text, one.end)]
        return tagged("duration", "clock_duration") + _outside(bare, tagged("duration"))
    if kind == "date":
        # The "mañana" of "por la mañana" is not tomorrow.
        found = _outside(tagged("date"), tagged("part"))
        return _outside(found, [phrase for phrase in found if not phrase.value])
    # The 5 of "5 minutes", of "March 5" or of "twenty five" is no hour.
    others = tagged("measure", "dated", "ordinal", "number", "clock")
    impossible = [phrase for phrase in tagged("time") if not phrase.value]
    if kind == "time":
        found = tagged("time") + _outside(tagged("lone_hour"), others)
        return _outside(_by_distant_part(chart, found), impossible)
    sure = tagged("moment") + _outside(tagged("range_end"), others)
    settled = {(phrase.start, phrase.end) for phrase in sure}
    moments = sure + [one for one in tagged("vague_moment") if (one.start, one.end) not in settled]
    impossible += [phrase for phrase in tagged("date") + moments if not phrase.value]
    moments = _outside(moments, moments)
    days = _outside(phrases("date", text, now), moments)
    undated = [one for one in _outside(tagged("undated"), others) if (one.start, one.end) not in settled]
    if len({(day.start, day.end) for day in _outside(days, days)}) == 1:
        undated = _by_distant_day(text, now, undated, _outside(days, days)[0])
    alone = [day._replace(value=times.at_midnight(day.value)) for day in days]
    return _outside(moments + _outside(undated + alone, moments), impossible)


def _by_distant_day(text: str, now: datetime, undated: list[Phrase], day: Phrase) -> list[Phrase]:
    """A time is on the one day that its clause has named. A day that is named anywhere else is a rival."""
    clocks = {(one.start, one.end): one.value for one in reversed(phrases("time", text, now))}
    found = []
    for one in undated:
        there = times.on_distant_day(now, day.value, clocks.get((one.start, one.end), ()))
        named = there and day.end <= one.start and _SAME_CLAUSE.fullmatch(text, day.end, one.start)
        found.append(one._replace(value=there if named else there + one.value))
    return found


def _by_distant_part(chart: Chart, found: list[Phrase]) -> list[Phrase]:
    """In "tonight, wake me at 7", the one part of the day that no time claims puts 19:00 first."""
    settled = chart.tagged.get("settled", ())
    parts = {part.value for part in _outside(chart.tagged.get("part", ()), settled)}
    if len(parts) != 1:
        return found
    return [phrase._replace(value=times.preferring(phrase.value, *parts)) for phrase in found]


def _outside(found: Sequence[Phrase], covers: Sequence[Phrase]) -> list[Phrase]:
    """The phrases that lie inside no longer cover. A foreign cover never hides English words."""
    over: dict[int, list[Phrase]] = {}
    for cover in covers:
        for at in range(cover.start, cover.end):
            over.setdefault(at, []).append(cover)

    def hides(cover: Phrase, phrase: Phrase) -> bool:
        if cover.end < phrase.end or cover.end - cover.start == phrase.end - phrase.start:
            return False
        return "en" in cover.languages or phrase.languages != {"en"}

    return [
        phrase for phrase in found if not any(hides(cover, phrase) for cover in over.get(phrase.start, ()))
    ]
