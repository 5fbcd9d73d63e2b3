"""An update of the tagger: new heads for the tools whose examples changed, and a new router."""

import hashlib
import logging
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from toolkeep.data.splits import Row
from toolkeep.engines.base import Files, Lesson, Trained
from toolkeep.engines.tagger import cases, labels, ridge, router
from toolkeep.engines.tagger.cases import Case, Cases
from toolkeep.engines.tagger.features import Encoder, Features
from toolkeep.engines.tagger.files import (
    GRAPH,
    ROUTER,
    ROUTES,
    TOKENIZER,
    Array,
    cases_file,
    head_file,
    pack,
)
from toolkeep.engines.tagger.limits import check_text
from toolkeep.engines.tagger.settings import TaggerSettings
from toolkeep.engines.tagger.teaching import UNRELATED, Teaching
from toolkeep.progress import Listener, Progress
from toolkeep.store import files
from toolkeep.values.words import Words

log = logging.getLogger(__name__)

_CORRECTION_WEIGHT = 3.0
_FOREIGN_PIECES = 1.6
"""Tokens a word. English has about 1.1 in an English vocabulary, and German or Spanish about 2."""
_FOREIGN_WORDS = 5
"""Fewer different words that fall into pieces are a tool's jargon, however often its examples repeat them."""


