"""A ledger: results without their outputs, one run a line, small enough to keep in a repository."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError, model_validator

from toolkeep.errors import InputError
from toolkeep.paper.benchmark import Score
from toolkeep.paper.results import Answers, Matrices, Run, check_scores, first_problem
from toolkeep.scoring.matrix import metrics

log = logging.getLogger(__name__)

Metric = Literal["accuracy", "forgetting", "learning_accuracy", "absolute_forgetting", "backward_transfer"]
Share = Annotated[float, Field(ge=-1, le=1)]
Figures = dict[Score, dict[Metric, Share]]


class Entry(BaseModel):
    """What a run found. Scores go from 0 to 1, and what was not recorded is left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    benchmark: str
    preset: str
    model: str
    strategy: str
    answers: Answers
    variant: str = ""
    """How the run differs from its preset. Variants are never averaged together."""
    seeds: tuple[int]
    command: str
    commit: str
    revision: str = ""
    """The model's."""
    processor: str
    """The GPU, if the run had one."""
    note: str = ""

    joint: bool = False
    parameters: int = Field(gt=0)
    headline: Score
    order: list[str] = []
    matrices: Matrices = {}
    mended_matrices: Matrices = {}
    untaught: dict[Score, list[Share]] = {}
    """These four are a `Run`'s `tasks`, `matrices`, `mended` and `untaught`."""
    figures: Figures = {}
    mended: Figures = {}
    tasks: dict[Score, dict[str, Share]] = {}
    """A line without matrices has these three instead: their metrics, and each task's last score."""
    ceiling: dict[str, Share] = {}
    tools: dict[str, str] = {}
    test_rows: dict[str, int] = {}
    examples_trained: int | None = None
    steps: int | None = None
    training_seconds: NonNegativeFloat | None = None
    scoring_seconds: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _has_a_result(self) -> Self:
        check_scores(self.order, self.joint, self.matrices, self.mended_matrices, self.untaught)
        if self.figure("accuracy", self.headline) is None:
            raise ValueError(f'it has no accuracy for the headline "{self.headline}"')
        return self

    @classmethod
    def of(cls, run: Run, *, command: str = "", commit: str = "", **more: Any) -> Self:
        device = str(run.environment.get("device", "cpu"))
        return cls(
            **run.model_dump(include=_COPIED) | more,
            seeds=(run.seed,),
            command=command,
            commit=commit,
            revision=run.cell_settings.get("revision", ""),
            processor=str(run.environment.get("processor", "")) if device.startswith("cpu") else device,
            order=run.tasks,
            mended_matrices=run.mended,
            tools={t: str(name).partition("@")[0] for t, name in run.cell_settings.get("tools", {}).items()},
        )

    @property
    def cell(self) -> tuple[str, ...]:
        """What the entries that may be averaged have in common."""
        return self.benchmark, self.preset, self.model, self.strategy, self.answers, self.variant

    def figure(self, metric: Metric, score: Score, *, mended: bool = False) -> float | None:
        matrices, figures = (self.mended_matrices, self.mended) if mended else (self.matrices, self.figures)
        if score not in matrices:
            return figures.get(score, {}).get(metric)
        found: float | None = getattr(metrics(matrices[score], joint=self.joint), metric)
        return found

    def last_scores(self, score: Score) -> dict[str, float]:
        """Each task's score at the end, in the order learned."""
        if score not in self.matrices:
            return self.tasks.get(score, {})
        return dict(zip(self.order, self.matrices[score][-1], strict=True))


_COPIED = (Entry.model_fields.keys() & Run.model_fields.keys()) - {"tasks", "mended"}


def read_ledger(path: Path) -> list[Entry]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read ({error}); name a ledger, saved as UTF-8") from error
    entries, numbers, tasks = [], dict[object, int](), dict[object, list[str]]()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = Entry.model_validate_json(line)
        except ValidationError as error:
            # A copy of the first release's ledger has such lines above its owner's own.
            if any(fault["loc"] == ("carried_over",) for fault in error.errors()):
                log.warning("%s:%d: left out, since it is no run but a copy from a document", path, number)
                continue
            raise InputError(
                f"{path}:{number}: {first_problem(error)}; a ledger has one run a line, so mend it, or name a "
                "sweep's folder"
            ) from error
        if (earlier := numbers.setdefault((entry.cell, entry.seeds), number)) != number:
            raise InputError(
                f"{path}:{number}: it cannot be averaged with line {earlier}, which has the same seed; remove "
                "one, or give one a `variant`"
            )
        if entry.order and tasks.setdefault(entry.cell, sorted(entry.order)) != sorted(entry.order):
            raise InputError(f"{path}:{number}: its other seeds have other tasks; give it a `variant`")
        entries.append(entry)
    if not entries:
        raise InputError(f"{path}: it has no runs; name a ledger or a sweep's folder")
    return entries


def as_lines(entries: Iterable[Entry]) -> str:
    return "".join(entry.model_dump_json(exclude_defaults=True) + "\n" for entry in entries)
