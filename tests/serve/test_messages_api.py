import json

import anthropic
import pytest

PATH = "/v1/messages"
WEATHER, TIMER = ({"name": name, "input_schema": {"type": "object"}} for name in ("weather", "timer"))


def ask(server, request, *, key="none", streamed=False, max_tokens=100, **fields):
    messages = [{"role": "user", "content": request}] if isinstance(request, str) else request
    fields |= {"model": "any", "max_tokens": max_tokens, "messages": messages}
    with anthropic.Anthropic(base_url=server.url, api_key=key, max_retries=0) as client:
        if not streamed:
            return client.messages.create(**fields)
        with client.messages.stream(**fields) as stream:
            return stream.get_final_message()


def called(message):
    return [block.name for block in message.content if block.type == "tool_use"]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_loop_of_calls_results_and_reply(server, streamed):
    messages = [{"role": "user", "content": "weather and timer"}]
    first = ask(server, messages, tools=[WEATHER, TIMER], streamed=streamed)
    anthropic.types.Message.model_validate(first.to_dict())
    assert [block.input for block in first.content] == [{"city": "Zürich"}, {"minutes": 5}]
    assert (first.stop_reason, first.usage.input_tokens, first.usage.output_tokens) == ("tool_use", 7, 11)
    results = [
        {"type": "tool_result", "tool_use_id": b.id, "content": b.name} for b in reversed(first.content)
    ]
    messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
    last = ask(server, messages, tools=[WEATHER, TIMER], streamed=streamed)
    assert (last.stop_reason, last.content[0].text) == ("end_turn", "weather\ntimer")
    assert last.toolkeep["source"] == "results"


@pytest.mark.parametrize(
    ("request_", "choice", "expected"),
    [
        ("weather timer", {"type": "none"}, []),
        ("weather timer", {"type": "auto", "disable_parallel_tool_use": True}, ["weather"]),
        ("hello", {"type": "any"}, ["weather"]),
        ("hello", {"type": "tool", "name": "timer"}, ["timer"]),
    ],
)
def test_tool_choice_is_honoured(server, request_, choice, expected):
    assert called(ask(server, request_, tools=[WEATHER, TIMER], tool_choice=choice)) == expected


def test_a_reply_over_the_limit_has_no_call(server):
    message = ask(server, "weather", max_tokens=10)
    assert (message.stop_reason, message.content) == ("max_tokens", [])


def test_the_key_is_taken_from_its_header(start):
    server = start(api_key="secret")
    assert called(ask(server, "weather", key="secret")) == ["weather"]
    with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
        ask(server, "weather", key="wrong")


def test_the_fallback_gets_a_chat_request(start, larger):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    call = {"type": "tool_use", "id": "a", "name": "weather", "input": {"city": "Oslo"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "sun"}]}
    message = ask(
        start(fallback_url=larger.url),
        [
            {"role": "user", "content": [image]},
            {"role": "assistant", "content": [thinking, {"type": "text", "text": "Wait."}, call]},
            {"role": "user", "content": [result, {"type": "text", "text": "And?"}]},
        ],
        system=[{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        tools=[WEATHER, {"type": "web_search_20250305", "name": "web_search"}],
        stop_sequences=["END"],
    )
    assert (message.content[0].text, message.toolkeep["unknown_tools"]) == ("In words.", ["web_search"])
    calls = [{"id": "a", "type": "function", "function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}]
    assert larger.requests[0][2] == {
        "model": "any",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}],
            },
            {"role": "assistant", "content": "Wait.", "tool_calls": calls},
            {"role": "tool", "tool_call_id": "a", "content": "sun"},
            {"role": "user", "content": "And?"},
        ],
        "tools": [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}],
        "max_completion_tokens": 100,
        "stop": ["END"],
    }


def test_errors_have_anthropics_shape_and_say_where(server):
    hello = {"messages": [{"role": "user", "content": "hello"}]}
    for body, words in [
        (b"{", "not valid JSON"),
        ({"messages": [7]}, "messages.0"),
        ({"messages": [{"role": "user", "content": 7}]}, "messages.0.content"),
        ({"messages": [{"role": "user", "content": [{"type": "tool_result"}]}]}, "messages.0.content.0"),
        (hello | {"thread": {"type": "create"}}, "stores nothing"),
        (hello | {"system": [7]}, "system.0"),
        (hello | {"tools": [{}]}, "tools.0.name"),
        (hello | {"tool_choice": {"type": "tool"}}, "tool_choice.name"),
        (hello | {"tool_choice": "auto"}, "tool_choice"),
        (hello | {"output_config": {"format": 7}}, "output_config.format"),
    ]:
        status, text = server.send(PATH, body)
        error = json.loads(text)
        assert (status, error["type"], error["error"]["type"]) == (400, "error", "invalid_request_error")
        assert words in error["error"]["message"]
    status, text = server.send(f"{PATH}/batches", hello)
    assert (status, json.loads(text)["error"]["type"]) == (404, "not_found_error")
