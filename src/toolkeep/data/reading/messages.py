"""Read a conversation's messages as turns."""

import math
import re
from dataclasses import replace
from itertools import groupby, starmap
from typing import Any

from toolkeep.data.example import Role, Turn
from toolkeep.data.reading.calls import read_calls
from toolkeep.data.reading.labels import LABEL_KEYS
from toolkeep.data.reading.written import split_written
from toolkeep.errors import InputError, did_you_mean
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import check_value, dumps
from toolkeep.tools.limits import MAX_MESSAGE_CHARACTERS, MAX_MESSAGES

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "gpt": "assistant",
    "model": "assistant",
    "function_call": "assistant",
    "tool_call": "assistant",
    "tool": "tool",
    "function": "tool",
    "observation": "tool",
    "tool_response": "tool",
    "function_response": "tool",
    "ipython": "tool",
}
_KEYS = {
    *("role", "content", "tool_calls", "function_call", "tool_call_id", "name", "weight"),
    *("refusal", "annotations", "audio", "reasoning", "reasoning_content", "thinking"),
    *("from", "value", "id", "loss_weight", "loss_scale", *LABEL_KEYS),
}
_RESULT_TAG = r"(?:tool|function)_(?:response|result|output)s?|observation"
_TAGGED_RESULT = re.compile(rf"\s*<({_RESULT_TAG})>(.*)</\1>\s*", re.DOTALL)
_RESULT = re.compile(
    rf"\s*+(<({_RESULT_TAG}|start_function_response)\b|\[TOOL_RESULTS\]|\[?\s*\{{\s*[\"']"
    r"|\[?(observation|(tool|function|api)[ _](call[ _])?(response|result|output)s?)[^:\]\n]{0,80}[:\]])",
    re.IGNORECASE,
)


def content_text(content: Any) -> str:
    if content is None:
        return ""
    if isinstance(content, list):
        return "\n".join(map(_part, content))
    if not isinstance(content, str):
        raise InputError('"content" must be text, null or a list of text parts')
    return content


def _part(part: Any) -> str:
    match part:
        case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        case {"text": str(text)} if part.get("type") is None:
            return text
        case {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": str(kind)} if kind != "text":
            raise InputError(f'it has a part of type "{kind[:40]}", and the model reads only text; remove it')
    raise InputError('a part of "content" must be {"type": "text", "text": ...}')


def check_length(text: str, role: Role) -> None:
    # System messages that list tools are long.
    if len(text) > MAX_MESSAGE_CHARACTERS and role != "system":
        raise InputError(f"the text is longer than {MAX_MESSAGE_CHARACTERS:,} characters; shorten it")


def _turn(message: Any, *, markers: bool) -> Turn:
    if not isinstance(message, dict) or not isinstance(name := message.get("role"), str):
        raise InputError('a message is an object with a "role" and its "content"')
    if (role := _ROLES.get(name := name.strip().lower())) is None:
        raise InputError(f'unknown role "{name[:40]}"{did_you_mean(name, dict.fromkeys(_ROLES.values()))}')
    content = message.get("content", message.get("value"))
    if name in ("function_call", "tool_call"):
        if not (calls := read_calls(content)):
            raise InputError(f"a {name} holds no call")
        return Turn(role, "", calls)
    if role == "tool" and not isinstance(content, str | None) and not _has_parts(content):
        check_value(content)
        content = dumps(content)
    text = content_text(content)
    check_length(text, role)
    given = message.get("tool_calls") or message.get("function_call")
    calls = () if given is None else read_calls(given)
    if calls and role != "assistant":
        raise InputError(f"a {role} message has calls; only the assistant makes them")
    if markers and role == "assistant" and not calls:
        # Calls under a misspelled key would be learned as "no call".
        for key in message.keys() - _KEYS:
            if message[key] and (not text or "call" in key.lower() or "tool" in key.lower()):
                raise InputError(
                    f'unknown key "{key[:40]}"; calls belong under "tool_calls", words under "content"'
                )
        text, calls = split_written(text)
    if markers and role in ("tool", "user") and (result := _TAGGED_RESULT.fullmatch(text)):
        role, text = "tool", re.sub(rf"\s?</{result[1]}>\s*<{result[1]}>\s?", "\n", result[2]).strip()
    return Turn(role, text, calls, error=role == "tool" and _failed(message))


def _has_parts(content: Any) -> bool:
    parts = content if isinstance(content, list) else []
    return bool(parts) and all(isinstance(part, dict) and "type" in part for part in parts)


def _failed(message: dict[str, Any]) -> bool:
    """Anthropic's mark, MCP's, and that of Bedrock and LangChain."""
    return (
        message.get("is_error") is True
        or message.get("isError") is True
        or message.get("status") in ("error", "failed")
    )


def _ids(message: dict[str, Any], turn: Turn) -> list[Any]:
    given = message.get("tool_calls")
    if isinstance(given, list) and len(given) == len(turn.calls):
        return [call.get("id") for call in given]
    return [None] * len(turn.calls)


def link_results(messages: list[Any], turns: list[Turn]) -> list[Turn]:
    """Each result with the call that it answers: that with its id, else with its name, else the next in line.

    Results in a row are put in the order of their calls, so that the order of arrival makes no other example.
    """
    waiting: list[tuple[int, Any, Call]] = []
    linked: list[Turn] = []

    def link(message: dict[str, Any], result: Turn) -> tuple[float, Turn]:
        key, name = message.get("tool_call_id"), message.get("name")
        by_id = [own for own in waiting if key is not None and own[1] == key]
        # An id that no call has is not taken for that of a call with another id.
        free = by_id or [own for own in waiting if key is None or own[1] is None]
        if not (found := [own for own in free if own[2].name == name] or free):
            return math.inf, result
        waiting.remove(found[0])
        return found[0][0], replace(result, answers=found[0][2])

    for role, pairs in groupby(zip(messages, turns, strict=True), key=lambda pair: pair[1].role):
        run = list(pairs)
        if role == "tool":
            linked += [turn for _, turn in sorted(starmap(link, run), key=lambda pair: pair[0])]
            continue
        linked += [turn for _, turn in run]
        made = [pair for m, turn in run for pair in zip(_ids(m, turn), turn.calls, strict=True)]
        if made:  # Earlier calls that are still without a result will get none.
            waiting = [(number, key, call) for number, (key, call) in enumerate(made)]
    return linked


def read_turns(messages: Any, *, markers: bool = True) -> list[Turn]:
    """One turn for each message. With `markers`, calls and results that are written as text are read too."""
    if not isinstance(messages, list) or not messages:
        raise InputError('"messages" must be a list with at least one message')
    if len(messages) > MAX_MESSAGES:
        raise InputError(f"the conversation has more than {MAX_MESSAGES:,} messages; shorten it")
    turns: list[Turn] = []
    for number, message in enumerate(messages, 1):
        try:
            turn = _turn(message, markers=markers)
        except InputError as error:
            raise InputError(f"message {number}: {error}") from error
        # Templates without a role for results put them in the user's turn.
        answers = markers and turn.role == "user" and turns and (turns[-1].calls or turns[-1].role == "tool")
        turns.append(Turn("tool", turn.content) if answers and _RESULT.match(turn.content) else turn)
    return link_results(messages, turns)
