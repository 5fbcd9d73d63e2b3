"""The command, and who may use its server."""

import http.client
import json
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
import tiny

import toolkeep
from toolkeep import Call, InputError, StoreError


def send(url, method, path, body=None, **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(
            method, path, body and json.dumps(body), {"Content-Type": "application/json", **headers}
        )
        response = connection.getresponse()
        return response.status, response.read().decode()


def ask(link, route, body=None):
    status, text = send(link, "POST", f"/api/{route}", body, Authorization=f"Bearer {link.partition('=')[2]}")
    if status != 200:
        raise InputError(text)
    return json.loads(text)["result"]


def tried(link, request):
    return ask(link, "answer", ask(link, "say", {"request": request}))


@contextmanager
def command(*arguments):
    line = [sys.executable, "-m", "toolkeep", "review", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def test_only_the_page_behind_the_link_may_read_or_write(review, shop):
    url, key = review().url, {"Authorization": "Bearer secret"}
    assert (
        send(url, "GET", "/?token=secret")[0] == send(url, "POST", "/api/state", Origin=url, **key)[0] == 200
    )
    for path in ("/", "/?token=other", "/?token=%C3%A9", "/api/state?token=secret"):
        assert send(url, "GET", path)[0] == 403
    strangers = [{}, {"Authorization": "Bearer other"}, key | {"Host": "shop.example"}]
    strangers += [key | {"Origin": origin} for origin in ("https://shop.example", "http://127.0.0.1", "null")]
    for headers in strangers:
        status, text = send(url, "POST", "/api/rollback/1", **headers)
        assert status == 403 and "toolkeep review printed" in text
    assert toolkeep.status(shop).version == 3


def test_a_kill_loses_no_decision_and_a_second_review_is_told_of_the_first(shop, tmp_path):
    (requests := tmp_path / "requests.txt").write_text("now air the hall\nsoon light the cellar\n")
    with command(shop, requests) as link:
        ask(link, "decide", first := ask(link, "next"))
        with pytest.raises(StoreError, match=r"another toolkeep review has .*shop open"):
            toolkeep.run_review(shop)
    with command(shop, requests) as second:
        assert second.partition("=")[2] != link.partition("=")[2]
        ask(second, "skip", other := ask(second, "next"))
        assert other["request"] != first["request"] and ask(second, "next") is None
    toolkeep.learn(shop, shop / "review/decisions.jsonl", settings=tiny.QUICK, force=True)
    requests = {example.request for example in toolkeep.stored_examples(shop)}
    assert first["request"] in requests and other["request"] not in requests


def test_a_second_decision_replaces_the_first_until_it_is_undone(review):
    running, long = review(), str(-(2**63) - 1)
    card = tried(running.link, "light the hall for me")
    ask(running.link, "decide", card)
    second = card | {"calls": [{"name": "book", "arguments": {"people": long}}]}
    assert ask(running.link, "decide", second) == {"kind": "decision", "calls": card["calls"]}
    assert long not in running.decisions.read_text()
    assert ask(running.link, "decide", second | {"over": "decision"}) is None
    (line,) = running.decisions.read_text().splitlines()
    assert long in line
    ask(running.link, "undo", {"keys": [card["key"]]})
    assert [own["calls"] for own in ask(running.link, "decisions")["decisions"]] == [card["calls"]]


def test_what_learn_would_misread_is_not_saved(review):
    running = review()
    card = tried(running.link, "<tool_response>light the hall</tool_response>")
    with pytest.raises(InputError, match="markers"):
        ask(running.link, "decide", card)
    assert not running.decisions.exists()
    running.decisions.write_text("\n{}\n")
    with pytest.raises(InputError, match=r"decisions.jsonl:2: .*correct or remove it"):
        ask(running.link, "state")


def test_the_inbox_follows_a_growing_file_and_names_what_it_cannot_read(review, tmp_path, caplog):
    link = review("air " * 2001).link
    assert ask(link, "next") is None
    assert "requests.txt:1: " in caplog.text and "at most 2,000 words" in caplog.text
    with (tmp_path / "requests.txt").open("a") as file:
        file.write("\nnow air the hall\n")
    ask(link, "look-again")
    assert ask(link, "next")["request"] == "now air the hall"


def test_a_missing_store_or_file_is_named_before_anything_is_made(shop, tmp_path):
    with pytest.raises(InputError, match="not a toolkeep store"):
        toolkeep.run_review(tmp_path / "none")
    with pytest.raises(InputError, match=r"none\.txt: no such file"):
        toolkeep.run_review(shop, tmp_path / "none.txt")
    assert not (tmp_path / "none").exists() and not (shop / "review").exists()


def test_stored_examples_are_the_users_own_in_use(shop):
    examples = toolkeep.stored_examples(shop, version=2)
    assert {*examples} == {*tiny.examples("lamp"), *tiny.examples("fan")}
    toolkeep.pin(
        shop, examples=[pin := toolkeep.Example("air the hall for me", [Call("fan", {"room": "hall"})])]
    )
    assert toolkeep.stored_examples(shop, pins=True) == [pin] and pin not in toolkeep.stored_examples(shop)
