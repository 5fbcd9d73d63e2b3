"""The fallback model's calls, kept as examples that `toolkeep learn` reads."""

import json
import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from toolkeep.data.calls import read_calls
from toolkeep.data.chat import to_chat
from toolkeep.data.validation import validated
from toolkeep.errors import InputError
from toolkeep.serve.reply import Reply
from toolkeep.serve.request import ChatRequest
from toolkeep.tools.definitions import read_tool
from toolkeep.tools.tool import Catalog

log = logging.getLogger(__name__)


class ExampleLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._append(b"")
        except OSError as error:
            raise InputError(f"{path}: cannot write the log ({error.strerror}); choose another") from error

    def record(self, request: ChatRequest, reply: Reply, catalog: Catalog) -> bool:
        """Append the reply if it is a sound label for the request. A failure costs only the example."""
        # A forced call is not the model's choice. And calls after results, without the replies that
        # end a loop, would teach a model never to stop.
        if not reply.tool_calls or request.required or request.example.steps or reply.stopped != "stop":
            return False
        try:
            row = _row(request, reply, catalog)
            self._append(json.dumps(row).encode() + b"\n")
        except (InputError, OSError) as error:
            log.warning("%s: a call of the fallback model was not logged: %s", self._path, error)
            return False
        return True

    def _append(self, line: bytes) -> None:
        # Opened each time, so that the file can be moved away for learning while the server runs.
        lock = FileLock(self._path.with_name(f".{self._path.name}.lock"))
        with lock, open(self._path, "ab", buffering=0, opener=_private) as file:
            end = file.tell()
            if file.write(line) != len(line):
                file.truncate(end)  # Half a line would make the whole file unreadable.
                raise OSError("the disk is full")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _row(request: ChatRequest, reply: Reply, catalog: Catalog) -> dict[str, Any]:
    """Checked as `learn` checks it, since one faulty row would make it refuse the file."""
    example = replace(request.example, calls=read_calls(reply.tool_calls), generated=True)
    earlier = [call for turn in example.history for call in turn.calls]
    called = {call.name for call in (*earlier, *example.calls)}
    # A row defines only the tools that the store lacks: a client cannot redefine one that it has.
    unknown = called - catalog.keys()
    new = [read_tool(tool) for tool in request.body.get("tools") or () if tool["function"]["name"] in unknown]
    row = to_chat(validated(example, catalog.with_tools(new)))
    return row | ({"tools": [tool.to_openai() for tool in new]} if new else {})
