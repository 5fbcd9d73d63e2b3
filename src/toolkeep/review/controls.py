"""Which control each argument gets in the form that corrects a call."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from toolkeep import Example, Tool
from toolkeep.tools.arguments import Allowed
from toolkeep.tools.json_text import dumps
from toolkeep.values.declared import declared

_DATE, _TIME = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d"
# The forms that a browser's own controls write: the control, whether it has seconds, and the shape of a value.
_PICKERS = {
    ("date", "YYYY-MM-DD"): ("date", False, _DATE),
    ("time", "HH:MM"): ("time", False, _TIME),
    ("time", "HH:MM:SS"): ("time", True, rf"{_TIME}:\d\d"),
    ("datetime", "YYYY-MM-DDTHH:MM"): ("datetime-local", False, f"{_DATE}T{_TIME}"),
    ("datetime", "YYYY-MM-DDTHH:MM:SS"): ("datetime-local", True, rf"{_DATE}T{_TIME}:\d\d"),
}


def forms(catalog: Mapping[str, Tool], examples: Iterable[Example]) -> list[dict[str, Any]]:
    seen: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for call in (call for example in examples for call in example.calls):
        for name, value in call.arguments.items():
            seen[call.name, name] += value if isinstance(value, list) else [value]
    return [
        {
            "name": tool.name,
            "description": tool.description,
            "fields": [_field(tool, name, seen[tool.name, name]) for name in tool.properties],
        }
        for tool in map(catalog.__getitem__, sorted(catalog))
    ]


def _field(tool: Tool, name: str, seen: Sequence[Any]) -> dict[str, Any]:
    allowed = Allowed.of(tool, name)
    described = (form["description"] for form in allowed.forms if "description" in form)
    field = {"name": name, "required": name in tool.required, "many": "array" in allowed.types}
    return field | {"description": next(described, "")} | _control(allowed, seen)


def _control(allowed: Allowed, seen: Sequence[Any]) -> dict[str, Any]:
    types = allowed.types - {"array", "null"}
    if options := allowed.enum or [True, False] * (types == {"boolean"}):
        return {"control": "choice", "options": list(map(dumps, options))}
    if types and types <= {"integer", "number"}:
        limits = {k: v for form in allowed.forms for k, v in form.items() if k in ("minimum", "maximum")}
        return {"control": "number", "whole": types == {"integer"}, **limits}
    texts = [value for value in seen if value is not None]
    if types - {"string"} or not all(isinstance(value, str) for value in texts):
        return {"control": "json"}
    stated = next(filter(None, map(declared, allowed.forms)), None)
    for form, (control, seconds, shape) in _PICKERS.items():
        # Many schemas say only "string", and leave it to the examples to show that it is a date.
        if all(re.fullmatch(shape, text) for text in texts) and (texts or stated == form):
            return {"control": control, "seconds": seconds}
    return {"control": "text"}
