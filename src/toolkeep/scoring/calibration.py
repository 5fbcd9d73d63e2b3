"""From the probability that the model gave its reply to the chance that the reply is right."""

import math
from collections.abc import Sequence

from toolkeep.config import Config

_PRIOR = (4.0, 1.0)
"""How firmly the slope and the offset are held to 1 and 0, so that a few cases cannot move them far."""


def _log_odds(log_probability: float) -> float:
    # Past 0.99 the model's certainty says nothing more: what is wrong there is mostly the label.
    log_probability = min(max(log_probability, -12.0), -0.01)
    return log_probability - math.log(-math.expm1(log_probability))


def logistic(x: float) -> float:
    return 0.5 * (1 + math.tanh(x / 2))


class Calibration(Config):
    """Platt scaling."""

    slope: float = 1.0
    offset: float = 0.0

    def confidence(self, log_probability: float) -> float:
        return logistic(self.slope * _log_odds(log_probability) + self.offset)

    @classmethod
    def fit(cls, cases: Sequence[tuple[float, bool]]) -> "Calibration":
        """The most probable scaling, given each case's log probability and whether it was right."""
        points = [(_log_odds(log_probability), right) for log_probability, right in cases]
        # These bound the curvature, so every step improves the fit, where Newton's steps can overshoot.
        aa = _PRIOR[0] + sum(x * x for x, _ in points) / 4
        ab, bb = sum(x for x, _ in points) / 4, _PRIOR[1] + len(points) / 4
        slope, offset, determinant = 1.0, 0.0, aa * bb - ab * ab
        for _ in range(200):
            errors = [(logistic(slope * x + offset) - right, x) for x, right in points]
            a = sum(error * x for error, x in errors) + _PRIOR[0] * (slope - 1)
            b = sum(error for error, _ in errors) + _PRIOR[1] * offset
            slope, offset = slope - (bb * a - ab * b) / determinant, offset - (aa * b - ab * a) / determinant
        return cls(slope=max(slope, 0.05), offset=offset)


def calibration_error(cases: Sequence[tuple[float, bool]]) -> float:
    """The expected calibration error of confidences and outcomes, over ten bins of equal width."""
    gaps = [0.0] * 10
    for confidence, right in cases:
        gaps[min(int(confidence * 10), 9)] += confidence - right
    return sum(map(abs, gaps)) / max(1, len(cases))
