"""Calls that a reply writes as text, and what rows say of their own use."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkeep.data.reading.inputs import gather, read_inputs
from toolkeep.data.reading.written import calls_of_known, split_written
from toolkeep.errors import InputError
from toolkeep.tools.call import Call

TIMER = Call("set_timer", {"minutes": 5})
JSON = json.dumps(TIMER.to_json())


def chat(*texts, **more):
    roles = ["user", "assistant"] * len(texts)
    return {
        "messages": [{"role": r, "content": t} for r, t in zip(roles, ("Go", *texts), strict=False)],
        **more,
    }


@pytest.mark.parametrize(
    "reply",
    [
        JSON,
        f"```json\n[{JSON}]\n```",
        f"<think>A timer (short).</think>\n{JSON}",
        f'{{"tool_calls": [{JSON}]}}',
        "{'tool': 'set_timer', 'params': {'minutes': 5}}",
        '{"intent": "set_timer", "slots": {"minutes": 5}}',
        '{"action": "set_timer", "action_input": {"minutes": 5}}',
        "<start_function_call>call:set_timer{minutes:5}<end_function_call><start_function_response>",
        'Thought: a timer.\r\nAction: set_timer\r\nAction Input: {"minutes": 5}',
        "tool_call: set_timer\narguments: {'minutes': 5}",
        """<functioncall> {"name": "set_timer", "arguments": '{"minutes": 5}'} <|endoftext|>""",
        f"[TOOL_CALLS][{JSON}]</s>",
        '<|python_tag|>{"name": "set_timer", "parameters": {"minutes": 5}}',
        '<function=set_timer>{"minutes": 5}</function>',
        "[set_timer(minutes=5)]",
        "set_timer(5)",
        "```python\nset_timer(minutes=5)\n```",
    ],
)
def test_a_written_call_is_read(save, catalog, reply):
    assert [e.calls for e in read_inputs([save([chat(reply)])], catalog).train] == [(TIMER,)]


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure! {JSON}",
        JSON[:-1],
        "I will run set_timer(minutes=5) now.",
        "print(api.set_timer(minutes=5))",
        'set_timer {"minutes": 5}',
        "set_timer minutes=5",
        "/set_timer --minutes=5",
        "set_timer",
        "set_timer: 5",
        "CALL set_timer WITH minutes=5",
        "set_timer | minutes=5",
        '{"set_timer": {"minutes": 5}}',
        '{"name": "set_timer", "minutes": 5}',
        '<invoke name="set_timer"><parameter name="minutes">5</parameter></invoke>',
        "<set_timer><minutes>5</minutes></set_timer>",
        "Action: set_timer\nAction Input: 5",
        "name: set_timer\nminutes: 5",
        "[IN:set_timer [SL:minutes 5 ] ]",
        "<start_function_call>call:set_timer{minutes:5",
        "set_timr(minutes=5)",
    ],
)
def test_any_other_call_is_a_fault(save, catalog, reply):
    inputs = gather([save([chat(reply)])], catalog)
    assert (inputs.train, len(inputs.skipped)) == ([], 1)


@pytest.mark.parametrize(
    "reply",
    [
        "I could use set_timer, but for how long?",
        'The tool "set_timer" (a timer) needs the minutes.',
        "I have these tools: set_timer and track_parcel.",
        "sqrt(2)",
        '{"name": "Paris"}',
        "[]",
    ],
)
def test_words_stay_words(save, catalog, reply):
    assert [(e.calls, e.answer) for e in read_inputs([save([chat(reply)])], catalog).train] == [((), reply)]


@pytest.mark.parametrize(
    "result",
    ["<tool_response>ok</tool_response>", "Observation: ok", '{"ok": true}', "Tool result for set_timer: ok"],
)
def test_a_result_in_the_users_turn_is_no_request(save, catalog, result):
    train = read_inputs([save([chat(JSON, result, "Done.", "Thanks", "")])], catalog).train
    assert [example.request for example in train] == ["Go", "Thanks"]


@pytest.mark.parametrize("key", ["train_on_turn", "loss", "label", "weight"])
def test_what_is_marked_as_bad_is_not_learned(save, catalog, caplog, key):
    corrected, only = chat("set_timer(minutes=6)", "Observation: refused", JSON), chat(JSON)
    corrected["messages"][1][key] = only["messages"][1][key] = False
    train = read_inputs([save([corrected, only, chat(JSON, label=False)])], catalog).train
    assert [example.calls for example in train] == [(TIMER,)]
    assert "Left out 2 rows marked as not to be learned" in caplog.text


@pytest.mark.parametrize(
    "name", ["valid.jsonl", "Dev.jsonl", "eval.jsonl", "validation-00000-of-00001.jsonl"]
)
def test_files_that_are_held_out(save, catalog, name):
    inputs = read_inputs([save([chat(JSON)], name), save([chat("")], "devices.jsonl")], catalog)
    assert ([e.calls for e in inputs.train], [e.calls for e in inputs.test]) == ([()], [(TIMER,)])


def test_rows_that_are_held_out(save, catalog):
    marks = [{"split": "Test"}, {"metadata": "eval"}, {"metadata": {"split": "dev"}}, {"held_out": True}]
    rows = save([chat("", split="train"), *(chat(JSON, **mark) for mark in marks)])
    table = save(
        "request,call,split,label\nA,,train,\nB,set_timer(5),test,TRUE\nC,,train,FALSE\n", "rows.csv"
    )
    inputs = read_inputs([rows, table], catalog)
    assert ([e.calls for e in inputs.train], [e.calls for e in inputs.test]) == ([()] * 2, [(TIMER,)] * 5)


def gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{gemma(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(gemma, value)) + "]"
    return f"<escape>{value}<escape>" if isinstance(value, str) else json.dumps(value)


keys = st.sampled_from(["a", "b_2", "größe"])
leaves = (
    st.none() | st.booleans() | st.integers() | st.text(max_size=8) | st.sampled_from(["a,b:c}", "<", "007"])
)
values = st.recursive(leaves, lambda v: st.lists(v, max_size=3) | st.dictionaries(keys, v), max_leaves=5)


def test_values_survive_every_written_form(seeded):
    @seeded
    @given(st.lists(st.dictionaries(keys, values), min_size=1, max_size=2))
    def survive(listed):
        texts = [
            "".join(f"<start_function_call>call:f{gemma(one)}<end_function_call>" for one in listed),
            "\n".join(f"Action: f\nAction Input: {json.dumps(one, indent=1)}" for one in listed),
            "".join(f"<function=f>{json.dumps(one)}</function>" for one in listed),
            json.dumps([{"name": "f", "arguments": one} for one in listed]),
        ]
        for text in texts:
            assert repr(split_written(text)) == repr(("", tuple(Call("f", one) for one in listed)))

    survive()


def test_any_reply_raises_only_input_errors(seeded):
    pieces = [*"{}[]()\"',:=\n f1", "<escape>", "<start_function_call>call:f{", "<end_function_call>"]
    pieces += ["<functioncall>", "<function=f>", "</function>", "Action: f\nAction Input: {", "```", JSON]

    @seeded
    @given(st.lists(st.sampled_from(pieces), max_size=8).map("".join))
    def read(text):
        with contextlib.suppress(InputError):
            assert all(
                isinstance(c.arguments, dict) for c in split_written(text)[1] + calls_of_known(text, {"f"})
            )

    read()
