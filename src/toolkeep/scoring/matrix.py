"""The score matrix of a continual-learning run, and the metrics drawn from it.

Row t holds the scores, from 0 to 1, on tasks 0..t after learning task t. A run that learned all tasks
at once has a single row, with every task in it.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toolkeep.errors import InputError

Matrix = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Metrics:
    """What is undefined is None: forgetting after one task, and all but accuracy for a joint run."""

    accuracy: float
    """The mean score on the tasks seen so far."""
    forgetting: float | None = None
    """The mean drop of the earlier tasks from their best scores, as a share of those; gains count as 0."""
    learning_accuracy: float | None = None
    """The mean score on each task just after it was learned."""
    absolute_forgetting: float | None = None
    """The mean drop of the earlier tasks from their best scores; negative where they rose above them."""
    backward_transfer: float | None = None
    """The mean change of the earlier tasks since they were learned."""


def metrics(matrix: Matrix, *, joint: bool = False) -> Metrics:
    """The metrics after the last row."""
    _check(matrix, joint)
    *before, last = matrix
    accuracy = statistics.fmean(last)
    if joint:
        return Metrics(accuracy)
    learned = [row[-1] for row in matrix]
    if not before:
        return Metrics(accuracy, learning_accuracy=learned[0])
    earlier = range(len(before))
    best = [max(row[k] for row in before[k:]) for k in earlier]
    return Metrics(
        accuracy,
        forgetting=statistics.fmean(max(0, 1 - last[k] / best[k]) if best[k] else 0 for k in earlier),
        learning_accuracy=statistics.fmean(learned),
        absolute_forgetting=statistics.fmean(best[k] - last[k] for k in earlier),
        backward_transfer=statistics.fmean(last[k] - learned[k] for k in earlier),
    )


def after_each_task(matrix: Matrix, *, joint: bool = False) -> list[Metrics]:
    _check(matrix, joint)
    return [metrics(matrix[: t + 1], joint=joint) for t in range(len(matrix))]


def _check(matrix: Matrix, joint: bool) -> None:
    if not matrix or not matrix[0]:
        raise InputError("the score matrix is empty")
    if joint and len(matrix) > 1:
        raise InputError(f"the score matrix of a joint run has one row, not {len(matrix)}")
    for t, row in enumerate(matrix):
        if not joint and len(row) != t + 1:
            raise InputError(f"row {t} of the score matrix has {len(row)} scores and needs {t + 1}")
        if not all(0 <= score <= 1 for score in row):
            raise InputError(f"row {t} of the score matrix has a score outside 0 to 1")


@dataclass(frozen=True)
class Mean:
    """A mean over seeds. One seed gives no standard error."""

    value: float
    error: float | None
    count: int


def mean(values: Iterable[float | None]) -> Mean | None:
    """The mean and standard error of the values that are defined, or None if none is."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    error = statistics.stdev(known) / math.sqrt(len(known)) if len(known) > 1 else None
    return Mean(statistics.fmean(known), error, len(known))
