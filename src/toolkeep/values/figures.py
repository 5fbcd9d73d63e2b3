"""What is written in digits: numbers, times on a clock and dates."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

from toolkeep.values.chart import Phrase

_FIGURE = re.compile(
    r"(?<!\d)(?:\d{4}-\d\d?-\d\d?|\d\d?-\d\d?-\d\d(?:\d\d)?)(?!\d)|(?:(?<![\w.])\.)?\d+(?:[.,:：/'’\u00a0\u202f]\d+)*"
)
_LONGEST = 26
_RUN = re.compile(r"\d+")
_POINT_DECIMAL = re.compile(
    r"(?:\d*|[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3})+|[1-9]\d{0,2}(?:['’\u00a0\u202f]\d{3})+)(?:\.\d+)?"
)
_COMMA_DECIMAL = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:[.\u00a0\u202f]\d{3})+)(?:,\d+)?")
_SPACED = re.compile(r"(?<![\d.,:/])[1-9]\d{0,2}(?: \d{3}){1,5}(?:[.,]\d{1,2})?(?![\d:/])")
_EXPONENT = re.compile(r"(?<![\w.])(\d{1,20}(?:\.\d{1,20})?)(?:[eE]| ?[x×*] ?10\^)([+-]?\d\d?)(?!\w)")
# A small "m" is millions only after a currency's sign.
_MILLIONS = re.compile(r"(?<=\d)[MB]\b|[$€£][\d.,]{1,20} ?([mb])\b")
# A hyphen that touches a word or a number before it joins or gives a range, and is no sign.
_SIGN = re.compile(r"(?<![0-9A-Za-zÀ-ÿ%°-])[-−–][$€£¥]?\Z")
_ORDINAL = re.compile(r"(?i)(?:st|nd|rd|th|\.?[ºª])(?![a-z])")
_CLOCK = re.compile(r"(\d\d?)[:：](\d\d)(?::(\d\d)(?:\.\d+)?)?|(\d\d?)\.(\d\d)")
_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?)(?:\2(\d{4}|\d\d?))?")
_PAIR = re.compile(r"[(\[]\d+,\d+[)\]]")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d[T ]\Z")
_RANGE = re.compile("[-–—~]")
_VULGAR = re.compile("[¼-¾⅐-⅞]")


def figures(text: str) -> Iterator[Phrase]:
    for found in _FIGURE.finditer(text):
        if len(found[0]) <= _LONGEST:
            yield from _numbers(text, found)
            yield from _clock_or_date(text, found)
    for found in _SPACED.finditer(text):
        value = Decimal(found[0].replace(" ", "").replace(",", "."))
        yield _signed(text, found, "grouped", [(value, "space-grouped")])
    for found in _EXPONENT.finditer(text):
        yield _signed(text, found, "number", [(Decimal(found[1]).scaleb(int(found[2])), "exponent")])
    for found in _MILLIONS.finditer(text):
        yield Phrase(found.end() - 1, found.end(), "suffix", 10**6 if found[0][-1] in "Mm" else 10**9)
    for found in _RANGE.finditer(text):
        yield Phrase(*found.span(), "dash", True)
    for found in _VULGAR.finditer(text):
        yield Phrase(*found.span(), "ratio", Decimal(str(unicodedata.numeric(found[0]))))


def _signed(text: str, found: re.Match[str], tag: str, readings: list[tuple[Decimal, str]]) -> Phrase:
    start, end = found.span()
    if sign := _SIGN.search(text, max(0, start - 2), start):
        return Phrase(sign.start(), end, tag, tuple((-value, rule) for value, rule in readings))
    return Phrase(start, end, tag, tuple(readings))


def _numbers(text: str, found: re.Match[str]) -> Iterator[Phrase]:
    figure, (start, end) = found[0], found.span()
    readings = []
    if figure.isdecimal():
        readings.append((Decimal(figure), "digits"))
        yield Phrase(start, end, "digits", figure)
        # After a hyphen they end a range, as in "9-11 am", and are no minutes.
        if len(figure) == 2 and "-" not in text[max(0, start - 2) : start]:
            yield Phrase(start, end, "digit_pair", int(figure))
        if suffix := _ORDINAL.match(text, end):
            yield Phrase(start, suffix.end(), "ordinal", Decimal(figure))
        elif text[end : end + 1] == ".":
            yield Phrase(start, end + 1, "dotted", Decimal(figure), frozenset(["de"]))
    else:
        if _POINT_DECIMAL.fullmatch(figure):
            readings.append((Decimal(re.sub(r"[^\d.]", "", figure)), "decimal-point"))
        # "(3,4)" is a pair.
        if _COMMA_DECIMAL.fullmatch(figure) and not _PAIR.match(text, max(0, start - 1)):
            readings.append((Decimal(re.sub(r"[^\d,]", "", figure).replace(",", ".")), "decimal-comma"))
        if figure.endswith(".000"):
            readings.reverse()
        elif len(readings) == 2 and "." in figure and figure.endswith("0"):
            # Those who write a decimal point seldom end in a zero, so nothing favours either.
            readings = [(value, rule.replace("decimal", "decimal:bare")) for value, rule in readings]
    if readings:
        yield _signed(text, found, "number", readings)
        return
    runs = list(_RUN.finditer(text, start, end))
    if len(runs) == 2 and "/" in figure and int(runs[1][0]):
        yield Phrase(start, end, "ratio", Decimal(runs[0][0]) / Decimal(runs[1][0]))
    for run in runs:
        yield Phrase(*run.span(), "extra_number", ((Decimal(run[0]), "digits"),))


def _clock_or_date(text: str, found: re.Match[str]) -> Iterator[Phrase]:
    if clock := _CLOCK.fullmatch(found[0]):
        parts = tuple(part for part in clock.groups() if part)
        # The time of an ISO date is on the 24-hour clock, as one with seconds is.
        if clock[1] and not clock[3] and _ISO_DAY.search(text, max(0, found.start() - 11), found.start()):
            parts += ("00",)
        yield Phrase(*found.span(), "dotted_clock" if clock[4] else "colon_clock", parts)
    if not (date := _DATE.fullmatch(found[0])):
        return
    value = (date[1], date[3], date[4], date[2])
    if date[4] or date[2] == "/":
        yield Phrase(*found.span(), "numeric_date", value)
    elif text[found.end() : found.end() + 1] == "." and 1 <= int(date[3]) <= 12:
        # The German "3.4." is a date, but a sentence that ends in 7.30 has no impossible one.
        yield Phrase(found.start(), found.end() + 1, "numeric_date", value)
