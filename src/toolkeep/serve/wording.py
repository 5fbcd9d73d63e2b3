"""What the server says when it has no call. The small model writes no words of its own."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from toolkeep.data.example import Turn
from toolkeep.errors import InputError
from toolkeep.serve.client_tools import client_tool
from toolkeep.serve.request import ChatRequest
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import check_value, loads

OUTPUT_TOOL = "final_result"
"""How the names begin of the tools through which pydantic-ai takes an agent's typed output."""


def summary(results: Sequence[Turn]) -> str:
    """Never blank, which clients take for a failure of the model."""
    text = "\n".join(_failure(result) if result.error else result.content for result in results)
    return text if text.strip() else "Done."


def _failure(result: Turn) -> str:
    failed = f"The tool {result.answers.name} failed" if result.answers else "A tool failed"
    return f"{failed}: {result.content}" if result.content.strip() else f"{failed}."


def typed_output(request: ChatRequest) -> Call | None:
    """The results as a call of the client's output tool, if they fit one. No other tool ever gets them."""
    offered = {name: tool for name, tool in (request.offered or {}).items() if name.startswith(OUTPUT_TOOL)}
    # After a call of it, the last result is the client's complaint.
    if not request.results or any(call.name in offered for call in request.made):
        return None
    if any(result.error for result in request.results):
        return None
    for name, definition in offered.items():
        with suppress(InputError):  # The request then ends in the error that says that no call was made.
            if name in (request.allowed or ()):
                tool = client_tool(definition)
                for fields in _readings([result.content for result in request.results]):
                    arguments = {key: value for key, value in fields.items() if key in tool.properties}
                    if arguments and tool.problem(arguments) is None:
                        return Call(name, arguments)
    return None


def _readings(results: list[str]) -> list[dict[str, Any]]:
    """The client wraps an output that is no object in the one field `response`."""
    values = list(map(_value, results))
    if len(values) > 1:
        return [{"response": values}]
    own = [values[0]] if isinstance(values[0], dict) else []
    return [*own, {"response": values[0]}, {"response": results[0]}, {"response": values}]


def _value(result: str) -> Any:
    try:
        check_value(value := loads(result))
    except InputError:
        return result
    return value
