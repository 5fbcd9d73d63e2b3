"""What a definition says beside its schema: hints, a policy, questions, and values that it gives itself."""

import pytest

from toolkeep import Call, InputError, Tool, annotate
from toolkeep.data.reading.offered import as_catalog
from toolkeep.store.version import Entry
from toolkeep.tools.arguments import with_defaults
from toolkeep.tools.changes import find_changes
from toolkeep.tools.definitions import read_tool
from toolkeep.tools.tool import Catalog

SCHEMA = {"type": "object", "properties": {"minutes": {"type": "integer"}}, "required": ["minutes"]}
SAID = {"destructiveHint": True, "policy": "confirm", "questions": {"minutes": "For how long?"}}


@annotate(destructive=True, policy="confirm", questions={"minutes": "For how long?"})
def wait(minutes: int):
    pass


@pytest.mark.parametrize(
    "given",
    [
        wait,
        Tool("wait", "", SCHEMA, SAID),
        Tool("wait", "", SCHEMA, SAID).to_json(),
        {"type": "function", "function": {"name": "wait", "parameters": SCHEMA}, "annotations": SAID},
        {"type": "function", "name": "wait", "parameters": SCHEMA, "annotations": SAID},
        {"name": "wait", "input_schema": SCHEMA, "annotations": SAID},
        {"tools": [{"name": "wait", "inputSchema": SCHEMA, "annotations": SAID}]},
    ],
)
def test_every_form_gives_the_same_tool(given):
    tool = as_catalog([given])["wait"]
    assert tool == Tool("wait", "", SCHEMA, SAID)
    assert (tool.destructive, tool.read_only, tool.policy) == (True, False, "confirm")
    assert (tool.question("minutes"), tool.question("other")) == ("For how long?", None)
    assert as_catalog([given])["wait"] is tool


def test_an_openapi_document_is_a_list_of_tools():
    document = {"openapi": "3.0.0", "paths": {"/a": {"get": {"operationId": "list_a"}}}}
    assert list(as_catalog([document, wait])) == ["list_a", "wait"]


@pytest.mark.parametrize(
    ("annotations", "read_only", "destructive"),
    [
        (None, False, False),
        ({"readOnlyHint": True}, True, False),
        ({"readOnlyHint": False}, False, True),
        ({"readOnlyHint": False, "destructiveHint": False}, False, False),
        ({"readOnlyHint": True, "destructiveHint": True}, False, True),
        ({"read_only_hint": None, "destructive_hint": True}, False, True),
    ],
)
def test_hints(annotations, read_only, destructive):
    tool = read_tool({"name": "a", "annotations": annotations})
    assert (tool.read_only, tool.destructive, tool.policy) == (read_only, destructive, "call")


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([wait, 5], r"tools\[1\]: a int is no tool"),
        ([lambda: 1], "no name"),
        (wait, "give a list"),
        ([wait, {"name": "wait"}], r"other parameters at tools\[0\]"),
        ([{"name": "a", "policy": "confirm"}], 'belongs under "annotations"'),
        ([{"name": "a", "annotations": {"policy": "ask"}}], '"call", "confirm" or "fallback"'),
        ([{"name": "a", "annotations": {"destructive": True}}], 'write "destructiveHint"'),
        ([{"name": "a", "annotations": {"readOnlyHint": "false"}}], "true or false"),
        ([Tool("a", "", SCHEMA, {"questions": {"minute": "?"}})], "not among its arguments"),
    ],
)
def test_a_faulty_tool_is_named(tools, message):
    with pytest.raises(InputError, match=message):
        as_catalog(tools)


def test_annotations_are_no_change_of_the_schema_and_silence_keeps_them():
    plain, marked = (Catalog([Tool("wait", "", SCHEMA, said)]) for said in ({}, SAID))
    change = find_changes(plain, marked)["wait"]
    assert not change.matters
    assert change.lines()[0].startswith("~ its annotations")
    assert find_changes(marked, plain) == {}


def test_a_manifest_names_annotations_only_where_there_are_some():
    fields = {"name": "wait", "description": "", "parameters": SCHEMA, "since": 1}
    assert "annotations" not in Entry(**fields).model_dump()
    stored = Entry(**fields, annotations=SAID).model_dump_json()
    assert Entry.model_validate_json(stored).tool.policy == "confirm"


def test_the_schema_fills_in_what_it_gives_itself():
    properties = {
        "name": {"type": ["string", "null"], "default": "Timer"},
        "kind": {"$ref": "#/$defs/kind"},
        "note": {"type": ["string", "null"]},
        "given": {"default": 1},
        "choice": {"anyOf": [{"const": "on"}, {"const": "off"}]},
        "unfit": {"type": "integer", "default": ""},
    }
    schema = {"required": list(properties), "$defs": {"kind": {"const": "timer"}}}
    tool = Tool("a", "", schema | {"properties": properties | {"optional": {"default": 2}}})
    filled = with_defaults(Call("a", {"given": 5}), tool)
    assert filled.arguments == {"given": 5, "name": "Timer", "kind": "timer", "note": None}
