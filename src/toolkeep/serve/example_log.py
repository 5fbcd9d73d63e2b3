"""The fallback model's calls, kept as examples that `toolkeep learn` reads."""

import asyncio
import json
import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from toolkeep.data.example import Example
from toolkeep.data.reading.calls import read_calls
from toolkeep.data.reading.chat import to_chat
from toolkeep.data.reading.definitions import Definitions
from toolkeep.data.reading.faults import printable
from toolkeep.data.reading.readers.rows import offered_tools, read_examples
from toolkeep.data.reading.validation import validated
from toolkeep.errors import InputError
from toolkeep.serve.log_file import LogFile, write_row
from toolkeep.serve.reply import Reply
from toolkeep.serve.request import ChatRequest
from toolkeep.serve.scheduler import Scheduler
from toolkeep.tools.definitions import read_tool
from toolkeep.tools.syntax import get_syntax
from toolkeep.tools.tool import Catalog

log = logging.getLogger(__name__)


class ExampleLog:
    """One faulty row would make `learn` refuse the file, so each is first checked as `learn` checks it."""

    def __init__(self, path: Path, scheduler: Scheduler) -> None:
        self._file, self._scheduler = LogFile(path), scheduler
        self._defined, self._inode, self._read_to = Definitions(), 0, 0

    async def record(self, request: ChatRequest, reply: Reply, catalog: Catalog) -> bool:
        """Append the reply if it is a sound label for the request. A failure costs only the example."""
        # A forced call is not the model's choice. And calls after results, without the replies that
        # end a loop, would teach a model never to stop.
        if not reply.tool_calls or request.required or request.results or reply.stopped != "stop":
            return False
        try:
            example, row = await asyncio.to_thread(_row, request, reply, catalog)
            await asyncio.wrap_future(self._scheduler.check(_as_one_text(example, catalog)))
            await asyncio.to_thread(self._append, row)
        except (InputError, OSError) as error:
            log.warning(
                "%s: a call of the fallback model was not logged: %s", self._file.path, printable(str(error))
            )
            return False
        return True

    def _append(self, row: dict[str, Any]) -> None:
        with self._file.opened() as file:
            self._read_definitions(file)
            if "tools" in row and (conflicts := self._defined.carry(row["tools"], "an earlier row")):
                raise InputError(next(iter(conflicts.values())))
            write_row(file, row)

    def _read_definitions(self, file: BinaryIO) -> None:
        """Rows of one file must agree on a tool, and an earlier run or another server may have written some."""
        status = os.fstat(file.fileno())
        if status.st_ino != self._inode or status.st_size < self._read_to or not status.st_size:
            self._defined, self._inode, self._read_to = Definitions(), status.st_ino, 0
        file.seek(self._read_to)
        for line in file.read().splitlines():
            with suppress(InputError, ValueError, KeyError, TypeError):  # Most rows define nothing.
                self._defined.carry(json.loads(line)["tools"], "an earlier row")
        self._read_to = file.tell()


def _row(request: ChatRequest, reply: Reply, catalog: Catalog) -> tuple[Example, dict[str, Any]]:
    if request.example is None:
        raise InputError(request.unreadable)
    example = replace(request.example, calls=read_calls(reply.tool_calls), generated=True)
    earlier = [call for turn in example.history for call in turn.calls]
    # A row defines only the tools that the store lacks: a client cannot redefine one that it has.
    unknown = {call.name for call in (*earlier, *example.calls)} - catalog.keys()
    new = [read_tool(tool) for name, tool in (request.offered or {}).items() if name in unknown]
    example = validated(example, catalog.with_tools(new))
    row = to_chat(example) | ({"tools": [tool.to_json() for tool in new]} if new else {})
    # In a file, markers such as <tool_call> and <tools> in the text are read as calls and definitions.
    read_back = read_examples(row, "")
    if [other.key for other in read_back] != [example.key] or offered_tools(row, read_back) != row.get(
        "tools"
    ):
        raise InputError("its text holds markers that would be read as calls or as tools")
    return example, row


def _as_one_text(example: Example, catalog: Catalog) -> Example:
    """All that an engine may have to fit in when it learns the example, in the longest syntax."""
    turns, write = [turn for turn in example.turns if turn.role != "system"], get_syntax("hermes").write
    texts = [f"{turn.role}: {turn.content}{write(turn.calls, catalog)}" for turn in turns]
    return Example("\n".join([*texts, write(example.calls, catalog)]))
