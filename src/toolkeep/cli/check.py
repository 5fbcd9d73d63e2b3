"""`toolkeep check`: read tools and examples without a model."""

import shlex
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import toolkeep
from toolkeep.cli import options
from toolkeep.cli.output import err, out, print_json, suggest
from toolkeep.data.reading.faults import count, printable
from toolkeep.errors import InputError

if TYPE_CHECKING:
    from toolkeep.data.reading.checks import CheckReport

Paths = Annotated[
    list[Path] | None,
    typer.Argument(metavar="PATH...", help="Files of tools or examples, or folders of them."),
]


class Printed(StrEnum):
    examples = "examples"
    tools = "tools"


def bound_tools(paths: list[Path] | None, module: str | None, mcp: str | None) -> list["toolkeep.Tool"]:
    from toolkeep.tools.running import open_runner

    if not paths and module is None and mcp is None:
        raise InputError("nothing to read; give a PATH, --module or --mcp")
    with open_runner(module=module, mcp=mcp) as runner:
        return runner.tools()


def _summary(report: "CheckReport") -> str:
    from toolkeep.data.example import NO_CALL

    names = report.tools + [NO_CALL] * (NO_CALL in report.train or NO_CALL in report.test)
    rows = [("tool", "train", "test")]
    rows += [(printable(n), f"{report.train.get(n, 0):,}", f"{report.test.get(n, 0):,}") for n in names]
    width = max(len(row[0]) for row in rows)
    table = [f"{name:<{width}}  {train:>9}  {test:>7}" for name, train, test in rows]
    totals = (
        f"{count(len(report.tools), 'tool')}, {count(report.train_total, 'training example')}, "
        f"{count(report.test_total, 'test example')}, {count(len(report.faults), 'fault')}."
    )
    return "\n".join([*table * bool(names), totals, *report.notes()])


def check(
    paths: Paths = None,
    printed: Annotated[
        Printed | None, typer.Option("--print", help="Print what was read, in the OpenAI form.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    skip_faulty: Annotated[bool, typer.Option("--skip-faulty", help="List faulty rows, and go on.")] = False,
    module: options.Module = None,
    mcp: options.Mcp = None,
    maps: options.Map = None,
) -> None:
    """Read tools and examples without a model, and report what is wrong with them."""
    from toolkeep.data.reading.chat import to_chat
    from toolkeep.data.reading.inputs import gather
    from toolkeep.workflows.check import readable, report_on

    if printed and as_json:
        raise InputError("--print and --json both write to standard output; choose one")
    inputs = gather(
        paths or [], tools=bound_tools(paths, module, mcp), need_tools=False, mapping=options.mapping(maps)
    )
    if not (inputs.catalog or inputs.train or inputs.test or inputs.skipped):
        where = ", ".join(map(str, paths)) if paths else module or mcp
        raise InputError(f"found no tool and no example in {where}")
    report = report_on(inputs := readable(inputs))
    failed = any(not (skip_faulty and fault.skippable) for fault in report.faults)

    if as_json:
        print_json(report.to_json())
    elif printed is None:
        out.out(_summary(report))
    elif printed is Printed.tools and not failed:
        print_json([tool.to_json() for tool in inputs.catalog.values()])
    elif not failed:
        for example in inputs.train + inputs.test:
            print_json(to_chat(example))

    for warning in replace(report, faults=[]).warnings(shown=10):
        err.print(f"warning: {warning}", style="yellow")
    if report.faults:
        label = "error" if failed else "skipped"
        typer.echo("\n".join(f"{label}: {fault}" for fault in report.faults), err=True)
    if failed:
        raise typer.Exit(InputError.exit_status)
    again = "".join(f" --map {shlex.quote(option)}" for option in maps or ())
    if inputs.train:
        suggest(f"toolkeep learn DIR PATH...{again}")
    elif inputs.test:
        suggest(f"toolkeep eval DIR PATH...{again}")
    else:
        suggest("toolkeep examples PATH... --templates FILE --out train.jsonl")
