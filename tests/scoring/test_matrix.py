from dataclasses import astuple

import pytest

from toolkeep.errors import InputError
from toolkeep.scoring.matrix import Mean, Metrics, after_each_task, mean, metrics


def test_every_metric_on_a_matrix_worked_out_by_hand():
    # Task 0 is learned at 0.6, peaks at 0.8 and ends at 0.4. Task 1 is learned at 0.5 and rises to 0.7.
    found = metrics([[0.6], [0.8, 0.5], [0.4, 0.7, 1.0]])
    assert found.accuracy == pytest.approx(0.7)
    assert found.forgetting == pytest.approx((0.4 / 0.8 + 0) / 2)
    assert found.learning_accuracy == pytest.approx(0.7)
    assert found.absolute_forgetting == pytest.approx((0.4 - 0.2) / 2)
    assert found.backward_transfer == pytest.approx((-0.2 + 0.2) / 2)


def test_total_forgetting_gives_the_papers_sequential_row():
    assert metrics([[1], [0, 1], [0, 0, 1], [0, 0, 0, 1]]) == Metrics(0.25, 1, 1, 1, -1)


def test_forgetting_is_relative_to_the_best_score():
    found = metrics([[0.85], [0.5, 0.9]])
    assert (found.forgetting, found.absolute_forgetting) == pytest.approx((0.35 / 0.85, 0.35))
    assert (found.accuracy, found.learning_accuracy) == pytest.approx((0.7, 0.875))


def test_a_task_never_learned_is_not_forgotten():
    assert metrics([[0], [0, 1]]).forgetting == 0


def test_metrics_after_each_task():
    first, second = after_each_task([[0.8], [0.6, 1.0]])
    assert first == Metrics(0.8, None, 0.8, None, None)
    assert astuple(second) == pytest.approx((0.8, 0.25, 0.9, 0.2, -0.2))


def test_a_joint_run_has_accuracy_only():
    assert after_each_task([[1.0, 0.5, 0.0]], joint=True) == [Metrics(0.5)]


@pytest.mark.parametrize("matrix", [[], [[]], [[1, 1]], [[1], [1]], [[99.0]], [[float("nan")]]])
def test_a_malformed_matrix_is_refused(matrix):
    with pytest.raises(InputError, match="score matrix"):
        metrics(matrix)


def test_mean_and_standard_error():
    assert astuple(mean([0.2, 0.4, 0.6])) == pytest.approx((0.4, 0.2 / 3**0.5, 3))
    assert mean([0.3]) == Mean(0.3, None, 1)
    assert mean([None, None]) is None
