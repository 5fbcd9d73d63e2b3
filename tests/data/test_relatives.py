"""Files that differ a little from the forms that are read."""

import json

import pytest

from toolkeep import Call, InputError
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.tools.definitions import read_tool

FLAT = {"minutes": {"type": "integer"}, "label": {"type": "string"}}
TIMER = Call("set_timer", {"minutes": 5})


@pytest.mark.parametrize("required", [["minutes"], []])
def test_a_list_beside_a_flat_map_says_what_is_required(required):
    for fields in ({"parameters": FLAT, "required": required}, {"parameters": FLAT | {"required": required}}):
        tool = read_tool({"name": "a", **fields})
        assert (tool.required, tool.properties) == (required, FLAT)
    assert read_tool({"name": "a", "parameters": FLAT}).required == ["minutes", "label"]


@pytest.mark.parametrize(
    "reply",
    [
        {"content": '{"intent": "set_timer", "entities": {"minutes": 5}}'},
        {"tool_calls": [{"name": "set_timer", "arguments": '```json\n{"minutes": 5}\n```'}]},
        {"tool_calls": f"```json\n{json.dumps([TIMER.to_json()])}\n```"},
    ],
)
def test_a_reply(save, catalog, reply):
    row = {"messages": [{"role": "user", "content": "Time 5"}, {"role": "assistant", **reply}]}
    assert [example.calls for example in read_inputs([save([row])], catalog).train] == [(TIMER,)]


def test_a_snips_file_with_several_intents(save):
    utterances = [{"data": [{"text": "some "}, {"text": "jazz", "entity": "genre"}]}]
    read = read_inputs([save(json.dumps({"Play": utterances, "Add": utterances}), "a.json")])
    assert [e.calls for e in read.train] == [(Call(name, {"genre": "jazz"}),) for name in ("Play", "Add")]


def test_a_fenced_file_keeps_its_lines_and_words_before_it_are_named(save, catalog):
    fenced = f"```jsonl\n{json.dumps({'query': 'Time 5', 'answers': [TIMER.to_json()]})}\n```"
    (example,) = read_inputs([save(fenced)], catalog).train
    assert (example.calls, example.origin[-2:]) == ((TIMER,), ":2")
    with pytest.raises(InputError, match="code fence"):
        read_inputs([save(f"Here they are:\n{fenced}")], catalog)
