"""Tools as a program holds them: functions, `Tool`s, and definitions in any form that a file may have."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache, cached

from toolkeep.data.reading.definitions import Definitions
from toolkeep.data.reading.forms import openapi
from toolkeep.errors import InputError
from toolkeep.tools.definitions import check_tool, listed_tools, read_tool
from toolkeep.tools.json_text import check_value, dumps
from toolkeep.tools.tool import Catalog, Tool

ToolLike = Tool | Callable[..., Any] | Mapping[str, Any]

CACHED_CHARACTERS = 4_000_000

# A program offers the same tools with every request, and checking a schema takes milliseconds.
_checked = WeakValueDictionary[int, Tool]()
_last: dict[tuple[str | int, ...], tuple[list[ToolLike], Catalog]] = {}
"""The latest list, with its tools, so that no others can come to have their ids."""


def as_catalog(tools: Iterable[ToolLike]) -> Catalog:
    """The tools, checked. Raises `InputError`, with the place in the list, for one that is faulty."""
    if isinstance(tools, Catalog):
        tools = tools.values()
    elif isinstance(tools, str | Mapping) or not isinstance(tools, Iterable):
        raise InputError(f"tools is a {type(tools).__name__}; give a list of functions, Tools or definitions")
    listed = list(tools)
    key = tuple(repr(one) if type(one) is dict else id(one) for one in listed)
    if (last := _last.get(key)) is not None:
        return last[1]
    definitions = Definitions()
    for number, given in enumerate(listed):
        try:
            for tool in _tools(given):
                definitions.declare(tool, f"tools[{number}]")
        except InputError as error:
            raise InputError(f"tools[{number}]: {error}") from error
    catalog = definitions.catalog()
    if all(type(one) is dict or isinstance(one, Tool) or callable(one) for one in listed):
        _last.clear()
        _last[key] = listed, catalog
    return catalog


def _tools(given: Any) -> list[Tool]:
    if isinstance(given, Tool):
        if id(given) not in _checked:
            _checked[id(given)] = check_tool(given)
        return [given]
    if callable(given):
        return [_from_function(given)]
    if hasattr(given, "model_dump"):  # The objects of the MCP and provider SDKs.
        given = given.model_dump(mode="json", by_alias=True, exclude_none=True)
    if not isinstance(given, Mapping):
        raise InputError(f"a {type(given).__name__} is no tool; give a function, a Tool or a definition")
    check_value(definition := dict(given))
    return _from_json(dumps(definition))[0]


def _from_function(function: Callable[..., Any]) -> Tool:
    if not getattr(function, "__name__", "").isidentifier():
        raise InputError("the function has no name for its tool to take; write it with def")
    return _function_tool(function)


@lru_cache(maxsize=1024)
def _function_tool(function: Callable[..., Any]) -> Tool:
    from toolkeep.tools.functions import Function  # pydantic is slow to import.

    return Function(function.__name__, function).tool()


# Bounded by size, because a program may list other names in an enum each time.
@cached(LRUCache(CACHED_CHARACTERS, getsizeof=lambda entry: entry[1]), lock=threading.Lock())
def _from_json(text: str) -> tuple[list[Tool], int]:
    value, tools = json.loads(text), list[Tool]()
    operations = None if value.keys().isdisjoint(openapi.KEYS) else openapi.translate(value)
    for place, row in operations or [("", value)]:
        if isinstance(row, InputError):
            raise InputError(f"{place}: {row}")
        tools += map(read_tool, listed_tools(row))
    return tools, max(len(text), 1000)
