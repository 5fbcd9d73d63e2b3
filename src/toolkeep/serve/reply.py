"""A reply, whole or as a stream, in OpenAI's shape."""

import json
import time
import uuid
from dataclasses import dataclass, field
from typing import Any, Literal

Source = Literal["model", "fallback", "results"]


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


@dataclass(frozen=True, kw_only=True)
class Reply:
    model: str
    source: Source = "model"
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    stopped: str = "stop"
    """Why it ended, if not with calls."""
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def completion(self, notes: dict[str, Any]) -> dict[str, Any]:
        message = self._message() | ({"tool_calls": self.tool_calls} if self.tool_calls else {})
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": self._finish_reason()}
        return self._head("chat.completion") | {
            "choices": [choice],
            "usage": self._usage(),
            "toolkeep": notes,
        }

    def events(self, notes: dict[str, Any], *, usage: bool) -> str:
        """Server-sent events. A call is known to be valid only when it is whole, so each is one event."""
        head = self._head("chat.completion.chunk")

        def chunk(delta: dict[str, Any], reason: str | None = None) -> dict[str, Any]:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

        chunks = [chunk(self._message()) | {"toolkeep": notes}]
        chunks += [chunk({"tool_calls": [{"index": at, **call}]}) for at, call in enumerate(self.tool_calls)]
        chunks.append(chunk({}, self._finish_reason()))
        if usage:
            chunks.append(head | {"choices": [], "usage": self._usage()})
        return "".join(f"data: {json.dumps(item)}\n\n" for item in chunks) + "data: [DONE]\n\n"

    def _head(self, kind: str) -> dict[str, Any]:
        return {"id": new_id("chatcmpl-"), "object": kind, "created": int(time.time()), "model": self.model}

    def _message(self) -> dict[str, Any]:
        content = self.content or (None if self.tool_calls else "")
        return {"role": "assistant", "content": content} | ({"refusal": self.refusal} if self.refusal else {})

    def _finish_reason(self) -> str:
        return "tool_calls" if self.tool_calls and self.stopped == "stop" else self.stopped

    def _usage(self) -> dict[str, int]:
        return {
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": self.completion_tokens,
            "total_tokens": self.prompt_tokens + self.completion_tokens,
        }
