"""`toolkeep examples`: write examples for tools that have none."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import toolkeep
from toolkeep.cli import options, output
from toolkeep.cli.check import Paths, bound_tools
from toolkeep.data.reading import faults
from toolkeep.errors import InputError, ToolkeepError


def _write_all(files: dict[Path, list["toolkeep.Example"]], *, force: bool) -> None:
    from toolkeep.data.writing.generation import as_lines, write

    contents = {path: as_lines(rows) for path, rows in files.items()}
    for path, content in contents.items():
        if not force and path.is_file() and path.read_bytes() not in (b"", content):
            raise InputError(
                f"{path} already holds other rows; choose another file, or replace it by --force"
            )
    for path, content in contents.items():
        write(path, content)


def examples(
    out: Annotated[Path, typer.Option(dir_okay=False, help="The JSON Lines file to write.")],
    paths: Paths = None,
    templates: Annotated[Path | None, typer.Option(help="Expand this file of templates and values.")] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="URL", help="Ask this OpenAI-compatible server.")
    ] = None,
    teacher_model: Annotated[str | None, typer.Option(help="Its model, if it has several.")] = None,
    test_out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write held-out rows, to a file named test.*")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=1_000_000, help="Rows for each template or tool.")] = 100,
    near_misses: Annotated[
        int,
        typer.Option(min=0, max=1_000_000, help="No-call rows for each tool that sound like its requests."),
    ] = 0,
    seed: int = 0,
    force: Annotated[bool, typer.Option("--force", help="With --templates, replace existing files.")] = False,
    module: options.Module = None,
    mcp: options.Mcp = None,
    maps: options.Map = None,
) -> None:
    """Write examples for tools, from templates or by asking a teacher model."""
    from toolkeep.data.reading.checks import review
    from toolkeep.data.reading.inputs import Inputs, read_inputs
    from toolkeep.data.reading.readers.files import is_test
    from toolkeep.data.writing.expansion import expand
    from toolkeep.data.writing.generation import from_teacher
    from toolkeep.data.writing.teacher import Teacher
    from toolkeep.workflows.reading import states_its_numbers

    if (templates is None) == (teacher is None):
        raise InputError("give either --templates FILE or --teacher URL; docs/examples.md describes both")
    if test_out and (not is_test(test_out) or test_out.resolve() == out.resolve()):
        raise InputError(f"{test_out} would be trained on; name it test.jsonl, and --out something else")
    targets = [out, test_out] if test_out else [out]
    named = {path.resolve() for path in (*(paths or []), templates) if path}
    if both := [path for path in targets if path.resolve() in named]:
        raise InputError(f"{both[0]} is also an input; write to another file")
    given = read_inputs(
        paths or [], tools=bound_tools(paths, module, mcp), ignore=targets, mapping=options.mapping(maps)
    )
    if not given.catalog:
        raise InputError("no tool is defined; give a file of tools, --module or --mcp")

    if templates:
        made = expand(
            templates,
            given.catalog,
            count=count,
            hold_out=test_out is not None,
            seed=seed,
            near_misses=near_misses,
        )
        train, test = made.train, made.test
        _write_all(dict(zip(targets, (train, test), strict=False)), force=force)
    else:
        asked, have = Teacher(teacher or "", teacher_model), given.train + given.test
        got = from_teacher(
            asked,
            given.catalog,
            out,
            states_its_numbers,
            count=count,
            test_out=test_out,
            have=have,
            seed=seed,
            near_misses=near_misses,
        )
        train, test = got.train, got.test
        reasons = "".join(f"\n  {number:,} {reason}" for reason, number in got.rejected.most_common())
        new = len(train) + len(test) - got.resumed
        output.out.print(
            f"Resumed {got.resumed:,}, accepted {new:,}, rejected {got.rejected.total():,}.{reasons}"
        )
        if not train:
            raise ToolkeepError("the teacher wrote no usable example; try a stronger one, or --templates")

    for path, rows in zip(targets, (train, test), strict=False):
        output.out.print(f"{path}: {faults.count(len(rows), 'generated example')}")
    train, test = (train, test) if not is_test(out) else ([], train + test)
    report = review(Inputs(given.catalog, given.train + train, given.test + test))
    for warning in report.warnings():
        output.err.print(f"warning: {warning}", style="yellow")
    for note in report.notes()[1:]:
        output.err.print(note)
    sources = [*(paths or []), *(["--module", module] * bool(module)), *targets]
    sources += [part for option in maps or () for part in ("--map", option)]
    output.suggest(f"toolkeep learn DIR {shlex.join(map(str, sources))}{' --mcp ...' * bool(mcp)}")
