import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openai
import pytest

from toolkeep.serve.scheduler import Scheduler


@pytest.fixture
def queued(monkeypatch):
    """What has reached the queue. A request counts as open before that, while its body is being read."""
    futures, answer = [], Scheduler.answer

    def noted(self, request):
        futures.append(future := answer(self, request))
        return future

    monkeypatch.setattr(Scheduler, "answer", noted)
    return futures


@pytest.fixture
def held(world, until, queued):
    """Send requests while the first of them is being decoded, which goes on once `world.go` is set."""
    with ThreadPoolExecutor(8) as pool:

        def held(server, first, *others):
            world.go.clear()
            futures = [pool.submit(server.ask, first)]
            until(lambda: world.batches)
            futures += [pool.submit(server.ask, request) for request in others]
            until(lambda: len(queued) >= len(futures))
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


def test_a_store_replaced_by_another_of_the_same_version_is_loaded(server, world, until):
    world.tools = world.tools[1:]
    world.checksum = "b"
    until(lambda: server.client.models.retrieve("shop").toolkeep == {"version": 1, "tools": ["timer"]})


def test_an_old_versions_memory_is_handed_back_after_its_last_answer(server, world, held, until, monkeypatch):
    released, polls = [], []
    monkeypatch.setattr("toolkeep.serve.memory.release", lambda: released.append(world.go.is_set()))
    held(server, "weather")
    world.current = 2
    until(lambda: health(server)["version"] == 2)
    monkeypatch.setattr("toolkeep.serve.follower.Follower._follow", lambda _: polls.append(None))
    until(lambda: polls)
    world.go.set()
    until(lambda: released)
    assert released == [True]


def asked(world):
    return [[query.example.request for query in batch] for batch in world.batches]


def test_a_request_that_nobody_waits_for_leaves_the_queue(start, world, held, until):
    server = start(max_queue=3)
    held(server, "timer")
    for _ in range(2):
        connections = [server.begin("abandoned") for _ in range(2)]
        until(lambda: server.has_open(3))
        for connection in connections:
            connection.close()
        until(lambda: server.has_open(1))
    world.go.set()
    server.ask("weather")
    assert asked(world) == [["timer"], ["weather"]]
    assert 'toolkeep_requests_total{status="499"} 4.0' in server.send("/metrics")[1]


def test_hanging_up_on_a_request_that_is_being_answered_harms_no_other(server, world, until):
    world.go.clear()
    connection = server.begin("timer")
    until(lambda: world.batches)
    connection.close()
    until(lambda: server.has_open(0))
    world.go.set()
    assert server.ask("weather").choices[0].finish_reason == "tool_calls"


def test_short_requests_are_answered_while_long_ones_take_turns(start, world, held):
    world.concurrent, world.longest, world.holds = True, 10_000, "long"
    server, long = start(), "timer " + "long " * 200
    futures = held(server, *[long] * 6)
    system = {"role": "system", "content": "A list of devices. " * 100}
    assert server.ask([system, {"role": "user", "content": "weather"}]).choices[0].message.tool_calls
    assert asked(world) == [[long], ["weather"]]
    world.go.set()
    assert [first_call(future) for future in futures] == ["timer"] * 6


def test_a_concurrent_model_answers_short_requests_side_by_side_and_in_no_batch(start, world, held, until):
    world.concurrent = True
    futures = held(start(), *["timer"] * 7)
    until(lambda: len(world.batches) >= 2)
    world.go.set()
    assert [first_call(future) for future in futures] == ["timer"] * 7
    assert asked(world) == [["timer"]] * 7


@pytest.mark.parametrize(("patience", "short_first"), [(1, True), (0, False)])
def test_short_requests_pass_long_ones_for_a_while(
    server, world, held, until, queued, monkeypatch, patience, short_first
):
    monkeypatch.setattr("toolkeep.serve.scheduler.YIELD_SECONDS", patience)
    world.longest, long = 10_000, "long " * 200
    held(server, "timer", long, long)
    with closing(server.begin("weather")) as connection:
        until(lambda: len(queued) == 4)
        world.go.set()
        assert connection.getresponse().status == 200
    until(lambda: server.has_open(0))
    assert asked(world)[1:] == (
        [["weather"], [long], [long]] if short_first else [[long], [long], ["weather"]]
    )
