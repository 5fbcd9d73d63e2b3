"""`--map`."""

import json
import re

import openpyxl
import pytest

from toolkeep.cli.options import mapping
from toolkeep.data.example import Turn
from toolkeep.data.reading.inputs import gather, read_inputs
from toolkeep.errors import InputError
from toolkeep.tools.call import Call

TIMER = Call("set_timer", {"minutes": 5})
CALL, ARGUMENTS = TIMER.to_json(), TIMER.arguments
ASKED = [{"role": "user", "content": "Time it"}]
FLAT = {"request": "said", "tool": "fn", "arguments": "with"}


def pairs(inputs):
    return [(example.request, example.calls) for example in inputs.train]


def mapped(cli, fields, *paths):
    refused = cli("check", *paths)
    assert refused.status == 2 and "the row's keys are: " in refused.err
    options = [f"--map={field}" for field in re.split(r" (?=\w+=)", fields)]
    done = cli("check", *paths, *options, "--print", "examples")
    assert done.status == 0, done.err
    rows = (json.loads(row)["messages"] for row in done.out.splitlines())
    return [
        (row[-2]["content"], [c["function"]["arguments"] for c in row[-1].get("tool_calls", ())])
        for row in rows
    ]


@pytest.mark.parametrize(
    ("row", "paths"),
    [
        (
            {"id": "7", "said": "Time it", "fn": "set_timer", "with": json.dumps(ARGUMENTS)},
            "request=said tool=fn arguments=with",
        ),
        (
            {"instruction": "Write the call.", "input": "Time it", "output": json.dumps(CALL)},
            "request=input calls=output",
        ),
        (
            {"instruction": "Time it", "input": "", "output": "set_timer(5)"},
            "request=input||instruction calls=output",
        ),
        (
            {"user": "u17", "the text": "Time it", "steps": [{"op": "set_timer", "values": ARGUMENTS}]},
            'request="the text" calls=steps[].{name:op,arguments:values}',
        ),
        ({"question": json.dumps(ASKED), "answer": json.dumps(CALL)}, "request=question calls=answer"),
        ({"messages": ASKED, "expected": CALL}, "calls=expected"),
        ({"query": "Time it", "response": [CALL]}, "request=query calls=response"),
        ({"prompt": "Time it", "chosen": json.dumps(CALL)}, "request=prompt calls=chosen"),
        ({"event": json.dumps({"text": "Time it", "result": CALL})}, "request=event.text calls=event.result"),
        (
            {"name": "set_timer", "parameters": ARGUMENTS, "utterance": "Time it"},
            "request=utterance tool=name arguments=parameters",
        ),
        (
            {"name": "set_timer", "arguments": ARGUMENTS, "phrase": "Time it"},
            "request=phrase tool=name arguments=arguments",
        ),
        (
            {"text": "Time it", "intent": "set_timer", "slots": ARGUMENTS},
            "request=text tool=intent arguments=slots",
        ),
        ({"tools": [{"name": "set_timer"}], "said": "Time it", "did": CALL}, "request=said calls=did"),
    ],
)
def test_a_layout_is_refused_until_it_is_mapped(cli, save, catalog, row, paths):
    tools = save([tool.to_openai() for tool in catalog.values()], "tools.json")
    assert mapped(cli, paths, tools, save([row])) == [("Time it", ['{"minutes":5}'])]


def test_tables_with_their_own_columns(cli, save, tmp_path):
    text = (
        'Export, May\r\n\r\nWhat was said;Tool;Args\r\nHi there;;\r\nTime it;set_timer;"{""minutes"": 5}"\r\n'
    )
    book = openpyxl.Workbook()
    for row in (
        ["Export"],
        ["What was said", "Tool", "Args"],
        ["Hi there"],
        ["Time it", "set_timer", '{"minutes": 5}'],
    ):
        book.active.append(row)
    book.save(tmp_path / "rows.xlsx")
    for path in (save(text.encode("utf-16"), "rows.csv"), tmp_path / "rows.xlsx"):
        assert mapped(cli, 'request="What was said" tool=Tool arguments=Args', path) == [
            ("Hi there", []),
            ("Time it", ['{"minutes":5}']),
        ]


