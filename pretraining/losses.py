"""A step's groups through the model, and how far its outputs are from their labels."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from lessons import Sample
from model import Block, Reader, Scores, Trunk
from notation import Text
from sampling import Group
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from toolkeep.engines.tagger.reader import inputs
from toolkeep.engines.tagger.reader.inputs import Definition, Shown
from toolkeep.values.words import Words

_NEVER = -1e4
_BLOCK_TOKENS = 48
"""Attention costs the square of a block's length, masked or not."""
_RARE = 3
"""Few words refer or exclude, and a wrong call follows from each that is missed."""
_ROLES = {"value": inputs.PLAIN, "reference": inputs.REFERENCE, "excluded": inputs.EXCLUDED}
WEIGHTS = {"acts": 1.5, "tags": 0.6, "choices": 0.7, "roles": 0.25, "opens": 0.7}


class Packed(NamedTuple):
    tool: Definition
    samples: list[Sample]
    segments: list[Shown]
    texts: list[Shown]

    @property
    def tokens(self) -> int:
        return sum(len(part.ids) for part in self.segments + self.texts)


def pack(tokenizer: Tokenizer, group: Group) -> Packed:
    tool, samples = group
    texts = [
        inputs.text(tokenizer, Words(s.request.words), s.before and Words(s.before.words)) for s in samples
    ]
    kept = [at for at, text in enumerate(texts) if len(text.ids) <= inputs.WINDOW]
    return Packed(
        tool, [samples[at] for at in kept], inputs.segments(tokenizer, tool), [texts[at] for at in kept]
    )


def _stacked(parts: Sequence[Shown], name: str) -> Tensor:
    return torch.from_numpy(np.concatenate([getattr(part, name) for part in parts]))


def forward(
    trunk: Trunk, reader: Reader, groups: Sequence[Packed]
) -> Iterator[tuple[Packed, Scores, Tensor]]:
    """For each group, the scores of its texts' rows end to end, and each text's acts."""
    parts, apart, together, lengths = [], list[Block](), list[Block](), []
    half = torch.cpu._is_avx512_bf16_supported()
    for group in groups:
        # In bfloat16 a product is compiled anew for each shape that it meets, so lengths are rounded up.
        spare = np.zeros(-group.tokens % 16 * half, np.int64)
        filler = Shown(spare, spare, np.zeros((len(spare), inputs.SHAPES), np.float32), spare, spare)
        chunks, tool = [group.segments, []], len(apart)
        for text in (*group.texts, filler):
            chunks += [[]] * (
                sum(len(part.ids) for part in chunks[-1]) > _BLOCK_TOKENS and text is not filler
            )
            chunks[-1].append(text)
        for chunk in chunks:
            owners = torch.repeat_interleave(torch.tensor([len(part.ids) for part in chunk]))
            mask = (owners[:, None] != owners) * _NEVER
            apart.append(Block(mask))
            wide = functional.pad(mask, (len(apart[tool].mask), 0))
            together.append(Block(mask) if chunk is group.segments else Block(wide, tool))
            parts += chunk
        lengths.append(group.tokens + len(spare))
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        with torch.no_grad():
            states = trunk.embed(_stacked(parts, "ids"), _stacked(parts, "positions"))
            for layer in trunk.layers:
                states = layer(states, apart)
        states = states + reader.shapes(_stacked(parts, "shapes"))
        for layer in reader.layers:
            states = layer(states, together)
    for group, own in zip(groups, states.float().split(lengths), strict=True):
        shown = group.segments + group.texts
        pool = torch.block_diag(*(torch.from_numpy(part.pool) for part in shown))
        rows, sizes = (
            reader.rows(own[: group.tokens], pool, _stacked(shown, "row_shapes")),
            [len(t.pool) for t in group.texts],
        )
        markers, rows = rows[: -sum(sizes)], rows[-sum(sizes) :]
        scores = reader.score(rows, markers)
        summaries = [
            reader.summary(words, hidden, torch.from_numpy(inputs.in_request(text.row_shapes)), markers[0])
            for words, hidden, text in zip(
                rows.split(sizes), scores.hidden.split(sizes), group.texts, strict=True
            )
        ]
        yield group, scores, reader.acts(torch.stack(summaries))


def _among(logits: Tensor, allowed: Tensor, possible: Tensor | None = None) -> Tensor:
    """For each row, the surprise that the label is one of those allowed."""
    whole = logits if possible is None else logits.masked_fill(~possible, _NEVER)
    return whole.logsumexp(-1) - logits.masked_fill(~allowed, _NEVER).logsumexp(-1)


