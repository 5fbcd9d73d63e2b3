"""The one request that every API is translated to: a chat completion, reduced to what the model needs."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from toolkeep.data.example import Example
from toolkeep.data.reading.chat import request_from_messages
from toolkeep.errors import InputError
from toolkeep.serve.api_error import ApiError, invalid
from toolkeep.serve.body import Fields, present
from toolkeep.tools.call import Call


class _Parameters(Fields):
    properties: dict[str, Any] | None = None
    required: list[str] | None = None


class Function(Fields):
    name: str = Field(min_length=1, max_length=256)
    description: str | None = None
    parameters: _Parameters | None = None


class _Tool(Fields):
    type: Literal["function"] = "function"
    function: Function


class _Allowed(Fields):
    mode: Literal["auto", "required"]
    tools: list[_Tool]


class _AllowedChoice(Fields):
    type: Literal["allowed_tools"]
    allowed_tools: _Allowed


class _StreamOptions(Fields):
    include_usage: bool | None = None


class _Body(Fields):
    messages: list[dict[str, Any]] = Field(min_length=1)
    model: str | None = None
    tools: list[_Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | _Tool | _AllowedChoice | None = None
    parallel_tool_calls: bool | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    n: Literal[1] | None = None
    functions: None = None
    function_call: None = None

    advice = {  # noqa: RUF012
        "tool_choice": 'give "none", "auto", "required", a function or allowed_tools',
        "n": "decoding is greedy, so there is one choice; leave n out",
        "functions": 'this is the legacy form; send "tools"',
        "function_call": 'this is the legacy form; send "tool_choice"',
    }


@dataclass(frozen=True)
class ChatRequest:
    body: dict[str, Any]
    """In the chat API's form, for the fallback model."""
    example: Example | None
    unreadable: str | None
    """Why there is no example, as when the conversation holds an image."""
    offered: dict[str, dict[str, Any]] | None
    """The client's definitions. None when it lists no tools, which offers all that the model knows."""
    hosted: tuple[str, ...]
    """Tools that are no functions, such as a provider's web search. Nothing here can use them."""
    allowed: frozenset[str] | None
    """What `tool_choice` leaves of the offered tools."""
    required: bool
    parallel: bool
    stream: bool
    max_tokens: int | None

    @property
    def made(self) -> list[Call]:
        """The calls already made for the user's last message."""
        return [call for turn in self.example.steps for call in turn.calls] if self.example else []

    @property
    def results(self) -> list[str]:
        return [turn.content for turn in self.example.steps if turn.role == "tool"] if self.example else []


def read_request(data: dict[str, Any], hosted: tuple[str, ...] = ()) -> ChatRequest:
    body = _Body.read(data)
    try:
        example, unreadable = request_from_messages(body.messages), None
    except InputError as error:
        example, unreadable = None, str(error)
    offered = (
        None
        if body.tools is None
        else {t["function"]["name"]: present(t, "annotations") | t["function"] for t in data["tools"]}
    )
    allowed, required = _choice(body, None if offered is None else frozenset(offered))
    return ChatRequest(
        body=data,
        example=example,
        unreadable=unreadable,
        offered=offered,
        hosted=hosted,
        allowed=allowed,
        required=required,
        # A named tool_choice means exactly one call.
        parallel=body.parallel_tool_calls is not False and not isinstance(body.tool_choice, _Tool),
        stream=bool(body.stream),
        max_tokens=body.max_completion_tokens or body.max_tokens,
    )


def _choice(body: _Body, offered: frozenset[str] | None) -> tuple[frozenset[str] | None, bool]:
    """The tools that may be called, and whether one must be."""
    allowed: frozenset[str] | None
    match body.tool_choice:
        case "none":
            allowed, required = frozenset(), False
        case _Tool(function=function):
            allowed, required = frozenset([function.name]), True
        case _AllowedChoice(allowed_tools=subset):
            allowed = frozenset(tool.function.name for tool in subset.tools)
            required = subset.mode == "required"
        case choice:
            allowed, required = offered, choice == "required"
    if allowed and offered is not None and (absent := allowed - offered):
        message = f'tool_choice names "{min(absent)}", which is not in tools; add it there'
        raise ApiError(400, "invalid_value", message, "tool_choice")
    if required and allowed is not None and not allowed:
        raise invalid("tool_choice", "it requires a call, but offers no tool")
    return allowed, required
