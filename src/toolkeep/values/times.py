"""The grammar of times of day, alone and with a date.

A `time` is a tuple of readings, each the seconds since midnight and its rule. A night runs on past 24 hours.
"""

from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

from toolkeep.values.chart import Grammar, either
from toolkeep.values.dates import Dates, moved
from toolkeep.values.durations import DAY, Lengths, length

Times = tuple[tuple[int, str], ...]
Moments = tuple[tuple[datetime, str], ...]
_HOUR = 3600
ELAPSED = "elapsed"
"""The rule of a time that is so many hours or minutes from now, which a change of the clocks moves."""
# Each part of the day is the twelve hours from this one.
_PARTS = {"am": 0, "morning": 0, "midday": 10, "afternoon": 11, "pm": 12, "evening": 13, "night": 18}


class Clock(NamedTuple):
    """What was said, before morning or evening is settled. "Ten to six" is 6 hours and -600 seconds."""

    hour: int
    seconds: int = 0
    padded: bool = False

    @property
    def possible(self) -> bool:
        return abs(self.seconds) < _HOUR and self.hour * _HOUR + max(self.seconds, 0) <= DAY


def _written(now: datetime, parts: tuple[str, ...]) -> Clock:
    hour, minute, second = (*map(int, parts), 0)[:3]
    padded = len(parts[0]) == 2 and (hour < 10 or len(parts) == 3)
    return Clock(hour, minute * 60 + second if second < 60 else _HOUR, padded)


def _dotted(now: datetime, parts: tuple[str, ...]) -> Clock | None:
    """7.75 is a number, and so not an impossible time."""
    clock = _written(now, parts)
    return clock if clock.possible else None


def _compact(now: datetime, digits: str) -> Clock | None:
    return _dotted(now, (digits[:-2], digits[-2:])) if len(digits) in (3, 4) else None


def _beside(now: datetime, clock: Clock, side: int, minutes: int) -> Clock | None:
    return clock._replace(seconds=clock.seconds + side * minutes * 60) if clock.hour <= 24 else None


