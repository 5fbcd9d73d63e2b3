"""Model-written phrases, and what they mean on Friday 29 January 2027 at 10:00."""

from datetime import datetime

import pytest

from toolkeep.values.declared import declared
from toolkeep.values.kinds import forms, mentions, spell

NOW = datetime(2027, 1, 29, 10)


def found(kind, text):
    return {text[one.start : one.end]: one.readings for one in mentions(kind, text, NOW)}


def values(kind, text, phrase=None):
    return [reading.value for reading in found(kind, text)[phrase or text]]


FIRST = {
    "number": {
        "twenty five": 25, "nineteen and a half": 19.5, "a dozen": 12, "half a dozen": 6, "2k": 2000,
        "half": 0.5, "1,234.50": 1234.5, "1.234,50": 1234.5, "1 000": 1000, "-$5": -5, "minus five": -5,
        "a hundred and five": 105, "1.5 million": 1500000, "22nd": 22, "third": 3, "1 1/2": 1.5, "2½": 2.5,
        "3 point 05": 3.05, ".5": 0.5, "twelve dollars and fifty cents": 12.5, "three quarters": 0.75,
        "zweieinhalb": 2.5, "fuenfundzwanzig": 25, "zwanzig Komma fünf": 20.5, "veintidos": 22,
        "treinta y cinco": 35, "veinte grados y medio": 20.5, "两百五": 250, "两百零五": 205, "一万五": 15000,
        "一亿三千万": 130000000, "零下五": -5, "三点五": 3.5, "十二": 12, "vingt et un": 21, "ventitré": 23,
    },
    "date": {
        "tomorrow": "2027-01-30", "the day after tomorrow": "2027-01-31", "in 5 days": "2027-02-03",
        "in a month": "2027-02-28", "30 days ago": "2026-12-30", "Monday": "2027-02-01",
        "this Friday": "2027-01-29", "Tuesday next week": "2027-02-02", "last Monday": "2027-01-25",
        "a week from Monday": "2027-02-08", "in two weeks on Friday": "2027-02-12", "the 5th": "2027-02-05",
        "14th of this month": "2027-01-14", "March twenty first": "2027-03-21", "Sept. 5": "2027-09-05",
        "Jan 2nd": "2028-01-02", "Feb 29": "2028-02-29", "March 5th, 2028": "2028-03-05",
        "Friday, March 5": "2027-03-05", "25/03/27": "2027-03-25", "first Monday of March": "2027-03-01",
        "end of next month": "2027-02-28", "Christmas Eve": "2027-12-24", "übermorgen": "2027-01-31",
        "3. März": "2027-03-03", "3.4.2027": "2027-04-03", "heute Morgen": "2027-01-29",
        "nächste Woche Dienstag": "2027-02-02", "vor drei Tagen": "2027-01-26", "el 5 de mayo": "2027-05-05",
        "pasado mañana": "2027-01-31", "el viernes que viene": "2027-02-05",
        "dentro de tres días": "2027-02-01", "下周五": "2027-02-05", "3月5日": "2027-03-05",
        "三天后": "2027-02-01", "下个月5号": "2027-02-05", "二〇二八年三月五日": "2028-03-05",
        "月底": "2027-01-31",
    },
    "time": {
        "2pm": "14:00", "12 am": "00:00", "12:30 p.m.": "12:30", "noon": "12:00", "7.30pm": "19:30",
        "730am": "07:30", "half past 1 in the afternoon": "13:30", "quarter to 1 in the afternoon": "12:45",
        "ten to midnight": "23:50", "half past midnight": "00:30", "five thirty am": "05:30",
        "seven oh five": "07:05", "evening 7": "19:00", "2 at night": "02:00", "14h30": "14:30",
        "eighteen hundred hours": "18:00", "in 20 minutes": "10:20", "half seven": "07:30",
        "halb acht": "07:30", "fünf vor halb acht": "07:25", "19 Uhr 30": "19:30",
        "viertel nach sieben abends": "19:15", "ocho y media de la tarde": "20:30",
        "once menos cuarto": "10:45", "下午三点半": "15:30", "晚上八点十五分": "20:15", "八点零五分": "08:05",
        "晚上12点": "00:00",
    },
    "datetime": {
        "tomorrow at 7pm": "2027-01-30T19:00:00", "tonight at 8": "2027-01-29T20:00:00",
        "7 tomorrow evening": "2027-01-30T19:00:00", "tonight at 1": "2027-01-30T01:00:00",
        "9 am": "2027-01-30T09:00:00", "in 72 hours": "2027-02-01T10:00:00",
        "2027-03-10T09:00:15": "2027-03-10T09:00:15", "Montagabend um 8": "2027-02-01T20:00:00",
        "mañana por la mañana a las 9": "2027-01-30T09:00:00", "明晚七点": "2027-01-30T19:00:00",
        "下周三十点": "2027-02-03T10:00:00",
    },
    "duration": {
        "an hour and a half": 5400, "half an hour": 1800, "1h30": 5400, "two and a half hours": 9000,
        "three quarters of an hour": 2700, "1 hour, 5 minutes and 3 seconds": 3903, "5-minute": 300,
        "ten more minutes": 600, "thirty second": 30, "eine halbe Stunde": 1800, "anderthalb Stunden": 5400,
        "hora y media": 5400, "un cuarto de hora": 900, "一个半小时": 5400, "两个小时十分钟": 7800,
    },
}  # fmt: skip


