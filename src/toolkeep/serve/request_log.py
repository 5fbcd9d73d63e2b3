"""The requests that a server gets, without labels, for the inbox of `toolkeep review`."""

import asyncio
import logging
from pathlib import Path
from typing import Any

from toolkeep.data.example import Example
from toolkeep.data.reading.chat import to_chat
from toolkeep.serve.log_file import LogFile, write_row
from toolkeep.values.now import current, stated_now

log = logging.getLogger(__name__)


class RequestLog:
    def __init__(self, path: Path) -> None:
        self._file = LogFile(path)

    async def record(self, example: Example) -> None:
        """A failure costs only the row."""
        try:
            await asyncio.to_thread(self._append, example)
        except OSError as error:
            log.warning("%s: a request was not logged: %s", self._file.path, error)

    def _append(self, example: Example) -> None:
        # With no reply, so that `learn` cannot take the row for an example of no call.
        row: dict[str, Any] = {"messages": to_chat(example)["messages"][:-1]}
        if not stated_now(example.system):
            row["now"] = current(example.system).replace(tzinfo=None).isoformat(timespec="minutes")
        with self._file.opened() as file:
            write_row(file, row)