def _unsettled(now: datetime, clock: Clock) -> Times:
    if not clock.possible:
        return ()
    said = clock.hour * _HOUR + clock.seconds
    if clock.padded or not 1 <= clock.hour <= 12:
        return ((said if said >= 0 else said + DAY, "24-hour"),)
    if clock.hour == 12:
        return ((said, "twelve:noon"), (said + DAY // 2, "twelve:midnight"))
    both = ((said, "hour:am"), (said + DAY // 2, "hour:pm"))
    return both if clock.hour > 5 else both[::-1]


def _settled(now: datetime, clock: Clock, part: str) -> Times | None:
    if not clock.possible:
        return ()
    start, said = _PARTS[part] * _HOUR, clock.hour * _HOUR + clock.seconds
    if clock.hour > 12:
        # The "am" of "19:30 am Montag" is another word.
        return ((said, "24-hour"),) if start > 0 else None
    if part == "pm":
        return ((clock.hour % 12 * _HOUR + start + clock.seconds, "part-of-day"),)
    return ((start + (said - start) % (DAY // 2), "part-of-day"),)


def preferring(times: Times, part: str) -> Times:
    """An hour's two readings, with that in this part of the day first."""
    if len(times) != 2:
        return times
    inside, outside = sorted(times, key=lambda one: (one[0] - _PARTS[part] * _HOUR) % DAY)
    return ((inside[0], "part-of-day:elsewhere"), outside)


def _both_parts(now: datetime, part: str, clock: Clock, meridiem: str) -> Times | None:
    """The hour of "tonight at 1 am" is still in the night, and so on the next day."""
    times = _settled(now, clock, meridiem)
    return times and tuple(
        (at + DAY if part == "night" and at < 6 * _HOUR else at, rule) for at, rule in times
    )


def _before(now: datetime, clock: Clock, ends: Times) -> Times | None:
    """In "from 5 to 7 pm", the 5 is the last such hour before the end."""
    earlier = [at for at, _ in _unsettled(now, clock) if ends and at < ends[0][0]]
    return ((max(earlier), "part-of-day"),) if earlier else None


def _at(day: datetime, seconds: int) -> datetime | None:
    try:
        return day + timedelta(seconds=seconds)
    except OverflowError:
        return None


def _on(now: datetime, dates: Dates, times: Times | None) -> Moments | None:
    if times is None:
        return None
    readings = []
    for day, date_rule in dates:
        midnight = datetime.combine(day, time())
        for seconds, time_rule in times:
            readings.append((_at(midnight, seconds), f"{date_rule}+{time_rule}"))
            if seconds >= DAY:
                readings.append((_at(midnight, seconds - DAY), f"{date_rule}+{time_rule}+same-day"))
    return either(*readings)


def at_midnight(dates: Dates) -> Moments:
    """A day without a time, for the arguments whose examples write it so."""
    return tuple((datetime.combine(day, time()), f"{rule}+no-time") for day, rule in dates)


def _undated(now: datetime, times: Times) -> Moments:
    midnight = datetime.combine(now.date(), time())
    today = [(midnight + timedelta(seconds=seconds % DAY), rule) for seconds, rule in times]
    coming = [(at if at >= now else at + timedelta(1), f"day:coming+{rule}") for at, rule in today]
    return (*coming, *((at, f"day:today+{rule}") for at, rule in today if at < now))


def _from_now(now: datetime, lengths: Lengths) -> Moments:
    by = lengths[0][0]
    return either((moved(now, by), ELAPSED if length(1, by.unit).nominal < DAY else "relative"))


def _soon(now: datetime, lengths: Lengths) -> Times | None:
    by = lengths[0][0]
    if abs(by.nominal) >= DAY:
        return None
    return (((now.hour * _HOUR + now.minute * 60 + now.second + int(by.nominal)) // 60 * 60, ELAPSED),)


def _other_end(now: datetime, moments: Moments, times: Times, side: int) -> Moments | None:
    """In "tomorrow from 3 pm to 5", the 5 is the first such time after the start. Side -1 gives a start."""

    def nearest(at: datetime) -> datetime | None:
        clock = at.hour * _HOUR + at.minute * 60 + at.second
        return _at(at, side * min((side * (seconds - clock)) % DAY or DAY for seconds, _ in times))

    return either(*((nearest(at), rule) for at, rule in moments)) if times else None


def on_distant_day(now: datetime, dates: Dates, times: Times) -> Moments:
    """As in "tomorrow, remind me to call at 5 pm"."""
    return _on(now, tuple((day, "day:elsewhere") for day, _ in dates[:1]), times) or ()


def _minutes(now: datetime, count: int | Decimal, unit: str | None = None) -> int | None:
    return int(count) if 0 < count < 60 and unit in (None, "minute") else None


GRAMMAR = Grammar()
rule = GRAMMAR.add

rule("hour", "WHOLE", lambda now, hour: Clock(hour) if 0 <= hour <= 24 else None)
rule("minutes", "WHOLE UNIT?", _minutes)
rule("minutes", "MINUTES_WORD")
# Minutes that follow an hour with no word between: "five thirty", "seven oh five", "7 05".
rule("two_digits", "SPELLED", lambda now, count: _minutes(now, count) if count >= 10 else None)
rule("two_digits", "DIGIT_PAIR", lambda now, count: count if count < 60 else None)
rule("two_digits", "oh WHOLE", lambda now, count: count if count < 10 else None)

rule("clock", "COLON_CLOCK", _written)
rule("clock", "DOTTED_CLOCK", _dotted)
rule("clock", "DIGITS (meridiem|part|oclock|hours)", _compact)
rule("clock", "(at|on) DIGITS", _compact)
rule(
    "clock",
    "SPELLED (hours)",
    lambda now, count: _compact(now, f"{count:04}") if count >= 100 and count == int(count) else None,
)
rule("clock", "HOUR hours? TWO_DIGITS", lambda now, clock, minutes: _beside(now, clock, 1, minutes))
rule("clock", "HOUR oclock MINUTES", lambda now, clock, minutes: _beside(now, clock, 1, minutes))
rule("clock", "CLOCK oclock|hours")
rule("clock", "WHOLE oclock", lambda now, hour: Clock(hour))
# "A las 2 horas" is a time of day, and "by 2 hours" is none.
rule("clock", "(at) HOUR clock_hours")
rule("clock", "HOUR hours", lambda now, clock: clock if clock.hour > 12 else None)
rule("halved", "HALF HOUR oclock?", lambda now, minutes, clock: _beside(now, clock, 1, minutes))
rule("whole_hour", "HOUR oclock?")
rule("whole_hour", "NAMED_HOUR", lambda now, hour: Clock(hour % 24, padded=True))
rule(
    "clock",
    "MINUTES SIDE WHOLE_HOUR|HALVED",
    lambda now, minutes, side, clock: _beside(now, clock, side, minutes),
)
rule("clock", "WHOLE_HOUR THEN_SIDE MINUTES", _beside)
rule("clock", "WHOLE_HOUR short_of MINUTES", lambda now, clock, minutes: _beside(now, clock, -1, minutes))
rule("clock", "short_of MINUTES WHOLE_HOUR", lambda now, minutes, clock: _beside(now, clock, -1, minutes))
rule("clock", "HALVED")

rule("settled", "CLOCK|HOUR MERIDIEM|PART", _settled)
rule(
    "settled",
    "CLOCK|HOUR MERIDIEM PART",
    lambda now, clock, meridiem, part: _both_parts(now, part, clock, meridiem),
)
rule("settled", "PART comma? at|on? CLOCK|HOUR MERIDIEM", _both_parts)
rule("settled", "PART comma? at|on? CLOCK|HOUR", lambda now, part, clock: _settled(now, clock, part))
rule("settled", "NAMED_HOUR", lambda now, hour: ((hour * _HOUR, "part-of-day"),))
# Words next to a time settle it, though they are no part of it: "7 tomorrow evening".
rule(
    "time", "(PART) (comma?) (at|on?) CLOCK|HOUR", lambda now, part, clock: _settled(now, clock, part) or None
)
rule("time", "CLOCK|HOUR (on?) (date) (PART)", lambda now, clock, part: _settled(now, clock, part) or None)
rule("range_start", "CLOCK|HOUR (until|dash) (SETTLED)", _before)
rule("time", "RANGE_START")
rule("time", "SETTLED")
rule("time", "CLOCK", _unsettled)
rule("time", "HOUR (until) (hour)", _unsettled)
rule("time", "(hour) (until) HOUR", _unsettled)
rule("lone_hour", "HOUR", _unsettled)

rule("date_part", "DATE PART", lambda now, dates, part: (dates, part))
rule(
    "moment",
    "DATE_PART comma? at|on? CLOCK|HOUR",
    lambda now, both, clock: _on(now, both[0], _settled(now, clock, both[1])),
)
rule(
    "moment",
    "CLOCK|HOUR on? DATE_PART",
    lambda now, clock, both: _on(now, both[0], _settled(now, clock, both[1])),
)
rule("moment", "DATE comma? of? at|on|iso_t? SETTLED|RANGE_START", _on)
rule(
    "vague_moment",
    "DATE comma? at|on CLOCK|HOUR",
    lambda now, dates, clock: _on(now, dates, _unsettled(now, clock)),
)
rule(
    "vague_moment",
    "DATE comma|of|iso_t? CLOCK",
    lambda now, dates, clock: _on(now, dates, _unsettled(now, clock)),
)
rule("moment", "SETTLED comma? on|of? DATE", lambda now, times, dates: _on(now, dates, times))
rule(
    "vague_moment",
    "CLOCK|HOUR comma? on|of? DATE",
    lambda now, clock, dates: _on(now, dates, _unsettled(now, clock)),
)
rule("moment", "SETTLED on? DATE_PART", lambda now, times, both: _on(now, both[0], times))
# The two ends of a range share their day.
rule(
    "range_end", "(MOMENT) (until|dash) SETTLED", lambda now, starts, times: _other_end(now, starts, times, 1)
)
rule(
    "range_end",
    "(MOMENT) (until|dash) CLOCK|HOUR",
    lambda now, starts, clock: _other_end(now, starts, _unsettled(now, clock), 1),
)
rule(
    "moment",
    "SETTLED|RANGE_START (until|dash) (MOMENT)",
    lambda now, times, ends: _other_end(now, ends, times, -1),
)
rule("moment", "OFFSET", _from_now)
rule("moment", "now", lambda now: ((now, "relative"),))
rule("undated", "TIME|LONE_HOUR", _undated)
rule("time", "OFFSET", _soon)
rule("time", "now", lambda now: ((now.hour * _HOUR + now.minute * 60, "relative"),))
