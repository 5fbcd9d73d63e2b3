"""Who answers a request: the small model, the fallback model, or the results that the client sent."""

import asyncio
import logging
import math
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

from toolkeep.dialogue.decision import not_to_be_forced, waiting_for_a_yes
from toolkeep.engines.base import Answer
from toolkeep.errors import did_you_mean, require
from toolkeep.serve import wording
from toolkeep.serve.api_error import ApiError
from toolkeep.serve.deciding import Handled
from toolkeep.serve.example_log import ExampleLog
from toolkeep.serve.fallback_calls import answer_to, checked
from toolkeep.serve.metrics import Metrics
from toolkeep.serve.options import ServeOptions
from toolkeep.serve.reply import Reply, new_id
from toolkeep.serve.request import ChatRequest
from toolkeep.serve.request_log import RequestLog
from toolkeep.serve.scheduler import Scheduler
from toolkeep.tools.json_text import dumps
from toolkeep.tools.tool import CHANGING_FLOOR

log = logging.getLogger(__name__)


class Responder:
    def __init__(self, model: str, scheduler: Scheduler, options: ServeOptions, metrics: Metrics) -> None:
        self._model, self._scheduler, self._metrics = model, scheduler, metrics
        self._no_call_reply = options.no_call_reply
        self._floor = CHANGING_FLOOR if options.floor is None else options.floor
        self._log = ExampleLog(Path(options.fallback_log), scheduler) if options.fallback_log else None
        self._requests = RequestLog(Path(options.log)) if options.log else None
        self._fallback = None
        if options.fallback_url:
            require("openai", "serve")  # It takes seconds and much memory, so no other server imports it.
            from toolkeep.serve.fallback import Fallback

            self._fallback = Fallback(options)
        self._warn_once = lru_cache(maxsize=256)(log.warning)

    async def close(self) -> None:
        if self._fallback:
            await self._fallback.close()

    async def respond(self, request: ChatRequest) -> Reply:
        outcome = await asyncio.wrap_future(self._scheduler.answer(request))
        unknown, answer = self._unknown_tools(request, outcome), outcome.answer
        # An agent sends a request again with each result, and one that the model cannot read is of no use to it.
        if self._requests and request.example and not request.example.steps and not outcome.refusal:
            await self._requests.record(request.example)
        if outcome.fault:
            self._warn_once("%a", outcome.fault[:500])
        reply, problem = self._own_reply(request, outcome)
        if not reply.tool_calls and reply.stopped == "stop":
            problem = problem or outcome.fault
            reply = await self._without_call(request, outcome, reply, problem)
        self._metrics.replies.labels(reply.source).inc()
        notes = {
            "version": outcome.version,
            "source": reply.source,
            "confidence": answer.confidence if answer and math.isfinite(answer.confidence) else None,
            "unknown_tools": unknown,
            "problem": problem,
            "missing": list(answer.missing) if answer else [],
            "pending": answer.pending.to_json() if answer and answer.pending else None,
            "reason": answer.explanation.reason if answer else None,
            "loose": list(map(asdict, answer.explanation.loose)) if answer else [],
        }
        return replace(reply, notes=notes | reply.notes)

    async def count_tokens(self, request: ChatRequest) -> int:
        """What a reply's usage would say, or an estimate for a request that the small model does not read."""
        answer = (await asyncio.wrap_future(self._scheduler.answer(request))).answer
        return (answer and answer.prompt_tokens) or math.ceil(len(dumps(request.body["messages"])) / 4)

    def _unknown_tools(self, request: ChatRequest, outcome: Handled) -> list[str]:
        unlearned = {*(request.offered or ()), *(request.allowed or ())} - {*outcome.catalog, *outcome.usable}
        if unknown := sorted({*unlearned, *request.hosted}):
            self._metrics.unknown.inc()
            names = ", ".join(ascii(name[:256]) for name in unknown[:10]) + ", ..." * (len(unknown) > 10)
            self._warn_once("a client offers tools that cannot be called, such as retired ones: %s", names)
        return unknown

    def _own_reply(self, request: ChatRequest, outcome: Handled) -> tuple[Reply, str | None]:
        reply, answer = Reply(model=self._model), outcome.answer
        if answer is None:
            return reply, outcome.refusal
        self._metrics.tokens.labels("prompt").inc(answer.prompt_tokens)
        self._metrics.tokens.labels("completion").inc(answer.completion_tokens)
        reply = replace(reply, prompt_tokens=answer.prompt_tokens, completion_tokens=answer.completion_tokens)
        if request.max_tokens and answer.completion_tokens > request.max_tokens:
            problem = f"the reply needs {answer.completion_tokens} tokens; raise the request's limit on them"
            return replace(reply, stopped="length", completion_tokens=request.max_tokens), problem
        # A forced call passes no floor, and a fallback is better than a guess at a tool that was never learned.
        unlearned = any(call.name not in outcome.catalog for call in answer.calls)
        if self._fallback and request.required and unlearned and answer.confidence < self._floor:
            return reply, None
        for call in answer.calls:
            self._metrics.calls.labels(call.name).inc()
        calls = [call.to_openai(new_id("call_")) for call in answer.calls]
        return replace(reply, tool_calls=calls), answer.problem

    async def _without_call(
        self, request: ChatRequest, outcome: Handled, empty: Reply, problem: str | None
    ) -> Reply:
        answer = outcome.answer
        # The user is asked before the fallback is, which could only guess at what was never said.
        if answer and answer.question and not (answer.missing and (request.required or request.results)):
            return _asking(request, empty, answer)
        only_retired = request.allowed and request.allowed <= outcome.retired and not request.others
        if self._fallback and not (request.required and only_retired):
            reply = await self._fallback.ask(request, outcome.catalog, outcome.retired)
            reply = await asyncio.to_thread(self._released, request, outcome, reply)
            if self._log:
                self._metrics.logged.inc(int(await self._log.record(request, reply, outcome.catalog)))
            return reply
        if request.results and (output := await asyncio.to_thread(wording.typed_output, request)):
            return replace(empty, source="results", tool_calls=[output.to_openai(new_id("call_"))])
        if request.results and not request.required:
            return replace(empty, source="results", content=wording.summary(request.results))
        if outcome.refusal:
            code = "invalid_value" if request.unreadable else "context_length_exceeded"
            raise ApiError(400, code, outcome.refusal, "messages")
        if request.required:
            raise _no_call(request, outcome, problem)
        return replace(empty, content=self._no_call_reply)

    def _released(self, request: ChatRequest, outcome: Handled, reply: Reply) -> Reply:
        """The fallback's reply, or what takes the place of calls that the user has not agreed to."""
        made = checked(request, reply, outcome.catalog)
        # With an output tool it was free to decline, so its call is its own judgement.
        forced = request.required and not any(
            n.startswith(wording.OUTPUT_TOOL) for n in request.allowed or ()
        )
        if forced and outcome.answer and (reason := not_to_be_forced(outcome.answer, [t for t, _ in made])):
            raise _none_given(reason)
        if not (waiting := [(tool, call) for tool, call in made if tool.policy == "confirm"]):
            return reply
        asked = waiting_for_a_yes(Answer((), 1.0), waiting)
        if (yes := answer_to(asked.question or "", request, waiting[0][0])) is None:
            return _asking(request, reply, asked)
        if yes:
            return reply
        notes = {"reason": "the user said no"}
        if request.required:
            raise _none_given(notes["reason"])
        return replace(reply, content=self._no_call_reply, tool_calls=[], provider_fields={}, notes=notes)


