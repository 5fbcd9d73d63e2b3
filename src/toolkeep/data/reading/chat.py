"""Examples in the OpenAI chat form. Stores keep them so, which is why this form can never change."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.messages import link_results, read_turns
from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import check_value


def to_chat(example: Example) -> dict[str, Any]:
    """One row. Earlier replies have weight 0, so that only the last one is an example when it is read."""
    messages: list[dict[str, Any]] = []
    unanswered: dict[str, Call] = {}
    made = 0
    for turn in (*example.turns, Turn("assistant", example.answer or "", example.calls)):
        message: dict[str, Any] = {"role": turn.role, "content": turn.content}
        if turn.calls:
            ids = [f"call_{made + number}" for number in range(len(turn.calls))]
            in_a_row = messages and messages[-1]["role"] == "assistant" and "tool_calls" in messages[-1]
            unanswered = (unanswered if in_a_row else {}) | dict(zip(ids, turn.calls, strict=True))
            made += len(turn.calls)
            message["content"] = turn.content or None
            message["tool_calls"] = list(map(Call.to_openai, turn.calls, ids))
        if turn.role == "assistant":
            message["weight"] = 0
        elif turn.role == "tool" and unanswered:
            key = min(unanswered, key=lambda key: unanswered[key] != turn.answers)
            message["tool_call_id"] = key
            del unanswered[key]
        if turn.error:
            message["is_error"] = True
        messages.append(message)
    del messages[-1]["weight"]
    row: dict[str, Any] = {"messages": messages}
    if example.answer == "":  # Empty content stands for no answer.
        row["answer"] = ""
    if example.generated:
        row["generated"] = True
    return row


def _stored_turn(message: dict[str, Any]) -> Turn:
    functions = (call["function"] for call in message.get("tool_calls", ()))
    calls = tuple(Call(function["name"], json.loads(function["arguments"])) for function in functions)
    return Turn(message["role"], message.get("content") or "", calls, "is_error" in message)


def from_chat(row: dict[str, Any], origin: str = "") -> Example:
    """The inverse of `to_chat`. For other people's rows, use `read_inputs`."""
    try:
        *turns, reply = map(_stored_turn, messages := row["messages"])
        if len(turns) > 2:
            turns = link_results(messages[:-1], turns)
        at = last_request(turns)
    except (InputError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{origin or 'a row'}: not an example in the chat form ({error!r})") from error
    if reply.role != "assistant":
        raise InputError(f"{origin or 'a row'}: the last message is not the assistant's reply")
    answer, generated = reply.content or row.get("answer"), bool(row.get("generated"))
    history, steps = tuple(turns[:at]), tuple(turns[at + 1 :])
    return Example(turns[at].content, reply.calls, history, steps, answer, generated, origin)


def last_request(turns: Sequence[Turn]) -> int:
    for at in reversed(range(len(turns))):
        if turns[at].role == "user":
            return at
    raise InputError('the conversation has no request; add a message with the role "user"')


def request_from_messages(messages: object) -> Example:
    """A conversation that awaits its reply: it ends with a request, or with the results of calls."""
    turns = read_turns(messages, markers=False)
    for turn in turns:
        check_value([turn.content, *(call.to_json() for call in turn.calls)])
    at = last_request(turns)
    steps = [turn for turn in turns[at + 1 :] if turn.role != "system"]
    if steps and steps[-1].role != "tool":
        raise InputError("the conversation ends with the assistant; end it with a request or a tool's result")
    system = [turn for turn in turns[at + 1 :] if turn.role == "system"]
    return Example(turns[at].content, history=(*turns[:at], *system), steps=tuple(steps))


_STAMP = "Today is %Y-%m-%d. The current time is %H:%M."


def unstamped(example: Example) -> Example:
    """An earlier release's review page wrote a call's `now` as a system message, which nobody had sent."""
    if example.calls and not example.now and example.history and example.history[0].role == "system":
        with suppress(ValueError):
            now = datetime.strptime(example.history[0].content, _STAMP)
            return replace(example, history=example.history[1:], now=now)
    return example
