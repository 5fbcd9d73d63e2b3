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
    """The client's own definitions of the tools. They take the place of the learned ones."""


@dataclass(frozen=True)
class Source:
    """The words of the request that an argument came from."""

    tool: str
    argument: str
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

    def to_json(self, *, explain: bool = False) -> dict[str, Any]:
        answer = {"calls": [call.to_json() for call in self.calls], "confidence": round(self.confidence, 4)}
        extra = {
            "problem": self.problem,
            "missing": list(self.missing),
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

    def answer(self, query: Query, catalog: Catalog, floor: float = 0.0) -> Answer:
        """The one way to valid calls: `call`, `eval`, the gate and the server all take it."""
        made = {call for turn in query.example.steps for call in turn.calls if not query.required}
        calls, problem, missing = [], self.problem, self.missing
        for call in self.calls:
            if call.name not in catalog or (query.tools is not None and call.name not in query.tools):
                if len(self.calls) == 1:
                    problem, missing = None, ()
                continue
            tool = query.definitions.get(call.name) or catalog[call.name]
            call = with_defaults(call, tool)
            if tool.problem(call.arguments):
                missing = tuple(dict.fromkeys((*missing, *unmet(call, tool))))
                problem = problem or _fault(call, tool)
            if call not in made:
                calls.append(call)
        if len(calls) > MAX_CALLS:
            problem = f"the request asks for more than {MAX_CALLS} calls; split it"
        if self.confidence < floor and not query.required:
            calls, missing = [], ()  # What it would ask the user for is no surer than its call.
        elif problem:
            calls = []
        return Answer(
            tuple(calls if query.parallel else calls[:1]),
            self.confidence,
            self.prompt_tokens,
            self.completion_tokens,
            problem,
            missing,
            self.explanation,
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
