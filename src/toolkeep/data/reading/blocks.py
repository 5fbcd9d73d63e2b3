"""Messages whose content is a list of blocks: words, calls and results side by side."""

from collections.abc import Callable
from typing import Any, Literal

from toolkeep.errors import InputError
from toolkeep.tools.json_text import check_value, dumps

Block = tuple[Literal["text", "call", "result", "aside"], Any]
"""A call's value is a call, and a result's a tool's message. An aside, such as reasoning, is not learned."""
ReadBlock = Callable[[Any], Block | None]


def _result_text(content: Any) -> str:
    match content:
        case None:
            return ""
        case str(text) | {"text": str(text)}:
            return text
        case [{"text": str()} | {"json": dict() | list()}, *_]:
            return "\n".join(map(_result_text, content))
        case {"json": dict() | list() as value}:
            content = value
    check_value(content)
    return dumps(content)


def _split(message: dict[str, Any], blocks: list[Block]) -> list[dict[str, Any]]:
    texts, calls, results = ([v for kind, v in blocks if kind == k] for k in ("text", "call", "result"))
    out = [{**result, "role": "tool", "content": _result_text(result.get("content"))} for result in results]
    if calls and message.get("tool_calls"):
        raise InputError('a message has calls both in its content and under "tool_calls"; keep one of them')
    if texts or calls or not results:
        out.append({**message, "content": texts, **({"tool_calls": calls} if calls else {})})
    return out


def unblocked(messages: Any, read: ReadBlock) -> list[Any] | None:
    """The messages in OpenAI's form, or None if `read` knows none of their blocks."""
    out, changed = [], False
    for message in messages if isinstance(messages, list) else ():
        content = message.get("content") if isinstance(message, dict) else None
        if isinstance(content, list) and any(blocks := list(map(read, content))):
            # What is not known stays, for another form to read or for the reader of messages to refuse.
            out += _split(message, [b or ("text", given) for b, given in zip(blocks, content, strict=True)])
            changed = True
        else:
            out.append(message)
    return out if changed else None
