"""The values of JSON Schema's `format` that a call is checked against. Any other is a mere note."""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from ipaddress import IPv4Address, IPv6Address
from uuid import UUID

# RFC 3339 demands seconds and an offset. Many tools take a local time, so a tool's examples may leave them out.
_DATE, _TIME = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?"
_AMOUNT = r"\d++(?:[.,]\d++)?"
_DURATION = (
    rf"P(?=.)(?:{_AMOUNT}Y)?(?:{_AMOUNT}M)?(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?"
    rf"(?:T(?=.)(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?"
)
# Each format's shape, what raises `ValueError` for an impossible value of that shape, and a value to show.
_FORMATS: dict[str, tuple[str, Callable[[str], object], str]] = {
    "date": (_DATE, date.fromisoformat, "2027-03-10"),
    "time": (_TIME, time.fromisoformat, "14:30:00+01:00"),
    "date-time": (f"{_DATE}[T ]{_TIME}", datetime.fromisoformat, "2027-03-10T14:30:00+01:00"),
    "duration": (_DURATION, str, "PT1H30M"),
    "email": (r"[^\s@]+@[^\s@]+", str, "name@example.com"),
    "uri": (r"[A-Z][A-Z0-9+.-]*:\S*", str, "https://example.com/page"),
    "uuid": (r"\w{8}(?:-\w{4}){3}-\w{12}", UUID, "123e4567-e89b-12d3-a456-426614174000"),
    "ipv4": (".*", IPv4Address, "192.0.2.1"),
    "ipv6": (".*", IPv6Address, "2001:db8::1"),
}


def breaks_format(value: object, name: object) -> str | None:
    """A sentence, if the value is text that breaks the format of this name."""
    if not isinstance(value, str) or not isinstance(name, str) or name not in _FORMATS:
        return None
    shape, parse, sample = _FORMATS[name]
    if not re.fullmatch(shape, value.upper(), re.ASCII):
        return f'{value[:80]!r} is not in the format "{name}", as {sample} is'
    try:
        parse(value.upper())
    except ValueError as error:
        return f"{value[:80]!r} is not a possible {name}: {error}"
    return None
