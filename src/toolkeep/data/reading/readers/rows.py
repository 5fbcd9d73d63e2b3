"""The rows that every form is translated to: a conversation, a request with its calls, or tools."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.calls import read_calls
from toolkeep.data.reading.chat import last_request
from toolkeep.data.reading.labels import is_rejected
from toolkeep.data.reading.messages import content_text, read_turns
from toolkeep.data.reading.written import has_arguments, split_written
from toolkeep.errors import InputError
from toolkeep.tools.definitions import ENVELOPE_KEYS, LIST_KEYS, SCHEMA_KEYS, WRAPPER_KEYS, is_schema
from toolkeep.tools.json_text import loads

CONVERSATION_KEYS = ("messages", "conversations", "conversation", "prompt")
REQUEST_KEYS = ("query", "request")
CALL_KEYS = ("answers", "calls", "call", "tool_calls")
EXAMPLE_KEYS = frozenset(CONVERSATION_KEYS + REQUEST_KEYS)
_TOOL_KEYS = frozenset((*SCHEMA_KEYS, *LIST_KEYS, *WRAPPER_KEYS, *ENVELOPE_KEYS, "name", "type"))
_BESIDE_TOOLS = (
    *("description", "strict", "required", "jsonrpc", "id", "_meta", "nextCursor", "toolChoice"),
    *("examples", "data", "rows"),
)
_EXCHANGE = re.compile(
    r"(user|human|input|output|question|utterance|instruction|text|content|message|completion|answer|response"
    r"|target|choice|sample|time(stamp)?)s?(_.*)?|.*_(request|query|prompt|input|text|message|calls?)",
    re.IGNORECASE,
)
_LISTED_TOOLS = re.compile(r"<tools>\s*([\[{].*?)</tools>", re.DOTALL)


class Unrecognised(InputError):
    """A part of an example was not found, and may be under a key that `--map` can name."""


def is_example(row: dict[str, Any]) -> bool:
    return not EXAMPLE_KEYS.isdisjoint(row)


def stray_keys(row: dict[str, Any]) -> tuple[str, ...]:
    """The keys that mean nothing in a list of tools, or in a tool that has no schema."""
    if any(key in row for key in SCHEMA_KEYS) or is_schema(row.get("arguments")):
        return ()
    return tuple(key for key in row if key not in _TOOL_KEYS and key not in _BESIDE_TOOLS)


def is_tools(row: dict[str, Any]) -> bool:
    """A log's row also has a "name", a "type" or the "tools" on offer, but beside what was said."""
    if _TOOL_KEYS.isdisjoint(row):
        return False
    if any(key in row for key in SCHEMA_KEYS):
        given = row.get("parameters")
        # A call's "parameters" are plain values, and its row has the request too.
        values = (
            isinstance(given, dict) and not is_schema(given) and given.get("type") not in ("object", "dict")
        )
        return not (values and "description" not in row and any(map(_EXCHANGE.fullmatch, row)))
    stray = [key for key in stray_keys(row) if row[key] not in (None, {}, [])]
    if any(map(_EXCHANGE.fullmatch, stray)) or any(key in row for key in CALL_KEYS):
        return False
    holders = (row.get(key) for key in (*LIST_KEYS, *WRAPPER_KEYS, *ENVELOPE_KEYS))
    if not stray or "description" in row:
        return True
    called = any(split_written(v)[1] if isinstance(v, str) else has_arguments(v) for v in map(row.get, stray))
    return not called and any(isinstance(one, dict | list) for one in holders)


def unknown_form(row: Any) -> InputError:
    if not isinstance(row, dict):
        return InputError(
            "neither an example nor a tool, as it is not an object; put one object on each line"
        )
    return Unrecognised("neither an example nor a tool in a form that is read")


def _as_messages(value: Any, role: str) -> Any:
    if isinstance(value, str):
        return [{"role": role, "content": value}]
    return [value] if isinstance(value, dict) else value


