"""What needs neither a store nor a browser."""

import json
from datetime import datetime

import pytest

from toolkeep import Answer, Call, Example, InputError, Tool, Turn
from toolkeep.data.reading.readers.rows import read_examples
from toolkeep.engines.slots import Utterance
from toolkeep.review.controls import forms
from toolkeep.review.decisions import Decision
from toolkeep.review.ranking import Ranking
from toolkeep.review.sources import read_requests
from toolkeep.workflows.reading import ValueReader

REQUESTS = ["Alarm at noon, please", "Zürich; or Oslo?"]
FILES = {
    "lines.txt": "\ufeffAlarm at noon, please\r\n\r\n  Zürich; or Oslo?  ",
    "one.csv": "Request\nAlarm at noon, please\nZürich; or Oslo?\n",
    "quoted.csv": 'request\n"Alarm at noon, please"\nZürich; or Oslo?\n',
    "two.csv": 'Exported today\nid;Text\n1;Alarm at noon, please\n2;"Zürich; or Oslo?"\n',
    "half.csv": 'request,call\n"Alarm at noon, please",\nZürich; or Oslo?,weather(city="Oslo")\n',
    "rows.json": json.dumps([{"query": request} for request in REQUESTS]),
    "chat.log": "\n".join(json.dumps({"messages": [{"role": "user", "content": own}]}) for own in REQUESTS),
}
TEXT = {"type": "string"}
NAP = Tool("nap", parameters={"properties": {"minutes": {"type": "integer"}, "at": TEXT, "place": TEXT}})
NAPS = [
    Example("Nap for an hour at 2pm", [Call("nap", {"minutes": 60, "at": "14:00"})]),
    Example("Nap for 20 minutes at noon", [Call("nap", {"minutes": 20, "at": "12:00"})]),
]


def read(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return list(read_requests(folder / name))


@pytest.mark.parametrize("name", FILES)
def test_requests_are_read_from_each_form(tmp_path, name):
    assert [example.request for example in read(tmp_path, name, FILES[name])] == REQUESTS


def test_a_row_keeps_its_context_and_a_faulty_one_is_named(tmp_path):
    rows = "request,system,now\nWake me,Devices: TV,2027-03-10T09:00\nWake me,,soon\n,Devices: TV,\n"
    good, late, blank = read(tmp_path, "a.csv", rows)
    assert (good.history, good.now) == ((Turn("system", "Devices: TV"),), datetime(2027, 3, 10, 9))
    assert 'a.csv:3: "soon" is no time' in str(late) and "a.csv:4: the request is empty" in str(blank)
    assert 'no column is named "request"' in str(*read(tmp_path, "b.csv", "Wake me,now\n"))
    assert "held out" in str(*read(tmp_path, "test.csv", rows))
    assert read(tmp_path, "new.jsonl", "") == []


def test_the_order_prefers_doubt_and_then_what_no_label_is_like():
    ranking, calls = Ranking([]), (Call("lamp"),)
    confidences = {
        "light the hall": 0.3,
        "light the hall now": 0.3,
        "make it brighter": 0.3,
        "on with lamps": 0.99,
    }
    for request, confidence in confidences.items():
        ranking.add(request, request, Answer(calls, confidence))
    order = []
    while ranking:
        order.append(best := ranking.best())
        ranking.remove(best)
        ranking.cover(Example(best, calls))
    assert order == ["light the hall now", "make it brighter", "light the hall", "on with lamps"]


def test_words_are_read_as_the_examples_read_theirs():
    reader, request = ValueReader(NAP, NAPS), "Sleep 2 hours at 3pm in the Den"

    def value(words, argument):
        return reader.read(Example(request), start := request.index(words), start + len(words), argument)

    assert [value("2 hours", "minutes"), value("3pm", "at"), value("the Den", "place")] == [
        120,
        "15:00",
        "the Den",
    ]
    for words, argument, cause in [
        ("Den", "at", "not one clear"),
        ("Sle", "at", "whole"),
        ("3", "a", "no arg"),
    ]:
        with pytest.raises(InputError, match=cause):
            value(words, argument)


def test_the_examples_choose_a_control_where_the_schema_does_not():
    controls = [[field["control"] for field in forms({"nap": NAP}, rows)[0]["fields"]] for rows in ([], NAPS)]
    assert controls == [["number", "text", "text"], ["number", "time", "text"]]


def test_a_decision_tells_its_time_and_lists_no_name_by_that():
    system = Turn("system", "Today is 2020-01-01.\nDevices: TV, Radio")
    example = Example("Nap", [Call("nap")], [system], now=datetime(2027, 3, 10, 9, 30))
    (written,) = read_examples(Decision(example).to_row(), "")
    scene = Utterance.of(written)
    assert (written.key, scene.now, scene.all_names) == (example.key, example.now, ("TV", "Radio"))
