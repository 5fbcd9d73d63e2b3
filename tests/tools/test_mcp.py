"""Against real servers of the official SDK, on stdio and on loopback."""

import shlex
import socket
import sys
import threading
from contextlib import contextmanager

import pytest

from toolkeep.errors import InputError, ToolkeepError
from toolkeep.tools.call import Call
from toolkeep.tools.running import open_runner
from toolkeep.tools.tool import Catalog, Tool

pytest.importorskip("mcp")

SERVER = '''
from mcp.server import MCPServer

server = MCPServer("numbers")

@server.tool(annotations={'readOnlyHint': True})
def divide(a: int, b: int) -> float:
    """Divide a by b."""
    return a / b

server.run()
'''

PAGED = """
import sys
import anyio
from mcp import stdio_server, types
from mcp.server import Server

async def list_tools(context, params):
    page = int(params.cursor or 0) if params else 0
    following = str(page + 1) if page < 2 else sys.argv[1] or None
    tool = types.Tool(name=f"tool{page}", input_schema={"type": "object"})
    return types.ListToolsResult(tools=[tool], next_cursor=following)

async def main():
    server = Server("pages", on_list_tools=list_tools)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""


def command(tmp_path, source, *arguments):
    (path := tmp_path / "my server.py").write_text(source)
    return shlex.join([sys.executable, str(path), *arguments])


def test_tools_are_listed_and_run(tmp_path):
    with pytest.raises(InputError, match="integer"), open_runner(mcp=command(tmp_path, SERVER)) as runner:
        catalog = Catalog(runner.tools())
        assert (catalog["divide"].description, catalog["divide"].required) == ("Divide a by b.", ["a", "b"])
        assert runner.run(Call("divide", {"a": 1, "b": 4}), catalog) == 0.25
        with pytest.raises(ToolkeepError, match="divide failed"):
            runner.run(Call("divide", {"a": 1, "b": 0}), catalog)
        runner.run(Call("divide", {"a": 1, "b": "x"}), catalog)


def test_every_page_is_read(tmp_path):
    with open_runner(mcp=command(tmp_path, PAGED, "")) as runner:
        assert [tool.name for tool in runner.tools()] == ["tool0", "tool1", "tool2"]


def test_an_empty_cursor_leads_to_a_page(tmp_path):
    source = PAGED.replace("int(params.cursor or 0)", "[None, '', '2'].index(params.cursor)")
    with open_runner(mcp=command(tmp_path, source.replace("str(page + 1)", "['', '2'][page]"), "")) as runner:
        assert [tool.name for tool in runner.tools()] == ["tool0", "tool1", "tool2"]


def test_a_server_s_own_mark_counts_even_if_the_store_lacks_it(tmp_path):
    marked = SERVER.replace("readOnlyHint", "destructiveHint")
    with open_runner(mcp=command(tmp_path, marked)) as runner:
        (tool,) = runner.tools()
        assert tool.destructive
        with pytest.raises(InputError, match="only after a yes"):
            runner.run(Call("divide", {"a": 1, "b": 4}), Catalog([Tool("divide", "", tool.parameters)]))


@pytest.mark.parametrize("given", ["", "annotations={'title': 'Divide'}"])
def test_a_tool_without_hints_needs_a_yes_unless_the_user_s_definition_has_one(tmp_path, given):
    silent, asked = SERVER.replace("annotations={'readOnlyHint': True}", given), []
    with open_runner(mcp=command(tmp_path, silent), confirm=lambda c: not asked.append(c)) as runner:
        (tool,) = runner.tools()
        for b, hints in enumerate([{}, {"readOnlyHint": True}, {"destructiveHint": False}], 1):
            catalog = Catalog([Tool("divide", "", tool.parameters, hints)])
            assert runner.run(Call("divide", {"a": 6, "b": b}), catalog) == 6 / b
    assert asked == [Call("divide", {"a": 6, "b": 1})]


def test_pages_that_go_round_are_refused(tmp_path):
    with pytest.raises(ToolkeepError, match="never ends"), open_runner(mcp=command(tmp_path, PAGED, "1")):
        pass


def test_a_server_that_does_not_start(tmp_path):
    for line in ("", "'unclosed", shlex.quote(str(tmp_path / "missing")), command(tmp_path, "pass")):
        with pytest.raises(InputError, match="cannot reach"), open_runner(mcp=line):
            pass


@contextmanager
def at_url(transport, key=None):
    """The URL of a server that answers 401 unless it is sent `key` and a second header."""
    uvicorn = pytest.importorskip("uvicorn")
    from mcp.server import MCPServer
    from starlette.responses import Response

    def double(n: int) -> int:
        return 2 * n

    tools = MCPServer("numbers")
    tools.tool(annotations={"destructiveHint": False})(double)
    app = tools.sse_app(sse_path="/mcp") if transport == "sse" else tools.streamable_http_app()
    needed = {(b"authorization", f"Bearer {key}".encode()), (b"x-team", b"a: b")} if key else set()

    async def guarded(scope, receive, send):
        refused = scope["type"] == "http" and not needed <= set(scope["headers"])
        await (Response(status_code=401) if refused else app)(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(guarded, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join(10)


@pytest.fixture(autouse=True)
def _direct(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("TOOLKEEP_MCP_HEADERS", raising=False)
    # It remembers that one server of the process has stopped, and would end the streams of all later ones.
    monkeypatch.setattr("sse_starlette.sse.AppStatus.should_exit", False)


def doubled(url):
    with open_runner(mcp=url) as runner:
        return runner.run(Call("double", {"n": 21}), Catalog(runner.tools()))


@pytest.mark.parametrize("transport", ["streamable", "sse"])
def test_a_server_at_a_url(transport):
    with at_url(transport) as url:
        assert doubled(url) == 42
        with pytest.raises(InputError, match=r"cannot reach.*404"):
            doubled(url + "-misspelled")


@pytest.mark.parametrize("transport", ["streamable", "sse"])
def test_headers_are_sent_from_the_environment(monkeypatch, transport):
    with at_url(transport, key="secret") as url:
        with pytest.raises(InputError, match=r"status 401.*TOOLKEEP_MCP_HEADERS"):
            doubled(url)
        monkeypatch.setenv("TOOLKEEP_MCP_HEADERS", "Authorization: Bearer secret\n\nX-Team:a: b\n")
        assert doubled(url) == 42
        for line in ("Bearer secret", "Key: sécret", "Key:"):
            monkeypatch.setenv("TOOLKEEP_MCP_HEADERS", f"X-Team: a\n{line}")
            with pytest.raises(InputError, match=r"^TOOLKEEP_MCP_HEADERS, line 2") as caught:
                doubled(url)
            assert "cret" not in str(caught.value)
