import json
import re

import openai
import pytest

from toolkeep.data.reading.inputs import read_inputs
from toolkeep.errors import InputError
from toolkeep.serve.options import ServeOptions
from toolkeep.tools.call import Call
from toolkeep.tools.definitions import read_tool
from toolkeep.tools.tool import Catalog, Tool


def calling(name, arguments):
    call = {"id": "theirs", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


AFTER_RESULT = [
    {"role": "user", "content": "weather"},
    calling("weather", "{}"),
    {"role": "tool", "tool_call_id": "theirs", "content": "sunny"},
]


def test_only_requests_without_a_call_go_to_the_fallback(start, larger):
    server = start(fallback_url=larger.url, fallback_model="big", fallback_key="theirs")
    assert server.ask("weather").toolkeep["source"] == "model"
    assert larger.requests == []
    completion = server.ask("hello", temperature=0.3)
    assert (completion.choices[0].message.content, completion.model) == ("In words.", "large")
    assert (completion.toolkeep["source"], completion.usage.total_tokens) == ("fallback", 120)
    [(path, key, body)] = larger.requests
    assert (path, key) == ("/v1/chat/completions", "Bearer theirs")
    assert (body["model"], body["temperature"], len(body["tools"])) == ("big", 0.3, 2)


def test_the_fallback_gets_no_key_that_was_not_meant_for_it(start, larger, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer private")
    server, hello = start(fallback_url=larger.url, api_key="own"), [{"role": "user", "content": "hello"}]
    server.send("/v1/chat/completions", {"messages": hello}, Authorization="Bearer own")
    assert larger.requests[0][1] == "Bearer none"


def test_it_words_the_reply_to_a_result_and_takes_what_is_too_long(start, larger):
    server = start(fallback_url=larger.url)
    chunks = list(server.ask(AFTER_RESULT, stream=True))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "In words."
    assert larger.requests[0][2]["messages"] == AFTER_RESULT
    assert "stream" not in larger.requests[0][2]
    assert server.ask("weather" * 50).toolkeep["source"] == "fallback"


def test_a_failing_fallback_is_a_502_that_quotes_nothing(start, larger):
    server = start(fallback_url=larger.url)
    for raw in [(500, '{"error": "bad key sk-1"}'), (200, "<html>"), (200, '{"choices": []}')]:
        larger.raw = raw
        with pytest.raises(openai.InternalServerError, match="the fallback model") as caught:
            server.ask("hello")
        assert caught.value.status_code == 502
        assert "sk-1" not in str(caught.value)
    larger.raw, larger.message = None, calling("mail", "{}")
    with pytest.raises(openai.InternalServerError, match="does not allow"):
        server.ask("hello")


@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}],
        [{"role": "system", "content": "Greet the user."}],
        [{"role": "user", "content": "weather" * 20_000}],
        [AFTER_RESULT[0], calling("weather", '{"city": '), AFTER_RESULT[2]],
        [AFTER_RESULT[0], {"role": "assistant", "tool_calls": [7, {"function": {}}]}, AFTER_RESULT[2]],
    ],
    ids=["image", "only system", "too long", "malformed arguments", "malformed calls"],
)
def test_what_the_small_model_cannot_read_goes_to_the_fallback(start, larger, messages):
    completion = start(fallback_url=larger.url).ask(messages)
    assert (completion.choices[0].message.content, larger.requests[0][2]["messages"]) == (
        "In words.",
        messages,
    )
    assert completion.toolkeep["problem"]


@pytest.mark.parametrize(("theirs", "ours"), [(400, 400), (401, 401), (429, 429), (503, 502)])
def test_a_refusal_keeps_its_status_and_its_delay(start, larger, theirs, ours):
    larger.raw, larger.headers = (theirs, '{"error": "bad key sk-1"}'), {"Retry-After": "17"}
    with pytest.raises(
        openai.APIStatusError, match=f"fallback model answered with status {theirs}"
    ) as caught:
        start(fallback_url=larger.url).ask("hello")
    assert (caught.value.status_code, caught.value.response.headers["Retry-After"]) == (ours, "17")
    assert "sk-1" not in str(caught.value)


def test_the_time_limit_is_a_total(start, larger):
    larger.trickle = True
    with pytest.raises(openai.InternalServerError, match=r"within 0\.2 s"):
        start(fallback_url=larger.url, fallback_timeout=0.2).ask("hello")


def test_the_fallback_is_hung_up_on_when_the_client_hangs_up(start, larger, until):
    larger.trickle = True
    connection = start(fallback_url=larger.url).begin("hello")
    until(lambda: larger.requests)
    connection.close()
    assert larger.left.wait(30)


