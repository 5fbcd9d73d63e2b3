"""Requests whose values are marked in them. Such files often have no tools, which then follow from the marks."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from toolkeep.data.example import Example
from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.definitions import check_name
from toolkeep.tools.json_text import check_value, loads
from toolkeep.tools.schema import forms, item_schema, types
from toolkeep.tools.tool import Catalog, Tool


@dataclass(frozen=True, slots=True)
class Mark:
    words: str
    slot: Any
    value: Any = None
    """What the words stand for, where the file says so."""


def pieces(text: str, pattern: re.Pattern[str], mark: Callable[[re.Match[str]], Mark]) -> list[str | Mark]:
    found: list[str | Mark] = []
    at = 0
    for match in pattern.finditer(text := text.strip()):
        found += text[at : match.start()], mark(match)
        at = match.end()
    return [*found, text[at:]]


def marked_row(intent: Any, parts: Iterable[str | Mark]) -> dict[str, Any]:
    """The row for a request in pieces. A slot that is marked twice has a list of values."""
    if not isinstance(intent, str):
        raise InputError("the intent must be a name; write it as text, not as a number")
    request, spans, values = "", [], dict[str, list[Any]]()
    for part in parts:
        if isinstance(part, Mark):
            if not (words := part.words.strip()) or not isinstance(part.slot, str) or not part.slot.strip():
                raise InputError(f'a mark after "{request[-40:]}" lacks its words or its name; complete it')
            start, slot = len(request) + part.words.index(words), part.slot.strip()
            spans.append((slot, start, start + len(words)))
            values.setdefault(slot, []).append(words if part.value is None else part.value)
        request += part if isinstance(part, str) else part.words
    arguments = {slot: found if len(found) > 1 else found[0] for slot, found in values.items()}
    check_value(arguments)
    call = {"name": check_name(intent.strip()), "arguments": arguments}
    return {"request": request, "calls": [call], "spans": Spans(spans)}


class Spans(tuple[tuple[str, int, int], ...]):
    """Its type tells our own marks from a key of the same name in a user's row."""


def _kind(value: Any) -> str:
    kinds: dict[type, str] = {bool: "boolean", int: "number", float: "number", dict: "object"}
    return kinds.get(type(value), "string")


def _schema(values: list[Any]) -> dict[str, Any]:
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    kinds = sorted(set(map(_kind, items))) or ["string"]
    schema = {"type": kinds if len(kinds) > 1 else kinds[0]}
    return {"type": "array", "items": schema} if any(isinstance(v, list) for v in values) else schema


def implied_tools(calls: Iterable[Call], defined: Catalog, known: Catalog) -> Iterator[Tool]:
    """A tool for each intent that the inputs do not define. A known one only gains the slots that it lacks."""
    slots: dict[str, dict[str, list[Any]]] = {}
    for call in calls:
        if call.name not in defined:
            own = slots.setdefault(call.name, {})
            for slot, value in call.arguments.items():
                own.setdefault(slot, []).append(value)
    for name, own in slots.items():
        tool = known.get(name) or Tool(name)
        listed = tool.parameters.get("properties", {})
        new = {slot: _schema(values) for slot, values in own.items() if slot not in listed}
        if new or name not in known:
            yield replace(tool, parameters={**tool.parameters, "properties": {**listed, **new}})


def _typed(value: Any, schema: Any, root: dict[str, Any]) -> Any:
    named = types(own := forms(schema, root))
    if "array" in named and (isinstance(value, list) or len(named - {"null"}) == 1):
        return [
            _typed(item, item_schema(own), root) for item in (value if isinstance(value, list) else [value])
        ]
    if isinstance(value, str) and named and "string" not in named:
        with suppress(InputError):  # The schema's own message then says what the words should be.
            return loads(value)
    return value


def with_types(example: Example, catalog: Catalog) -> Example:
    """Marked words are text. Where the schema wants a number or a list, `5` becomes 5 or `["5"]`."""
    (call,) = example.calls
    if (tool := catalog.get(call.name)) is None:
        return example
    listed = tool.properties
    arguments = {slot: _typed(v, listed.get(slot), tool.parameters) for slot, v in call.arguments.items()}
    return replace(example, calls=(Call(call.name, arguments),))
