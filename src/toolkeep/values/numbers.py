"""The grammar of numbers. A `number` is a tuple of readings, each a Decimal and its rule."""

from datetime import datetime
from decimal import Decimal

from toolkeep.values.chart import Grammar

Numbers = tuple[tuple[Decimal, str], ...]
# Stands for the language, which only the finished phrase knows.
WORDS = "words"
OPERAND = "operand"


def _words(value: Decimal | float) -> Numbers:
    return ((Decimal(str(value)), WORDS),)


def _times(now: datetime, numbers: Numbers, factor: float) -> Numbers:
    return tuple((value * Decimal(str(factor)), rule) for value, rule in numbers)


def _suffixed(now: datetime, numbers: Numbers, factor: int) -> Numbers:
    """The K of "2700K" is sooner a unit than a thousand."""
    value = numbers[0][0]
    both = ((value * factor, "suffix:scale"), (value, "suffix:unit"))
    return both if abs(value) < 1000 else both[::-1]


def _plus(now: datetime, numbers: Numbers, part: Decimal) -> Numbers | None:
    if not 0 < part < 1 or any(abs(value) > 10**15 or value % 1 for value, _ in numbers):
        return None
    return tuple((value + part.copy_sign(value), rule) for value, rule in numbers)


def _share(now: datetime, count: int | None, fraction: float) -> Decimal | None:
    """A part of one, such as "three quarters". But "two halves" and "the 4 quarters" count things."""
    share = Decimal(str((1 if count is None else count) * fraction))
    return share if 0 < share < 1 else None


def _decimals(now: datetime, numbers: Numbers, digits: str | Decimal) -> Numbers | None:
    return _plus(now, numbers, Decimal(f"0.{digits}")) if str(digits).isdecimal() else None


def _coins(now: datetime, numbers: Numbers, cents: int) -> Numbers | None:
    """As in "five dollars twenty". The second number may also count something else."""
    total = _plus(now, numbers, Decimal(cents) / 100) if cents >= 10 else None
    return total and tuple((value, "coins") for value, _ in total)


def _whole(now: datetime, value: Decimal | str) -> int | None:
    return int(value) if Decimal(value) == int(value) else None


GRAMMAR = Grammar()
rule = GRAMMAR.add

rule("whole", "DIGITS|SPELLED", _whole)
rule("ordinal", "nth WHOLE", lambda now, whole: Decimal(whole))
rule("number", "SPELLED|COUNT", lambda now, value: _words(value))
rule("number", "article SPELLED", lambda now, value: _words(value) if value >= 100 else None)
rule("number", "article? SCALE", lambda now, scale: _words(scale) if scale == 12 else None)
rule("share", "article? FRACTION", lambda now, fraction: _share(now, None, fraction))
rule("share", "WHOLE FRACTION", _share)
rule("number", "NUMBER degrees? and SHARE", _plus)
rule("number", "NUMBER RATIO", _plus)
rule("number", "NUMBER point DIGITS|SPELLED", _decimals)
rule("number", "SHARE", lambda now, share: _words(share))
rule("extra_number", "RATIO", lambda now, ratio: ((ratio, "fraction"),))
rule("number", "NUMBER article? SCALE", _times)
# A plain number is hidden by none around it: the 3 of "5 minus 3", and the "third" of "a third person".
rule("plain_number", "(number) (minus) NUMBER", lambda now, numbers: ((numbers[0][0], OPERAND),))
rule("plain_number", "ORDINAL", lambda now, value: ((value, "ordinal"),))
rule("number", "minus NUMBER", lambda now, numbers: _times(now, numbers, -1))
rule("number", "NUMBER degrees? thermal? thermal? below_zero", lambda now, numbers: _times(now, numbers, -1))

# An extra number hides none of the numbers inside it, since those may be meant instead.
rule("extra_number", "NUMBER SUFFIX", _suffixed)
rule("grouped", "minus GROUPED", lambda now, numbers: _times(now, numbers, -1))
rule("extra_number", "GROUPED")
rule("extra_number", "NUMBER with DIGITS|SPELLED", _decimals)
rule("extra_number", "NUMBER tenths_follow DIGITS|SPELLED", _decimals)
rule("extra_number", "article", lambda now: ((Decimal(1), "article"),))
rule(
    "extra_number",
    "NUMBER currency and? WHOLE hundredths",
    lambda now, numbers, cents: _plus(now, numbers, Decimal(cents) / 100),
)
rule("extra_number", "NUMBER currency and? WHOLE", _coins)
rule(
    "extra_number",
    "SPELLED SPELLED",
    lambda now, a, b: (
        ((a * 100 + b, "spoken-pair:hundreds"), (a + b / 100, "spoken-pair:cents"))
        if 0 < a < 100 and 10 <= b < 100
        else None
    ),
)
