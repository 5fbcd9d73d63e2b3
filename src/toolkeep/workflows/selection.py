"""What an erasure takes: exactly the given examples, or whatever holds some words."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Set
from typing import Any, Protocol

from toolkeep.data.example import Example, Turn, words
from toolkeep.data.reading.chat import from_chat, unstamped
from toolkeep.data.reading.messages import read_turns
from toolkeep.data.reading.readers.rows import CONVERSATION_KEYS, REQUEST_KEYS, own_messages
from toolkeep.errors import InputError
from toolkeep.values.words import Words

_NOT_TEXT = (*CONVERSATION_KEYS, "tools", "now", "role", "from", "weight", "tool_calls", "tool_call_id")


class Selection(Protocol):
    def takes(self, example: Example) -> bool: ...

    def takes_logged(self, turns: list[Turn], rest: Any) -> bool:
        """For a log's line: its conversation, and its other fields."""


class Exactly:
    """A conversation goes with every label that it has had, since the store keeps the old ones too."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self._examples = list(examples)
        self._given = set[object]().union(*map(_as_stored, self._examples))
        self._asked = {_asked(example.turns) for example in self._examples}
        self._worded = {tuple(words(example.request)) for example in self._examples} - {()}

    def takes(self, example: Example) -> bool:
        return conversation(example.turns) in self._given

    def takes_logged(self, turns: list[Turn], rest: Any) -> bool:
        """A server logs one request under many system messages."""
        return _asked(turns) in self._asked

    def absent_from(self, conversations: Set[object]) -> list[Example]:
        return [example for example in self._examples if conversations.isdisjoint(_as_stored(example))]

    def echoed_by(self, example: Example) -> bool:
        return any(
            turn.role == "user" and tuple(words(turn.content)) in self._worded for turn in example.turns
        )


class Holding:
    def __init__(self, text: str) -> None:
        self._text = _folded(text)
        self._words = Words(self._text).folded
        if not self._words:
            raise InputError("the text to erase is empty, and would match every example; give a word or more")

    def takes(self, example: Example) -> bool:
        return self.takes_logged(
            [*example.turns, Turn("assistant", example.answer or "", example.calls)], None
        )

    def takes_logged(self, turns: list[Turn], rest: Any) -> bool:
        return self.within(
            [rest, *([turn.content, *(call.arguments for call in turn.calls)] for turn in turns)]
        )

    def within(self, value: Any) -> bool:
        # Dividing a text into words is slow, and few texts need it.
        near = (text for text in map(_folded, _texts(value)) if all(word in text for word in self._words))
        return any(Words(text).find(self._text) for text in near)


def conversation(turns: Iterable[Turn]) -> tuple[tuple[str, str], ...]:
    return tuple((turn.role, unicodedata.normalize("NFC", turn.content.strip())) for turn in turns)


def takes_line(selection: Selection, line: bytes) -> bool:
    try:
        return _takes_row(selection, json.loads(line))
    except (ValueError, RecursionError):
        return selection.takes_logged([], line.decode(errors="replace"))


def _takes_row(selection: Selection, row: Any) -> bool:
    """A conversation is read, or its roles would count as words and its escaped arguments would not."""
    if not isinstance(row, dict):
        return selection.takes_logged([], row)
    try:
        # A decision of the review page is an example, and carries the one that it replaces.
        if isinstance(review := row.get("review"), dict):
            example = from_chat(row)
            decided = selection.takes(example if "now" in row else unstamped(example))
            return decided or _takes_row(selection, review.get("replaces"))
        turns = read_turns(messages := own_messages(row), markers=False)
    except InputError:
        asked = [Turn("user", row[key]) for key in REQUEST_KEYS if isinstance(row.get(key), str)]
        return selection.takes_logged(asked, row)
    rest = [value for part in (row, *messages) for key, value in part.items() if key not in _NOT_TEXT]
    return selection.takes_logged(turns, rest)


def _as_stored(example: Example) -> set[object]:
    return {conversation(own.turns) for own in (example, unstamped(example))}


def _asked(turns: Iterable[Turn]) -> object:
    return conversation(turn for turn in turns if turn.role == "user")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
