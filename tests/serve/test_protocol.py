import json

import openai
import pytest

CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "hello"}]


def named(name):
    return {"type": "function", "function": {"name": name}}


def subset(mode, *names):
    return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": [named(n) for n in names]}}


def called(completion):
    return [call.function.name for call in completion.choices[0].message.tool_calls or ()]


def test_a_call_has_openais_shape(server):
    completion = server.ask("weather")
    choice = completion.choices[0]
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert json.loads(choice.message.tool_calls[0].function.arguments) == {"city": "Zürich"}
    assert completion.usage.to_dict() == {"prompt_tokens": 7, "completion_tokens": 11, "total_tokens": 18}
    assert (completion.toolkeep["version"], completion.toolkeep["confidence"]) == (1, 0.9)
    choice = server.ask("hello").choices[0]
    assert (choice.finish_reason, choice.message.tool_calls) == ("stop", None)
    assert choice.message.content == "Sorry, I cannot help with that."


@pytest.mark.parametrize("text", ["Das kann ich nicht.", ""])
def test_the_no_call_reply_can_be_set(start, text):
    assert start(no_call_reply=text).ask("hello").choices[0].message.content == text


def test_a_confidence_that_is_no_number_is_null(server, world):
    world.confidence = float("nan")
    assert server.ask("weather").toolkeep["confidence"] is None


def test_the_streaming_helper_completes_a_loop_of_calls_results_and_reply(server, tools):
    messages = [{"role": "user", "content": "weather and timer"}]

    def turn():
        fields = {"tools": list(tools.values()), "stream_options": {"include_usage": True}}
        with server.client.chat.completions.stream(model="any", messages=messages, **fields) as stream:
            return stream.get_final_completion()

    first = turn()
    assert called(first) == ["weather", "timer"]
    assert (first.choices[0].finish_reason, first.usage.total_tokens) == ("tool_calls", 18)
    messages.append(first.choices[0].message)
    for call in first.choices[0].message.tool_calls:
        messages.append({"role": "tool", "tool_call_id": call.id, "content": f"{call.function.name} done"})
    assert messages[-1]["tool_call_id"] != messages[-2]["tool_call_id"]
    last = turn().choices[0]
    assert (last.finish_reason, last.message.content) == ("stop", "weather done\ntimer done")


@pytest.mark.parametrize(
    ("request_", "fields", "expected"),
    [
        ("weather timer", {"tool_choice": "auto"}, ["weather", "timer"]),
        ("weather timer", {"tool_choice": "none"}, []),
        ("weather timer", {"parallel_tool_calls": False}, ["weather"]),
        ("weather timer", {"tools": [named("timer")]}, ["timer"]),
        ("weather timer", {"tools": []}, []),
        ("weather timer", {"tool_choice": subset("auto", "timer")}, ["timer"]),
        ("hello", {"tool_choice": subset("auto", "timer")}, []),
        ("hello", {"tool_choice": subset("required", "timer")}, ["timer"]),
        ("hello", {"tool_choice": "required"}, ["weather"]),
        ("weather", {"tool_choice": named("timer")}, ["timer"]),
    ],
)
def test_tools_and_tool_choice_are_honoured(server, request_, fields, expected):
    assert called(server.ask(request_, **fields)) == expected


def test_system_messages_and_content_parts_reach_the_model_as_one_example(server, world):
    parts = [{"type": "text", "text": "the"}, {"type": "text", "text": "weather"}]
    server.ask([{"role": "developer", "content": "timer"}, {"role": "user", "content": parts}])
    example = world.batches[0][0].example
    assert (example.request, example.history[0].role) == ("the\nweather", "system")


def test_unknown_tools_are_reported_and_logged_once(server, tools, caplog):
    for _ in range(2):
        completion = server.ask("weather mail", tools=list(tools.values()))
    assert (called(completion), completion.toolkeep["unknown_tools"]) == (["weather"], ["mail"])
    assert caplog.text.count("'mail'") == 1
    with pytest.raises(openai.BadRequestError, match='did you mean "timer"'):
        server.ask("hello", tool_choice=named("timers"))


