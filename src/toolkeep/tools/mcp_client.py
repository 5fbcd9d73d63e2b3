"""The tools of a running MCP server, through the official SDK."""

import os
import re
import shlex
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from functools import cached_property, partial
from typing import Any

from toolkeep.errors import InputError, ToolkeepError, require
from toolkeep.tools.call import Call
from toolkeep.tools.definitions import check_count, read_tool
from toolkeep.tools.limits import MAX_TOOLS
from toolkeep.tools.tool import Tool

TIMEOUT_SECONDS = 120.0
HEADERS = "TOOLKEEP_MCP_HEADERS"
"""An environment variable, because keys on a command line are shown to every user of the machine."""

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([!-~][ -~]*)", re.ASCII)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


class McpServer:
    """A connection. The SDK is asynchronous, so its event loop runs in a thread behind `portal`."""

    def __init__(self, portal: Any, client: Any) -> None:
        self._portal, self._client = portal, client

    @cached_property
    def definitions(self) -> dict[str, dict[str, Any]]:
        """Every page of the server's list."""
        found: dict[str, dict[str, Any]] = {}
        cursors: set[str | None] = set()
        cursor = None
        while cursor not in cursors and len(cursors) <= MAX_TOOLS:
            cursors.add(cursor)
            try:
                page = self._portal.call(partial(self._client.list_tools, cursor=cursor))
            except Exception as error:
                raise ToolkeepError(f"the MCP server did not list its tools: {_cause(error)}") from error
            for tool in page.tools:
                found[tool.name] = {
                    "name": tool.name,
                    "description": tool.description,
                    "inputSchema": tool.input_schema,
                    "annotations": tool.annotations and tool.annotations.model_dump(mode="json"),
                }
            check_count(len(found))
            if (cursor := page.next_cursor) is None:  # An empty one is a cursor like any other.
                return found
        raise ToolkeepError("the MCP server's list of tools never ends; check how it sets nextCursor")

    def tools(self) -> list[Tool]:
        try:
            return [read_tool(definition) for definition in self.definitions.values()]
        except InputError as error:
            raise InputError(f"MCP server: {error}") from error

    def run(self, call: Call) -> Any:
        try:
            result = self._portal.call(self._client.call_tool, call.name, call.arguments)
        except Exception as error:
            raise ToolkeepError(f"the tool {call.name} failed: {_cause(error)}") from error
        text = "\n".join(part.text for part in result.content if part.type == "text")
        if result.is_error:
            raise ToolkeepError(f"the tool {call.name} failed: {text}")
        if (value := result.structured_content) is not None:
            # Servers wrap a result that is no object as {"result": ...}.
            return value["result"] if isinstance(value, dict) and value.keys() == {"result"} else value
        if all(part.type == "text" for part in result.content):
            return text
        return [part.model_dump(mode="json", by_alias=True, exclude_none=True) for part in result.content]


def _headers() -> dict[str, str]:
    headers = {}
    for number, line in enumerate(os.environ.get(HEADERS, "").splitlines(), 1):
        if header := _HEADER.fullmatch(line.strip()):
            headers[header[1]] = header[2]
        elif line.strip():  # It is not quoted, since it may be a key.
            raise InputError(f'{HEADERS}, line {number}: write each header as "Name: value", in ASCII')
    return headers


@asynccontextmanager
async def _at_url(mcp: Any, url: str) -> AsyncIterator[Any]:
    """Streamable HTTP, or else the older transport over SSE, told apart as the protocol prescribes."""
    import httpx2
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client

    headers, statuses = _headers(), list[int]()

    async def note(response: httpx2.Response) -> None:
        statuses.append(response.status_code)  # The SDK's errors do not tell it.

    def http_client(*_: Any, **__: Any) -> httpx2.AsyncClient:
        timeout = httpx2.Timeout(30, read=300)  # The SDK's own, which let a stream be silent for a while.
        return httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks={"response": [note]})

    async with AsyncExitStack() as stack:
        try:
            try:
                transport = streamable_http_client(
                    url, http_client=await stack.enter_async_context(http_client())
                )
                client = await stack.enter_async_context(_client(mcp, transport))
            except Exception:
                if not statuses or statuses[-1] not in (400, 404, 405):
                    raise
                transport = sse_client(url, httpx_client_factory=http_client)
                client = await stack.enter_async_context(_client(mcp, transport, mode="legacy"))
        except Exception as error:
            if statuses and statuses[-1] in (401, 403):
                raise InputError(
                    f"the MCP server refused the connection with status {statuses[-1]}; "
                    f'give the headers that it needs, as in {HEADERS}="Authorization: Bearer KEY"'
                ) from error
            raise
        yield client


def _client(mcp: Any, transport: Any, **options: Any) -> Any:
    return mcp.Client(transport, read_timeout_seconds=TIMEOUT_SECONDS, **options)


def _started(mcp: Any, address: str) -> Any:
    if not (words := shlex.split(address, posix=os.name != "nt")):
        raise ValueError("the command is empty")
    command, *arguments = (word.strip('"') for word in words) if os.name == "nt" else words
    # The whole environment, as when the user types this command: servers take their keys from it.
    server = mcp.StdioServerParameters(command=command, args=arguments, env=dict(os.environ))
    return _client(mcp, mcp.stdio_client(server, errlog=sys.__stderr__))


@contextmanager
def connect(address: str) -> Iterator[McpServer]:
    """Reach a server at a URL, or start one from a command line and stop it afterwards."""
    mcp = require("mcp", "mcp")
    from anyio.from_thread import start_blocking_portal

    # Closed by hand, so that the caller's own error is not wrapped in the SDK's exception groups.
    stack = ExitStack()
    try:
        try:
            portal = stack.enter_context(start_blocking_portal())
            opener = _at_url if address.lower().startswith(("http://", "https://")) else _started
            client = stack.enter_context(portal.wrap_async_context_manager(opener(mcp, address)))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"cannot reach the MCP server: {_cause(error)}; give its URL, or the command that starts it"
            ) from error
        yield McpServer(portal, client)
    finally:
        try:
            stack.close()
        except ExceptionGroup as error:
            raise ToolkeepError(f"the connection to the MCP server broke: {_cause(error)}") from error
