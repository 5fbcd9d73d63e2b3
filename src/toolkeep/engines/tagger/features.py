"""The frozen encoder. Training and answering both get their features here, so these cannot differ."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from toolkeep.cores import cores
from toolkeep.engines.slots import Utterance
from toolkeep.engines.tagger.files import (
    Array,
)
from toolkeep.values.words import Words

_BATCH_TOKENS = 256
_OVERLAP = 0.125
"""Of a window, on each side: tokens that are read only as context."""
_NAMELESS = 0.7


class Features(NamedTuple):
    words: Array
    """A row for each word."""
    request: Array
    """What the router reads: the pooled last layer, the pooled middle layer, and random features of the words."""
    tokens: int
    as_typed: Array | None = None
    """If listed names were played down in `request`, what it would be otherwise."""

    @property
    def meaning(self) -> Array:
        """The pooled last layer, of length 1."""
        return self.request[: self.words.shape[1]]


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))


class Encoder:
    def __init__(self, graph: Path, tokenizer: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._window: int = (self._tokenizer.truncation or {})["max_length"]
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(cores(), 4)
        options.log_severity_level = 3
        # An arena keeps the memory of the longest request for good.
        options.enable_cpu_mem_arena = False
        # Threads that spin while they wait fight with NumPy's for the cores, which makes a call half as slow again.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def _run(self, ids: list[list[int]]) -> list[tuple[Array, Array]]:
        """Each text's states and peaks."""
        return list(zip(*self._session.run(None, {"ids": np.array(ids, np.int64)}), strict=True))

    def pieces(self, word: str) -> int:
        """Into how many tokens a word falls. One that the vocabulary lacks counts as four."""
        tokens = self._tokenizer.encode(f"a {word}", add_special_tokens=False).tokens[1:]
        return sum(4 if token.lower() in ("[unk]", "<unk>") else token != "▁" for token in tokens)

    def read(
        self, scenes: Sequence[Utterance], finished: Callable[[int], None] = lambda _: None
    ) -> list[Features]:
        """A name that no example had makes a request look foreign, so the router mostly reads it without."""
        features = self.encode([scene.words for scene in scenes], finished)
        nameless = {at: words for at, scene in enumerate(scenes) if (words := scene.nameless)}
        for at, plain in zip(nameless, self.encode(list(nameless.values())), strict=True):
            typed = features[at].request
            mixed = _NAMELESS * plain.request.astype(np.float32) + (1 - _NAMELESS) * typed
            blocks = np.split(mixed, [width := plain.words.shape[1], 2 * width])
            request = np.concatenate([unit(block) for block in blocks]).astype(np.float16)
            features[at] = features[at]._replace(request=request, as_typed=typed)
        return features

    def encode(
        self, texts: Sequence[Words], finished: Callable[[int], None] = lambda _: None
    ) -> list[Features]:
        """A text's features do not depend on the others: only texts of one length share a batch."""
        encodings = [self._tokenizer.encode(words.text) for words in texts]
        by_length = defaultdict(list)
        for number, encoding in enumerate(encodings):
            by_length[len(encoding.ids)].append(number)
        batches = [
            numbers[at : at + size]
            for length, numbers in by_length.items()
            for size in [max(1, _BATCH_TOKENS // max(1, length))]
            for at in range(0, len(numbers), size)
        ]

        def run(numbers: list[int]) -> list[Features]:
            if len(encodings[numbers[0]].ids) > self._window:
                states = [self._in_windows(encodings[number]) for number in numbers]
            else:
                states = self._run([encodings[number].ids for number in numbers])
            return [self._pool(texts[n], encodings[n], *own) for n, own in zip(numbers, states, strict=True)]

        found: dict[int, Features] = {}
        with ThreadPoolExecutor(cores()) as pool:
            for numbers, own in zip(
                batches, (pool.map if len(batches) > 2 else map)(run, batches), strict=True
            ):
                found.update(zip(numbers, own, strict=True))
                finished(len(found))
        return [found[number] for number in range(len(texts))]

    def _in_windows(self, encoding: Any) -> tuple[Array, Array]:
        ids, special = encoding.ids, encoding.special_tokens_mask
        first, last = special.index(0), len(ids) - special[::-1].index(0)
        margin = int(self._window * _OVERLAP)
        step = self._window - 2 * margin - (len(ids) - last + first)
        parts, peaks = [], []
        for at in range(first, last, step):
            start, end = max(first, at - margin), min(last, at + step + margin)
            ((states, own),) = self._run([ids[:first] + ids[start:end] + ids[last:]])
            peaks.append(own)
            begin = first + at - start
            parts.append(states[0 if at == first else begin : None if at + step >= last else begin + step])
        return np.concatenate(parts), np.max(peaks, 0)

    def _pool(self, words: Words, encoding: Any, states: Array, peaks: Array) -> Features:
        """A word is the mean of the tokens that overlap it."""
        own, theirs = np.array(words.offsets).reshape(-1, 2), np.array(encoding.offsets)
        overlap = (theirs[:, 0] < own[:, 1:]) & (theirs[:, 1] > own[:, :1])
        pooled = np.zeros((len(words), states.shape[-1]), np.float32)
        np.add.at(pooled, overlap.nonzero()[0], states[overlap.nonzero()[1], 0])
        pooled /= np.maximum(overlap.sum(1, keepdims=True), 1)
        request = np.concatenate([unit(states[:, 2].mean(0)), unit(states[:, 1].mean(0)), unit(peaks)])
        return Features(pooled.astype(np.float16), request.astype(np.float16), len(states))