@contextmanager
def _one_thread() -> Iterator[None]:
    """A head's products are too small to share, and its weights then do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass
class Fitting:
    lesson: Lesson
    start: Files
    out: Path
    settings: TaggerSettings
    time_budget: float | None
    progress: Listener

    def __post_init__(self) -> None:
        self._written: list[str] = []
        self._kept = [name for name in (GRAPH, TOKENIZER) if name in self.start]
        self._steps, self._seconds, self._cut_short = 0, 0.0, False
        self._plain_words: list[str] = []

    def run(self) -> Trained:
        classes = self._classes()
        found = {name: own for name, rows in classes.items() if (own := self._unchanged(name, rows))}
        left = {name: self.settings.steps(len(rows)) for name, rows in classes.items() if name not in found}
        for name in list(left):
            share = left[name] / sum(left.values())
            seconds = max((self.time_budget or math.inf) - self._seconds, 1e-3) * share
            found[name] = self._learn(name, classes[name], seconds)
            del left[name]
        self._route({name: found[name] for name in classes if found[name].notes.cases})
        self._check_language()
        reason = "the time budget was spent" if self._cut_short else "each head has had its steps"
        presentations = self._steps * self.settings.batch_size
        return Trained(self._written, self._kept, self._steps, presentations, self._seconds, reason)

    def _classes(self) -> dict[str, list[Row]]:
        """The generator's gate cases are left out, so that neither engine has seen them."""
        theirs = set(self.lesson.version.by_generator)
        classes = defaultdict(list)
        for row in sorted(self.lesson.rows, key=lambda row: row.key):
            if row.split != "gate" or theirs.isdisjoint(row.example.tools):
                for name in row.example.tools:
                    classes[name].append(row)
        return dict(sorted(classes.items()))

    def _digest(self, name: str, rows: Sequence[Row]) -> str:
        parts = [str(name in self.lesson.version.by_generator)]
        parts += [row.key + "!" * (row.split == "correction") for row in rows]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()

    def _earlier(self, name: str) -> Cases | None:
        own = cases_file(name)
        return Cases.load(self.start[own]) if own in self.start else None

    def _unchanged(self, name: str, rows: Sequence[Row]) -> Cases | None:
        """From the starting version or, for a tool that it has finished, from an interrupted run."""
        active = name in self.lesson.version.catalog
        names = [head_file(name)] * active + [cases_file(name)]
        if all((self.out / own).exists() for own in names):
            self._written += names
            return Cases.load(self.out / names[-1])
        taught = active and any(row.key in self.lesson.taught for row in rows)
        earlier = None if taught or not all(own in self.start for own in names) else self._earlier(name)
        if earlier is None or earlier.notes.digest != self._digest(name, rows):
            return None
        self._kept += names
        return earlier

    def _write(self, name: str, data: bytes) -> None:
        files.write(self.out / name, data)
        self._written.append(name)

    @cached_property
    def _encoder(self) -> Encoder:
        if GRAPH in self.start:
            return Encoder(self.start[GRAPH], self.start[TOKENIZER])
        from toolkeep.engines.tagger.graph import convert

        assert self.lesson.version.encoder is not None
        log.info("Converting the encoder, which a store does once.")
        for name, data in zip((GRAPH, TOKENIZER), convert(self.lesson.version.encoder), strict=True):
            self._write(name, data)
        return Encoder(self.out / GRAPH, self.out / TOKENIZER)

    @cached_property
    def _unrelated(self) -> Array:
        return np.array(
            [own.meaning for own in self._encoder.encode(list(map(Words, UNRELATED)))], np.float32
        )

    def _encode(self, name: str, units: Sequence[labels.Unit]) -> list[Features]:
        for unit in units:
            check_text(unit.scene.words.text, unit.row.example.origin)
        texts = [unit.scene for unit in units]
        return self._encoder.read(
            texts, lambda done: self.progress(Progress(f"Reading {name}", done, len(texts)))
        )

    def _learn(self, name: str, rows: Sequence[Row], seconds: float) -> Cases:
        version, earlier = self.lesson.version, self._earlier(name)
        if name in version.catalog:
            labelled = labels.label(version.catalog[name], rows)
            units = labelled.units
        else:
            units = [unit for row in rows for unit in labels.units(name, row) or ()]
        if name in version.catalog and units:
            features = self._encode(name, units)
            known = {case.key: case.fold for case in earlier.notes.cases} if earlier else {}
            own, requests = (
                self._teach(name, labelled, features, known, seconds),
                [f.request for f in features],
            )
        else:
            stored = (
                dict(zip((c.key for c in earlier.notes.cases), earlier.requests, strict=True))
                if earlier
                else {}
            )
            new = [unit for unit in units if unit.key not in stored]
            stored |= {
                u.key: f.request for u, f in zip(new, self._encode(name, new) if new else (), strict=True)
            }
            own = [
                Case(unit.key, unit.row.example.request_key, -(unit.row.split == "correction"))
                for unit in units
            ]
            requests = [stored[unit.key] for unit in units]
        found = Cases(cases.Notes(digest=self._digest(name, rows), cases=own), np.array(requests, np.float16))
        self._write(cases_file(name), found.encode())
        return found

    def _teach(
        self,
        name: str,
        labelled: labels.Labelled,
        features: list[Features],
        known: dict[str, int],
        seconds: float,
    ) -> list[Case]:
        version, began = self.lesson.version, time.monotonic()
        seed = self.lesson.seed * 2**32 + zlib.crc32(name.encode())
        teaching = Teaching(version.catalog[name], labelled, features, self._unrelated, self.settings, seed)
        total = self.settings.steps(len(features))

        def stepped(done: float) -> None:
            left = (time.monotonic() - began) * (1 - done) / done if done else None
            self.progress(Progress(f"Learning {name}", round(done * total), total, left))

        with _one_thread():
            taught = (
                teaching.profile()
                if name in version.by_generator
                else teaching.teach(known, seconds, stepped)
            )
        self._write(head_file(name), taught.head)
        self._steps += taught.steps
        self._seconds += (spent := time.monotonic() - began)
        self._cut_short |= spent >= seconds
        for unit in labelled.units[:50]:
            marked = {at for way in unit.ways[:1] for start, end, _ in way for at in range(start, end)}
            self._plain_words += [
                w for at, w in enumerate(unit.scene.words.folded) if w.isalpha() and at not in marked
            ]
        return taught.cases

    def _route(self, found: dict[str, Cases]) -> None:
        corrections = {row.key: row for row in self.lesson.rows if row.split == "correction"}
        keys = [case.key.partition("/")[0] for own in found.values() for case in own.notes.cases]
        emphasis = np.array([_CORRECTION_WEIGHT if key in corrections else 1.0 for key in keys])
        tools = {number for number, name in enumerate(found) if name in self.lesson.version.catalog}
        solved = ridge.solve([own.requests for own in found.values()], emphasis, tools)
        numbers = {name: number for number, name in enumerate(found)}
        settled = {
            example.near_key: numbers[example.tools[0]]
            for example in (row.example for row in corrections.values())
            if len(example.calls) < 2 and not example.steps
        }
        notes = router.Notes(
            classes=list(found), sharpness=solved.sharpness, duels=solved.duels, settled=settled
        )
        self._write(ROUTER, router.Router(notes, solved.weights).encode())
        routes: dict[str, Array] = {
            "choices": solved.choices.astype(np.int32),
            "chances": solved.chances.astype(np.float16),
        }
        self._write(ROUTES, pack(notes, routes))
        # The first lesson always has small talk, so its encoder is written by now, or was by an interrupted run.
        self._written += [name for name in (GRAPH, TOKENIZER) if name not in (*self._written, *self._kept)]

    def _check_language(self) -> None:
        words = self._plain_words[:2000]
        pieces = {word: self._encoder.pieces(word) for word in set(words)}
        varied = len(words) >= 20 and sum(count > 1 for count in pieces.values()) >= _FOREIGN_WORDS
        if varied and sum(pieces[word] for word in words) > _FOREIGN_PIECES * len(words):
            log.warning(
                "the encoder does not seem to know the examples' language; for another language than English, run: "
                "toolkeep rebuild DIR --encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
            )
