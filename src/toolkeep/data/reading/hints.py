"""Propose a `--map` line for a row in an unknown layout. It is only ever shown: the user decides."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from toolkeep.data.reading.calls import read_calls
from toolkeep.data.reading.mapping import RowMap, as_messages, unpacked
from toolkeep.data.reading.readers.rows import read_examples
from toolkeep.data.reading.written import has_arguments, split_written
from toolkeep.errors import InputError

_REQUEST = (
    "user",
    "request",
    "query",
    "question",
    "utt",
    "input",
    "sentence",
    "text",
    "prompt",
    "instruction",
)
_TOOL = ("tool", "func", "intent", "action", "api", "command", "method", "name", "label")
_ARGUMENTS = ("arg", "param", "slot", "entit", "input")
_NEITHER = re.compile(r"system|reject|(^|[_.])id$|^(tools|functions)\b", re.IGNORECASE)

Values = dict[str, Any]
"""By their JMESPath."""


def _values(row: dict[str, Any], above: str = "", depth: int = 3) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        path = above + (key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False))
        if not _NEITHER.search(path):
            yield path, value
            if depth and isinstance(inner := unpacked(value), dict):
                yield from _values(inner, path + ".", depth - 1)


def _ranked(paths: list[str], words: tuple[str, ...]) -> list[str]:
    """Those whose last key has an earlier word come first."""

    def rank(path: str) -> int:
        return next(
            (at for at, word in enumerate(words) if word in path.rpartition(".")[2].lower()), len(words)
        )

    return sorted(paths, key=rank)


def _holds_calls(value: Any) -> bool:
    with suppress(InputError):
        if isinstance(value, str):
            return bool(split_written(value)[1] or (value.endswith(")") and read_calls(value)))
        return has_arguments(value) and bool(read_calls(value))
    return False


def _own_keys(path: str, value: Any) -> str | None:
    """For a list of calls that have their own words for a name and for arguments."""
    if isinstance(value, list) and value and isinstance(value[0], dict) and not as_messages(value):
        pair = _tool_and_arguments(dict(_values(value[0], depth=0)))
        if len(pair) == 2:
            return f"{path}[].{{name: {pair['tool']}, arguments: {pair['arguments']}}}"
    return None


def _tool_and_arguments(values: Values) -> dict[str, str]:
    names = [
        path for path, value in values.items() if isinstance(value, str) and re.fullmatch(r"[\w.\-]+", value)
    ]
    objects = [path for path, value in values.items() if isinstance(unpacked(value), dict)]
    for arguments in _ranked(objects, _ARGUMENTS):
        beside = [name for name in names if name.rpartition(".")[0] in ("", arguments.rpartition(".")[0])]
        for tool in _ranked(beside, _TOOL):
            return {"tool": tool, "arguments": arguments}
    return {}


def _reply(values: Values) -> dict[str, str]:
    for path, value in values.items():
        if _holds_calls(value):
            return {"calls": path}
    for path, value in values.items():
        if projection := _own_keys(path, value):
            return {"calls": projection}
    return _tool_and_arguments(values)


def _request(values: Values, taken: list[str]) -> str | None:
    free = {p: v for p, v in values.items() if not any(p == t or p.startswith(t + ".") for t in taken)}
    conversations = [path for path, value in free.items() if as_messages(value)]
    texts = _ranked([path for path, value in free.items() if isinstance(unpacked(value), str)], _REQUEST)
    # A single word is more likely a user's name or a tag than a request.
    texts.sort(key=lambda path: len(free[path].split()) == 1)
    if conversations or not texts:
        return next(iter(conversations), None)
    return texts[0] if free[texts[0]].strip() else " || ".join(texts[:2])


def proposed(row: dict[str, Any]) -> str | None:
    """Options that read this row as a request with calls, if any are found."""
    values = dict(_values(row))
    if not (reply := _reply(values)) or not (request := _request(values, list(reply.values()))):
        return None
    mapping = {"request": request, **reply}
    with suppress(InputError):
        if (mapped := RowMap(mapping).apply(row)) and read_examples(mapped, "")[-1].calls:
            return " ".join(f"--map {shlex.quote(f'{field}={path}')}" for field, path in mapping.items())
    return None


class Hint:
    """One proposal for the rows of a file: a row with no call cannot show where calls are."""

    def __init__(self) -> None:
        self._options: str | None = None
        self._tries = 0

    def learn(self, row: dict[str, Any]) -> None:
        if self._options is None and self._tries < 200:
            self._options, self._tries = proposed(row), self._tries + 1

    def __str__(self) -> str:
        if self._options:
            return f"to read this layout, add {self._options}"
        return (
            "for a layout of your own, add --map request=KEY with --map calls=KEY, "
            "or with --map tool=KEY --map arguments=KEY"
        )
