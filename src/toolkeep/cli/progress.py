"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from toolkeep.cli.output import err
from toolkeep.data.reading.faults import printable
from toolkeep.progress import Listener, Progress

_LOG_SECONDS = 15


def clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02d}"


def _details(progress: Progress) -> str:
    more = "at least " * progress.open_ended
    parts = [f"{progress.done} of {more}{progress.total}"]
    if progress.loss is not None:
        parts.append(f"loss {progress.loss:.3f}")
    if progress.seconds_left is not None:
        parts.append(f"{more}{clock(progress.seconds_left)} left")
    return ", ".join(parts)


@contextmanager
def showing() -> Iterator[Listener]:
    if not err.is_terminal:
        stage, shown = "", time.monotonic()

        def log(progress: Progress) -> None:
            nonlocal stage, shown
            begins = progress.stage != stage and progress.loss is not None
            if begins or time.monotonic() - shown >= _LOG_SECONDS:
                err.print(f"{progress.stage}: {_details(progress)}")
                stage, shown = progress.stage, time.monotonic()

        yield log
        return
    with Live(
        Text("Loading..."), console=err, transient=True, auto_refresh=False, redirect_stdout=False
    ) as live:
        live.refresh()

        def draw(progress: Progress) -> None:
            row = Table.grid(padding=(0, 1))
            row.add_row(
                Text(printable(progress.stage)),
                ProgressBar(progress.total, progress.done, 20),
                _details(progress),
            )
            live.update(row, refresh=True)

        yield draw