class Labels:
    """What each row of a group may be. Everything is allowed where nothing is known."""

    def __init__(self, group: Packed) -> None:
        self._arguments = {one.name: (at, one) for at, one in enumerate(group.tool.arguments)}
        self.markers = list(accumulate(len(segment.pool) for segment in group.segments))
        """Where each argument's marker is. Its choices' follow it."""
        rows = sum(len(text.pool) for text in group.texts)
        self.tags = np.ones((rows, 1 + 2 * len(self._arguments)), bool)
        self.roles, self.opens = np.ones((rows, len(inputs.ROLES)), bool), np.ones((rows, 2), bool)
        self.choices: list[tuple[np.ndarray, np.ndarray, bool]] = []
        """For each choice: the rows and markers that are right, those that compete, and if none is right."""
        at = 0
        for sample in group.samples:
            at += 1
            if sample.before:
                at = self._text(at, sample.before, sample.before_unknown, None)
            at = self._text(at, sample.request, sample.unknown if sample.marks_known else None, sample)
        self.acts = np.array([[act in sample.acts for act in inputs.ACTS] for sample in group.samples])

    def _text(self, first: int, text: Text, unknown: frozenset[str] | None, sample: Sample | None) -> int:
        offsets = np.array(Words(text.words).offsets).reshape(-1, 2)
        own, count = slice(first, first + len(offsets)), len(self._arguments)

        def rows(start: int, end: int) -> np.ndarray:
            return first + ((offsets[:, 0] < end) & (offsets[:, 1] > start)).nonzero()[0]

        loose = [row for span in text.loose for row in rows(*span)]
        if sample and sample.opens is not None:
            self.opens[own, 1] = False
            self.opens[loose, 1] = True  # They may be a second request, which no tool serves.
            for start in sample.opens:
                self.opens[rows(start, start + 1)] = False, True
        if unknown is None:
            return own.stop
        self.tags[own, 1:] = False
        self.tags[loose] = True
        for name in unknown & self._arguments.keys():
            number = self._arguments[name][0]
            self.tags[own, [1 + number, 1 + count + number]] = True
        if sample:
            self.roles[own] = np.arange(len(inputs.ROLES)) == inputs.PLAIN
            self.roles[own, inputs.REFERENCE] = bool(sample.before and unknown)
            self.roles[loose] = np.arange(len(inputs.ROLES)) == inputs.LOOSE
        for mark in text.marks:
            if len(marked := rows(mark.start, mark.end)):
                number = self._arguments[mark.argument][0]
                self.tags[marked] = False
                self.tags[marked[0], 1 + number] = self.tags[marked[1:], 1 + count + number] = True
                self.roles[marked] = np.arange(len(inputs.ROLES)) == _ROLES[mark.role]
        for name, (number, argument) in self._arguments.items():
            marks = [mark for mark in text.marks if mark.argument == name]
            if not argument.choices or (name in unknown and not marks) or any(not m.choice for m in marks):
                continue
            competing = np.zeros((len(self.tags), self.markers[-1]), bool)
            competing[own, self.markers[number] + 1 : self.markers[number + 1]] = True
            for mark in marks:
                right, rivals = np.zeros_like(competing), competing.copy()
                column = self.markers[number] + 1 + argument.choices.index(mark.choice)
                right[rows(mark.start, mark.end) if mark.end else own, column] = True
                for other in (other for other in marks if other != mark):
                    rivals[
                        rows(other.start, other.end) if other.end else own,
                        self.markers[number] + 1 + argument.choices.index(other.choice),
                    ] = False
                self.choices.append((right, rivals | right, False))
            self.choices += [(np.zeros_like(competing), competing, True)] * (not marks and not text.loose)
        return own.stop


def losses(group: Packed, scores: Scores, acts: Tensor) -> dict[str, Tensor]:
    labels = Labels(group)
    arguments = labels.markers[:-1]
    tags = functional.pad(torch.cat([scores.begins[:, arguments], scores.goes_on[:, arguments]], 1), (1, 0))
    rare = ~labels.roles[:, [inputs.PLAIN, inputs.LOOSE]].any(1)
    found = {
        "acts": _among(acts, torch.from_numpy(labels.acts)),
        "tags": _among(tags, torch.from_numpy(labels.tags)),
        "roles": _among(scores.roles, torch.from_numpy(labels.roles)) * torch.from_numpy(1 + _RARE * rare),
        "opens": _among(functional.pad(scores.opens[:, None], (1, 0)), torch.from_numpy(labels.opens)),
    }
    if labels.choices:
        right = np.array([np.append(right.ravel(), none) for right, _, none in labels.choices])
        rivals = np.array([np.append(rivals.ravel(), True) for _, rivals, _ in labels.choices])
        logits = functional.pad(scores.chooses.flatten(), (0, 1)).expand(len(right), -1)
        found["choices"] = _among(logits, torch.from_numpy(right), torch.from_numpy(rivals))
    return {name: loss.sum() for name, loss in found.items()}
