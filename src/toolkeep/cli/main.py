"""The `toolkeep` command: its subcommands, and how errors become exit statuses."""

import importlib.util
import logging
import sys

import typer

from toolkeep.cli.output import err
from toolkeep.errors import ToolkeepError

app = typer.Typer(
    help="Teach a small language model new tools without its forgetting the old ones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _root() -> None:
    pass


for _name in ("demo", "learn", "call", "history", "check", "examples", "serve", "export", "bench", "report"):
    if importlib.util.find_spec(f"toolkeep.cli.{_name}"):
        importlib.import_module(f"toolkeep.cli.{_name}").register(app)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        err.print("warning: " * warning + record.getMessage(), style="yellow" if warning else None)


def main() -> None:
    log = logging.getLogger("toolkeep")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="toolkeep")
    except ToolkeepError as error:
        err.print(f"error: {error}", style="red")
        sys.exit(error.exit_status)
