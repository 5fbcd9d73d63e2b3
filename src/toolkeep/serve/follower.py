"""Keeps the store's current version loaded. The old one answers until the new one is ready."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from toolkeep.errors import ToolkeepError
from toolkeep.serve import memory
from toolkeep.serve.metrics import Metrics

if TYPE_CHECKING:
    from toolkeep.workflows.caller import Caller

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
RETRY_SECONDS = 30.0
TRIM_SECONDS = 5.0


class Stamp(NamedTuple):
    """Which version is current. The number alone would miss a store that was replaced by another."""

    number: int
    checksum: str


class Follower:
    def __init__(
        self,
        current: Callable[[], Stamp],
        withdrawn: Callable[[Stamp], bool],
        load: Callable[[int], "Caller"],
        metrics: Metrics,
    ) -> None:
        self._current, self._withdrawn, self._load, self._metrics = current, withdrawn, load, metrics
        self._stamp = current()
        self.caller = load(self._stamp.number)
        self.problem: str | None = None
        """Why the version being served may not be the store's current one."""
        self.stopped = False
        """Whether it may not answer, since it may hold what was erased or retired."""
        memory.release()
        self._in_use: dict[int, Caller] = {}
        self._replaced = False
        self._failed: Stamp | None = None
        self._retry_at = 0.0
        metrics.version.set(self._stamp.number)

    @contextmanager
    def using(self, caller: "Caller") -> Iterator[None]:
        """An old version's memory is handed back once no thread is using it."""
        self._in_use[threading.get_ident()] = caller
        try:
            yield
        finally:
            del self._in_use[threading.get_ident()]

    def run(self, stopping: threading.Event) -> None:
        trim_at = 0.0
        while not stopping.wait(POLL_SECONDS):
            if self._replaced and all(caller is self.caller for caller in self._in_use.copy().values()):
                self._replaced = False
                memory.release()
            if time.monotonic() >= trim_at:
                memory.trim()
                trim_at = time.monotonic() + TRIM_SECONDS
            try:
                self._follow()
            except Exception as error:
                still = "no longer" if self.stopped else "still"
                problem = f"{still} serving version {self._stamp.number}: {str(error) or repr(error)}"
                if problem != self.problem:
                    log.warning("%s", problem)
                self.problem = problem

    def _follow(self) -> None:
        stamp = self._current()
        if stamp == self._stamp:
            self.problem, self.stopped = None, False
            return
        if stamp == self._failed and time.monotonic() < self._retry_at:
            self._stop_if_withdrawn()  # An erasure rewrites the older versions last.
            return
        try:
            caller = self._load(stamp.number)
        except Exception:
            self._failed, self._retry_at = stamp, time.monotonic() + RETRY_SECONDS
            self._metrics.loads.labels("failed").inc()
            self._stop_if_withdrawn()
            raise
        self.caller, self._stamp, self._replaced = caller, stamp, True
        self.problem, self._failed, self.stopped = None, None, False
        self._metrics.version.set(stamp.number)
        self._metrics.loads.labels("done").inc()
        log.info("now serving version %d", stamp.number)

    def _stop_if_withdrawn(self) -> None:
        try:
            self.stopped = self._withdrawn(self._stamp)
        except ToolkeepError:  # A damaged manifest cannot tell what was retired.
            self.stopped = True
