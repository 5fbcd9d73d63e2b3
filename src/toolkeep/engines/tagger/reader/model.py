"""The pretrained reader at work: one text beside one tool."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from toolkeep.config import Config
from toolkeep.engines.tagger.features import Encoder, Vocabulary, session
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.reader import inputs
from toolkeep.engines.tagger.reader.inputs import ASKS, MOST_BEFORE, OTHER, WINDOW, Definition, Shown
from toolkeep.scoring.calibration import Calibration
from toolkeep.values.words import Span, Words

_TOOL_BYTES = 16 * 2**20
"""For the tools' keys and values. An ordinary tool has one megabyte of them."""
_STEP, _MARGIN = 120, 24
"""A long request's windows, in tokens: what each is read for, and the context on either side of that."""
_NEVER = -1e4
_BY_WORD = ("words", "tags", "roles", "opens")


class Card(Config):
    """What was fitted and measured on the catalogs that pretraining held out."""

    fit: tuple[float, ...] = (1, 0, 0, 0, 0, 0)
    """The weights of the cues that a request fits a tool."""
    remoteness: float = 0.0
    """The weight of a cue that only tools without examples have."""
    calibration: Calibration = Calibration()
    """For the arguments of a tool without examples."""
    held_out: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    """Its shares of right answers there."""


class Reading(NamedTuple):
    """All but `acts` and `before` have a row for each word of the request."""

    acts: Array
    """Logits."""
    words: Array
    tags: Array
    """By word, marker, and the logits that a value begins, that it goes on, and that the word chooses."""
    roles: Array
    """Chances."""
    opens: Array
    before: Array
    """The tags of the last words that were said before."""


class _Tool(NamedTuple):
    markers: Array
    past: Array


