"""What the page says that a lesson or an erasure did."""

import pytest
import tiny

import toolkeep
from toolkeep import Call, Example, InputError
from toolkeep.review.cards import Label
from toolkeep.review.desk import Desk
from toolkeep.store.store import Store

HALL = [Call("lamp", {"room": "hall"})]


def finished(desk, start):
    with desk.in_use():
        start()
    desk.job.thread.join()
    with desk.in_use():
        return desk.job.to_json(), [own.example for own in desk.undoable()]


def test_a_decision_that_was_pinned_since_keeps_waiting(tagged):
    pinned, other = Example("light the hall for me", HALL), Example("brighten the hall for me", HALL)
    desk = Desk(tagged, [], tiny.QUICK)
    for example in (pinned, other):
        desk.decide(example, corrected=True)
    toolkeep.pin(tagged, examples=[pinned])
    job, waiting = finished(desk, lambda: desk.learn(force=False))
    assert job["message"].startswith(f'Version 4 learned 1 decision. "{pinned.request}" still waits')
    assert waiting == [pinned]
    job, waiting = finished(desk, lambda: desk.learn(force=False))
    assert (job["state"], "is pinned" in job["message"], waiting) == ("failed", True, [pinned])
    toolkeep.pin(tagged, examples=[pinned], remove=True)
    job, waiting = finished(desk, lambda: desk.learn(force=False))
    assert (job["message"], waiting) == ("Version 6 learned 1 decision.", [])


def test_a_pin_takes_the_place_of_a_decision_or_a_pin_only_after_a_yes(tagged):
    lit, dark = Example("light the hall for me", HALL), Example("Light the hall for me!")
    desk = Desk(tagged, [], tiny.QUICK)
    desk.decide(lit, corrected=False)
    with pytest.raises(InputError, match="has not refused these decisions"):
        desk.learn(force=True)
    assert desk.pin(lit) == Label("decision", lit)
    assert finished(desk, lambda: desk.pin(lit, over="decision"))[1] == []
    assert desk.pin(dark) == Label("pin", lit)
    finished(desk, lambda: desk.pin(dark, over="pin"))
    assert toolkeep.stored_examples(tagged, pins=True) == [Example(lit.request)]


def test_a_correction_of_a_generators_gate_case_keeps_waiting(store):
    opened, desk = Store(store), Desk(store, [], tiny.SETTINGS)
    case = next(case for case in opened.cases(opened.current()) if case.calls)
    desk.decide(case, corrected=True)
    job, waiting = finished(desk, lambda: desk.learn(force=False))
    assert (job["state"], "gate's cases" in job["message"], waiting) == ("failed", True, [case])


def test_the_button_erases_one_example(tagged):
    toolkeep.learn(tagged, examples=[Example("Hall", HALL)], settings=tiny.QUICK, force=True)
    desk = Desk(tagged, [], tiny.QUICK)
    job, _ = finished(desk, lambda: desk.erase(Example("Hall")))
    assert job["message"] == "Erased 1 request from every version. Version 4 is current."
    assert len(toolkeep.stored_examples(tagged)) == 160
