"""Safe defaults that show only where several parts work together, and bounds on the work for one request."""

from pathlib import Path

import pytest
import tiny

import toolkeep
from toolkeep import Call, Example
from toolkeep.engines.tagger.lexical import _COMPOUND
from toolkeep.export.card import model_card
from toolkeep.review.inbox import Inbox
from toolkeep.review.snapshot import Snapshot
from toolkeep.store.store import Store
from toolkeep.tools import patterns
from toolkeep.tools.limits import MAX_VALIDATION_SECONDS
from toolkeep.workflows.reading import ValueReader


def test_the_inbox_keeps_requests_that_differ_in_a_sign_or_a_system_message(tagged, tmp_path):
    kept = ["-5 minutes,", "+5 minutes,", "+5 minutes,You are in the hall."]
    (path := tmp_path / "requests.csv").write_text("\n".join(["request,system", *kept, "+5 Minutes!,"]))
    inbox = Inbox([path], Snapshot(tagged))
    inbox.step()
    assert len(inbox) == len(kept)


def test_a_rollback_does_not_answer_with_an_erased_value(tagged):
    calls = (Call("lamp", {"room": "Quux's den"}),)
    implied = [Example(f"light the usual place {please}".strip(), calls) for please in tiny.PLEASE]

    def answer():
        return toolkeep.Caller(tagged, floor=0).call("light the usual place").calls

    taught = toolkeep.learn(tagged, examples=implied, corrections=False, settings=tiny.QUICK, force=True)
    assert answer() == calls
    toolkeep.erase(tagged, matching="Quux", settings=tiny.QUICK)
    toolkeep.rollback(tagged, taught.version)
    assert "Quux" not in str(answer())


def test_a_generator_s_card_says_what_it_holds_of_the_examples():
    version = Store(Path(__file__).parent / "store/format-1/store").current()
    assert "can write their requests and values out again" in model_card("shop", version, None, None, 0)


@pytest.mark.parametrize(
    ("asked", "marked", "minutes"),
    [("shift it by minus 5 minutes", "5 minutes", -5), ("shift it by 1 000 minutes", "000 minutes", 1000)],
)
def test_a_length_of_time_has_its_whole_number(asked, marked, minutes):
    shift = tiny.tool("shift", "minutes", type="integer")
    examples = [Example(f"shift it by {n} minutes", [Call("shift", {"minutes": n})]) for n in (10, 20)]
    reader = ValueReader(shift, examples)
    assert reader.read(Example(asked), asked.index(marked), len(asked), "minutes") == minutes


def test_a_run_of_digits_is_read_once_in_the_search_for_compounds():
    """A search tries every place in turn. With the ending, each try that reads the run shows as a match."""
    text = "7" * 2_000 + "-7"
    tries = (_COMPOUND.match(text, start) for start in range(len(text)))
    assert sum(len(found[0]) for found in tries if found) == len(text)


def test_the_clauses_of_a_request_share_one_wait_for_a_pattern(tagged, monkeypatch):
    class Backtracking:
        def search(self, text, timeout, concurrent):
            allowed.append((text, timeout))
            raise TimeoutError

    allowed, matcher, lamp = [], Backtracking(), tiny.tool("lamp", pattern="^(a|a)+\\1$")
    monkeypatch.setattr(patterns, "compiled", lambda _: matcher)
    request = "light the hall and light the attic and light the cellar"
    answer = toolkeep.Caller(tagged, floor=0).call(request, tools=[lamp])
    assert answer.calls == ()
    assert {text for text, _ in allowed} >= {"hall", "attic", "cellar"}
    assert sum(timeout for _, timeout in allowed) < 1.5 * MAX_VALIDATION_SECONDS
