"""A store that format 1's release wrote. Never make it anew: every later release must open it as it is.

It learned `lamp` (1) and `fan` (2), renamed lamp's `room` to `place` (3), and retired `fan` (4).
Version 1 is pruned.
"""

import shutil
from pathlib import Path

import pytest
import tiny

import toolkeep
from toolkeep import Call
from toolkeep.store.store import Store


@pytest.fixture(autouse=True)
def _released(tmp_path, monkeypatch):
    # It names its base model by a relative path, so that it can live in the repository.
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "copy"))


@pytest.mark.parametrize(
    ("version", "request_text", "calls"),
    [
        (2, "light the hall", [Call("lamp", {"room": "hall"})]),
        (3, "cool the attic now", [Call("fan", {"room": "attic"})]),
        (4, "light the hall", [Call("lamp", {"place": "hall"})]),
        (4, "cool the attic now", []),
    ],
)
def test_each_version_answers_as_it_did(version, request_text, calls):
    assert list(toolkeep.Caller("store", version=version).call(request_text).calls) == calls


def test_the_examples_and_the_gates_record_are_whole():
    store = Store("store")
    version = store.version(3)
    rows = [row for row in store.rows(version) if not row.built_in]
    wanted = tiny.examples("lamp", argument="place") + tiny.examples("fan")
    assert {row.example.key for row in rows} == {example.key for example in wanted}
    cases = {row.example.key for row in rows if row.split == "gate"}
    assert cases == {*version.best["lamp"].right, *version.best["fan"].right}


def test_it_can_be_rolled_back_and_taught_more():
    assert toolkeep.rollback("store") == 3
    update = tiny.teach("store", "door")
    verdicts = {finding.tool: finding.verdict for finding in update.findings}
    assert (update.version, verdicts["lamp"], verdicts["fan"], verdicts["door"]) == (
        5,
        "passed",
        "passed",
        "new",
    )
