"""OpenAI's Responses API, without its stored state."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from toolkeep.serve.api_error import ApiError, invalid
from toolkeep.serve.apis import chat
from toolkeep.serve.apis.wire import content, event, function
from toolkeep.serve.body import Fields, present
from toolkeep.serve.reply import Reply, new_id
from toolkeep.serve.request import ChatRequest, read_request
from toolkeep.tools.json_text import dumps

_STATELESS = 'this server stores nothing; send the whole conversation as "input"'
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}

_Names = dict[tuple[str | None, str], Any]
"""By its namespace and its own name, a function's name here."""


class _Body(Fields):
    input: str | list[Any] = Field(min_length=1)
    instructions: str | None = None
    tools: list[dict[str, Any]] | None = None
    max_output_tokens: int | None = Field(None, ge=1)
    text: dict[str, Any] | None = None
    reasoning: dict[str, Any] | None = None
    previous_response_id: None = None
    conversation: None = None
    prompt: None = None
    background: Literal[False] | None = None

    advice = {  # noqa: RUF012
        "input": "give the request as text, or the conversation as a list of items",
        "previous_response_id": _STATELESS,
        "conversation": _STATELESS,
        "prompt": 'this server stores no prompts; send the text as "instructions"',
        "background": "this server stores no responses; leave it out, and wait for the reply",
    }


def read(data: dict[str, Any]) -> ChatRequest:
    body = _Body.read(data)
    system = [{"role": "system", "content": body.instructions}] if body.instructions else []
    items = [{"role": "user", "content": body.input}] if isinstance(body.input, str) else body.input
    listed = _listed(body.tools or [])
    tools = [_tool(tool | {"name": name}) for name, tool in listed if tool["type"] == "function"]
    hosted = [name for name, tool in listed if tool["type"] != "function"]
    names = {(t.get("namespace"), str(t.get("name"))): name for name, t in listed if t["type"] == "function"}
    choice, also_allowed = _choice(data.get("tool_choice"), names)
    translated = {
        "messages": system + _messages(items, names),
        "tools": None if body.tools is None else tools,
        "tool_choice": choice,
        "max_completion_tokens": body.max_output_tokens,
        "response_format": _format((body.text or {}).get("format")),
        "reasoning_effort": (body.reasoning or {}).get("effort"),
    }
    shared = present(data, "model", "parallel_tool_calls", "stream", "temperature", "top_p", "user")
    return read_request(shared | present(translated), hosted, also_allowed)


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    return function(present(tool, "name", "description", "parameters", "strict", "annotations"))


def _listed(tools: list[dict[str, Any]]) -> list[tuple[Any, dict[str, Any]]]:
    """Each tool, out of its namespace, with its name here: its own or, where two share that, NAMESPACE.NAME."""
    flat = []
    for tool in tools:
        match tool:
            case {"type": "namespace", "name": str(space), "tools": list(inner)}:
                flat += [one | {"namespace": space} if isinstance(one, dict) else {} for one in inner]
            case _:
                flat.append(tool)
    if not all(
        isinstance(tool.get("type"), str) and isinstance(tool.get("namespace", ""), str) for tool in flat
    ):
        raise invalid("tools", 'each tool needs a "type", such as "function"')
    uses = Counter(str(tool.get("name")) for tool in flat)

    def name(tool: dict[str, Any]) -> Any:
        if "namespace" in tool and uses[str(tool.get("name"))] > 1:
            return f"{tool['namespace']}.{tool.get('name')}"
        return tool.get("name") if tool["type"] == "function" else str(tool.get("name") or tool["type"])

    return [(name(tool), tool) for tool in flat]


def _name(item: dict[str, Any], names: _Names) -> Any:
    """The name here of the function that a call or a choice means."""
    space, name = item.get("namespace"), item.get("name")
    if not isinstance(name, str) or not isinstance(space, str | None):
        return name
    before, _, after = name.rpartition(".")
    return names.get((space, name)) or names.get((before, after), name)


def _choice(choice: Any, names: _Names) -> tuple[Any, list[str]]:
    """The choice among functions, and the other tools that it allows."""
    match choice:
        case {"type": "function"}:
            return function({"name": _name(choice, names)}), []
        case {"type": "allowed_tools", "mode": mode, "tools": list(tools)} if all(
            isinstance(tool, dict) for tool in tools
        ):
            spaces = [tool.get("name") for tool in tools if tool.get("type") == "namespace"]
            chosen = [_name(tool, names) for tool in tools if tool.get("type") == "function"]
            chosen += [name for (space, _), name in names.items() if space and space in spaces]
            others = [str(t.get("type")) for t in tools if t.get("type") not in ("function", "namespace")]
            if not chosen and mode == "auto":
                return "none", others
            subset = {"mode": mode, "tools": [function({"name": name}) for name in chosen]}
            return {"type": "allowed_tools", "allowed_tools": subset}, others
    return choice, []


def _format(form: Any) -> Any:
    match form:
        case {"type": "json_schema", **schema}:
            return {"type": "json_schema", "json_schema": schema}
        case {"type": "text"}:
            return None
    return form


