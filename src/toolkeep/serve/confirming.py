"""A tool that needs a yes needs it for the fallback's calls too."""

from contextlib import suppress
from typing import Any

from toolkeep.dialogue.questions import for_a_yes
from toolkeep.errors import InputError
from toolkeep.serve.client_tools import client_tool
from toolkeep.serve.fallback import failed
from toolkeep.serve.reply import Reply
from toolkeep.serve.request import ChatRequest
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import loads
from toolkeep.tools.tool import Catalog, Tool


def unconfirmed(request: ChatRequest, reply: Reply, catalog: Catalog) -> tuple[Call, str] | None:
    """The first call that waits for a yes, and the question. Once that is asked, the fallback judges the answer."""
    functions = [call["function"] for call in reply.tool_calls if "function" in call]
    tools = ((_tool(request, function["name"], catalog), function) for function in functions)
    waiting = [(tool, _call(function)) for tool, function in tools if tool.policy == "confirm"]
    if not waiting or (question := for_a_yes(waiting)) in _last_words(request.body["messages"]):
        return None
    return waiting[0][1], question


def _tool(request: ChatRequest, name: str, catalog: Catalog) -> Tool:
    with suppress(InputError):  # The reply's notes name a faulty definition.
        if definition := (request.offered or {}).get(name):
            return client_tool(definition).over(catalog.get(name))
    return catalog.get(name) or Tool(name)


def _call(function: dict[str, str]) -> Call:
    with suppress(InputError):
        if isinstance(arguments := loads(function["arguments"]), dict):
            return Call(function["name"], arguments)
    raise failed(f"called {function['name']!a}, which needs a yes, with arguments that are no JSON object")


def _last_words(messages: list[dict[str, Any]]) -> list[Any]:
    """The texts of the assistant's last message, also in a conversation that the small model cannot read."""
    content = next((m.get("content") for m in reversed(messages) if m.get("role") == "assistant"), None)
    parts = content if isinstance(content, list) else [content]
    return [part.get("text") if isinstance(part, dict) else part for part in parts]
