"""Seeded property tests: values survive every form, and any input raises only our own errors."""

import contextlib
import csv
import io
import json
import os

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from toolkeep import check
from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.calls import read_calls
from toolkeep.data.reading.chat import from_chat, request_from_messages, to_chat
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.definitions import read_tool
from toolkeep.tools.tool import Catalog, Tool

seeded = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "80")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

TRICKY = ["007", "😀", "a\u2028b", "</tool_call>", "<tool_call>", "<|im_end|>", "f(a=1) # '\"", "\\/", "\r\n"]
texts = st.text(max_size=12) | st.sampled_from(TRICKY)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts


def nested(leaves, keys, size=8):
    return st.recursive(
        leaves, lambda v: st.lists(v, max_size=3) | st.dictionaries(keys, v, max_size=4), max_leaves=size
    )


values = nested(scalars, texts)
calls = st.lists(st.builds(Call, st.just("a.b-c"), st.fixed_dictionaries({"from": values})), max_size=2).map(
    tuple
)
CATALOG = Catalog([Tool("a.b-c", parameters={"properties": {"from": {}}})])
results = st.builds(Turn, st.just("assistant"), texts, calls) | st.builds(Turn, st.just("tool"), texts)
turns = results | st.builds(Turn, st.sampled_from(["user", "system"]), texts)


@seeded
@given(
    texts, calls, st.lists(turns, max_size=3), st.lists(results, max_size=3), st.none() | texts, st.booleans()
)
def test_the_chat_form_is_lossless(request, calls, history, steps, answer, generated):
    original = Example(request, calls, history, steps, answer, generated)
    assert from_chat(json.loads(json.dumps(to_chat(original)))) == original


@seeded
@given(texts, calls)
@example("x", tuple(Call("a.b-c", {"from": value}) for value in (*TRICKY, 2**53 + 1, True, 1, 1.0)))
def test_values_survive_every_form(save, text, calls):
    request, listed = f"<{text}>".replace("\r", ""), [call.to_json() for call in calls]
    user = {"from": "human", "value": request}
    rows = [
        to_chat(Example(request, calls)),
        {"query": request, "answers": json.dumps(listed)},
        *(
            {
                "conversations": [
                    user,
                    {"from": "gpt", "value": "".join(f"<tool_call>{write(c)}</tool_call>" for c in listed)},
                ]
            }
            for write in (json.dumps, repr)
        ),
    ]
    sheet = io.StringIO()
    cells = [
        "; ".join(f"{c.name}(from={write(c.arguments['from'])})" for c in calls)
        for write in (json.dumps, repr)
    ]
    csv.writer(sheet).writerows([["request", "call"], *([request, cell] for cell in cells)])
    read = read_inputs([save(rows), save(sheet.getvalue(), "rows.csv")], CATALOG).train
    assert [(e.request, repr(e.calls)) for e in read] == [(request, repr(calls))] * 6


WORDS = """messages conversations prompt completion query request answers call tools role content from value
user assistant tool function_call tool_calls function name arguments parameters type text
id weight result data a.b-c"""
words = st.sampled_from(WORDS.split())
junk = nested(scalars | words, words)
CALL = {"id": "1", "function": {"name": "a.b-c", "arguments": {"from": 1}}}
MESSAGES = [
    {"role": "system", "content": '<tools>[{"name": "g"}]</tools>'},
    {"role": "user", "content": [{"type": "text", "text": "Go"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL, {**CALL, "id": "2"}], "weight": 1},
    {"role": "tool", "content": "ok", "tool_call_id": "2"},
]
ROWS = [
    {"messages": MESSAGES, "tools": [CATALOG["a.b-c"].to_openai()]},
    {
        "query": "Go",
        "answers": [CALL["function"]],
        "tools": [{"name": "g", "parameters": {"x": {"type": "int"}}}],
    },
    {"conversations": [{"from": "human", "value": "Go"}, {"from": "function_call", "value": "a.b-c(1)"}]},
    {"result": {"tools": [{"name": "g", "inputSchema": {"type": "object"}}]}},
]


def spoiled(value):
    """The value with one part of it replaced."""
    if isinstance(value, dict):
        parts = [spoiled(item).map(lambda new, key=key: {**value, key: new}) for key, item in value.items()]
    elif isinstance(value, list):
        parts = [
            spoiled(v).map(lambda new, n=n: [*value[:n], new, *value[n + 1 :]]) for n, v in enumerate(value)
        ]
    else:
        parts = []
    return st.one_of(junk, *parts)


@seeded
@given(st.lists(st.one_of(map(spoiled, ROWS)), min_size=1, max_size=3))
def test_any_row_is_read_or_is_a_fault(save, rows):
    report = check(save([{"query": "Hi", "answers": []}, *rows]))
    assert report.train_total >= 1
    assert all("train.jsonl:" in fault.origin for fault in report.faults)


@seeded
@given(spoiled(MESSAGES))
def test_any_messages_raise_only_input_errors(messages):
    with contextlib.suppress(InputError):
        assert isinstance(request_from_messages(messages).request, str)
    with contextlib.suppress(InputError):
        assert isinstance(from_chat({"messages": messages}), Example)


PIECES = [
    *"()[]{}'\",;:=\\#*-.\n\0 ",
    "f",
    "f(",
    "a=",
    "1",
    "1e999",
    "1j",
    "b''",
    "true",
    "\\ud800",
    "<tool_call>",
    "</tool_call>",
]
soup = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@seeded
@given(soup | soup.map("f({})".format))
def test_any_call_text_raises_only_input_errors(text):
    with contextlib.suppress(InputError):
        assert all(isinstance(call.name, str) for call in read_calls(text))


@seeded
@given(
    st.sampled_from([b"", b"request,call\n", b'{"query": "', b"[{", b"\xff\xfe", b"PK\x03\x04"]),
    st.binary() | soup.map(str.encode),
)
def test_any_bytes_give_a_report(save, head, body):
    assert all(str(fault).isprintable() for fault in check(save(head + body)).faults)


KEYWORDS = """type properties required items prefixItems anyOf oneOf allOf not if $ref $defs definitions $id
$schema enum const additionalProperties unevaluatedProperties patternProperties pattern
minimum multipleOf nullable a"""
LEAVES = [
    "#",
    "#/properties/a",
    "#/$defs/a",
    "#/a",
    "object",
    "array",
    "int",
    "List[",
    "a",
    0,
    2,
    True,
    False,
    None,
    {},
]
DRAFTS = [{}, *({"$schema": f"http://json-schema.org/draft-0{n}/schema#"} for n in (4, 7))]
keywords = st.sampled_from(KEYWORDS.split())
schemas = st.dictionaries(keywords, nested(st.sampled_from(LEAVES), keywords, 3), max_size=2)


@seeded
@given(schemas, schemas, st.sampled_from(DRAFTS), nested(scalars, st.just("a")))
def test_a_tool_that_loads_can_check_any_call(save, outer, inner, draft, value):
    try:
        tool = read_tool({"name": "f", "parameters": {**draft, "properties": {"a": inner}, **outer}})
    except InputError:
        return
    assert tool.in_order({"a": value}) == {"a": value}
    report = check([], tools=[tool], examples=[Example("Go", [Call("f", {"a": value})])])
    assert report.train_total + len(report.faults) == 1
