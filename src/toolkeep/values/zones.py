"""Time zones: the user's, and those in which a request gives a time."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from importlib.resources import files
from typing import NamedTuple
from zoneinfo import ZoneInfo

import tzdata  # type: ignore[import-untyped]


def _local(at: datetime) -> datetime:
    """The system has no offsets for the ends of the calendar, so a nearby leap year gives those."""
    return at.replace(year=min(max(at.year, 4), 9996), tzinfo=None).astimezone()


class _Machine(tzinfo):
    """The machine's zone with its changes of the clocks, for which the standard library has no object."""

    def utcoffset(self, at: datetime | None) -> timedelta | None:
        return _local(at).utcoffset() if at else None

    def dst(self, at: datetime | None) -> None:
        return None

    def tzname(self, at: datetime | None) -> str | None:
        return _local(at).tzname() if at else None

    def fromutc(self, at: datetime) -> datetime:
        return datetime.fromtimestamp(at.replace(tzinfo=UTC).timestamp()).replace(tzinfo=self)

    def __reduce__(self) -> str:
        return "MACHINE"


MACHINE = _Machine()

# Each zone's abbreviations in capitals, those that fix the offset with their hours, and its names before "time".
_REGIONS: dict[str, dict[str, float | None]] = {
    "UTC": {"UTC": 0, "GMT": 0, "zulu": None, "universal": None, "greenwich mean": None},
    "America/New_York": {"ET": None, "EST": -5, "EDT": -4, "eastern": None, "east coast": None, "nyc": None},
    "America/Chicago": {"CT": None, "CST": -6, "CDT": -5, "central": None},
    "America/Denver": {"MT": None, "MST": -7, "MDT": -6, "mountain": None},
    "America/Los_Angeles": {"PT": None, "PST": -8, "PDT": -7, "pacific": None, "west coast": None},
    "America/Anchorage": {"AKST": -9, "AKDT": -8, "alaska": None},
    "Pacific/Honolulu": {"HST": -10, "hawaii": None},
    "America/Sao_Paulo": {"BRT": -3, "brasilia": None},
    "Europe/London": {"BST": 1, "uk": None, "british": None},
    "Europe/Berlin": {"CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "central european": None, "german": None},
    "Europe/Athens": {"EET": 2, "EEST": 3, "eastern european": None},
    "Europe/Moscow": {"MSK": 3},
    "Africa/Johannesburg": {"SAST": 2},
    "Asia/Kolkata": {"IST": 5.5, "india": None, "indian": None},
    "Asia/Shanghai": {"china": None, "beijing": None},
    "Asia/Singapore": {"SGT": 8},
    "Asia/Hong_Kong": {"HKT": 8},
    "Asia/Tokyo": {"JST": 9},
    "Asia/Seoul": {"KST": 9, "korea": None},
    "Australia/Perth": {"AWST": 8},
    "Australia/Sydney": {"AEST": 10, "AEDT": 11},
    "Pacific/Auckland": {"NZST": 12, "NZDT": 13},
}
COMMON = tuple(_REGIONS)
_NAMES = {name.lower(): (zone, hours) for zone, names in _REGIONS.items() for name, hours in names.items()}
_SHORT = [name for names in _REGIONS.values() for name in names if name.isupper()]
# In small letters, "ist" and "et" are words.
_ABBREVIATION = "|".join(name if len(name) < 3 or name == "IST" else f"(?i:{name})" for name in _SHORT)
_OFFSET = r"[+−-](?:1[0-4]|0?\d)(?::?[0-5]\d)?(?!\d)"
_IANA = r"\b[A-Z][A-Za-z]+(?:/[A-Z][A-Za-z_-]+){1,2}"
_ZONE = re.compile(
    rf"(?i:(?<![a-z])(?:utc|gmt)) ?(?P<offset>{_OFFSET})"
    # A bare offset stands only after seconds or an ISO date's time, since "9:00-10:00" is a range.
    rf"|(?:(?<=:\d\d:\d\d)|(?<=T\d\d:\d\d)|(?<=:\d\d\.\d{{3}}))(?P<iso>Z\b|{_OFFSET}(?!:))"
    rf"|(?<![A-Za-z])(?P<short>{_ABBREVIATION}|(?<=[\dm] )[A-Z]{{1,3}}[SD]T)\b(?: time\b)?"
    rf"|(?P<iana>{_IANA})(?: time\b)?"
    r"|(?i:(?:(?<=\d)|(?<=[ap]m)|(?<=\.m\.)|(?<=noon|lock|ight|rrow)|(?<=day))(?P<lead>,? \(?(?:in )?)"
    r"(?!(?:[ap]m|at|on|to|for|today|tomorrow|\w+day)\b)"
    r"(?:(?P<place>[^\W\d]+(?: [^\W\d]+){0,2}?)(?: standard| daylight| summer)? time(?: ?zone)?\b"
    r"|(?P<bare>eastern|pacific|central|mountain)\b(?=\W*$|[,.;)]| (?:on|to|for|and|with|today|tomorrow)\b)))"
)
_OWN = {"my", "our", "local", "my local", "this", "that", "the", "next", "every", "each", "any", "one"}
# Places with a zone, which before "time" are more often plain words.
_WORDS = {"wake", "christmas", "easter", "reunion", "midway", "center", "north", "south", "east", "west"}
_CLOCK_END = re.compile(r"(?i)(?:[ap]\.?m\.?|:\d\d)\Z")
_LABEL = re.compile(
    r"(?i)(?:time[ _-]?zone|\btz\b|zeitzone|zona horaria|时区)\W{0,4}(?:is |ist |es |是)?\W{0,2}"
)


class Zoned(NamedTuple):
    """Where a text names a zone, and what it can be. None is known for a name that is not in the tables."""

    start: int
    end: int
    name: str
    zones: tuple[tzinfo, ...]


@cache
def _known() -> dict[str, str]:
    """Each zone by its name and by its city."""
    names = files(tzdata).joinpath("zones").read_text(encoding="ascii").split()
    cities = {name.rpartition("/")[2].replace("_", " ").lower(): name for name in reversed(names)}
    return {city: name for city, name in cities.items() if city not in _WORDS} | {n.lower(): n for n in names}


def zone_named(name: str) -> tzinfo | None:
    """The zone of an offset, a name such as `Europe/London`, an abbreviation or a city."""
    if re.fullmatch(_OFFSET, name):
        digits = name[1:].replace(":", "")
        hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
        return timezone((1 if name[0] == "+" else -1) * timedelta(hours=int(hours), minutes=int(minutes)))
    name = "utc" if name == "Z" else name.lower()
    found = _NAMES[name][0] if name in _NAMES else _known().get(name)
    return ZoneInfo(found) if found else None


def zones_said(text: str) -> Iterator[Zoned]:
    for found in _ZONE.finditer(text):
        name = found[found.lastgroup or 0]
        zone = zone_named(name)
        # "In 2 hours time" names no place, and "5 pm oslo time" does.
        wordy = (name.islower() or text.isupper()) and not (
            found["place"] and _CLOCK_END.search(text, max(0, found.start() - 4), found.start())
        )
        if name.lower() in _OWN or (not zone and (found["iana"] or wordy)):
            continue
        zones = [zone] if zone else []
        if (hours := _NAMES.get(name.lower(), ("", None))[1]) is not None:
            # People say "EST" all year, so in summer it may be the region's clock or the winter's.
            zones.append(timezone(timedelta(hours=hours)))
        yield Zoned(found.start() + len(found["lead"] or ""), found.end(), name, tuple(zones))


def stated_zone(system: str) -> tzinfo | None:
    """The user's zone: the one after words such as "time zone", or else the only one with a full name."""
    for label in _LABEL.finditer(system):
        rest = system[label.end() : label.end() + 60]
        if (said := next(zones_said(rest), None)) and said.zones and "\n" not in rest[: said.start]:
            return said.zones[0]
        if (words := re.match(rf"{_OFFSET}|[A-Z]\w+", rest)) and (zone := zone_named(words[0])):
            return zone
    zones = {zone_named(name) for name in re.findall(_IANA, system)} - {None}
    return zones.pop() if len(zones) == 1 else None


def placed(at: datetime, said: Zoned, own: tzinfo) -> list[datetime]:
    """The instants that a time on the clock can be in this zone. An abbreviation is first of all the user's."""
    zones = (own,) if at.replace(tzinfo=own).tzname() == said.name.upper() else said.zones
    return [at.replace(tzinfo=zone) for zone in zones]


def elapsed(now: datetime, by: timedelta) -> datetime:
    """The clock after this much time. It keeps its offset only in the hour that a change of the clocks repeats."""
    zone = now.tzinfo or MACHINE
    at = (now.replace(tzinfo=zone).astimezone(UTC) + by).astimezone(zone)
    return at if at.fold else at.replace(tzinfo=None)
