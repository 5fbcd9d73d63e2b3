"""`toolkeep report`."""

from pathlib import Path
from typing import Annotated

import typer

from toolkeep.cli import output


def report(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="Sweeps made by bench, ledgers of results, or stores."),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. Default: report in the first DIR.")
    ] = None,
) -> None:
    """Draw results as one HTML page, with PNG, CSV and LaTeX files beside it."""
    from toolkeep.paper.report import write_report

    output.out.print(str(write_report(folders, out)))
    output.suggest("open that page in a browser")


def register(app: typer.Typer) -> None:
    app.command()(report)
