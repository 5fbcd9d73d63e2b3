"""An update of the tagger: new heads for the tools whose examples changed, and a new router."""

import hashlib
import logging
import math
import time
import zlib
from collections import ChainMap, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from toolkeep.data.example import NO_CALL
from toolkeep.data.splits import Row
from toolkeep.engines.base import Files, Lesson, Trained
from toolkeep.engines.slots import Utterance
from toolkeep.engines.tagger import labels, pairwise, ridge
from toolkeep.engines.tagger.backbone import Backbone, description, is_foreign
from toolkeep.engines.tagger.cases import Case, Cases, Index
from toolkeep.engines.tagger.files import (
    GRAPH,
    READER,
    ROUTER,
    ROUTES,
    TOKENIZER,
    cases_file,
    head_file,
    unpack,
)
from toolkeep.engines.tagger.limits import check_text
from toolkeep.engines.tagger.predictor import Tagger
from toolkeep.engines.tagger.reader.folder import read_pinned
from toolkeep.engines.tagger.router import Router, Routing
from toolkeep.engines.tagger.routes import held_out_routes
from toolkeep.engines.tagger.settings import TaggerSettings
from toolkeep.engines.tagger.teaching import Teaching
from toolkeep.progress import Listener, Progress
from toolkeep.store import files
from toolkeep.tools.json_text import canonical

log = logging.getLogger(__name__)

_CORRECTION_WEIGHT = 3.0
_REMEMBERED_WORDS = 100_000
"""Enough that a tool's examples are read once, to be learned and then to be answered."""
_MOST_DECLINED = 2000


