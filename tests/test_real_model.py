"""The real default model, end to end. The first run downloads it."""

import json
import subprocess
import sys

import pytest

import toolkeep
from toolkeep.bench.arithmetic import toy

pytestmark = pytest.mark.real_model


def run(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "toolkeep", *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    store = tmp_path_factory.mktemp("demo") / "store"
    return store, run("demo", "--out", store)


def test_the_demo_learns_four_tools_in_turn_and_runs_one(demo):
    store, printed = demo
    rows = [line for line in printed.splitlines() if line.startswith("after")]
    assert [row.count("%") for row in rows] == [1, 2, 3, 4]
    assert "add(a=23, b=35) = 58" in printed
    unseen = toolkeep.evaluate(store, examples=[row for task in toy() for row in task.test[-34:]])
    assert min(tally.accuracy for tally in unseen.tools.values()) >= 0.97


def test_the_demos_store_is_an_ordinary_one(demo):
    store, _ = demo
    reply = run(
        "call", store, "What is 81 divided by 2?", "--json", "--run", "--module", "toolkeep.bench.calculator"
    )
    assert json.loads(reply)["calls"] == [{"name": "div", "arguments": {"a": 81, "b": 2}}]
    assert "40.5" in json.dumps(json.loads(reply)["results"])
    assert toolkeep.Caller(store).call("Hello, how are things?").calls == ()
