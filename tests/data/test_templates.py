from collections import Counter

import pytest

from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.writing.expansion import expand
from toolkeep.data.writing.templates import fill
from toolkeep.errors import InputError


def one(requests, call, **values):
    return [{"values": values, "templates": [{"requests": requests, "call": call}]}]


def test_fill():
    assert fill("{a} {{a}} {b}", {"a": "{b}", "b": 2}) == "{b} {a} 2"
    with pytest.raises(InputError, match="no value"):
        fill("{a.__class__}", {"a": 1})


def test_the_worked_example_tests_only_unseen_values(home, catalog, caplog):
    rows = expand(home / "templates.toml", catalog, hold_out=True)

    def values(examples):
        calls = (call for example in examples for call in example.calls)
        return {item for call in calls for item in call.arguments.items() if item[0] != "on"}

    assert not values(rows.train) & values(rows.test)
    assert not {e.near_key for e in rows.train} & {e.near_key for e in rows.test}
    kinds = Counter(example.origin for example in rows.test)
    assert kinds == dict.fromkeys(["arguments", "two calls", "follow-up", "missing value"], 40)
    assert not caplog.text
    assert rows == expand(home / "templates.toml", catalog, hold_out=True)
    assert rows != expand(home / "templates.toml", catalog, hold_out=True, seed=1)


@pytest.mark.parametrize("call", ["track_parcel({x})", "track_parcel('{x}')", 'track_parcel(code="{x}")'])
def test_values_are_never_read_as_syntax(save, catalog, caplog, call):
    codes = ["007", 'it\'s "a" \\ {x}', "'); set_timer(1"]
    rows = expand(save(one(["Find {x}"], call, x=codes)), catalog).train
    assert {(e.request, e.calls[0].arguments["code"]) for e in rows} == {(f"Find {c}", c) for c in codes}
    assert "only 3 of 100" in caplog.text


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (one(["{n}"], "set_timer({n})", n=["5"]), "template 1: .*integer"),
        (one(["Go"], "set_timer({n})", n=[5]), "never says"),
        (one(["{minuts}"], "", minutes=[5]), 'did you mean "minutes"'),
        (one(["{n}"], "", n=[]), "values n"),
        (one(["{n}"], "", n={"from": 2, "to": 1}), "at least"),
        (one(["{n}"], "set_timer({n})", n=[{"say": "few", "value": v} for v in (2, 3)]), "reword"),
        ([{"templates": [{"requests": ["Go"], "cal": ""}]}], "templates 1 cal"),
        ("[[templates]\n", "line 1"),
    ],
)
def test_faulty_templates(save, catalog, file, cause):
    with pytest.raises(InputError, match=cause):
        expand(save(file), catalog)


def test_the_command_replaces_no_other_rows(cli, save, home, tmp_path):
    templates = save(one(["Time {n}"], "set_timer({n})", n={"from": 1, "to": 50}), "templates.json")
    out, test = tmp_path / "rows/train.jsonl", tmp_path / "rows/test.jsonl"
    command = ["examples", home / "tools.py", "--templates", templates, "--out", out, "--count", 30]
    done = cli(*command, "--test-out", test)
    assert done.status == 0 and "new values, not new wording" in done.err
    read = read_inputs([home / "tools.py", out.parent])
    assert (len(read.train), len(read.test), {e.generated for e in read.train + read.test}) == (30, 3, {True})
    before = out.read_bytes()
    assert (cli(*command, "--seed", 1).status, out.read_bytes()) == (2, before)
    assert cli(*command, "--seed", 1, "--force").status == 0 and out.read_bytes() != before
    assert "a template without a call" in cli(*command, "--near-misses", 5, "--force").err
    assert cli(*command, "--test-out", tmp_path / "held.jsonl").status == 2