class Reader:
    def __init__(self, files: Mapping[str, Path]) -> None:
        self.card = Card.model_validate_json(files["card.json"].read_bytes())
        self.vocabulary = Vocabulary(files["tokenizer.json"])
        self._lower, self._layers = session(files["trunk.onnx"]), session(files["reader.onnx"])
        self._upper = session(files["upper.onnx"])
        self.encoder = Encoder(self._encode, self.vocabulary)
        """The sentence encoder whose lower layers it shares."""
        self._past = [one for one in self._layers.get_inputs() if one.name.startswith("past")]
        tools = LRUCache[object, _Tool](_TOOL_BYTES, getsizeof=lambda tool: tool.past.nbytes)
        self._tool = cached(tools, lock=threading.Lock())(self._new_tool)
        # The sentence encoder and the readings for each tool all start from the same states.
        self._trunk = lru_cache(8)(lambda ids: self._run_trunk(np.array(ids), np.arange(len(ids))))

    def _encode(self, ids: list[int]) -> tuple[Array, Array]:
        trunk, lower = self._trunk(tuple(ids))
        states, peaks = self._upper.run(None, {"trunk": trunk, "lower": lower})
        return states, peaks

    def _run_trunk(self, ids: Array, positions: Array, mask: Array | None = None) -> list[Array]:
        mask = np.zeros((1, 1), np.float32) if mask is None else mask
        given = {"ids": ids.astype(np.int64), "positions": positions.astype(np.int64), "mask": mask}
        return list(self._lower.run(None, given))

    def _run(self, outputs: list[str], trunk: Array, shown: Shown, mask: Array, tool: _Tool) -> list[Array]:
        given = {"trunk": trunk, "shapes": shown.shapes, "mask": mask, "markers": tool.markers}
        given |= {"pool": shown.pool, "row_shapes": shown.row_shapes}
        given |= {one.name: own for one, own in zip(self._past, tool.past, strict=True)}
        return list(self._layers.run(outputs, given))

    def _new_tool(self, definition: Definition) -> _Tool:
        rows, presents = [], []
        for segments in _batches(inputs.segments(self.vocabulary.tokenizer, definition)):
            shown, owners = _joined(segments)
            mask = np.where(owners[:, None] == owners, 0, _NEVER).astype(np.float32)
            trunk, _ = self._run_trunk(shown.ids, shown.positions, mask)
            _, heads, _, width = self._past[0].shape
            nothing = _Tool(trunk[:1], np.zeros((len(self._past), 2, heads, 0, width), np.float16))
            own, present = self._run(["rows", "present"], trunk, shown, mask, nothing)
            rows.append(own)
            presents.append(present.astype(np.float16))
        return _Tool(np.concatenate(rows), np.concatenate(presents, 3))

    def read(self, definition: Definition, request: Words, before: Words | None = None) -> Reading:
        tool, sizes = self._tool(definition), self._sizes(request)
        whole = sizes.sum() <= WINDOW - MOST_BEFORE - 3
        if before:
            room = WINDOW - 3 - sizes.sum() if whole else MOST_BEFORE
            kept = int((self._sizes(before)[::-1].cumsum() <= min(room, 2 * MOST_BEFORE)).sum())
            before = Words(before.cut((len(before) - kept, len(before)))) if kept else None
        if whole:
            return self._read(tool, request, before)
        parts: list[Reading] = []
        for (first, last), (start, end) in _windows(sizes):
            part = self._read(tool, Words(request.cut((first, last))), None if parts else before)
            own = {name: getattr(part, name)[start - first : end - first] for name in _BY_WORD}
            parts.append(part._replace(**own))
        # Windows on other subjects say nothing. Of the rest, the one that fits least has the last word.
        about = [part.acts for part in parts if part.acts.argmax() != OTHER] or [parts[0].acts]
        acts = min(about, key=lambda logits: logits[ASKS] - np.logaddexp.reduce(logits))
        rows = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _BY_WORD}
        return parts[0]._replace(acts=acts, **rows)

    def _sizes(self, words: Words) -> Array:
        """How many tokens begin in each word."""
        tokens = self.vocabulary.tokenizer.encode(words.text, add_special_tokens=False).offsets
        owners = np.searchsorted(
            [end for _, end in words.offsets[:-1]], [start for start, _ in tokens], "right"
        )
        return np.bincount(owners, minlength=len(words))

    def _read(self, tool: _Tool, request: Words, before: Words | None) -> Reading:
        shown = inputs.text(self.vocabulary.tokenizer, request, before)
        trunk, _ = self._trunk(tuple(shown.ids.tolist()))
        outputs = ["acts", "rows", "tags", "roles", "opens"]
        acts, rows, tags, roles, opens = self._run(outputs, trunk, shown, np.zeros((1, 1), np.float32), tool)
        own, tags = slice(len(rows) - len(request), None), tags.transpose(1, 2, 0)
        roles = np.exp(roles[own] - np.logaddexp.reduce(roles[own], 1, keepdims=True))
        return Reading(acts, rows[own].astype(np.float16), tags[own], roles, opens[own], tags[1 : own.start])


def _batches(segments: Sequence[Shown]) -> Iterator[list[Shown]]:
    """Attention costs the square of what is read at once, masked or not."""
    batch: list[Shown] = []
    for segment in segments:
        if batch and sum(len(one.ids) for one in (*batch, segment)) > WINDOW // 2:
            yield batch
            batch = []
        batch.append(segment)
    yield batch


def _joined(segments: Sequence[Shown]) -> tuple[Shown, Array]:
    """The segments end to end, and each token's segment."""
    ids, positions, shapes, pools, row_shapes = zip(*segments, strict=True)
    owners = np.repeat(np.arange(len(ids)), list(map(len, ids)))
    pool = np.zeros((sum(map(len, pools)), len(owners)), np.float32)
    pool[np.repeat(np.arange(len(ids)), list(map(len, pools)))[:, None] == owners] = np.concatenate(
        pools, None
    )
    joined = [np.concatenate(own) for own in (ids, positions, shapes, row_shapes)]
    return Shown(joined[0], joined[1], joined[2], pool, joined[3]), owners


def _windows(sizes: Array) -> Iterator[tuple[Span, Span]]:
    """The words that are read together, and those of them that they are read for."""
    starts, at = np.concatenate([[0], sizes.cumsum()]), 0
    while at < len(sizes):
        end = max(at + 1, int(np.searchsorted(starts, starts[at] + _STEP, "right")) - 1)
        first = min(at, int(np.searchsorted(starts, starts[at] - _MARGIN)))
        yield (first, int(np.searchsorted(starts, starts[end] + _MARGIN, "right")) - 1), (at, end)
        at = end