def answering(message, **fields):
    return 200, json.dumps({"choices": [{"message": message}], **fields})


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": None, "completion_tokens": float("nan")}])
def test_loose_replies_are_accepted(start, larger, usage):
    parts = [{"type": "thinking", "thinking": [], "text": "Hm."}, {"type": "text", "text": "In "}, "words."]
    larger.raw = answering(calling("timer", None) | {"content": parts}, usage=usage, model=None)
    completion = start(fallback_url=larger.url).ask("hello")
    message = completion.choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("In words.", "{}")
    assert completion.usage.total_tokens == 0


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/responses", "/v1/messages"])
def test_what_json_cannot_hold_is_the_fallbacks_fault(start, larger, path):
    server, nan = start(fallback_url=larger.url), float("nan")
    body = {"input": "hello", "messages": [{"role": "user", "content": "hello"}]}
    messages = [
        calling("timer", {"minutes": nan}),
        {"content": "a", "extra": [-1e999]},
        {"content": "\ud800"},
    ]
    messages += [calling("timer", text) for text in ('{"minutes": NaN}', "{", "[]")]
    for larger.raw in [*map(answering, messages), (200, "[" * 100_000)]:
        assert [server.send(path, body | {"stream": stream})[0] for stream in (False, True)] == [502, 502]


def test_a_providers_fields_reach_the_client_and_come_back_even_if_it_drops_them(start, larger):
    server, signed = start(fallback_url=larger.url), {"google": {"thought_signature": "abc"}}
    larger.message = calling("weather", "{}") | {"reasoning_content": "Hm."}
    larger.message["tool_calls"][0]["extra_content"] = signed
    hello = {"role": "user", "content": "hello"}
    message = server.ask([hello]).choices[0].message
    assert (message.tool_calls[0].extra_content, message.reasoning_content) == (signed, "Hm.")
    assert list(server.ask([hello], stream=True))[1].choices[0].delta.tool_calls[0].extra_content == signed
    sent, larger.message = larger.message, larger.message | {"annotations": [], "audio": None}
    server.ask([hello])
    larger.message = {"content": "In words."}
    server.ask([hello, *AFTER_RESULT[1:]])
    assert larger.requests[-1][2]["messages"][1] == sent
    server.ask(AFTER_RESULT)
    assert larger.requests[-1][2]["messages"] == AFTER_RESULT, "another conversation has the same call id"


def test_no_name_is_sent_that_the_api_forbids(start, larger, world):
    names = ["home.lamp", "home_lamp", "x" * 100, "x" * 101, "wetter/zürich"]
    world.tools = [Tool(name) for name in names]
    server = start(fallback_url=larger.url)
    server.ask("hello")
    sent = [tool["function"]["name"] for tool in larger.requests[0][2]["tools"]]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in sent)
    assert (len(set(sent)), sent[1]) == (5, "home_lamp")
    larger.message = calling(sent[0], "{}")
    result = AFTER_RESULT[2] | {"name": "home.lamp"}
    tool = {"type": "function", "function": {"name": "home.lamp"}}
    for choice in (tool, {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [tool]}}):
        completion = server.ask([AFTER_RESULT[0], calling("home.lamp", "{}"), result], tool_choice=choice)
        assert completion.choices[0].message.tool_calls[0].function.name == "home.lamp"
        assert "home.lamp" not in json.dumps(
            [larger.requests[-1][2][key] for key in ("messages", "tool_choice")]
        )


@pytest.mark.parametrize("arguments", [{"minutes": "five"}, {"hours": 1}])
def test_its_calls_are_checked_against_the_definition_in_force(start, larger, arguments):
    server, larger.message = start(fallback_url=larger.url), calling("timer", arguments)
    for fields in ({}, {"tools": [{"type": "function", "function": {"name": "timer"}}]}):
        with pytest.raises(openai.InternalServerError, match="break its schema"):
            server.ask("hello", **fields)
    wider = Tool("timer", "", {"properties": {"minutes": {"type": "string"}, "hours": {"type": "integer"}}})
    assert server.ask("hello", tools=[wider.to_openai()]).choices[0].finish_reason == "tool_calls"
    faulty = Tool("timer", "", {"properties": {"minutes": {"type": 7}}})
    with pytest.raises(openai.BadRequestError, match="no call can be checked"):
        server.ask("hello", tools=[faulty.to_openai()])


def test_a_reply_that_was_cut_off_has_no_calls(start, larger):
    cut = {"message": calling("timer", '{"minu'), "finish_reason": "length"}
    larger.raw = 200, json.dumps({"choices": [cut]})
    choice = start(fallback_url=larger.url).ask("hello").choices[0]
    assert (choice.finish_reason, choice.message.tool_calls) == ("length", None)


