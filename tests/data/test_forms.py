"""The forms of rows, and conversations."""

import json

import pytest

from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.chat import request_from_messages, to_chat
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Catalog, Tool

TIMER, PARCEL = Call("set_timer", {"minutes": 5}), Call("track_parcel", {"code": "007"})
USER = {"role": "user", "content": "Go"}


def calling(*calls):
    return {"role": "assistant", "tool_calls": [call.to_openai(call.name) for call in calls]}


def saying(content, role="assistant", **more):
    return {"role": role, "content": content, **more}


def chat(*messages):
    return {"messages": [USER, *messages]}


def raw(arguments, name="set_timer"):
    return chat({"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]})


@pytest.mark.parametrize(
    "row",
    [
        chat(calling(TIMER)),
        chat({"role": "assistant", "function_call": {"name": "set_timer", "arguments": '{"minutes": 5}'}}),
        {"messages": [saying([{"type": "text", "text": "Go"}], "user"), calling(TIMER)]},
        chat(saying("One moment."), calling(TIMER)),
        {"prompt": [USER], "completion": [calling(TIMER)]},
        {
            "prompt": "Go",
            "completion": "<tool_call>{'arguments': {'minutes': 5}, 'name': 'set_timer'}</tool_call>",
        },
        {
            "conversations": [
                {"from": "human", "value": "Go"},
                {"from": "function_call", "value": json.dumps(TIMER.to_json())},
            ]
        },
        {"query": "Go", "answers": json.dumps([TIMER.to_json()])},
        {"request": "Go", "call": "set_timer(5)"},
        {"data": [{"request": "Go", "calls": [TIMER.to_json()]}]},
        raw({"minutes": 5.0, "label": None, "code": None}),
    ],
)
def test_forms(save, catalog, row):
    (example,) = read_inputs([save([row])], catalog).train
    assert (example.request, [str(call) for call in example.calls]) == ("Go", ["set_timer(minutes=5)"])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (raw(json.dumps('{"minutes": 5}')), "twice"),
        (raw('{"minutes": 5, "minutes": 6}'), "twice"),
        (raw({"minutes": True}), "integer"),
        (raw({"room": "hall", "on": 1}, "switch_light"), "boolean"),
        (raw({"minutes": None}), "needs the argument"),
        (raw({"minutes": 5, "lable": "x"}), 'did you mean "label"'),
        (chat(), "no reply"),
        (chat(saying("Hi"), USER), "no reply"),
        (chat(saying(None, toolcalls=[TIMER.to_json()])), "belong under"),
        (chat(saying("<tool_call>{}")), "never closed"),
        ({"messages": [saying([{"type": "image_url"}], "user"), saying("")]}, "only text"),
        ({"query": " ", "answers": []}, "empty"),
        ({"query": "x" * 100_001, "answers": []}, "longer than"),
        ({"query": "Go"}, "no call is right"),
        ({"request": "Go", "call": "set_timer(minutes=2+3)"}, "plain values"),
        ({"request": "Go", "call": "set_timer(minutes=open('x'))"}, "plain values"),
        ({"request": "Go", "call": "set_timer(5, minutes=6)"}, "twice"),
        ({"request": "Go", "call": "set_timer(5, 'a', 'b')"}, "number 3"),
        ({"request": "Go", "call": "set_timer(5) # set_timer(6)"}, "quotes"),
        ({"question": "Go"}, "neither"),
    ],
)
def test_a_faulty_row_stops_reading_unless_it_is_skipped(save, catalog, row, cause):
    path = save([chat(saying("")), row])
    with pytest.raises(InputError, match=f"train.jsonl:2: .*{cause}"):
        read_inputs([path], catalog)
    read = read_inputs([path], catalog, skip_faulty=True)
    assert (len(read.train), [fault.origin for fault in read.skipped]) == (1, [f"{path}:2"])


def test_a_null_that_the_schema_allows_is_kept(save):
    inner = {"type": "object", "properties": {"a": {"type": "string"}}}
    properties = {"due": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "inner": {"$ref": "#/$defs/I"}}
    tool = Tool("edit", parameters={"properties": properties, "$defs": {"I": inner}})
    row = raw({"due": None, "other": None, "inner": {"a": None, "b": None}}, "edit")
    assert read_inputs([save([row])], Catalog([tool])).train[0].calls[0].arguments == {
        "due": None,
        "inner": {},
    }


def test_each_reply_is_an_example_but_closing_words_are_left_out(save, catalog):
    row = chat(
        calling(TIMER), saying("ok", "tool"), saying("Done."), saying("Parcel", "user"), calling(PARCEL)
    )
    first, second = read_inputs([save([row])], catalog).train
    assert (first.calls, second.calls, second.request, len(second.history)) == (
        (TIMER,),
        (PARCEL,),
        "Parcel",
        4,
    )
    assert read_inputs([save([to_chat(second)])], catalog).train == [second]


def test_closing_words_are_kept_where_calls_are_chained(save, catalog):
    row = chat(calling(PARCEL), saying("late", "tool"), calling(TIMER), saying("ok", "tool"), saying("Done."))
    found = [(len(e.steps), e.calls) for e in read_inputs([save([row])], catalog).train]
    assert found == [(0, (PARCEL,)), (2, (TIMER,)), (4, ())]


def test_a_request_as_a_server_receives_it():
    results = [saying(name, "tool", tool_call_id=name) for name in ("track_parcel", "set_timer")]
    example = request_from_messages([saying("Be brief", "developer"), USER, calling(TIMER, PARCEL), *results])
    steps = (Turn("assistant", "", (TIMER, PARCEL)), Turn("tool", "set_timer"), Turn("tool", "track_parcel"))
    assert example == Example("Go", history=(Turn("system", "Be brief"),), steps=steps)


@pytest.mark.parametrize(
    "messages", [None, [], [USER, saying("Hi")], [saying("x", "system")], [saying("\ud800", "user")]]
)
def test_a_conversation_that_awaits_no_reply_is_refused(messages):
    with pytest.raises(InputError):
        request_from_messages(messages)


def test_hermes_lists_its_tools_in_the_system_message(save, catalog):
    listed = "\n".join(json.dumps(tool.to_openai()) for tool in catalog.values())
    system = saying(f"Tools are within <tools></tools> tags:\n<tools>\n{listed}\n</tools>", "system")
    assert dict(read_inputs([save([{"messages": [system, USER, calling(TIMER)]}])]).catalog) == dict(catalog)


def test_objects_are_checked_like_rows(catalog):
    with pytest.raises(InputError, match=r"examples\[1\]: .*integer"):
        read_inputs([], catalog, examples=[Example("a"), Example("b", [Call("set_timer", {"minutes": "5"})])])
    with pytest.raises(InputError, match=r"tools\[0\]: .*space"):
        read_inputs([], tools=[Tool("set timer")])
    read = read_inputs([], catalog, tools=[Tool("ping")], examples=[Example("a", [Call("ping"), TIMER])])
    assert (list(read.catalog), len(read.train)) == (["ping"], 1)
