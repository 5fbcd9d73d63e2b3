"""The `toolkeep` command: its subcommands, and how errors become exit statuses."""

import logging
import os
import re
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import toolkeep
from toolkeep.cli import (
    bench,
    call,
    cases,
    check,
    demo,
    examples,
    export,
    history,
    learn,
    report,
    review,
    serve,
)
from toolkeep.cli.output import err, out
from toolkeep.cli.tables import print_findings
from toolkeep.errors import ToolkeepError

app = typer.Typer(
    help="Teach a small model new tools without its forgetting the old ones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_command: Callable[..., None]
for _command in (demo.demo, learn.init, learn.learn, learn.retire, learn.rebuild, call.call):
    app.command()(_command)
app.command("eval")(call.evaluate)
for _command in (review.review, cases.pin, cases.erase, history.status, history.rollback, history.prune):
    app.command()(_command)
for _command in (check.check, examples.examples, serve.serve, export.export):
    app.command()(_command)
bench.register(app)
report.register(app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        out.print(f"toolkeep {version('toolkeep')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        err.print("warning: " * warning + record.getMessage(), style="yellow" if warning else None)


def main() -> None:
    # NumPy's products here are small, and its idle threads would spin on the cores that the encoder needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    log = logging.getLogger("toolkeep")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.DEBUG if os.environ.get("TOOLKEEP_DEBUG") else logging.INFO)
    # Under torchrun every process runs the command, and the first speaks for all.
    out.quiet = err.quiet = os.environ.get("RANK", "0") != "0" and "WORLD_SIZE" in os.environ
    try:
        app(prog_name="toolkeep")
    except ToolkeepError as error:
        if isinstance(error, toolkeep.GateRefused):
            print_findings(error.findings)
        err.quiet = False
        err.print(f"error: {error}", style="red")
        sys.exit(error.exit_status)
    except RuntimeError as error:
        # gloo reports a peer's death as a plain RuntimeError, and NCCL as a subclass of it.
        if "WORLD_SIZE" not in os.environ or not re.search(
            r"gloo|nccl|Connection (closed|reset)", str(error), re.I
        ):
            raise
        err.quiet = False
        cause = str(error).splitlines()[0][:200]
        err.print(f"error: another process has stopped ({cause}); run the same command to go on", style="red")
        sys.stderr.flush()
        os._exit(1)  # An orderly exit would wait for the process that is gone.
