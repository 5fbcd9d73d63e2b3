"""The frozen encoder. Training and answering both get their features here, so these cannot differ."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from toolkeep.cores import cores
from toolkeep.engines.slots import Utterance
from toolkeep.engines.tagger.files import Array
from toolkeep.values.words import Words

_OVERLAP = 0.125
"""Of a window, on each side: tokens that are read only as context."""
_NAMELESS = 0.7
_MULTILINGUAL = 100_000
"""Tokens in a vocabulary."""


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


def session(graph: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(cores(), 4)
    options.log_severity_level = 3
    # An arena keeps the memory of the longest request for good, and a pattern is kept for every length.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    # Threads that spin while they wait fight with NumPy's for the cores, which makes a call half as slow again.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class Vocabulary:
    def __init__(self, path: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(path))
        self.window: int = (self.tokenizer.truncation or {})["max_length"]
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True

    def pieces(self, word: str) -> int:
        """Into how many tokens a word falls. One that the vocabulary lacks counts as four."""
        tokens = self.tokenizer.encode(f"a {word}", add_special_tokens=False).tokens[1:]
        # An English vocabulary has the commonest characters of other scripts, and none of their words.
        unknown = len(word) == 1 and not word.isascii() and not self.multilingual
        return sum(4 if unknown or token.lower() in ("[unk]", "<unk>") else token != "▁" for token in tokens)

    @property
    def multilingual(self) -> bool:
        return bool(self.tokenizer.get_vocab_size() > _MULTILINGUAL)


Run = Callable[[list[int]], tuple[Array, Array]]
"""From a text's tokens to its states and peaks."""


class Encoder:
    def __init__(self, run: Run, vocabulary: Vocabulary) -> None:
        self._run, self.vocabulary = run, vocabulary
        self._tokenizer, self._window = vocabulary.tokenizer, vocabulary.window

    @classmethod
    def load(cls, graph: Path, tokenizer: Path) -> "Encoder":
        model = session(graph)

        def run(ids: list[int]) -> tuple[Array, Array]:
            states, peaks = model.run(None, {"ids": np.array([ids], np.int64)})
            return states[0], peaks[0]

        return cls(run, Vocabulary(tokenizer))

    def read(self, utterance: Utterance) -> Features:
        """A name that no example had makes a request look foreign, so the router mostly reads it without."""
        features = self.encode(utterance.words)
        if not utterance.nameless:
            return features
        plain, typed = self.encode(utterance.nameless).request.astype(np.float32), features.request
        blocks = np.split(
            _NAMELESS * plain + (1 - _NAMELESS) * typed, [width := len(features.meaning), 2 * width]
        )
        request = np.concatenate([unit(block) for block in blocks]).astype(np.float16)
        return features._replace(request=request, as_typed=typed)

    def encode(self, words: Words) -> Features:
        encoding = self._tokenizer.encode(words.text)
        long = len(encoding.ids) > self._window
        return self._pool(words, encoding, *self._in_windows(encoding) if long else self._run(encoding.ids))

    def _in_windows(self, encoding: Any) -> tuple[Array, Array]:
        ids, special = encoding.ids, encoding.special_tokens_mask
        first, last = special.index(0), len(ids) - special[::-1].index(0)
        margin = int(self._window * _OVERLAP)
        step = self._window - 2 * margin - (len(ids) - last + first)
        parts, peaks = [], []
        for at in range(first, last, step):
            start, end = max(first, at - margin), min(last, at + step + margin)
            states, own = self._run(ids[:first] + ids[start:end] + ids[last:])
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
