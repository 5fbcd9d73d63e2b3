"""The inbox's order: first the requests that the model is unsure of, and that are unlike those with a label."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from toolkeep import Answer, Example
from toolkeep.data.example import NO_CALL, words

LOOKAHEAD = 5000
"""How many waiting requests are answered, for the next to be chosen among them."""

Feature = tuple[str, str]


def _features(request: str, tool: str) -> set[Feature]:
    """Words and pairs of words, with their tool: each head learns only from its own tool's examples."""
    own = words(re.sub(r"\d+", "0", request))
    return {(tool, text) for text in (*own, *map(" ".join, pairwise(["", *own])))}


class Ranking:
    """A request is worth the chance that its answer is wrong, times the wording that its label would teach.

    Wording counts for more the more waiting requests share it, and for less with each label that has it.
    """

    def __init__(self, labelled: Iterable[Example]) -> None:
        self._numbers: dict[Feature, int] = {}
        self._covered = Counter[int]()
        self._keys: list[str] = []
        self._places: dict[str, int] = {}
        self._doubts = array("d")
        # Which request has which feature, as the coordinates of a sparse matrix.
        self._rows, self._columns = array("q"), array("q")
        for example in labelled:
            self.cover(example)

    def __len__(self) -> int:
        return len(self._places)

    def _number(self, request: str, tool: str) -> list[int]:
        return [self._numbers.setdefault(own, len(self._numbers)) for own in sorted(_features(request, tool))]

    def add(self, key: str, request: str, answer: Answer) -> None:
        nearest = (name for name, _ in answer.explanation.runners_up if "(" not in name)
        calls = [answer.pending] if answer.pending else answer.calls or answer.withheld
        columns = self._number(request, calls[0].name if calls else next(nearest, NO_CALL))
        self._rows.extend([len(self._keys)] * len(columns))
        self._columns.extend(columns)
        self._places[key] = len(self._keys)
        self._keys.append(key)
        self._doubts.append(1.0 if answer.problem else 1 - answer.confidence)

    def remove(self, key: str) -> None:
        self._places.pop(key, None)

    def cover(self, example: Example) -> None:
        """Take note of a label."""
        for tool in example.tools:
            self._covered.update(self._number(example.request, tool))

    def best(self) -> str:
        rows, columns, doubts = np.array(self._rows), np.array(self._columns), np.array(self._doubts)
        shared = np.bincount(columns, doubts[rows], len(self._numbers))
        covered = np.zeros(len(self._numbers))
        covered[list(self._covered)] = list(self._covered.values())
        taught = np.bincount(rows, (np.log1p(shared) / (1 + covered))[columns], len(doubts))
        # Or the longest requests would always come first.
        worth = doubts * taught / np.sqrt(1 + np.bincount(rows, minlength=len(doubts)))
        places = list(self._places.values())
        return self._keys[places[int(worth[places].argmax())]]
