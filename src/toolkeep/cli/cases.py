"""The commands about single examples: `pin` and `erase`."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

import toolkeep
from toolkeep.cli import options
from toolkeep.cli.output import ask, out, suggest
from toolkeep.cli.progress import showing
from toolkeep.cli.tables import print_outcomes
from toolkeep.data.reading.faults import printable

_SHOWN, _LONGEST = 10, 200


def pin(
    store: options.StoreDir,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files of examples.")],
    remove: Annotated[bool, typer.Option("--remove", help="Unpin these requests.")] = False,
    maps: options.Map = None,
) -> None:
    """Make examples a gate: an update that breaks one is refused. They are never trained on."""

    with showing() as progress:
        update = toolkeep.pin(store, *paths, remove=remove, mapping=options.mapping(maps), progress=progress)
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
        list[Path] | None, typer.Argument(metavar="[PATH...]", help="Files of the examples to erase.")
    ] = None,
    matching: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Erase each example that holds these whole words, in any case."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be erased, and stop.")] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Also prune the older versions that learned from them.")
    ] = False,
    seed: options.Seed = 0,
    maps: options.Map = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Remove examples, and all that learned from them, from every version for good."""

    def confirm(found: "toolkeep.Erased") -> bool:
        _show(found)
        return yes or ask(f"Erase {found} for good?", f"erasing {found} needs a yes")

    with ExitStack() as stack:
        # The bar starts with the training, or it would draw over the question.
        bar = cache(lambda: stack.enter_context(showing()))
        done = toolkeep.erase(
            store,
            *paths or (),
            matching=matching,
            confirm=confirm,
            dry_run=dry_run,
            prune=prune,
            seed=seed,
            settings=options.settings(config, assignments),
            mapping=options.mapping(maps),
            progress=lambda step: bar()(step),
        )
    if not done.anything:
        out.print("Nothing in the store matches.")
    elif dry_run:
        _show(done)
        out.print(f"Dry run: this would erase {done}.")
        suggest("the same command without --dry-run")
    else:
        out.print(f"Erased {done}. Version {done.version} is current.")
        if done.pruned:
            out.print(f"Deleted the weights of version {', '.join(map(str, done.pruned))}.")
        elif done.to_refit:
            numbers = ", ".join(map(str, done.to_refit))
            out.print(
                f"Version {numbers} lost what learned from them, which is trained again when it is next used."
            )


def _show(found: "toolkeep.Erased") -> None:
    step = max(1, len(found.requests) // _SHOWN)
    for request in (sample := found.requests[::step][:_SHOWN]):
        out.print(f"  {printable(request[:_LONGEST])}{'...' * (len(request) > _LONGEST)}")
    if more := len(found.requests) - len(sample):
        out.print(f"  ... and {more:,} more")
    for folder in found.copies:
        out.print(f"  the report or export in {folder}")
