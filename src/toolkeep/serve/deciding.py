"""Requests put to one version of the model. Only here is it settled which tools are known."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from toolkeep.engines.base import Answer, Query
from toolkeep.errors import InputError
from toolkeep.serve.client_tools import client_tool
from toolkeep.serve.request import ChatRequest
from toolkeep.serve.wording import OUTPUT_TOOL
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Catalog

if TYPE_CHECKING:
    from toolkeep.workflows.caller import Caller

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Handled:
    """What one version made of a request. There is no answer if it was refused, or offered no usable tool."""

    version: int
    catalog: Catalog
    retired: frozenset[str]
    answer: Answer | None = None
    refusal: str | None = None
    """Why the model cannot read the request."""
    fault: str | None = None
    """Why one of the client's definitions cannot be used. That tool is then not on offer."""
    usable: frozenset[str] = frozenset()
    """The tools on offer that it can call, learned or not."""

    @classmethod
    def by(cls, caller: "Caller") -> "Handled":
        return cls(caller.version.number, caller.catalog, frozenset(caller.version.retired))


def decide(caller: "Caller", requests: Sequence[ChatRequest]) -> list[Handled | Exception]:
    try:
        return list(_decide(caller, requests))
    except Exception as error:
        if len(requests) == 1:
            return [error]
        log.warning("a batch failed (%a); answering its requests one by one", str(error))
        return [decide(caller, [request])[0] for request in requests]


def _decide(caller: "Caller", requests: Sequence[ChatRequest]) -> list[Handled]:
    prepared = [_prepare(caller, request) for request in requests]
    queries = [query for _, own in prepared for query in own]
    answers = iter(caller.answer(queries) if queries else ())
    return [
        replace(outcome, answer=_next(request.made, *islice(answers, len(own)))) if own else outcome
        for request, (outcome, own) in zip(requests, prepared, strict=True)
    ]


def _prepare(caller: "Caller", request: ChatRequest) -> tuple[Handled, list[Query]]:
    """The request as it stands and, for a client that takes one call a turn, as it was before its first call."""
    assert request.example is not None
    outcome = Handled.by(caller)
    allowed = frozenset(caller.catalog) if request.allowed is None else request.allowed
    usable, definitions = {name for name in allowed if name in caller.catalog}, {}
    for name in request.offered or ():
        # No request asks for an agent's output tool.
        if name in allowed and caller.can_call(name) and (name in usable or not name.startswith(OUTPUT_TOOL)):
            try:
                if definition := request.definition(name, caller.catalog):
                    definitions[name] = client_tool(definition)
                usable.add(name)
            except InputError as error:
                usable.discard(name)
                outcome = replace(outcome, fault=f"no call can be checked against the request's {error}")
    outcome = replace(outcome, usable=frozenset(usable))
    if not usable:
        return outcome, []
    # A forced choice is a guess if the right tool may be one that the model never learned, or was called already.
    known = len(allowed) == 1 or allowed <= caller.catalog.keys()
    forced = request.required and usable == allowed and known and not request.others
    fresh = allowed.isdisjoint(call.name for call in request.made)
    tools = None if usable == caller.catalog.keys() else frozenset(usable)
    query = Query(request.example, tools, forced and fresh, request.parallel, definitions)
    try:
        caller.check(query)
    except InputError as error:
        return replace(outcome, refusal=str(error)), []
    if request.parallel or not request.made:
        return outcome, [query]
    return outcome, [query, Query(replace(request.example, steps=()), tools, forced, True, definitions)]


def _next(made: list[Call], answer: Answer, whole: Answer | None = None) -> Answer:
    """The calls that are still to be made. `whole` has all those that the request asks for."""
    done = set(map(_given, made))
    calls = tuple(call for call in answer.calls if _given(call) not in done)
    if whole and not calls and (left := _left(whole.calls, made)):
        return replace(whole, calls=(left[0],))
    return replace(answer, calls=calls)


def _left(wanted: Sequence[Call], made: list[Call]) -> list[Call]:
    """A call that was made may differ from the one that is wanted now, as "in 20 minutes" moves with the clock."""
    left = list(wanted)
    for call in made:
        if not (same_tool := [other for other in left if other.name == call.name]):
            return []  # Another model has taken the request in hand.
        left.remove(min(same_tool, key=lambda other: _given(other) != _given(call)))
    return left


def _given(call: Call) -> Call:
    """A strict tool's null stands for an argument that was left out."""
    return Call(call.name, {name: value for name, value in call.arguments.items() if value is not None})
