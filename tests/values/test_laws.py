"""What holds for any day, number or text."""

import subprocess
import sys
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

from toolkeep.engines.slots import Utterance, find_slots
from toolkeep.tools.call import Call
from toolkeep.tools.formats import breaks_format
from toolkeep.tools.tool import Tool
from toolkeep.values.kinds import Kind, forms, mentions, spell
from toolkeep.values.languages import SPOKEN
from toolkeep.values.names import listed, named, nearest
from toolkeep.values.now import stated_now

quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)
month_ends = st.builds(
    lambda year, month, back: datetime(year, month, 1, 9) - timedelta(back),
    st.integers(1990, 2100),
    st.sampled_from([1, 3, 5]),
    st.integers(0, 7),
)


def _vocabulary():
    for module in SPOKEN.values():
        for entry in module.WORDS.values():
            spellings = (
                [entry] if isinstance(entry, str) else entry.values() if isinstance(entry, dict) else entry
            )
            yield from (words.partition("|")[0] for words in spellings)


FIGURES = [
    "0",
    "7",
    "12",
    "24",
    "31",
    "2027",
    "9" * 25,
    "9" * 5000,
    "1/0",
    "3.4.",
    "0000-00-00",
    "7:30",
    "½",
    "²",
    "٣",
]
OTHERS = [
    *("EST", "Z", "°F", "$", "%", "feet", "1e99", "0001-01-01T00:00", "9999-12-31 23:30"),
    "twenty",
    "second",
    "zero",
    "十",
    "亿",
    "-",
    ".",
    ":",
    "\n- ",
    '["',
    "'s",
    "Today is",
    "\ud800",
    "\u0301",
]
soup = st.builds(
    str.join,
    st.sampled_from([" ", " ", ""]),
    st.lists(st.sampled_from(list(_vocabulary())) | st.sampled_from(FIGURES + OTHERS), max_size=10),
)


def read(kind, text, now=datetime(2027, 1, 29)):
    (whole,) = [one for one in mentions(kind, text, now) if (one.start, one.end) == (0, len(text))]
    return [reading.value for reading in whole.readings]


@quick
@given(month_ends, st.integers(1, 400))
def test_days_are_counted_across_months_and_years(now, days):
    day = now.date() + timedelta(days)
    for text in (
        f"in {days} days",
        f"in {days} Tagen",
        f"dentro de {days} días",
        f"{days}天后",
        f"{day:%d %B %Y}",
    ):
        assert read("date", text, now) == [day.isoformat()]


@quick
@given(month_ends, st.integers(1, 7))
def test_a_day_without_its_month_is_the_coming_one(now, days):
    day = now.date() + timedelta(days)
    for text in (f"{day:%A}", f"the {day.day}th", f"{day:%B} {day.day}", f"{day.month}月{day.day}号"):
        assert read("date", text, now)[0] == day.isoformat()
    following = date.fromisoformat(read("date", f"{day:%A} next week", now)[0])
    assert following.weekday() == day.weekday()
    assert (following - timedelta(7)).isocalendar()[:2] == now.isocalendar()[:2]


@quick
@given(st.times(), st.integers(-(10**12), 10**12))
def test_written_times_and_numbers_are_read_back(at, number):
    clock = f"{at:%H:%M}"
    assert read("time", spell("time", clock, "H:MM AM")) == [clock]
    assert read("number", f"{number:,}")[0] == number


@quick
@given(soup)
def test_any_text_gives_well_formed_results(text):
    for kind in get_args(Kind):
        for start, end, readings in mentions(kind, text, datetime(2027, 12, 31, 23, 30)):
            assert text[start:end] == text[start:end].strip() != ""
            assert len({value for value, _ in readings}) == len(readings) > 0
            for value, _ in readings:
                assert not breaks_format(value, kind.replace("datetime", "date-time"))
                assert {spell(kind, value, form) for form in forms(kind)} >= {value}
    names = [*text.split(), *(name for names in listed(text).values() for name in names)]
    spans = [(one.start, one.end) for one in named(text, names)]
    assert all(left[1] <= right[0] for left, right in pairwise(spans))
    assert set(nearest(text, names)) <= set(names)
    assert stated_now(f"Today is 2027-03-10.\n{text}").date() == date(2027, 3, 10)


ARGUMENTS = {
    **{
        name: {"type": "integer"} for name in ("celsius", "hours", "minutes", "hour", "order_id", "height_cm")
    },
    **{name: {"type": "string", "format": name} for name in ("date", "time", "date-time", "duration")},
    "phone": {"type": "string", "pattern": "^[0-9]+$"},
    "percent": {"type": "number"},
    "size": {"enum": ["7", "half"]},
}
TOOL = Tool("all", parameters={"properties": ARGUMENTS})
SLOTS = find_slots(TOOL, [])


@quick
@given(soup, st.integers(0, 9), st.integers(1, 3), st.sampled_from(["", "Date: 03/04/2027"]))
def test_any_words_give_a_value_that_fits_or_say_why_not(text, first, length, system):
    utterance = Utterance(f"{text} 7", system, datetime(2027, 3, 4))
    first %= len(utterance.words)
    span = first, min(first + length, len(utterance.words))
    for slot in SLOTS:
        found = slot.resolve(utterance, span, slot.names(utterance, TOOL))
        assert found.problem or found.rivals or not TOOL.problem({slot.name: found.values[0][0]})
    assert find_slots(
        TOOL, [(utterance, Call("all", {"minutes": 7, "date-time": "2027-03-04T07:00:00+01:00"}))]
    )


def test_the_package_can_be_copied_to_a_device():
    code = (
        "import sys, toolkeep.values.kinds, toolkeep.values.names, toolkeep.values.now; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {name.split(".")[1] for name in loaded if name.startswith("toolkeep.")} == {"values"}
    assert not {"numpy", "pydantic", "yaml"} & set(loaded)
