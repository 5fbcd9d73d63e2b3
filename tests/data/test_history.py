"""An example keeps its whole conversation."""

import json

import pytest

from toolkeep import Call
from toolkeep.data.reading.chat import from_chat, request_from_messages, to_chat
from toolkeep.data.reading.inputs import read_inputs

A, B = Call("a"), Call("b")
OPENAI = [
    {"role": "user", "content": "both"},
    {"role": "assistant", "tool_calls": [A.to_openai("1"), B.to_openai("2")]},
    {"role": "tool", "tool_call_id": "2", "content": "no", "is_error": True},
    {"role": "assistant", "content": "It failed."},
    {"role": "user", "content": "thanks"},
    {"role": "assistant", "content": "Bye."},
]
USES = [{"type": "tool_use", "id": key, "name": name, "input": {}} for key, name in ("1a", "2b")]
FAILED = {"type": "tool_result", "tool_use_id": "2", "content": "no", "is_error": True}
ANTHROPIC = [OPENAI[0], {"role": "assistant", "content": USES}, {"role": "user", "content": [FAILED]}]


def results(example):
    return [(turn.answers, turn.error) for turn in example.turns if turn.role == "tool"]


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC + OPENAI[3:]])
def test_a_result_keeps_its_call_and_its_failure_in_files_and_stores(tmp_path, messages):
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": messages}))
    first, last = read_inputs([tmp_path], need_tools=False).train
    assert (first.calls, last.request, last.calls) == ((A, B), "thanks", ())
    assert results(last) == results(from_chat(to_chat(last))) == [(B, True)]
    assert last.history == request_from_messages(OPENAI[:-1]).history


def test_results_are_put_in_the_order_of_their_calls():
    late = {"role": "tool", "tool_call_id": "1", "content": "yes"}
    assert results(request_from_messages([*OPENAI[:3], late])) == [(A, False), (B, True)]
