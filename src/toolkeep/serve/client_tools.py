"""A client's own definitions of tools. It sends the same ones with every request, so each is read once."""

import json
import threading
from typing import Any

from cachetools import LRUCache, cached

from toolkeep.errors import InputError
from toolkeep.tools.definitions import read_tool
from toolkeep.tools.json_text import dumps
from toolkeep.tools.schema import is_closed
from toolkeep.tools.tool import Tool

CACHED_CHARACTERS = 4_000_000
MOST_OBJECTS = 1_000
"""Checking a schema takes about half a millisecond for each, while other requests wait."""


def client_tool(definition: dict[str, Any]) -> Tool:
    """What the client demands of a call. Raises `InputError` if it is faulty."""
    schema = definition.get("parameters") or {}
    # A bare {"type": "object"} is how a client leaves the arguments to the model.
    if not schema.get("properties") and is_closed(schema, top=True):
        schema = {"additionalProperties": True, **schema}
    text = dumps({**definition, "parameters": schema})
    if text.count("{") > MOST_OBJECTS:
        raise InputError(
            f"{definition.get('name')}: its schema has more than {MOST_OBJECTS:,} parts; split the tool"
        )
    tool, _ = _read(text)
    if isinstance(tool, str):
        raise InputError(tool)
    return tool


# Bounded by size, because a client may list other names in an enum each time.
@cached(LRUCache(CACHED_CHARACTERS, getsizeof=lambda entry: entry[1]), lock=threading.Lock())
def _read(text: str) -> tuple[Tool | str, int]:
    size = max(len(text), 1000)
    try:
        return read_tool(json.loads(text)), size
    except InputError as error:
        return str(error), size
