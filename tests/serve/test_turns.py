"""A request whose calls and results take several turns."""

from toolkeep import Call, Example, Tool
from toolkeep.engines.base import Prediction, Query
from toolkeep.tools.limits import MAX_CALLS
from toolkeep.tools.tool import Catalog


def one_at_a_time(server, request, between=lambda: None):
    messages, made = [{"role": "user", "content": request}], []
    while (message := server.ask(messages, parallel_tool_calls=False).choices[0].message).tool_calls:
        (call,) = message.tool_calls
        made.append(call.function.name)
        assert len(made) < 5
        messages += [message, {"role": "tool", "tool_call_id": call.id, "content": f"{made[-1]} done"}]
        between()
    return made, message.content


def test_without_parallel_calls_the_others_follow(server):
    assert one_at_a_time(server, "weather and timer") == (["weather", "timer"], "weather done\ntimer done")


def test_a_call_whose_value_moves_with_the_clock_is_made_once(server, world):
    world.calls["timer"], before = Call("timer", {"minutes": 6}), world.calls["timer"]

    def tick():
        world.calls["timer"] = before

    assert one_at_a_time(server, "weather and timer", tick)[0] == ["weather", "timer"]
    world.calls["timer"] = Call("timer", {"minutes": 6})
    assert one_at_a_time(server, "timer", tick)[0] == ["timer"]


def test_no_answer_has_more_calls_than_a_conversation_may_hold():
    catalog = Catalog([Tool("add", parameters={"properties": {"n": {}}})])
    calls = tuple(Call("add", {"n": n}) for n in range(MAX_CALLS + 1))
    assert Prediction(calls[1:]).answer(Query(Example("add")), catalog).calls == calls[1:]
    answer = Prediction(calls).answer(Query(Example("add")), catalog)
    assert (answer.calls, answer.problem) == ((), "the request asks for more than 128 calls; split it")
