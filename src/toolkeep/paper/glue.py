"""The paper's four GLUE tasks, from the hub or from a folder in the official layout."""

import csv
import itertools
import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from toolkeep.data.example import Example, words
from toolkeep.data.writing.templates import fill
from toolkeep.errors import InputError, did_you_mean, require
from toolkeep.paper.benchmark import BenchTask
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Tool

log = logging.getLogger(__name__)

TRAIN_ROWS, TEST_ROWS = 8500, 5000
HUB = "nyu-mll/glue"

Split = Literal["train", "dev"]


@dataclass(frozen=True)
class Row:
    texts: tuple[str, ...]
    answer: str


@dataclass(frozen=True)
class GlueTask:
    name: str
    tool: str
    description: str
    arguments: tuple[str, ...]
    """Also the names of the hub's columns."""
    templates: tuple[str, ...]
    """Table 4 of the paper."""
    labels: dict[str, str]
    """The answer for each label name that the hub's data or a classifier uses."""
    folder: str
    columns: tuple[str, ...]
    """The official files' columns: the texts, then the label."""
    codes: dict[str, str]
    """The answer for each label in the official files."""

    @property
    def answers(self) -> list[str]:
        return sorted(set(self.labels.values()))


_NLI = {name: name for name in ("entailment", "neutral", "contradiction")}
_COLA_HEADER = ["source", "label", "mark", "sentence"]  # Its files have none.

TASKS = {
    task.name: task
    for task in (
        GlueTask(
            "mnli",
            tool="entailment",
            description="Say whether a premise entails a hypothesis, contradicts it, or neither.",
            arguments=("premise", "hypothesis"),
            templates=(
                "Does {premise} either entail or contradict {hypothesis}, or neither?",
                "Is {hypothesis} an entailment or contradiction of {premise}, or neither?",
            ),
            labels=_NLI,
            folder="MNLI",
            columns=("sentence1", "sentence2", "gold_label"),
            codes=_NLI,
        ),
        GlueTask(
            "qqp",
            tool="paraphrase",
            description="Say whether two questions mean the same.",
            arguments=("question1", "question2"),
            templates=(
                "Is {question1} a paraphrasing of {question2}?",
                "Are {question1} and {question2} paraphrases?",
            ),
            labels={"not_duplicate": "no", "duplicate": "yes"},
            folder="QQP",
            columns=("question1", "question2", "is_duplicate"),
            codes={"0": "no", "1": "yes"},
        ),
        GlueTask(
            "cola",
            tool="acceptability",
            description="Say whether a sentence is acceptable English.",
            arguments=("sentence",),
            templates=(
                "Is {sentence} a linguistically acceptable sentence?",
                "Does {sentence} make sense linguistically?",
            ),
            labels={"unacceptable": "no", "acceptable": "yes"},
            folder="CoLA",
            columns=("sentence", "label"),
            codes={"0": "no", "1": "yes"},
        ),
        GlueTask(
            "sst2",
            tool="sentiment",
            description="Say whether a sentence is positive or negative.",
            arguments=("sentence",),
            templates=(
                "Does {sentence} express a positive or negative sentiment?",
                "What kind of sentiment does {sentence} show?",
            ),
            labels={"negative": "negative", "positive": "positive"},
            folder="SST-2",
            columns=("sentence", "label"),
            codes={"0": "negative", "1": "positive"},
        ),
    )
}


def get_task(name: str) -> GlueTask:
    if name not in TASKS:
        raise InputError(f'unknown GLUE task "{name}"{did_you_mean(name, TASKS)}')
    return TASKS[name]


def read(task: GlueTask, data: Path | None, train_rows: int | None) -> tuple[list[Row], list[Row]]:
    """Training rows and test rows. The test rows are GLUE's dev rows, since its test labels are hidden."""

    def rows(split: Split) -> Iterator[Row]:
        return _from_hub(task, split) if data is None else _from_folder(task, split, data)

    def key(row: Row) -> frozenset[tuple[str, ...]]:
        return frozenset(tuple(words(text)) for text in row.texts)

    test = list(itertools.islice(rows("dev"), TEST_ROWS))
    tested, train, repeats = {key(row) for row in test}, list[Row](), 0
    for row in rows("train"):
        if len(train) == train_rows:
            break
        if key(row) in tested:
            repeats += 1
        else:
            train.append(row)
    if repeats:
        log.warning("%s: left out %d training rows that repeat a test row", task.name, repeats)
    # CoLA is sorted by source, so its first rows would be no fair sample.
    for part in (train, test):
        random.Random(task.name).shuffle(part)
    return train, test


def tasks(data: Path | None) -> list[BenchTask]:
    found = []
    for task in TASKS.values():
        properties = {name: {"type": "string"} for name in task.arguments}
        schema = {"type": "object", "properties": properties, "required": list(task.arguments)}
        train, test = (_examples(task, rows) for rows in read(task, data, TRAIN_ROWS))
        found.append(BenchTask(task.name, [Tool(task.tool, task.description, schema)], train, test))
    return found


def _examples(task: GlueTask, rows: Sequence[Row]) -> list[Example]:
    examples = []
    for row, template in zip(rows, itertools.cycle(task.templates)):
        arguments = dict(zip(task.arguments, row.texts, strict=True))
        # Unquoted, "Are A and B and C paraphrases?" would not say where the first sentence ends.
        request = fill(template, {name: f'"{text}"' for name, text in arguments.items()})
        examples.append(Example(request, (Call(task.tool, arguments),), answer=row.answer))
    return examples


def _from_folder(task: GlueTask, split: Split, data: Path) -> Iterator[Row]:
    name = "dev_matched" if (task.name, split) == ("mnli", "dev") else split
    path = data / task.folder / f"{name}.tsv"
    try:
        with path.open(encoding="utf-8-sig", newline="\n") as file:
            lines = csv.reader(
                (line.replace("\r", " ") for line in file), "excel-tab", quoting=csv.QUOTE_NONE
            )
            header = _COLA_HEADER if task.name == "cola" else [cell.strip() for cell in next(lines, [])]
            if missing := [column for column in task.columns if column not in header]:
                raise InputError(f'{path}:1: there is no column "{missing[0]}"; use GLUE\'s official layout')
            for cells in lines:
                if not "".join(cells).strip():
                    continue
                where = f"{path}:{lines.line_num}"
                if len(cells) != len(header):
                    raise InputError(
                        f"{where}: {len(cells)} columns, not {len(header)}; mend or remove the row"
                    )
                *texts, code = (cells[header.index(column)].strip() for column in task.columns)
                if code not in task.codes:
                    raise InputError(f'{where}: unknown label "{code}"{did_you_mean(code, task.codes)}')
                yield Row(tuple(texts), task.codes[code])
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(
            f"{path}: cannot be read ({error}); --data is a folder with CoLA, SST-2, QQP and MNLI in it"
        ) from error


def _from_hub(task: GlueTask, split: Split) -> Iterator[Row]:
    datasets = require("datasets", "glue")
    name = "train" if split == "train" else "validation_matched" if task.name == "mnli" else "validation"
    try:
        table = datasets.load_dataset(HUB, task.name, split=name)
    except Exception as error:  # The hub's client and its HTTP library share no base class.
        raise InputError(
            f"{HUB}: cannot load {task.name} ({error}); download GLUE and pass its folder as --data"
        ) from error
    names = table.features["label"].names
    for row in table:
        yield Row(tuple(row[column].strip() for column in task.arguments), task.labels[names[row["label"]]])
