"""A store that format 2's release wrote. Never make it anew: every later release must open it as it is.

With the tagger and a tiny random encoder, it learned `lamp` (a text and a number) and `door` (1), learned `fan`
(an enum; 2), pinned a request (3), took a correction for `fan` (4), and retired `door` (5).
"""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
import tiny

import toolkeep
from toolkeep import Call
from toolkeep.store.store import Store

FOLDER = Path(__file__).with_name("format-2")
ANSWERS = [json.loads(line) for line in (FOLDER / "answers.jsonl").read_text().splitlines()]


@pytest.fixture(autouse=True)
def _released(tmp_path, monkeypatch):
    # It names its encoder by a relative path, so that it can live in the repository.
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))


@pytest.mark.parametrize("version", [1, 2, 4, 5])
def test_each_version_answers_as_it_did(version):
    caller = toolkeep.Caller("store", version=version, floor=0)
    recorded = {row["request"]: row["calls"] for row in ANSWERS if row["version"] == version}
    assert len(recorded) == 10
    assert {text: caller.call(text).to_json()["calls"] for text in recorded} == recorded


def test_it_opens_whole():
    store, status = Store("store"), toolkeep.status("store")
    for version in store.versions():
        store.check(version)
    assert (status.version, status.tools, status.retired) == (5, ["lamp", "fan"], ["door"])
    rows = [row for row in store.rows(store.current()) if not row.built_in and not row.aside]
    assert Counter(row.example.tools[0] for row in rows) == {"lamp": 21, "fan": 11, "door": 8}
    assert {row.split: row.example.request for row in rows if row.split in ("pin", "correction")} == {
        "pin": "light the cellar please",
        "correction": "air it again",
    }
    version = store.with_record(store.version(2))
    cases = {case.key for case in store.cases(version)}
    assert cases == {key for standing in version.best.values() for key in standing.right}


def test_it_can_be_rolled_back_and_taught_more():
    assert toolkeep.rollback("store") == 4
    more = [row for row in tiny.examples("door") if row.request.endswith(("please", "now"))]
    update = toolkeep.learn("store", examples=more, settings=tiny.QUICK)
    verdicts = {finding.tool: finding.verdict for finding in update.findings}
    assert update.version == 6
    assert {verdicts[name] for name in ("lamp", "fan", "(small talk)", "(pins)", "(corrections)")} == {
        "passed"
    }
    caller = toolkeep.Caller("store", floor=0)
    assert caller.call("shut the garage now").calls == (Call("door", {"room": "garage"}),)
    assert caller.call("light the garage at 45").calls == (Call("lamp", {"room": "garage", "level": 45}),)