@dataclass
class Fitting:
    lesson: Lesson
    start: Files
    out: Path
    settings: TaggerSettings
    time_budget: float | None
    progress: Listener

    def __post_init__(self) -> None:
        self._written: dict[str, Path] = {}
        self._kept = [name for name in (GRAPH, TOKENIZER, *READER) if name in self.start]
        self._files: Files = ChainMap(self._written, self.start)  # type: ignore[arg-type]
        self._steps, self._seconds, self._cut_short = 0, 0.0, False
        self._plain_words: list[str] = []

    def run(self) -> Trained:
        self._equip()
        classes = self._classes()
        found = {name: own for name, rows in classes.items() if (own := self._unchanged(name, rows))}
        left = {name: self.settings.steps(len(rows)) for name, rows in classes.items() if name not in found}
        for name in list(left):
            share = left[name] / sum(left.values())
            seconds = max((self.time_budget or math.inf) - self._seconds, 1e-3) * share
            found[name] = self._learn(name, classes[name], seconds)
            del left[name]
        self._route({name: found[name] for name in classes}, classes)
        if len(self._plain_words) >= 20 and is_foreign(self._backbone.encoder.vocabulary, self._plain_words):
            log.warning(
                "the encoder does not seem to know the examples' language; for another language than English, run: "
                "toolkeep rebuild DIR --encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
            )
        reason = "the time budget was spent" if self._cut_short else "each head has had its steps"
        presentations = self._steps * self.settings.batch_size
        return Trained(list(self._written), self._kept, self._steps, presentations, self._seconds, reason)

    def _write(self, name: str, data: bytes) -> None:
        files.write(self.out / name, data)
        self._written[name] = self.out / name

    def _equip(self) -> None:
        """A store has its own copy of the frozen models, so that it answers alike under any later release."""
        version = self.lesson.version
        if READER[0] not in self.start:
            for name, data in zip(READER, read_pinned(version.reader), strict=True):
                self._write(name, data)
        if version.encoder and GRAPH not in self.start:
            from toolkeep.engines.tagger.graph import convert

            log.info("Converting the encoder, which a store does once.")
            for name, data in zip((GRAPH, TOKENIZER), convert(version.encoder), strict=True):
                self._write(name, data)

    @cached_property
    def _backbone(self) -> Backbone:
        return Backbone(self._files, _REMEMBERED_WORDS)

    def _classes(self) -> dict[str, list[Row]]:
        """The generator's gate cases are left out, so that neither engine has seen them."""
        theirs, leading = set(self.lesson.version.by_generator), labels.leading_to_calls(self.lesson.rows)
        classes = defaultdict(list)
        for row in sorted(self.lesson.rows, key=lambda row: row.key):
            waits = leading and not row.example.calls and row.example.request_key in leading
            if not waits and (row.split != "gate" or theirs.isdisjoint(row.example.tools)):
                for name in row.example.tools:
                    classes[name].append(row)
        return dict(sorted(classes.items()))

    def _digest(self, name: str, rows: Sequence[Row]) -> str:
        parts = [str(name in self.lesson.version.by_generator)]
        parts += [row.key + "!" * (row.split == "correction") for row in rows]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()

    def _definition(self, name: str) -> str | None:
        tool = self.lesson.version.catalog.get(name)
        return hashlib.sha256(canonical(tool.to_openai()).encode()).hexdigest()[:16] if tool else None

    def _earlier(self, name: str) -> Cases | None:
        own = cases_file(name)
        return Cases.load(self.start[own]) if own in self.start else None

    def _unchanged(self, name: str, rows: Sequence[Row]) -> Cases | None:
        """From the starting version or, for a tool that it has finished, from an interrupted run."""
        active = name in self.lesson.version.catalog
        names = [head_file(name)] * active + [cases_file(name)]
        if all((self.out / own).exists() for own in names):
            self._written |= {own: self.out / own for own in names}
            return Cases.load(self.out / names[-1])
        taught = active and any(row.key in self.lesson.taught for row in rows)
        earlier = None if taught or not all(own in self.start for own in names) else self._earlier(name)
        if earlier is None or earlier.index.digest != self._digest(name, rows):
            return None
        if active and earlier.index.definition not in (None, self._definition(name)):
            return None
        self._kept += names
        return earlier

    def _learn(self, name: str, rows: Sequence[Row], seconds: float) -> Cases:
        version, earlier = self.lesson.version, self._earlier(name)
        labelled = labels.label(version.catalog[name], rows) if name in version.catalog else None
        units = (
            labelled.units if labelled else [unit for row in rows for unit in labels.units(name, row) or ()]
        )
        for unit in units:
            check_text(unit.utterance.words.text, unit.row.example.origin)
        index = Index(digest=self._digest(name, rows), definition=self._definition(name), cases=[])
        if labelled and units:
            known = (
                {case.key: case.fold for case in earlier.index.cases} | earlier.index.replies
                if earlier
                else {}
            )
            found = self._teach(name, labelled, index, known, seconds)
        else:
            stored = (
                dict(zip((c.key for c in earlier.index.cases), earlier.requests, strict=True))
                if earlier
                else {}
            )
            # A retired tool keeps the requests that the router had, and not its replies.
            units = [unit for unit in units if not earlier or unit.key not in earlier.index.replies]
            for done, unit in enumerate(new := [unit for unit in units if unit.key not in stored], 1):
                stored[unit.key] = self._backbone.features(unit.utterance).request
                self.progress(Progress(f"Reading {name}", done, len(new)))
            cases = [Case(u.key, u.row.example.request_key, -(u.row.split == "correction")) for u in units]
            found = Cases(
                index.model_copy(update={"cases": cases}),
                np.array([stored[u.key] for u in units], np.float16),
            )
        self._write(cases_file(name), found.encode())
        return found

    def _teach(
        self, name: str, labelled: labels.Labelled, index: Index, known: dict[str, int], seconds: float
    ) -> Cases:
        version, count = self.lesson.version, len(labelled.units)
        seed = self.lesson.seed * 2**32 + zlib.crc32(name.encode())
        teaching = Teaching(
            version.catalog[name], labelled, self._backbone, self.settings, seed, name in version.by_generator
        )
        teaching.read(lambda done: self.progress(Progress(f"Reading {name}", done, count)))
        began, total = time.monotonic(), self.settings.steps(count)

        def stepped(done: float) -> None:
            left = (time.monotonic() - began) * (1 - done) / done if done else None
            self.progress(Progress(f"Learning {name}", round(done * total), total, left))

        taught = teaching.teach(known, seconds, stepped)
        self._write(head_file(name), taught.head.encode())
        self._steps += taught.steps
        self._seconds += time.monotonic() - began
        self._cut_short |= (
            0 < taught.steps < self.settings.steps(sum(bool(unit.ways) for unit in labelled.units))
        )
        self._plain_words = [*self._plain_words, *teaching.plain_words][:2000]
        index = index.model_copy(update={"cases": taught.cases, "replies": taught.replies})
        return Cases(index, np.array(taught.requests, np.float16), taught.folds)

    def _route(self, every: dict[str, Cases], rows: dict[str, list[Row]]) -> None:
        version, found = self.lesson.version, {name: own for name, own in every.items() if own.index.cases}
        earlier = Router.load(self.start[ROUTER]).descriptions if ROUTER in self.start else {}
        texts = list(dict.fromkeys(map(description, version.catalog.values())))
        meanings = np.array(
            [earlier[text] if text in earlier else self._backbone.meaning(text) for text in texts]
        )
        if not found:
            self._write(ROUTER, Router(Routing(described=texts), {"descriptions": meanings}).encode())
            return
        corrections = {row.key: row.example for row in self.lesson.rows if row.split == "correction"}
        keys = [case.key.partition("/")[0] for own in found.values() for case in own.index.cases]
        emphasis = np.array([_CORRECTION_WEIGHT if key in corrections else 1.0 for key in keys])
        tools = {number for number, name in enumerate(found) if name in version.catalog}
        solved = ridge.solve([own.requests for own in found.values()], emphasis, tools)
        routing = Routing(
            classes=list(found),
            sizes=[len(own.requests) for own in found.values()],
            sharpness=solved.sharpness,
            duels=solved.duels,
            corrected={
                e.meaning_key: e.tools[0] for e in corrections.values() if len(e.calls) < 2 and not e.steps
            },
            described=texts,
        )
        width = len(meanings[0]) if texts else len(self._backbone.meaning(NO_CALL))
        declined = found[NO_CALL].requests[:, :width] if NO_CALL in found else np.zeros((0, width))
        declined = declined[pairwise.kept(len(declined), _MOST_DECLINED)]
        arrays = {"weights": solved.weights, "descriptions": meanings, "declined": declined}
        self._write(ROUTER, Router(routing, arrays).encode())

        def utterance(name: str, key: str) -> Utterance:
            row = by_key[key.partition("/")[0]]
            return next(unit.utterance for unit in labels.units(name, row) or () if unit.key == key)

        by_key = {row.key: row for own in rows.values() for row in own}
        kept: Files = ChainMap(self._written, _only(self.start, self._kept))  # type: ignore[arg-type]
        tagger = Tagger(kept, version.catalog, version.by_generator, version.retired, self._backbone)
        digests = {
            n: f"{self._definition(n)} {every[n].index.digest if n in every else ''}" for n in version.catalog
        }
        judged = unpack(self.start[ROUTES])[1] if ROUTES in self.start else {}
        self._write(ROUTES, held_out_routes(tagger.own, found, solved, utterance, digests, judged))


def _only(start: Files, names: Sequence[str]) -> Files:
    return start.only(names) if isinstance(start, files.Verified) else {name: start[name] for name in names}
