import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.writing.teacher import judge
from toolkeep.tools.tool import Tool
from toolkeep.workflows.reading import states_its_numbers


def row(request, **arguments):
    return {"request": request, "arguments": arguments}


def reply(*rows):
    return json.dumps({"examples": rows})


@pytest.fixture
def teacher(monkeypatch):
    """A server that gives its `replies` in turn: text, an HTTP status, or a function of the request."""
    state = SimpleNamespace(replies=[], requests=[], keys=set())

    class Handler(BaseHTTPRequestHandler):
        def send(self, status, body):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            self.send(200, {"object": "list", "data": [{"id": "big"}]})

        def do_POST(self):
            state.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            state.keys.add(self.headers["Authorization"])
            if callable(next_reply := state.replies.pop(0) if state.replies else "Sorry."):
                self.send(*next_reply(state.requests[-1]))
            elif isinstance(next_reply, int):
                self.send(next_reply, {"error": {"message": "no"}})
            else:
                self.send(200, {"choices": [{"message": {"role": "assistant", "content": next_reply}}]})

        def log_message(self, *_):
            pass

    monkeypatch.setenv("TOOLKEEP_TEACHER_KEY", "made-up")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield state
        server.shutdown()


@pytest.fixture
def ask(cli, save, catalog, teacher, tmp_path):
    tools = save([catalog["set_timer"].to_openai()], "tools.json")
    return lambda *more: cli(
        "examples", tools, "--teacher", teacher.url, "--out", tmp_path / "out.jsonl", *more
    )