@pytest.mark.parametrize("kind", FIRST)
def test_first_readings(kind):
    assert {phrase: values(kind, f"🚆 e\u0301h: {phrase}!", phrase)[0] for phrase in FIRST[kind]} == FIRST[
        kind
    ]


@pytest.mark.parametrize(
    ("kind", "text", "readings"),
    [
        (
            "date",
            "next Sunday",
            {"next-weekday:coming": "2027-01-31", "next-weekday:following-week": "2027-02-07"},
        ),
        ("date", "next Monday", {"next-weekday": "2027-02-01"}),
        ("date", "03/04", {"month-first": "2027-03-04", "day-first": "2027-04-03"}),
        ("date", "Dec 28", {"year:coming": "2027-12-28", "year:past": "2026-12-28"}),
        ("time", "7", {"hour:am": "07:00", "hour:pm": "19:00"}),
        ("time", "07:30", {"24-hour": "07:30"}),
        ("number", "1.234", {"decimal-point": 1.234, "decimal-comma": 1234}),
        ("number", "once", {"language:en": 1, "language:es": 11}),
        ("number", "elf", {"language:de": 11}),
        ("number", "an", {"article": 1}),
        ("duration", "1:30", {"colon:hours-minutes": 5400, "colon:minutes-seconds": 90}),
    ],
)
def test_each_convention_is_named(kind, text, readings):
    assert [(rule, value) for value, rule in found(kind, text)[text]] == list(readings.items())


@pytest.mark.parametrize(
    ("kind", "text", "phrases"),
    [
        ("number", "twenty five", {"twenty five"}),
        ("number", "5pm $20 25% -22° 6-7", {"5", "20", "25", "-22", "6", "7"}),
        ("number", "9 minus 3", {"9", "3", "minus 3"}),
        ("number", "2700K", {"2700", "2700K"}),
        ("number", "打开周五的灯", set()),
        ("date", "on Friday next week", {"Friday", "next week", "Friday next week"}),
        ("date", "por la mañana", set()),
        ("time", "at 6:45 in the morning", {"6:45", "6:45 in the morning"}),
        ("time", "9-11 am", {"9", "11", "11 am"}),
        ("time", "by 2 hours", set()),
        ("time", "um 19 Uhr", {"19 Uhr"}),
    ],
)
def test_which_phrases_are_mentions(kind, text, phrases):
    assert set(found(kind, text)) == phrases


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("date", "the 30th of February"),
        ("date", "February 29, 2027"),
        ("date", "2027-13-01"),
        ("date", "the 31st of next month"),
        ("time", "25:00"),
        ("time", "7:75"),
        ("datetime", "Feb 30 at 5pm"),
    ],
)
def test_the_impossible_has_no_reading_even_in_part(kind, text):
    assert not found(kind, text)


def test_neighbours_settle_a_phrase():
    assert values("date", "from the 3rd to the 7th of May", "the 3rd")[0] == "2027-05-03"
    assert values("date", "March 30-2", "2") == ["2027-04-02"]
    assert values("time", "from 6 to 9 pm", "6")[0] == "18:00"
    assert values("time", "tonight, wake me at 7", "7") == ["19:00", "07:00"]
    assert values("datetime", "tonight at 8") == ["2027-01-29T20:00:00"]


@pytest.mark.parametrize(
    ("kind", "value", "form", "written"),
    [
        ("number", 2.0, "digits", "2"),
        ("number", 1e-7, "digits", "0.0000001"),
        ("time", "00:05", "H:MM AM", "12:05 AM"),
        ("date", "2027-03-04", "DD.MM.YYYY", "04.03.2027"),
        ("date", "2027-03-04", "Month D, YYYY", "March 4, 2027"),
        ("datetime", "2027-03-04T09:05:00", "YYYY-MM-DD HH:MM", "2027-03-04 09:05"),
        ("datetime", "2027-03-04T09:05:30", "YYYY-MM-DD HH:MM", None),
        ("duration", 5400, "hours", 1.5),
        ("duration", 5400, "ISO 8601", "PT1H30M"),
        ("duration", 86400, "ISO 8601", "P1D"),
        ("duration", 0, "ISO 8601", "PT0S"),
        ("duration", 0.5, "HH:MM:SS", None),
    ],
)
def test_spell(kind, value, form, written):
    assert spell(kind, value, form) == written


def test_the_plain_form_changes_nothing():
    for kind, cases in FIRST.items():
        assert all(spell(kind, value, forms(kind)[0]) == value for value in cases.values())


@pytest.mark.parametrize(
    ("schema", "implied"),
    [
        ({"format": "date"}, ("date", "YYYY-MM-DD")),
        ({"format": "duration"}, ("duration", "ISO 8601")),
        ({"format": "time", "pattern": r"^\d\d:\d\d$"}, ("time", "HH:MM")),
        ({"pattern": r"^([01]\d|2[0-3]):[0-5]\d$"}, ("time", "HH:MM")),
        ({"pattern": r"^\d\d\.\d\d\.\d{4}$"}, ("date", "DD.MM.YYYY")),
        ({"pattern": r"^\d{8}$"}, None),
        ({"pattern": ".+"}, None),
        ({"pattern": r"\p{L}"}, None),
        ({"format": "email"}, None),
    ],
)
def test_declared(schema, implied):
    assert declared(schema) == implied
