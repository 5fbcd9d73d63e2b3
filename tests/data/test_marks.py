"""Requests with marked values: Rasa, Snips and brackets."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkeep.data.reading.inputs import gather, read_inputs
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Catalog, Tool


def rasa(*lines, intent="order"):
    return f"nlu:\n- intent: {intent}\n  examples: |\n" + "".join(f"    - {line}\n" for line in lines)


CHUNKS = [{"text": "2", "slot_name": "count"}, {"text": " teas, "}, {"text": "no ", "slot_name": "milk"}]
ENTITIES = [{"start": 8, "end": 10, "entity": "milk"}, {"start": 0, "end": 1, "entity": "count"}]
OFFSETS = {"text": "2 teas, no café", "intent": "order", "entities": ENTITIES}
FILES = {
    "nlu.yml": rasa('[2](count) teas, [no]{"entity": "milk"} café'),
    "long.yaml": "nlu:\n- intent: order\n  examples:\n  - text: |\n      [2](count) teas, [no](milk) café\n",
    "rasa.json": json.dumps({"rasa_nlu_data": {"common_examples": [OFFSETS]}}),
    "offsets.jsonl": json.dumps(OFFSETS),
    "snips.json": json.dumps({"intents": {"order": {"utterances": [{"data": [*CHUNKS, {"text": "café"}]}]}}}),
    "snips.yaml": "type: entity\nname: n\nvalues: [a]\n---\ntype: intent\nname: order\nutterances:\n"
    '- "[count:n](2) teas, [milk](no) café"\n',
    "rows.jsonl": '{"intent": "order", "annot_utt": "[count : 2] teas, [milk : no] café"}',
    "benchmark.json": json.dumps({"order": [{"data": [*CHUNKS, {"text": "café"}]}], "cancel": []}),
    "slurp.jsonl": json.dumps(
        {
            "sentence": "2 teas, no café",
            "sentence_annotation": "[count : 2] teas, [milk : no] café",
            "intent": "order",
            "entities": [{"span": [0], "type": "count"}, {"span": [2], "type": "milk"}],
        }
    ),
    "fenced.json": f"```json\n{json.dumps([OFFSETS], indent=1)}\n```\n",
    "rows.csv": "Intent;TEXT\norder;[count:2] teas, [milk : no] café\n",
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_form_as_windows_saves_it(save, name, encoding):
    inputs = read_inputs([save(FILES[name].replace("\n", "\r\n").encode(encoding), name).parent])
    (example,) = inputs.train
    assert (example.request, example.calls) == (
        "2 teas, no café",
        (Call("order", {"count": "2", "milk": "no"}),),
    )
    assert example.spans == (("count", 0, 1), ("milk", 8, 10))
    assert inputs.catalog["order"].properties == {"count": {"type": "string"}, "milk": {"type": "string"}}


def test_a_defined_tool_gives_the_types(save):
    tool = Tool("order", parameters={"properties": {"count": {"type": "integer"}, "milk": {"type": "array"}}})
    inputs = gather([save(rasa("[2](count) with [oat](milk)", "[two](count)"), "nlu.yml")], tools=[tool])
    assert [e.calls for e in inputs.train] == [(Call("order", {"count": 2, "milk": ["oat"]}),)]
    assert "(order, example 2): " in str(inputs.skipped[0]) and "integer" in str(inputs.skipped[0])


def test_values_roles_lists_and_no_call(save):
    lines = ('to [NY]{"entity": "city", "role": "to", "value": "New York"}', "[a](x) [b](x:B)", "[c](x)")
    text = rasa(*lines) + rasa("nice day", intent="out_of_scope").removeprefix("nlu:\n")
    found = [[c.arguments for c in e.calls] for e in read_inputs([save(text, "nlu.yml")]).train]
    assert found == [[{"city_to": "New York"}], [{"x": ["a", "B"]}], [{"x": ["c"]}], []]


def test_a_known_tool_loses_no_argument(save):
    known = Catalog([Tool("order", "Tea.", {"type": "object", "properties": {"a": {}, "b": {}}})])
    assert not read_inputs([save(rasa("[x](a)"), "nlu.yml")], known).catalog
    wider = read_inputs([save(rasa("[x](c)"), "nlu.yml")], known).catalog["order"]
    assert (wider.description, list(wider.properties)) == ("Tea.", ["a", "b", "c"])


def test_the_rest_of_a_project_is_passed_over_aloud(save, caplog):
    save("language: en\npipeline:\n- name: Tokenizer\n", "config.yml")
    save("intents:\n- order\n", "domain.yml")
    assert list(read_inputs([save(rasa("tea"), "nlu.yml").parent]).catalog) == ["order"]
    assert "config.yml was not read" in caplog.text and "domain.yml was not read" in caplog.text


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rasa("a [tea] (kind)"), "broken mark"),
        (rasa("a [tea](kind"), "broken mark"),
        (rasa("a [](kind)"), "lacks its words"),
        (rasa("tea") + "nlu: []\n", ":5: not valid YAML: found duplicate key"),
        ("nlu:\n\t- intent: a\n", ":2: not valid YAML"),
        ("nlu: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("nlu: &a [*a]", "nested"),
        (ALIASES, "more than"),
        ('{"intent": 3, "annot_utt": "tea"}', "must be a name"),
        ('{"intent": "a", "annot_utt": "a [kind tea]"}', "no mark"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_broken_names_its_cause(save, text, cause):
    (fault,) = gather([save(text, "nlu.yml")]).skipped
    assert cause in str(fault)


def test_spans_point_at_their_words(save, seeded):
    words = st.text("ab é\u0301😀你,#'\"-", min_size=1, max_size=6).filter(lambda text: text == text.strip())

    @seeded
    @given(st.lists(st.tuples(words, words), min_size=1, max_size=3))
    def point(parts):
        def line(form):
            return " ".join(f"{plain} {form.format(n, value)}" for n, (plain, value) in enumerate(parts))

        rows = [{"intent": "order", "annot_utt": line("[s{} : {}]")}]
        rows += [{"name": "order", "utterances": [line("[s{}:kind]({})")]}]
        train = read_inputs([save(rows), save(rasa(line("[{1}](s{0})")), "nlu.yml")]).train
        values = {f"s{n}": value for n, (_, value) in enumerate(parts)}
        assert [(e.request, e.calls[0].arguments) for e in train] == [(line("{1}"), values)] * 3
        assert all({slot: e.request[start:end] for slot, start, end in e.spans} == values for e in train)

    point()