def test_it_is_neither_offered_a_retired_tool_nor_may_call_it(start, larger, world, tools):
    world.retired, larger.message = ["mail"], calling("mail", "{}")
    server, offered = start(fallback_url=larger.url), [tools["timer"], tools["mail"]]
    for choice in ("auto", {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": offered}}):
        with pytest.raises(openai.InternalServerError, match="retired"):
            server.ask("hello", tools=offered, tool_choice=choice)
        assert "mail" not in json.dumps(larger.requests[-1][2])
    with pytest.raises(openai.BadRequestError, match="retired"):
        server.ask("hello", tools=offered, tool_choice=tools["mail"])
    assert len(larger.requests) == 2


def test_an_empty_list_of_tools_is_not_sent(start, larger):
    start(fallback_url=larger.url).ask("hello", tools=[], tool_choice="auto", parallel_tool_calls=True)
    assert set(larger.requests[0][2]) == {"model", "messages"}


def test_the_log_holds_only_sound_examples_and_learn_reads_it(start, larger, tools, tmp_path):
    path = tmp_path / "logs" / "fallback.jsonl"
    server, offered = start(fallback_url=larger.url, fallback_log=path), list(tools.values())
    server.ask("words are not logged")
    larger.message = calling("timer", '{"minutes": "five"}')
    with pytest.raises(openai.InternalServerError):
        server.ask("an invalid call")
    larger.message = calling("timer", '{"minutes": 5}')
    server.ask("unsure", tool_choice="required")
    server.ask(AFTER_RESULT)
    assert server.ask("wake me in 5").choices[0].finish_reason == "tool_calls"
    larger.message = calling("mail", "")
    server.ask("any post?", tools=offered)

    inputs = read_inputs([path.parent], Catalog([read_tool(tools["timer"])]))
    assert [(example.request, example.calls, example.generated) for example in inputs.train] == [
        ("wake me in 5", (Call("timer", {"minutes": 5}),), True),
        ("any post?", (Call("mail"),), True),
    ]
    assert list(inputs.catalog) == ["mail"]
    assert path.stat().st_mode & 0o077 == 0


def test_no_row_of_the_log_spoils_the_file(start, larger, tools, tmp_path, caplog):
    def mail(kind):
        return [Tool("mail", "", {"type": "object", "properties": {"to": {"type": kind}}}).to_openai()]

    path, request = tmp_path / "log.jsonl", {"role": "user", "content": "any post?"}
    larger.message = calling("mail", "{}")
    start(fallback_url=larger.url, fallback_log=path).ask("write home", tools=mail("string"))
    restarted = start(fallback_url=larger.url, fallback_log=path)
    restarted.ask([request], tools=mail("integer"))
    larger.message = calling("timer", "{}")
    unsound = [
        "a" * 201,
        "a" * 190,
        [{"role": "user", "content": "a" * 190}, {"role": "assistant", "content": "Yes."}, request],
        [{"role": "system", "content": "<tools>[{broken</tools>"}, request],
        [request, {"role": "assistant", "content": "<tool_call>"}, request],
        [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}],
    ]
    for messages in unsound:
        assert restarted.ask(messages).choices[0].finish_reason == "tool_calls"
    assert caplog.text.count("was not logged") == 1 + len(unsound)
    assert [example.request for example in read_inputs([path]).train] == ["write home"]

    path.rename(tmp_path / "batch.jsonl")
    larger.message = calling("mail", "{}")
    restarted.ask([request], tools=mail("integer"))
    assert [example.request for example in read_inputs([path]).train] == ["any post?"]


def test_a_log_that_cannot_be_written_costs_no_reply(start, larger, tmp_path, caplog):
    path = tmp_path / "log.jsonl"
    server = start(fallback_url=larger.url, fallback_log=path)
    path.unlink()
    path.mkdir()
    larger.message = calling("timer", "{}")
    assert server.ask("wake me").choices[0].finish_reason == "tool_calls"
    assert "was not logged" in caplog.text
    with pytest.raises(InputError, match="cannot write the log"):
        start(fallback_url=larger.url, fallback_log=path)


@pytest.mark.parametrize(
    "options",
    [
        {"fallback_url": "127.0.0.1:8080"},
        {"fallback_url": "http://127.0.0.1:port"},
        {"fallback_log": "log.jsonl"},
        {"fallback_url": "http://127.0.0.1:8080/v1", "fallback_log": "log.csv"},
        {"floor": float("nan")},
        {"max_queue": 0},
        {"api_key": ""},
        {"device": "gpu"},
        {"no_call_reply": "\udcff"},
        {"no_call_reply": None},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        ServeOptions(**options)
