"""What the reader is shown, and what its outputs mean. Pretraining and answering both come through here.

A tool is shown as segments: one for its name and description, and one for each argument. A segment attends only to
itself, so it is read once for all requests. A request attends to itself and to every segment.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from toolkeep.engines.tagger.files import Array
from toolkeep.values.words import Words

ACTS = OTHER, ASKS, NEAR_MISS, CONTINUES, AFFIRMS, DECLINES = range(6)
"""What a request is to a tool. One that continues answers a question, or changes or repeats a call."""
ROLES = PLAIN, LOOSE, REFERENCE, EXCLUDED = range(4)
"""What a word does, besides giving a value."""
KINDS = ("string", "integer", "number", "boolean", "enum", "date", "time")
MOST_CHOICES = 24
"""A longer list is not shown. Its argument is marked like text, which is then matched to the list."""
WINDOW, MOST_BEFORE = 256, 80
"""Tokens that are read at once, and how many of them may be the end of what was said before."""

_TOOL_TOKENS, _ARGUMENT_TOKENS, _CHOICE_TOKENS = 56, 32, 6
_SEGMENT_POSITION = WINDOW + 4
"""A head that attends to the word before its own must not find a segment's word at that position."""
_WORD_SHAPES = 9
_REQUEST, _BEFORE, _TOOL, _ARGUMENT, _CHOICE, _REQUIRED, _MANY, _KIND = range(_WORD_SHAPES, _WORD_SHAPES + 8)
SHAPES = _KIND + len(KINDS)


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str = "string"
    description: str = ""
    required: bool = False
    choices: tuple[str, ...] = ()
    """For a boolean, `true` and `false`."""
    many: bool = False


@dataclass(frozen=True)
class Definition:
    name: str
    description: str = ""
    arguments: tuple[Argument, ...] = ()


class Shown(NamedTuple):
    """Tokens, and the rows that are made of them: a text's words, or a segment's subject and choices."""

    ids: Array
    positions: Array
    shapes: Array
    pool: Array
    """For each row, each token's share in it."""
    row_shapes: Array


def spoken(name: str) -> str:
    """An identifier as words."""
    return " ".join(re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_.\-/]", " ", name).split())


def segments(tokenizer: Tokenizer, tool: Definition) -> list[Shown]:
    """The tool's own segment, then each argument's. An argument's choices are further rows of its segment."""
    first, last = tokenizer.encode("").ids

    def tokens(text: str, most: int) -> list[int]:
        return list(tokenizer.encode(text[: 16 * most], add_special_tokens=False).ids[:most])

    def segment(name: str, description: str, most: int, flags: list[int], choices: Sequence[str]) -> Shown:
        ids = [first, *tokens(spoken(name) + f": {description}" * bool(description), most), last]
        rows = [range(len(ids))]
        for choice in choices:
            own = tokens(spoken(choice) or choice, _CHOICE_TOKENS) or [last]
            rows.append(range(len(ids), len(ids) + len(own)))
            ids += [*own, *tokens(",", 1)]
        ids[-1] = last
        shapes, pool = np.zeros((len(ids), SHAPES), np.float32), np.zeros((len(rows), len(ids)), np.float32)
        shapes[:, flags] = 1
        shapes[len(rows[0]) :, _CHOICE] = 1
        for at, row in enumerate(rows):
            pool[at, row] = 1 / len(row)
        positions = np.array([0, *range(_SEGMENT_POSITION, _SEGMENT_POSITION + len(ids) - 1)])
        return Shown(np.array(ids), positions, shapes, pool, shapes[[row[0] for row in rows]])

    found = [segment(tool.name, tool.description, _TOOL_TOKENS, [_TOOL], ())]
    for one in tool.arguments:
        flags = [_ARGUMENT, _KIND + KINDS.index(one.kind), *[_REQUIRED] * one.required, *[_MANY] * one.many]
        choices = ("yes on", "no off") if one.kind == "boolean" else one.choices
        found.append(segment(one.name, one.description, _ARGUMENT_TOKENS, flags, choices))
    return found


def _shapes(words: Words, part: int) -> Array:
    """The tokenizer ignores letter case, and knows nothing of spaces."""
    rows, offsets = np.zeros((len(words), SHAPES), np.float32), words.offsets
    cased = not words.text[1:].islower()
    for at, (start, end) in enumerate(offsets):
        word = words.text[start:end]
        rows[at, :_WORD_SHAPES] = (
            word[0].isupper() and at > 0,
            word.isupper() and len(word) > 1,
            cased and word.islower(),
            word.isdigit(),
            word.isdigit() and len(word) > 3,
            not word.isalnum(),
            at > 0 and offsets[at - 1][1] == start,
            at + 1 < len(offsets) and offsets[at + 1][0] == end,
            at == 0,
        )
    rows[:, part] = 1
    return rows


def text(tokenizer: Tokenizer, request: Words, before: Words | None = None) -> Shown:
    """Its rows are the whole text, then each word said before, then each word of the request."""
    ids, shapes, row_shapes = [tokenizer.encode("").ids[0]], [np.zeros((1, SHAPES), np.float32)], []
    overlaps = []
    for words, part in [(before, _BEFORE)] * bool(before) + [(request, _REQUEST)]:
        assert words is not None
        encoding = tokenizer.encode(words.text)
        own, theirs = np.array(words.offsets).reshape(-1, 2), np.array(encoding.offsets[1:])
        overlap = ((theirs[:, 0] < own[:, 1:]) & (theirs[:, 1] > own[:, :1])).astype(np.float32)
        overlaps.append((len(ids), overlap / np.maximum(overlap.sum(1, keepdims=True), 1)))
        ids += encoding.ids[1:]
        row_shapes.append(_shapes(words, part))
        shapes.append(np.minimum(overlap.T @ row_shapes[-1], 1))
    rows = np.concatenate([shapes[0], *row_shapes])
    pool, at = np.zeros((len(rows), len(ids)), np.float32), 1
    pool[0, 0] = 1
    for start, overlap in overlaps:
        pool[at : at + len(overlap), start : start + overlap.shape[1]] = overlap
        at += len(overlap)
    return Shown(np.array(ids), np.arange(len(ids)), np.concatenate(shapes), pool, rows)


def in_request(row_shapes: Array) -> Array:
    return row_shapes[:, _REQUEST]
