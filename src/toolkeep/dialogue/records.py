"""The values that earlier calls and results hold, and which of them some words point at."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from toolkeep.data.example import Example
from toolkeep.engines.interpretation import Given, Interpreter, said_before
from toolkeep.engines.slots import Utterance, asked_at
from toolkeep.tools.json_text import canonical
from toolkeep.tools.tool import Tool
from toolkeep.values.words import Words, name_words

MOST_RECORDS, MOST_ITEMS = 8, 200
"""The latest calls and results, and the first things in each, are all that a request can point at."""
_MOST_READ, _SHOWN_CHARACTERS = 2, 400
_DEEPEST = 4

Item = dict[str, Any]


class Record(NamedTuple):
    turn: int
    items: list[Item]
    text: str = ""
    """Of a result that is no JSON."""


def _items(value: Any, key: str = "", depth: int = 0) -> list[Item]:
    """The things that a result lists, each as its plain fields."""
    if isinstance(value, list):
        return [item for one in value for item in _items(one, key, depth + 1)] if depth < _DEEPEST else []
    if not isinstance(value, dict):
        return [{key.removesuffix("s"): value}]
    own = {name: one for name, one in value.items() if not isinstance(one, dict | list)}
    inner = [
        _items(one, name, depth + 1) for name, one in value.items() if name not in own and depth < _DEEPEST
    ]
    listed = max(inner, key=len, default=[])
    for items in (items for items in inner if len(items) == 1 and items is not listed):
        own = items[0] | own
    # A thing's own id counts, and not those of its parts. A wrapper's fields are mostly counts and cursors.
    return (
        [own | item for item in listed]
        if listed and len(own) <= len(listed[0]) and "id" not in own
        else [own]
    )


def _result(turn: int, content: str) -> Record:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return Record(turn, [], content)
    return Record(turn, _items(value)) if isinstance(value, dict | list) else Record(turn, [], content)


class Records:
    def __init__(self, interpreter: Interpreter, example: Example) -> None:
        self._interpreter, self._example = interpreter, example

    @cached_property
    def _records(self) -> list[Record]:
        found: list[Record] = []
        for at, turn in reversed(list(enumerate(self._example.history))):
            if turn.calls:
                found.append(Record(at, [item for call in turn.calls for item in _items(call.arguments)]))
            elif turn.role == "tool" and not turn.error:
                found.append(_result(at, turn.content))
            if len(found) == MOST_RECORDS:
                break
        return found

    @cached_property
    def _said(self) -> str:
        return " ".join(Words(said_before(self._example.history)[-4000:]).folded)

    def _place(self, value: Any) -> int:
        """Where the assistant's last words have this value, or -1."""
        own = " ".join(Words(str(value)[:200]).folded).strip(" .")
        return f" {self._said} ".find(f" {own} ") if own else -1

    def _pools(self, tool: Tool, argument: str, *, read: bool) -> Iterator[list[tuple[Item, Given]]]:
        """For each record that has values for the argument, the latest first: its items, each with its value."""
        wanted, readings = set(name_words(argument)), 0
        for turn, items, text in self._records:
            keys = {key: set(name_words(key)) for item in items[:20] for key in item}
            fitting = [key for key, own in keys.items() if own == wanted]
            fitting += [key for key, own in keys.items() if read and own and (own < wanted or wanted < own)]
            if not fitting and read and (readings := readings + 1) <= _MOST_READ:
                shown = text or ", ".join(
                    f"{' '.join(name_words(k))} {v}" for item in items[:1] for k, v in item.items()
                )
                found = self._interpreter.values(
                    tool, shown if text else shown[:_SHOWN_CHARACTERS], self._example
                )
                found = tuple(replace(one, turn=turn) for one in found if one.argument == argument)
                if text and found:
                    yield [({}, one) for one in found]
                fitting = [
                    key
                    for item in items[:1]
                    for key, v in item.items()
                    if any(one.words == str(v) for one in found)
                ]
            pool = [
                (item, replace(given, turn=turn))
                for item in (items[:MOST_ITEMS] if fitting else ())
                if (given := self._interpreter.convert(tool, argument, item.get(fitting[0]), self._example))
            ]
            if pool:
                # Of a longer list, "the last" is not among these.
                yield pool + [({}, Given(argument, None, problem="the list is too long"))] * (
                    len(items) > MOST_ITEMS
                )

    def spelled(self, tool: Tool, argument: str) -> list[Given]:
        """The known texts for this argument that the assistant has just said, in its order."""
        pools = self._pools(tool, argument, read=False)
        said = {one.words: one for pool in pools for _, one in pool if isinstance(one.value, str)}
        places = {words: place for words in said if (place := self._place(words)) >= 0}
        whole = [
            w for w in places if not any(w != other and w.casefold() in other.casefold() for other in places)
        ]
        return [said[words] for words in sorted(whole, key=places.__getitem__)]

    def respelled(self, tool: Tool, given: Given) -> Given:
        """With the letter case that a program gave the same text."""
        if isinstance(given.value, str):
            for one in (one for pool in self._pools(tool, given.argument, read=False) for _, one in pool):
                if str(one.value).casefold() == given.value.casefold():
                    return replace(given, value=one.value)
        return given

    def carried(self, tool: Tool, argument: str) -> Given | None:
        """The one value that the conversation has under this very name."""
        for pool in self._pools(tool, argument, read=False):
            own = self._narrowed(pool)
            return own[0] if len(own) == 1 else None
        return None

    def pointed_at(self, tool: Tool, reference: Given, offered: Sequence[Given]) -> list[Given]:
        """The value, or the reference with the values that it might mean."""
        if named := self._named(tool, reference):
            return [named]
        position, pool = (
            self._position(reference.words),
            next(self._pools(tool, reference.argument, read=True), []),
        )
        found = list(offered) if len(offered) > (position is not None) else []
        if len(found) != 1 and pool:
            narrowed = self._narrowed(pool, reference.words if position is None else "")
            every = _distinct([one for _, one in pool])
            if not found or (len(narrowed) == 1 and position is None):
                found = every if position is not None and len(narrowed) == 1 else narrowed
        if position is not None and -len(found := found or list(offered)) <= position < len(found):
            return [found[position]]
        if position is None and len(found) == 1:
            return found
        return [replace(reference, rivals=tuple(one.value for one in found) * (len(found) > 1))]

    def _named(self, tool: Tool, reference: Given) -> Given | None:
        """The one field of the last result that the words name, as "the owner" does."""
        said = set(Words(reference.words).folded).difference(name_words(reference.argument))
        for turn, items, _ in self._records[:1]:
            values = [v for item in items for key, v in item.items() if said.intersection(name_words(key))]
            if len(items) == len(values) == 1 and not isinstance(values[0], bool):
                given = self._interpreter.convert(tool, reference.argument, values[0], self._example)
                return given and replace(given, turn=turn)
        return None

    def _position(self, words: str) -> int | None:
        said = Utterance(words, "", asked_at(self._example))
        numbers = [(own[0].rule != "ordinal", int(own[0].value)) for own in said.mentions("number").values()]
        # "That one" counts nothing.
        counted = [number for plain, number in sorted(numbers) if number > plain or words[-1:].isdigit()]
        return counted[0] - 1 if counted and counted[0] else -1 if "last" in said.words.folded else None

    def _narrowed(self, pool: list[tuple[Item, Given]], words: str = "") -> list[Given]:
        """Those that the reference describes, or else those that the assistant spoke of, or else all."""
        fields = [{canonical(value): str(value) for value in item.values()} for item, _ in pool]
        own = [
            [v for key, v in one.items() if sum(key in other for other in fields[:50]) <= 1] for one in fields
        ]
        said = set(Words(words).folded)
        hits = [
            len(said.intersection(w for v in one.values() for w in Words(v[:200]).folded)) for one in fields
        ]
        if said and min(hits) < max(hits):
            return _distinct([one for (_, one), hit in zip(pool, hits, strict=True) if hit == max(hits)])
        places = [
            [at for value in values if len(value) > 2 and (at := self._place(value)) >= 0] for values in own
        ]
        named = sorted((min(at), number) for number, at in enumerate(places) if at)
        return _distinct([pool[number][1] for _, number in named] or [one for _, one in pool])


def _distinct(values: Sequence[Given]) -> list[Given]:
    return list({canonical(one.value): one for one in values}.values())
