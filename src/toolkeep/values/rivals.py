"""Which reading of an ambiguous phrase is meant, and whether anything settles it."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from toolkeep.values.digits import ONE_BY_ONE
from toolkeep.values.kinds import Reading
from toolkeep.values.numbers import OPERAND

ORDERS = ("month-first", "day-first")
_HALVES = ("hour:am", "hour:pm")
# The conventions on which people differ. Any other has a default that nearly all mean: "Friday" is a coming one.
_OPEN = (
    *ORDERS,
    *_HALVES,
    *("next-weekday:", "weekday:coming", "weekday:today", "weekend:", "day:coming", "day:elsewhere"),
    *("colon:", "spoken-pair:", "decimal:bare", "zone:", "unit:"),
)
_DIVISIBLE = ("space-grouped", "spoken-pair", "fraction", "decimal-comma", "coins", ONE_BY_ONE)
_CLEARLY = 4
"""How many times as often the examples must follow one convention as its rival."""


class Habits(NamedTuple):
    """What an argument's examples show."""

    rules: Mapping[str, tuple[int, int]]
    """For each rule, how often they followed it, and how often they could have."""
    hours: Sequence[int] = ()
    """How many of their times lie in each hour of the day."""

    def weight(self, reading: Reading, rank: int) -> float:
        followed, offered = self.rules.get(reading.rule, (0, 0))
        weight = (followed + (0.8 if rank == 0 else 0.2 / rank**2)) / (offered + 1)
        parts = [self._uses(part) for part in conventions(reading.rule) - {reading.rule}]
        weight *= prod(((2 * followed + 1) / (offered + 1)) ** 2 for followed, offered in parts)
        return weight * (1 + 2 * self._near(reading))

    def prefer(self, rule: str, other: str) -> bool:
        return self._uses(rule)[0] >= max(1, _CLEARLY * self._uses(other)[0])

    def is_rival(self, best: Reading, other: Reading) -> bool:
        """Whether the two differ only in conventions that are open, and that the examples leave open."""
        own, theirs = conventions(best.rule), conventions(other.rule)
        own, theirs = own - theirs, theirs - own
        if not own or not all(part.startswith(_OPEN) and not part.endswith(":past") for part in own | theirs):
            return False
        for_it, against = (min((self._uses(p)[0] for p in side), default=0) for side in (own, theirs))
        if own.isdisjoint(_HALVES):
            return for_it < max(1, _CLEARLY * against)
        # That "at 7" is the evening says little of "at 11", so the hours of all examples count too.
        near, far = self._near(best), self._near(other)
        return near < max(3, _CLEARLY * far) and (for_it < max(2, _CLEARLY * against) or near < far)

    def _uses(self, convention: str) -> tuple[int, int]:
        own = [counts for rule, counts in self.rules.items() if convention in conventions(rule)]
        return sum(followed for followed, _ in own), sum(offered for _, offered in own)

    def _near(self, reading: Reading) -> int:
        if not self.hours or conventions(reading.rule).isdisjoint(_HALVES):
            return 0
        return sum(self.hours[(hour_of(reading) + step) % 24] for step in (-1, 0, 1))


def conventions(rule: str) -> set[str]:
    return set(rule.split("+"))


def hour_of(reading: Reading) -> int:
    return int(str(reading.value).rpartition("T")[2][:2])


def shown_order(dates: Iterable[Sequence[Reading]]) -> str | None:
    """The order of day and month, if some dates can be read in only one, as 25/03 can, and they agree."""
    each = ({reading.rule.partition(":")[0] for reading in own} & set(ORDERS) for own in dates)
    shown = {order for orders in each if len(orders) == 1 for order in orders}
    return shown.pop() if len(shown) == 1 else None


def divisible(text: str, readings: Sequence[Reading], marked: Sequence[str] = ()) -> str | None:
    """How a number is put together, if it may also be several: "2 500", "4/5", or the "minus 3" of "5 minus 3".

    `marked` are the rules of the numbers inside it that may be meant.
    """
    way = readings[0].rule.partition(":")[0]
    if way == "suffix":
        return way if " " in text else None
    # No number of its own begins with a zero.
    if way in _DIVISIBLE and not (way == "space-grouped" and " 0" in text):
        return way
    return next((rule for rule in marked if rule in (OPERAND, "ordinal")), None)
