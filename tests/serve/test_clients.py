"""Less common requests that the clients' own types allow, and replies checked against those types."""

import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from toolkeep import Call, Example
from toolkeep.engines.base import Prediction, Query
from toolkeep.serve.client_tools import client_tool
from toolkeep.tools.tool import Catalog, Tool

anthropic = pytest.importorskip("anthropic")

CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"type": "function", "name": "weather", "parameters": CITY, "strict": False}
CUSTOM = {"type": "custom", "custom": {"name": "sql"}}
ASKED = {"role": "user", "content": "weather"}
USED = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "weather", "input": {}}]}


def messages(server):
    return anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0).messages


def after(server, **result):
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", **result}]}
    return messages(server).create(model="any", max_tokens=99, messages=[ASKED, USED, result]).content[0].text


def respond(server, request, **fields):
    raw = server.client.responses.with_raw_response.create(model="any", input=request, **fields)
    return Response.model_validate_json(raw.text)


def test_a_failed_tool_is_not_answered_with_done(server):
    assert after(server) == "Done."
    assert after(server, is_error=True) == after(server, status="failed") == "The tool weather failed."
    assert after(server, is_error=True, content="offline") == "The tool weather failed: offline"


def test_the_fallback_gets_a_result_as_text_with_its_failure_and_then_its_image(start, larger):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
    after(start(fallback_url=larger.url), is_error=True, content=[{"type": "text", "text": "See."}, image])
    *_, result, shown = larger.requests[0][2]["messages"]
    assert result.keys() == {"role", "tool_call_id", "content"}
    assert result["content"].startswith("The tool failed.\nSee.")
    assert (shown["role"], shown["content"][1]["image_url"]["url"]) == ("user", "data:image/png;base64,AA==")


def test_annotations_reach_the_model_and_not_the_fallback(start, larger, world, tools):
    world.tools = [Tool("weather", "", CITY, {"policy": "confirm"})]
    marked = {
        "type": "function",
        "function": tools["weather"]["function"] | {"annotations": {"readOnlyHint": True}},
    }
    start(fallback_url=larger.url).ask("hello", tools=[marked])
    seen = world.batches[0][0].offered("weather", Catalog(world.tools))
    assert (seen.read_only, seen.policy) == (True, "confirm")
    assert larger.requests[0][2]["tools"] == [tools["weather"]]


def test_a_custom_tool_is_left_to_the_fallback(start, larger, tools):
    server, both = start(fallback_url=larger.url), [tools["weather"], CUSTOM]
    own = server.ask("weather", tools=both)
    assert (own.toolkeep["source"], own.toolkeep["unknown_tools"]) == ("model", ["sql"])
    larger.message = {
        "tool_calls": [{"id": "1", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}]
    }
    for choice in ("required", CUSTOM):
        reply = server.ask("hello", tools=both, tool_choice=choice)
        message = ChatCompletion.model_validate(reply.to_dict()).choices[0].message
        assert (message.tool_calls[0].custom.input, larger.requests[-1][2]["tools"]) == ("SELECT 1", both)
    history = [
        {"role": "user", "content": "hello"},
        message,
        {"role": "tool", "tool_call_id": "1", "content": "1"},
    ]
    assert server.ask([*history, ASKED], tools=both).toolkeep["source"] == "model"


def test_allowed_tools_may_name_a_hosted_one(server):
    tools = [WEATHER, {"type": "web_search"}]

    def called(request, mode, *allowed):
        choice = {"type": "allowed_tools", "mode": mode, "tools": allowed}
        return [item.type for item in respond(server, request, tools=tools, tool_choice=choice).output]

    function = {"type": "function", "name": "weather"}
    assert called("weather", "required", function, tools[1]) == ["function_call"]
    assert called("weather", "auto", tools[1]) == ["message"]
    with pytest.raises(openai.UnprocessableEntityError):  # The search may be what was meant.
        called("hello", "required", function, tools[1])


def test_a_function_in_a_namespace(server, world):
    def space(name):
        return {"type": "namespace", "name": name, "description": "", "tools": [WEATHER]}

    (call,) = respond(server, "weather", tools=[space("sky")]).output
    assert (call.namespace, call.name) == ("sky", "weather")
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Rain."}
    assert respond(server, [ASKED, call, result], tools=[space("sky")]).output_text == "Rain."
    ambiguous = respond(server, "weather", tools=[space("sky"), space("sea")])
    assert ambiguous.toolkeep["unknown_tools"] == ["sea.weather", "sky.weather"]


def test_a_toolset_and_a_count_of_tokens(server):
    tools = [{"name": "weather", "input_schema": CITY}, {"type": "browser_toolset_20260801"}]
    reply = messages(server).create(model="any", max_tokens=99, messages=[ASKED], tools=tools)
    assert (reply.content[0].name, reply.toolkeep["unknown_tools"]) == ("weather", [tools[1]["type"]])
    counted = messages(server).count_tokens(model="any", messages=[ASKED], tools=tools)
    assert counted.input_tokens == reply.usage.input_tokens == 7


def test_a_strict_tool_of_the_agents_sdk_gets_its_defaults():
    agents = pytest.importorskip("agents")

    @agents.function_tool
    def timer(minutes: int, name: str = "Timer", note: str | None = None):
        pass

    schema = timer.params_json_schema
    schema["properties"]["sound"] = {"type": ["string", "null"], "enum": ["bell", "horn"]}
    schema["required"].append("sound")
    tool = client_tool({"name": "timer", "parameters": schema})
    query = Query(Example("five minutes"), definitions={"timer": tool})
    answer = Prediction((Call("timer", {"minutes": 5}),)).answer(query, Catalog([tool]))
    assert answer.calls == (Call("timer", {"minutes": 5, "name": "Timer", "note": None, "sound": None}),)
