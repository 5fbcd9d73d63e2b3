"""Real servers on loopback, around a scripted model: what it answers is each test's to say."""

import http.client
import json
import socket
import threading
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import openai
import pytest
import uvicorn

from toolkeep.dialogue.decision import decide
from toolkeep.engines.base import Prediction
from toolkeep.errors import InputError, StoreError
from toolkeep.serve.app import build_app
from toolkeep.serve.follower import Stamp
from toolkeep.serve.options import ServeOptions
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Catalog, Tool

WEATHER = Tool("weather", "", {"type": "object", "properties": {"city": {"type": "string"}}})
TIMER = Tool("timer", "", {"type": "object", "properties": {"minutes": {"type": "integer"}}})
CALLS = {"weather": Call("weather", {"city": "Zürich"}), "timer": Call("timer", {"minutes": 5})}


class Scripted:
    """Calls the tools that a request names. Version 1 knows two, version 2 only the timer.

    Like the generator, it makes a call whenever one is required, even after that call's result. Floors,
    policies and questions are the real ones.
    """

    def __init__(self, number, world, floor=None):
        if number > 2:
            raise StoreError("its weights are damaged")
        self.version, self.world, self.floor = (
            SimpleNamespace(number=number, retired=world.retired),
            world,
            floor,
        )
        self.catalog = Catalog(world.tools if number == 1 else [TIMER])
        self.concurrent, self.calls = world.concurrent, world.calls

    def can_call(self, name):
        return name in self.catalog or self.world.reads_definitions

    def check(self, query):
        if len(query.example.request) > self.world.longest:
            raise InputError("it needs too many tokens")

    def answer(self, queries):
        self.world.batches.append(queries)
        if any(self.world.holds in query.example.request for query in queries):
            assert self.world.go.wait(30)
        return [decide(self._predict(query), query, self.catalog, self.floor) for query in queries]

    def _predict(self, query):
        request = query.example.request
        if request == "crash":
            raise RuntimeError("a secret detail")
        allowed = [
            name for name in {**self.catalog, **query.definitions} if query.offered(name, self.catalog)
        ]
        names = [name for name in allowed if name in request] or allowed[: query.required]
        if request == "unsure" or (query.example.steps and not query.required and "again" not in request):
            names = []
        calls = tuple(self.calls.get(name, Call(name)) for name in names)
        return Prediction(calls, self.world.confidence, prompt_tokens=7, completion_tokens=11)


class Running:
    def __init__(self, url):
        self.url = url
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key="client-key", max_retries=0, timeout=60)

    def ask(self, request, **fields):
        messages = [{"role": "user", "content": request}] if isinstance(request, str) else request
        return self.client.chat.completions.create(model="any", messages=messages, **fields)

    def send(self, path, body=None, **headers):
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = opener.open(urllib.request.Request(self.url + path, data, headers), timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def begin(self, request):
        """Send a request without waiting for its reply. Closing the connection hangs up."""
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=60)
        body = {"messages": [{"role": "user", "content": request}]}
        connection.request("POST", "/v1/chat/completions", json.dumps(body))
        return connection

    def has_open(self, requests):
        return f"toolkeep_open_requests {requests}.0" in self.send("/metrics")[1]


def _until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def until():
    return _until


@contextmanager
def _running(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        _until(lambda: server.started)
        running = Running(f"http://127.0.0.1:{listener.getsockname()[1]}")
        try:
            yield running
        finally:
            running.client.close()
            server.should_exit = True
            thread.join()


@pytest.fixture
def run_app():
    with ExitStack() as stack:
        yield lambda app: stack.enter_context(_running(app))


@pytest.fixture
def world():
    """The store and its model, and the batches so far. Those with the text `holds` wait for the switch `go`."""
    world = SimpleNamespace(current=1, checksum="a", tools=[WEATHER, TIMER], calls=CALLS, concurrent=False)
    world.longest, world.confidence, world.batches, world.holds, world.go = (
        200,
        0.9,
        [],
        "",
        threading.Event(),
    )
    world.reads_definitions, world.retired = False, []
    world.go.set()
    return world


@pytest.fixture
def start(run_app, world):
    def start(**options):
        def current():
            return Stamp(world.current, world.checksum)

        app = build_app(
            "shop",
            current,
            lambda _: False,
            lambda n: Scripted(n, world, options.get("floor")),
            ServeOptions(**options),
        )
        return run_app(app)

    yield start
    world.go.set()


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def tools():
    return {tool.name: tool.to_openai() for tool in (WEATHER, TIMER, Tool("mail"))}


@pytest.fixture
def larger():
    """A fallback model that keeps what it is sent, and answers with `message`, or with `raw`.

    With `trickle`, it sends spaces for as long as anyone listens, and then sets `left`.
    """
    state = SimpleNamespace(requests=[], message={"content": "In words."}, raw=None)
    state.headers, state.trickle, state.left = {}, False, threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.requests.append((self.path, self.headers["Authorization"], body))
            usage = {"prompt_tokens": 100, "completion_tokens": 20}
            completion = {"model": "large", "choices": [{"message": state.message}], "usage": usage}
            status, text = state.raw or (200, json.dumps(completion))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            for name, value in state.headers.items():
                self.send_header(name, value)
            self.end_headers()
            try:
                while state.trickle:
                    self.wfile.write(b" ")
                    time.sleep(0.01)
            except OSError:
                return state.left.set()
            return self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{httpd.server_port}/v1"
        yield state
        state.trickle = False
        httpd.shutdown()
