"""The real default generator, end to end. The first run downloads it."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import toolkeep
from toolkeep.cli.main import app
from toolkeep.paper.arithmetic import toy

pytestmark = pytest.mark.real_model

TASKS = [task for task in toy() if task.name in ("add", "div")]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo with two of its four tools, so that the suite stays short."""
    store = tmp_path_factory.mktemp("demo") / "store"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("toolkeep.paper.demo.toy", lambda: TASKS)
        done = CliRunner().invoke(
            app, ["demo", "--engine", "generator", "--out", str(store)], catch_exceptions=False
        )
    assert done.exit_code == 0, done.output
    return store, done.stdout


def test_the_demo_learns_tools_in_turn_and_runs_one(demo):
    store, printed = demo
    rows = [line for line in printed.splitlines() if line.startswith("after")]
    assert [row.count("%") for row in rows] == [1, 2]
    assert "add(a=23, b=35) = 58" in printed
    unseen = toolkeep.evaluate(store, examples=[row for task in TASKS for row in task.test[-34:]], floor=0)
    assert min(tally.accuracy for tally in unseen.tools.values()) >= 0.97


def test_the_demos_store_is_an_ordinary_one(demo):
    store, _ = demo
    command = [sys.executable, "-m", "toolkeep", "call", store, "What is 81 divided by 2?", "--json", "--run"]
    done = subprocess.run([*command, "--module", "toolkeep.paper.calculator"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["calls"] == [{"name": "div", "arguments": {"a": 81, "b": 2}}]
    assert "40.5" in json.dumps(json.loads(done.stdout)["results"])
    assert toolkeep.Caller(store).call("Hello, how are things?").calls == ()
