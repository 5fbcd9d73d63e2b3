"""What the gate and the figures make of wrong calls, with the packaged reader."""

import shutil

import pytest

import toolkeep
from toolkeep import Call, Example, GateRefused, Tool

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = Tool("get_weather", "Get the weather in a city.", CITY)
EXAMPLES = [
    Example(wording.format(city), [Call("get_weather", {"city": city})])
    for wording, cities in {
        "What is the weather in {}?": ["Oslo", "Lima", "Cairo", "Perth"],
        "Will it rain in {}?": ["Paris", "Quito", "Seoul", "Turin"],
        "How hot is it in {}?": ["Delhi", "Miami", "Accra", "Porto"],
    }.items()
    for city in cities
]
NO_CALLS = [Example("I was born in Oslo"), Example("Who is the mayor of Paris?")]


@pytest.fixture(scope="module")
def _learned(tmp_path_factory):
    path = tmp_path_factory.mktemp("weather") / "store"
    toolkeep.init(path)
    toolkeep.learn(path, tools=[WEATHER], examples=EXAMPLES + NO_CALLS)
    return path


@pytest.fixture
def learned(_learned, tmp_path):
    return shutil.copytree(_learned, tmp_path / "store")


def test_the_figures_agree_and_keep_the_small_talk_apart(learned):
    scores, evaluation = toolkeep.status(learned).history[-1].scores, toolkeep.evaluate(learned)
    assert (scores["(no call)"].total, scores["(small talk)"].total > 50) == (2, True)
    assert evaluation.overall.total == len(EXAMPLES + NO_CALLS)
    for tool, tally in evaluation.tools.items():
        assert scores[tool].verdicts == tally.verdicts
        assert scores[tool].correct == evaluation.at(0).tools[tool].correct


def test_a_sound_tool_without_examples_passes(learned):
    update = toolkeep.learn(learned, tools=[Tool("lock_door", "Lock the front door.")])
    assert {finding.tool: finding.verdict for finding in update.findings}["get_weather"] == "passed"


def test_a_tool_without_examples_takes_no_older_tools_requests_unnoticed(learned):
    def right():
        return {
            outcome.example for outcome in toolkeep.Caller(learned).score(EXAMPLES).outcomes if outcome.right
        }

    before = right()
    assert len(before) >= len(EXAMPLES) - 1
    rival = Tool("will_it_rain", "Will it rain in a city? How hot is it? What is the weather in it?", CITY)
    try:
        toolkeep.learn(learned, tools=[rival])
    except GateRefused as refusal:
        assert [f.tool for f in refusal.findings if f.verdict == "harmed"] == ["get_weather"]
    assert len(before - right()) <= 1


def test_a_change_of_floor_goes_before_the_gate(learned):
    reading = Tool(WEATHER.name, WEATHER.description, CITY, {"readOnlyHint": True})
    after = {
        finding.tool: finding.after
        for finding in toolkeep.learn(learned, tools=[reading], force=True).findings
    }
    assert after["get_weather"].verdicts == toolkeep.evaluate(learned).tools["get_weather"].verdicts
