"""What the internal request holds beyond the chat API, put into a form that any of its servers takes."""

from itertools import groupby
from typing import Any

Fields = dict[str, Any]


def plain_tool(tool: Fields) -> Fields:
    plain = _without(tool, "annotations")
    return (
        plain
        if tool.get("type") == "custom"
        else plain | {"function": _without(tool["function"], "annotations")}
    )


def plain_messages(messages: list[Fields]) -> list[Fields]:
    """A tool's message takes only text. So a failure is put into words, and an image follows as the user's."""
    plain: list[Fields] = []
    for are_results, run in groupby(messages, key=lambda message: message.get("role") == "tool"):
        if not are_results:
            plain += run
            continue
        # No message may stand between the results of one reply.
        attached: list[Fields] = []
        plain += [_result(message, attached) for message in run]
        if attached:
            plain.append({"role": "user", "content": attached})
    return plain


def _result(message: Fields, attached: list[Fields]) -> Fields:
    content = message.get("content") or ""
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    if not all(isinstance(part, dict) for part in parts):
        return message  # Its fault is the fallback's to name.
    texts = [str(part.get("text")) for part in parts if part.get("type") == "text"]
    if others := [part for part in parts if part.get("type") != "text"]:
        attached += [{"type": "text", "text": f"From the result of {message.get('tool_call_id')}:"}, *others]
        texts.append("(The rest of this result is in the next message of the user.)")
    if message.get("is_error"):
        texts.insert(0, "The tool failed.")
    plain = _without(message, "is_error")
    return plain | {"content": "\n".join(filter(None, texts))} if others or message.get("is_error") else plain


def _without(fields: Fields, name: str) -> Fields:
    return {key: value for key, value in fields.items() if key != name}