def defined(name, schema):
    return {"type": "function", "function": {"name": name, "parameters": schema}}


@pytest.mark.parametrize(
    ("schema", "fault"),
    [
        ({"properties": {"town": {}}}, 'no argument "city"'),
        ({"required": ["day"]}, "needs day"),
        ({"properties": {"city": {"enum": ["Oslo"]}}}, "Oslo"),
        ({"properties": {"city": {"$ref": "#/nowhere"}}}, "request's tool weather: the $ref"),
    ],
)
def test_a_call_that_the_clients_definition_cannot_take_is_withheld(server, schema, fault):
    tools = [defined("weather", schema), named("timer")]
    completion = server.ask("weather", tools=tools)
    assert called(completion) == []
    assert fault in completion.toolkeep["problem"]
    assert called(server.ask("timer", tools=tools)) == ["timer"]


@pytest.mark.parametrize("schema", [{}, {"type": "object"}, {"type": "object", "properties": {}}])
def test_a_definition_that_lists_no_argument_leaves_them_to_the_model(server, schema):
    assert called(server.ask("weather", tools=[defined("weather", schema)])) == ["weather"]


def test_only_known_tools_definitions_are_read_and_each_once(server, world, tools):
    for _ in range(2):
        server.ask("weather", tools=[tools["weather"], defined("mail", {"type": "faulty"})])
    first, second = (batch[0].definitions for batch in world.batches)
    assert list(first) == ["weather"]
    assert first["weather"] is second["weather"]


@pytest.mark.parametrize(
    ("missing", "question"),
    [
        (["day"], "Please tell me the day."),
        (["day", "start_time", "endTime"], "Please tell me the day, the start time and the end time."),
    ],
)
def test_the_reply_asks_for_missing_arguments(start, larger, missing, question):
    properties = {name: {"type": "string"} for name in ("city", *missing)}
    tools = [defined("weather", {"properties": properties, "required": missing})]
    completion = start(fallback_url=larger.url).ask("weather", tools=tools)
    assert (completion.choices[0].message.content, completion.toolkeep["missing"]) == (question, missing)
    with pytest.raises(openai.UnprocessableEntityError, match=question):
        start().ask("weather", tools=tools, tool_choice="required")


def after(request, name, arguments, result="sunny"):
    call = {"id": "a", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "user", "content": request},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": result},
    ]


@pytest.mark.parametrize("choice", ["required", named("weather"), subset("required", "weather", "timer")])
@pytest.mark.parametrize("request_", ["weather", "weather again"])
def test_a_forced_choice_never_repeats_a_call(server, choice, request_):
    with pytest.raises(openai.UnprocessableEntityError, match="no other call"):
        server.ask(after(request_, "weather", {"city": "Zürich", "day": None}), tool_choice=choice)


def test_a_call_is_forced_only_where_it_is_no_guess(server, tools):
    done = after("weather", "weather", {"city": "Oslo"})
    assert called(server.ask(done, tool_choice=named("timer"))) == ["timer"]
    for request in (done, "send a mail"):
        with pytest.raises(openai.UnprocessableEntityError):
            server.ask(request, tools=list(tools.values()), tool_choice="required")


def test_results_go_to_no_tool_but_the_output_tool_and_only_once(server):
    schema = {"properties": {"response": {"type": "string"}}}
    done, forced = after("weather", "weather", {}), {"tool_choice": "required"}
    assert called(server.ask(done, tools=[defined("final_result", schema)], **forced)) == ["final_result"]
    rejected = after("weather", "final_result", {"response": "sunny"}, "Too short; try again.")
    for messages, name in [(done, "mail"), (rejected, "final_result")]:
        with pytest.raises(openai.UnprocessableEntityError):
            server.ask(messages, tools=[named("weather"), defined(name, schema)], **forced)


