"""Whole conversations through a server, with the packaged reader and a store that has learned nothing."""

import asyncio
import json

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
