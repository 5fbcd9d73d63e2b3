"""The package's reader, with no store and no example."""

import json
import shutil
from typing import Literal

import pytest

import toolkeep
from toolkeep import Call, InputError, Tool
from toolkeep.data.small_talk import small_talk
from toolkeep.engines.tagger.files import PACKAGED_READER
from toolkeep.store.store import Store


def set_timer(minutes: int, label: str = ""):
    """Start a countdown timer.

    Args:
        minutes: How long it runs.
        label: What it is for.
    """
    return f"{minutes}:00"


@toolkeep.annotate(read_only=True)
def get_weather(city: str):
    """Give the weather in a city."""


def switch_device(device: Literal["Lamp", "Fan", "Radio"], state: Literal["on", "off"]):
    """Switch a device on or off."""


def cancel_order(order_id: str):
    """Cancel an order.

    Args:
        order_id: The order's number.
    """


TOOLS = [set_timer, get_weather, switch_device, cancel_order]
SWITCH = 'switch_device(device="{}", state="{}")'
REQUESTS = {
    "Set a timer for 5 minutes": "set_timer(minutes=5)",
    "start a twelve minute timer for the pasta": 'set_timer(minutes=12, label="pasta")',
    "Could you set a timer for 2 hours?": "set_timer(minutes=120)",
    "What's the weather in Oslo?": 'get_weather(city="Oslo")',
    "Will it be clear in Buenos Aires?": 'get_weather(city="Buenos Aires")',
    "Turn on the radio": 'switch_device(device="Radio", state="on")',
    "switch the fan off please": 'switch_device(device="Fan", state="off")',
    "Don't forget to turn off the lamp": 'switch_device(device="Lamp", state="off")',
    "This is ridiculous. Cancel order 48213.": 'cancel_order(order_id="48213")',
    "Set a timer for 10 minutes, no, 20": "set_timer(minutes=20)",
    "Turn on the lamp and the fan": "; ".join(SWITCH.format(device, "on") for device in ("Lamp", "Fan")),
    "Turn off the fan and set a timer for 3 minutes": SWITCH.format("Fan", "off") + "; set_timer(minutes=3)",
    "Turn off everything except the radio": "; ".join(SWITCH.format(one, "off") for one in ("Lamp", "Fan")),
}
NEAR_MISSES = [
    "Don't turn on the radio",
    "You should not turn on the lamp",
    "Turn on the fan when it gets hot",
    "Turn off the lamp in an hour",
    "Is the radio on?",
    "How do I cancel order 48213?",
    "What would happen if I cancelled order 48213?",
    "Turn on the lamp and book me a flight to Rome",
    "Who wrote Hamlet?",
    "Thanks, goodbye",
]


@pytest.fixture(scope="module")
def caller():
    return toolkeep.Caller(tools=TOOLS)


def test_most_requests_are_right_and_none_is_wrong(caller):
    answers = {request: "; ".join(map(str, caller.call(request).calls)) for request in REQUESTS}
    misses = {request: answer for request, answer in answers.items() if answer != REQUESTS[request]}
    assert len(misses) <= 2, misses
    assert not any(misses.values()), misses


def test_near_misses_get_no_call_and_the_loose_words_are_named(caller):
    assert [request for request in NEAR_MISSES if caller.call(request).calls] == []
    request = "Turn on the fan when it gets hot"
    (loose,) = caller.call(request).explanation.loose
    assert request[loose.start : loose.end] == loose.words == "when it gets hot"


@pytest.mark.parametrize(
    ("request_text", "right"),
    [
        ("cancel 703945 oops i mean 703954", 'cancel_order(order_id="703954")'),
        ("Order 48213 is late again. Cancel it.", 'cancel_order(order_id="48213")'),
        ("What's Oslo's weather?", 'get_weather(city="Oslo")'),
        ("Leave the lamp on but turn off the radio", SWITCH.format("Radio", "off")),
    ],
)
def test_the_value_that_is_meant_is_the_one_that_is_taken(request_text, right):
    assert list(map(str, toolkeep.Caller(tools=TOOLS, floor=0).call(request_text).calls)) == [right]


def test_small_talk_calls_no_tool_that_takes_no_value():
    caller = toolkeep.Caller(tools=[Tool("lock_door", "Lock the front door.")])
    assert [one.request for one in small_talk() if caller.call(one.request).calls] == []
    assert caller.call("lock up").calls == (Call("lock_door"),)


