"""The providers' rows, logs, transcripts, Parquet and OpenAPI."""

import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkeep.data.example import Turn
from toolkeep.data.reading.inputs import gather, read_inputs
from toolkeep.data.reading.readers.files import file_rows
from toolkeep.tools.call import Call

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOL = {"name": "f", "description": "Does it.", "parameters": SCHEMA}
N, CALL = {"n": 5}, {"name": "f", "arguments": {"n": 5}}


def turns(key, *contents, roles=("user", "assistant")):
    return [{"role": role, key: content} for role, content in zip(roles * 3, contents, strict=False)]


ANTHROPIC = turns(
    "content",
    "Go",
    [{"type": "thinking", "thinking": "Hm"}, {"type": "tool_use", "id": "a", "name": "f", "input": N}],
    [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": '{"ok":1}'}]}, "More"],
    [],
)
BEDROCK = turns(
    "content",
    [{"text": "Go"}],
    [{"toolUse": {"toolUseId": "a", "name": "f", "input": N}}],
    [{"toolResult": {"toolUseId": "a", "content": [{"json": {"ok": 1}}]}}, {"text": "More"}],
    [{"text": ""}],
)
GEMINI = turns(
    "parts",
    [{"text": "Go"}],
    [{"text": "Hm", "thought": True}, {"functionCall": {"name": "f", "args": N}}],
    [{"functionResponse": {"name": "f", "response": {"ok": 1}}}, {"text": "More"}],
    [{"text": ""}],
    roles=("user", "model"),
)
ITEMS = [
    {"role": "user", "content": "Go"},
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "a", "name": "f", "arguments": json.dumps(N)},
    {"type": "function_call_output", "call_id": "a", "output": '{"ok":1}'},
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "More"}]},
]
SWIFT = turns(
    "content",
    *("Be brief", "Go", json.dumps(CALL), '{"ok":1}', "More", ""),
    roles=("system", "user", "tool_call", "tool_response", "user", "assistant"),
)
SPEC = {"toolSpec": {"name": "f", "description": "Does it.", "inputSchema": {"json": SCHEMA}}}
CHATML = [
    *(("system", "Be brief"), ("user", "Go"), ("assistant", f"<tool_call>{json.dumps(CALL)}</tool_call>")),
    *(("user", '<tool_response>\n{"ok":1}\n</tool_response>'), ("user", "More"), ("assistant", "")),
]
ROWS = {
    "anthropic": {"system": [{"type": "text", "text": "Be brief"}], "messages": ANTHROPIC, "tools": [TOOL]},
    "bedrock": {"system": [{"text": "Be brief"}], "messages": BEDROCK, "toolConfig": {"tools": [SPEC]}},
    "gemini": {
        "systemInstruction": {"parts": [{"text": "Be brief"}]},
        "contents": GEMINI,
        "tools": [{"functionDeclarations": [TOOL]}],
    },
    "responses": {
        "instructions": "Be brief",
        "input": ITEMS,
        "output": [{"type": "message", "role": "assistant", "content": []}],
        "tools": [TOOL],
    },
    "swift": {"messages": SWIFT, "tools": json.dumps([TOOL])},
    "log": {
        "name": "chat",
        "request": {"messages": SWIFT[:-1], "tools": [TOOL]},
        "response": {"choices": [{"message": SWIFT[-1]}]},
    },
    "rendered": {"text": "".join(f"<|im_start|>{r}\n{t}<|im_end|>\n" for r, t in CHATML), "tools": [TOOL]},
}


def assert_read(path):
    inputs, calls = read_inputs([path]), (Call("f", N),)
    assert [(e.request, e.calls) for e in inputs.train] == [("Go", calls), ("More", ())]
    history = (
        Turn("system", "Be brief"),
        Turn("user", "Go"),
        Turn("assistant", "", calls),
        Turn("tool", '{"ok":1}'),
    )
    assert inputs.train[1].history == history
    assert [tool.to_openai()["function"] for tool in inputs.catalog.values()] == [TOOL]


@pytest.mark.parametrize("name", ROWS)
def test_one_conversation_in_every_form(save, name):
    assert_read(save([ROWS[name]]))
    assert_read(save(json.dumps([ROWS[name]], indent=2).replace("\n", "\r\n").encode("utf-16")))


@pytest.mark.parametrize("name", ["swift", "bedrock", "gemini", "rendered"])
def test_parquet_pads_every_part_with_nulls(tmp_path, name):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([ROWS[name]]), tmp_path / "train.parquet")
    assert_read(tmp_path)


@pytest.mark.parametrize(
    "beside", [{"type": "entity", "name": "x"}, {"text": "a", "intent": "g", "entities": []}, {"nlu": []}]
)
def test_an_example_may_keep_anything_beside_it(save, beside):
    (example,) = read_inputs([save([{"query": "Go", "answers": [CALL], "tools": [TOOL], **beside}])]).train
    assert (example.request, example.calls) == ("Go", (Call("f", N),))


