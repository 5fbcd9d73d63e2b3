"""Take in the rows of files, one by one. They are judged later, once every tool is known."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toolkeep.data.example import Example
from toolkeep.data.reading.definitions import Definitions
from toolkeep.data.reading.faults import Fault, Unreadable, printable
from toolkeep.data.reading.forms import translated
from toolkeep.data.reading.labels import is_held_out, is_rejected, is_test
from toolkeep.data.reading.mapping import RowMap
from toolkeep.data.reading.marks import Spans
from toolkeep.data.reading.readers.files import DATA_SUFFIXES, YAML_SUFFIXES, file_rows
from toolkeep.data.reading.readers.rows import (
    Unrecognised,
    is_example,
    is_tools,
    offered_tools,
    read_examples,
    stray_keys,
    unknown_form,
)
from toolkeep.errors import InputError
from toolkeep.tools.definitions import (
    SCHEMA_KEYS,
    check_count,
    check_tool,
    is_schema,
    listed_tools,
    read_tool,
)
from toolkeep.tools.json_text import MAX_NESTING
from toolkeep.tools.running import open_runner
from toolkeep.tools.tool import Tool

log = logging.getLogger(__name__)

_WRAPPERS = ("examples", "data", "rows")
_HOW_TO_MAP = (
    "for a layout of your own, add --map request=KEY with --map calls=KEY, "
    "or with --map tool=KEY --map arguments=KEY"
)


@dataclass(slots=True)
class Row:
    """A row stands or falls as a whole."""

    examples: list[Example]
    test: bool = False
    conflicts: dict[str, str] | None = None
    from_file: bool = False
    """Whether its replies in words are still to be decided on."""
    marked: bool = False
    """Whether its call comes from marks in its request."""


def _is_ours(row: Any) -> bool:
    """Whether a YAML document is plainly an input. A folder's other YAML files configure something."""
    if not isinstance(row, dict):
        return False
    keys = (*SCHEMA_KEYS[1:], "nlu", "openapi", "swagger", "utterances", "messages", "conversations")
    return any(key in row for key in keys) or row.get("type") in ("entity", "function")


def _defines_tool(row: dict[str, Any]) -> bool:
    """A path such as `description` finds something in a tool too."""
    return "name" in row and any(is_schema(row.get(key)) for key in SCHEMA_KEYS) and is_tools(row)


class Collector:
    def __init__(self, mapping: Mapping[str, str] | None, advice: str = _HOW_TO_MAP) -> None:
        """`advice` says what to do about a row in an unknown layout."""
        self.definitions = Definitions()
        self.found: list[Row | Fault] = []
        self.map = RowMap(mapping) if mapping else None
        self.rejected: list[str] = []
        """Where the rows are that are marked as not to be learned."""
        self._strays: set[tuple[str, ...]] = set()
        self._advice = advice

    def tool(self, tool: Any, origin: str) -> None:
        try:
            self.definitions.declare(check_tool(tool) if isinstance(tool, Tool) else read_tool(tool), origin)
        except InputError as error:
            self.found.append(Fault(origin, str(error), skippable=False))

    def example(self, example: Example, origin: str) -> None:
        if isinstance(example, Example):
            self.found.append(Row([example if example.origin else replace(example, origin=origin)]))
        else:
            self.found.append(Fault(origin, f"expected an Example, not a {type(example).__name__}"))

    def _tools(self, row: dict[str, Any], origin: str) -> None:
        if (stray := stray_keys(row)[:8]) and stray not in self._strays:
            self._strays.add(stray)
            message = (
                f"{origin}: read as tools, not as an example; these keys were ignored: {', '.join(stray)}"
            )
            log.warning("%s", printable(message))
        try:
            for tool in listed_tools(row):
                self.tool(tool, origin)
        except InputError as error:
            self.found.append(Fault(origin, str(error), skippable=False))

    def _examples(self, row: dict[str, Any], origin: str, test: bool) -> None:
        if is_rejected(row) or not (examples := read_examples(row, origin)):
            self.rejected.append(origin)
            return
        if marked := isinstance(row.get("spans"), Spans):
            examples = [replace(examples[0], spans=tuple(row["spans"]))]
        tools = offered_tools(row, examples)
        conflicts = self.definitions.carry(tools, origin) if tools else None
        self.found.append(Row(examples, test or is_held_out(row), conflicts, from_file=True, marked=marked))

    def _row(self, row: Any, origin: str, test: bool, *, as_given: bool) -> None:
        if isinstance(row, InputError):
            raise row
        if not isinstance(row, dict):
            raise unknown_form(row)
        if as_given and self.map and not _defines_tool(row):
            row = self.map.apply(row) or row
        if isinstance(other := translated(row), dict):
            self._row(other, origin, test, as_given=False)
        elif other is not None:
            for place, item in other:
                self.row(item, f"{origin} ({place})", test, as_given=False)
        elif is_example(row):
            self._examples(row, origin, test)
        else:
            self._tools_or_list(row, origin, test)

    def _tools_or_list(self, row: dict[str, Any], origin: str, test: bool) -> None:
        wrapped = [row[key] for key in _WRAPPERS if isinstance(row.get(key), list) and "name" not in row]
        if is_tools(row) and (not wrapped or "tools" in row):
            self._tools(row, origin)
        elif "templates" in row:
            log.info("%s holds templates, which `toolkeep examples --templates` expands", origin)
        elif not wrapped:
            raise unknown_form(row)
        for number, item in enumerate((item for items in wrapped for item in items), 1):
            self.row(item, f"{origin} (row {number})", test or is_held_out(row))

    def row(self, row: Any, origin: str, test: bool, *, as_given: bool = True) -> None:
        try:
            self._row(row, origin, test, as_given=as_given)
        except Unrecognised as error:
            keys = ", ".join(key[:40] for key in list(row)[:12]) + ", ..." * (len(row) > 12)
            self.found.append(
                Fault(origin, f"{error} (the row's keys are: {keys or 'none'}); {self._advice}")
            )
        except InputError as error:
            self.found.append(Fault(origin, str(error)))
        except RecursionError:
            self.found.append(Fault(origin, f"nested more than {MAX_NESTING} levels deep; flatten it"))

    def file(self, path: Path, *, named: bool) -> None:
        if path.suffix.lower() == ".py":
            with open_runner(module=str(path)) as runner:
                for tool in runner.tools():
                    self.tool(tool, str(path))
            return
        name, test, last, same = str(path), is_test(path), None, 0
        try:
            for line, row in file_rows(path, mapped=self.map is not None):
                if last is None and not named and path.suffix.lower() in YAML_SUFFIXES and not _is_ours(row):
                    raise Unreadable("it does not look like tools or examples; name it directly to read it")
                same, last = same + 1 if line == last else 1, line
                self.row(row, f"{name}:{line}" + (f" (row {same})" if same > 1 else ""), test)
                check_count(len(self.definitions))
            if last is None:
                log.warning("%s has no rows", path)
        except InputError as error:
            where = f"{name}:{error.line}" if isinstance(error, Unreadable) and error.line else name
            if named or last is not None or path.suffix.lower() in DATA_SUFFIXES:
                self.found.append(Fault(where, str(error), skippable=False))
            elif path.stem.lower() != "templates":
                log.warning("%s was not read: %s", where, error)
