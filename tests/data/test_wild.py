"""The shapes that public training files really have, each against its right result."""

import json

from toolkeep.data.reading.inputs import gather
from toolkeep.tools.call import Call

MAPS = {
    "flat_columns.jsonl": {"request": "user_content", "tool": "tool_name", "arguments": "tool_arguments"},
    "own_keys.jsonl": {"request": "user_prompt", "calls": "tool_calls"},
    "alpaca.jsonl": {"request": "input", "calls": "output"},
    "question_answer.jsonl": {"request": "question", "calls": "answer"},
    "reply_beside.jsonl": {"calls": "target"},
}


def outcome(folder, name, case):
    """How the file was read, after asserting that what was read is right."""
    paths = [folder / part for part in (case["tools"], name) if part]
    inputs, how = gather(paths, need_tools=False), "read"
    if inputs.skipped and case["outcome"] == "map":
        assert all("--map" in fault.cause for fault in inputs.skipped)
        inputs, how = gather(paths, mapping=MAPS[name]), "map"
    if inputs.skipped:
        return f"refused: {inputs.skipped[0]}"
    held_out = case.get("held_out", [])
    expected = [(row["request"], tuple(Call(**call) for call in row["calls"])) for row in case["examples"]]
    assert [(e.request, e.calls) for e in inputs.train] == [e for e in expected if e[0] not in held_out], name
    assert {(e.request, e.calls) for e in inputs.test} == {e for e in expected if e[0] in held_out}, name
    assert list(inputs.catalog) == case["tool_names"], name
    assert all(inputs.catalog[tool].required == names for tool, names in case.get("required", {}).items()), (
        name
    )
    return how


def test_every_shape_gives_its_outcome(shared):
    folder = shared / "inputs/wild"
    cases = json.loads((folder / "expected.json").read_text("utf-8"))
    found = {name: outcome(folder, name, case) for name, case in cases.items()}
    free = [name for name, case in cases.items() if case["outcome"] == "read or refuse"]
    assert {n: how for n, how in found.items() if n not in free and how != cases[n]["outcome"]} == {}
    refused = [name for name in free if found[name] != "read"]
    assert refused == ["bfcl.json", "spaced_names.jsonl", "alexa.json", "dialogflow", "hass_intents.yaml"]


def test_the_slow_schemas_are_decided(shared):
    def faults(name):
        return gather([shared / f"inputs/slow/{name}.{end}" for end in ("tools.json", "jsonl")]).skipped

    assert faults("recursive") == []
    assert ["does not match" in fault.cause for fault in faults("pattern")] == [True]
