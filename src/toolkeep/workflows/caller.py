"""One version of a store, loaded and ready to answer."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.chat import request_from_messages
from toolkeep.data.reading.offered import ToolLike, as_catalog
from toolkeep.dialogue.confirming import confirmed
from toolkeep.dialogue.conversation import Dialogue
from toolkeep.dialogue.decision import decide
from toolkeep.engines.auto import generator_examples, interpreter, learner, reads_definitions
from toolkeep.engines.base import Answer, Predictor, Query
from toolkeep.engines.method import Method
from toolkeep.engines.models import blank
from toolkeep.errors import InputError, did_you_mean
from toolkeep.progress import Listener, ignore
from toolkeep.scoring.outcome import Evaluation, Outcome
from toolkeep.store.store import Store
from toolkeep.store.version import Version
from toolkeep.tools.running import Confirm, open_runner
from toolkeep.tools.tool import Catalog
from toolkeep.workflows.reading import ValueReader
from toolkeep.workflows.status import stored_examples

Request = str | Sequence[Mapping[str, Any]]
"""A request's text, or a conversation as OpenAI chat messages."""


class Caller:
    """Answers requests with one version of a store, by default the current one, and with `tools` beside its own.

    It needs no store. A call is given if its confidence reaches its tool's floor, or `floor` if that is set. Unless
    `concurrent` is true, use it from one thread at a time. `device` is the generator's; the tagger runs on the CPU.
    """

    def __init__(
        self,
        store: str | Path | None = None,
        *,
        tools: Iterable[ToolLike] = (),
        version: int | None = None,
        floor: float | None = None,
        device: Literal["auto", "cpu"] = "auto",
    ) -> None:
        if floor is not None and not 0 <= floor <= 1:
            raise InputError(f"the confidence floor {floor} must be between 0 and 1")
        if store is None and version is not None:
            raise InputError("a version is a store's; name the store, or leave the version out")
        method = Method().on(device)
        self._store, self._floor = None if store is None else Store(store), floor
        self.version = self._store.version(version) if self._store else blank()
        if self._store and self.version.refit:
            from toolkeep.workflows.refit import whole  # Its gate scores through this module.

            self.version = whole(self._store, version, device)
        given = list(tools) if isinstance(tools, Iterator) else tools
        self._tools = Catalog(tool for tool in as_catalog(given).values() if self.can_call(tool.name))
        self._functions = {tool.__name__: tool for tool in given if callable(tool)}
        learned = self.version.catalog
        self.catalog = learned.with_tools(tool.over(learned.get(name)) for name, tool in self._tools.items())
        self._predictor = None
        self._readers: dict[str, ValueReader] = {}
        # A generator that has learned nothing has no tool to call, and needs no model to say so.
        if self.version.files or reads_definitions(self.version):
            engine = learner(self.version, method, Dialogue, self._trained_on)
            files = self._store.verified_files(self.version) if self._store else {}
            self._predictor = engine.load(files, self.version)
        self.concurrent = self._predictor is None or self._predictor.concurrent

    def can_call(self, name: str) -> bool:
        """Whether a tool of this name can be called if it is offered. A retired one cannot."""
        return name in self.version.catalog or (
            name not in self.version.known and reads_definitions(self.version)
        )

    def call(
        self,
        request: Request,
        *,
        system: str | None = None,
        now: datetime | None = None,
        tools: Iterable[ToolLike] | None = None,
    ) -> Answer:
        """The calls for a request or a conversation, or a question, or neither. Each call satisfies its schema.

        `tools` are all that is on offer, learned or not, and their schemas take the place of the learned ones.
        `now` is by default the date in the system message, or else the clock.
        """
        return self.answer([self.query(request, system=system, now=now, tools=tools)])[0]

    def query(
        self,
        request: Request,
        *,
        system: str | None = None,
        now: datetime | None = None,
        tools: Iterable[ToolLike] | None = None,
    ) -> Query:
        example = Example(request) if isinstance(request, str) else request_from_messages(list(request))
        history = example.history if system is None else (Turn("system", system), *example.history)
        example = replace(example, history=history, now=now)
        if tools is None:
            return Query(example, definitions=self._tools)
        offered = {name: tool for name, tool in as_catalog(tools).items() if self.can_call(name)}
        return Query(example, frozenset(offered), definitions=offered)

    def run(
        self,
        request: Request,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        *,
        confirm: Confirm | None = None,
    ) -> list[Any]:
        """Answer a request, and return each call's result: from `functions`, or from those among the `tools`.

        A destructive call runs only if `confirm(call)` is true. If it is false, no call runs: it raises `Declined`.
        """
        with open_runner(functions={**self._functions, **(functions or {})}, confirm=confirm) as runner:
            (answer,) = self.answer([replace(self.query(request), policies=False)])
            return runner.run_all(answer.calls, self.catalog)

    def read_value(
        self,
        request: str,
        start: int,
        end: int,
        tool: str,
        argument: str,
        *,
        system: str | None = None,
        now: datetime | None = None,
    ) -> Any:
        """The value that `request[start:end]` gives an argument, such as a date for "tomorrow".

        For a list, it is one item. Raises `InputError` if the words mean no one value.
        """
        if tool not in self.catalog:
            raise InputError(f'there is no tool "{tool}"{did_you_mean(tool, self.catalog)}')
        if tool not in self._readers:
            self._readers[tool] = ValueReader(self.catalog[tool], self._examples)
        example = Example(request, history=(Turn("system", system),) if system else (), now=now)
        return self._readers[tool].read(example, start, end, argument)

    @cached_property
    def _examples(self) -> list[Example]:
        return stored_examples(self._store.path, version=self.version.number) if self._store else []

    def check(self, query: Query) -> None:
        """Raise `InputError` if the model cannot read this request."""
        if self._predictor:
            self._predictor.check(query)

    def answer(self, queries: Sequence[Query]) -> list[Answer]:
        if self._predictor is None:
            return [Answer((), 1.0) for _ in queries]
        answers = []
        for made, query in zip(self._predictor.predict(queries), queries, strict=True):
            yes = None if made.confirmed else confirmed(query, self._predictor, self.catalog, interpreter)
            answers.append(decide(yes or made, query, self.catalog, self._floor))
        return answers

    def score(
        self, examples: Sequence[Example], progress: Listener = ignore, *, held_out: bool = False
    ) -> Evaluation:
        """With `held_out`, an example that the tagger learned from is answered as if it had not."""
        if self._predictor is None:
            return Evaluation(tuple(Outcome(example, ()) for example in examples))
        found = outcomes(
            self._predictor, self.version, examples, progress, floor=self._floor, held_out=held_out
        )
        return Evaluation(tuple(found))

    def _trained_on(self) -> list[Example]:
        return generator_examples(self.version, self._store.rows(self.version) if self._store else ())


def outcomes(
    predictor: Predictor,
    version: Version,
    examples: Sequence[Example],
    progress: Listener,
    *,
    floor: float | None = None,
    held_out: bool = False,
) -> list[Outcome]:
    recalled = predictor.recall(examples) if held_out else [None] * len(examples)
    asked = [example for example, outcome in zip(examples, recalled, strict=True) if outcome is None]
    predictions, found = iter(predictor.score(asked, progress) if asked else ()), []
    for example, outcome in zip(examples, recalled, strict=True):
        if outcome is None:
            query = Query(example, policies=False)
            answer = decide(prediction := next(predictions), query, version.catalog, 0)
            other = next((call.name for call in answer.calls if call.name not in example.tools), None)
            outcome = Outcome(
                example, answer.calls, answer.confidence, answer.problem, prediction.log_probability
            )
            outcome = (
                replace(outcome, taken_by=other)
                if held_out and version.tagged(example.tools) and example.calls
                else outcome
            )
        own = max((version.catalog[call.name].floor for call in outcome.calls), default=0)
        found.append(replace(outcome, default_floor=own).at(floor))
    return found
