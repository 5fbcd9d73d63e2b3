import pytest

from toolkeep.data.reading.inputs import read_inputs
from toolkeep.errors import InputError
from toolkeep.tools.definitions import read_tool


def with_property(schema, **more):
    return {"name": "f", "parameters": {"type": "object", "properties": {"a": schema}, **more}}


def chain(levels, width):
    defs = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * width} for n in range(levels)}
    return with_property({"$ref": "#/$defs/d0"}, **{"$defs": defs | {f"d{levels}": {}}})


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ({"name": ""}, "name"),
        ({"name": "(no call)"}, "parenthesis"),
        ({"name": "a\x1b"}, "control"),
        ({"name": "a" * 129}, "shorten"),
        ({"name": "f", "params": {"a": {}}}, "belongs under"),
        ({"name": "f", "parameters": {"type": "string"}}, "object"),
        (with_property({"type": "strnig"}), 'did you mean "string"'),
        (with_property({"pattern": "("}), "regex"),
        (with_property({}, required=["b"]), "not among"),
        (with_property({"$ref": "https://example.invalid/a.json"}), "never fetched"),
        (with_property({"$ref": "#/$defs/none"}), "points at no schema"),
        (with_property({"anyOf": [{"$ref": "#/properties/a"}]}), "cycle"),
        (with_property({"$ref": "#/x"}, x={"minimum": "1"}), "not valid"),
        (chain(12, 3), "alternatives"),
        (chain(50, 1), "in a row"),
    ],
)
def test_refused(definition, cause):
    with pytest.raises(InputError, match=cause):
        read_tool(definition)


@pytest.mark.parametrize(
    ("definition", "right", "wrong"),
    [
        (with_property({"type": "array", "items": {"$ref": "#"}}), [{"a": []}], [{"a": 1}]),
        (
            with_property(
                {"items": [{"type": "integer"}]}, **{"$schema": "http://json-schema.org/draft-07/schema#"}
            ),
            [1],
            ["1"],
        ),
        (with_property({"type": "tuple", "items": {"type": "float"}}), [1.5], ["1"]),
        (with_property({"type": "array", "items": {"type": "string"}, "enum": ["x"]}), ["x"], ["y"]),
        (with_property({"type": "string", "nullable": True}), None, 1),
        ({"name": "a.b-c", "parameters": {"a": {"type": "List[Union[int, str]]"}}}, [1, "x"], [1.5]),
        ({"name": "f", "parameters": {"a": {"type": "int"}, "type": {"type": "str, optional"}}}, 1, "1"),
    ],
)
def test_dialects(definition, right, wrong):
    tool = read_tool(definition)
    assert tool.problem({"a": right}) is None
    assert tool.problem({"a": wrong})


def test_one_page_of_a_list_is_refused(save):
    for cursor in ("2", ""):
        with pytest.raises(InputError, match="nextCursor"):
            read_inputs(
                [save([{"result": {"tools": [{"name": "f"}], "nextCursor": cursor}}])], skip_faulty=True
            )


def test_too_many_tools(save):
    with pytest.raises(InputError, match="10,000 tools"):
        read_inputs([save([{"tools": [{"name": f"f{n}"} for n in range(10_001)]}])])


def test_definitions_must_agree_unless_a_file_of_tools_settles_it(save):
    one, other = with_property({"type": "string"}), with_property({"type": "integer"})
    tools = save([one], "a.json")
    with pytest.raises(InputError, match=r"b\.json:1: f has other parameters at .*a\.json:1"):
        read_inputs([tools, save([other], "b.json")])
    rows = save([{"query": "Go", "answers": [], "tools": [tool]} for tool in (other, one)])
    with pytest.raises(InputError, match=":2: f has other parameters"):
        read_inputs([rows])
    assert read_inputs([rows, tools]).catalog["f"].parameters == one["parameters"]
