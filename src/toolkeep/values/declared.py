"""The kind and form of value that an argument's definition states, before any example shows one."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import regex

from toolkeep.values.kinds import Kind, forms, spell
from toolkeep.values.spelling import OFFSET
from toolkeep.values.words import name_words

Reader = tuple[Kind, str]
_FORMATS: dict[str, Reader] = {
    "date": ("date", "YYYY-MM-DD"),
    "time": ("time", f"HH:MM:SS{OFFSET}"),
    "date-time": ("datetime", f"YYYY-MM-DDTHH:MM:SS{OFFSET}"),
    "duration": ("duration", "ISO 8601"),
}
# A pattern implies the form whose spelling of each of these it accepts.
_PROBES: dict[Kind, tuple[str | int, ...]] = {
    "date": ("2027-03-04", "2027-11-28"),
    "time": ("09:05", "13:30"),
    "datetime": ("2027-03-04T09:05:00", "2027-11-28T23:30:00"),
    "duration": (5400, 45),
}
# A pattern that also accepts one of these says nothing about time.
_OTHER_TEXT = (
    "abc",
    "Abc def",
    "ABC",
    "A1",
    "1",
    "12345",
    "1234567",
    "12345678",
    "555-0100",
    "1-2-3-4",
    "1:2:3:4",
)
_PROBE_SECONDS = 0.05
# The last words of names: of text whose description may show a date within it, and of digits that count nothing.
_TEXTS = {
    "query",
    "q",
    "filter",
    "search",
    "name",
    "filename",
    "path",
    "text",
    "body",
    "format",
    "id",
    "range",
}
_CODES = {"id", "ids", "number", "numbers", "code", "codes", "pin", "zip", "zipcode", "phone", "extension"}
_ONLY_DIGITS = re.compile(r"\^(?:\\d|\[0-9\])(?:[+*]|\{(\d{1,3})(,\d*)?\})\$")
# How a description may write the parts of a form, and how a sample value shows them.
_PLACEHOLDERS = {
    "%Y": "YYYY",
    "%m": "MM",
    "%d": "DD",
    "%H": "HH",
    "%M": "MM",
    "%S": "SS",
    "'T'": "T",
    "±": "+",
}
_SAMPLES = {
    r"\b\d{4}-\d\d-\d\d": "YYYY-MM-DD",
    r"(?<=\d\d:\d\d)[+-]\d\d:\d\d": OFFSET,
    r"(?<!\d)\d\d:\d\d:\d\d": "HH:MM:SS",
    r"(?<!\d)\d\d:\d\d(?! ?[AP]M)": "HH:MM",
}


def declared(schema: Mapping[str, Any]) -> Reader | None:
    """What an argument's `pattern` or `format` implies."""
    stated, pattern = _FORMATS.get(str(schema.get("format"))), schema.get("pattern")
    return (_patterned(pattern, stated) if isinstance(pattern, str) else None) or stated


@lru_cache(maxsize=256)
def _patterned(pattern: str, stated: Reader | None) -> Reader | None:
    def accepts(text: object) -> bool:
        return isinstance(text, str) and bool(regex.search(pattern, text, timeout=_PROBE_SECONDS))

    kinds = [stated[0]] if stated else list(_PROBES)
    readers = [*([stated] if stated else []), *((kind, form) for kind in kinds for form in forms(kind))]
    try:
        for kind, form in readers if stated or not any(map(accepts, _OTHER_TEXT)) else ():
            if all(accepts(spell(kind, probe, form)) for probe in _PROBES[kind]):
                return kind, form
    except (regex.error, TimeoutError):
        # Such a pattern describes no date, and it is for the validator to judge.
        pass
    return None


def described(name: str, description: str) -> Reader | None:
    """What an argument's description states: a form such as DD/MM/YYYY, a sample value, or ISO 8601."""
    if _TEXTS.intersection(name_words(name)[-1:]):
        return None
    words, text = {*name_words(name), *name_words(description)}, description
    for placeholder, part in _PLACEHOLDERS.items():
        text = text.replace(placeholder, part)
    text = re.sub(r"\.(?:SSS|FFF|\d{3})", ".000", text.upper())
    timed, dated = bool(words & {"time", "datetime", "timestamp"}), bool(words & {"date", "day", "datetime"})
    lasting = bool(words & {"duration", "length", "long"})
    shown = text
    for sample, part in _SAMPLES.items() if timed or dated or "iso" in words else ():
        shown = re.sub(sample, part, shown)
    kinds: tuple[Kind, ...] = ("datetime", "date", "duration" if lasting else "time")
    readers = [(kind, form) for kind in kinds for form in forms(kind) if re.search("YYYY|H:MM", form)]
    for own in (text, shown):
        if found := [reader for reader in readers if reader[1].upper() in own]:
            return max(found, key=lambda reader: len(reader[1]))
    if not re.search(r"ISO[ -]?8601|RFC[ -]?3339|\bISO (?:FORMAT|DATE|TIME)", text):
        return ("time", "HH:MM") if timed and not dated and re.search(r"24[ -]?H", text) else None
    if lasting or (dated and not timed):
        return _FORMATS["duration" if lasting else "date"]
    return ("datetime", "YYYY-MM-DDTHH:MM:SSZ") if "utc" in words else _FORMATS["date-time"]


def is_code(name: str, description: str = "") -> bool:
    """Whether people may say the argument's digits one by one."""
    return not _CODES.isdisjoint(name_words(name)[-1:]) or bool(re.search(r"(?i)phone number", description))


def declared_shape(schema: Mapping[str, Any]) -> str | None:
    """The shape of a text that its pattern or its description holds to digits."""
    if found := _ONLY_DIGITS.fullmatch(str(schema.get("pattern"))):
        return rf"\d{{{found[1]}}}" if found[1] and not found[2] else r"\d+"
    return r"\d+" if re.search(r"(?i)digits only|only digits", str(schema.get("description"))) else None
