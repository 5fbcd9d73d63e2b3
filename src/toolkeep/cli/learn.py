"""The commands that make versions: `init`, `learn`, `retire` and `rebuild`."""

from pathlib import Path
from typing import Annotated

import typer

import toolkeep
from toolkeep.cli import options
from toolkeep.cli.output import out, suggest
from toolkeep.cli.progress import clock, showing
from toolkeep.cli.tables import print_findings, print_scores

Syntax = Annotated[str | None, typer.Option(metavar="hermes|compact", help="How calls are written.")]


def init(
    store: options.StoreDir,
    engine: options.Engine = None,
    reader: options.Reader = None,
    encoder: options.Encoder = None,
    model: options.Model = None,
    syntax: Syntax = None,
    full: options.Full = None,
    rank: options.Rank = None,
    top_layers: options.TopLayers = None,
) -> None:
    """Make an empty store. Its engine is auto, or generator if only the generator's flags are given."""
    from toolkeep.store.store import Store

    tuning = options.tuning(full, rank, top_layers)
    toolkeep.init(
        store, engine=engine, reader=reader, encoder=encoder, model=model, syntax=syntax, tuning=tuning
    )
    made = Store(store).current()
    out.print(f"Made the store {store} for {made.models}, with the engine {made.engine}.")
    suggest(f"toolkeep learn {store} TOOLS [EXAMPLES]")


def learn(
    store: options.StoreDir,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="Files of tools or examples, or folders.")
    ] = None,
    strategy: Annotated[
        str | None,
        typer.Option(help="The generator's: balanced (the default), replay, sequential, mixed, ewc, der..."),
    ] = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and stop.")] = False,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL.OLD=NEW", help="An argument was renamed: keep its examples."),
    ] = None,
    corrections: Annotated[
        bool | None, typer.Option(help="The examples must stay right for good. Default: if there are few.")
    ] = None,
    skip_faulty: Annotated[
        bool, typer.Option("--skip-faulty", help="Leave faulty rows out, counted.")
    ] = False,
    minutes: options.Minutes = None,
    maps: options.Map = None,
    now: options.Now = None,
    module: options.Module = None,
    mcp: options.Mcp = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Teach new or changed tools, as a new version, unless that harms earlier ones."""
    from toolkeep.tools.running import open_runner

    settings = options.settings(config, assignments, minutes)
    with open_runner(module=module, mcp=mcp) as runner:
        tools = runner.tools()
    with showing() as progress:
        update = toolkeep.learn(
            store,
            *paths or (),
            tools=tools,
            renames=rename or (),
            corrections=corrections,
            strategy=strategy,
            seed=seed,
            settings=settings,
            force=force,
            dry_run=dry_run,
            skip_faulty=skip_faulty,
            mapping=options.mapping(maps),
            now=now,
            progress=progress,
        )
    if not dry_run:
        return _report(store, update)
    for tool, lines in update.differences.items():
        out.print("\n  ".join([tool, *lines]))
    out.print("Dry run: the store is unchanged." if update.differences else "Dry run: no tool would change.")
    return suggest("the same command without --dry-run")


def retire(
    store: options.StoreDir,
    tools: Annotated[list[str] | None, typer.Argument(metavar="TOOL...", help="The tools' names.")] = None,
    unlearn: Annotated[
        bool, typer.Option("--unlearn", help="Also train a generator to decline, now.")
    ] = False,
    taken_over: Annotated[
        bool, typer.Option("--taken-over", help="Other tools answer these requests now: do not decline them.")
    ] = False,
    seed: options.Seed = 0,
    force: options.Force = False,
    minutes: options.Minutes = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Stop calling tools, at once, as a new version."""

    settings = options.settings(config, assignments, minutes)
    with showing() as progress:
        update = toolkeep.retire(
            store,
            *tools or (),
            unlearn=unlearn,
            taken_over=taken_over,
            seed=seed,
            settings=settings,
            force=force,
            progress=progress,
        )
    if tools and not taken_over:
        out.print(
            "These requests now get no call. To let another tool answer them, repeat this with --taken-over."
        )
    _report(store, update)


def rebuild(
    store: options.StoreDir,
    engine: options.Engine = None,
    reader: options.Reader = None,
    encoder: options.Encoder = None,
    model: options.Model = None,
    syntax: Syntax = None,
    full: options.Full = None,
    rank: options.Rank = None,
    top_layers: options.TopLayers = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    minutes: options.Minutes = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Train a new version anew on all stored examples, also with another engine, model or syntax."""

    settings, tuning = options.settings(config, assignments, minutes), options.tuning(full, rank, top_layers)
    with showing() as progress:
        update = toolkeep.rebuild(
            store,
            engine=engine,
            reader=reader,
            encoder=encoder,
            model=model,
            syntax=syntax,
            tuning=tuning,
            seed=seed,
            settings=settings,
            force=force,
            progress=progress,
        )
    _report(store, update)


def _report(store: Path, update: "toolkeep.Update") -> None:
    if not update.changed:
        out.print(f"Nothing is new; {store} stays at version {update.version}.")
        return suggest(f"toolkeep status {store}")
    if update.steps:
        out.print(
            f"Trained {update.steps} steps on {update.examples_trained:,} examples, repeats included, "
            f"in {clock(update.seconds)}. Why it stopped: {update.stopped_by}.\n"
        )
    if update.findings:
        print_findings(update.findings)
        out.print()
    if update.advice:
        out.print("\n".join(update.advice) + "\n")
    if update.test:
        print_scores("Test rows", update.test)
        out.print()
    forced = any(finding.verdict == "harmed" for finding in update.findings)
    out.print(f"Version {update.version} is now current{', by force' * forced}.")
    return suggest(f'toolkeep call {store} "YOUR REQUEST"')