def test_other_rows_and_tools_are_read_as_they_are(save, catalog):
    own = {"description": "Time it", "reply": "set_timer(5)", "rules": "Be brief"}
    rows = [*(t.to_openai()["function"] for t in catalog.values()), own, {"query": "Hi", "answers": []}]
    inputs = read_inputs(
        [save(rows)], mapping={"request": "description", "calls": "reply", "system": "rules"}
    )
    assert (pairs(inputs), len(inputs.catalog)) == ([("Time it", (TIMER,)), ("Hi", ())], 3)
    assert inputs.train[0].history == (Turn("system", "Be brief"),)


def test_a_table_in_the_usual_form_beside_a_mapping(save, catalog):
    table = save("Request,CALL,rules\nGo,set_timer(5),Be brief\n", "rows.csv")
    (example,) = read_inputs([table], catalog, mapping={"system": "rules"}).train
    assert (example.calls, example.history) == ((TIMER,), (Turn("system", "Be brief"),))


def test_one_field_may_be_mapped_alone(save, catalog):
    rows = [{"messages": ASKED, "target": CALL}, {"request": "Go", "call": "set_timer(5)"}]
    rows += [{"prompt": "Run", "completion": "set_timer(5)"}]
    inputs = read_inputs([save(rows)], catalog, mapping={"calls": "target"})
    assert pairs(inputs) == [(request, (TIMER,)) for request in ("Time it", "Go", "Run")]


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        ({"request": "said", "calls": "typo"}, "--map calls=typo: it finds nothing"),
        ({**FLAT, "arguments": "typo"}, "--map arguments=typo: it finds nothing"),
        ({**FLAT, "tool": "typo"}, "finds no tool"),
        ({**FLAT, "request": "typo"}, "keys are: said, fn, with"),
        ({**FLAT, "request": "with"}, "must be text"),
        ({**FLAT, "tool": "abs(fn)"}, "fails on this row"),
        ({"request": "said"}, "no reply"),
        ({"request": "a b"}, "not a JMESPath"),
        ({"requests": "said"}, 'did you mean "request"'),
        ({**FLAT, "calls": "fn"}, "either"),
        ({"request": "said", "calls": "fn"}, "names the tool"),
    ],
)
def test_a_wrong_mapping_names_its_cause(save, catalog, paths, cause):
    with pytest.raises(InputError, match=cause):
        read_inputs([save([{"said": "Go", "fn": "set_timer", "with": ARGUMENTS}])], catalog, mapping=paths)


def test_rows_in_which_nothing_is_found_are_counted(save, catalog, caplog):
    rows = [{"said": "Go", "fn": "set_timer", "with": ARGUMENTS}, {"said": "Hi"}]
    assert pairs(gather([save(rows)], catalog, mapping=FLAT)) == [("Go", (TIMER,)), ("Hi", ())]
    assert "--map tool finds nothing in 1 row" in caplog.text


def test_the_option():
    assert mapping(["request=a[?b=='c']", "tool = d"]) == {"request": "a[?b=='c']", "tool": "d"}
    for wrong in (["request"], ["tool=a", "tool=b"]):
        with pytest.raises(InputError):
            mapping(wrong)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("Request;Call;System\nTime it;set_timer(5);Devices: Oven\nHi;;\n", "rows.csv"),
        (
            [
                {"request": "Time it", "calls": [CALL], "system": "Devices: Oven"},
                {"query": "Hi", "calls": []},
            ],
            "rows.jsonl",
        ),
    ],
)
def test_a_system_message_beside_a_request_needs_no_mapping(save, catalog, content, name):
    rows = read_inputs([save(content, name)], catalog).train
    assert [row.history for row in rows] == [(Turn("system", "Devices: Oven"),), ()]
