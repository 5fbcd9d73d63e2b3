"""The one form of a schema that training, decoding and exports share."""

from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]

_SCHEMA_MAPS = ("properties", "$defs", "definitions", "patternProperties")
_CHOICES = ("anyOf", "oneOf")
_COMBINERS = (*_CHOICES, "allOf", "$ref", "patternProperties", "unevaluatedProperties", "if")


def property_order(schema: Schema) -> list[str]:
    """Required properties first, then the schema's own order: what llama.cpp's grammar accepts."""
    required = schema.get("required", ())
    return sorted(schema.get("properties", {}), key=lambda name: name not in required)


def is_closed(schema: Schema, *, top: bool) -> bool:
    """Whether names outside `properties` are wrong.

    JSON Schema allows them unless told otherwise. For a tool they are invented arguments, so an object
    that lists its properties is closed unless it says that it is open.
    """
    if "additionalProperties" in schema:
        return schema["additionalProperties"] is False and "patternProperties" not in schema
    return (top or bool(schema.get("properties"))) and not any(key in schema for key in _COMBINERS)


def strict(schema: Any, *, top: bool = True, close: bool = True) -> Any:
    """A copy with every object's properties in writing order, and closed where `is_closed` says so."""
    if not isinstance(schema, dict):
        return schema
    out = dict(schema)
    # Parts of one object must stay open, or each would forbid the others' properties.
    parts = "properties" in schema or len(schema.get("allOf", ())) > 1
    for key, value in schema.items():
        if key in _SCHEMA_MAPS:
            out[key] = {name: strict(item, top=False) for name, item in value.items()}
        elif key in (*_CHOICES, "allOf"):
            out[key] = [strict(item, top=False, close=not parts) for item in value]
        elif key in ("items", "prefixItems", "additionalProperties"):
            many = isinstance(value, list)
            out[key] = [strict(item, top=False) for item in value] if many else strict(value, top=False)
    # OpenAI's guide to strict tools makes an enum optional by its type alone.
    if (
        isinstance(out.get("type"), list)
        and "null" in out["type"]
        and None not in (out.get("enum") or [None])
    ):
        out["enum"] = [*out["enum"], None]
    if "properties" in out:
        out["properties"] = {name: out["properties"][name] for name in property_order(out)}
    if close and is_closed(schema, top=top):
        out["additionalProperties"] = False
    return out


def resolve(reference: str, root: Schema) -> Any:
    """What a local `$ref` points at, or None."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable

    try:
        return Registry().with_resource("", Resource.opaque(root)).resolver().lookup(reference).contents
    except (Unresolvable, ValueError, TypeError):  # The last two: a name where a list or a number stands.
        return None


def forms(schema: Any, root: Schema, seen: frozenset[str] = frozenset()) -> list[Schema]:
    """The schema and all that it refers to or offers as a choice."""
    if not isinstance(schema, dict):
        return []
    found = [schema]
    if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
        found += forms(resolve(reference, root), root, seen | {reference})
    for key in (*_CHOICES, "allOf"):
        for item in schema.get(key, ()):
            found += forms(item, root, seen)
    return found


def types(own: Iterable[Schema]) -> set[str]:
    """The types that a value's `forms` name."""
    named = (form.get("type", ()) for form in own)
    return {name for names in named for name in ([names] if isinstance(names, str) else names)}


def item_schema(own: Iterable[Schema]) -> Any:
    return next((form["items"] for form in own if "items" in form), None)


def in_order(value: Any, schema: Any, root: Schema) -> Any:
    """The value with each object's keys in writing order; keys that the schema does not list come last."""
    if not isinstance(value, dict | list):
        return value
    own = forms(schema, root)
    if isinstance(value, list):
        return [in_order(item, item_schema(own), root) for item in value]
    form = max(own, key=lambda form: len(value.keys() & form.get("properties", {}).keys()), default={})
    properties = form.get("properties", {})
    names = [name for name in property_order(form) if name in value]
    names += [name for name in value if name not in properties]
    return {name: in_order(value[name], properties.get(name), root) for name in names}
