"""A second look where the router cannot tell two tools apart: kernel ridge regression on their examples alone.

With more examples than it has features, the router runs out of room for the fine differences between near tools.
"""

import math

import numpy as np

from toolkeep.engines.tagger.files import Array

CLOSE = 0.3
"""The gap between the router's two best scores below which it is taken."""
_MOST_EXAMPLES = 400
_PENALTY = 0.03


def kept(examples: int, most: int = _MOST_EXAMPLES) -> Array:
    """Which of a tool's examples its head keeps, to compare requests with."""
    return np.arange(0, examples, max(1, math.ceil(examples / most)))


def _kernel(rows: Array, others: Array) -> Array:
    # A request's features are three blocks of length 1.
    return np.asarray(np.exp(rows @ others.T / 3 - 1))


class Pairwise:
    """A verdict is near 1 for the first tool, and near -1 for the second."""

    def __init__(self, first: Array, second: Array) -> None:
        self._examples, sizes = np.concatenate([first, second]), np.array([len(first), len(second)])
        sides, balance = np.repeat([1, -1], sizes), np.repeat(np.sqrt(sizes / sizes.mean()), sizes)
        inverse = np.linalg.inv(
            _kernel(self._examples, self._examples) + np.diag(_PENALTY * balance).astype(np.float32)
        )
        self._weights = inverse @ sides
        self.held_out = sides - self._weights / inverse.diagonal()
        """For each example, the verdict without it."""

    def verdicts(self, requests: Array) -> Array:
        return np.asarray(_kernel(requests.astype(np.float32), self._examples) @ self._weights)


def revised(best_two: Array, verdicts: Array) -> Array:
    """Pairs of the router's scores, whose gaps have gone halfway to the verdicts."""
    shift = (verdicts - (best_two[..., 0] - best_two[..., 1])) / 4
    return np.asarray(best_two + np.stack([shift, -shift], -1))
