"""The figures that the paper reports, for comparison. None of them was measured with toolkeep.

Huang, Parthasarathi, Rezagholizadeh and Chandar, "Towards Practical Tool Usage for Continually Learning
LLMs", 2024, arXiv:2404.09339. `paper.csv` has Tables 6, 7, 9 and 11 in percent; Tables 8 and 10 repeat them.
"""

import csv
import functools
import math
from importlib import resources

from toolkeep.scoring.matrix import Mean

CITATION = (
    "Huang, Parthasarathi, Rezagholizadeh and Chandar, "
    "“Towards Practical Tool Usage for Continually Learning LLMs”, 2024, arXiv:2404.09339"
)
SEEDS = 10
MODELS = {
    "OPT-125M": 125e6,
    "OPT-350M": 350e6,
    "OPT-1.3B": 1.3e9,
    "OPT-2.7B": 2.7e9,
    "OPT-6.7B": 6.7e9,
    "OPT-13B": 13e9,
}


def source() -> str:
    return resources.files("toolkeep.paper").joinpath("paper.csv").read_text(encoding="utf-8")


@functools.cache
def _rows() -> dict[tuple[str, ...], dict[str, str]]:
    keys = ("benchmark", "model", "strategy", "answers", "score")
    return {tuple(row[key] for key in keys): row for row in csv.DictReader(source().splitlines())}


def nearest_model(parameters: int) -> str:
    return min(MODELS, key=lambda name: abs(math.log(MODELS[name] / parameters)))


def figure(benchmark: str, model: str, strategy: str, answers: str, score: str, metric: str) -> Mean | None:
    """The paper's value on a scale of 0 to 1, or None where it gives none."""
    if benchmark in ("toy", "advanced") and answers == "tools":
        score = "answer"  # Table 9 says that its call and answer scores are the same.
    row = _rows().get((benchmark, model, strategy, answers, score), {})
    if not row.get(metric):
        return None
    error = row[f"{metric}_error"]
    return Mean(float(row[metric]) / 100, float(error) / 100 if error else None, SEEDS)
