"""A ledger: results without their outputs, one run a line, small enough to keep in a repository."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError, model_validator

from toolkeep.errors import InputError
from toolkeep.paper.benchmark import Score
from toolkeep.paper.results import Answers, Run
from toolkeep.scoring.matrix import metrics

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
    """A few words on how the run differs from its preset. Variants are never averaged together."""
    seeds: list[int] = Field(min_length=1)
    """Several only where the figures are a mean whose runs were not kept."""
    carried_over: bool = False
    """The figures were copied from a document, as rounded there, and `commit` is the one that published them."""
    command: str
    commit: str
    processor: str
    """The GPU, if the run had one."""
    note: str = ""

    joint: bool = False
    parameters: int = Field(gt=0)
    headline: Score
    figures: Figures
    errors: Figures = {}
    """The standard errors of a mean."""
    mended: Figures = {}
    """The figures once the generator's calls are held to their requests."""
    tasks: dict[Score, dict[str, Share]] = {}
    """Each task's score at the end."""
    ceiling: dict[str, Share] = {}
    tools: dict[str, str] = {}
    test_rows: dict[str, int] = {}
    examples_trained: int | None = None
    steps: int | None = None
    training_seconds: NonNegativeFloat | None = None
    scoring_seconds: NonNegativeFloat | None = None
    whole_seconds: NonNegativeFloat | None = None
    """Of training and scoring together, where they were not timed apart."""

    @model_validator(mode="after")
    def _has_a_result(self) -> Self:
        if "accuracy" not in self.figures.get(self.headline, {}):
            raise ValueError(f'`figures` has no accuracy for the headline "{self.headline}"')
        return self

    @classmethod
    def of(cls, run: Run, *, command: str = "", commit: str = "", variant: str = "") -> Self:
        def figures(matrices: dict[Score, list[list[float]]]) -> dict[Score, Any]:
            found = {score: asdict(metrics(matrix, joint=run.joint)) for score, matrix in matrices.items()}
            return {score: {k: x for k, x in own.items() if x is not None} for score, own in found.items()}

        device = str(run.environment.get("device", "cpu"))
        return cls(
            **run.model_dump(include=_COPIED),
            variant=variant,
            seeds=[run.seed],
            command=command,
            commit=commit,
            processor=str(run.environment.get("processor", "")) if device.startswith("cpu") else device,
            figures=figures(run.matrices),
            mended=figures(run.mended),
            tasks={score: dict(zip(run.tasks, m[-1], strict=True)) for score, m in run.matrices.items()},
            tools={t: str(name).partition("@")[0] for t, name in run.cell_settings.get("tools", {}).items()},
        )

    @property
    def cell(self) -> tuple[str, ...]:
        """What the entries that may be averaged have in common."""
        return self.benchmark, self.preset, self.model, self.strategy, self.answers, self.variant


_COPIED = (Entry.model_fields.keys() & Run.model_fields.keys()) - {"tasks", "mended"}


def read_ledger(path: Path) -> list[Entry]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error}); name a ledger") from error
    entries: dict[int, Entry] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = Entry.model_validate_json(line)
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
            raise InputError(
                f"{path}:{number}: {problem}; a ledger has one run a line, so mend it, or name a sweep's folder"
            ) from error
        for earlier, other in entries.items():
            if clash(entry, other):
                raise InputError(
                    f"{path}:{number}: it cannot be averaged with line {earlier}, which has the same seed or is "
                    "a mean itself; remove one, or give one a `variant`"
                )
        entries[number] = entry
    if not entries:
        raise InputError(f"{path}: it has no runs; name a ledger or a sweep's folder")
    return list(entries.values())


def clash(one: Entry, other: Entry) -> bool:
    means = len(one.seeds) > 1 or len(other.seeds) > 1
    return one.cell == other.cell and (means or one.seeds == other.seeds)


def as_lines(entries: Iterable[Entry]) -> str:
    return "".join(entry.model_dump_json(exclude_defaults=True) + "\n" for entry in entries)
