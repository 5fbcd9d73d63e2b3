"""Whether a newer tool has taken over requests that would otherwise be declined."""

import random
import re
from collections.abc import Sequence

import numpy as np

from toolkeep.data.example import words

_SAMPLE = 200
_NEAR_COPY = 0.8
_MINGLED = 0.25
"""Were both sets drawn from the same requests, half of the old ones would have a new one as nearest."""


def _vectors(texts: Sequence[str]) -> np.ndarray:
    """TF-IDF rows of length 1. All numbers count as one word, or rare values would outweigh the wording."""
    columns: dict[str, int] = {}
    rows = [[columns.setdefault(re.sub(r"\d+", "0", word), len(columns)) for word in words(t)] for t in texts]
    matrix = np.zeros((len(texts), len(columns)), dtype=np.float32)
    for number, row in enumerate(rows):
        matrix[number, row] = 1
    matrix *= np.log((1 + len(texts)) / matrix.sum(0))
    return np.asarray(matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-9))


def _sample(texts: Sequence[str], count: int) -> list[str]:
    return random.Random(0).sample(list(texts), min(count, len(texts)))


def mingle(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether the wording cannot tell the two sets of requests apart."""
    count = min(len(old), len(new), _SAMPLE)
    if count < 2:
        return False
    vectors = _vectors(_sample(old, count) + _sample(new, count))
    similarity = vectors[:count] @ vectors.T
    np.fill_diagonal(similarity, 0)
    nearest_old, nearest_new = similarity[:, :count].max(1), similarity[:, count:].max(1)
    return bool(np.mean((nearest_new >= nearest_old - 1e-6) & (nearest_new > 0)) >= _MINGLED)


def near_copies(old: Sequence[str], new: Sequence[str]) -> list[bool]:
    """For each of a few old requests, whether a new one has nearly the same words."""
    if not old or not new:
        return [False] * len(old)
    vectors = _vectors([*old, *_sample(new, 5 * _SAMPLE)])
    return [bool(near) for near in (vectors[: len(old)] @ vectors[len(old) :].T).max(1) >= _NEAR_COPY]
