"""The fallback's calls meet the same schemas, and wait for the same yes, as the small model's."""

import logging
from contextlib import suppress

from toolkeep.data.reading.chat import request_from_messages
from toolkeep.dialogue.confirming import verdict
from toolkeep.engines.auto import interpreter
from toolkeep.errors import InputError
from toolkeep.serve.api_error import ApiError, invalid
from toolkeep.serve.client_tools import client_tool
from toolkeep.serve.reply import Reply
from toolkeep.serve.request import ChatRequest
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import check_value, loads
from toolkeep.tools.tool import Catalog, Tool

log = logging.getLogger(__name__)


def checked(request: ChatRequest, reply: Reply, catalog: Catalog) -> list[tuple[Tool, Call]]:
    """Its calls of functions, each with the definition that it satisfies."""
    calls = [_parsed(call["function"]) for call in reply.tool_calls if "function" in call]
    made = [(_tool(request, call.name, catalog), call) for call in calls]
    for tool, call in made:
        if problem := tool.problem(call.arguments):
            raise failed(f"called {call.name!a} with arguments that break its schema", f": {problem!a}")
    return made


def _parsed(function: dict[str, str]) -> Call:
    with suppress(InputError):
        check_value(arguments := loads(function["arguments"]))
        if isinstance(arguments, dict):
            return Call(function["name"], arguments)
    raise failed(f"called {function['name']!a} with arguments that are no JSON object")


def _tool(request: ChatRequest, name: str, catalog: Catalog) -> Tool:
    if (definition := request.definition(name, catalog)) is None:
        return catalog[name]
    try:
        return client_tool(definition).over(catalog.get(name))
    except InputError as error:
        raise invalid("tools", f"no call can be checked against {error}") from error


def answer_to(question: str, request: ChatRequest, tool: Tool) -> bool | None:
    """The user's yes or no, if the conversation ends with the question and one of those."""
    turns = [turn for turn in request.body["messages"] if turn.get("role") not in ("system", "developer")]
    with suppress(InputError):  # Earlier messages may hold images. An unreadable reply is no plain yes.
        last = request_from_messages(turns[-2:])
        if [(turn.role, turn.content) for turn in last.history] == [("assistant", question)]:
            return verdict(last, interpreter(Catalog([tool])))
    return None


def failed(what: str, detail: str = "") -> ApiError:
    log.warning("the fallback model %s%s", what, detail)
    return ApiError(502, "fallback_failed", f"the fallback model {what}; see the server's log")
