"""Solving the router. See `router.py`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from toolkeep.engines.tagger import pairwise
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.router import RIVALS

_PENALTY = 0.5
_CHUNK = 1024
_SHARPNESS = (4.0, 6.0, 8.0, 10.0, 12.0, 15.0, 18.0)
_USUAL_SHARPNESS = 10.0
_RIVALS = 8


class Solved(NamedTuple):
    weights: Array
    sharpness: float
    duels: bool
    rivals: Array
    """Each example's likeliest classes under the router that lacks it, the best first."""
    shares: Array


def solve(classes: Sequence[Array], emphasis: Array, tools: Collection[int] = ()) -> Solved:
    """`classes` has each class's features, and `emphasis` a weight for each of all their rows.

    `tools` are the classes that have a head, and so can get a second look.
    """
    sizes, rows = np.array(list(map(len, classes))), np.concatenate(classes)
    labels = np.repeat(np.arange(len(classes)), sizes)
    # Weighting classes wholly alike would let one example outweigh thousands near it.
    weights = (np.sqrt(sizes.mean() / sizes)[labels] * emphasis).astype(np.float32)
    size = rows.shape[1] + 1
    penalty = _PENALTY * min(1.0, size / len(rows))
    solution, leverages = (_by_examples if len(rows) < size else _by_features)(rows, labels, weights, penalty)

    count = min(_RIVALS, len(classes))
    rivals, top, own = np.zeros((len(rows), count), int), np.zeros((len(rows), count)), np.zeros(len(rows))
    for chunk in _chunks(rows):
        scores, leverage = _features(rows[chunk]) @ solution, leverages[chunk].clip(max=0.9999)
        right = np.arange(len(scores)), labels[chunk]
        scores[right] -= leverage
        scores /= 1 - leverage[:, None]
        best = np.argpartition(-scores, count - 1)[:, :count]
        rivals[chunk], top[chunk], own[chunk] = best, np.take_along_axis(scores, best, 1), scores[right]

    def cost(sharpness: float) -> float:
        """A few examples, or wrong labels, must not move it far."""
        surprise = (np.logaddexp.reduce(sharpness * top, 1) - sharpness * own).clip(0, 6)
        return float(surprise.sum()) + 0.1 * (sharpness - _USUAL_SHARPNESS) ** 2

    sharpness, duels = min(_SHARPNESS, key=cost), len(rows) > size
    rivals, top = _best_first(rivals, top)
    if duels:
        _second_look(classes, tools, rivals, top)
        rivals, top = _best_first(rivals, top)
    shares = np.exp(sharpness * top - np.logaddexp.reduce(sharpness * top, 1, keepdims=True))
    return Solved(solution, sharpness, duels, rivals[:, :RIVALS], shares[:, :RIVALS])


def _best_first(rivals: Array, scores: Array) -> tuple[Array, Array]:
    order = np.argsort(-scores, kind="stable")
    return np.take_along_axis(rivals, order, 1), np.take_along_axis(scores, order, 1)


def _chunks(rows: Array) -> list[slice]:
    return [slice(at, at + _CHUNK) for at in range(0, len(rows), _CHUNK)]


def _features(rows: Array) -> Array:
    return np.pad(rows.astype(np.float32), ((0, 0), (0, 1)), constant_values=1)


def _by_examples(rows: Array, labels: Array, weights: Array, penalty: float) -> tuple[Array, Array]:
    """The solution and each row's leverage, by a system as large as the examples are many."""
    root = np.sqrt(weights)[:, None]
    scaled = _features(rows) * root
    inverse = np.linalg.inv((scaled @ scaled.T).astype(np.float64) + penalty * np.eye(len(rows)))
    targets = root * (labels[:, None] == np.arange(labels[-1] + 1))
    return scaled.T @ (inverse @ targets).astype(np.float32), 1 - penalty * inverse.diagonal()


def _by_features(rows: Array, labels: Array, weights: Array, penalty: float) -> tuple[Array, Array]:
    """The same, by a system as large as the features are many."""
    size = rows.shape[1] + 1
    gram, sums = penalty * np.eye(size), np.zeros((labels[-1] + 1, size))
    for chunk in _chunks(rows):
        root = np.sqrt(weights[chunk, None])
        scaled = _features(rows[chunk]) * root
        gram += scaled.T @ scaled
        own, starts = np.unique(labels[chunk], return_index=True)
        sums[own] += np.add.reduceat(scaled * root, starts)
    whitener = np.linalg.inv(np.linalg.cholesky(gram))
    solution, whitener = whitener.T @ (whitener @ sums.T), whitener.astype(np.float32)
    lengths = [np.square(_features(rows[chunk]) @ whitener.T).sum(1) for chunk in _chunks(rows)]
    return solution.astype(np.float32), np.concatenate(lengths) * weights


def _second_look(classes: Sequence[Array], tools: Collection[int], rivals: Array, scores: Array) -> None:
    """Revise each close example's two best scores, by a second look that lacks it."""
    starts, rows = np.cumsum([0, *map(len, classes)]), np.concatenate(classes)
    kept = [pairwise.kept(len(own)) + start for own, start in zip(classes, starts, strict=False)]
    examples = cache(lambda tool: rows[kept[tool]].astype(np.float32))
    close = defaultdict(list)
    for at in (
        (scores[:, 0] - scores[:, 1] < pairwise.CLOSE).nonzero()[0].tolist() if len(classes) > 1 else ()
    ):
        first, second = sorted(rivals[at, :2].tolist())
        if first in tools and second in tools:
            close[first, second].append(at)
    for (first, second), own in close.items():
        held = pairwise.Pairwise(examples(first), examples(second))
        lacking = dict(
            zip([*kept[first].tolist(), *kept[second].tolist()], held.held_out.tolist(), strict=True)
        )
        verdicts = np.array([lacking[at] if at in lacking else held.verdicts(rows[at]) for at in own])
        scores[own, :2] = pairwise.revised(
            scores[own, :2], np.where(rivals[own, 0] == first, verdicts, -verdicts)
        )
