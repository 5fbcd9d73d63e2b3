import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest


@pytest.fixture
def held(world, until):
    """Send requests while the first of them is being decoded, which goes on once `world.go` is set."""
    with ThreadPoolExecutor(8) as pool:

        def held(server, first, *others):
            world.go.clear()
            futures = [pool.submit(server.ask, first)]
            until(lambda: world.batches)
            futures += [pool.submit(server.ask, request) for request in others]
            until(lambda: f"toolkeep_open_requests {len(futures)}.0" in server.send("/metrics")[1])
            return futures

        yield held
        world.go.set()


def first_call(future):
    return future.result().choices[0].message.tool_calls[0].function.name


def health(server):
    return json.loads(server.send("/health")[1])


def test_waiting_requests_are_batched_and_each_gets_its_own_answer(start, world, held):
    requests = ["timer", "weather", "timer", "timer", "weather", "weather"]
    futures = held(start(max_batch=3), *requests)
    world.go.set()
    assert [first_call(future) for future in futures] == requests
    assert [len(batch) for batch in world.batches] == [1, 3, 2]


def test_a_bad_request_fails_alone(server, world, held):
    _, crash, long, good = held(server, "timer", "crash", "a" * 201, "weather")
    world.go.set()
    assert first_call(good) == "weather"
    assert long.exception().code == "context_length_exceeded"
    assert crash.exception().status_code == 500
    assert "secret" not in str(crash.exception())


def test_a_full_queue_refuses_and_then_recovers(start, world, held):
    server = start(max_queue=2)
    futures = held(server, "timer", "timer")
    with pytest.raises(openai.RateLimitError):
        server.ask("timer")
    world.go.set()
    assert [first_call(future) for future in futures] == ["timer", "timer"]
    assert server.ask("timer").choices[0].finish_reason == "tool_calls"


def test_free_memory_is_handed_back_again_and_again(start, until, monkeypatch):
    trims = []
    monkeypatch.setattr("toolkeep.serve.follower.TRIM_SECONDS", 0)
    monkeypatch.setattr("toolkeep.serve.memory.trim", lambda: trims.append(None))
    start()
    until(lambda: len(trims) >= 2)


def test_a_change_of_version_drops_no_request(server, world, held, until):
    during, waiting = held(server, "weather", "weather timer")
    world.current = 2
    until(lambda: health(server)["version"] == 2)
    world.go.set()
    assert (first_call(during), during.result().toolkeep["version"]) == ("weather", 1)
    assert (first_call(waiting), waiting.result().toolkeep["version"]) == ("timer", 2)
    world.current = 1
    until(lambda: server.ask("weather").choices[0].message.tool_calls)


def test_a_version_that_cannot_be_loaded_leaves_the_old_one_serving(server, world, until, caplog):
    world.current = 3
    until(lambda: health(server) == {"status": "stale", "version": 1})
    assert server.ask("weather").choices[0].finish_reason == "tool_calls"
    assert "still serving version 1: its weights are damaged" in caplog.text
    world.current = 2
    until(lambda: health(server) == {"status": "ok", "version": 2})
