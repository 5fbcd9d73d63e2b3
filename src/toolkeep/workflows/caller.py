"""One version of a store, loaded and ready to answer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.chat import request_from_messages
from toolkeep.data.reading.offered import ToolLike, as_catalog
from toolkeep.engines.auto import generator_examples, learner
from toolkeep.engines.base import Answer, Predictor, Query
from toolkeep.engines.generator.model.settings import Runtime
from toolkeep.engines.method import Method, Settings
from toolkeep.errors import InputError, did_you_mean
from toolkeep.progress import Listener, ignore
from toolkeep.scoring.outcome import Evaluation, Outcome
from toolkeep.store.store import Store
from toolkeep.store.version import Version
from toolkeep.tools.running import Confirm, open_runner
from toolkeep.workflows.reading import ValueReader
from toolkeep.workflows.status import stored_examples

Request = str | Sequence[Mapping[str, Any]]
"""A request's text, or a conversation as OpenAI chat messages."""


class Caller:
    """Answers requests with one version, by default the current one.

    A reply whose confidence is below `floor` gives no call. Unless `concurrent` is true, use it from one thread
    at a time. `device` is the generator's; the tagger always runs on the CPU.
    """

    def __init__(
        self,
        store: str | Path,
        *,
        version: int | None = None,
        floor: float = 0.0,
        runtime: Runtime | None = None,
        device: Literal["auto", "cpu"] = "auto",
    ) -> None:
        if not 0 <= floor <= 1:
            raise InputError(f"the confidence floor {floor} must be between 0 and 1")
        runtime = runtime or Runtime()
        runtime = runtime if device == "auto" else runtime.changed({"device": device}, "device")
        self._store, self._floor = Store(store), floor
        self.version = self._store.version(version)
        if self.version.refit:
            from toolkeep.workflows.refit import whole  # Its gate scores through this module.

            self.version = whole(self._store, version, runtime)
        self.catalog = self.version.catalog
        self._predictor = None
        self._readers: dict[str, ValueReader] = {}
        # A store that has learned nothing has no tool to call, and needs no model to say so.
        if self.version.files:
            engine = learner(self.version, Method(settings=Settings(runtime=runtime)), self._trained_on)
            self._predictor = engine.load(self._store.verified_files(self.version), self.version)
        self.concurrent = self._predictor is None or self._predictor.concurrent

    def call(
        self,
        request: Request,
        *,
        system: str | None = None,
        now: datetime | None = None,
        tools: Iterable[ToolLike] | None = None,
    ) -> Answer:
        """The calls for a request. Each names an active tool and satisfies its schema.

        `tools` are those on offer, and their schemas take the place of the learned ones. `now` is by default the
        date in the system message, or else the clock.
        """
        example = Example(request) if isinstance(request, str) else request_from_messages(list(request))
        history = example.history if system is None else (Turn("system", system), *example.history)
        example = replace(example, history=history, now=now)
        if tools is None:
            return self.answer([Query(example)])[0]
        offered = as_catalog(tools)
        return self.answer([Query(example, frozenset(offered), definitions=offered)])[0]

    def run(
        self, request: Request, functions: Mapping[str, Callable[..., Any]], *, confirm: Confirm | None = None
    ) -> list[Any]:
        """Answer a request, and return the result of each call from the function bound to its name.

        A destructive call runs only if `confirm(call)` is true. If it is false, no call runs: it raises `Declined`.
        """
        with open_runner(functions=functions, confirm=confirm) as runner:
            return runner.run_all(self.call(request).calls, self.catalog)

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
        return stored_examples(self._store.path, version=self.version.number)

    def check(self, query: Query) -> None:
        """Raise `InputError` if the model cannot read this request."""
        if self._predictor:
            self._predictor.check(query)

    def answer(self, queries: Sequence[Query]) -> list[Answer]:
        if self._predictor is None:
            return [Answer((), 1.0) for _ in queries]
        pairs = zip(self._predictor.predict(queries), queries, strict=True)
        return [prediction.answer(query, self.catalog, self._floor) for prediction, query in pairs]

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
        return generator_examples(self.version, self._store.rows(self.version))


def outcomes(
    predictor: Predictor,
    version: Version,
    examples: Sequence[Example],
    progress: Listener,
    *,
    floor: float = 0.0,
    held_out: bool = False,
) -> list[Outcome]:
    recalled = predictor.recall(examples) if held_out else [None] * len(examples)
    asked = [example for example, outcome in zip(examples, recalled, strict=True) if outcome is None]
    predictions, found = iter(predictor.score(asked, progress) if asked else ()), []
    for example, outcome in zip(examples, recalled, strict=True):
        if outcome is None:
            answer = (prediction := next(predictions)).answer(Query(example), version.catalog, floor)
            other = next((call.name for call in answer.calls if call.name not in example.tools), None)
            outcome = Outcome(
                example, answer.calls, answer.confidence, answer.problem, prediction.log_probability
            )
            outcome = (
                replace(outcome, taken_by=other)
                if held_out and version.tagged(example.tools) and example.calls
                else outcome
            )
        found.append(outcome if outcome.confidence >= floor else replace(outcome, calls=(), taken_by=None))
    return found