def _asking(request: ChatRequest, reply: Reply, answer: Answer) -> Reply:
    """The answer's question, in the place of the reply's words and calls."""
    if request.required:
        raise _none_given(f"the call waits for a yes. {answer.question}")
    notes = {"pending": answer.pending and answer.pending.to_json(), "reason": answer.explanation.reason}
    return replace(reply, content=answer.question, tool_calls=[], provider_fields={}, notes=notes)


def _no_call(request: ChatRequest, outcome: Handled, problem: str | None) -> ApiError:
    if outcome.answer is None and not outcome.fault:
        name = min(request.allowed or request.others or [""])
        hint = (
            f': "{name}" is retired, hosted or unknown{did_you_mean(name, outcome.catalog)}' if name else ""
        )
        message = f"tool_choice requires a call, and the model cannot call these tools{hint}"
        return ApiError(400, "unknown_tool", message, "tool_choice")
    if failed := [result for result in request.results if result.error]:
        reason = f"the model has no other call. {wording.summary(failed)[:300]}"
    elif request.results:
        reason = (
            "the model has no other call, and the results fit no output tool; "
            "allow a reply in words after a result, or serve with --fallback"
        )
    elif outcome.answer and outcome.answer.withheld:
        reason = str(outcome.answer.explanation.reason)
    elif outcome.answer and outcome.answer.question:
        reason = f"an argument is missing. {outcome.answer.question}"
    else:
        reason = problem or (outcome.answer and outcome.answer.explanation.reason) or "the model made none"
    return _none_given(reason)


def _none_given(reason: str) -> ApiError:
    return ApiError(422, "no_valid_call", f"tool_choice requires a call, but {reason}", "tool_choice")
