"""Turn the near relatives of JSON Schema (BFCL, xLAM, OpenAPI, Arrow's padding) into JSON Schema."""

import re
from typing import Any

from toolkeep.errors import InputError, did_you_mean
from toolkeep.tools.json_text import MAX_NESTING
from toolkeep.tools.schema import Schema
from toolkeep.tools.schema_check import LISTS, MAPS, SINGLES

_SPELLINGS = {
    "string": ("str", "char"),
    "integer": ("int", "long", "short"),
    "number": ("float", "double"),
    "boolean": ("bool",),
    "array": ("list", "tuple", "set", "sequence", "arraylist"),
    "object": ("dict", "mapping", "hashmap"),
    "null": ("none", "nonetype"),
}
_TYPES = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}
_GENERIC = re.compile(r"(?:typing\.)?(\w+)\[(.*)\]", re.DOTALL)
_KEYWORDS = {*MAPS, *LISTS, *SINGLES, "type", "required", "description", "title", "$ref", "$schema", "$id"}


def _split(text: str, mark: str) -> list[str]:
    """Split at the marks that stand outside brackets."""
    parts, depth, start = [], 0, 0
    for at, character in enumerate(text):
        depth += (character == "[") - (character == "]")
        if character == mark and not depth:
            parts.append(text[start:at].strip())
            start = at + 1
    return [*parts, text[start:].strip()]


def _named(text: str) -> Schema:
    """The schema for a type's name, such as `float` or `List[Tuple[int, int]]`."""
    if text.count("[") > MAX_NESTING:
        raise InputError(f"a type is nested more than {MAX_NESTING} levels deep; flatten it")
    if len(choices := _split(text, "|")) > 1:
        return {"anyOf": [_named(choice) for choice in choices]}
    generic = _GENERIC.fullmatch(text)
    name = (generic[1] if generic else text).lower()
    inner = [part for part in _split(generic[2], ",") if part != "..."] if generic else []
    if name == "any":
        return {}
    if name == "callable":  # xLAM passes these as source text.
        return {"type": "string"}
    if inner and name in ("union", "optional"):
        return {"anyOf": [_named(part) for part in inner + ["null"] * (name == "optional")]}
    if name not in _TYPES:
        raise InputError(f'unknown type "{text[:80]}"{did_you_mean(name, _SPELLINGS)}')
    if _TYPES[name] == "array" and len(set(inner)) == 1:
        return {"type": "array", "items": _named(inner[0])}
    return {"type": _TYPES[name]}


def with_required(schema: Schema, names: list[Any]) -> Schema:
    own = schema.get("required", [])
    return (
        {**schema, "required": own + [n for n in names if n not in own]} if isinstance(own, list) else schema
    )


def _flagged(properties: Any) -> list[str]:
    """The properties that say `"required": true` themselves, as in JSON Schema's early drafts."""
    parts = properties.items() if isinstance(properties, dict) else ()
    return [name for name, part in parts if isinstance(part, dict) and part.get("required") is True]


def _standard(schema: Any, *, dated: bool) -> Any:
    """`dated` is whether the schema names its draft, which settles what a list of `items` means."""
    if not isinstance(schema, dict):
        return schema
    out: Schema = {}
    for key, value in schema.items():
        if value is None and key not in ("default", "const"):
            continue
        if key == "required" and isinstance(value, bool):  # The object above has taken it.
            continue
        if key == "type" and isinstance(value, str):
            out.update(_named(_split(value, ",")[0]))  # What follows is a note, as in "int, optional".
        elif key == "type" and isinstance(value, list):
            out[key] = [_TYPES.get(name.lower(), name) if isinstance(name, str) else name for name in value]
        elif key in MAPS and isinstance(value, dict):
            out[key] = {name: _standard(v, dated=dated) for name, v in value.items() if v is not None}
        elif key in LISTS + SINGLES and isinstance(value, list):
            name = "prefixItems" if key == "items" and not dated else key
            out[name] = [_standard(item, dated=dated) for item in value]
        else:
            out[key] = _standard(value, dated=dated) if key in SINGLES else value
    if flagged := _flagged(schema.get("properties")):
        out = with_required(out, flagged)
    if out.get("nullable") is True and isinstance(out.get("type"), str):
        del out["nullable"]
        out["type"] = list(dict.fromkeys([out["type"], "null"]))
    # BFCL lists the choices for an array's items on the array, where no value could meet them.
    choices, items = out.get("enum"), out.get("items", {})
    listed = out.get("type") == "array" and isinstance(choices, list) and isinstance(items, dict)
    if listed and not any(isinstance(choice, list) for choice in out["enum"]):
        out["items"] = {"enum": out.pop("enum"), **items}
    return out


def _is_parameter_map(parameters: Schema) -> bool:
    """xLAM's form, in which a parameter may well be called "type" or "properties"."""
    given = {name: value for name, value in parameters.items() if value is not None}
    if not given or not all(isinstance(value, dict) for value in given.values()):
        return False
    if "properties" in given:
        return isinstance(given["properties"].get("type"), str)
    return "type" in given or not given.keys() <= _KEYWORDS - {"title", "description", "items"}


def _from_parameter_map(parameters: Schema, *, listed: bool) -> Schema:
    """Unless the required ones are `listed`, each is required that does not say otherwise."""
    properties, required = {}, []
    for name, given in parameters.items():
        if given is None:
            continue
        spec, notes = dict(given), list[str]()
        if isinstance(spec.get("type"), str):
            spec["type"], *notes = _split(spec["type"], ",")
        optional = listed or bool(notes) or spec.get("default") is not None
        optional |= str(spec.get("type")).lower().startswith("optional[")
        if spec.pop("required") if isinstance(spec.get("required"), bool) else not optional:
            required.append(name)
        properties[name] = spec
    return {"type": "object", "properties": properties, "required": required}


def to_json_schema(parameters: Schema, required: list[Any] | None = None) -> Schema:
    """The parameters as JSON Schema, which itself comes back equal. `required` is a list beside them."""
    others = {name: value for name, value in parameters.items() if name != "required"}
    if isinstance(among := parameters.get("required"), list) and _is_parameter_map(others):
        parameters, required = others, [*among, *(required or ())]
    if _is_parameter_map(parameters):
        parameters = _from_parameter_map(parameters, listed=required is not None)
    schema = dict(_standard(parameters, dated="$schema" in parameters))
    schema = schema or {"type": "object", "properties": {}}
    return with_required(schema, required) if required else schema
