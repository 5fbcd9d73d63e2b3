"""Which requests count as one, and the return of those that an earlier release took for one."""

import json
from dataclasses import replace
from datetime import datetime

import pytest
import tiny

import toolkeep
from toolkeep import Call, Example, Turn
from toolkeep.data.reading.chat import to_chat
from toolkeep.data.reading.inputs import Inputs
from toolkeep.data.splits import Row
from toolkeep.review.decisions import Decision, Decisions
from toolkeep.store import rows
from toolkeep.store.store import Store
from toolkeep.store.writer import writer
from toolkeep.tools.tool import Catalog
from toolkeep.workflows.intake import plan_learning

OLD_REASON = "a newer example has the same request"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Set the freezer to -18", "Set the freezer to 18"),
        ("-5 minutes", "+5 minutes"),
        ("6+2", "6*2"),
        ("5 -3", "5-3"),
        ("1.5 litres", "1,5 litres"),
        ("1.5 litres", "1 5 litres"),
        ("1, 500", "1 500"),
        ("wait .5", "wait 5"),
        ("5'", '5"'),
        ("pay $5", "pay €5"),
        ("dim by 5%", "dim by 5"),
        ("a != b", "a = b"),
        ("send 👍", "send 👎"),
        ("कल", "कील"),
    ],
)
def test_these_are_two_requests(one, other):
    assert Example(one).near_key != Example(other).near_key


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Set it to -18.", "set it  to -18"),
        ("What's 6 + 2?!", "what’s 6+2"),
        ('Play "Help", please...', "play help please"),
        ("Wi-Fi off at 5, thanks", "wi fi off at 5 thanks"),
        ("¿Cafe\u0301?", "café"),
        ("开灯。", "开灯"),
    ],
)
def test_these_are_one(one, other):
    assert Example(one).near_key == Example(other).near_key


def lamp(request, room, system=None, argument="room"):
    return Example(request, [Call("lamp", {argument: room})], [Turn("system", system)] if system else [])


def hold(path, *batches):
    """Add files of examples to a store, as an earlier lesson would have."""
    store = Store(path)
    with writer(store) as changing:
        now = store.with_record(store.current())
        changing.promote(now.but(number=now.number + 1, parent=now.number), {}, [*now.examples, *batches])


def in_use(path, *examples, corrections=None):
    plan = plan_learning(Store(path), Inputs(Catalog(), list(examples), []), (), corrections)
    return [row.example for row in plan.rows]


@pytest.mark.parametrize("corrections", [True, False])
def test_only_the_same_request_under_the_same_system_message_is_superseded(tagged, corrections):
    kept = [lamp("light 18", "18"), lamp("light it", "hall", "In the hall."), lamp("mine", "den", "Ann")]
    old = lamp("light it", "hall", "In the attic.")
    hold(tagged, [Row(example, "train") for example in (*kept, old)])
    new = [lamp("light -18", "-18"), lamp("light it", "attic", "In the attic."), lamp("mine", "den", "Bo")]
    used = in_use(tagged, *new, corrections=corrections)
    assert [example in used for example in (*kept, *new, old)] == [True] * 6 + [False]
    assert len({example.key for example in used}) == len(used)


def test_what_was_wrongly_set_aside_comes_back_once(tagged):
    lost = [lamp("light 18", "18"), lamp("light it", "hall", "In the hall.")]
    mislabelled, orphan = lamp("Light the den!", "hall"), lamp("light the shed", "hall")
    stale = lamp("light +18", "+18", argument="place")
    newer = [
        lamp("light -18", "-18"),
        lamp("light it", "attic", "In the attic."),
        lamp("light the den", "den"),
    ]
    hold(
        tagged,
        [Row(example, "train", OLD_REASON) for example in (*lost, mislabelled, orphan, stale)],
        [Row(example, "correction") for example in newer],
    )
    before = toolkeep.stored_examples(tagged)
    assert toolkeep.learn(tagged, tools=[tiny.LAMP], settings=tiny.QUICK, force=True).changed
    assert [example for example in toolkeep.stored_examples(tagged) if example not in before] == lost
    assert not toolkeep.learn(tagged, tools=[tiny.LAMP]).changed


def test_a_stored_example_keeps_the_key_that_its_store_s_records_have():
    example = lamp("light it", "hall", "In the hall.")
    written = {**to_chat(example), "store": {"split": "gate", "aside": None, "built_in": False}}
    (old,) = rows.decode(json.dumps(written).encode(), "a")
    assert old.key == lamp("light it", "hall").key != example.key
    again = rows.decode(rows.encode([old, Row(example, "gate")]), "a")
    assert [row.key for row in again] == [old.key, example.key]


def test_the_time_that_the_page_once_wrote_is_no_system_message(tagged):
    stamped = lamp("light the den", "den", "Today is 2027-03-10. The current time is 09:30.")
    mislabelled, correction = lamp("light the den", "hall"), replace(stamped, keyed_by_system=False)
    hold(tagged, [Row(mislabelled, "train", OLD_REASON)], [Row(correction, "correction")])
    (used,) = [example for example in in_use(tagged) if example.request == "light the den"]
    assert (used, used.key, used.now) == (
        lamp("light the den", "den"),
        correction.key,
        datetime(2027, 3, 10, 9, 30),
    )
    assert used not in in_use(tagged, mislabelled, corrections=True)
    assert Decision.from_row(to_chat(stamped), "").key == mislabelled.meaning_key
    assert Decision.from_row(Decision(stamped).to_row(), "").example == stamped


def test_a_decision_replaces_only_one_on_the_same_request(tmp_path):
    decisions = Decisions(tmp_path / "decisions.jsonl")
    for asked in (("+5",), ("-5",), ("+5", "In the hall."), ("+5!",)):
        decisions.add(Decision(lamp(asked[0], "hall", *asked[1:])))
    assert [own.example.request for own in decisions.read().values()] == ["-5", "+5", "+5!"]
