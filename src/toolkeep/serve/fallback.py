"""The larger model that takes the requests for which the small one has no confident call."""

import asyncio
import json
from collections.abc import Set
from typing import Annotated, Any

import openai
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from toolkeep.data.remote import connect
from toolkeep.errors import InputError
from toolkeep.serve.api_error import ApiError
from toolkeep.serve.body import present
from toolkeep.serve.chat_form import plain_messages, plain_tool
from toolkeep.serve.fallback_calls import failed
from toolkeep.serve.options import ServeOptions
from toolkeep.serve.provider_fields import ProviderFields
from toolkeep.serve.reply import Reply, new_id
from toolkeep.serve.request import ChatRequest
from toolkeep.serve.tool_names import api_name, with_api_names
from toolkeep.tools.json_text import check_value, dumps
from toolkeep.tools.tool import Catalog

# A count that is null or NaN is not worth the reply.
_Count = Annotated[
    int, BeforeValidator(lambda n: int(n) if isinstance(n, int | float) and 0 <= n < 1e15 else 0)
]


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow")

    def others(self) -> dict[str, Any]:
        """The provider's own fields."""
        # Most send an empty list of annotations, which some then refuse in a request.
        fields = {key: value for key, value in present(self.model_extra or {}).items() if value != []}
        return {key: value for key, value in fields.items() if key not in ("role", "type", "index")}


class _Function(BaseModel):
    name: str
    arguments: str | dict[str, Any] | None = None


class _ToolCall(_Open):
    id: str | None = None
    function: _Function

    @property
    def name(self) -> str:
        return self.function.name

    def to_openai(self, name: str) -> dict[str, Any]:
        arguments = self.function.arguments or "{}"
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else dumps(arguments)}
        return {"id": self.id or new_id("call_"), "type": "function", "function": function} | self.others()


class _Input(BaseModel):
    name: str
    input: str


class _CustomCall(_Open):
    id: str | None = None
    custom: _Input

    @property
    def name(self) -> str:
        return self.custom.name

    def to_openai(self, name: str) -> dict[str, Any]:
        return {
            "id": self.id or new_id("call_"),
            "type": "custom",
            "custom": dict(self.custom),
        } | self.others()


class _Part(BaseModel):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None


class _Message(_Open):
    content: str | list[str | _Part] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall | _CustomCall] | None = None

    def words(self) -> tuple[str | None, str | None]:
        """Its text and its refusal. Parts of other types hold the model's reasoning."""
        if not isinstance(self.content, list):
            return self.content, self.refusal
        parts = [_Part(text=part) if isinstance(part, str) else part for part in self.content]
        text = "".join(part.text or "" for part in parts if part.type in ("text", "output_text"))
        return text, self.refusal or "".join(part.refusal or "" for part in parts) or None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: _Count = 0
    completion_tokens: _Count = 0


class _Completion(BaseModel):
    model: str | None = None
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Fallback:
    def __init__(self, options: ServeOptions) -> None:
        self._model, self._seconds = options.fallback_model, options.fallback_timeout
        self._provider_fields = ProviderFields()
        assert options.fallback_url
        self._client: openai.AsyncOpenAI = connect(
            options.fallback_url,
            options.fallback_key,
            asynchronous=True,
            timeout=None,  # Its own limit is on each read, which a trickle of bytes never meets.
            max_retries=0,  # Our own client retries a 502.
        )

    async def close(self) -> None:
        await self._client.close()

    async def ask(self, request: ChatRequest, catalog: Catalog, retired: Set[str]) -> Reply:
        completion = await self._post(self._body(request, catalog, retired))
        choice, usage = completion.choices[0], completion.usage or _Usage()
        stopped = choice.finish_reason if choice.finish_reason in ("length", "content_filter") else "stop"
        # The calls of a reply that was cut off may not be whole, or not all.
        calls = choice.message.tool_calls or [] if stopped == "stop" else []
        allowed = list(catalog if request.allowed is None else request.allowed - retired)
        names = {api_name(name): name for name in allowed} | {name: name for name in allowed}
        custom = {
            tool["custom"]["name"] for tool in request.body.get("tools") or () if tool.get("type") == "custom"
        }
        kinds = {_ToolCall: names, _CustomCall: custom & request.others}
        if stray := [call.name for call in calls if call.name not in kinds[type(call)]]:
            raise failed(f"called {stray[0][:100]!a}, which is retired or which the request does not allow")
        content, refusal = choice.message.words()
        reply = Reply(
            model=completion.model or "fallback",
            source="fallback",
            content=content,
            refusal=refusal,
            tool_calls=[
                c.to_openai(names.get(c.name, c.name)) for c in (calls if request.parallel else calls[:1])
            ],
            provider_fields=choice.message.others(),
            stopped=stopped,
            prompt_tokens=usage.prompt_tokens,
            completion_tokens=usage.completion_tokens,
        )
        self._provider_fields.remember(request.body["messages"], reply)
        return reply

    def _body(self, request: ChatRequest, catalog: Catalog, retired: Set[str]) -> Any:
        body = request.body | {
            "messages": plain_messages(self._provider_fields.restore(request.body["messages"]))
        }
        if self._model:
            body["model"] = self._model
        if request.offered is None:
            body["tools"] = [tool.to_openai() for tool in catalog.values()]
        else:
            body["tools"] = list(map(plain_tool, _without(body["tools"], retired)))
        if isinstance(choice := body.get("tool_choice"), dict) and choice.get("type") == "allowed_tools":
            subset = choice["allowed_tools"]
            body["tool_choice"] = choice | {
                "allowed_tools": subset | {"tools": _without(subset["tools"], retired)}
            }
        # The API refuses an empty list of tools, and settings for tools without any.
        dropped = ["stream", "stream_options"] + ["tools", "tool_choice", "parallel_tool_calls"] * (
            not body["tools"]
        )
        return with_api_names({key: value for key, value in body.items() if key not in dropped})

    async def _post(self, body: dict[str, Any]) -> _Completion:
        try:
            async with asyncio.timeout(self._seconds):
                text = await self._client.post("/chat/completions", body=body, cast_to=str)
            data = json.loads(text)
            completion = _Completion.model_validate(data)
            check_value([completion.model, data["choices"][0]["message"]])
            return completion
        except openai.APIStatusError as error:
            raise _refused(error) from error
        except TimeoutError as error:
            raise failed(f"did not answer within {self._seconds:g} s") from error
        except openai.APIError as error:
            raise failed("cannot be reached") from error
        except InputError as error:
            raise failed("answered with a value that JSON cannot hold", f": {error}") from error
        except (ValueError, RecursionError) as error:
            raise failed("did not answer with a chat completion") from error


def _without(tools: list[dict[str, Any]], names: Set[str]) -> list[dict[str, Any]]:
    return [tool for tool in tools if tool.get("type") == "custom" or tool["function"]["name"] not in names]


def _refused(error: openai.APIStatusError) -> ApiError:
    """A 4xx is passed on, so that the client retries only what is worth it, and as late as it is told to."""
    # Its words go to the log only: they may quote the fallback's key.
    refusal = failed(f"answered with status {error.status_code}", f": {error.response.text[:300]!a}")
    if 400 <= error.status_code < 500:
        refusal.status = error.status_code
    wait = error.response.headers.get("retry-after", "")
    if wait and wait.isascii() and wait.isprintable():
        refusal.headers = {"Retry-After": wait}
    return refusal
