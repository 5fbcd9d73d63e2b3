"""One review of one store: its inbox, its decisions, and the changes that it makes."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import toolkeep
from toolkeep import Example, InputError, StoreError, ToolkeepError, Update
from toolkeep.data import atomic
from toolkeep.data.reading.faults import count
from toolkeep.data.reading.validation import validated
from toolkeep.progress import Listener
from toolkeep.review.decisions import Decision, Decisions, as_written
from toolkeep.review.inbox import Inbox
from toolkeep.review.job import Job, Work
from toolkeep.review.snapshot import Snapshot, stamp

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

    def decide(self, example: Example, *, corrected: bool) -> None:
        if example.meaning_key in self.snapshot.pins:
            raise InputError(
                "this request is pinned, and a pin is never learned; unpin it under Misses first"
            )
        self.decisions.add(
            Decision(as_written(validated(example, self.snapshot.catalog)), corrected=corrected)
        )

    def skip(self, example: Example) -> None:
        self.decisions.add(Decision(replace(example, calls=()), skipped=True))

    def undo(self, keys: Sequence[str]) -> None:
        if self.job and self.job.running and self.job.kind == "lesson":
            raise InputError("the decisions are being learned; stop the lesson under Learn, or wait for it")
        if not {own.key for own in self.undoable()}.issuperset(keys):
            raise InputError("that decision is undone or learned already; to undo a lesson, roll it back")
        self.decisions.undo(keys)

    def _start(self, kind: str, work: Work) -> None:
        if self.job and self.job.running:
            raise InputError(f"the {self.job.kind} is still running; wait for it to end, and try again")
        self.job = Job(kind, work)

    def stop(self) -> None:
        if self.job:
            self.job.stop()

    def learn(self, *, force: bool) -> None:
        if not (lesson := [own for own in self.undoable() if not own.skipped]):
            raise InputError(
                "there is nothing to learn; first decide on some requests in Try or in the Inbox"
            )

        def work(progress: Listener) -> tuple[str, Update]:
            update = toolkeep.learn(
                self.store,
                examples=[own.example for own in lesson],
                # Every later gate holds a correction strictly, which is too much for an accepted answer.
                corrections=None if all(own.corrected for own in lesson) else False,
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
            return f"Version {update.version} {did} {count(len(taught), 'decision')}.{waiting}", update

        self._start("lesson", work)

    def pin(self, example: Example, *, remove: bool) -> None:
        def work(progress: Listener) -> tuple[str, None]:
            update = toolkeep.pin(self.store, examples=[example], remove=remove, progress=progress)
            misses = update.test.misses if update.test else []
            if remove:
                return f"Version {update.version} is without that pin.", None
            if any(miss.example.key == example.key for miss in misses):
                return "Pinned. The model gets it wrong today, so it is guarded once it becomes right.", None
            return f"Pinned in version {update.version}. The gate refuses an update that breaks it.", None

        self._start("pin", work)

    def erase(self, example: Example) -> None:
        def work(progress: Listener) -> tuple[str, None]:
            erased = toolkeep.erase(
                self.store, examples=[example], settings=self._settings, progress=progress
            )
            with self._lock:
                self.inbox.forget(example)
            if not erased.anything:
                raise InputError("the store no longer has that example")
            return f"Erased {erased} from every version. Version {erased.version} is current.", None

        self._start("erasure", work)

    def roll_back(self, version: int) -> None:
        def work(progress: Listener) -> tuple[str, None]:
            return f"Version {toolkeep.rollback(self.store, version, progress=progress)} is current.", None

        self._start("rollback", work)