def test_a_name_that_is_not_listed_is_not_taken_for_a_like_one():
    place = {"type": "string", "enum": ["Tool Shed", "Front Gate"], "description": "What to lock."}
    tool = Tool(
        "lock", "Lock a door.", {"type": "object", "properties": {"place": place}, "required": ["place"]}
    )
    caller = toolkeep.Caller(tools=[tool], floor=0)
    assert caller.call("Lock the front gate").calls == (Call("lock", {"place": "Front Gate"}),)
    assert caller.call("Lock the side gate").calls == ()


def test_a_length_of_time_in_other_words_is_not_loose(caller):
    assert caller.run("Set a timer for an hour and a quarter") == ["75:00"]


def test_it_runs_the_functions_that_it_was_given(caller):
    assert caller.run("Set a timer for 5 minutes") == ["5:00"]


def test_the_floor_follows_the_tool_and_can_be_replaced(caller):
    assert caller.catalog["get_weather"].floor < caller.catalog["cancel_order"].floor
    answer = toolkeep.Caller(tools=TOOLS, floor=1).call("Set a timer for 5 minutes")
    assert (answer.calls, "the floor is 1" in answer.explanation.reason) == ((), True)


def test_a_request_past_the_readers_window_is_read_whole(caller):
    padding = "I have been thinking about this for a long while now. " * 30
    assert caller.call(f"{padding}Set a timer for 7 minutes.").calls == (Call("set_timer", {"minutes": 7}),)


def test_an_objects_fields_and_a_list_are_filled():
    address = {"type": "object", "properties": {"street": {"type": "string"}, "city": {"type": "string"}}}
    items = {"type": "array", "items": {"type": "string"}, "description": "The groceries to deliver."}
    tool = Tool(
        "deliver",
        "Deliver groceries.",
        {"type": "object", "properties": {"address": address, "items": items}},
    )
    answer = toolkeep.Caller(tools=[tool], floor=0).call("Deliver milk and eggs to Baker Street in London")
    arguments = {"address": {"street": "Baker Street", "city": "London"}, "items": ["milk", "eggs"]}
    assert answer.calls == (Call("deliver", arguments),)


def test_a_store_learns_definitions_alone_and_a_retired_tool_stays_uncalled(tmp_path):
    toolkeep.init(tmp_path)
    toolkeep.learn(tmp_path, tools=toolkeep.Caller(tools=TOOLS[:2]).catalog.values())
    assert toolkeep.status(tmp_path).untested == ["set_timer", "get_weather"]
    assert toolkeep.Caller(tmp_path).call("Set a timer for 5 minutes").calls == (
        Call("set_timer", {"minutes": 5}),
    )
    toolkeep.retire(tmp_path, "set_timer")
    caller = toolkeep.Caller(tmp_path)
    assert caller.call("Set a timer for 5 minutes", tools=TOOLS).calls == ()
    assert caller.call("Cancel order 48213", tools=TOOLS).calls == (
        Call("cancel_order", {"order_id": "48213"}),
    )


def test_one_example_is_learned_and_spoils_no_other_request(tmp_path, caller):
    taught = {
        "timer for the usual 4": Call("set_timer", {"minutes": 4}),
        "Lyon forecast": Call("get_weather", {"city": "Lyon"}),
        "Fan on": Call("switch_device", {"device": "Fan", "state": "on"}),
    }
    examples = [toolkeep.Example(request, [call]) for request, call in taught.items()]
    toolkeep.init(tmp_path)
    toolkeep.learn(tmp_path, tools=caller.catalog.values(), examples=examples)
    learned = toolkeep.Caller(tmp_path, floor=0)
    assert {request: learned.call(request).calls[0] for request in taught} == taught
    for request, right in REQUESTS.items():
        if (untaught := caller.call(request)).confidence > 0.8 and "; ".join(
            map(str, untaught.calls)
        ) == right:
            assert "; ".join(map(str, learned.call(request).calls)) == right


def test_a_store_keeps_the_reader_that_it_was_made_with(tmp_path):
    reader, store = shutil.copytree(PACKAGED_READER, tmp_path / "reader"), tmp_path / "store"
    card = json.loads((reader / "card.json").read_text())
    (reader / "card.json").write_text(json.dumps(card | {"fit": [0, 0, 0, 0, 0, -9]}))
    toolkeep.init(store, reader=reader)
    toolkeep.learn(store, tools=toolkeep.Caller(tools=TOOLS[:1]).catalog.values())
    shutil.rmtree(reader)
    assert toolkeep.Caller(store).call("Set a timer for 5 minutes").calls == ()
    toolkeep.rebuild(store, reader="default")
    assert toolkeep.Caller(store).call("Set a timer for 5 minutes").calls != ()
    with pytest.raises(InputError, match="a reader is a folder with"):
        toolkeep.rebuild(store, reader=reader)
    assert Store(store).current().number == 2
