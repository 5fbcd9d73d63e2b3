"""Collect the definitions of tools from many files and rows into one catalog."""

import json
import logging
import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from toolkeep.data.reading.faults import printable
from toolkeep.data.reading.literals import read_literal
from toolkeep.errors import InputError
from toolkeep.tools.changes import same_rules
from toolkeep.tools.definitions import SCHEMA_KEYS, check_count, is_schema, listed_tools, read_tool
from toolkeep.tools.json_text import read_value
from toolkeep.tools.tool import Catalog, Tool

log = logging.getLogger(__name__)

_JSON_OBJECT = re.compile(r'\{\s*"')


def _agree(one: Tool, other: Tool) -> bool:
    return one is other or same_rules(one.strict_parameters, other.strict_parameters)


def _widened(one: Tool, other: Tool) -> Tool | None:
    """A tool that takes the calls of both, if they differ only in optional arguments or in what is required."""
    mine, theirs = one.parameters.get("properties", {}), other.parameters.get("properties", {})
    if not set(one.required + other.required) <= mine.keys() & theirs.keys():
        return None
    required = [name for name in one.required if name in other.required]
    first, second = (
        replace(tool, parameters={**tool.parameters, "properties": listed, "required": required})
        for tool, listed in ((one, mine | theirs | mine), (other, mine | theirs))
    )
    return first if _agree(first, second) else None


@lru_cache(maxsize=64)
def tools_in_prose(text: str) -> list[Any]:
    """The definitions that a system message has as JSON among its words."""
    tools, at = [], 0
    while start := _JSON_OBJECT.search(text, at):
        try:
            value, at = read_value(text, start.start())
        except InputError:
            at = start.end()
            continue
        inner = value["function"] if isinstance(value.get("function"), dict) else value
        if "name" in inner and any(
            is_schema(inner.get(k)) or (k in inner and "description" in inner) for k in SCHEMA_KEYS
        ):
            tools.append(value)
        elif isinstance(value.get("tools", value.get("functions")), list):
            at = start.end()
    return tools


def _from_text(text: str) -> Any:
    try:
        return read_literal(text) if text.strip() else []
    except InputError:
        if len(parts := text.strip().split("\n")) == 1:
            raise
        return [read_literal(part) for part in parts if part.strip()]  # Hermes may list one a line.


class Definitions:
    """A file of tools outranks the copies that rows carry. Equals in rank must agree."""

    def __init__(self) -> None:
        self._declared: dict[str, tuple[Tool, str]] = {}
        self._carried: dict[str, tuple[Tool, str]] = {}
        self._read: dict[str, Tool | str] = {}
        self._lists: dict[str, dict[str, str]] = {}
        self._drifted: dict[str, str] = {}

    def declare(self, tool: Tool, origin: str) -> None:
        first, where = self._declared.setdefault(tool.name, (tool, origin))
        if not _agree(first, tool):
            raise InputError(_disagreement(tool, where))
        if tool.annotations and tool is not first:
            self._declared[tool.name] = replace(first, annotations=tool.over(first).annotations), where
        check_count(len(self._declared))

    def carry(self, tools: Any, origin: str) -> dict[str, str]:
        """Take a row's tools. Returns, by name, why each that contradicts an earlier row does so."""
        # Most files repeat one list in every row, and reading a definition takes milliseconds.
        key = tools if isinstance(tools, str) else json.dumps(tools, default=str)
        if (conflicts := self._lists.get(key)) is None:
            conflicts = {}
            for tool in map(self._tool, listed_tools(_from_text(tools) if isinstance(tools, str) else tools)):
                first, where = self._carried.setdefault(tool.name, (tool, origin))
                if _agree(first, tool):
                    continue
                if wider := _widened(first, tool):
                    self._carried[tool.name] = wider, where
                    self._drifted.setdefault(tool.name, origin)
                else:
                    conflicts[tool.name] = _disagreement(tool, where)
            if len(self._lists) > 1000:
                self._lists.clear()
            self._lists[key] = conflicts
        return conflicts

    def _tool(self, definition: Any) -> Tool:
        if (key := json.dumps(definition, default=str)) not in self._read:
            try:
                self._read[key] = read_tool(definition)
            except InputError as error:
                self._read[key] = str(error)
        if isinstance(tool := self._read[key], str):
            raise InputError(tool)
        return tool

    def is_declared(self, name: str) -> bool:
        return name in self._declared

    def warn_of_drift(self) -> None:
        for name, origin in self._drifted.items():
            if name not in self._declared:
                log.warning(
                    "%s: rows differ on which arguments %s has or requires. It takes all of them, and requires "
                    "those that every row does; give a file of tools to settle it",
                    *(printable(origin), name),
                )

    def __len__(self) -> int:
        return max(len(self._declared), len(self._carried))

    def catalog(self) -> Catalog:
        carried = (tool for name, (tool, _) in self._carried.items() if name not in self._declared)
        return Catalog([*(tool for tool, _ in self._declared.values()), *carried])


def _disagreement(tool: Tool, where: str) -> str:
    return f"{tool.name} has other parameters at {where}; keep one definition, or rename one of the tools"
