"""Whole conversations through a server, with the packaged reader and a store that has learned nothing."""

import asyncio
import json

import openai
import pytest

import toolkeep
from toolkeep.serve.server import create_app

TURNS = [
    "What is the weather like?",
    "In Paris",
    "Actually, make that London",
    "And in Madrid?",
    "Thanks!",
]
CITIES = ["Paris", "London", "Madrid"]
NO_CALL = "Sorry, I cannot help with that."


@pytest.fixture
def server(run_app, tmp_path):
    toolkeep.init(tmp_path / "store")
    return run_app(create_app(tmp_path / "store"))


def talk(server, api):
    """The replies, and the calls that were run, when a pydantic-ai agent takes the turns through one API."""
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    ran = []

    def get_weather(city: str) -> str:
        """Get the weather in a city.

        Args:
            city: The name of the city.
        """
        ran.append(city)
        return json.dumps({"degrees": 21})

    def set_timer(minutes: int) -> str:
        """Start a countdown timer."""
        ran.append(minutes)
        return "Started."

    if api == "messages":
        model = AnthropicModel("store", provider=AnthropicProvider(base_url=server.url, api_key="none"))
    else:
        kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
        model = kind("store", provider=OpenAIProvider(base_url=f"{server.url}/v1", api_key="none"))

    async def run():
        replies, history = [], None
        async with Agent(model, tools=[get_weather, set_timer]) as agent:
            for turn in TURNS:
                result = await agent.run(turn, message_history=history)
                replies.append(result.output)
                history = result.all_messages()
        return replies

    return asyncio.run(run()), ran


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def test_an_agent_carries_a_conversation_of_five_turns(server):
    replies, ran = talk(server, "chat")
    assert replies == ["Please tell me the name of the city.", *['{"degrees": 21}'] * 3, NO_CALL]
    assert ran == CITIES


def test_the_three_apis_answer_a_conversation_alike(server):
    chat, responses, messages = (talk(server, api) for api in ("chat", "responses", "messages"))
    assert chat == responses == messages
    assert chat[1]


def cancelling(**annotations):
    schema = {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]}
    return toolkeep.Tool("cancel_order", "Cancel an order.", schema, annotations).to_json()


def forced(server, said, tool, choice="required"):
    """The user and the assistant take turns in `said`."""
    turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    return server.ask(turns, tools=[tool], tool_choice=choice)


@pytest.mark.parametrize("hints", [{}, {"destructiveHint": True}])
def test_force_does_not_outweigh_the_users_words(server, hints):
    tool = cancelling(**hints)
    for choice in ("required", tool):
        assert forced(server, ["Cancel order 17"], tool, choice).choices[0].message.tool_calls
        for said in (
            ["Do not cancel order 17"],
            ["Did you cancel order 17?"],
            ["Cancel order 17", "Shall I cancel order 17?", "No"],
        ):
            with pytest.raises(openai.UnprocessableEntityError, match="does not ask for cancel_order"):
                forced(server, said, tool, choice)


def test_a_forced_call_keeps_its_confidence_and_a_destructive_one_its_floor(server):
    def emptying(**hints):
        return toolkeep.Tool("empty_cart", "Empty the shopping cart.", annotations=hints).to_json()

    other = ["Set a timer for 17 minutes"]
    for said, tool in [(["Do not empty my cart"], emptying(readOnlyHint=True)), (other, emptying())]:
        reply = forced(server, said, tool)
        assert (reply.choices[0].finish_reason, reply.toolkeep["confidence"] < 0.3) == ("tool_calls", True)
    with pytest.raises(openai.UnprocessableEntityError, match="the floor is"):
        forced(server, other, emptying(destructiveHint=True))


def test_force_makes_no_reply_a_yes(server):
    said = ["Cancel order 17", "Shall I cancel order with order id 17?"]
    tool = cancelling(policy="confirm")
    assert forced(server, [*said, "Yes"], tool).choices[0].message.tool_calls
    with pytest.raises(openai.UnprocessableEntityError):
        forced(server, [*said, "What is the weather in Paris?"], tool)


def test_the_fallback_is_not_forced_against_the_users_words(run_app, larger, tmp_path):
    toolkeep.init(tmp_path / "store")
    server = run_app(create_app(tmp_path / "store", toolkeep.ServeOptions(fallback_url=larger.url)))
    larger.message = {"tool_calls": [{"function": {"name": "cancel_order", "arguments": {"order_id": 17}}}]}
    with pytest.raises(openai.UnprocessableEntityError, match="does not ask for cancel_order"):
        forced(server, ["Do not cancel order 17"], cancelling())
