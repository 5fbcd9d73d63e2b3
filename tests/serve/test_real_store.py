"""The server around a real, tiny model."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import openai
import pytest

import toolkeep
from toolkeep.errors import InputError
from toolkeep.serve.listener import bind
from toolkeep.serve.options import ServeOptions
from toolkeep.serve.server import create_app, run_server
from toolkeep.store.store import Store
from toolkeep.tools.call import Call
from toolkeep.workflows.caller import Caller
from toolkeep.workflows.history import rollback
from toolkeep.workflows.learn import learn
from toolkeep.workflows.retire import retire

REQUEST = "light the attic"


def calls(completion):
    functions = [call.function for call in completion.choices[0].message.tool_calls or ()]
    return tuple(Call(function.name, json.loads(function.arguments)) for function in functions)


def test_it_gives_the_librarys_calls_and_an_agent_loop_ends(store, run_app):
    server = run_app(create_app(store))
    first = server.ask(REQUEST)
    assert calls(first) == Caller(store).call(REQUEST).calls == (Call("lamp", {"room": "attic"}),)
    assert min(first.usage.prompt_tokens, first.usage.completion_tokens) > 0
    message = first.choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "It is on."}
    last = server.ask([{"role": "user", "content": REQUEST}, message, result])
    assert (calls(last), last.choices[0].message.content) == ((), "It is on.")
    fan = {"type": "function", "function": {"name": "fan"}}
    with pytest.raises(openai.UnprocessableEntityError, match="does not ask for fan"):
        server.ask(REQUEST, tool_choice=fan)
    reading = Caller(store).catalog["fan"].to_openai() | {"annotations": {"readOnlyHint": True}}
    assert [call.name for call in calls(server.ask(REQUEST, tools=[reading], tool_choice=fan))] == ["fan"]


def test_it_follows_a_retirement_and_its_rollback(store, run_app, until):
    server = run_app(create_app(store))
    retire(store, "lamp")
    until(lambda: not calls(server.ask(REQUEST)))
    rollback(store)
    until(lambda: calls(server.ask(REQUEST)))


def test_it_follows_a_store_that_is_replaced_by_another_at_the_same_version(store, run_app, until, tmp_path):
    other = shutil.copytree(store, tmp_path / "other")
    retire(store, "fan")
    retire(other, "lamp")
    assert Store(store).current_number() == Store(other).current_number()
    server = run_app(create_app(store))
    assert calls(server.ask(REQUEST))
    store.rename(tmp_path / "old")
    other.rename(store)
    until(lambda: not calls(server.ask(REQUEST)))


def test_the_device_reaches_the_model(store, monkeypatch):
    from toolkeep.cli.main import app

    devices = []

    def caller(*arguments, **options):
        devices.append(options["device"])
        return Caller(*arguments, **options)

    monkeypatch.setattr("toolkeep.workflows.caller.Caller", caller)
    monkeypatch.setattr(
        "toolkeep.serve.server.run_server", lambda path, options, **_: create_app(path, options)
    )
    app(["serve", str(store), "--device", "cpu"], standalone_mode=False)
    assert devices == ["cpu"]


def test_a_server_imports_no_large_library_that_it_does_not_use(tmp_path):
    toolkeep.init(tmp_path / "store")
    program = (
        "import sys, toolkeep, toolkeep.cli.main; toolkeep.create_app(sys.argv[1]);"
        "sys.exit(' '.join({'torch', 'openai'} & sys.modules.keys()) or 0)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "store"], check=True)


@pytest.mark.parametrize("change", ["learn", "retire", "erase"])
def test_after_a_failed_load_nothing_withdrawn_is_served(tmp_path, run_app, until, monkeypatch, change):
    toolkeep.init(store := tmp_path / "store")
    examples = [toolkeep.Example(f"light the {room}", (Call("lamp"),)) for room in ("attic", "hall", "porch")]
    learn(store, tools=[toolkeep.Tool("lamp", "Light a room.")], examples=examples, force=True)
    server = run_app(create_app(store))

    def failing(*_, **__):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr("toolkeep.workflows.caller.Caller", failing)
        patch.setattr("toolkeep.serve.follower.RETRY_SECONDS", 0)
        if change == "learn":
            learn(store, tools=[toolkeep.Tool("fan", "Start the fan.")], force=True)
            until(lambda: "stale" in server.send("/health")[1])
            assert calls(server.ask(REQUEST))
        else:
            retire(store, "lamp") if change == "retire" else toolkeep.erase(store, matching="attic")
            until(lambda: server.send("/health")[0] == 503)
            with pytest.raises(openai.InternalServerError, match="is withdrawn"):
                server.ask(REQUEST)
    until(lambda: '"ok"' in server.send("/health")[1])


def test_an_address_beyond_loopback_needs_a_key(tmp_path, monkeypatch):
    unbound = SimpleNamespace(getsockname=lambda: ("0.0.0.0", 8000))
    monkeypatch.setattr("toolkeep.serve.server.bind", lambda *_: nullcontext(unbound))
    with pytest.raises(InputError, match="set a key with --api-key"):
        run_server(tmp_path, host="0.0.0.0")
    for allowed in ({"options": ServeOptions(api_key="key")}, {"without_key": True}):
        with pytest.raises(InputError, match="not a toolkeep store"):
            run_server(tmp_path, host="0.0.0.0", **allowed)


def test_a_call_below_the_floor_goes_to_the_fallback_and_its_label_is_learnable(
    store, run_app, larger, tmp_path
):
    larger.message = {"tool_calls": [{"function": {"name": "lamp", "arguments": {"room": "porch"}}}]}
    log = tmp_path / "calls.jsonl"
    server = run_app(create_app(store, ServeOptions(floor=1, fallback_url=larger.url, fallback_log=log)))
    assert calls(server.ask("light the porch")) == (Call("lamp", {"room": "porch"}),)
    # Neither a second opinion on a request, nor one that only just fits the model, may spoil the file.
    larger.message["tool_calls"][0]["function"]["arguments"] = {"room": "hall"}
    for request in ("light the porch", "light the hall" + " now" * 500):
        assert server.ask(request).toolkeep["source"] == "fallback"
    learn(store, log, settings={"recipe.steps": 1}, force=True)
    rows = Store(store).rows(Store(store).current())
    assert "light the porch" in [row.example.request for row in rows]


def test_a_port_in_use_and_a_missing_store_are_bad_input(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="cannot listen"):
        run_server(tmp_path, port=taken.getsockname()[1])
    with pytest.raises(InputError, match="not a toolkeep store"):
        run_server(tmp_path, port=0)


@pytest.mark.parametrize("windows", [False, True])
def test_the_port_is_reused_only_where_that_cannot_share_it(monkeypatch, windows):
    monkeypatch.delattr(socket, "SO_EXCLUSIVEADDRUSE", raising=False)
    if windows:  # Only Windows has the option, so a harmless one stands in for it.
        monkeypatch.setattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_KEEPALIVE, raising=False)
    with bind("127.0.0.1", 0) as listener:
        options = [
            listener.getsockopt(socket.SOL_SOCKET, o) for o in (socket.SO_KEEPALIVE, socket.SO_REUSEADDR)
        ]
    assert list(map(bool, options)) == [windows, not windows]
