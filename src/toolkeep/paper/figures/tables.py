"""A sweep's tables: results, costs, the tools' ceilings, and the counterparts of Tables 6 to 11."""

from collections.abc import Sequence
from dataclasses import replace

from toolkeep.paper import paper
from toolkeep.paper.benchmark import Score
from toolkeep.paper.figures.studies import Group, Study
from toolkeep.paper.ledger import Metric
from toolkeep.report.table import Cell, Table
from toolkeep.scoring.matrix import Mean

METRICS: dict[Metric, str] = {
    "accuracy": "Accuracy",
    "forgetting": "Forgetting",
    "learning_accuracy": "Learning accuracy",
}
_SHORT = {"accuracy": "Acc.", "forgetting": "For.", "learning_accuracy": "L-A."}

Column = tuple[str, str, Score | None]
"""A heading, an answer mode, and a score (None for the headline)."""


def tables(studies: Sequence[Study]) -> list[Table]:
    arithmetic = [study for study in studies if study.first.benchmark in ("toy", "advanced")]
    glue = [study for study in studies if study.first.benchmark == "glue"]
    two: list[Column] = [("Direct", "direct", None), ("Tools", "tools", None)]
    three: list[Column] = [two[0], ("Call", "tools", "call"), ("Call and answer", "tools", "both")]
    found = [
        _results(studies),
        _ceilings(studies),
        _costs(studies),
        _origins(studies),
        _beside_paper(6, "arithmetic, all tasks mixed", arithmetic, two, joint=True),
        _beside_paper(7, "GLUE, all tasks mixed", glue, three, joint=True),
        _beside_paper(8, "arithmetic, task after task", arithmetic, two, errors=False),
        _beside_paper(9, "arithmetic, task after task, with standard errors", arithmetic, two),
        _beside_paper(10, "GLUE, task after task", glue, two, errors=False),
        _beside_paper(11, "GLUE, calls apart from answers, with standard errors", glue, three),
    ]
    return [table for table in found if table.rows]


def _results(studies: Sequence[Study]) -> Table:
    metrics: list[Metric] = [*METRICS, "absolute_forgetting", "backward_transfer"]
    rows: list[list[Cell]] = [
        [
            *(study.title, group.model, group.strategy, group.first.answers, group.seeds),
            *(group.ours(metric) for metric in metrics),
            *(group.ours("accuracy", "call"), group.ours("accuracy", "answer")),
            *(group.ours("accuracy", mended=True), group.untaught()),
        ]
        for study in studies
        for group in study.groups
    ]
    header = ["Benchmark", "Model", "Strategy", "Answers", "Seeds", *METRICS.values()]
    header += ["Absolute forgetting", "Backward transfer", "Call accuracy", "Answer accuracy"]
    header += ["Accuracy, held to the request", "Accuracy before any example"]
    note = "Percent after the last task: mean and standard error over the seeds. One seed gives no error."
    return Table("results", "All results", note, header, rows)


def _costs(studies: Sequence[Study]) -> Table:
    fields = ("examples_trained", "steps", "training_seconds", "scoring_seconds")
    rows: list[list[Cell]] = [
        [
            *(study.title, group.model, group.strategy, group.first.answers),
            *(None if cost is None else round(cost) for cost in map(group.cost, fields)),
        ]
        for study in studies
        for group in study.groups
    ]
    header = [
        "Benchmark",
        "Model",
        "Strategy",
        "Answers",
        *(f.replace("_", " ").capitalize() for f in fields),
    ]
    return Table(
        "costs", "Costs", "The mean of one run. Examples trained include replayed ones.", header, rows
    )


def _origins(studies: Sequence[Study]) -> Table:
    rows: list[list[Cell]] = [
        [
            *(study.title, group.model, group.strategy, entry.answers, str(*entry.seeds)),
            *(entry.commit, entry.processor, entry.command, entry.note),
        ]
        for study in studies
        for group in study.groups
        for entry in group.entries
        if not group.runs
    ]
    header = ["Benchmark", "Model", "Strategy", "Answers", "Seeds"]
    header += ["Commit", "Processor", "Command", "Note"]
    return Table("origins", "Where the ledger's runs come from", "One run a row.", header, rows)


def _ceilings(studies: Sequence[Study]) -> Table:
    rows: list[list[Cell]] = []
    for study in studies:
        for run in (group.first for group in study.groups):
            if all(score == 1 for score in run.ceiling.values()):
                continue
            for task, score in run.ceiling.items():
                tool = run.tools.get(task, "")
                row: list[Cell] = [study.title, task, tool, run.test_rows.get(task), Mean(score, None, 1)]
                if row not in rows:
                    rows.append(row)
    note = "Each tool's own accuracy when it is given the right calls. Perfect tools are not listed."
    return Table("ceilings", "Ceilings", note, ["Benchmark", "Task", "Tool", "Test rows", "Accuracy"], rows)


def _beside_paper(
    number: int,
    title: str,
    studies: Sequence[Study],
    columns: Sequence[Column],
    *,
    joint: bool = False,
    errors: bool = True,
) -> Table:
    metrics: list[Metric] = ["accuracy"] if joint else list(METRICS)
    rows: list[list[Cell]] = []
    for study in studies:
        lines: dict[tuple[str, str], dict[str, Group]] = {}
        for group in study.groups:
            if group.first.joint == joint:
                lines.setdefault((group.model, group.strategy), {})[group.first.answers] = group
        for (model, strategy), modes in lines.items():
            some = next(iter(modes.values()))
            ours: list[Mean | None] = []
            papers: list[Mean | None] = []
            for _, mode, score in columns:
                headline: Score = "both" if (some.first.benchmark, mode) == ("glue", "tools") else "answer"
                cell = (some.first.benchmark, some.paper_model, some.first.strategy, mode, score or headline)
                ours += [modes[mode].ours(metric, score) if mode in modes else None for metric in metrics]
                papers += [paper.figure(*cell, metric) for metric in metrics]
            if not errors:
                ours, papers = ([m and replace(m, error=None) for m in means] for means in (ours, papers))
            seeds = " / ".join(dict.fromkeys(str(group.seeds) for group in modes.values()))
            rows.append(["measured", study.title, model, strategy, seeds, *ours])
            if any(papers):
                benchmark = study.title.partition(",")[0]
                rows.append(["paper", benchmark, some.paper_model, strategy, str(paper.SEEDS), *papers])
    header = [f"{heading}: {_SHORT[metric]}" for heading, _, _ in columns for metric in metrics]
    note = (
        "Percent. Acc. is accuracy, For. forgetting and L-A. learning accuracy. Rows marked paper are the "
        "paper's own figures for the OPT model nearest in size; they were not measured here."
    )
    header = ["Source", "Benchmark", "Model", "Strategy", "Seeds", *header]
    return Table(f"table-{number}", f"Counterpart of Table {number}: {title}", note, header, rows)
