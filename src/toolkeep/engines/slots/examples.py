"""What a tool's examples add to the slots of its definition: kinds, forms, units, shapes, lists and habits."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from toolkeep.engines.slots.definition import (
    NUMBER,
    counting,
    defined,
    fillable,
    flat,
    is_chosen,
    reading,
    shaped,
    slot_names,
    slot_schema,
)
from toolkeep.engines.slots.slot import CASES, Slot, digest
from toolkeep.engines.slots.utterance import Utterance
from toolkeep.tools.arguments import Allowed
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import canonical
from toolkeep.tools.tool import Tool
from toolkeep.values.declared import Reader, declared, is_code
from toolkeep.values.kinds import Kind, forms, has_zone
from toolkeep.values.rivals import conventions, divisible, hour_of
from toolkeep.values.shapes import is_digits, shape_of
from toolkeep.values.spelling import UNIX
from toolkeep.values.units import Unit, alike, unit_named, unit_said
from toolkeep.values.words import Span
from toolkeep.values.zones import COMMON

Values = Sequence[tuple[Utterance, Any]]
_CLOCK: tuple[Kind, ...] = ("date", "time", "datetime", "duration")
_SAMPLE, _ZONE_SAMPLE = 200, 20
"""The examples from which an argument's kind is told, and those from which its time zone is."""
_OFFSET = re.compile(r"(?<=:\d\d)(?:\.000)?(Z|[+-]\d\d:\d\d)$")


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def find_slots(
    tool: Tool, examples: Sequence[tuple[Utterance, Call]], insist: Sequence[Call] = ()
) -> list[Slot]:
    """A slot for each argument that words can fill or that examples give. Those of `insist` can be chosen."""
    calls = [(utterance, flat(tool, call.arguments)) for utterance, call in examples]
    insisted = [flat(tool, call.arguments) for call in insist]
    given = {name for _, arguments in calls for name in arguments}
    order = [name for name in slot_names(tool) if name in given or fillable(tool, name)]
    slots = []
    for name in [*order, *sorted(given.difference(order))]:
        own = [(utterance, arguments[name]) for utterance, arguments in calls if name in arguments]
        values = [(utterance, item) for utterance, value in own for item in items(value)]
        sample = values[:: len(values) // _SAMPLE + 1]
        slot = defined(tool, name)
        if own:
            slot = slot.model_copy(update={"many": any(isinstance(value, list) for _, value in own)})
        if any(value is not None for _, value in sample):
            slot = _reading(slot, tool, sample, [value for _, value in values if value is not None])
            slot = slot.model_copy(update=_listing(sample))
        fixed = [item for arguments in insisted if name in arguments for item in items(arguments[name])]
        slots.append(Slot(**dict(slot) | _choices(slot, tool, values, fixed) | _habits(slot, values)))
    return slots


def _explained(slot: Slot, reader: Reader, values: Values) -> int:
    return sum(bool(slot.stating(utterance, value, reader)) for utterance, value in values)


def _best(slot: Slot, readers: Iterable[Reader], values: Values) -> tuple[int, Reader]:
    """The first of those that explain the most values, and how many that is."""
    return max(((_explained(slot, reader, values), reader) for reader in readers), key=lambda pair: pair[0])


def _reading(slot: Slot, tool: Tool, sample: Values, every: Sequence[Any]) -> Slot:
    """The kinds and forms that explain the most values."""
    texts = [(utterance, value) for utterance, value in sample if isinstance(value, str)]
    numbers = [(utterance, value) for utterance, value in sample if type(value) in (int, float)]
    plain = Slot(name=slot.name, many=slot.many, types=slot.types, enum=slot.enum)
    found = _texts(slot, plain, tool, texts, every) if texts else plain
    if not numbers:
        return found
    counted = _numbers(slot, plain, tool, numbers, every)
    return found.model_copy(update={"readers": (*counted.readers, *found.readers)}) if texts else counted


def _numbers(slot: Slot, plain: Slot, tool: Tool, numbers: Values, every: Sequence[Any]) -> Slot:
    own = [reader for reader in slot.readers if reader[0] in ("time", "datetime")]
    if all(value > 10**9 for _, value in numbers):
        own += [("datetime", form) for form in forms("datetime") if form.startswith(UNIX)]
    elif all(value in range(24) for _, value in numbers) and any(value > 12 for _, value in numbers):
        own.append(("time", "hour"))
    if own:
        (timed, clock), counted = _best(plain, own, numbers), _explained(plain, NUMBER, numbers)
        if timed > counted or (timed == counted and clock in slot.readers):
            return counting(plain, tool, None, clock)
    coded = plain.model_copy(update={"readers": (("digits", "number"),) * is_code(slot.name)})
    found = counting(coded, tool, _unit(slot, plain, tool, numbers))
    shape = shape_of(map(str, every)) if is_code(slot.name) and not found.unit and not slot.enum else None
    return found.model_copy(update={"shape": shape if is_digits(shape) else None})


def _unit(slot: Slot, plain: Slot, tool: Tool, numbers: Values) -> Unit | None:
    """The unit in which the examples give their values. If they say none, it is the definition's."""
    stated = unit_named(slot.unit) if slot.unit else None
    votes = [own for utterance, value in numbers if (own := list(_units(plain, utterance, value, stated)))]
    counts = Counter(unit for own in votes for unit in dict.fromkeys(own))
    if not votes or (stated and counts[stated] == max(counts.values()) >= 0.9 * len(votes)):
        return stated
    ((unit, count),) = counts.most_common(1)
    return unit if count >= 0.9 * len(votes) and not is_chosen(tool, slot.name, unit) else None


def _units(plain: Slot, utterance: Utterance, value: float, stated: Unit | None) -> Iterator[Unit]:
    """Those in which a request's measures are this value. There are none if a number without a unit is."""
    words = utterance.words
    said: list[Unit] = []
    same: list[tuple[Unit, ...]] = []
    for span, readings in utterance.mentions("number").items():
        found = unit_said(words.text, *words.characters(span), stated)
        said += (units := found.units if found else ())
        same += [units] * (readings[0].value == value and readings[0].rule != "article")
    if not all(same):
        return
    yield from (own for units in same for own in units)
    for unit in dict.fromkeys(other for own in said for other in alike(own)):
        spans = plain.model_copy(update={"unit": unit.name}).stating(utterance, value, NUMBER)
        lasting = ("duration", f"{unit.name}s")
        if spans or (
            lasting[1] in forms("duration") and plain.stating(utterance, value, ("duration", lasting[1]))
        ):
            yield unit


def _texts(slot: Slot, plain: Slot, tool: Tool, texts: Values, every: Sequence[Any]) -> Slot:
    stated = declared(slot_schema(tool, slot.name))
    figures = [(utterance, value) for utterance, value in texts if any(map(str.isdigit, value))]
    copied = [
        (utterance.words.cut(span), value)
        for utterance, value in texts
        for span in utterance.words.find(value)[:1]
    ]
    own = [reader for reader in slot.readers if reader[0] in _CLOCK]
    options = own + [
        (kind, form) for kind in _CLOCK for form in forms(kind) if not stated or kind == stated[0]
    ]
    zoned = plain.model_copy(update={"zone": _zone(plain, options, figures)})
    timed, reader = _best(zoned, options, figures if stated or 2 * len(figures) > len(texts) else ())
    if stated or timed >= max(len(copied), 0.5 * len(texts)):
        return reading(zoned, tool, reader if timed or not stated else stated)
    shape = None if slot.enum else shape_of(map(str, every)) or slot.shape
    if shape and is_digits(shape) and all(str(value).isdecimal() for value in every):
        return shaped(plain, shape)
    counted = _explained(plain, ("number", "digits"), figures)
    if not slot.enum and all(str(value).isdecimal() for value in every):
        joining = shaped(plain, r"\d+")
        if _explained(joining, joining.readers[0], figures) > max(counted, len(copied)):
            return joining
    readers = [reader for reader in slot.readers if reader[0] == "digits"]
    if counted and (slot.enum or counted > len(copied)):
        readers.append(("number", "digits"))
    # A value that is copied as typed fits several cases, and `max` keeps the first.
    case = max(CASES, key=lambda name: sum(CASES[name](text) == value for text, value in copied))
    shape = None if is_digits(shape) else shape
    return plain.model_copy(update={"readers": tuple(readers), "case": case, "shape": shape})


def _zone(plain: Slot, readers: Sequence[Reader], texts: Values) -> str | None:
    """The first zone that explains the most offsets: the machine's, the commonest offset, or a region's."""
    offsets = Counter(found[1] for _, value in texts if (found := _OFFSET.search(value)))
    readers = [reader for reader in readers if has_zone(reader[1])]
    if not offsets or not readers:
        return None
    sample, counts = texts[:: len(texts) // _ZONE_SAMPLE + 1], {}
    for zone in (None, offsets.most_common(1)[0][0], *COMMON):
        counts[zone], _ = _best(plain.model_copy(update={"zone": zone}), readers, sample)
        if counts[zone] == len(sample):
            break
    return max(counts, key=counts.__getitem__)


def _listing(values: Values) -> dict[str, Any]:
    texts = [(utterance, value) for utterance, value in values if isinstance(value, str)]
    known = {"known": sorted({digest(value) for _, value in texts})}
    if not (offered := [(utterance, value) for utterance, value in texts if utterance.lists]):
        return known
    under = [
        [heading for heading, names in utterance.lists.items() if value in names]
        for utterance, value in offered
    ]
    uses = Counter(heading for headings in under for heading in headings)
    return known | {
        "headings": sorted(heading for heading, count in uses.items() if count >= 0.1 * len(offered)),
        "closed": sum(map(bool, under)) >= 0.9 * len(offered),
    }


def _choices(slot: Slot, tool: Tool, values: Values, insisted: Sequence[Any]) -> dict[str, Any]:
    """The values that go unsaid."""
    unsaid: dict[str, list[Any]] = {}
    for utterance, value in values:
        if not slot.locate(utterance, value, slot.names(utterance, tool)):
            unsaid.setdefault(canonical(value), []).append(value)
    fixed = set(map(canonical, [*Allowed.of(tool, slot.name).enum, True, False, None, *insisted]))
    # A date that recurs is a coincidence of when the examples were written, and no meaning of their words.
    dated = any(kind in ("date", "datetime") for kind, _ in slot.readers)
    choices = [
        same[0]
        for key, same in sorted(unsaid.items())
        if not isinstance(same[0], dict | list) and (key in fixed or (len(same) > 1 and not dated))
    ]
    return {"choices": tuple(choices)}


def _habits(slot: Slot, values: Values) -> dict[str, Any]:
    """Which readings of an ambiguous phrase the examples mean."""
    followed, offered, hours, timed = Counter[str](), Counter[str](), Counter[int](), slot.timed
    for utterance, value in values:
        stated = ((span, own) for own in slot.readers for span in slot.stating(utterance, value, own))
        if not (found := next(stated, None)):
            continue
        span, reader = found
        options = list(slot.written(utterance, span, reader))
        meant = [own for written, own in options if written == value]
        if len({written for written, _ in options}) > 1:
            offered.update(own.rule for _, own in options)
            followed.update(own.rule for own in meant)
        if "no-time" in conventions(meant[0].rule):
            timed = False
        elif reader[0] in ("time", "datetime"):
            hours[hour_of(meant[0])] += 1
        elif way := _division(utterance, span):
            offered[way] += 1
            followed[way] += 1
    return {
        "rules": {rule: (followed[rule], offered[rule]) for rule in sorted(offered)},
        "hours": tuple(hours[hour] for hour in range(24)) if hours else (),
        "timed": timed,
    }


def _division(utterance: Utterance, span: Span) -> str | None:
    """Whether a value is a part or the whole of what may be several numbers, as the 4 of "4/5" is a part."""
    if joined := Slot.joined(utterance, span):
        return f"part:{joined[1]}"
    readings = utterance.mentions("number").get(span)
    way = readings and divisible(utterance.words.cut(span), readings)
    return f"whole:{way}" if way else None
