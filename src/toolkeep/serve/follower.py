"""Keeps the store's current version loaded. The old one answers until the new one is ready."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from toolkeep.serve import memory
from toolkeep.serve.metrics import Metrics

if TYPE_CHECKING:
    from toolkeep.workflows.caller import Caller

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
RETRY_SECONDS = 30.0
TRIM_SECONDS = 5.0


class Follower:
    def __init__(self, current: Callable[[], int], load: Callable[[int], "Caller"], metrics: Metrics) -> None:
        self._current, self._load, self._metrics = current, load, metrics
        self.caller = load(current())
        self.problem: str | None = None
        """Why the version being served may not be the store's current one."""
        self.in_use = threading.Lock()
        """Held while a batch is decoded."""
        self._failed: int | None = None
        self._retry_at = 0.0
        metrics.version.set(self.caller.version.number)

    def run(self, stopping: threading.Event) -> None:
        trim_at = 0.0
        while not stopping.wait(POLL_SECONDS):
            if time.monotonic() >= trim_at:
                memory.trim()
                trim_at = time.monotonic() + TRIM_SECONDS
            try:
                self._follow()
            except Exception as error:
                # Whatever is wrong with the store, the loaded version can go on answering.
                problem = f"still serving version {self.caller.version.number}: {error}"
                if problem != self.problem:
                    log.warning("%s", problem)
                self.problem = problem

    def _follow(self) -> None:
        number = self._current()
        if number == self.caller.version.number:
            self.problem = None
            return
        if number == self._failed and time.monotonic() < self._retry_at:
            return
        try:
            caller = self._load(number)
        except Exception:
            self._failed, self._retry_at = number, time.monotonic() + RETRY_SECONDS
            self._metrics.loads.labels("failed").inc()
            raise
        self.caller, self.problem, self._failed = caller, None, None
        self._metrics.version.set(number)
        self._metrics.loads.labels("done").inc()
        log.info("now serving version %d", number)
        with self.in_use:  # The last batch of the old version has ended.
            memory.release()
