"""The default tagger, end to end, on a small model-written assistant."""

import itertools
import random
from datetime import datetime

import pytest

import toolkeep
from toolkeep import Call, Example, Tool, Turn

pytestmark = pytest.mark.real_model

SYSTEM = "Today is Monday, 2027-03-01.\nDevices: Desk Lamp, Ceiling Fan, Radio, Hall Light, Heater"
DAYS = {
    "tomorrow": "2027-03-02",
    "on Friday": "2027-03-05",
    "on the 9th": "2027-03-09",
    "today": "2027-03-01",
}
TIMES = {
    "7am": "07:00",
    "6:30 pm": "18:30",
    "noon": "12:00",
    "eight in the morning": "08:00",
    "21:15": "21:15",
}


def tool(name, required, **properties):
    return Tool(name, parameters={"type": "object", "properties": properties, "required": required})


TOOLS = [
    tool("set_alarm", ["time"], time={"type": "string"}, date={"type": "string", "format": "date"}),
    tool("switch", ["device", "on"], device={"type": "string"}, on={"type": "boolean"}),
    tool("set_heating", ["degrees"], degrees={"type": "integer", "maximum": 30}),
    tool("add_to_list", ["items"], items={"type": "array", "items": {"type": "string"}}),
    tool("flip_coin", []),
]


def examples():
    alarms = ["Wake me at {}", "Set an alarm for {}", "I need an alarm at {}", "Alarm for {}"]
    for wording, time, day in itertools.product(alarms, TIMES, ["", *DAYS]):
        yield (
            f"{wording.format(time)} {day}",
            Call("set_alarm", {"time": TIMES[time]} | ({"date": DAYS[day]} if day else {})),
        )
    switches = ["Turn {} the {}", "Switch {} the {}", "Please put {} my {}", "Can you turn {} the {}?"]
    for wording, state, device in itertools.product(
        switches, ["on", "off"], SYSTEM.rpartition(": ")[2].split(", ")
    ):
        yield wording.format(state, device.lower()), Call("switch", {"device": device, "on": state == "on"})
    for wording, n in itertools.product(
        ["Set the heating to {}", "Make it {} degrees", "Heat the house to {} degrees"], range(15, 25)
    ):
        yield wording.format(n), Call("set_heating", {"degrees": n})
    foods = ["milk", "eggs", "rye bread", "rice", "green tea", "soap"]
    lists = ["Add {} to my shopping list", "Put {} on the list", "We need {}"]
    for wording, items in itertools.product(
        lists, [*itertools.combinations(foods, 1), *itertools.combinations(foods, 2)]
    ):
        yield wording.format(" and ".join(items)), Call("add_to_list", {"items": list(items)})
    yield "Flip a coin", Call("flip_coin")


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    rows = [Example(request.strip(), [call], [Turn("system", SYSTEM)]) for request, call in examples()]
    random.Random(0).shuffle(rows)
    few = [row for own in TOOLS for row in [row for row in rows if row.tools == (own.name,)][:24]]
    toolkeep.init(store := tmp_path_factory.mktemp("assistant"))
    toolkeep.learn(store, tools=TOOLS, examples=few)
    return toolkeep.Caller(store)


NOW = {"system": "Devices: Lava Lamp, Desk Lamp, Desk Lamp 2, Radio", "now": datetime(2027, 12, 31, 9)}


@pytest.mark.parametrize(
    ("request_text", "expected"),
    [
        ("Wake me at 2pm tomorrow", 'set_alarm(time="14:00", date="2028-01-01")'),
        ("Turn off the lava lamp", 'switch(device="Lava Lamp", on=false)'),
        ("Switch on desk lamp two", 'switch(device="Desk Lamp 2", on=true)'),
        ("Set the heating to twenty-six", "set_heating(degrees=26)"),
        (
            "Add Crème Fraîche and oat milk to my shopping list",
            'add_to_list(items=["Crème Fraîche","oat milk"])',
        ),
        ("Could you toss a coin?", "flip_coin()"),
        (
            "Turn off the radio and set the heating to 18",
            'switch(device="Radio", on=false); set_heating(degrees=18)',
        ),
        (
            "Turn on the radio and turn off the lava lamp",
            'switch(device="Radio", on=true); switch(device="Lava Lamp", on=false)',
        ),
        (
            "Turn on the radio and the lava lamp",
            'switch(device="Radio", on=true); switch(device="Lava Lamp", on=true)',
        ),
        ("Don't turn on the radio", ""),
        ("Is the radio on?", ""),
        ("Delete my alarm for 7am", ""),
        ("Who wrote Hamlet?", ""),
    ],
)
def test_requests(caller, request_text, expected):
    assert "; ".join(map(str, caller.call(request_text, **NOW).calls)) == expected


@pytest.mark.parametrize(
    ("first", "missing", "reply", "expected"),
    [
        (
            "Set an alarm for tomorrow",
            "time",
            "at nine in the morning",
            Call("set_alarm", {"time": "09:00", "date": "2028-01-01"}),
        ),
        ("Set the heating to 35", "degrees", "25 then", Call("set_heating", {"degrees": 25})),
        ("Turn on the lamp", "device", "the lava lamp", Call("switch", {"device": "Lava Lamp", "on": True})),
    ],
)
def test_what_is_missing_is_asked_for_and_the_next_turn_gives_it(caller, first, missing, reply, expected):
    answer = caller.call(first, **NOW)
    assert (answer.calls, answer.missing) == ((), (missing,))

    def after(text):
        turns = zip(("user", "assistant", "user"), (first, "Which?", text), strict=True)
        return caller.call([{"role": role, "content": content} for role, content in turns], **NOW).calls

    assert (after(reply), after("never mind")) == ((expected,), ())


def test_thanks_after_a_call_gets_none(caller):
    made = {"role": "assistant", "tool_calls": [Call("set_heating", {"degrees": 20}).to_openai("1")]}
    result = {"role": "tool", "tool_call_id": "1", "content": "done"}
    turns = [{"role": "user", "content": "Make it 20 degrees"}, made, result]
    assert (
        caller.call(turns).calls == caller.call([*turns, {"role": "user", "content": "thanks"}]).calls == ()
    )