def test_openai_s_key_goes_to_no_other_teacher(ask, teacher, monkeypatch):
    monkeypatch.delenv("TOOLKEEP_TEACHER_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    ask()
    assert teacher.keys == {"Bearer none"}


def requests(path, catalog):
    read = read_inputs([path], catalog)
    assert all(example.generated for example in read.train + read.test)
    return [example.request for example in read.train + read.test]


def test_rows_are_validated_deduplicated_and_counted(ask, teacher, catalog, tmp_path):
    bad = [row("TIME 5!", minutes=5), row("Soon", minutes="few"), row("Time 6", minutes=6, label="eggs")]
    bad += [row("string", minutes=1, label="string"), row("Time ten minutes", minutes=15)]
    cut_off = "Here:\n```json\n" + reply(row("Wait 7", minutes=7), row("Wait 8", minutes=8))[:-9]
    teacher.replies = [429, 500, reply(row("Time 5", minutes=5), *bad), "No.", cut_off]
    done = ask("--count", 2)
    assert done.status == 0 and "accepted 2, rejected 6" in done.out
    assert requests(tmp_path / "out.jsonl", catalog) == ["Time 5", "Wait 7"]
    assert (teacher.keys, teacher.requests[0]["model"]) == ({"Bearer made-up"}, "big")


WHOLE, NUMBER = {"type": "integer"}, {"type": "number"}


@pytest.mark.parametrize(
    ("asked", "name", "schema", "right", "wrong"),
    [
        ("Order twenty five", "count", WHOLE, 25, 20),
        ("Wait two hours", "minutes", WHOLE, 120, 2),
        ("Wait 1 hour 30 minutes", "minutes", WHOLE, 90, 30),
        ("Cool it to minus 5", "celsius", NUMBER, -5, 5),
        ("Warm it to 68 degrees Fahrenheit", "celsius", NUMBER, 20, 68),
        ("Pay $1,250.50", "amount", NUMBER, 1250.5, 1250),
        ("Wake me at 7pm", "hour", WHOLE, 19, 8),
        ("Wake me at 7pm", "at", {"type": "string", "pattern": r"^\d\d:\d\d$"}, "19:00", "07:00"),
        ("Track 00417", "order", {"type": "string", "pattern": r"^\d{5}$"}, "00417", "00471"),
        ("Show some", "limit", WHOLE | {"default": 10}, 10, 5),
        ("Add 3 and 4", "terms", {"type": "array", "items": WHOLE}, [3, 4], [3, 5]),
        ("Add 3", "rows", {"type": "array", "items": {"properties": {"n": WHOLE}}}, [{"n": 3}], [{"n": 4}]),
        ("Add 3", "anything", {"type": "object"}, {"n": 3}, {"n": 4}),
    ],
)
def test_a_number_must_be_the_one_that_the_request_states(asked, name, schema, right, wrong):
    tool = Tool("go", parameters={"properties": {name: schema}})
    kept, rejected = (judge(row(asked, **{name: own}), tool, states_its_numbers) for own in (right, wrong))
    assert kept.calls[0].arguments == {name: right}
    assert rejected == "with a number that the request does not state"


def test_what_is_no_number_of_the_request_is_left_to_the_teacher():
    arguments = {"priority": 1, "loud": True, "day": "2027-03-04"}
    schemas = {"priority": {"enum": [1, 2]}, "loud": {"type": "boolean"}, "day": {"format": "date"}}
    tool = Tool("go", parameters={"properties": schemas})
    assert judge(row("Shout on March 4, urgently", **arguments), tool, states_its_numbers).generated


def test_an_interrupted_run_resumes(ask, teacher, catalog, tmp_path):
    teacher.replies = [reply(row("Time 5", minutes=5)), *[503] * 6]
    assert ask("--count", 2).status == 1
    with (tmp_path / "out.jsonl").open("a") as file:
        file.write('{"messages":[{"ro')
    teacher.replies = [reply(row("Time 5", minutes=5), row("Wait 7", minutes=7))]
    assert "Resumed 1, accepted 1, rejected 1" in ask("--count", 2).out
    assert requests(tmp_path / "out.jsonl", catalog) == ["Time 5", "Wait 7"]
    assert teacher.requests[-1]["seed"] != teacher.requests[0]["seed"]


def test_near_misses_are_no_call_rows_and_resume(ask, teacher, catalog, tmp_path):
    near = [{"request": "Time 5!"}, row("Time 6", minutes=6), {"request": "Don't time it"}]
    teacher.replies = [reply(row("Time 5", minutes=5)), reply(*near)]
    assert "accepted 2, rejected 2" in ask("--count", 1, "--near-misses", 1).out
    teacher.replies = [reply({"request": "Who sells timers?"})]
    assert "Resumed 2, accepted 1" in ask("--count", 1, "--near-misses", 2).out
    rows = read_inputs([tmp_path / "out.jsonl"], catalog).train
    assert [example.request for example in rows if not example.calls] == [
        "Don't time it",
        "Who sells timers?",
    ]
    assert "no tool should be called" in teacher.requests[-1]["messages"][0]["content"]


def test_a_wording_stays_on_one_side(ask, teacher, catalog, tmp_path):
    texts = ["Time 1", "Time 2", "Wait 3", "Wait 4", "Count 5"]
    teacher.replies = [reply(*(row(text, minutes=int(text[-1])) for text in texts))]
    ask("--count", 3, "--test-out", tmp_path / "test.jsonl")
    assert requests(tmp_path / "test.jsonl", catalog) == ["Wait 3", "Wait 4"]


def test_a_server_without_reply_schemas(ask, teacher):
    teacher.replies = [400, reply(row("Time 5", minutes=5))]
    assert ask("--count", 1).status == 0
    assert ["response_format" in request for request in teacher.requests] == [True, False]


def reasoning(tokens, *, refuses=None):
    """A model that spends this many tokens before it writes, and that may refuse one parameter."""

    def answer(request):
        if refuses and refuses[0] in request:
            return 400, {"error": {"message": refuses[1]}}
        done = request.get("max_tokens", request.get("max_completion_tokens", 10**5)) > tokens
        text = (
            "<think>" + reply(row("Draft 1", minutes=1)) + f"</think>{reply(row('Time 5', minutes=5))}" * done
        )
        return 200, {
            "choices": [{"message": {"content": text}, "finish_reason": "stop" if done else "length"}]
        }

    return [answer] * 20


@pytest.mark.parametrize(
    ("tokens", "refuses", "asked"),
    [
        (20_000, None, 3),
        (5_000, ("max_tokens", "max_tokens is not supported; use max_completion_tokens"), 2),
        (5_000, ("max_tokens", "max_tokens is too large"), 2),
    ],
)
def test_a_reasoning_teacher(ask, teacher, catalog, tmp_path, tokens, refuses, asked):
    teacher.replies = reasoning(tokens, refuses=refuses)
    assert ask("--count", 1).status == 0
    assert requests(tmp_path / "out.jsonl", catalog) == ["Time 5"]
    assert ["response_format" in request for request in teacher.requests] == [True] * asked


def test_a_teacher_that_never_ends_its_reasoning(ask, teacher):
    teacher.replies = reasoning(10**6)
    done = ask()
    assert (done.status, len(teacher.requests)) == (1, 7) and "ran out of tokens" in done.err


def test_a_useless_teacher_and_a_wrong_key(ask, teacher):
    done = ask()
    assert (done.status, len(teacher.requests)) == (1, 5) and "5 unreadable reply" in done.out
    teacher.replies = [401]
    assert "TOOLKEEP_TEACHER_KEY" in ask().err


def test_a_file_of_other_rows_is_left_alone(ask, save):
    path = save("my own notes", "out.jsonl")
    assert (ask().status, path.read_text()) == (2, "my own notes")
