"""Who learns and who answers what. A version of any engine is trained and loaded through here."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from toolkeep.data.example import NO_CALL, Example
from toolkeep.data.splits import Row
from toolkeep.engines.base import Explanation, Files, Learner, Lesson, Prediction, Predictor, Query, Trained
from toolkeep.engines.generator.learner import GeneratorLearner
from toolkeep.engines.interpretation import Follower, Interpreter
from toolkeep.engines.method import Method
from toolkeep.engines.models import CONVERTING
from toolkeep.engines.tagger.files import GRAPH, READER, TOKENIZER, cases_file, head_file
from toolkeep.engines.tagger.learner import TaggerLearner
from toolkeep.engines.tagger.limits import unreadable
from toolkeep.errors import require_generator
from toolkeep.progress import Listener
from toolkeep.store.files import Verified
from toolkeep.store.rows import Labels
from toolkeep.store.version import Version
from toolkeep.tools.tool import Catalog

if TYPE_CHECKING:
    from toolkeep.scoring.outcome import Outcome

T = TypeVar("T")

_PRETRAINED = (GRAPH, TOKENIZER, *READER)
"""The tagger's files that have learned from no example."""


class Fresh(IntEnum):
    """What starts anew from its pretrained model."""

    NOTHING = 0
    SHARED_WEIGHTS = 1
    """The generator, which cannot forget one tool or one example."""
    EVERYTHING = 2


def on_main(work: Callable[[], T]) -> T:
    """Like `Processes.on_main`, but a single process is spared the import of torch."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        return work()
    require_generator("a run of several processes")
    from toolkeep.engines.generator.model.processes import processes

    return processes().on_main(work)


def learner(
    version: Version,
    method: Method,
    follow: Callable[[Follower], Predictor],
    examples: Callable[[], Iterable[Example]] = tuple,
) -> Learner:
    """`follow` makes an engine that reads one turn at a time answer whole conversations."""
    settings = method.settings
    generator = GeneratorLearner(
        settings.recipe, method.strategy, settings.strategy, settings.runtime, examples
    )
    if version.engine == "generator":
        return generator
    return _Both(TaggerLearner(settings.tagger, settings.recipe.time_budget), generator, follow)


def interpreter(catalog: Catalog) -> Interpreter:
    """One that knows only these definitions."""
    from toolkeep.engines.tagger.predictor import Tagger

    return Tagger({}, catalog).interpreter


def generator_examples(version: Version, rows: Iterable[Row]) -> list[Example]:
    """Those from which it guesses its replies, and learns which values a request must say."""
    labels, own = Labels(version), {*version.in_generator, NO_CALL}
    trained = (row for row in rows if row.split in ("train", "correction") and row.aside is None)
    return [
        labels.example(row)
        for row in trained
        if version.engine == "generator" or own.issuperset(row.example.tools)
    ]


def shared_weights(files: Files) -> Files:
    """The generator's files."""
    names = [name for name in files if not name.startswith("tagger/")]
    return files.only(names) if isinstance(files, Verified) else {name: files[name] for name in names}


def starting_files(files: Verified, fresh: Fresh, parent: Version, version: Version) -> Files:
    """What training goes on from."""
    theirs = shared_weights(files)
    kept = [name for name in files if fresh < (Fresh.SHARED_WEIGHTS if name in theirs else Fresh.EVERYTHING)]
    same = [GRAPH, TOKENIZER] * (version.encoder == parent.encoder) + [*READER] * (
        version.reader == parent.reader
    )
    return files.only([*kept, *(name for name in same if name in files)])


def reads_definitions(version: Version) -> bool:
    """Whether it can call a tool that has no examples."""
    return version.engine != "generator"


def sole_engine(version: Version) -> str | None:
    """The engine that answers for every tool, unless the tools are divided."""
    return "generator" if version.engine == "generator" else None if version.by_generator else "tagger"


def in_shared_weights(version: Version) -> set[str]:
    """The tools that the generator has learned, and would go on calling after their retirement."""
    return set(version.known if version.engine == "generator" else version.in_generator)


def default_faults(examples: Sequence[Example]) -> list[str | None]:
    """`Learner.faults` of the default engine, which needs no store."""
    return [unreadable(example.request) for example in examples]


def untested(version: Version) -> list[str]:
    """The tools that are called by their definitions alone."""
    return [n for n in version.catalog if reads_definitions(version) and head_file(n) not in version.files]


def own_files(tools: Collection[str]) -> tuple[set[str], set[str]]:
    """The names of the files that only these tools have: their heads, and what is cached of their examples."""
    return set(map(head_file, tools)), set(map(cases_file, tools))


def learned_files(version: Version) -> set[str]:
    return set(version.files).difference(_PRETRAINED)


