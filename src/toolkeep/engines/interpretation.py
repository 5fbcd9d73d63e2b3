"""What one turn of a conversation says to a tool. An engine that gives this can be followed by `dialogue`."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from toolkeep.config import Config
from toolkeep.data.example import Example, Turn
from toolkeep.engines.base import Explanation, Loose, Prediction, Query, Source
from toolkeep.engines.slots import nested
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Catalog, Tool

if TYPE_CHECKING:
    from toolkeep.scoring.outcome import Outcome

Act = Literal["asks", "continues", "affirms", "declines"]
"""A turn that continues answers a question, or changes or repeats a call."""
Focus = Mapping[str, Collection[str] | None]
"""The tools that a conversation is about. Each has the arguments that it waits for, or None if it was called."""

_FEW_WORDS = 4


@dataclass(frozen=True)
class Given:
    """Words that are for an argument. `argument` names a field of an object as `address.city`."""

    argument: str
    value: Any
    words: str = ""
    start: int = 0
    end: int = 0
    turn: int | None = None
    many: bool = False
    """Whether it is one item of a list."""
    problem: str | None = None
    """Why they give no value."""
    rivals: tuple[Any, ...] = ()
    refers: bool = False
    """Whether they point at a value that came before."""


class Customs(Config):
    """What a tool's examples show of its conversations."""

    confirms: bool = False
    """It is called only after a yes."""
    offered: bool = True
    """False if it is never called after a yes."""
    carries: tuple[str, ...] = ()
    """The arguments that a new request takes from earlier calls and results."""


@dataclass(frozen=True)
class Interpretation:
    """One call that is asked for, whole or not. Without a tool, it is why none is."""

    tool: Tool | None = None
    acts: Mapping[Act, float] = field(default_factory=dict)
    """The chance of each thing that the turn may be to the tool."""
    chance: float = 1.0
    """That the values are right or, without a tool, that none is asked for."""
    values: tuple[Given, ...] = ()
    offered: tuple[Given, ...] = ()
    """The values in what was said before. An argument may have several to choose from."""
    customs: Customs = field(default_factory=Customs)
    mine: bool = True
    problem: str | None = None
    explanation: Explanation = field(default_factory=Explanation)
    tokens: int = 0

    @property
    def confidence(self) -> float:
        return self.chance * (sum(self.acts.values()) if self.tool else 1)

    @property
    def call(self) -> Call:
        assert self.tool is not None
        arguments: dict[str, Any] = {}
        faulty = {one.argument for one in self.values if one.problem}
        for one in (one for one in self.values if one.argument not in faulty):
            arguments[one.argument] = [*arguments.get(one.argument, ()), one.value] if one.many else one.value
        return Call(self.tool.name, self.tool.in_order(nested(self.tool, arguments)))


class Interpreter(Protocol):
    catalog: Catalog

    def interpret(self, query: Query, focus: Focus) -> list[Interpretation]:
        """The request, beside what was said just before it. There is one for each call that it asks for."""

    def values(self, tool: Tool, text: str, example: Example) -> tuple[Given, ...]:
        """Those that a text offers a tool, although it asks for nothing: a result, or the assistant's words."""

    def convert(self, tool: Tool, argument: str, value: Any, example: Example) -> Given | None:
        """A program's value as this argument takes it, if it can."""


class Follower(Protocol):
    """An engine that reads one turn at a time. Several threads may use it at once."""

    interpreter: Interpreter

    def check(self, query: Query) -> None: ...

    def without(self, example: Example) -> Interpreter:
        """As it would be if it had not learned from this example."""

    def recall(self, cases: Sequence[Example]) -> "list[Outcome | None]":
        """None also for a conversation, which it cannot follow by itself."""


def said_before(history: Sequence[Turn]) -> str:
    """What a request replies to. Where the assistant said next to nothing, that includes the last request."""
    users = [at for at, turn in enumerate(history) if turn.role == "user"]
    since = history[users[-1] + 1 :] if users else history
    said = next((turn.content.strip() for turn in reversed(since) if turn.role == "assistant"), "")
    results = [turn.content.strip() for turn in since if turn.role == "tool"]
    # A result that is passed on as it is must not be able to make an offer.
    if results and (
        not said or any(said in own or (len(own.split()) > 2 and own in said) for own in results)
    ):
        said = "Done."
    if users and len(said.split()) < _FEW_WORDS and not (said.endswith("?") and not results):
        request = history[users.pop()].content
        while users and len(request.split()) < _FEW_WORDS:  # A bare answer does not tell what it was for.
            request = f"{history[users.pop()].content} {request}"
        return f"{request} {said}".strip()
    return said


def prediction(parts: Sequence[Interpretation], *, confirmed: bool = False) -> Prediction:
    """All the calls of a turn, or none."""
    first = parts[0]
    if first.tool is None:
        return Prediction(
            (), first.chance, first.problem, prompt_tokens=first.tokens, explanation=first.explanation
        )
    calls, confidence = (
        tuple(dict.fromkeys(part.call for part in parts)),
        math.prod(p.confidence for p in parts),
    )
    if not all(part.mine for part in parts):
        return Prediction(calls, confidence, mine=False)
    given = [(part.call.name, one) for part in parts for one in part.values]
    faulty = {one.argument: one for _, one in given if one.problem}
    sources = dict.fromkeys(Source(name, g.argument, g.words, g.start, g.end, g.turn) for name, g in given)
    # Only the answer's chance is calibrated, so the others share what it leaves, and none passes it.
    others = sorted(first.explanation.runners_up, key=lambda pair: -pair[1])[: 4 * (len(parts) == 1)]
    room = min(1.0, (1 - confidence) / max(sum(chance for _, chance in others), 1e-9))
    explanation = Explanation(
        first.explanation.engine,
        tuple(sorted(sources, key=lambda s: (s.turn is None, s.turn or 0, s.start))),
        tuple((name, min(room * chance, confidence)) for name, chance in others),
        f"it asks for {len(calls)} calls" if len(calls) > 1 else None,
        tuple(Loose(g.words, g.start, g.end) for g in faulty.values() if g.turn is None),
        first.explanation.unwanted,
    )
    return Prediction(
        calls,
        confidence,
        next(filter(None, [*(part.problem for part in parts), *(g.problem for g in faulty.values())]), None),
        tuple(faulty),
        prompt_tokens=first.tokens,
        explanation=explanation,
        rivals={name: one.rivals for name, one in faulty.items() if one.rivals},
        confirmed=confirmed,
        confirms=any(part.customs.confirms for part in parts),
    )
