"""Checking inputs without a model: what is wrong in them, and which engine would take each tool."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from toolkeep.data.example import Example
from toolkeep.data.reading.checks import CheckReport, review
from toolkeep.data.reading.faults import Fault
from toolkeep.data.reading.inputs import Inputs, gather
from toolkeep.data.splits import Row
from toolkeep.engines.assignment import assign
from toolkeep.engines.auto import default_faults
from toolkeep.tools.tool import Tool

_SAMPLE = 2000
"""Of a tool's examples: enough to tell its engine, and a bound on the time that it takes."""
_ALL_SAMPLES = 10_000


def check(
    paths: str | Path | Sequence[str | Path],
    *,
    tools: Iterable[Tool] = (),
    examples: Iterable[Example] = (),
    mapping: Mapping[str, str] | None = None,
) -> CheckReport:
    """Read tools and examples without a model, and report on them. Faulty rows are listed, not raised."""
    listed = [paths] if isinstance(paths, str | Path) else paths
    return report_on(
        readable(gather(listed, tools=tools, examples=examples, need_tools=False, mapping=mapping))
    )


def readable(
    inputs: Inputs, faults: Callable[[Sequence[Example]], list[str | None]] = default_faults
) -> Inputs:
    """The inputs with the rows that an engine cannot read, by default the tagger, among the skipped ones."""
    skipped, parts = list(inputs.skipped), []
    for rows in (inputs.train, inputs.test):
        found = list(zip(rows, faults(rows) if rows else (), strict=True))
        skipped += [Fault(row.origin or "an example", cause) for row, cause in found if cause]
        parts.append([row for row, cause in found if not cause])
    return replace(inputs, train=parts[0], test=parts[1], skipped=skipped)


def report_on(inputs: Inputs) -> CheckReport:
    report = review(inputs)
    most = min(_SAMPLE, max(20, _ALL_SAMPLES // max(1, len(inputs.catalog))))
    steps = {name: total // most + 1 for name, total in report.train.items()}
    seen = dict.fromkeys(steps, 0)
    rows = []
    for example in inputs.train:
        seen[name := example.tools[0]] += 1
        if seen[name] % steps[name] == 0:
            rows.append(Row(example, "train"))
    engines = {
        name: {"engine": own.engine, "reason": str(own) + " (a sample)" * (steps[name] > 1)}
        for name, own in assign(inputs.catalog, rows).items()
    }
    return replace(report, engines=engines)
