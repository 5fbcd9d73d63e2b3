"""`toolkeep review`."""

from pathlib import Path
from typing import Annotated

import typer

import toolkeep
from toolkeep.cli import options
from toolkeep.cli.output import err


def review(
    store: options.StoreDir,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", help="Requests for the inbox: plain lines, tables or logs."),
    ] = None,
    port: Annotated[int, typer.Option(help="The port on loopback; 0 takes any free one.")] = 0,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """See what the store gets wrong, fix it, and learn, in a page for your browser."""

    def ready(link: str) -> None:
        err.print(
            "Open this link, and keep it to yourself. Ctrl-C ends the review; decisions are saved as you go."
        )
        print(link, flush=True)

    settings = options.settings(config, assignments)
    toolkeep.run_review(store, *paths or (), port=port, settings=settings, ready=ready)
