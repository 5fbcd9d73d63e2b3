"""Snips NLU's data sets, in JSON and in YAML. An intent is a tool and a slot an argument."""

import re
from typing import Any

from toolkeep.data.reading.forms import ANY, Document, Row, attempt
from toolkeep.data.reading.marks import Mark, marked_row, pieces
from toolkeep.errors import InputError
from toolkeep.tools.definitions import SCHEMA_KEYS

KEYS = ("intents", "utterances", "type", ANY)
_MARK = re.compile(r"\[([^\[\]:]*)(?::[^\[\]]*)?\](?:\(([^()]*)\))?")


def _chunk(chunk: Any) -> str | Mark:
    match chunk:
        case {"text": str(words), "slot_name": str(slot)} | {"text": str(words), "entity": str(slot)}:
            return Mark(words, slot)
        case {"text": str(words)}:
            return words
    raise InputError('each piece under "data" needs its "text"')


def _mark(found: re.Match[str]) -> Mark:
    if found[2] is None:
        raise InputError(f"{found[0][:80]} has no words; write them after it, as in [city](Paris)")
    return Mark(found[2], found[1])


def _row(intent: Any, utterance: Any) -> Row:
    match utterance:
        case {"data": list(chunks)}:
            return marked_row(intent, map(_chunk, chunks))
        case str(text):
            parts = pieces(text, _MARK, _mark)
            if any(isinstance(part, str) and ("[" in part or "]" in part) for part in parts):
                raise InputError(f'"{text[:80]}" has a broken mark; write it as [slot](words)')
            return marked_row(intent, parts)
    raise InputError('an utterance is text in quotes, or an object with its pieces under "data"')


def _rows(intent: Any, body: Any) -> Document:
    if not isinstance(body, dict) or not isinstance(utterances := body.get("utterances"), list):
        return [(str(intent), InputError('an intent needs a list of "utterances"'))]
    return [(f"{intent}, utterance {n}", attempt(_row, intent, one)) for n, one in enumerate(utterances, 1)]


def _are_utterances(value: Any) -> bool:
    match value:
        case [] | [{"data": [{"text": str()}, *_]}, *_]:
            return True
    return False


def translate(row: Row) -> Document | None:
    match row:
        case {"intents": dict(intents)} if any(
            isinstance(body, dict) and "utterances" in body for body in intents.values()
        ):
            return [placed for intent, body in intents.items() for placed in _rows(intent, body)]
        case {"name": intent, "utterances": _} if not any(key in row for key in SCHEMA_KEYS):
            return _rows(intent, row)
        case {"type": "entity", "name": _}:  # It lists values, and holds no example.
            return []
    if any(row.values()) and all(map(_are_utterances, row.values())):  # Snips's benchmark, by intent.
        return [placed for intent, listed in row.items() for placed in _rows(intent, {"utterances": listed})]
    return None
