"""OpenAI's chat completions."""

import time
from collections.abc import Iterator
from typing import Any

from toolkeep.serve.api_error import ApiError
from toolkeep.serve.apis.wire import event
from toolkeep.serve.reply import Reply, new_id
from toolkeep.serve.request import read_request

read = read_request


def whole(reply: Reply, data: dict[str, Any]) -> dict[str, Any]:
    message = _message(reply) | ({"tool_calls": reply.tool_calls} if reply.tool_calls else {})
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(reply)}
    return _head(reply, "chat.completion") | {
        "choices": [choice],
        "usage": _usage(reply),
        "toolkeep": reply.notes,
    }


def events(reply: Reply, data: dict[str, Any]) -> Iterator[str]:
    head = _head(reply, "chat.completion.chunk")

    def chunk(delta: dict[str, Any], reason: str | None = None) -> dict[str, Any]:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield event(chunk(_message(reply)) | {"toolkeep": reply.notes})
    for at, call in enumerate(reply.tool_calls):
        yield event(chunk({"tool_calls": [{"index": at, **call}]}))
    yield event(chunk({}, _finish_reason(reply)))
    if (data.get("stream_options") or {}).get("include_usage"):
        yield event(head | {"choices": [], "usage": _usage(reply)})
    yield "data: [DONE]\n\n"


def fault(error: ApiError) -> dict[str, Any]:
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    return {"error": {"message": str(error), "type": kind, "param": error.param, "code": error.code}}


def _head(reply: Reply, kind: str) -> dict[str, Any]:
    return {"id": new_id("chatcmpl-"), "object": kind, "created": int(time.time()), "model": reply.model}


def _message(reply: Reply) -> dict[str, Any]:
    message = {"role": "assistant", "content": reply.content or (None if reply.tool_calls else "")}
    return message | ({"refusal": reply.refusal} if reply.refusal else {}) | reply.provider_fields


def _finish_reason(reply: Reply) -> str:
    return "tool_calls" if reply.tool_calls and reply.stopped == "stop" else reply.stopped


def _usage(reply: Reply) -> dict[str, int]:
    return {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.completion_tokens,
        "total_tokens": reply.prompt_tokens + reply.completion_tokens,
    }
