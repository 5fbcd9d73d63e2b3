import openai
import pytest

from toolkeep.data.inputs import read_inputs
from toolkeep.errors import InputError
from toolkeep.serve.options import ServeOptions
from toolkeep.tools.call import Call
from toolkeep.tools.definitions import read_tool
from toolkeep.tools.tool import Catalog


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
    start(fallback_url=larger.url, api_key="client-key").ask("hello")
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
    for raw in [(401, '{"error": "bad key sk-1"}'), (200, "<html>"), (200, '{"choices": []}')]:
        larger.raw = raw
        with pytest.raises(openai.InternalServerError, match="the fallback model") as caught:
            server.ask("hello")
        assert caught.value.status_code == 502
        assert "sk-1" not in str(caught.value)
    larger.raw, larger.message = None, calling("mail", "{}")
    with pytest.raises(openai.InternalServerError, match="does not allow"):
        server.ask("hello")


def test_the_log_holds_only_sound_examples_and_learn_reads_it(start, larger, tools, tmp_path, caplog):
    path = tmp_path / "logs" / "fallback.jsonl"
    server, offered = start(fallback_url=larger.url, fallback_log=path), list(tools.values())
    server.ask("words are not logged")
    for arguments in ('{"minutes": "five"}', "{"):
        larger.message = calling("timer", arguments)
        server.ask("an invalid call")
    assert caplog.text.count("was not logged") == 2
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
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        ServeOptions(**options)