def learned_from(version: Version, rows: Iterable[Row]) -> set[str]:
    """The names of the version's files that have learned from these rows of its own."""
    taught, names = [row for row in rows if row.split != "pin"], learned_files(version)
    theirs = set(shared_weights(dict.fromkeys(names, Path())))
    lost, known = set[str](), {*version.in_generator, NO_CALL}
    # A generator goes on from earlier weights, so it also remembers rows that were set aside since.
    if any(
        row.split != "gate" and (version.engine == "generator" or known.issuperset(row.example.tools))
        for row in taught
    ):
        lost |= theirs
    if tools := {name for row in taught if row.aside is None for name in row.example.tools}:
        # Whatever is not another tool's own counts as shared, like the router.
        lost |= names.difference(theirs, *own_files({*version.known, NO_CALL} - tools))
    return lost


def _generator_view(version: Version, tools: Collection[str]) -> Version:
    """The version as if it had a generator for these tools, and nothing else."""
    return version.but(engine="generator", tools=[entry for entry in version.tools if entry.name in tools])


def _generator_lesson(lesson: Lesson, *, fresh: bool) -> Lesson | None:
    """The generator's share of an `auto` lesson, if it has anything to learn."""
    own = {*lesson.version.in_generator, NO_CALL}
    rows = [row for row in lesson.rows if own.issuperset(row.example.tools)]
    new = own if fresh else own.difference(lesson.parent.in_generator, [NO_CALL])
    taught = {
        row.key
        for row in rows
        if row.key in lesson.taught or not (row.built_in or new.isdisjoint(row.example.tools))
    }
    if len(own) == 1 or not any(row.key in taught and row.split in ("train", "correction") for row in rows):
        return None
    return replace(lesson, version=_generator_view(lesson.version, own), rows=rows, taught=taught)


@dataclass(frozen=True)
class _Both:
    tagger: TaggerLearner
    generator: Learner
    follow: Callable[[Follower], Predictor]

    def faults(self, version: Version, examples: Sequence[Example]) -> list[str | None]:
        return self.tagger.faults(version, examples)

    def fit(self, lesson: Lesson, start: Files, out: Path, progress: Listener) -> Trained:
        if lesson.version.encoder and GRAPH not in start:
            require_generator(CONVERTING)
        first = on_main(partial(self.tagger.fit, lesson, start, out, progress))
        theirs = shared_weights(start) if lesson.version.in_generator else {}
        if (share := _generator_lesson(lesson, fresh=not theirs)) is None:
            return replace(first, kept=[*first.kept, *theirs])
        second = self.generator.fit(share, theirs, out, progress)
        return Trained(
            [*first.written, *second.written],
            first.kept,
            first.steps + second.steps,
            first.presentations + second.presentations,
            first.seconds + second.seconds,
            second.reason,
        )

    def load(self, files: Files, version: Version) -> Predictor:
        tagger = self.follow(self.tagger.load(files, version))
        if not version.by_generator:
            return tagger
        view = _generator_view(version, version.in_generator)
        return _Relay(tagger, cache(lambda: self.generator.load(shared_weights(files), view)), version)


@dataclass(frozen=True)
class _Relay:
    """The router sees each request first. The generator is loaded when one is first its own."""

    tagger: Predictor
    generator: Callable[[], Predictor]
    version: Version
    concurrent = False

    def check(self, query: Query) -> None:
        self.tagger.check(query)
        self.generator().check(query)

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        return self._relay(queries, self.tagger.predict(queries), lambda own: self.generator().predict(own))

    def score(self, examples: Sequence[Example], progress: Listener) -> list[Prediction]:
        def ask(own: Sequence[Query]) -> list[Prediction]:
            return self.generator().score([query.example for query in own], progress)

        return self._relay(list(map(Query, examples)), self.tagger.score(examples, progress), ask)

    def recall(self, cases: Sequence[Example]) -> "list[Outcome | None]":
        return self.tagger.recall(cases)

    def _relay(
        self,
        queries: Sequence[Query],
        found: list[Prediction],
        ask: Callable[[Sequence[Query]], list[Prediction]],
    ) -> list[Prediction]:
        theirs, known = {}, set(self.version.in_generator)
        for at, (query, prediction) in enumerate(zip(queries, found, strict=True)):
            made = [call.name for turn in query.example.steps for call in turn.calls]
            names = {call.name for call in prediction.calls}
            if not prediction.mine and not known.issuperset(names):
                problem = "the request's calls belong to different engines; ask for one at a time"
                found[at] = Prediction((), 0.5, problem, explanation=Explanation("tagger"))
            elif not prediction.mine or (made and not names and known.issuperset(made)):
                theirs[at] = query
        for at, prediction in zip(theirs, ask(list(theirs.values())) if theirs else (), strict=True):
            found[at] = prediction
        return found