def test_tools_in_a_system_message_count_only_where_they_are_needed(save, catalog):
    system = f'Answer as {{"name": NAME}} with one of:\n{json.dumps([TOOL])}. Thanks.'
    assert list(
        read_inputs([save([{"system": system, "prompt": "Go", "completion": "f(n=5)"}])]).catalog
    ) == ["f"]
    assert not read_inputs([save([{"system": system, "prompt": "Hi", "completion": ""}])], catalog).catalog


def test_rows_may_differ_in_optional_arguments(save, caplog):
    wider = {
        **TOOL,
        "parameters": {**SCHEMA, "properties": {"m": {}, **SCHEMA["properties"]}, "required": []},
    }
    rows = [{"query": "Go", "answers": [], "tools": [tool]} for tool in (TOOL, wider)]
    tool = read_inputs([save(rows)]).catalog["f"]
    assert (list(tool.properties), tool.required) == (["n", "m"], [])
    assert ":2: rows differ" in caplog.text


API = """
openapi: 3.0.3
paths:
  /beds/{bed}:
    parameters:
    - $ref: '#/components/parameters/Bed'
    put:
      summary: Plant a bed.
      parameters:
      - {name: dry, in: query, schema: {type: string, enum: [yes, no, 2027-01-01]}}
      - {name: X-Key, in: header, required: true, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema:
              allOf:
              - $ref: '#/components/schemas/Plant'
              - properties:
                  depth: {type: number, minimum: 0, exclusiveMinimum: true, nullable: true}
      responses: {200: {description: Done.}}
    post:
      operationId: add tags
      requestBody:
        required: true
        content: {application/json: {schema: {type: array, items: {type: string}}}}
    delete:
      parameters: [{$ref: 'other.yaml#/Bed'}]
components:
  parameters:
    Bed: {name: bed, in: path, schema: {type: integer}}
  schemas:
    Plant:
      required: [id, kind]
      properties:
        id: {type: integer, readOnly: true}
        kind: {type: string}
        beside: {$ref: '#/components/schemas/Plant'}
"""


def test_openapi(save):
    inputs = gather([save(API, "api.yaml")])
    put, post = inputs.catalog["put_beds_bed"], inputs.catalog["add_tags"]
    assert (put.description, put.required, post.required) == (
        "Plant a bed.",
        ["bed", "kind"],
        ["bed", "body"],
    )
    right = {"bed": 1, "kind": "leek", "dry": "no", "depth": None, "beside": {"kind": "bean"}}
    assert put.problem(right) is None
    assert all(
        put.problem(right | wrong) for wrong in ({"depth": 0}, {"id": 1}, {"beside": {}}, {"X-Key": ""})
    )
    (fault,) = inputs.skipped
    assert "(DELETE /beds/{bed})" in fault.origin and "never fetched" in fault.cause


def test_swagger(save):
    parameters = [
        {"name": "q", "in": "query", "type": "string"},
        {"name": "b", "in": "body", "schema": SCHEMA},
    ]
    api = {"swagger": "2.0", "paths": {"/f": {"post": {"operationId": "f", "parameters": parameters}}}}
    assert read_inputs([save([api])]).catalog["f"].properties == {
        "n": {"type": "integer"},
        "q": {"type": "string"},
    }


def test_a_parameter_in_no_known_place_is_not_dropped(save):
    api = {"openapi": "3.1.0", "paths": {"/f": {"get": {"parameters": [{"name": "q", "in": "Query"}]}}}}
    assert ['"q" is "in": "Query"' in fault.cause for fault in gather([save([api])]).skipped] == [True]


def places(value, path=()):
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, item in parts for place in [(*path, key), *places(item, (*path, key))]]


def test_any_spoiled_row_is_read_or_is_a_fault(save, seeded):
    marked = {"text": "a b", "intent": "f", "entities": [{"start": 0, "end": 1, "entity": "n", "value": 1}]}
    rows = [
        *ROWS.values(),
        next(file_rows(save(API, "api.yaml")))[1],
        {"nlu": [{"intent": "f", "examples": [{"text": "[a](n)"}]}, {"synonym": "a"}]},
        {"rasa_nlu_data": {"common_examples": [marked]}},
        {"intents": {"f": {"utterances": [{"data": [{"text": "a", "slot_name": "n"}]}]}}},
        {"said": "Go on", "did": [{"op": "f", "with": N}], "split": "test"},
    ]
    junk = st.sampled_from([None, True, 0, 1.5, "", "a", "{", "#", [], [None], [[]], [{}], {}, {"type": []}])

    @seeded
    @given(st.data())
    def spoil(data):
        spoiled = json.loads(json.dumps(rows))  # The rows share parts, and the copies must not.
        for row in spoiled:
            *above, last = data.draw(st.sampled_from(places(row)))
            for key in above:
                row = row[key]
            row[last] = data.draw(junk)
        for mapping in (None, {"request": "said", "calls": "did"}):
            inputs = gather([save([{"query": "Hi", "answers": []}, *spoiled])], mapping=mapping)
            assert inputs.train[0].request == "Hi"

    spoil()
