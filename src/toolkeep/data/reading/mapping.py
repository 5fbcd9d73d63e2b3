"""`--map FIELD=JMESPATH`: the user says where the parts of an example are in a layout of their own."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from toolkeep.data.reading.faults import Fault, count
from toolkeep.data.reading.labels import LABEL_KEYS
from toolkeep.data.reading.literals import read_literal
from toolkeep.data.reading.readers.rows import CALL_KEYS, CONVERSATION_KEYS, REQUEST_KEYS, own_messages
from toolkeep.data.reading.written import calls_of_text
from toolkeep.errors import InputError, did_you_mean

log = logging.getLogger(__name__)

FIELDS = ("request", "tool", "arguments", "calls", "system")
_KEPT = ("tools", "functions", "toolConfig", "system", "generated", *LABEL_KEYS)


def _unpacked(value: Any) -> Any:
    """The list or object in a string that holds one, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(InputError):
            return read_literal(value)
    return value


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or "from" in value)


def _as_messages(value: Any) -> list[Any] | None:
    value = _unpacked(value)
    messages = value if isinstance(value, list) else [value]
    return messages if messages and all(map(is_message, messages)) else None


def _deep(value: Any) -> Any:
    value = _unpacked(value)
    if isinstance(value, dict):
        return {key: _deep(item) for key, item in value.items()}
    return [_deep(item) for item in value] if isinstance(value, list) else value


def _reply(calls: Any) -> list[Any]:
    if messages := _as_messages(calls):
        return messages
    if isinstance(calls, str):
        if (found := calls_of_text(calls)) is None:
            return [{"role": "assistant", "content": calls}]
        calls = [call.to_json() for call in found]
    return [{"role": "assistant", "tool_calls": calls}]


def _has_reply(found: dict[str, Any]) -> bool:
    return any(found.get(field) is not None for field in ("calls", "tool", "arguments"))


class RowMap:
    def __init__(self, mapping: Mapping[str, str]) -> None:
        import jmespath

        self._given, self._paths = dict(mapping), {}
        self._rows, self._found = 0, Counter[str]()
        for field, path in mapping.items():
            if field not in FIELDS:
                raise InputError(f'--map has no field "{field}"{did_you_mean(field, FIELDS)}')
            try:
                self._paths[field] = jmespath.compile(path)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"--map {field}={path}: not a JMESPath expression ({str(error).splitlines()[0].rstrip(':')}); "
                    f"""a key with spaces or hyphens needs double quotes, as in --map '{field}="my key"'"""
                ) from error
        if "calls" in mapping and ("tool" in mapping or "arguments" in mapping):
            raise InputError("--map takes either calls, or tool and arguments; remove one of them")
        if "arguments" in mapping and "tool" not in mapping:
            raise InputError("--map arguments needs --map tool, which says whose arguments they are")

    def _search(self, field: str, row: dict[str, Any]) -> Any:
        if (path := self._paths.get(field)) is None:
            return None
        try:
            # A path may lead into JSON that a string holds.
            if (value := path.search(row)) is None:
                value = path.search(_deep(row))
        except (ValueError, TypeError) as error:
            raise InputError(f"--map {field}={self._given[field]} fails on this row: {error}") from error
        for part in value.values() if isinstance(value, dict) else [value]:
            if isinstance(part, InputError):  # A workbook's cell that cannot be read.
                raise part
        return value

    def _asked(self, row: dict[str, Any]) -> Any:
        if "request" in self._paths:
            return self._search("request", row)
        if any(row.get(key) is not None for key in CONVERSATION_KEYS if key != "prompt"):
            return own_messages(row)
        return next((row[key] for key in (*REQUEST_KEYS, "prompt") if row.get(key) is not None), None)

    def _answered(self, found: dict[str, Any], row: dict[str, Any]) -> list[Any]:
        own = [row[key] for key in (*CALL_KEYS, "completion") if key in row]
        if not _has_reply(found) and (any(own) or found.keys().isdisjoint(("calls", "tool"))):
            return _reply(next(filter(None, own), None)) if own else []
        if "calls" in found:
            return _reply(found["calls"])
        tool, arguments = found["tool"], found.get("arguments")
        if tool is None or (isinstance(tool, str) and not tool.strip()):
            given = _unpacked(arguments)
            if any(given.values()) if isinstance(given, dict) else given not in (None, "", "null"):
                raise InputError(f"the row has arguments, but --map tool={self._given['tool']} finds no tool")
            return _reply(None)
        if not isinstance(tool, str):
            raise InputError(
                f"--map tool={self._given['tool']} must find one name; use --map calls for several"
            )
        return _reply([{"name": tool.strip(), "arguments": arguments}])

    def apply(self, row: dict[str, Any]) -> dict[str, Any] | None:
        """The row as a conversation, or None if it has no request and so is to be read as it is."""
        if (asked := self._asked(row)) is None:
            return None
        found = {field: self._search(field, row) for field in self._paths if field != "request"}
        messages = _as_messages(asked)
        if messages is None and not isinstance(asked, str):
            raise InputError("the request must be text or a list of messages; correct --map request")
        messages = messages or [{"role": "user", "content": asked}]
        self._rows += 1
        self._found.update(["request", *(field for field, value in found.items() if value is not None)])
        last = messages[-1]
        if _has_reply(found) or last.get("role", last.get("from")) in ("user", "human", "tool"):
            messages = [*messages, *self._answered(found, row)]
        if not isinstance(found.get("system"), str | list | None):
            raise InputError("the system message must be text; correct --map system")
        mapped = {key: row[key] for key in _KEPT if key in row} | {"messages": messages}
        return mapped | ({"system": found["system"]} if found.get("system") is not None else {})

    def faults(self) -> Iterator[Fault]:
        """A path that finds nothing in any row is mistyped, and would make every row a "no call"."""
        for field, path in self._given.items():
            if self._rows and not self._found[field]:
                cause = f"it finds nothing in {count(self._rows, 'row')} with a request; correct the path"
                yield Fault(f"--map {field}={path}", cause, skippable=False)

    def warn(self) -> None:
        if not self._rows:
            log.warning("--map applied to no row, as it found no request")
        for field in ("calls", "tool"):
            if field in self._given and 0 < (missing := self._rows - self._found[field]) < self._rows:
                message = "--map %s finds nothing in %s; those with no calls of their own count as no call"
                log.warning(message, field, count(missing, "row"))
