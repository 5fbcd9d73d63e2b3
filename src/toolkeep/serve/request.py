"""The one request that every API is translated to: a chat completion, reduced to what the model needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.chat import request_from_messages
from toolkeep.errors import InputError
from toolkeep.serve.api_error import ApiError, invalid
from toolkeep.serve.body import Fields, present
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Catalog


class _Parameters(Fields):
    properties: dict[str, Any] | None = None
    required: list[str] | None = None


class _Named(Fields):
    name: str = Field(min_length=1, max_length=256)


class _Function(_Named):
    description: str | None = None
    parameters: _Parameters | None = None


class _Tool(Fields):
    type: Literal["function"] = "function"
    function: _Function


class _Custom(Fields):
    """A tool that takes free text, which only a fallback can write."""

    type: Literal["custom"]
    custom: _Named


def _either(tool: Any) -> Any:
    """A union would put its own names into the place of a fault."""
    return (_Custom if isinstance(tool, dict) and tool.get("type") == "custom" else _Tool).model_validate(
        tool
    )


_AnyTool = Annotated[_Tool | _Custom, PlainValidator(_either)]


class _Allowed(Fields):
    mode: Literal["auto", "required"]
    tools: list[_AnyTool]


class _AllowedChoice(Fields):
    type: Literal["allowed_tools"]
    allowed_tools: _Allowed


class _StreamOptions(Fields):
    include_usage: bool | None = None


class _Body(Fields):
    messages: list[dict[str, Any]] = Field(min_length=1)
    model: str | None = None
    tools: list[_AnyTool] | None = None
    tool_choice: Literal["none", "auto", "required"] | _Tool | _Custom | _AllowedChoice | None = None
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
    """Tools that are no functions, such as a provider's web search. The small model never calls them."""
    allowed: frozenset[str] | None
    """What `tool_choice` leaves of the offered tools."""
    others: frozenset[str]
    """What it leaves of the hosted ones."""
    required: bool
    parallel: bool
    stream: bool
    max_tokens: int | None

    def definition(self, name: str, catalog: Catalog) -> dict[str, Any] | None:
        """The client's own. A learned tool that is only named keeps its schema."""
        own = (self.offered or {}).get(name, {})
        return (
            own if name not in catalog or own.get("parameters") is not None or "annotations" in own else None
        )

    @property
    def made(self) -> list[Call]:
        """The calls already made for the user's last message."""
        return [call for turn in self.example.steps for call in turn.calls] if self.example else []

    @property
    def results(self) -> list[Turn]:
        return [turn for turn in self.example.steps if turn.role == "tool"] if self.example else []


def read_request(
    data: dict[str, Any], hosted: Sequence[str] = (), also_allowed: Sequence[str] = ()
) -> ChatRequest:
    """`hosted` and `also_allowed` name what another API had in its tools and allowed_tools, and this one cannot."""
    body = _Body.read(data)
    try:
        example, unreadable = request_from_messages(body.messages), None
    except InputError as error:
        example, unreadable = None, str(error)
    functions = (tool for tool in data.get("tools") or () if tool.get("type") != "custom")
    listed = {tool["function"]["name"]: present(tool, "annotations") | tool["function"] for tool in functions}
    offered, hosted = None if body.tools is None else listed, [*hosted, *_names(body.tools or ())[1]]
    allowed, others, required = _choice(body, None if offered is None else frozenset(offered), hosted)
    others |= frozenset(also_allowed)
    return ChatRequest(
        body=data,
        example=example,
        unreadable=unreadable,
        offered=offered,
        hosted=tuple(hosted),
        others=others,
        allowed=allowed,
        required=required,
        # A named tool_choice means exactly one call.
        parallel=body.parallel_tool_calls is not False and not isinstance(body.tool_choice, _Tool | _Custom),
        stream=bool(body.stream),
        max_tokens=body.max_completion_tokens or body.max_tokens,
    )


def _names(tools: Sequence[_Tool | _Custom]) -> tuple[frozenset[str], frozenset[str]]:
    """Those of the functions, and those of the custom tools."""
    return (
        frozenset(tool.function.name for tool in tools if isinstance(tool, _Tool)),
        frozenset(tool.custom.name for tool in tools if isinstance(tool, _Custom)),
    )


def _choice(
    body: _Body, offered: frozenset[str] | None, hosted: Sequence[str]
) -> tuple[frozenset[str] | None, frozenset[str], bool]:
    """The functions and the other tools that may be called, and whether one must be."""
    allowed: frozenset[str] | None
    match body.tool_choice:
        case "none":
            (allowed, others), required = _names([]), False
        case _Tool() | _Custom() as named:
            (allowed, others), required = _names([named]), True
        case _AllowedChoice(allowed_tools=subset):
            (allowed, others), required = _names(subset.tools), subset.mode == "required"
        case choice:
            allowed, others, required = offered, frozenset(hosted), choice == "required"
    if offered is not None and (absent := (allowed or frozenset()) - offered | others.difference(hosted)):
        message = f'tool_choice names "{min(absent)}", which is not in tools; add it there'
        raise ApiError(400, "invalid_value", message, "tool_choice")
    if required and allowed is not None and not allowed and others.isdisjoint(_names(body.tools or ())[1]):
        raise invalid("tool_choice", "it requires a call, but offers no tool that is a function")
    return allowed, others, required