def own_messages(row: dict[str, Any]) -> Any:
    key = next((key for key in CONVERSATION_KEYS if row.get(key) is not None), None)
    if key == "prompt":
        parts = _as_messages(row[key], "user"), _as_messages(row.get("completion"), "assistant")
        if not all(isinstance(part, list) for part in parts):
            raise Unrecognised('"prompt" and "completion" must both be there, as text or lists of messages')
        return parts[0] + parts[1]
    messages = row[key] if key else None
    if isinstance(messages, str):
        messages = loads(messages)
    if not isinstance(messages, list):
        return messages
    return [_from_sharegpt(m) if isinstance(m, dict) and "from" in m else m for m in messages]


def _from_sharegpt(message: dict[str, Any]) -> dict[str, Any]:
    return {**message, "role": message["from"]}


def _replies(turns: list[Turn], weights: list[Any]) -> list[tuple[int, Turn]]:
    """Each reply and where it starts. Assistant messages in a row are one reply: words, then calls."""
    replies: list[tuple[int, Turn]] = []
    for at, turn in enumerate(turns):
        if turn.role != "assistant" or weights[at] == 0:
            continue
        if at and turns[at - 1].role == "assistant" and weights[at - 1] != 0:
            start, first = replies.pop()
            words = "\n".join(filter(None, (first.content, turn.content)))
            replies.append((start, Turn("assistant", words, first.calls + turn.calls)))
        else:
            replies.append((at, turn))
    return replies


def _system(row: dict[str, Any]) -> tuple[Turn, ...]:
    """The system message that stands beside a row's request or conversation."""
    system = row.get("system")
    return (Turn("system", content_text(system)),) if isinstance(system, str | list) and system else ()


def _from_conversation(row: dict[str, Any], origin: str) -> list[Example]:
    messages = own_messages(row)
    turns = read_turns(messages)
    weights = [0 if is_rejected(m) else m.get("weight", m.get("loss_weight")) for m in messages]
    if system := _system(row):
        turns, weights = [*system, *turns], [0, *weights]
    last_request(turns)
    opening = next(at for at, turn in enumerate(turns) if turn.role == "user")
    examples, generated = [], row.get("generated") is True
    for start, reply in _replies(turns, weights):
        if start > opening:  # A greeting before the first request answers nothing.
            at = last_request(turns[:start])
            history, steps = tuple(turns[:at]), tuple(turns[at + 1 : start])
            if steps:
                history += tuple(turn for turn in steps if turn.role == "system")
                steps = tuple(turn for turn in steps if turn.role != "system")
            answer = reply.content or None
            examples.append(
                Example(turns[at].content, reply.calls, history, steps, answer, generated, origin)
            )
    if turns[-1].role == "user" or not (examples or any(t.role == "assistant" for t in turns[opening:])):
        raise Unrecognised("the request has no reply; add the assistant's message, empty if no call is right")
    return examples


def read_examples(row: dict[str, Any], origin: str) -> list[Example]:
    """One example for each reply in the row that is to be learned."""
    examples = _examples(row, origin)
    if not (now := row.get("now")):
        return examples
    return [replace(example, now=read_time(str(now))) for example in examples]


def read_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f'"{text[:40]}" is no time; write it like 2027-03-10T09:00') from error


def _examples(row: dict[str, Any], origin: str) -> list[Example]:
    if row.get("messages") or any(row.get(key) is not None for key in CONVERSATION_KEYS):
        return _from_conversation(row, origin)
    request = next((row[key] for key in REQUEST_KEYS if row.get(key) is not None), None)
    if not isinstance(request, str):
        raise Unrecognised("the row has no request as text")
    if not (given := [row[key] for key in CALL_KEYS if key in row]):
        raise Unrecognised('the row has no "answers" or "calls"; write [] if no call is right')
    calls = read_calls(next(filter(None, given), None))
    return [Example(request, calls, _system(row), generated=row.get("generated") is True, origin=origin)]


def offered_tools(row: dict[str, Any], examples: list[Example]) -> Any:
    """The tools that a row carries, still unread. Hermes lists them in the system message."""
    if tools := row.get("tools") or row.get("functions") or row.get("toolConfig"):
        return tools
    for turn in examples[0].history if examples else ():
        if (
            turn.role == "system"
            and "</tools>" in turn.content
            and (tag := _LISTED_TOOLS.search(turn.content))
        ):
            return tag[1].strip()
    return None
