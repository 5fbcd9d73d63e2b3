"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from toolkeep.serve.api_error import ApiError, invalid
from toolkeep.serve.apis.wire import content, event, function
from toolkeep.serve.body import Fields, present
from toolkeep.serve.reply import Reply, new_id
from toolkeep.serve.request import ChatRequest, read_request
from toolkeep.tools.json_text import dumps, loads

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class _Message(Fields):
    role: str
    content: Any


class _Tool(Fields):
    type: str | None = None
    name: str | None = Field(None, min_length=1, max_length=256)
    """A toolset has none."""
    description: str | None = None
    input_schema: dict[str, Any] | None = None
    strict: bool | None = None
    annotations: Any = None


class _Choice(Fields):
    type: Literal["auto", "any", "tool", "none"]
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class _Body(Fields):
    messages: list[_Message] = Field(min_length=1)
    system: Any = None
    tools: list[_Tool] | None = None
    tool_choice: _Choice | None = None
    max_tokens: int | None = Field(None, ge=1)
    output_config: dict[str, Any] | None = None


def read(data: dict[str, Any]) -> ChatRequest:
    if data.get("thread") is not None:
        # On this code the client's tool runner goes on without a thread, sending the whole conversation.
        reason = (
            'thread: this server stores nothing; leave it out, and send the whole conversation as "messages"'
        )
        raise ApiError(400, "thread_unsupported_request", reason, "thread")
    body = _Body.read(data)
    messages = [{"role": "system", "content": _content(body.system, "system")}] if body.system else []
    for at, message in enumerate(body.messages):
        messages += _messages(message, f"messages.{at}.content")
    hosted, tools = [], []
    for at, tool in enumerate(body.tools or ()):
        if tool.type and tool.type != "custom":
            hosted.append(tool.name or tool.type)
        elif tool.name:
            tools.append(_tool(tool))
        else:
            raise invalid(f"tools.{at}.name", "Field required")
    translated = {
        "messages": messages,
        "tools": None if body.tools is None else tools,
        "max_completion_tokens": body.max_tokens,
        "stop": data.get("stop_sequences"),
        "response_format": _format((body.output_config or {}).get("format")),
    }
    shared = present(data, "model", "stream", "temperature", "top_p")
    return read_request(shared | present(translated | _choice(body.tool_choice)), hosted)


def _tool(tool: _Tool) -> dict[str, Any]:
    fields = present(dict(tool), "name", "description", "strict", "annotations")
    return function(fields | present({"parameters": tool.input_schema}))


def _choice(choice: _Choice | None) -> dict[str, Any]:
    if choice is None:
        return {}
    if choice.type == "tool" and not choice.name:
        raise invalid("tool_choice.name", "name the tool to call")
    chosen = {"any": "required", "tool": function({"name": choice.name})}.get(choice.type, choice.type)
    return {"tool_choice": chosen, "parallel_tool_calls": False if choice.disable_parallel_tool_use else None}


def _format(form: Any) -> dict[str, Any] | None:
    match form:
        case None:
            return None
        case {"type": "json_schema", "schema": schema}:
            return {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}
    raise invalid("output_config.format", 'give {"type": "json_schema", "schema": ...}')


def _blocks(blocks: Any, where: str) -> list[tuple[Any, str]]:
    """Each block, and where it stands."""
    if isinstance(blocks, str):
        return [({"type": "text", "text": blocks}, where)]
    if not isinstance(blocks, list):
        raise invalid(where, "give text, or a list of blocks")
    return [(block, f"{where}.{at}") for at, block in enumerate(blocks)]


def _messages(message: _Message, where: str) -> list[dict[str, Any]]:
    """A user's message holds tools' results here, and each is a message of its own in the chat form."""
    results, calls, parts = [], [], []
    for block, place in _blocks(message.content, where):
        match block:
            case {"type": "tool_result", "tool_use_id": str(key)}:
                result = _content(block.get("content") or "", f"{place}.content")
                error = block.get("is_error") is True or block.get("status") == "failed"
                mark = {"is_error": True} if error else {}
                results.append({"role": "tool", "tool_call_id": key, "content": result} | mark)
            case {"type": "tool_use", "id": str(key), "name": str(name), "input": arguments}:
                calls.append({"id": key} | function({"name": name, "arguments": dumps(arguments)}))
            case {"type": "thinking" | "redacted_thinking"}:
                pass  # Only the model that wrote it can read it.
            case _:
                parts.append(_part(block, place))
    if calls:
        return [*results, {"role": message.role, "content": content(parts) or None, "tool_calls": calls}]
    return results if results and not parts else [*results, {"role": message.role, "content": content(parts)}]


def _content(blocks: Any, where: str) -> str | list[dict[str, Any]]:
    return content([_part(block, place) for block, place in _blocks(blocks, where)])


def _part(block: Any, where: str) -> dict[str, Any]:
    match block:
        case {"type": "text", "text": str(text)} | {"source": {"type": "text", "data": str(text)}}:
            return {"type": "text", "text": text}
        case {"type": "image", "source": {"type": "url", "url": str(url)}}:
            return {"type": "image_url", "image_url": {"url": url}}
        case {"type": "image" | "document", "source": {"media_type": str(kind), "data": str(encoded)}}:
            url = f"data:{kind};base64,{encoded}"
            if block["type"] == "image":
                return {"type": "image_url", "image_url": {"url": url}}
            return {"type": "file", "file": {"filename": block.get("title") or "document", "file_data": url}}
    raise invalid(
        where,
        "give text, an image, a document with its data, tool_use (id, name, input) or tool_result (tool_use_id)",
    )


def whole(reply: Reply, data: dict[str, Any]) -> dict[str, Any]:
    blocks = [{"type": "text", "text": text} for text in (reply.content, reply.refusal) if text]
    ordinary = "tool_use" if reply.tool_calls else "refusal" if reply.refusal else "end_turn"
    return {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [*blocks, *map(_tool_use, reply.tool_calls)],
        "stop_reason": _STOP_REASONS.get(reply.stopped, ordinary),
        "stop_sequence": None,
        "usage": {"input_tokens": reply.prompt_tokens, "output_tokens": reply.completion_tokens},
        "toolkeep": reply.notes,
    }


def _tool_use(call: dict[str, Any]) -> dict[str, Any]:
    name, arguments = call["function"]["name"], loads(call["function"]["arguments"])
    return {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}


def events(reply: Reply, data: dict[str, Any]) -> Iterator[str]:
    message = whole(reply, data)
    yield event({"type": "message_start", "message": message | {"content": [], "stop_reason": None}})
    for at, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": dumps(block["input"])}
        yield event({"type": "content_block_start", "index": at, "content_block": empty})
        yield event({"type": "content_block_delta", "index": at, "delta": delta})
        yield event({"type": "content_block_stop", "index": at})
    end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield event({"type": "message_delta", "delta": end, "usage": message["usage"]})
    yield event({"type": "message_stop"})


def fault(error: ApiError) -> dict[str, Any]:
    kind = _ERRORS.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    return {
        "type": "error",
        "error": {"type": kind, "message": str(error), "details": {"error_code": error.code}},
    }
