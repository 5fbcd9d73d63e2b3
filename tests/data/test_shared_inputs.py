import json

import pytest

from toolkeep import check
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.errors import InputError
from toolkeep.tools.call import Call


def test_every_form_of_examples_with_every_form_of_tools(shared, catalog):
    inputs = shared / "inputs"
    rows = json.loads((inputs / "expected.json").read_text("utf-8"))
    expected = [(row["request"], tuple(Call(**call) for call in row["calls"])) for row in rows]
    pairs = [(t, e) for t in (inputs / "tools").iterdir() for e in (inputs / "examples").iterdir()]
    assert len(pairs) >= 32
    for pair in pairs:
        read = read_inputs(pair)
        assert [(example.request, example.calls) for example in read.train] == expected, pair
        assert dict(read.catalog) == dict(catalog), pair


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cut_off", "cut off"),
        ("missing_argument", '"room"'),
        ("unknown_role", '"asistant"'),
        ("unknown_tool", '"set_timers"'),
        ("wrong_type", "integer"),
    ],
)
def test_refused_files(shared, name, cause):
    with pytest.raises(InputError, match=f"{name}.jsonl:2: .*{cause}"):
        read_inputs([shared / "inputs/tools/openai.json", shared / f"inputs/refused/{name}.jsonl"])


def test_all_real_definitions_load(shared):
    catalog = read_inputs([shared / "data/schemas"]).catalog
    assert len(catalog) == 267
    for tool in catalog.values():
        assert (tool.problem({}) is not None) == bool(tool.required), tool.name
    for entry in json.loads((shared / "data/schemas/github_mcp_tools.json").read_text("utf-8"))["tools"]:
        assert catalog[entry["name"]].parameters == entry["inputSchema"]


def test_a_real_task_folder(shared):
    report = check(shared / "data/sgd/Calendar_1")
    assert (report.ok, report.train_total, report.test_total, report.too_few) == (
        True,
        216,
        52,
        ["add_event"],
    )
