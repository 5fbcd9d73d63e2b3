"""Running a call. Only what the user binds on this run can be run: a model's output chooses among it."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Any, Protocol

from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.mcp_client import McpServer, connect
from toolkeep.tools.tool import Catalog, Tool

if TYPE_CHECKING:
    from toolkeep.tools.functions import Function


class Runner(Protocol):
    def tools(self) -> list[Tool]:
        """The definitions of the tools that it can run."""
        ...

    def run(self, call: Call, catalog: Catalog) -> Any:
        """Check the call against `catalog`, run it, and return the result as a JSON value."""
        ...


class _Bound:
    def __init__(self, functions: dict[str, "Function"], server: McpServer | None, *, quiet: bool) -> None:
        self._functions, self._server, self._quiet = functions, server, quiet
        if server and (twice := functions.keys() & server.definitions.keys()):
            raise InputError(f"{min(twice)} is both a function and a tool of the MCP server; rename one")

    def tools(self) -> list[Tool]:
        own = [function.tool() for function in self._functions.values()]
        return own + (self._server.tools() if self._server else [])

    def run(self, call: Call, catalog: Catalog) -> Any:
        if problem := catalog.problem(call):
            raise InputError(problem)
        if call.name in self._functions:
            # What a module's tool prints must not mix with the results on standard output.
            with redirect_stdout(sys.stderr) if self._quiet else nullcontext():
                return self._functions[call.name].run(call.arguments)
        if self._server and call.name in self._server.definitions:
            return self._server.run(call)
        raise InputError(
            f"nothing is bound to run {call.name}; name the --module or the --mcp server that has it"
        )


def _bind(module: str | None, given: Mapping[str, Callable[..., Any]]) -> dict[str, "Function"]:
    if module is None and not given:
        return {}
    from toolkeep.tools.functions import Function, load_functions  # pydantic is slow to import.

    functions = {**(load_functions(module) if module is not None else {}), **given}
    return {name: Function(name, function) for name, function in functions.items()}


@contextmanager
def open_runner(
    *,
    module: str | None = None,
    mcp: str | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> Iterator[Runner]:
    """Bind tools: a module (a dotted name or a `.py` path), an MCP server (a command or a URL), functions.

    They can be combined, and `functions` replace the module's. With none, the runner has no tools.
    """
    bound = _bind(module, functions or {})
    with ExitStack() as stack:
        server = stack.enter_context(connect(mcp)) if mcp is not None else None
        yield _Bound(bound, server, quiet=module is not None)
