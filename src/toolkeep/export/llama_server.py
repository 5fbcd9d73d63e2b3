"""A stock llama-server on loopback, for as long as a block lasts."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkeep.errors import InputError, ToolkeepError

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_PATIENCE_SECONDS = 300


def find_llama_server() -> str:
    wanted = os.environ.get("TOOLKEEP_LLAMA_SERVER") or "llama-server"
    if program := shutil.which(wanted):
        return program
    raise InputError(
        f"{wanted} was not found; install llama.cpp, and put llama-server on PATH "
        "or its path in TOOLKEEP_LLAMA_SERVER"
    )


@dataclass(frozen=True)
class LlamaServer:
    url: str

    def send(self, path: str, body: dict[str, Any] | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        with _DIRECT.open(request, timeout=_PATIENCE_SECONDS) as response:
            return json.load(response)

    def reply(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> dict[str, Any]:
        """The assistant's message. Output that the server cannot parse is returned as text."""
        body = {"messages": messages, "tools": tools, "temperature": 0, "parallel_tool_calls": True}
        try:
            return dict(self.send("/v1/chat/completions", body)["choices"][0]["message"])
        except urllib.error.HTTPError as error:
            with error:
                text = error.read().decode(errors="replace")
            if error.code == 500:
                return {"role": "assistant", "content": text}
            raise ToolkeepError(f"llama-server refused a request: {text[:500]}") from error
        except OSError as error:
            raise ToolkeepError(f"llama-server stopped answering: {error}") from error


@contextmanager
def llama_server(weights: Path, *arguments: str) -> Iterator[LlamaServer]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [find_llama_server(), "-m", str(weights), "--jinja", "--host", "127.0.0.1", "--port", str(port)]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*command, *arguments], stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        try:
            server = LlamaServer(f"http://127.0.0.1:{port}")
            if not _ready(server, process):
                output.seek(0)
                raise ToolkeepError(
                    f"llama-server did not start: {output.read()[-800:].decode(errors='replace')}"
                )
            yield server
        finally:
            process.kill()
            process.wait()


def _ready(server: LlamaServer, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            server.send("/health")
            return True
        time.sleep(0.05)
    return False