def test_a_blank_result_gets_a_reply_in_words(server):
    assert server.ask(after("weather", "weather", {}, "")).choices[0].message.content == "Done."


def test_a_required_call_is_never_silently_missing(server):
    with pytest.raises(openai.UnprocessableEntityError, match="requires a call"):
        server.ask("unsure", tool_choice="required")


def test_a_call_is_never_cut_by_max_tokens(server):
    cut = server.ask("weather", max_completion_tokens=10)
    assert (called(cut), cut.choices[0].finish_reason, cut.usage.completion_tokens) == ([], "length", 10)
    assert called(server.ask("weather", max_tokens=11)) == ["weather"]


def test_bad_requests_get_a_400_that_says_where(server):
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]
    for body, words in [
        (b"{", "not valid JSON"),
        (b"\xff", "utf-8"),
        (b"[" * 100_000, "nested"),
        (b'{"messages": [{"role": "user", "content": "\\ud800"}]}', "surrogate"),
        ([], "must be an object"),
        ({}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "usr", "content": "a"}]}, "did you mean"),
        ({"messages": image}, "only text"),
        ({"messages": [{"role": "system", "content": "a"}]}, "no request"),
        ({"messages": [*HELLO, {"role": "assistant", "content": "a"}]}, "ends with the assistant"),
        ({"messages": [{"role": "user", "content": "a" * 201}]}, "too many tokens"),
        ({"messages": HELLO, "n": 2}, "one choice"),
        ({"messages": HELLO, "stream": "yes"}, "stream"),
        ({"messages": HELLO, "functions": []}, "legacy"),
        ({"messages": HELLO, "tools": [{"type": "function"}]}, "tools.0.function"),
        ({"messages": HELLO, "tool_choice": "any"}, "allowed_tools"),
        ({"messages": HELLO, "tools": [], "tool_choice": "required"}, "offers no tool"),
        ({"messages": HELLO, "tools": [named("timer")], "tool_choice": named("weather")}, "not in tools"),
    ]:
        status, text = server.send(CHAT, body)
        error = json.loads(text)["error"]
        assert (status, error["type"]) == (400, "invalid_request_error"), text
        assert words in error["message"]


def test_models_health_metrics_and_unknown_paths(server):
    server.ask("weather")
    assert [model.id for model in server.client.models.list()] == ["shop"]
    assert server.client.models.retrieve("shop").toolkeep["tools"] == ["weather", "timer"]
    assert json.loads(server.send("/health")[1]) == {"status": "ok", "version": 1}
    metrics = server.send("/metrics")[1]
    assert 'toolkeep_requests_total{status="200"} 1.0' in metrics
    assert 'toolkeep_calls_total{tool="weather"} 1.0' in metrics
    for path, expected in [("/v1/models/other", 404), ("/v1/embeddings", 404), (CHAT, 405)]:
        status, text = server.send(path)
        assert (status, set(json.loads(text))) == (expected, {"error"})


def test_a_key_guards_everything_but_health(start):
    server = start(api_key="secret")
    with pytest.raises(openai.AuthenticationError):
        server.ask("weather")
    assert [server.send(path)[0] for path in ("/v1/models", "/metrics", "/health")] == [401, 401, 200]
    assert server.send(CHAT, {"messages": HELLO}, Authorization="Bearer sécret")[0] == 401
    assert server.send(CHAT, {"messages": HELLO}, Authorization="Bearer secret", Origin="null")[0] == 200


def test_a_web_page_needs_a_key(server):
    assert server.send(CHAT, {"messages": HELLO}, Origin="null")[0] == 403


def test_a_large_body_is_refused_with_or_without_a_declared_length(start):
    server = start(max_body_bytes=100)
    body = json.dumps({"messages": HELLO}).encode()
    assert server.send(CHAT, body.ljust(100))[0] == 200
    assert server.send(CHAT, body.ljust(101))[0] == 413
    assert server.send(CHAT, iter([body.ljust(101)]))[0] == 413
