"""Answering with the generator."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property

from toolkeep.data.example import Example
from toolkeep.engines.base import Explanation, Prediction, Query
from toolkeep.engines.generator.grounding import Grounding
from toolkeep.engines.generator.model.decoding import Decoded, Decoder, Job
from toolkeep.engines.generator.model.drafts import Drafter
from toolkeep.engines.generator.model.grammar import Rules
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.processes import processes
from toolkeep.engines.generator.weights import encoder_for
from toolkeep.errors import InputError
from toolkeep.progress import Listener, Progress, ignore
from toolkeep.scoring.outcome import Outcome
from toolkeep.store.version import Version

_EXPLANATION = Explanation("generator")
_UNWILLING = 0.1
"""Below this chance, it would not have written a forced reply. The calibration has seen no such replies."""


class Generator:
    concurrent = False

    def __init__(
        self, model: LanguageModel, version: Version, examples: Callable[[], Iterable[Example]] = tuple
    ) -> None:
        """It takes the model over: afterwards it can no longer be trained."""
        model.freeze()
        self._version, self._examples, self._asked = version, cache(lambda: list(examples())), 0
        self.encoder = encoder_for(model, version)
        self.decoder = Decoder(model, self.encoder)

    @cached_property
    def _drafter(self) -> Drafter:
        return Drafter(self.encoder, self._examples())

    @cached_property
    def _grounding(self) -> Grounding:
        return Grounding(self.encoder.catalog, self._examples())

    def check(self, query: Query) -> None:
        self.encoder.prompt(query.example)

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        self._asked += len(queries)
        if self._asked > 1:  # A single request is answered sooner without.
            self.decoder.model.speed_up()
        jobs = {number: self._job(query) for number, query in enumerate(queries) if not self._finished(query)}
        decoded = dict(zip(jobs, self.decoder.decode(list(jobs.values())), strict=True))
        return [
            replace(self._read(decoded[number], queries[number]), prompt_tokens=len(jobs[number].prompt))
            if number in jobs
            else Prediction(explanation=_EXPLANATION)
            for number in range(len(queries))
        ]

    def _job(self, query: Query) -> Job:
        prompt = self.encoder.prompt(query.example)
        # Offered tools narrow the grammar only when one must be called. Otherwise a request for a tool
        # that is not on offer would be forced on one that is.
        offered = frozenset(self._version.catalog) if query.tools is None else query.tools
        tools = offered.intersection(self._version.catalog) if query.required else None
        rules = Rules(tools, query.required, query.parallel)
        return Job(prompt, self.decoder.limit(prompt), rules, self._drafter.draft(query.example, tools))

    def score(
        self, examples: Sequence[Example], progress: Listener = ignore, *, constrained: bool = True
    ) -> list[Prediction]:
        counter, began = itertools.count(1), time.monotonic()

        def finished() -> None:
            done = min(next(counter) * processes().size, len(examples))
            left = (time.monotonic() - began) / done * (len(examples) - done)
            progress(Progress("Scoring", done, len(examples), left))

        replies = self.decoder.decode_examples(examples, constrained=constrained, finished=finished)
        return [
            Prediction() if self._finished(Query(example)) else self._read(decoded, Query(example))
            for example, decoded in zip(examples, replies, strict=True)
        ]

    def recall(self, cases: Sequence[Example]) -> list[Outcome | None]:
        """It never trains on the gate's cases."""
        return [None] * len(cases)

    def _finished(self, query: Query) -> bool:
        """A model that never learned to read results has nothing to add once they are in."""
        return bool(query.example.steps) and self._version.context != "results" and not query.required

    def _read(self, decoded: Decoded, query: Query) -> Prediction:
        blank = Prediction(completion_tokens=decoded.tokens, explanation=_EXPLANATION)
        try:
            if not decoded.complete:
                raise InputError(f"the reply had not ended after {decoded.tokens} tokens")
            calls = self.encoder.syntax.parse(decoded.text, self.encoder.catalog)
            for problem in filter(None, map(self.encoder.catalog.problem, calls)):
                raise InputError(problem)
        except InputError as error:
            return replace(blank, confidence=0.0, problem=str(error))
        chance = decoded.log_probability
        written = replace(
            blank, confidence=self._version.calibration.confidence(chance), log_probability=chance
        )
        made = self._grounding.check(replace(written, calls=tuple(calls)), query)
        if query.required and (own := math.exp(chance)) < _UNWILLING:
            why = replace(made.explanation, unwanted=tuple(call.name for call in calls))
            return replace(made, confidence=min(made.confidence, own), explanation=why)
        return made
