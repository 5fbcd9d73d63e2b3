"""Rasa's training data, in which an intent is a tool and an entity an argument."""

import logging
import re
from typing import Any

from toolkeep.data.reading.faults import printable
from toolkeep.data.reading.forms import Document, Row, attempt
from toolkeep.data.reading.labels import LABEL_KEYS
from toolkeep.data.reading.marks import Mark, marked_row, pieces
from toolkeep.errors import InputError
from toolkeep.tools.json_text import loads

log = logging.getLogger(__name__)

KEYS = ("nlu", "rasa_nlu_data", "entities")
_NO_CALL = ("out_of_scope", "nlu_fallback")
_MARK = re.compile(r"\[([^\[\]]*)\](?:\(([^():]*)(?::([^()]*))?\)|(\{[^{}]*\}|\[\s*\{[^\[\]]*\]))")
_BROKEN = re.compile(r"\]\s*[({]|\[[^\[\]]*$|^[^\[]*\]")


def _entity(words: str, entity: Any) -> Mark:
    if isinstance(entity, list) and len(entity) == 1:
        (entity,) = entity
    if not isinstance(entity, dict) or not isinstance(name := entity.get("entity"), str):
        raise InputError(f'"{words[:40]}" must be marked as one entity, by its name')
    return Mark(words, f"{name}_{entity['role']}" if entity.get("role") else name, entity.get("value"))


def _mark(found: re.Match[str]) -> Mark:
    return _entity(found[1], loads(found[4])) if found[4] else Mark(found[1], found[2], found[3])


def _row(intent: Any, parts: list[str | Mark]) -> Row:
    row = marked_row(intent, parts)
    return {"request": row["request"], "calls": []} if intent in _NO_CALL else row


def _inline(intent: Any, text: Any) -> Row:
    if not isinstance(text, str):
        raise InputError('an example is a line that starts with "- ", under "examples: |"')
    parts = pieces(text, _MARK, _mark)
    if any(isinstance(part, str) and _BROKEN.search(part) for part in parts):
        raise InputError(f'"{text[:80]}" has a broken mark; write it as [words](entity)')
    return _row(intent, parts)


def _by_offsets(example: Any) -> Row:
    if not isinstance(example, dict) or not isinstance(text := example.get("text"), str):
        raise InputError('an example is an object with its "text" and its "intent"')
    entities = example.get("entities") or []
    if not isinstance(entities, list) or not all(
        isinstance(one, dict) and type(one.get("start")) is type(one.get("end")) is int for one in entities
    ):
        raise InputError('each of the "entities" needs its "start" and its "end" as numbers')
    parts: list[str | Mark] = []
    at = 0
    for entity in sorted(entities, key=lambda one: one["start"]):
        if not at <= entity["start"] < entity["end"] <= len(text):
            raise InputError(
                f'the entities of "{text[:80]}" overlap or lie outside it; correct their offsets'
            )
        parts += text[at : entity["start"]], _entity(text[entity["start"] : entity["end"]], entity)
        at = entity["end"]
    return _row(example.get("intent"), [*parts, text[at:]])


def _texts(examples: Any) -> list[Any]:
    if isinstance(examples, str):
        lines = filter(None, map(str.strip, examples.split("\n")))
        return [line[1:] if line.startswith("-") else None for line in lines if not line.startswith("#")]
    if isinstance(examples, list):
        return [example.get("text") if isinstance(example, dict) else example for example in examples]
    return [None]


def _nlu(entries: list[Any]) -> Document:
    rows: Document = []
    aids = []
    for at, entry in enumerate(entries, 1):
        match entry:
            case {"intent": intent}:
                texts = enumerate(_texts(entry.get("examples")), 1)
                rows += [(f"{intent}, example {n}", attempt(_inline, intent, text)) for n, text in texts]
            case {"synonym": name} | {"regex": name} | {"lookup": name}:
                aids.append(str(name))
            case _:
                rows.append((f"entry {at}", InputError('an entry under "nlu" starts with "- intent: NAME"')))
    if aids:
        listed = printable(", ".join(aids)[:200])
        log.warning(
            "Rasa's synonyms, regexes and lookup tables are not read, so these are left out: %s", listed
        )
    return rows


def translate(row: Row) -> Row | Document | None:
    match row:
        case {"nlu": list(entries)}:
            return _nlu(entries)
        case {"rasa_nlu_data": {"common_examples": list(examples)}}:
            return [(f"example {n}", attempt(_by_offsets, one)) for n, one in enumerate(examples, 1)]
        case {"text": str(), "intent": str(), "entities": [] | [{"start": _}, *_]}:
            return {key: row[key] for key in LABEL_KEYS.intersection(row)} | _by_offsets(row)
    return None