def _messages(items: list[Any], names: _Names) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for at, item in enumerate(items):
        where = f"input.{at}"
        if isinstance(item, dict) and item.get("type") == "custom_tool_call":
            item = item | {"type": "function_call", "arguments": dumps(present(item, "input"))}
        match item:
            case {"type": "function_call", "call_id": str(key), "name": str(), "arguments": str(text)}:
                # Words and calls in a row are one reply.
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                call = {"id": key} | function({"name": _name(item, names), "arguments": text})
                messages[-1].setdefault("tool_calls", []).append(call)
            case {
                "type": "function_call_output" | "custom_tool_call_output",
                "call_id": str(key),
                "output": output,
            }:
                result = _content(output, f"{where}.output")
                messages.append({"role": "tool", "tool_call_id": key, "content": result})
            case {"type": "reasoning"}:
                pass  # Only the model that wrote it can read it.
            case {"type": "item_reference"}:
                raise invalid(where, _STATELESS)
            case {"role": str(role), "content": parts}:
                words = _content(parts, f"{where}.content")
                if role == "assistant" and messages and messages[-1].get("tool_calls"):
                    # No message may stand between calls and their results.
                    messages[-1]["content"] = "\n".join(
                        map(str, filter(None, [messages[-1]["content"], words]))
                    )
                else:
                    messages.append({"role": "system" if role == "developer" else role, "content": words})
            case _:
                raise invalid(
                    where,
                    "give a message (role, content), a function_call (call_id, name, arguments) "
                    "or a function_call_output (call_id, output)",
                )
    return messages


def _content(parts: Any, where: str) -> str | list[dict[str, Any]]:
    if isinstance(parts, str):
        return parts
    if not isinstance(parts, list):
        raise invalid(where, "give text, or a list of parts")
    return content([_part(part, f"{where}.{at}") for at, part in enumerate(parts)])


def _part(part: Any, where: str) -> dict[str, Any]:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)} | {"refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url} | present(part, "detail")}
        case {"type": "input_file", "file_data": str()} | {"type": "input_file", "file_id": str()}:
            return {"type": "file", "file": present(part, "file_data", "file_id", "filename")}
        case {"type": "input_audio", "input_audio": audio}:
            return {"type": "input_audio", "input_audio": audio}
    raise invalid(
        where, "give input_text with text, input_image with image_url, or input_file with file_data"
    )


def whole(reply: Reply, data: dict[str, Any]) -> dict[str, Any]:
    reason = _INCOMPLETE.get(reply.stopped)
    return {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": reply.model,
        "status": "incomplete" if reason else "completed",
        "error": None,
        "incomplete_details": reason and {"reason": reason},
        "output": list(_output(reply, dict(_listed(data.get("tools") or [])))),
        "parallel_tool_calls": data.get("parallel_tool_calls") is not False,
        "tool_choice": data.get("tool_choice") or "auto",
        "tools": data.get("tools") or [],
        "usage": {
            "input_tokens": reply.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.prompt_tokens + reply.completion_tokens,
        },
        "toolkeep": reply.notes,
    }


def _output(reply: Reply, tools: dict[str, dict[str, Any]]) -> Iterator[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    if reply.content:
        parts.append({"type": "output_text", "text": reply.content, "annotations": []})
    if reply.refusal:
        parts.append({"type": "refusal", "refusal": reply.refusal})
    done = {"status": "completed"}
    if parts:
        yield {"type": "message", "id": new_id("msg_"), "role": "assistant", "content": parts} | done
    for call in reply.tool_calls:
        own = call["function"] | present(tools.get(call["function"]["name"], {}), "name", "namespace")
        yield {"type": "function_call", "id": new_id("fc_"), "call_id": call["id"], **own} | done


def events(reply: Reply, data: dict[str, Any]) -> Iterator[str]:
    response = whole(reply, data)
    begun: dict[str, Any] = response | {
        "status": "in_progress",
        "output": [],
        "usage": None,
        "incomplete_details": None,
    }
    steps: list[tuple[str, dict[str, Any]]] = [
        (kind, {"response": begun}) for kind in ("created", "in_progress")
    ]
    for at, item in enumerate(response["output"]):
        steps += [(kind, {"output_index": at, **fields}) for kind, fields in _item_events(item)]
    steps.append((response["status"], {"response": response}))
    for number, (kind, fields) in enumerate(steps):
        yield event({"type": f"response.{kind}", "sequence_number": number, **fields})


def _item_events(item: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Clients add each delta to the item as it was announced, so it is announced empty."""
    of = {"item_id": item["id"]}
    empty: dict[str, Any] = {"content": []} if item["type"] == "message" else {"arguments": ""}
    yield "output_item.added", {"item": item | empty | {"status": "in_progress"}}
    if "arguments" in item:
        yield "function_call_arguments.delta", of | {"delta": item["arguments"]}
        yield "function_call_arguments.done", of | present(item, "name", "arguments")
    for at, part in enumerate(item.get("content", ())):
        key, of = "text" if "text" in part else "refusal", of | {"content_index": at}
        yield "content_part.added", of | {"part": part | {key: ""}}
        yield f"{part['type']}.delta", of | {"delta": part[key], "logprobs": []}
        yield f"{part['type']}.done", of | {key: part[key], "logprobs": []}
        yield "content_part.done", of | {"part": part}
    yield "output_item.done", {"item": item}


def fault(error: ApiError) -> dict[str, Any]:
    shaped = chat.fault(error)
    if error.param == "messages":
        shaped["error"]["param"] = "input"
    return shaped
