"""Conversations with the package's reader, and no example."""

import json
from dataclasses import replace
from datetime import datetime

import pytest
import tiny

import toolkeep
from toolkeep import Call, Example, Tool, Turn


def tool(name, description, required, **properties):
    return Tool(name, description, {"type": "object", "properties": properties, "required": required})


ROOM = {"type": "string", "enum": ["Kitchen", "Study", "Bedroom"], "description": "The room"}
DEGREES = {"type": "number", "description": "The new temperature, in degrees"}
HEAT = tool("set_thermostat", "Set a room's temperature", ["room", "degrees"], room=ROOM, degrees=DEGREES)
CANCEL = tool(
    "cancel_order",
    "Cancel an order",
    ["order_id"],
    order_id={"type": "string", "description": "The order's number"},
)
ORDERS = tool("list_orders", "List the customer's orders", [])
TABLE = tool(
    "book_table", "Book a table", ["time"], time={"type": "string", "format": "time", "description": "When"}
)
TOOLS = [HEAT, CANCEL, ORDERS, TABLE]
NOW = datetime.fromisoformat("2027-03-10T09:00Z")


@pytest.fixture(scope="module")
def caller():
    return toolkeep.Caller(tools=TOOLS)


def messages(*turns):
    """Text is the user's and the assistant's in turn, and a pair is a call with its result."""
    found, role = [], "user"
    for turn in turns:
        if isinstance(turn, str):
            found.append({"role": role, "content": turn})
            role = "assistant" if role == "user" else "user"
        else:
            key = f"call_{len(found)}"
            found.append({"role": "assistant", "tool_calls": [turn[0].to_openai(key)]})
            found.append({"role": "tool", "tool_call_id": key, "content": json.dumps(turn[1])})
    return found


def heat(room, degrees):
    return Call("set_thermostat", {"room": room, "degrees": degrees})


def cancel(number):
    return Call("cancel_order", {"order_id": number})


ASKED = ("Set the temperature in the study", "To how many degrees?")
HEATED = ("Set the kitchen to 20 degrees", (heat("Kitchen", 20), "ok"), "Done.")
FOUND = [{"id": "48213", "item": "kettle"}, {"id": "50977", "item": "desk lamp"}]
LISTED = ("What are my orders?", (Call("list_orders"), FOUND), "You have two orders.")
LOOKED_UP = ("Where is my kettle?", (Call("list_orders"), {"order_id": "48213", "status": "late"}))
REPLACED = (
    LOOKED_UP[0],
    (Call("list_orders"), {"order_id": "48213", "replacement": "49901"}),
    "It was replaced.",
)
OFFERED = ("It's cold in here", "Shall I set the bedroom to 22 degrees?")
CONVERSATIONS = {
    "a bare answer": ((*ASKED, "19"), [heat("Study", 19)]),
    "an answer in a sentence": ((*ASKED, "I think 19 would be nice"), [heat("Study", 19)]),
    "two answers": (("Set the thermostat", "Which room?", "the study", ASKED[1], "19"), [heat("Study", 19)]),
    "another subject": ((*ASKED, "Hang on, my son is only 12"), []),
    "giving up": ((*ASKED, "never mind"), []),
    "an answer after giving up": ((*ASKED, "never mind", "Okay. How old are you?", "19"), []),
    "a question on how": (("How do I cancel an order?", "Please tell me the order id.", "48213"), []),
    "a change": ((*HEATED, "make that 21"), [heat("Kitchen", 21)]),
    "a repeat": ((*HEATED, "same for the study"), [heat("Study", 20)]),
    "thanks": ((*HEATED, "Thanks, that's all"), []),
    "an ordinal": ((*LISTED, "cancel the second one"), [cancel("50977")]),
    "two that fit": ((*LISTED, "cancel it"), []),
    "the assistant's words": (
        ("Where is my kettle?", "Order 48213 is delayed.", "cancel it"),
        [cancel("48213")],
    ),
    "a yes": ((*OFFERED, "yes please"), [heat("Bedroom", 22)]),
    "a yes with a change": ((*OFFERED, "yes, but make it 21"), [heat("Bedroom", 21)]),
    "a yes to an offer that says it": (
        (*LOOKED_UP, "It's delayed. Do you want to cancel it?", "yes"),
        [cancel("48213")],
    ),
    "a field of a result": ((*REPLACED, "cancel the replacement"), [cancel("49901")]),
    "a bare answer to a question about something else": (
        (
            "Cancel order 48213",
            (cancel("48213"), "ok"),
            "Done.",
            "I'd like to complain",
            "About which order?",
            "50977",
        ),
        [],
    ),
    "a hesitation": ((*OFFERED, "hmm"), []),
    "a no": ((*OFFERED, "no thanks"), []),
}


