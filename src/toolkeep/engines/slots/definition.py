"""A tool's arguments as single values, and the slot that the definition alone gives each."""

from collections.abc import Iterator, Mapping
from typing import Any

from toolkeep.engines.slots.slot import Slot
from toolkeep.tools.arguments import Allowed
from toolkeep.tools.tool import Tool
from toolkeep.values.declared import Reader, declared, declared_shape, described, is_code
from toolkeep.values.kinds import forms, has_zone
from toolkeep.values.spelling import UNIX
from toolkeep.values.units import Unit, chooses, declared_unit, is_part
from toolkeep.values.words import name_words

NUMBER: Reader = ("number", "number")
_TYPES = {bool: "boolean", int: "integer", float: "number"}
_AROUND = {
    "$ref",
    "anyOf",
    "oneOf",
    "allOf",
    "type",
    "enum",
    "const",
    "items",
    "minItems",
    "maxItems",
    "uniqueItems",
}
"""The keywords that lead to a value's schema, or that `slot_schema` merges."""


def _fields(tool: Tool, name: str) -> list[str]:
    """Those of an argument that is one object, and no list of them."""
    allowed = Allowed.of(tool, name)
    return [] if "array" in allowed.types else [f"{name}.{field}" for field in allowed.fields]


def flat(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments by the names of their slots: an object's fields stand alone, as `address.city`."""
    found: dict[str, Any] = {}
    for name, value in arguments.items():
        dotted = {f"{name}.{key}": own for key, own in value.items()} if isinstance(value, dict) else {}
        found |= dotted if dotted and dotted.keys() <= set(_fields(tool, name)) else {name: value}
    return found


def nested(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `flat`."""
    dotted = any("." in name for name in arguments)
    outer = {field: name for name in tool.properties for field in _fields(tool, name)} if dotted else {}
    found: dict[str, Any] = {}
    for name, value in arguments.items():
        if name in outer and name not in tool.properties:
            found[outer[name]] = found.get(outer[name], {}) | {name[len(outer[name]) + 1 :]: value}
        else:
            found[name] = value
    return found


def slot_schema(tool: Tool, name: str) -> dict[str, Any]:
    """The schema of one value, or of one item of a list, with references followed and alternatives merged."""
    allowed = Allowed.of(tool, name)
    # The outermost form comes first, and its description is the argument's own.
    schema = {
        key: value for form in reversed(allowed.forms) for key, value in form.items() if key not in _AROUND
    }
    if types := sorted(allowed.types - {"array", "null"}):
        schema["type"] = types[0] if len(types) == 1 else types
    if enum := [value for value in allowed.enum if value is not None]:
        schema["enum"] = enum
    return schema


def fillable(tool: Tool, name: str) -> bool:
    allowed = Allowed.of(tool, name)
    lists = sum("items" in form for form in allowed.forms)
    if allowed.types & {"string", "integer", "number", "boolean"} or allowed.enum:
        return True
    return "object" not in allowed.types and not allowed.fields and lists < 2 and allowed.types != {"null"}


def slot_names(tool: Tool) -> list[str]:
    return list(dict.fromkeys(own for name in tool.properties for own in (name, *_fields(tool, name))))


def defined(tool: Tool, name: str) -> Slot:
    allowed, schema = Allowed.of(tool, name), slot_schema(tool, name)
    enum, description = schema.get("enum", ()), str(schema.get("description", ""))
    types = allowed.types - {"array", "null"} or {_TYPES.get(type(value), "string") for value in enum or [""]}
    slot = Slot(name=name, many="array" in allowed.types, types=tuple(sorted(types)), enum=enum)
    if "string" in types and not enum:
        if stated := declared(schema) or described(name, description):
            return reading(slot, tool, stated)
        if types == {"string"} and (shape := declared_shape(schema)):
            return shaped(slot, shape)
    coded: tuple[Reader, ...] = ()
    if is_code(name, description) and not enum:
        coded = (("digits", "digits" if "string" in types else "number"),)
    slot = slot.model_copy(update={"readers": coded, "case": "typed" if "string" in types else None})
    if not types & {"integer", "number"}:
        return slot
    about = {*name_words(name), *name_words(description)}
    if about & {"unix", "epoch"} and about & {"time", "timestamp", "since"}:
        form = f"{UNIX} in milliseconds" if about & {"milliseconds", "ms"} else UNIX
        return counting(slot, tool, None, ("datetime", form))
    unit = declared_unit(name, description)
    if unit and is_chosen(tool, name, unit):
        unit = declared_unit(name)
    return counting(slot, tool, unit, None if unit else _on_the_clock(tool, name, schema))


def reading(slot: Slot, tool: Tool, reader: Reader) -> Slot:
    """The slot as one for dates, times or lengths of time in this form."""
    zoned = any({"timezone", "tz"} & {*words, "".join(words[-2:])} for words, _ in _others(tool, slot.name))
    shared = zoned and reader[0] in ("time", "datetime") and not has_zone(reader[1])
    timed = reader[0] == "datetime"
    return slot.model_copy(update={"readers": (reader,), "case": None, "shared": shared, "timed": timed})


def shaped(slot: Slot, shape: str) -> Slot:
    """The slot as one for text that is all digits."""
    readers = (("digits", "digits"), ("number", "digits"))
    return slot.model_copy(update={"readers": readers, "case": None, "shape": shape})


def counting(slot: Slot, tool: Tool, unit: Unit | None, clock: Reader | None = None) -> Slot:
    """The slot as one for numbers: in a unit, as a part of a time, or plain."""
    if clock:
        # A number alone is an hour before it is a number, and a number before it is a time's minutes.
        both = (NUMBER, clock) if clock[1] == "minute" else (clock, NUMBER)
        return reading(slot, tool, clock).model_copy(update={"readers": both, "unit": None})
    if unit is None:
        readers = (*(reader for reader in slot.readers if reader[0] == "digits"), NUMBER)
        return slot.model_copy(update={"readers": readers, "unit": None, "shared": False})
    # Read as a length of time, "an hour and a half" is one phrase.
    lasting = (("duration", form),) if (form := f"{unit.name}s") in forms("duration") else ()
    shared = any(is_part(name_words(slot.name), words) for words, _ in _others(tool, slot.name))
    return slot.model_copy(update={"readers": (*lasting, NUMBER), "unit": unit.name, "shared": shared})


def is_chosen(tool: Tool, name: str, unit: Unit) -> bool:
    """Whether another argument says which unit this one is in."""
    return any(
        chooses(words, allowed.enum, name_words(name), unit)
        for words, allowed in _others(tool, name)
        if "integer" not in allowed.types
    )


def _on_the_clock(tool: Tool, name: str, schema: Mapping[str, Any]) -> Reader | None:
    words = name_words(name)
    if "per" in words or words[-1:] not in (["hour"], ["minute"]):
        return None
    if words[-1] == "minute":
        return "time", "minute"
    halves = any(str(value).lower() == "pm" for _, allowed in _others(tool, name) for value in allowed.enum)
    return None if halves or schema.get("maximum") == 12 else ("time", "hour")


def _others(tool: Tool, name: str) -> Iterator[tuple[list[str], Allowed]]:
    return ((name_words(other), Allowed.of(tool, other)) for other in slot_names(tool) if other != name)
