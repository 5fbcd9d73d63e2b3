"""Running a call. Only what the user binds on this run can be run: a model's output chooses among it."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Any

from toolkeep.errors import Declined, InputError
from toolkeep.tools.call import Call
from toolkeep.tools.definitions import read_annotations
from toolkeep.tools.mcp_client import McpServer, connect
from toolkeep.tools.tool import Catalog, Tool

if TYPE_CHECKING:
    from toolkeep.tools.functions import Function


Confirm = Callable[[Call], bool]
"""Asks whether a call may run."""

_MCP_DEFAULT = Tool("", annotations={"destructiveHint": True})
"""What the protocol assumes of a tool that says nothing."""


class Runner:
    def __init__(
        self,
        functions: dict[str, "Function"],
        server: McpServer | None,
        confirm: Confirm | None,
        *,
        quiet: bool,
    ) -> None:
        self._functions, self._server, self._confirm, self._quiet = functions, server, confirm, quiet
        if server and (twice := functions.keys() & server.definitions.keys()):
            raise InputError(f"{min(twice)} is both a function and a tool of the MCP server; rename one")

    def tools(self) -> list[Tool]:
        """The definitions of the tools that it can run."""
        own = [function.tool() for function in self._functions.values()]
        return own + (self._server.tools() if self._server else [])

    def run(self, call: Call, catalog: Catalog) -> Any:
        return self.run_all([call], catalog)[0]

    def run_all(self, calls: Sequence[Call], catalog: Catalog) -> list[Any]:
        """Each call's result, as a JSON value. None is run unless all fit `catalog` and have the yes they need."""
        for call in [call for call in calls if self._needs_yes(call, catalog)]:
            if self._confirm is None:
                raise InputError(f"{call} runs only after a yes; pass confirm=, a function that asks for it")
            # Not any true value: the text "no" is one, and so is the coroutine of an async function.
            if (said := self._confirm(call)) is False:
                raise Declined(f"nothing was run, because {call} got no yes")
            if said is not True:
                raise InputError(f"confirm returned a {type(said).__name__}; return True or False")
        return [self._run(call) for call in calls]

    def _needs_yes(self, call: Call, catalog: Catalog) -> bool:
        """Both have a say: the definition that was learned, and that of the code which is about to run."""
        if problem := catalog.problem(call):
            raise InputError(problem)
        learned = catalog[call.name]
        if call.name in self._functions:
            bound = Tool(call.name, annotations=self._functions[call.name].annotations)
        elif self._server and call.name in self._server.definitions:
            listed = Tool(call.name, annotations=read_annotations(self._server.definitions[call.name]))
            bound = listed.over(learned).over(_MCP_DEFAULT)
        else:
            raise InputError(
                f"nothing is bound to run {call.name}; name the --module or the --mcp server that has it"
            )
        return any(tool.destructive or tool.policy != "call" for tool in (learned, bound))

    def _run(self, call: Call) -> Any:
        if self._server and call.name not in self._functions:
            return self._server.run(call)
        # What a module's tool prints must not mix with the results on standard output.
        with redirect_stdout(sys.stderr) if self._quiet else nullcontext():
            return self._functions[call.name].run(call.arguments)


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
    confirm: Confirm | None = None,
) -> Iterator[Runner]:
    """Bind tools: a module (a dotted name or a `.py` path), an MCP server (a command or a URL), functions.

    They can be combined, and `functions` replace the module's. With none, the runner has no tools.
    """
    bound = _bind(module, functions or {})
    with ExitStack() as stack:
        server = stack.enter_context(connect(mcp)) if mcp is not None else None
        yield Runner(bound, server, confirm, quiet=module is not None)
