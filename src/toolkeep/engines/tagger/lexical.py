"""What a head reads besides the encoder's features: words' shapes, earlier values, and readable phrases."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from toolkeep.engines.slots import Names, Slot, Utterance, outermost
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.labels import Mark
from toolkeep.engines.tagger.reader.inputs import MOST_CHOICES
from toolkeep.values.words import Span, Words

SEEN, PHRASE, PART_OF_PHRASE, NAME, NEAR_NAME, PART_OF_NAME = range(6)
HINT_WEIGHTS = np.array([1.0, 3.0, -1.0, 5.0, 2.0, -3.0], np.float32)
"""What each hint adds to a span's score before training. So a list of names works that no example had."""
SHAPES = 13
EDGE_WEIGHTS = (-2.5, -2.5, -2.0)
"""What the last three shapes cost before training: a span that begins inside a compound such as an address, one
that ends inside it, and one that holds the end of a sentence."""
_COMPOUND = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]++(?:[-_./:@+=?&#]++[A-Za-z0-9]++)+")
_SENTENCE_END = re.compile(r"(?<=[a-z]{3})[.!?](?= [A-Z])")
_LONGEST_SEEN = 24
_KNOWN = 0.3


class Lexical(NamedTuple):
    marks: Array
    """A row for each word: its shape, then its shares of earlier uses, then the phrases that it is part of."""
    hints: Array
    """A row for each hint about a span: its first word, its length less one, its slot, and the kind of hint."""
    strengths: Array


def _digest(text: str, start: int = 0) -> int:
    return zlib.crc32(text.encode() + b" ", start)


class Lexicon:
    """How often each word and each whole value had each slot, by digest. A word's last count is of no slot."""

    def __init__(self, slots: int, keys: Array | None = None, counts: Array | None = None) -> None:
        self.slots, self._none = slots, np.zeros(slots + 1, np.float32)
        self._counts: dict[int, Array] = {}
        if keys is not None and counts is not None:
            self._counts = dict(zip(keys.tolist(), counts.astype(np.float32), strict=True))

    def arrays(self) -> dict[str, Array]:
        keys = sorted(self._counts)
        counts = np.array([self._counts[key] for key in keys]).reshape(len(keys), self.slots + 1)
        return {"lexicon_keys": np.array(keys, np.uint32), "lexicon_counts": counts.astype(np.float16)}

    def count(self, words: Words, marks: Sequence[Mark], change: int = 1) -> None:
        slots = [self.slots] * len(words)
        found = []
        for start, end, slot in marks:
            slots[start:end] = [slot] * (end - start)
            found.append((_digest(" ".join(words.folded[start:end]), 1), slot))
        for key, slot in [*found, *zip(map(_digest, words.folded), slots, strict=True)]:
            self._counts.setdefault(key, self._none.copy())[slot] += change

    def word(self, word: str) -> Array:
        return self._counts.get(_digest(word), self._none)

    def values(self, words: Words) -> Iterator[tuple[Span, Array]]:
        in_a_value = [bool(self.word(word)[:-1].any()) for word in words.folded]
        for start in range(len(words)):
            key = 1
            for end in range(start, min(len(words), start + _LONGEST_SEEN)):
                if not in_a_value[end]:
                    break
                if (counts := self._counts.get(key := _digest(words.folded[end], key))) is not None:
                    yield (start, end + 1), counts[:-1]


def _shapes(words: Words) -> Array:
    """The encoder may ignore letter case, and knows nothing of spaces."""
    rows, offsets, cased = [], words.offsets, not words.text[1:].islower()
    for at, (start, end) in enumerate(offsets):
        word, first, last = words.text[start:end], at == 0, at == len(offsets) - 1
        capital = word[0].isupper()
        joined = (not first and offsets[at - 1][1] == start, not last and offsets[at + 1][0] == end)
        letters = (capital and not first, capital and first, word.isupper() and len(word) > 1)
        rows.append(
            (*letters, cased and word.islower(), word.isdigit(), not word.isalnum(), *joined, first, last)
        )
    inside = {at for found in _COMPOUND.finditer(words.text) for at in range(found.start() + 1, found.end())}
    stops = {found.start() for found in _SENTENCE_END.finditer(words.text)}
    edges = [(start in inside, end in inside, start in stops) for start, end in offsets]
    return np.array([row + edge for row, edge in zip(rows, edges, strict=True)], np.float32).reshape(
        -1, SHAPES
    )


def lexical(
    utterance: Utterance, slots: Sequence[Slot], names: Sequence[Names], lexicon: Lexicon, read_from: int
) -> Lexical:
    """The lexicon's slots come first. The reader scores those from the number `read_from` on."""
    words = utterance.words
    uses = np.array([lexicon.word(word) for word in words.folded]).reshape(len(words), lexicon.slots + 1)
    inside = np.zeros((len(words), len(slots)), np.float32)
    hints: dict[tuple[int, int, int, int], float] = defaultdict(float)
    for (start, end), counts in lexicon.values(words):
        for number in counts.nonzero()[0].tolist():
            hints[start, end - start - 1, number, SEEN] = counts[number] / (counts.sum() + 0.5)
    for number, (slot, own) in enumerate(zip(slots, names, strict=True)):
        for (start, end), kind in _phrases(utterance, slot, own):
            # The reader has seen the numbers, the dates and the enums, but not a system message's lists.
            shown = kind in (NAME, NEAR_NAME) and 0 < len(slot.enum) <= MOST_CHOICES
            known = number >= read_from and (kind == PHRASE or shown)
            hints[start, end - start - 1, number, kind] = _KNOWN if known else 1.0 if own.sure else 0.5
            inside[start:end, number] += own.sure and kind in (PHRASE, NAME, NEAR_NAME)
    shares = uses / (uses.sum(1, keepdims=True) + 0.5)
    marks = np.concatenate([_shapes(words), shares, inside[:, : lexicon.slots].clip(max=1)], 1)
    return Lexical(
        marks, np.array(list(hints), np.int64).reshape(-1, 4), np.array([*hints.values()], np.float32)
    )


def _phrases(utterance: Utterance, slot: Slot, names: Names) -> Iterator[tuple[Span, int]]:
    readable = {span for kind, _ in slot.readers for span in utterance.mentions(kind)}
    whole = set(outermost(list(readable)))
    for span in sorted(readable):
        yield span, PHRASE if span in whole else PART_OF_PHRASE
    for span, one in utterance.named(names.own).items():
        yield span, NAME if one.exact else NEAR_NAME
    # The longest name wins, also one of another list: "Kitchen Light" is not the area "Kitchen".
    for (start, end), one in utterance.named((*names.own, *utterance.all_names)).items():
        for first in range(start, end) if one.exact else ():
            for last in range(first + 1, end + 1):
                if (first, last) != (start, end):
                    yield (first, last), PART_OF_NAME
