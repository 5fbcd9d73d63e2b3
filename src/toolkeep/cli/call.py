"""The commands that use a version: `call` and `eval`."""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import toolkeep
from toolkeep.cli import options
from toolkeep.cli.output import ask, err, out, print_json, suggest
from toolkeep.cli.progress import showing
from toolkeep.cli.tables import print_evaluation
from toolkeep.data.reading.faults import printable
from toolkeep.errors import InputError, ToolkeepError
from toolkeep.tools.call import describe
from toolkeep.tools.json_text import dumps


def call(
    store: options.StoreDir,
    request: Annotated[str | None, typer.Argument(help="Without it, one request a line from stdin.")] = None,
    run: Annotated[bool, typer.Option("--run", help="Run each call, with --module or --mcp.")] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="With --run, run destructive calls without asking.")
    ] = False,
    chat: Annotated[
        bool, typer.Option("--chat", help="The lines are the turns of one conversation.")
    ] = False,
    as_json: options.Json = False,
    module: options.Module = None,
    mcp: options.Mcp = None,
    floor: options.Floor = None,
    version: options.VersionNumber = None,
    system: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A system message: a date, or names.")
    ] = None,
    now: options.Now = None,
    tools: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The tools on offer, learned or not."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each argument's words, and the runners-up.")
    ] = False,
    device: options.Device = "auto",
) -> None:
    """Turn a request into calls."""
    from toolkeep.dialogue.conversation import continued
    from toolkeep.tools.running import open_runner

    if run != (module is not None or mcp is not None):
        raise InputError(
            "--run goes with --module NAME or --mcp SERVER, since a store holds no code"
            " (the demo's tools are in --module toolkeep.paper.calculator)"
        )
    with open_runner(module=module, mcp=mcp, confirm=(lambda _: True) if yes else _ask) as runner:
        caller, status = toolkeep.Caller(store, version=version, floor=floor, device=device), 0
        offered = None if tools is None else _offered(tools, caller)
        catalog = caller.catalog.with_tools(
            tool.over(caller.catalog.get(tool.name)) for tool in offered or ()
        )
        history: tuple[toolkeep.Turn, ...] | None = None
        first = [] if request is None else [("", request)]
        for where, text in itertools.chain(first, _lines() if chat or not first else ()):
            reply: dict[str, Any] = {"calls": [], "confidence": 0.0}
            try:
                query = caller.query(text, system=system, now=now, tools=offered)
                example = replace(query.example, history=history or query.example.history)
                (answer,) = caller.answer([replace(query, example=example, policies=not run)])
                reply, line = (
                    answer.to_json(explain=explain),
                    (chat and answer.question) or describe(answer.calls),
                )
                if answer.question and not chat and not answer.problem:
                    err.print(printable(f"warning: {where}{answer.explanation.reason}: {answer.question}"))
                elif answer.problem and not (chat and answer.question):
                    err.print(printable(f"warning: {where}there is no valid call: {answer.problem}"))
                if explain and not as_json:
                    err.print(_explained(answer))
                if run and answer.calls:
                    reply["results"] = results = runner.run_all(answer.calls, catalog)
                    line = "; ".join(f"{c} = {dumps(r)}" for c, r in zip(answer.calls, results, strict=True))
                if chat:
                    history = continued(example, answer, list(map(dumps, reply.get("results", ()))))
            except ToolkeepError as error:
                if request is not None and not chat:
                    raise
                # Every line of input still gets its line of output, so that a script can pair them.
                err.print(printable(f"error: {where}{error}"), style="red")
                reply["error"], line, status = str(error), "error", max(status, error.exit_status)
            if as_json:
                print_json(reply)
            else:
                out.print(printable(line))
    raise typer.Exit(status)


def _ask(call: "toolkeep.Call") -> bool:
    return ask(f"Run {call}?", f"{call} runs only after a yes")


def _offered(path: Path, caller: "toolkeep.Caller") -> "list[toolkeep.Tool]":
    from toolkeep.data.reading.inputs import read_inputs

    if not (catalog := read_inputs([path]).catalog):
        raise InputError(f"--tools {path}: it defines no tool; name a file of tools")
    if unknown := [name for name in catalog if not caller.can_call(name)]:
        err.print(
            f"warning: {', '.join(unknown)} is retired, or needs examples, and is not called", style="yellow"
        )
    return list(catalog.values())


def _explained(answer: "toolkeep.Answer") -> str:
    why = answer.explanation
    lines = [f"The {why.engine or 'store'} answered, with a confidence of {answer.confidence:.2f}."]
    lines += [f"  because {why.reason}"] * bool(why.reason)
    for source in why.sources:
        turn = "" if source.turn is None else f", in message {source.turn + 1}"
        lines.append(f'  {source.tool}.{source.argument} is from "{source.words}"{turn}')
    lines += [f'  no argument takes "{loose.words}"' for loose in why.loose]
    lines += [f"  runner-up, at {chance:.2f}: {other}" for other, chance in why.runners_up]
    return "\n".join(map(printable, lines))


def _lines() -> Iterator[tuple[str, str]]:
    """Bytes that are not UTF-8 survive as surrogates, which the encoder then refuses by name."""
    for number, line in enumerate(sys.stdin.buffer, 1):
        yield f"line {number}: ", line.decode("utf-8-sig", "surrogateescape").rstrip("\r\n")


def evaluate(
    store: options.StoreDir,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH...]", help="Examples. Default: the gate's cases.")
    ] = None,
    as_json: options.Json = False,
    floor: options.Floor = None,
    version: options.VersionNumber = None,
    min_accuracy: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="Exit with 3 below this share, from 0 to 1."),
    ] = None,
    against: Annotated[
        int | None, typer.Option(metavar="VERSION", help="List the cases that broke and were mended since.")
    ] = None,
    maps: options.Map = None,
    device: options.Device = "auto",
) -> None:
    """Score a version's answers, and list the misses. Of a folder, test.* is scored."""

    with showing() as progress:
        result = toolkeep.evaluate(
            store,
            *paths or (),
            version=version,
            floor=floor,
            against=against,
            device=device,
            mapping=options.mapping(maps),
            progress=progress,
        )
    if as_json:
        print_json(result.to_json())
    else:
        print_evaluation(result, against)
        suggest(f"toolkeep learn {store} MORE_EXAMPLES" if result.misses else f"toolkeep serve {store}")
    if min_accuracy is not None and result.accuracy < min_accuracy:
        err.print(
            f"error: the accuracy is {result.overall}, below --min-accuracy {min_accuracy:g}", style="red"
        )
        raise typer.Exit(3)
