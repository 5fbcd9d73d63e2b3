import pytest
import tiny

import toolkeep
from toolkeep import Call, Example, GateRefused, InputError

HALL = {"room": "hall"}
PIN = Example("light the hall, please do", [Call("lamp", HALL)])
BOTH = tiny.QUICK | tiny.SETTINGS


@pytest.fixture(params=["store", "tagged"])
def either(request):
    return request.getfixturevalue(request.param)


def test_one_broken_pin_refuses_an_update(either):
    pin = Example("Good night to you")
    assert toolkeep.pin(either, examples=[pin]).test.accuracy == 1
    assert not toolkeep.pin(either, examples=[pin]).changed
    nights = [
        Example(f"Good night to you {room} {please}", [Call("door", HALL)])
        for room in tiny.ROOMS
        for please in tiny.PLEASE
    ]
    lesson = {
        "tools": [toolkeep.Tool("door")],
        "examples": [Example(row.request, [Call("door")]) for row in nights],
    }
    with pytest.raises(GateRefused) as refusal:
        toolkeep.learn(either, **lesson, settings=BOTH)
    (pins,) = (finding for finding in refusal.value.findings if finding.tool == "(pins)")
    assert (pins.verdict, [broken.request for broken in pins.broken]) == ("harmed", [pin.request])
    toolkeep.pin(either, examples=[pin], remove=True)
    assert "(pins)" not in {
        found.tool for found in toolkeep.learn(either, **lesson, settings=BOTH, force=True).findings
    }


def test_a_pin_is_never_trained_on_and_guards_its_tool(tagged, caplog):
    toolkeep.pin(tagged, examples=[PIN])
    assert not toolkeep.learn(tagged, examples=[Example(PIN.request.upper(), PIN.calls)]).changed
    assert "whose request is pinned" in caplog.text
    for change in (
        lambda: toolkeep.retire(tagged, "lamp"),
        lambda: toolkeep.learn(tagged, tools=[tiny.tool("lamp", "place")]),
    ):
        with pytest.raises(GateRefused, match="pins"):
            change()
    renamed = toolkeep.learn(
        tagged, tools=[tiny.tool("lamp", "place")], renames=["lamp.room=place"], settings=tiny.QUICK
    )
    assert {found.tool: found.after for found in renamed.findings}["(pins)"].correct == 1
    with pytest.raises(InputError, match="door"):
        toolkeep.pin(tagged, examples=tiny.examples("door")[:1])


def test_a_rollback_says_that_it_leaves_a_pin_behind(tagged, caplog):
    pinned = toolkeep.pin(tagged, examples=[PIN]).version
    assert f"version {toolkeep.rollback(tagged)} lacks 1 pin that version {pinned} has" in caplog.text
