"""Ask a larger model, at any OpenAI-compatible URL, to write examples of a tool."""

import logging
import os
import re
from collections.abc import Callable
from typing import Any

from toolkeep.data.example import Example, words
from toolkeep.data.reading.validation import validated
from toolkeep.data.remote import connect
from toolkeep.errors import InputError, ToolkeepError, did_you_mean, require
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import dumps, read_value
from toolkeep.tools.tool import Catalog, Tool

log = logging.getLogger(__name__)

Stated = Callable[[Example, Tool], bool]
"""Whether a request says its call's numbers. It is passed in, since reading them is the engines' work."""

RETRIES = 5
TIMEOUT_SECONDS = 300.0
_TOKENS_PER_EXAMPLE = 250
_THINKING_TOKENS = (0, 8_000, 30_000)
"""Room for reasoning. It grows only when it runs out, so that a model caught in a loop stops early."""
_STYLES = (
    "short commands",
    "polite questions",
    "hurried messages in lower case",
    "sentences that first say why",
    "things said aloud to a voice assistant",
)
_PROMPT = """You write training data for an assistant that has this tool:

{tool}

Write {count} different requests that a person might make and that this tool answers, as {style}. \
Vary the wording and the values, and leave out optional arguments in some. A request must state every value \
in its arguments, and text values must be copied from it exactly.{avoid}

Reply with JSON alone: {{"examples": [{{"request": "...", "arguments": {{...}}}}]}}"""
_NEAR_MISS_PROMPT = """You write training data for an assistant that has this tool:

{tool}

Its other tools are: {others}

Write {count} different requests, as {style}, that share words with this tool's requests but for which no tool \
should be called. Mix three sorts: the person says not to do it; the person asks or remarks about the tool's \
subject in a way that no tool answers; the person wants another action on that subject, which no tool does. \
Leave out any request that one of the tools could serve, even with a value missing.{avoid}

Reply with JSON alone: {{"examples": [{{"request": "..."}}]}}"""


def _fields(tool: Tool, count: int, seed: int, avoid: list[str]) -> dict[str, Any]:
    return {
        "tool": dumps(tool.to_openai()["function"]),
        "count": count,
        "style": _STYLES[seed % len(_STYLES)],
        "avoid": f" Do not repeat these: {dumps(avoid)}" if avoid else "",
    }


