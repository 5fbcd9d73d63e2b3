"""Scores and misses, for a person to read."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from toolkeep.cli.output import out
from toolkeep.data.faults import count, printable

if TYPE_CHECKING:
    from toolkeep.scoring.gate import Finding
    from toolkeep.scoring.outcome import Evaluation

_SHOWN = 10
_VERDICTS = {
    "screened": "screened: a sample of its cases is still right",
    "unchecked": "unchecked: too few cases to judge",
    "harmed": "HARMED",
}


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, lines: bool = False) -> None:
    """Cells fold and are never cut. None is a dash."""
    table = Table(box=box.HORIZONTALS if lines else box.SIMPLE_HEAD, show_edge=False, show_lines=lines)
    for header in headers:
        table.add_column(Text(printable(header)), overflow="fold")
    for row in rows:
        texts = ("-" if cell is None else str(cell) for cell in row)
        table.add_row(*(Text("\n".join(map(printable, text.split("\n")))) for text in texts))
    out.print(table, soft_wrap=False)


def print_findings(findings: Sequence["Finding"]) -> None:
    screened = [finding for finding in findings if finding.verdict == "screened"]
    listed = [finding for finding in findings if finding.verdict != "screened" or len(screened) <= _SHOWN]
    print_table(
        ["Held-out accuracy", "Before", "After", "Gate"],
        [(f.tool, f.before, f.after, _VERDICTS.get(f.verdict, f.verdict)) for f in listed],
    )
    if len(listed) < len(findings):
        out.print(f"{len(screened)} more tools were screened: a sample of each one's cases is still right.")
    for finding in (finding for finding in findings if finding.broken):
        shown, requests = finding.broken[:_SHOWN], count(len(finding.broken), "request")
        out.print(
            f"\n{finding.tool}: {requests} that version {finding.against} got right broke"
            + f"; the first {_SHOWN}" * (len(shown) < len(finding.broken))
        )
        print_table(
            ["Request", "Expected", "Actual"], [(b.request, b.expected, b.actual) for b in shown], lines=True
        )


def print_scores(title: str, evaluation: "Evaluation") -> None:
    print_table([title, "Whole calls right"], [*evaluation.tools.items(), ("all", evaluation.overall)])
