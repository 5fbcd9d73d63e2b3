"""Validation ends in bounded time, and agrees with the library that it bounds."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from toolkeep.errors import InputError
from toolkeep.tools import patterns, validator
from toolkeep.tools.definitions import read_tool
from toolkeep.tools.tool import Tool


def taking(schema, **more):
    return read_tool({"name": "f", "parameters": {"type": "object", "properties": {"x": schema}, **more}})


@pytest.mark.parametrize(
    ("pattern", "right", "wrong"),
    [
        (r"^\p{L}[\p{L}\p{N} ]*$", "Крым 2", "2 a"),
        (r"^\d+$", "12", "١٢"),
        (r"^[\w-.]+$", "a-b.c", "é"),
        (r"^[.-\w]+$", "a-b.c", "a/b"),
        (r"^[^\W\d]+$", "a_", "a1"),
        (r"^a$", "a", "a\n"),
        (r"^[$]\$$", "$$", "$"),
        (r"^(?<q>['\"]).\k<q>$", "'a'", "'a\""),
        (r"^\u{1F600}[^]\cJ$", "😀\n\n", "a\n\n"),
        (r"^(?=.*\d).{3,}$", "ab1", "abc"),
        (r"(?i)\Aab{,2}\Z", "ABB", "abbb"),
        (r"^(\w+\s?)+$", "a few words", "Weekly planning meeting with the product team!"),
    ],
)
def test_patterns(pattern, right, wrong):
    tool = taking({"pattern": pattern})
    assert tool.problem({"x": right}) is None
    assert "does not match" in tool.problem({"x": wrong})


def test_a_pattern_that_would_fill_the_memory_is_refused():
    with pytest.raises(InputError, match="parts"):
        taking({"pattern": "((a{1000}){1000}){1000}"})
    with pytest.raises(InputError, match="parts in all"):
        taking({"anyOf": [{"pattern": f"a{{{9000 + n}}}"} for n in range(5)]})


SLOW, LONG = "^(a|a)+\\1$", "a" * 60 + "!"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW}, LONG),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": SLOW}, LONG),
        ({"patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({"unevaluatedProperties": False, "patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({"items": {"allOf": [{"minimum": 0}] * 5000}}, [1] * 100_000),
    ],
    ids=range(6),
)
def test_what_would_not_end_is_a_problem(monkeypatch, schema, value):
    monkeypatch.setattr(validator, "MAX_VALIDATION_SECONDS", 0.02)
    assert "could not be checked" in Tool("f", parameters={"properties": {"x": schema}}).problem({"x": value})


def test_a_pattern_gets_the_whole_time_only_once(monkeypatch):
    class Backtracking:
        def search(self, text, timeout, concurrent):
            allowed.append(timeout)
            if text != "fine":
                raise TimeoutError
            return True

    allowed, matcher, tool = [], Backtracking(), taking({"pattern": SLOW})
    monkeypatch.setattr(patterns, "compiled", lambda _: matcher)
    assert all("could not be checked" in tool.problem({"x": text}) for text in "abcdefg")
    assert tool.problem({"x": "fine"}) is None
    assert sum(allowed) < 1.1 * validator.MAX_VALIDATION_SECONDS


@pytest.mark.parametrize(("leaf", "valid"), [("a", True), (1, False)])
def test_a_recursive_schema_is_decided(leaf, valid):
    tree = {"$ref": "#/$defs/E"}
    kinds = [
        {"type": "object", "properties": {"args": {"items": tree}, "op": {"const": n}}} for n in range(4)
    ]
    tool = taking(tree, **{"$defs": {"E": {"anyOf": [*kinds, {"type": "string"}]}}})
    for _ in range(25):
        leaf = {"args": [leaf], "op": 3}
    problem = tool.problem({"x": leaf})
    assert problem is None if valid else "correct the value" in problem


def combined(inner):
    rules = dict.fromkeys(
        ("additionalProperties", "unevaluatedProperties", "items", "if", "then", "else"), inner
    )
    rules |= {key: st.lists(inner, min_size=1, max_size=2) for key in ("anyOf", "allOf", "oneOf")}
    maps = ("properties", "patternProperties", "dependentSchemas")
    rules |= {key: st.dictionaries(st.sampled_from("ab"), inner, max_size=2) for key in maps}
    pairs = st.one_of(st.tuples(st.just(key), rule) for key, rule in rules.items())
    return st.lists(pairs, min_size=1, max_size=3).map(dict)


LEAVES = [True, False, {"type": "integer"}, {"uniqueItems": True}, {"pattern": "^a"}, {"$ref": "#/$defs/A"}]
values = st.recursive(
    st.sampled_from([1, 1.0, 2, "a", "b", None]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "b", "ab"]), inner),
    max_leaves=4,
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(combined(st.recursive(st.sampled_from(LEAVES), combined, max_leaves=3)), st.lists(values, max_size=4))
def test_verdicts_are_the_librarys(schema, cases):
    schema = {**schema, "$defs": {"A": {"properties": {"a": {"type": "integer"}}}}}
    ours, theirs = validator.Validator(schema), Draft202012Validator(schema)
    assert [ours.error(case) is None for case in cases] == [theirs.is_valid(case) for case in cases]


@pytest.mark.parametrize(
    "definition",
    [
        {"function": {"name": "f", "parameters": {"properties": {"a": {}, "b": {}}}, "required": ["a"]}},
        {"function": {"name": "f", "parameters": {"properties": {"a": {}, "b": {}}}}, "required": ["a"]},
        {"name": "f", "parameters": {"properties": {"a": {"required": True}, "b": {"required": False}}}},
        {"name": "f", "arguments": {"a": {"type": "int"}, "b": {"type": "int, optional"}}},
    ],
)
def test_required_arguments_wherever_they_are_named(definition):
    tool = read_tool(definition)
    assert (list(tool.properties), tool.required) == (["a", "b"], ["a"])


def test_a_multiple_is_judged_in_decimals():
    tool = taking({"multipleOf": 0.01})
    assert not any(tool.problem({"x": cents / 100}) for cents in range(3000))
    assert tool.problem({"x": 1e300}) is None
    assert "not a multiple" in tool.problem({"x": 19.995})


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", ["2028-02-29"], ["2027-02-29", "tomorrow", "20270301"]),
        ("time", ["07:00", "07:00:00Z"], ["7pm", "25:00"]),
        ("date-time", ["2027-03-04T09:05:00.000+01:00"], ["2027-03-04", "2027-03-04T24:30:00"]),
        ("duration", ["PT1H30M", "P2W"], ["P", "PT", "90"]),
        ("email", ["a@example.com"], ["Ann", "to a@example.com"]),
        ("uri", ["https://example.com/a?b=c"], ["the home page"]),
        ("uuid", ["123e4567-e89b-12d3-a456-426614174000"], ["123e4567"]),
        ("ipv4", ["192.0.2.1"], ["192.0.2", "192.0.2.300"]),
        ("colour", ["anything"], []),
    ],
)
def test_a_call_is_checked_against_its_format(name, good, bad):
    tool = taking({"type": "string", "format": name})
    assert not any(tool.problem({"x": value}) for value in good)
    assert all(value in tool.problem({"x": value}) for value in bad)
