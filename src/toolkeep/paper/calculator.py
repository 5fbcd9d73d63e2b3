"""The seven arithmetic tools. Results are exact, and written without trailing zeros."""

import decimal
import fractions
import math

_LIMIT = 10**12  # A model can write any number, and factoring a much larger one takes very long.


def add(a: float, b: float) -> str:
    """Add two numbers."""
    return _text(_exact(a) + _exact(b))


def sub(a: float, b: float) -> str:
    """Subtract b from a."""
    return _text(_exact(a) - _exact(b))


def mult(a: float, b: float) -> str:
    """Multiply two numbers."""
    return _text(_exact(a) * _exact(b))


def div(a: float, b: float) -> str:
    """Divide a by b, to two decimal places."""
    dividend, divisor = _exact(a), _exact(b)
    return _text(round(dividend / divisor, 2)) if divisor else "undefined"


def gcd(a: int, b: int) -> str:
    """Compute the greatest common divisor of two whole numbers."""
    return str(math.gcd(_whole(a), _whole(b)))


def lcm(a: int, b: int) -> str:
    """Compute the least common multiple of two whole numbers."""
    return str(math.lcm(_whole(a), _whole(b)))


def lp(a: int) -> str:
    """List the distinct prime factors of a whole number, smallest first."""
    rest, factor, primes = _whole(a), 2, []
    if rest < 1:
        raise ValueError(f"{a} has no prime factors: give a number of 1 or more")
    while factor * factor <= rest:
        if rest % factor == 0:
            primes.append(factor)
            while rest % factor == 0:
                rest //= factor
        factor += 1
    return ", ".join(map(str, [*primes, rest] if rest > 1 else primes))


def _exact(number: float) -> fractions.Fraction:
    """The number as it was written: 0.1 is one tenth, not the nearest binary fraction."""
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError(f"expected a number, not a {type(number).__name__}")
    if not abs(number) <= _LIMIT:
        raise ValueError(f"numbers go up to {_LIMIT:,}")
    return fractions.Fraction(number if isinstance(number, int) else repr(number))


def _whole(number: float) -> int:
    if (exact := _exact(number)).denominator != 1:
        raise ValueError(f"{number} is not a whole number")
    return exact.numerator


def _text(number: fractions.Fraction) -> str:
    # Enough digits for the product of any two floats, so the division is exact.
    return format(decimal.Context(prec=1000).divide(number.numerator, number.denominator), "f")
