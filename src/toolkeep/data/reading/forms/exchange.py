"""A log's row: what was sent to a provider, and beside it what came back."""

from typing import Any

from toolkeep.data.reading.forms import Row, without

KEYS = ("input", "request")
_ANSWERS = ("output", "response")


def _reply(answer: Any) -> Any:
    match answer:
        case {"choices": [{"message": dict(message)}, *_]} | {"output": {"message": dict(message)}}:
            return message
        case {"candidates": [{"content": dict(content)}, *_]}:
            return content
        case {"role": "assistant" | "model"}:
            return {
                key: answer[key] for key in answer if key not in ("type", "model", "usage", "stop_reason")
            }
    return None


def translate(row: Row) -> Row | None:
    sent = next((row[key] for key in KEYS if row.get(key) is not None), None)
    answer = next((row[key] for key in _ANSWERS if row.get(key) is not None), None)
    if isinstance(sent, list):
        sent = {"messages": sent}
    if not isinstance(sent, dict):
        return None
    rest = without(row, *KEYS, *_ANSWERS)
    for key in ("messages", "contents"):
        if isinstance(sent.get(key), list) and (reply := _reply(answer)):
            return {**rest, **sent, key: [*sent[key], reply]}
    if "input" in sent and isinstance(answer, dict) and isinstance(answer.get("output"), list):
        return {**rest, **sent, "output": answer["output"]}
    return None