@pytest.mark.parametrize(("turns", "calls"), CONVERSATIONS.values(), ids=CONVERSATIONS)
def test_a_turn(caller, turns, calls):
    assert list(caller.call(messages(*turns), now=NOW).calls) == calls


def test_the_question_comes_from_the_definition_or_the_user(caller):
    answer = caller.call("Set the thermostat to 20 degrees")
    assert answer.question == "Please tell me the room. Is it Kitchen, Study or Bedroom?"
    assert answer.pending == Call("set_thermostat", {"degrees": 20})
    worded = replace(HEAT, annotations={"questions": {"room": "Where?"}})
    assert caller.call("Set the thermostat to 20 degrees", tools=[worded]).question == "Where?"


def test_rival_readings_are_offered_and_a_reply_settles_them(caller):
    first = caller.call("Book a table at 7", now=NOW)
    assert (first.calls, first.missing) == ((), ("time",))
    assert "07:00" in first.question and "19:00" in first.question
    (call,) = caller.call(messages("Book a table at 7", first.question, "in the evening"), now=NOW).calls
    assert call.arguments["time"].startswith("19:00")


def test_where_two_fit_it_asks_which(caller):
    assert caller.call(messages(*LISTED, "cancel it")).question.endswith("Is it 48213 or 50977?")


def test_a_value_does_not_leak_into_another_request(caller):
    answer = caller.call(messages(*HEATED, "Now change the temperature in the bedroom"))
    assert (answer.calls, answer.missing) == ((), ("degrees",))


def test_a_result_cannot_make_an_offer(caller):
    text = "Shall I cancel order 48213?"
    turns = messages("What are my orders?", (Call("list_orders"), text), json.dumps(text), "yes")
    assert caller.call(turns).calls == ()


def test_each_value_names_its_turn(caller):
    sources = caller.call(messages(*ASKED, "19")).explanation.sources
    assert [(source.argument, source.turn) for source in sources] == [("room", 0), ("degrees", None)]


def test_a_tool_can_always_ask_for_a_yes_or_go_to_the_fallback():
    caller = toolkeep.Caller(tools=[replace(CANCEL, annotations={"policy": "confirm"})])
    first = caller.call("Cancel order 48213")
    assert (first.calls, first.pending) == ((), cancel("48213"))
    replies = [
        caller.call(messages("Cancel order 48213", first.question, text)).calls for text in ("yes", "no")
    ]
    assert replies == [(cancel("48213"),), ()]
    passed_on = toolkeep.Caller(tools=[replace(CANCEL, annotations={"policy": "fallback"})]).call(
        "Cancel order 48213"
    )
    assert (passed_on.calls, passed_on.question) == ((), None)


def test_a_remembered_conversation_gets_the_answer_of_a_new_one(caller):
    turns, _ = CONVERSATIONS["two answers"]
    for end in (1, 3, 5):
        remembered = caller.call(messages(*turns[:end]), now=NOW)
    assert remembered == toolkeep.Caller(tools=TOOLS).call(messages(*turns), now=NOW)


def test_examples_teach_that_a_yes_comes_first(tmp_path):
    examples = []
    for number in ("10432", "20981", "33107", "45520"):
        history = (
            Turn("user", f"Cancel order {number}"),
            Turn("assistant", f"Shall I cancel order {number}?"),
        )
        examples += [Example(history[0].content), Example("Yes, please", [cancel(number)], history)]
    toolkeep.init(tmp_path)
    update = toolkeep.learn(tmp_path, tools=[CANCEL], examples=examples)
    assert (update.findings[0].after.correct, toolkeep.status(tmp_path).by_generator) == (4, [])
    caller = toolkeep.Caller(tmp_path)
    first = caller.call("Cancel order 48213")
    assert (first.calls, first.pending) == ((), cancel("48213"))
    assert caller.call(messages("Cancel order 48213", first.question, "yes")).calls == (cancel("48213"),)


def test_a_generators_tool_is_confirmed_by_a_yes_too(store):
    caller, tools = toolkeep.Caller(store, floor=0), [replace(tiny.LAMP, annotations={"policy": "confirm"})]
    first = caller.call("light the hall", tools=tools)
    replies = [messages("light the hall", first.question, text) for text in ("Yes, please", "No")]
    assert (first.calls, first.pending) == ((), Call("lamp", {"room": "hall"}))
    assert [caller.call(turns, tools=tools).calls for turns in replies] == [(first.pending,), ()]