def _reply_format(count: int, tool: Tool | None = None) -> dict[str, Any]:
    """Rows of a request and, if a tool is given, its arguments."""
    arguments = dict(tool.strict_parameters) if tool else {}
    shared = {key: arguments.pop(key) for key in ("$defs", "definitions") if key in arguments}

    def exactly(**properties: Any) -> dict[str, Any]:
        closed = {"required": list(properties), "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}

    row = exactly(request={"type": "string"}, **({"arguments": arguments} if tool else {}))
    schema = exactly(examples={"type": "array", "items": row, "minItems": 1, "maxItems": count}) | shared
    return {"type": "json_schema", "json_schema": {"name": "examples", "schema": schema}}


class Teacher:
    def __init__(self, url: str, model: str | None = None) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise InputError(f'the teacher "{url}" is no URL; give one such as http://localhost:8080/v1')
        self._openai = require("openai", "teacher")
        key = os.environ.get("TOOLKEEP_TEACHER_KEY")
        try:
            self._client = connect(url, key, max_retries=RETRIES, timeout=TIMEOUT_SECONDS)
        except Exception as error:  # The HTTP library's own error for a malformed URL.
            raise InputError(f"the teacher's URL is malformed: {error}") from error
        self._model = model or self._only_model()
        self._extras = True
        self._limit_name: str | None = "max_tokens"
        self._thinking = 0

    def _failure(self, error: Exception) -> ToolkeepError:
        status = getattr(error, "status_code", None)
        if status in (401, 403):  # The server's own words may quote the key.
            return InputError(f"the teacher refused the key ({status}); set TOOLKEEP_TEACHER_KEY")
        if status == 404:
            return InputError("the teacher answered 404; check --teacher-model, and that the URL ends in /v1")
        return ToolkeepError(f"the teacher failed: {str(error)[:300]} Run the command again to resume.")

    def _only_model(self) -> str:
        try:
            names = [str(model.id) for model in self._client.models.list()]
        except self._openai.OpenAIError as error:
            raise self._failure(error) from error
        except (AttributeError, TypeError, ValueError):
            names = []
        if len(names) != 1:
            raise InputError(f"name the teacher's model with --teacher-model{did_you_mean('', names)}")
        return names[0]

    def ask(self, tool: Tool, count: int, seed: int, avoid: list[str]) -> str:
        """The teacher's reply, which should hold `count` examples."""
        prompt = _PROMPT.format(**_fields(tool, count, seed, avoid))
        return self._reply(prompt, _reply_format(count, tool), count, seed)

    def ask_near_misses(self, tool: Tool, catalog: Catalog, count: int, seed: int, avoid: list[str]) -> str:
        """The teacher's reply, which should hold `count` requests that sound like the tool's and need no call."""
        others = {
            other.name: other.description[:200] for other in catalog.values() if other.name != tool.name
        }
        prompt = _NEAR_MISS_PROMPT.format(**_fields(tool, count, seed, avoid), others=dumps(others))
        return self._reply(prompt, _reply_format(count), count, seed)

    def _reply(self, prompt: str, reply_format: dict[str, Any], count: int, seed: int) -> str:
        while True:
            extras: dict[str, Any] = {"response_format": reply_format, "seed": seed} if self._extras else {}
            if self._limit_name:
                extras[self._limit_name] = _TOKENS_PER_EXAMPLE * count + _THINKING_TOKENS[self._thinking]
            try:
                choice = self._client.chat.completions.create(
                    model=self._model, messages=[{"role": "user", "content": prompt}], **extras
                ).choices[0]
                text = _without_thinking(choice.message.content)
            except self._openai.OpenAIError as error:
                self._give_way(error)
                continue
            except (AttributeError, IndexError, TypeError, ValueError) as error:
                raise ToolkeepError("the teacher's reply is no chat completion; check the URL") from error
            if choice.finish_reason != "length" or proposals(text):
                return text
            if not self._limit_name or self._thinking + 1 == len(_THINKING_TOKENS):
                log.warning(
                    "the teacher ran out of tokens before its first example; try one that reasons less"
                )
                return text
            self._thinking += 1
            log.info("the teacher ran out of tokens before its first example; allowing it more")

    def _give_way(self, error: Exception) -> None:
        """Stop sending what the server refused, or raise if nothing is left to drop."""
        if getattr(error, "status_code", None) not in (400, 422) or not (self._extras or self._limit_name):
            raise self._failure(error) from error
        said = str(error)
        if self._limit_name == "max_tokens" and "max_completion_tokens" in said:
            # Reasoning models take the limit only by this name, and count their reasoning in it.
            self._limit_name, self._thinking = "max_completion_tokens", max(self._thinking, 1)
        elif self._limit_name and re.search(r"max_\w*tokens|context (?:length|size|window)", said):
            log.warning("the teacher refused a token limit; asking without one")
            self._limit_name = None
        else:
            log.warning("the teacher refused a reply schema, a seed or a token limit; asking without them")
            self._extras, self._limit_name = False, None


def _without_thinking(content: object) -> str:
    """Some servers leave a model's reasoning in its reply, and drafts of examples with it."""
    return content.rpartition("</think>")[2].partition("<think>")[0] if isinstance(content, str) else ""


def proposals(reply: str) -> list[dict[str, Any]]:
    """The whole rows in a reply, which may be wrapped in prose or cut off."""
    found, at = [], reply.find("{")
    while at >= 0:
        try:
            value, end = read_value(reply, at)
        except InputError:
            value, end = {}, at
        if "request" in value:
            found.append(value)
        at = reply.find("{", end if "request" in value else at + 1)
    return found


def _is_invented(value: Any, schema: Any, request: str) -> bool:
    """Free text that the request does not hold would teach the model to make values up."""
    if not isinstance(value, str) or not isinstance(schema, dict):
        return False
    forms = [form for form in (schema, *schema.get("anyOf", ())) if isinstance(form, dict)]
    if any(key in form for form in forms for key in ("enum", "const", "format", "pattern", "$ref")):
        return False
    return not value.strip() or " ".join(words(value)) not in " ".join(words(request))


def judge(row: dict[str, Any], tool: Tool, stated: Stated) -> Example | str:
    """The example, or the reason for rejecting it."""
    if not isinstance(row["request"], str) or not isinstance(row.get("arguments"), dict):
        return "malformed"
    try:
        call = Call(tool.name, row["arguments"])
        example = validated(Example(row["request"].strip(), (call,), generated=True), Catalog([tool]))
    except InputError:
        return "invalid against the schema"
    arguments = example.calls[0].arguments.items()
    if words(example.request) in ([], *(words(str(value)) for _, value in arguments)):
        return "with a request that asks for nothing"
    if any(_is_invented(value, tool.properties.get(name), example.request) for name, value in arguments):
        return "with a value that the request does not state"
    return example if stated(example, tool) else "with a number that the request does not state"


def judge_near_miss(row: dict[str, Any]) -> Example | str:
    """The no-call example, or the reason for rejecting it."""
    if not isinstance(row["request"], str) or row.get("arguments"):
        return "malformed"
    if not words(row["request"]):
        return "with a request that asks for nothing"
    try:
        return validated(Example(row["request"].strip(), generated=True), Catalog([]))
    except InputError:
        return "malformed"
