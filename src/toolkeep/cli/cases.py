"""The commands about single examples: `pin` and `erase`."""

from pathlib import Path
from typing import Annotated

import typer

from toolkeep.cli import options
from toolkeep.cli.mapping import Map, mapping
from toolkeep.cli.output import out, suggest

_SHOWN = 10


def pin(
    store: options.StoreDir,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files of examples.")],
    remove: Annotated[bool, typer.Option("--remove", help="Unpin these requests.")] = False,
    maps: Map = None,
) -> None:
    """Make examples a gate: an update that breaks one is refused. They are never trained on."""
    from toolkeep.cli.progress import showing
    from toolkeep.cli.tables import print_outcomes
    from toolkeep.workflows.pin import pin

    with showing() as progress:
        update = pin(store, *paths, remove=remove, mapping=mapping(maps), progress=progress)
    assert update.test is not None
    if update.test.misses:
        print_outcomes("Wrong now, and guarded once right", update.test.misses)
    pins = update.test.overall
    state = f"Version {update.version} is now current" if update.changed else "Nothing changed"
    out.print(f"{state}. Pinned cases: {pins.total}, of which {pins.correct} are right.")
    suggest(f"toolkeep learn {store} MORE_EXAMPLES")


def erase(
    store: options.StoreDir,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH...]", help="Examples whose requests to erase.")
    ] = None,
    matching: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Erase each example that holds this text, in any case.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be erased, and stop.")] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Also delete older weights that learned it.")
    ] = False,
    seed: options.Seed = 0,
    maps: Map = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Remove examples from every version for good, and refit what learned from them."""
    from toolkeep.cli.progress import showing
    from toolkeep.data.reading.faults import count, printable
    from toolkeep.workflows.erase import erase

    with showing() as progress:
        done = erase(
            store,
            *paths or (),
            matching=matching,
            dry_run=dry_run,
            prune=prune,
            seed=seed,
            settings=options.settings(config, assignments, None),
            mapping=mapping(maps),
            progress=progress,
        )
    what = f"{count(len(done.requests), 'request')} and {count(done.log_lines, 'line')} of logs"
    if dry_run:
        for request in done.requests[:_SHOWN]:
            out.print(f"  {printable(request)}")
        out.print(f"Dry run: this would erase {what}.")
    elif done.requests or done.log_lines:
        out.print(f"Erased {what}. Version {done.version} is current.")
    else:
        out.print("Nothing in the store matches.")
    if done.pruned:
        out.print(f"Deleted the weights of version {', '.join(map(str, done.pruned))}.")
    if done.still_learned:
        out.print(f"The weights of version {', '.join(map(str, done.still_learned))} have learned from them.")
    if dry_run:
        suggest("the same command without --dry-run; with --prune, it also deletes those weights")
    elif done.still_learned:
        suggest(f"toolkeep prune {store} --keep 0, to delete those weights")


def register(app: typer.Typer) -> None:
    for command in (pin, erase):
        app.command()(command)
