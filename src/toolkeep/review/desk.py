"""One review of one store: its inbox, its decisions, and the changes that it makes."""

import logging
import threading
import time
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import toolkeep
from toolkeep import Answer, Example, InputError, StoreError, ToolkeepError, Turn
from toolkeep.data import atomic
from toolkeep.data.reading.faults import count
from toolkeep.data.reading.validation import validated
from toolkeep.data.splits import MOST_CORRECTIONS
from toolkeep.dialogue.conversation import continued
from toolkeep.progress import Listener
from toolkeep.review.cards import Kind, Label
from toolkeep.review.decisions import Decision, Decisions, as_written
from toolkeep.review.inbox import Inbox
from toolkeep.review.job import Job, Report, Work
from toolkeep.review.snapshot import Snapshot, stamp
from toolkeep.scoring.advice import not_taken
from toolkeep.tools.call import calls_key

log = logging.getLogger(__name__)

_PAUSE = 0.04
"""Seconds for which the desk stays free after the page has used it, as a decision is followed by a next request."""


class Desk:
    """Use it only inside `in_use`, which gives it to one thread at a time."""

    def __init__(self, store: Path, paths: Sequence[str | Path], settings: Mapping[str, Any] | None) -> None:
        self.store, self._settings = store, settings
        self.snapshot = Snapshot(store)
        self.decisions = Decisions(store / "review" / "decisions.jsonl")
        self.inbox = Inbox(paths, self.snapshot)
        self.job: Job | None = None
        self._lock, self._used, self._closed = threading.Lock(), threading.Event(), False
        self._last_used = 0.0
        self._last_lesson: tuple[bytes, list[Decision]] | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Be the store's only review, and answer the inbox's requests in the background."""
        folder = self.decisions.path.parent
        # The system releases this lock when its holder dies, so it is never stale.
        only = FileLock(folder / ".lock", timeout=0)
        with atomic.writing(folder):
            try:
                only.acquire()
            except Timeout as error:
                raise StoreError(
                    f"another toolkeep review has {self.store} open; use the link that it printed, or stop it"
                ) from error
        worker = threading.Thread(target=self._look_ahead, daemon=True)
        try:
            with self.in_use():
                worker.start()
            yield
        finally:
            self._closed = True
            self._used.set()
            if self.job and self.job.running:
                log.info("Waiting for the %s to stop.", self.job.kind)
                self.job.stop()
            for thread in (worker, self.job and self.job.thread):
                if thread and thread.is_alive():
                    thread.join()
            only.release()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self._lock:
            if not self.busy and stamp(self.store) != self.snapshot.stamp:
                self.snapshot = Snapshot(self.store)
            self.inbox.follow(self.snapshot, self.decisions.read())
            self._used.set()
            yield
            self._last_used = time.monotonic()

    def _look_ahead(self) -> None:
        while self._used.wait() and not self._closed:
            with self._lock:
                paused = time.monotonic() < self._last_used + _PAUSE
                try:
                    more = paused or (not self.busy and self.inbox.step())
                except ToolkeepError:  # The page meets the same error when it asks, and shows it.
                    more = False
                if not more and not self._closed:
                    self._used.clear()
            time.sleep(0.001)  # A lock is not fair, and the person comes first.

    @property
    def busy(self) -> bool:
        return self.job is not None and self.job.running

    def undoable(self) -> list[Decision]:
        """The decisions that the current version has not learned. A rollback makes more of them."""
        decided = self.decisions.read().values()
        return [own for own in decided if own.learned is None or own.learned not in self.snapshot.lineage]

    def waiting(self) -> list[Decision]:
        return [own for own in self.undoable() if not own.skipped]

    def labels(self) -> Mapping[str, Label]:
        """By request. A pin comes before a waiting decision, and that before a stored example."""
        pins = self.snapshot.pins
        decided = {own.key: Label("decision", own.example) for own in self.waiting() if own.key not in pins}
        return ChainMap(decided, self.snapshot.labelled)

    def after(self, example: Example) -> tuple[Turn, ...]:
        """The conversation once this request is answered. Where the person knows better, it goes on from that."""
        answer, label = self.snapshot.answer(example), self.labels().get(example.meaning_key)
        if label and calls_key(label.example.calls) != calls_key(answer.calls):
            answer = Answer(label.example.calls, 1.0)
        return continued(example, answer)

    def decide(
        self, example: Example, *, corrected: bool, in_inbox: bool = False, over: Kind | None = None
    ) -> Label | None:
        """Save it, or return the label in its way. `over` is the kind that the person has agreed to replace."""
        if example.meaning_key in self.snapshot.pins:
            raise InputError("this request is pinned, and a pin is never learned; unpin it first")
        example = as_written(validated(example, self.snapshot.catalog))
        label = self.labels().get(example.meaning_key)
        if label and label.kind != over and calls_key(label.example.calls) != calls_key(example.calls):
            return label
        self.decisions.add(Decision(example, corrected=corrected, in_inbox=in_inbox))
        return None

    def skip(self, example: Example) -> None:
        self.decisions.add(Decision(replace(example, calls=()), skipped=True, in_inbox=True))

    def undo(self, keys: Sequence[str]) -> list[Decision]:
        if self.job and self.job.running and self.job.kind == "lesson":
            raise InputError("the decisions are being learned; stop the lesson under Learn, or wait for it")
        if not (undoable := {own.key: own for own in self.undoable()}).keys() >= set(keys):
            raise InputError("that decision is undone or learned already; to undo a lesson, roll it back")
        self.decisions.undo(keys)
        return [undoable[key] for key in keys]

    def _start(self, kind: str, work: Work) -> None:
        if self.job and self.job.running:
            raise InputError(f"the {self.job.kind} is still running; wait for it to end, and try again")
        self.job = Job(kind, work)

    def stop(self) -> None:
        if self.job:
            self.job.stop()

    @property
    def forceable(self) -> bool:
        """Whether the gate refused just these decisions on just this store, so that its losses still hold."""
        refused = self.job is not None and self.job.kind == "lesson" and self.job.refused
        return refused and self._last_lesson == (self.snapshot.stamp, self.waiting())

    def learn(self, *, force: bool) -> None:
        if not (lesson := self.waiting()):
            raise InputError(
                "there is nothing to learn; first decide on some requests in Try or in the Inbox"
            )
        if force and not self.forceable:
            raise InputError("the gate has not refused these decisions; learn them, and see what it says")
        mixed = not all(own.corrected for own in lesson)

        def work(progress: Listener) -> Report:
            update = toolkeep.learn(
                self.store,
                examples=[own.example for own in lesson],
                # Every later gate holds a correction strictly, which is too much for an accepted answer.
                corrections=False if mixed else None,
                settings=self._settings,
                force=force,
                progress=progress,
            )
            left = {example.meaning_key for example, _ in update.left_out}
            taught = [own for own in lesson if own.key not in left]
            waiting = "".join(f' "{own.request}" still waits, because {why}.' for own, why in update.left_out)
            if not taught:
                raise InputError(f"No decision could be learned.{waiting}")
            with self._lock:
                self.decisions.mark_learned(taught, update.version)
            did = "learned" if update.changed else "already had"
            message = f"Version {update.version} {did} {count(len(taught), 'decision')}.{waiting}"
            fixes = [own.example for own in taught if own.corrected]
            # `learn` checks them itself only if it took them as corrections.
            if fixes and (mixed or len(lesson) > MOST_CORRECTIONS):
                untaken = not_taken(toolkeep.Caller(self.store).score(fixes).outcomes)
                update = replace(update, advice=(*untaken, *update.advice))
            return Report(message, update)

        self._start("lesson", work)
        self._last_lesson = self.snapshot.stamp, lesson

    def pin(self, example: Example, *, over: Kind | None = None) -> Label | None:
        """Like `decide`. A pin is never learned, so it takes the place of a decision even with the same calls."""
        example = validated(example, self.snapshot.catalog)
        label = self.labels().get(key := example.meaning_key)
        if label and label.kind == "pin":
            # The store replaces a pin only by one in the very same letters.
            example = replace(label.example, calls=example.calls, now=example.now)
        if label and label.kind not in (over, "example") and label != Label("pin", example):
            return label

        def work(progress: Listener) -> Report:
            update = toolkeep.pin(self.store, examples=[example], progress=progress)
            with self._lock:
                while any(own.key == key for own in self.undoable()):
                    self.decisions.undo([key])
            if update.test and any(miss.example.meaning_key == key for miss in update.test.misses):
                return Report("Pinned. The model gets it wrong today, so it is guarded once it is right.")
            return Report(f"Pinned in version {update.version}. The gate refuses an update that breaks it.")

        self._start("pin", work)
        return None

    def unpin(self, key: str) -> None:
        if not (pin := self.snapshot.pins.get(key)):
            raise InputError("that request is no longer pinned")

        def work(progress: Listener) -> Report:
            update = toolkeep.pin(self.store, examples=[pin], remove=True, progress=progress)
            return Report(f"Version {update.version} is without that pin.")

        self._start("pin", work)

    def erase(self, example: Example) -> None:
        def work(progress: Listener) -> Report:
            erased = toolkeep.erase(
                self.store, examples=[example], settings=self._settings, progress=progress
            )
            with self._lock:
                self.inbox.forget(example)
            if not erased.anything:
                raise InputError("the store no longer has that example")
            return Report(f"Erased {erased} from every version. Version {erased.version} is current.")

        self._start("erasure", work)

    def roll_back(self, version: int) -> None:
        def work(progress: Listener) -> Report:
            return Report(f"Version {toolkeep.rollback(self.store, version, progress=progress)} is current.")

        self._start("rollback", work)
