"""Calls and results as blocks of a message's content: Anthropic's, Bedrock's and LLaMA-Factory's."""

from typing import Any

from toolkeep.data.reading.blocks import Block, unblocked
from toolkeep.data.reading.forms import Row
from toolkeep.data.reading.literals import read_literal

KEYS = ("messages", "conversations")


def _anthropic(block: Any) -> Block | None:
    match block:
        case {"type": "tool_use"}:
            return "call", {key: block.get(key) for key in ("id", "name", "input")}
        case {"type": "tool_result"}:
            return "result", {**block, "tool_call_id": block.get("tool_use_id")}
        case {"type": "thinking" | "redacted_thinking"}:
            return "aside", None
    return None


def _bedrock(block: Any) -> Block | None:
    match block:
        case {"toolUse": dict(use)}:
            return "call", {"id": use.get("toolUseId"), "name": use.get("name"), "input": use.get("input")}
        case {"toolResult": dict(result)}:
            return "result", {**result, "tool_call_id": result.get("toolUseId")}
        case {"reasoningContent": dict()} | {"cachePoint": dict()}:
            return "aside", None
    return None


def _valued(block: Any) -> Block | None:
    match block:
        case {"type": "text", "value": str(text)}:
            return "text", text
        case {"type": "tool_call", "value": str() | dict() as call}:
            return "call", read_literal(call) if isinstance(call, str) else call
        case {"type": "reasoning"}:
            return "aside", None
    return None


def _block(block: Any) -> Block | None:
    return _anthropic(block) or _bedrock(block) or _valued(block)


def translate(row: Row) -> Row | None:
    for key in KEYS:
        if messages := unblocked(row.get(key), _block):
            return {**row, key: messages}
    return None
