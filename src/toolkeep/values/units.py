"""Units of measure: which one an argument counts in, which one a request says, and the one in the other.

The table is ours because a request's words need spellings that depend on the argument ("m", "pounds", "cents"),
and because a library of units takes longer to load than a hundred calls take to answer.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from toolkeep.values.kinds import Mention, Reading
from toolkeep.values.spelling import plain
from toolkeep.values.words import name_words

UNCONVERTED = "unconverted"
_CONVERTED, _UNEVEN = "unit:converted", "unit:uneven"

# For each dimension, each unit's spellings and size. The first spelling names it. One after `~` may be an ordinary
# word or another unit, and counts only beside an argument of this dimension. `(s)` is an optional plural.
_TABLE = {
    "temperature": {
        "celsius|centigrade|°c|℃|摄氏度|~c": "1",
        "fahrenheit|°f|℉|华氏度|~f": "5/9",
        "kelvin(s)|~k": "1",
    },
    "length": {
        "meter(s)|metre(s)|metro(s)|米|~m": "1",
        "kilometer(s)|kilometre(s)|kilómetro(s)|km(s)|公里|~k": "1000",
        "centimeter(s)|centimetre(s)|zentimeter|cm|厘米": "0.01",
        "millimeter(s)|millimetre(s)|mm": "0.001",
        "micrometer(s)|micron(s)|µm": "1e-6",
        "nanometer(s)|nm": "1e-9",
        'inch|inches|~in|~"|~″': "0.0254",
        "foot|feet|ft|~'|~′": "0.3048",
        "yard(s)|yd(s)": "0.9144",
        "furlong(s)": "201.168",
        "mile(s)|meilen|milla(s)|~mi": "1609.344",
        "nautical mile(s)|nmi": "1852",
        "light year(s)": "9460730472580800",
    },
    "area": {
        "square meter(s)|square metre(s)|sq m|sqm|m2|m²": "1",
        "square kilometer(s)|square kilometre(s)|sq km|km2|km²": "1e6",
        "square foot|square feet|sq ft|sqft|ft2|ft²": "0.09290304",
        "square mile(s)|sq mi": "2589988.110336",
        "acre(s)": "4046.8564224",
        "hectare(s)|~ha": "10000",
    },
    "volume": {
        "liter(s)|litre(s)|litro(s)|~l": "1",
        "milliliter(s)|millilitre(s)|ml|毫升|~cc": "0.001",
        "centiliter(s)|centilitre(s)|cl": "0.01",
        "deciliter(s)|decilitre(s)|dl": "0.1",
        "cubic meter(s)|cubic metre(s)|m3|m³": "1000",
        "cubic foot|cubic feet": "28.316846592",
        "gallon(s)|us gallon(s)|~gal": "3.785411784",
        "imperial gallon(s)|uk gallon(s)": "4.54609",
        "quart(s)|qt": "0.946352946",
        "pint(s)": "0.473176473",
        "cup(s)": "0.2365882365",
        "fluid ounce(s)|fl oz|~ounce(s)|~oz": "0.0295735295625",
        "tablespoon(s)|tbsp": "0.01478676478125",
        "teaspoon(s)|tsp": "0.00492892159375",
    },
    "mass": {
        "kilogram(s)|kilogramm|kilo(s)|kg(s)|公斤|千克": "1",
        "gram(s)|gramm|gramo(s)|克|~g": "0.001",
        "milligram(s)|mg": "1e-6",
        "microgram(s)|mcg|µg": "1e-9",
        "tonne(s)|metric ton(s)|metric tonne(s)|tonnen|ton(s)|~t": "1000",
        "short ton(s)|us ton(s)|ton(s)": "907.18474",
        "pound(s)|lb(s)": "0.45359237",
        "ounce(s)|oz": "0.028349523125",
        "stone|~stones|~st": "6.35029318",
    },
    "speed": {
        "meters per second|metres per second|meters a second|metres a second|m/s|mps": "1",
        "kilometers per hour|kilometres per hour|kilometers an hour|km per hour|km an hour|km/h|kmh|kph": "5/18",
        "miles per hour|miles an hour|mph": "0.44704",
        "knot(s)": "463/900",
    },
    "time": {
        "second(s)|sec(s)|~s": "1",
        "millisecond(s)|millis|ms": "0.001",
        "minute(s)|min(s)|~m": "60",
        "hour(s)|hr(s)|~h": "3600",
        "day(s)|night(s)": "86400",
        "week(s)": "604800",
    },
    "calendar": {"month(s)": "1", "year(s)|yr(s)": "12"},
    "share": {"fraction": "1", "percent|per cent|percentage|pct|%|prozent|por ciento": "0.01"},
    "data": {
        "byte(s)": "1",
        "kilobyte(s)|kb": "1e3",
        "megabyte(s)|mb|~meg(s)": "1e6",
        "gigabyte(s)|gb|~gig(s)": "1e9",
        "terabyte(s)|tb": "1e12",
        "kibibyte(s)|kib": "1024",
        "mebibyte(s)|mib": "1048576",
        "gibibyte(s)|gib": "1073741824",
    },
    "power": {"watt(s)|~w": "1", "kilowatt(s)|kw": "1000", "megawatt(s)": "1e6", "horsepower|hp": "745.7"},
    "energy": {
        "joule(s)|~j": "1",
        "kilojoule(s)|kj": "1000",
        "kilocalorie(s)|kcal|calorie(s)": "4184",
        "watt hour(s)|wh": "3600",
        "kilowatt hour(s)|kwh": "3600000",
    },
    "pressure": {
        "pascal(s)|~pa": "1",
        "hectopascal(s)|hpa|millibar(s)|mbar": "100",
        "kilopascal(s)|kpa": "1000",
        "bar|~bars": "100000",
        "atmosphere(s)|atm": "101325",
        "psi": "6894.757",
    },
    "frequency": {"hertz|hz": "1", "kilohertz|khz": "1e3", "megahertz|mhz": "1e6", "gigahertz|ghz": "1e9"},
    "voltage": {"volt(s)|~v": "1", "millivolt(s)|mv": "0.001", "kilovolt(s)|kv": "1000"},
}
_DOLLARS = "~$|~dollar(s)|~buck(s)"
# No currency converts to another, so each is a dimension.
_CURRENCIES = (
    "usd|dollar(s)|us dollar(s)|buck(s)|$|us$|dólares|美元",
    "eur|euro(s)|€|欧元",
    "gbp|pound(s)|british pound(s)|pounds sterling|sterling|quid|£",
    f"cad|canadian dollar(s)|canadian|c$|ca$|{_DOLLARS}",
    f"aud|australian dollar(s)|a$|au$|{_DOLLARS}",
    f"nzd|new zealand dollar(s)|nz$|{_DOLLARS}",
    f"sgd|singapore dollar(s)|s$|{_DOLLARS}",
    f"hkd|hong kong dollar(s)|hk$|{_DOLLARS}",
    *("jpy|yen|japanese yen|¥", "cny|yuan|rmb|renminbi|元|¥", "inr|rupee(s)|indian rupee(s)|₹"),
    *("chf|franc(s)|swiss franc(s)|franken", "mxn|peso(s)|mexican peso(s)|~$", "brl|reais|r$"),
    *("krw|korean won|won|₩", "rub|ruble(s)|rouble(s)|₽", "sek|krona|kronor", "nok|krone|kroner"),
    *("dkk|krone|kroner", "pln|zloty|złoty", "zar|rand", "aed|dirham(s)", "lira|₺", "thb|baht|฿"),
    *("ils|shekel(s)|₪", "ngn|naira|₦", "btc|bitcoin(s)|₿", "eth|ether|ethereum"),
)
_ZEROS = {"celsius": Fraction("273.15"), "fahrenheit": Fraction("459.67")}
_MONEY = {"price", "cost", "amount", "budget", "fee", "pay", "payment", "money", "salary", "balance", "fare"}


class Unit(NamedTuple):
    name: str
    dimension: str
    size: Fraction


class _Index(NamedTuple):
    units: dict[str, Unit]
    spelled: dict[str, list[tuple[Unit, bool]]]
    """The units of each spelling, and whether it counts only beside their dimension."""
    after: re.Pattern[str]
    before: re.Pattern[str]
    declared: re.Pattern[str]


@cache
def _index() -> _Index:
    table = dict(_TABLE)
    for spellings in _CURRENCIES:
        code = spellings.partition("|")[0]
        hundredths = "cent(s)|¢" if code == "usd" else "pence|~p" if code == "gbp" else "~cent(s)"
        table[code] = {spellings: "1", f"{code} cent|{hundredths}": "0.01"}
    units: dict[str, Unit] = {}
    spelled: dict[str, list[tuple[Unit, bool]]] = {}
    for dimension, own in table.items():
        for spellings, size in own.items():
            name = spellings.partition("|")[0].removesuffix("(s)")
            units[name] = Unit(name, dimension, Fraction(size))
            for word in spellings.split("|"):
                for form in {word.replace("(s)", ""), word.replace("(s)", "s")}:
                    spelled.setdefault(form.lstrip("~"), []).append((units[name], form[0] == "~"))
    words = sorted(spelled, key=len, reverse=True)
    any_unit = "|".join(re.escape(word).replace(r"\ ", "[ -]") for word in words)
    signs = "|".join(
        re.escape(w) for w in words if re.search("[$€£¥₹₩₽₺฿₪₦₿]", w) or w in table.keys() - _TABLE
    )
    more = "(?:more |extra |(?P<a>(?:of )?an? ))?"
    degrees = r"(?:(?:degrees?|deg|grad|grados|[°º]) ?)?"
    return _Index(
        units,
        spelled,
        re.compile(rf"(?i)[ \u00a0\u202f-]?{more}{degrees}(?P<unit>{any_unit})(?![a-zà-ÿ²³])"),
        re.compile(rf"(?i)(?<![a-z])(?P<unit>{signs}) ?\Z"),
        re.compile(
            r"(?i)(?:^|\b(?:in|as|as an?|number of|many|units?:?) |(?<!\w)[(\[]|, ?|(?=percent))"
            rf"(?:whole )?{degrees}(?!in )({any_unit})(?![\w²³^/])( (?:per|or|and|squared)\b)?"
        ),
    )


def _spelled(word: str) -> list[tuple[Unit, bool]]:
    return _index().spelled.get(word.lower().replace("-", " "), [])


def unit_named(name: str) -> Unit:
    return _index().units[name]


def alike(unit: Unit) -> list[Unit]:
    return [other for other in _index().units.values() if other.dimension == unit.dimension]


def is_money(unit: Unit) -> bool:
    return unit.dimension not in _TABLE


_FRACTION = re.compile(
    r"(?i)\bfraction\b|\bas an? (?:decimal|proportion|ratio)\b|\bin decimal\b|\bdecimal form"
    r"|\b0(?:\.0)? ?(?:-|–|to|and|\.\.) ?1(?:\.0)?(?![\d%]|[.,]\d)|\b0\.\d+ (?:for|is|means|=) \d+(?:\.\d+)? ?%"
)


def declared_unit(name: str, description: str = "") -> Unit | None:
    """The unit that an argument's name or description gives: `weight_kg`, or "the target, in degrees Celsius"."""
    words = name_words(name.rpartition(".")[2])
    about = {*words, *name_words(description)}

    def unit(word: str, loose: bool) -> Unit | None:
        found = [own for own, weak in _spelled(word) if loose or not weak]
        # A `day` or a `year` is a place in the calendar, and `min` is a bound.
        if found and found[0].dimension in ("time", "calendar") and word.lower() in (found[0].name, "min"):
            return None
        return max(found, key=lambda own: is_money(own) == bool(about & _MONEY), default=None)

    if _FRACTION.search(description):
        return unit_named("fraction")
    if "per" not in words:
        ends = [" ".join(words[-count:]) for count in (3, 2, 1)]
        for word in [*ends, *words[:1]]:
            # An `in` or an `s` ends many names that count nothing, `nM` is no meters, and a `bar` is a thing.
            loose = (
                len(words) > 1
                and len(words[-2]) > 1
                and word == words[-1]
                and word in ("m", "g", "c", "f", "l", "mi")
            )
            if word not in ("bar", "stone", "night") and (found := unit(word, loose)):
                return found
    said = [
        (found, match[2])
        for match in _index().declared.finditer(description[:500])
        if (found := unit(match[1], loose=match[0][0] in "([" and match[1].islower()))
    ]
    # "In Celsius or Fahrenheit" leaves the unit to another argument.
    if not said or (said[0][1] and not (is_money(said[0][0]) and said[0][1].lower() == " per")):
        return None
    return said[0][0]


