"""Floors, policies and tools that were never learned, under each choice of tool and beside a fallback."""

import openai
import pytest

from toolkeep import Tool

CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
ASKED = "Shall I weather with city Oslo?"


def offer(name, **fields):
    return {"type": "function", "function": {"name": name, **fields}}


def called(completion):
    return [call.function.name for call in completion.choices[0].message.tool_calls or ()]


def weather_for(arguments):
    return {"tool_calls": [{"function": {"name": "weather", "arguments": arguments}}]}


def test_the_default_floor_is_lower_for_a_tool_that_only_reads(server, start, world):
    world.confidence = 0.5
    withheld = server.ask("weather")
    assert (called(withheld), "the floor is 0.7" in withheld.toolkeep["reason"]) == ([], True)
    assert called(server.ask("weather", tools=[offer("weather", annotations={"readOnlyHint": True})]))
    assert called(start(floor=0).ask("weather"))


@pytest.mark.parametrize("fields", [{}, {"parameters": None}, {"parameters": CITY}])
def test_an_offered_tool_that_was_never_learned_is_called(server, world, fields):
    world.reads_definitions = True
    reply = server.ask("mail", tools=[offer("mail", **fields)])
    assert (called(reply), reply.toolkeep["unknown_tools"]) == (["mail"], [])


def test_no_request_is_taken_for_an_agents_output_tool(server, world):
    world.reads_definitions = True
    assert not called(server.ask("final_result", tools=[offer("final_result", parameters=CITY)]))


def test_a_choice_among_unlearned_tools_is_not_forced(server, world):
    world.reads_definitions = True
    fields = {"tools": [offer("timer"), offer("mail")], "tool_choice": "required"}
    assert called(server.ask("mail", **fields)) == ["mail"]
    with pytest.raises(openai.UnprocessableEntityError):
        server.ask("hello", **fields)


def test_a_doubtful_forced_call_of_an_unlearned_tool_is_the_fallbacks(server, start, larger, world):
    world.reads_definitions, world.confidence = True, 0.2
    fields, helped = {"tools": [offer("mail")], "tool_choice": offer("mail")}, start(fallback_url=larger.url)
    assert called(server.ask("hello", **fields)) == ["mail"]
    assert helped.ask("hello", **fields).toolkeep["source"] == "fallback"
    world.confidence = 0.9
    assert helped.ask("hello", **fields).toolkeep["source"] == "model"


def test_a_tool_can_be_left_to_the_fallback(start, larger, world):
    world.tools = [Tool("weather", "", CITY, {"policy": "fallback"})]
    assert start(fallback_url=larger.url).ask("weather").toolkeep["source"] == "fallback"
    with pytest.raises(openai.UnprocessableEntityError, match="set to go to the fallback"):
        start().ask("weather", tool_choice="required")


def test_no_choice_of_tool_gets_round_a_yes(start, larger, world):
    world.tools, larger.message = (
        [Tool("weather", "", CITY, {"policy": "confirm"})],
        weather_for({"city": "Oslo"}),
    )
    server = start(fallback_url=larger.url)
    reply = server.ask("weather")
    assert reply.choices[0].message.content == "Shall I weather with city Zürich?"
    assert reply.toolkeep["pending"] == {"name": "weather", "arguments": {"city": "Zürich"}}
    for request in ("weather", "unsure"):
        with pytest.raises(openai.UnprocessableEntityError, match="waits for a yes"):
            server.ask(request, tool_choice="required")
    assert len(larger.requests) == 1


@pytest.mark.parametrize("learned", [False, True])
def test_the_fallbacks_call_waits_for_a_yes_too(start, larger, world, learned):
    confirm = {"policy": "confirm"}
    world.tools, larger.message = (
        [Tool("weather", "", CITY, confirm)] * learned,
        weather_for({"city": "Oslo"}),
    )
    tools = [offer("weather", parameters=CITY, **{} if learned else {"annotations": confirm})]
    server, messages = start(fallback_url=larger.url), [{"role": "user", "content": "unsure"}]
    first = server.ask(messages, tools=tools)
    assert (called(first), first.choices[0].message.content) == ([], ASKED)
    assert first.toolkeep["pending"]["arguments"] == {"city": "Oslo"}
    messages.append(first.choices[0].message)
    for said, answer in [("no", "Sorry, I cannot help with that."), ("Yes, but for Bergen", ASKED)]:
        reply = server.ask([*messages, {"role": "user", "content": said}], tools=tools)
        assert (called(reply), reply.choices[0].message.content) == ([], answer)
    messages.append({"role": "user", "content": "yes"})
    assert called(server.ask(messages, tools=tools)) == ["weather"]
    larger.message = weather_for({"city": "Bergen"})
    assert not called(server.ask(messages, tools=tools))
    larger.message = weather_for("{")
    with pytest.raises(openai.InternalServerError, match="no JSON object"):
        server.ask(messages, tools=tools)
