"""OpenAI's Responses interface: items under `input`, and the reply's under `output`."""

from typing import Any

from toolkeep.data.reading.forms import Row, without

KEYS = ("input",)


def _is_items(value: Any) -> bool:
    items = value if isinstance(value, list) else []
    return bool(items) and all(
        isinstance(item, dict) and ("role" in item or "type" in item) for item in items
    )


def _messages(items: list[Row]) -> list[Row]:
    messages: list[Row] = []
    for item in items:
        if item.get("type") == "function_call":
            call = {"id": item.get("call_id"), "name": item.get("name"), "arguments": item.get("arguments")}
            if messages and messages[-1].get("type") == "function_call":  # Parallel calls are one reply.
                messages[-1]["tool_calls"].append(call)
            else:
                messages.append({"type": "function_call", "role": "assistant", "tool_calls": [call]})
        elif item.get("type") == "function_call_output":
            messages.append(
                {"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
            )
        elif item.get("type") != "reasoning":
            messages.append(without(item, "type", "status"))
    return messages


def translate(row: Row) -> Row | None:
    asked, output = row["input"], row.get("output")
    if isinstance(asked, str) and _is_items(output):
        asked = [{"role": "user", "content": asked}]
    if not _is_items(asked) or not (_is_items(output) or (output is None and len(asked) > 1)):
        return None
    if output and not any("role" in item or item["type"] == "function_call" for item in output):
        return None
    return {
        **without(row, "input", "output"),
        "messages": _messages([*asked, *(output or ())]),
        "system": row.get("instructions") or row.get("system"),
    }