def chooses(name: Sequence[str], enum: Sequence[object], counted: Sequence[str], unit: Unit) -> bool:
    """Whether an argument with these words in its name chooses the unit of the one named `counted`."""
    if "currency" in name:
        return is_money(unit)
    if any(own.dimension == unit.dimension for value in enum for own, _ in _spelled(str(value))):
        return True
    systems = any(str(value).lower() == "metric" for value in enum) and unit.dimension not in (
        "time",
        "calendar",
    )
    # A `pressure_unit` is not that of a temperature.
    of = set(name) - {"unit", "units", "from", "source", "input", "of", "measure", "measurement", "system"}
    fitting = not of or not of.isdisjoint(counted)
    return not {"unit", "units"}.isdisjoint(name) and fitting and (systems or not enum)


def is_part(name: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two names differ only in units of one dimension, as `height_ft` and `height_in` do."""
    if len(name) != len(other):
        return False
    differing = [(one, two) for one, two in zip(name, other, strict=True) if one != two]
    return len(differing) == 1 and any(
        one != two and one.dimension == two.dimension
        for one, _ in _spelled(differing[0][0])
        for two, _ in _spelled(differing[0][1])
    )


class Said(NamedTuple):
    """A number with its unit's words, and the units that those can be."""

    start: int
    end: int
    units: tuple[Unit, ...]


_WITHIN, _WORD = re.compile("[ °$€£]"), re.compile(r" \w")
_SHARE = re.compile(r"(?i)half|quarter|third|/|[¼-¾]")


def unit_said(text: str, start: int, end: int, wanted: Unit | None = None) -> Said | None:
    """The unit after, before or inside the number at these offsets."""

    def units(found: re.Match[str] | None) -> tuple[Unit, ...]:
        own = _spelled(found["unit"]) if found else []
        fitting = tuple(unit for unit, _ in own if wanted and unit.dimension == wanted.dimension)
        return (
            (wanted,) if wanted and wanted in fitting else fitting or tuple(u for u, weak in own if not weak)
        )

    index = _index()
    before, after = index.before.search(text, max(0, start - 5), start), index.after.match(text, end)
    first = before.start() if before else start
    inside = (index.after.match(text, at.start(), end) for at in _WITHIN.finditer(text, start, end))
    if found := next(filter(None, map(units, inside)), None):
        return Said(first, end, found)
    if after and units(after):
        # "5 in the hall" has no inches, "500 a month" no months, and "$20 day pass" no days.
        wordy = after["unit"].lower() == "in" and _WORD.match(text, after.end())
        rate = after["a"] and not _SHARE.search(text, start, end)
        if not (wordy or rate) and (not before or is_money(units(after)[0])):
            return Said(first, after.end(), units(after))
    return Said(first, end, units(before)) if units(before) else None


def _in(unit: Unit, amount: Fraction, said: Unit, difference: bool) -> Fraction:
    if difference:
        return amount * said.size / unit.size
    return (amount + _ZEROS.get(said.name, 0)) * said.size / unit.size - _ZEROS.get(unit.name, 0)


def _rounded(amount: Fraction, unit: Unit) -> int | float:
    """A conversion that does not come out even keeps six digits, and a temperature two decimals."""
    exact = Decimal(amount.numerator) / amount.denominator
    if unit.dimension == "temperature":
        return plain(Decimal(f"{exact:.2f}"))
    return plain(exact if (amount * 10**9).denominator == 1 else Decimal(f"{exact:.6g}"))


def nearest_whole(reading: Reading, unit: str) -> str | int | float:
    """For an argument that takes integers. Only a conversion between systems of units is rounded, and not far."""
    if isinstance(reading.value, str) or _UNEVEN not in reading.rule.split("+"):
        return reading.value
    whole = round(reading.value)
    return whole if unit in _ZEROS or abs(whole - reading.value) < abs(whole) / 100 else reading.value


def _conversion(said: Unit, unit: Unit) -> str:
    ratio = said.size / unit.size
    return _CONVERTED if 1 in (ratio.numerator, ratio.denominator) else _UNEVEN


_BY = re.compile(r"(?i)\bby \Z")
_AND = re.compile(r",? ?(?:and )?")


def measures(text: str, numbers: Sequence[Mention], unit: Unit, sums: bool) -> Iterator[Mention]:
    """Each number that has a unit, in this unit: once with the unit's words, and once without.

    With `sums`, "5 feet 11 inches" is one measure too.
    """
    before: tuple[Mention, Unit] | None = None
    for number in numbers:
        said, first = unit_said(text, number.start, number.end, unit), number.readings[0].value
        if said and said.units[0].dimension != unit.dimension:
            yield number._replace(readings=(Reading(first, UNCONVERTED),))
            yield Mention(said.start, said.end, (Reading(first, UNCONVERTED),))
            continue
        joined = (
            sums
            and before
            and before[0].end <= number.start
            and _AND.fullmatch(text, before[0].end, number.start)
        )
        if before and joined and (total := _sum(text, *before, number, said, unit)):
            yield total
        if said:
            difference = bool(_BY.search(text, max(0, said.start - 4), said.start))
            measure = Mention(said.start, said.end, tuple(_readings(number, said, unit, difference)))
            before = measure, said.units[0]
            yield number._replace(readings=measure.readings)
            yield measure
        elif unit.name == "percent" and _is_share(text, number):
            yield number._replace(readings=(Reading(_rounded(_exact(first) * 100, unit), _CONVERTED),))


def _exact(value: object) -> Fraction:
    return Fraction(str(value))


def _is_share(text: str, number: Mention) -> bool:
    """As "half" and "3/4" are, and "0.5" is not."""
    words = text[number.start : number.end].lower()
    return 0 < _exact(number.readings[0].value) < 1 and not re.search("[.,]|point", words)


def _readings(number: Mention, said: Said, unit: Unit, difference: bool) -> Iterator[Reading]:
    for value, rule in number.readings:
        for own in said.units:
            if own == unit:
                yield Reading(value, rule)
            else:
                which = f"+unit:{own.name}" if len(said.units) > 1 else ""
                amount = _rounded(_in(unit, _exact(value), own, difference), unit)
                yield Reading(amount, f"{rule}+{_conversion(own, unit)}{which}")


def _sum(
    text: str, head: Mention, larger: Unit, number: Mention, said: Said | None, unit: Unit
) -> Mention | None:
    """A measure goes on with a smaller unit, with "and a half", or with the bare inches of "5 foot 11"."""
    amount = _exact(number.readings[0].value)
    if said:
        own = said.units[0] if said.units[0].size < larger.size else None
    elif _is_share(text, number):
        own = larger
    else:
        own = unit_named("inch") if larger.name == "foot" and number.readings[0].rule != "article" else None
    if not own or unit.dimension == "temperature" or (own.name == "inch" and amount >= 12):
        return None
    total = _rounded(_exact(head.readings[0].value) + _in(unit, amount, own, difference=True), unit)
    return Mention(
        head.start, said.end if said else number.end, (Reading(total, f"sum+{_conversion(own, unit)}"),)
    )
