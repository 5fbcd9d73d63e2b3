"""The boundary around an engine, and the records that cross it. None of them holds a token or a tensor."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from toolkeep.data.example import Example
from toolkeep.progress import Listener
from toolkeep.tools.arguments import unmet, with_defaults
from toolkeep.tools.call import Call, describe
from toolkeep.tools.limits import MAX_CALLS
from toolkeep.tools.tool import Catalog, Tool

if TYPE_CHECKING:
    from toolkeep.data.splits import Row
    from toolkeep.scoring.outcome import Outcome
    from toolkeep.store.version import Version

Files = Mapping[str, Path]
"""A version's files, by name."""


@dataclass(frozen=True)
class Query:
    example: Example
    """Its calls are ignored."""
    tools: frozenset[str] | None = None
    """The tools on offer. None is all."""
    required: bool = False
    """Whether one of them must be called."""
    parallel: bool = True
    definitions: Mapping[str, Tool] = field(default_factory=dict)
    """The client's own definitions: in place of the learned ones, and of tools that were never learned."""
    policies: bool = True
    """False where a tool's `policy` is not for the answer to carry out: in scoring, and before a call is run."""

    def offered(self, name: str, catalog: Catalog) -> Tool | None:
        """The definition in force, if the tool is on offer."""
        tool = self.definitions.get(name) or catalog.get(name)
        return tool.over(catalog.get(name)) if tool and (self.tools is None or name in self.tools) else None


@dataclass(frozen=True)
class Source:
    """The words that an argument came from."""

    tool: str
    argument: str
    words: str
    start: int
    end: int
    turn: int | None = None
    """The earlier message that has them, counted from 0. None is the request."""


@dataclass(frozen=True)
class Loose:
    """Words that change what is asked, and that no argument took."""

    words: str
    start: int
    end: int


@dataclass(frozen=True)
class Explanation:
    engine: str = ""
    sources: tuple[Source, ...] = ()
    runners_up: tuple[tuple[str, float], ...] = ()
    """Other answers that were weighed, in words, each with its chance."""
    reason: str | None = None
    """Why there is no call, or why the request was read in parts."""
    loose: tuple[Loose, ...] = ()
    unwanted: tuple[str, ...] = ()
    """The tools that the request declines, or speaks of without asking for them."""


@dataclass(frozen=True)
class Answer:
    calls: tuple[Call, ...]
    confidence: float
    """The chance that the model's reply is wholly right. If a floor or an offer withheld it, it is still that."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    problem: str | None = None
    """Why there is no valid call, if the request asks for one."""
    missing: tuple[str, ...] = ()
    """Arguments that the request does not give although they are required, or gives no valid value for."""
    explanation: Explanation = field(default=Explanation(), compare=False, repr=False)
    question: str | None = None
    """What to ask the user: for what is missing, or for a yes."""
    pending: Call | None = None
    """The call that waits for the reply, with the arguments that it has so far."""
    withheld: tuple[Call, ...] = field(default=(), compare=False, repr=False)
    """The calls that a floor or a policy held back."""

    def to_json(self, *, explain: bool = False) -> dict[str, Any]:
        answer = {"calls": [call.to_json() for call in self.calls], "confidence": round(self.confidence, 4)}
        extra = {
            "problem": self.problem,
            "missing": list(self.missing),
            "question": self.question,
            "pending": self.pending and self.pending.to_json(),
            "explanation": explain and asdict(self.explanation),
        }
        return answer | {name: value for name, value in extra.items() if value}


@dataclass(frozen=True)
class Prediction:
    """What an engine makes of a query. With no calls, no problem and `mine`, it says that no call is needed."""

    calls: tuple[Call, ...] = ()
    """They may still break their schemas."""
    confidence: float = 1.0
    problem: str | None = None
    """Why the calls cannot be completed."""
    missing: tuple[str, ...] = ()
    mine: bool = True
    """False if the request is another engine's."""
    log_probability: float | None = None
    """Given by an engine whose confidence is calibrated on the gate's cases."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    explanation: Explanation = Explanation()
    rivals: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """For a missing argument, the values that nothing settles between."""
    confirmed: bool = False
    """Whether the user has said yes to these very calls."""
    confirms: bool = False
    """Whether the examples ask for a yes before such a call."""

    def answer(self, query: Query, catalog: Catalog) -> Answer:
        """The one way to valid calls: `call`, `eval`, the gate and the server all take it."""
        made = {call for turn in query.example.steps for call in turn.calls if not query.required}
        calls, problem, missing, pending = [], self.problem, self.missing, None
        for call in self.calls:
            if (tool := query.offered(call.name, catalog)) is None:
                if len(self.calls) == 1:
                    problem, missing = None, ()
                continue
            lacking = [name for name in self.missing if name not in call.arguments]
            whole = with_defaults(call, tool)
            if tool.problem(whole.arguments):
                lacking += (faulty := unmet(whole, tool))
                missing, problem = tuple(dict.fromkeys((*missing, *faulty))), problem or _fault(whole, tool)
            if pending is None and any(name.partition(".")[0] in tool.properties for name in lacking):
                pending = Call(
                    call.name, {n: value for n, value in call.arguments.items() if n not in lacking}
                )
            if whole not in made:
                calls.append(whole)
        if len(calls) > MAX_CALLS:
            problem = f"the request asks for more than {MAX_CALLS} calls; split it"
        return Answer(
            () if problem else tuple(calls),
            self.confidence,
            self.prompt_tokens,
            self.completion_tokens,
            problem,
            missing,
            self.explanation,
            pending=pending,
        )


def _fault(call: Call, tool: Tool) -> str:
    if absent := [name for name in tool.required if name not in call.arguments]:
        return f"{call.name} needs {', '.join(absent)}, which the request does not give"
    return f"{describe([call])} is not valid: {tool.problem(call.arguments)}"


@dataclass(frozen=True)
class Lesson:
    version: "Version"
    """The version to be: its catalog, and which engine takes which tool."""
    parent: "Version"
    rows: "Sequence[Row]"
    """Every example in use."""
    taught: Set[str]
    """The keys of the rows that this change is about. The others are memory."""
    seed: int = 0


@dataclass(frozen=True)
class Trained:
    written: Sequence[str] = ()
    """The names of the files that were written."""
    kept: Sequence[str] = ()
    """The names of the starting files that are still needed."""
    steps: int = 0
    presentations: int = 0
    seconds: float = 0.0
    reason: str = ""
    """Why training ended."""


class Predictor(Protocol):
    concurrent: bool
    """Whether several threads may use it at once."""

    def check(self, query: Query) -> None:
        """Raise `InputError` if it cannot read this request."""

    def predict(self, queries: Sequence[Query]) -> list[Prediction]: ...

    def score(self, examples: Sequence[Example], progress: Listener) -> list[Prediction]:
        """What `predict` gives. Knowing the right calls may make it faster, and never different."""

    def recall(self, cases: Sequence[Example]) -> "list[Outcome | None]":
        """For each case that it learned from, an answer that did not. None for the others."""


class Learner(Protocol):
    def faults(self, version: "Version", examples: Sequence[Example]) -> list[str | None]:
        """For each example, why the engine cannot read it, if it cannot."""

    def fit(self, lesson: Lesson, start: Files, out: Path, progress: Listener) -> Trained:
        """Go on from `start`, which is empty at first. `out` may hold the work of an interrupted run."""

    def load(self, files: Files, version: "Version") -> Predictor: ...
