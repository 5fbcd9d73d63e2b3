"""The ways in which an argument may write a value of each kind."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from toolkeep.values.durations import DAY
from toolkeep.values.languages import english

Value = str | int | float
_MONTHS = [spellings.partition("|")[0].title() for spellings in english.WORDS["month"]]


def plain(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(number)


def _exact(number: float) -> Decimal:
    return Decimal(str(number))


def _in_units(seconds: int) -> Callable[[float], Value]:
    return lambda value: plain(_exact(value) / seconds)


def _iso_duration(value: float) -> str:
    minutes, seconds = divmod(_exact(value), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    clock = "".join(
        f"{plain(count)}{unit}" for count, unit in ((hours, "H"), (minutes, "M"), (seconds, "S")) if count
    )
    return "P" + (f"{days}D" if days else "") + (f"T{clock or '0S'}" if clock or not days else "")


def _clock_duration(value: float) -> str | None:
    return None if value % 1 else f"{int(value) // 3600:02}:{int(value) // 60 % 60:02}:{int(value) % 60:02}"


def _date(layout: str) -> Callable[[str], Value]:
    def write(value: str) -> str:
        day = date.fromisoformat(value)
        return layout.format(y=day.year, m=day.month, d=day.day, month=_MONTHS[day.month - 1])

    return write


def _in_months(months: int) -> Callable[[float], Value | None]:
    def write(value: float) -> Value | None:
        years, rest = divmod(_exact(value), 365 * DAY)
        return None if rest % (15 * DAY) else plain((years * 12 + rest / (30 * DAY)) / months)

    return write


def _twelve_hours(at: datetime) -> str:
    return f"{at.hour % 12 or 12}:{at.minute:02} {'AM' if at.hour < 12 else 'PM'}"


def _datetime(form: str) -> Callable[[datetime], Value | None]:
    precision = "milliseconds" if ".000" in form else "seconds" if ":SS" in form else "minutes"

    def write(at: datetime) -> str | None:
        if at.second and precision == "minutes":
            return None
        text = at.isoformat(form[10], precision)
        return text.replace("+00:00", "Z") if form.endswith("Z") else text

    return write


OFFSET, UNIX = "+HH:MM", "Unix time"
_DATETIMES = (
    *(f"YYYY-MM-DDTHH:MM{rest}{zone}" for zone in ("", "Z", OFFSET) for rest in (":SS", "", ":SS.000")),
    *(f"YYYY-MM-DD HH:MM{rest}" for rest in (":SS", "", f":SS{OFFSET}")),
)
# The writer of a time or a datetime takes a `datetime` that is already in the form's zone.
WRITERS: dict[str, dict[str, Callable[[Any], Value | None]]] = {
    "number": {
        "number": lambda value: plain(_exact(value)),
        "digits": lambda value: f"{_exact(plain(_exact(value))):f}",
    },
    "date": {
        "YYYY-MM-DD": _date("{y:04}-{m:02}-{d:02}"),
        "MM/DD/YYYY": _date("{m:02}/{d:02}/{y:04}"),
        "DD/MM/YYYY": _date("{d:02}/{m:02}/{y:04}"),
        "DD.MM.YYYY": _date("{d:02}.{m:02}.{y:04}"),
        "DD-MM-YYYY": _date("{d:02}-{m:02}-{y:04}"),
        "MM-DD-YYYY": _date("{m:02}-{d:02}-{y:04}"),
        "YYYY/MM/DD": _date("{y:04}/{m:02}/{d:02}"),
        "YYYYMMDD": _date("{y:04}{m:02}{d:02}"),
        "M/D/YYYY": _date("{m}/{d}/{y:04}"),
        "Month D, YYYY": _date("{month} {d}, {y:04}"),
        "D Month YYYY": _date("{d} {month} {y:04}"),
    },
    "time": {
        "HH:MM": lambda at: f"{at:%H:%M}",
        "HH:MM:SS": lambda at: f"{at:%H:%M:%S}",
        "H:MM AM": _twelve_hours,
        "HH:MM AM": lambda at: _twelve_hours(at).zfill(8),
        "H:MM am": lambda at: _twelve_hours(at).lower(),
        "H:MM": lambda at: f"{at.hour}:{at.minute:02}",
        "HH:MM:SSZ": lambda at: f"{at:%H:%M:%S}Z",
        f"HH:MM:SS{OFFSET}": lambda at: at.isoformat(timespec="seconds")[11:],
        "hour": lambda at: at.hour,
        "minute": lambda at: at.minute,
    },
    "datetime": {
        **{form: _datetime(form) for form in _DATETIMES},
        UNIX: lambda at: int(at.timestamp()),
        f"{UNIX} in milliseconds": lambda at: int(at.timestamp()) * 1000,
    },
    "digits": {"digits": str, "number": lambda digits: int(digits) if len(digits) < 27 else None},
    "duration": {
        "seconds": _in_units(1),
        "minutes": _in_units(60),
        "hours": _in_units(3600),
        "days": _in_units(DAY),
        "weeks": _in_units(7 * DAY),
        "months": _in_months(1),
        "years": _in_months(12),
        "milliseconds": lambda value: plain(_exact(value) * 1000),
        "ISO 8601": _iso_duration,
        "HH:MM:SS": _clock_duration,
    },
}
