"""Scores and misses, for a person to read."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from toolkeep.cli.output import out
from toolkeep.data.reading.faults import count, printable
from toolkeep.tools.call import describe

if TYPE_CHECKING:
    from toolkeep.scoring.gate import Broken, Finding
    from toolkeep.scoring.outcome import Evaluation, Outcome, Tally

INTERVAL = ", with its 95% interval"
VERDICTS = ("Right", "Wrong", "Missed")
AT_THE_DEFAULTS = "Accuracy is of the likeliest answer. Right, wrong and missed are under the default floors."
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


def verdicts(tally: "Tally | None") -> list[int | None]:
    """The cells under `VERDICTS`."""
    own = tally and tally.verdicts
    return [own.right, own.wrong, own.missed] if own else [None] * len(VERDICTS)


def print_findings(findings: Sequence["Finding"]) -> None:
    def quiet(finding: "Finding") -> bool:
        return finding.verdict == "screened" or (
            finding.verdict != "harmed" and finding.before == finding.after
        )

    hidden = sum(map(quiet, findings))
    listed = [finding for finding in findings if hidden <= _SHOWN or not quiet(finding)]
    rows = []
    for f in listed:
        right, wrong, missed = verdicts(f.after)
        was = verdicts(f.before)[1]
        change = f"{wrong}, was {was}" if None not in (wrong, was) and wrong != was else wrong
        gate = _VERDICTS.get(f.verdict, f.verdict)
        rows.append((f.tool, f.before, f.after and f.after.with_interval, right, change, missed, gate))
    print_table(["Held-out accuracy", "Before", f"After{INTERVAL}", *VERDICTS, "Gate"], rows)
    out.print(AT_THE_DEFAULTS)
    if len(listed) < len(findings):
        out.print(f"{hidden} more tools score as before, on all their cases or on a sample.")
    for finding in (finding for finding in findings if finding.broken):
        requests = count(len(finding.broken), "request")
        _print_broken(
            f"{finding.tool}: {requests} that version {finding.against} answered better", finding.broken
        )
    if moved := [one for finding in findings for one in finding.moved if one not in finding.broken]:
        _print_broken(f"Held out, {count(len(moved), 'request')} would go to another tool than before", moved)


def _print_broken(title: str, broken: Sequence["Broken"]) -> None:
    out.print(f"\n{title}" + f"; the first {_SHOWN}" * (len(broken) > _SHOWN))
    print_table(
        ["Request", "Expected", "Actual"],
        [(b.request, b.expected, b.actual) for b in broken[:_SHOWN]],
        lines=True,
    )


def print_scores(title: str, evaluation: "Evaluation") -> None:
    _print_tallies(title, {**evaluation.tools, "all": evaluation.overall})


def _print_tallies(title: str, tallies: Mapping[str, "Tally"]) -> None:
    rows = [(name, own.with_interval, *verdicts(own)[1:]) for name, own in tallies.items()]
    print_table([title, f"Whole calls right{INTERVAL}", *VERDICTS[1:]], rows)


def print_outcomes(title: str, outcomes: Sequence["Outcome"]) -> None:
    rows = [(o.example.request, describe(o.example.calls), o.actual, f"{o.confidence:.2f}") for o in outcomes]
    print_table([title, "Expected", "Actual", "Confidence"], rows, lines=True)
    out.print()


def print_evaluation(result: "Evaluation", against: int | None) -> None:
    misses = result.misses
    lists = {
        "Wrong call": [miss for miss in misses if miss.verdict == "wrong"],
        "Missed call": [miss for miss in misses if miss.verdict == "missed"],
    }
    if against is not None:
        lists = {f"Broke since version {against}": result.broken, "Mended": result.mended}
    for title, outcomes in lists.items():
        if outcomes:
            print_outcomes(title, outcomes)
    for headers, totals in (
        (["Tool", "Argument"], result.wrong_arguments),
        (["Expected", "Called"], result.confusions),
    ):
        if totals:
            print_table([*headers, "Misses"], [(*pair, misses) for pair, misses in totals.items()])
            out.print()
    floors = result.floors.items()
    _print_tallies("Floor", {"the defaults" if floor is None else f"{floor:g}": own for floor, own in floors})
    out.print()
    print_scores("Tool", result)
    if against is not None:
        out.print(
            f"Since version {against}: {len(result.broken)} broke, and {len(result.mended)} were mended."
        )
    out.print(f"Expected calibration error of the confidence: {result.calibration_error:.3f}")
