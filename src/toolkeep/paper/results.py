"""The results of a sweep, as kept in `runs.json`.

Results outlive releases. A field may be added if it has a default. Any other change raises `FORMAT`, and
`parse` must go on reading every earlier format.
"""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from toolkeep.errors import InputError
from toolkeep.paper.benchmark import Score
from toolkeep.scoring.matrix import Metrics, after_each_task, metrics

FORMAT = 1
RUNS = "runs.json"

Answers = Literal["tools", "direct"]
Matrices = dict[Score, list[list[float]]]


class Run(BaseModel):
    """One finished cell of a sweep. Scores go from 0 to 1."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    format: int = FORMAT
    benchmark: str
    model: str
    strategy: str
    answers: Answers
    seed: int
    tasks: list[str]
    """In the order learned."""
    joint: bool
    """Whether all tasks were learned at once."""
    headline: Score
    """The score that `matrix` and the five metrics are about."""
    matrix: list[list[float]]
    accuracy: float
    forgetting: float | None
    learning_accuracy: float | None
    absolute_forgetting: float | None
    backward_transfer: float | None
    matrices: Matrices
    after_each_task: dict[Score, list[Metrics]]
    mended: Matrices = {}
    """The matrices once the generator's calls are held to their requests, as a store's are. The paper does not."""
    untaught: dict[Score, list[float]] = {}
    """The tagger's scores on `tasks` before any example, with every tool known by its definition alone."""
    ceiling: dict[str, float]
    """Each task's accuracy when the right calls are run; empty where no tool is run."""
    examples_trained: int
    """Presentations, replayed ones included."""
    steps: int
    training_seconds: float
    scoring_seconds: float
    parameters: int = Field(gt=0)
    train_rows: dict[str, int]
    test_rows: dict[str, int]
    preset: str
    data: str
    """A digest of the tools and rows."""
    settings: dict[str, Any]
    """What all cells of this benchmark in the sweep share."""
    cell_settings: dict[str, Any]
    """What follows from this cell's model, strategy and answer mode."""
    environment: dict[str, Any]
    cell: str
    """The folder with each example's output, relative to the sweep's."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.matrices.get(self.headline) != self.matrix:
            raise ValueError("`matrix` differs from the headline's entry in `matrices`")
        check_scores(self.tasks, self.joint, self.matrices, self.mended, self.untaught)
        return self

    @classmethod
    def from_matrices(cls, matrices: Matrices, headline: Score, **fields: Any) -> Self:
        curves = {score: after_each_task(matrix, joint=fields["joint"]) for score, matrix in matrices.items()}
        final = vars(curves[headline][-1])
        matrix = matrices[headline]
        return cls(
            headline=headline, matrix=matrix, matrices=matrices, after_each_task=curves, **final, **fields
        )


def check_scores(
    tasks: list[str], joint: bool, matrices: Matrices, mended: Matrices, untaught: dict[Score, list[float]]
) -> None:
    whole = [(matrix, joint) for matrix in (*matrices.values(), *mended.values())]
    for matrix, at_once in whole + [([row], True) for row in untaught.values()]:
        try:
            metrics(matrix, joint=at_once)
        except InputError as error:
            raise ValueError(str(error)) from error
        if len(matrix[-1]) != len(tasks):
            raise ValueError("a matrix does not end with one score for each task")


def first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join(
        filter(None, [".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")])
    )


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: cannot be read ({error}); restore it, or remove it and run again"
        ) from error


def parse(value: Any, where: str) -> Run:
    version = value.get("format") if isinstance(value, dict) else None
    if not isinstance(version, int):
        raise InputError(f'{where}: it has no "format", so toolkeep bench did not write it')
    if version > FORMAT:
        raise InputError(
            f"{where}: it has format {version} and this release reads {FORMAT}; upgrade toolkeep"
        )
    try:
        return Run.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{where}: {first_problem(error)}; restore the file") from error


def read_runs(folder: Path) -> list[Run]:
    path = folder / RUNS
    values = read_json(path)
    if not isinstance(values, list):
        raise InputError(f"{path}: it is not a list of runs; run toolkeep bench again to rebuild it")
    return [parse(value, f"{path}: run {number}") for number, value in enumerate(values, 1)]
