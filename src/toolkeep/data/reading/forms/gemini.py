"""Gemini's `contents`, as the REST interface and as the Python client spell it."""

from typing import Any

from toolkeep.data.reading.blocks import Block, unblocked
from toolkeep.data.reading.forms import Row, without

KEYS = ("contents",)


def _part(part: Any) -> Block | None:
    match part:
        case {"functionCall": dict(call)} | {"function_call": dict(call)}:
            return "call", call
        case {"functionResponse": dict(result)} | {"function_response": dict(result)}:
            response = result.get("response")
            failed = isinstance(response, dict) and bool(response.get("error"))
            return "result", {
                **result,
                "tool_call_id": result.get("id"),
                "content": response,
                "is_error": failed,
            }
        case {"thought": True}:
            return "aside", None
    return None


def _message(content: Any) -> Any:
    if not isinstance(content, dict):
        return content
    parts = content.get("parts")
    listed = [parts] if isinstance(parts, dict) else parts
    return {**without(content, "parts"), "role": content.get("role") or "user", "content": listed}


def translate(row: Row) -> Row | None:
    match row["contents"]:
        case [{"parts": _}, *_] as contents:
            messages = list(map(_message, contents))
            system = row.get("systemInstruction") or row.get("system_instruction") or row.get("system")
            return {
                **without(row, "contents"),
                "messages": unblocked(messages, _part) or messages,
                "system": _message(system)["content"] if isinstance(system, dict) else system,
            }
    return None
