"""A change to the store that runs while the page stays open: a lesson, a pin, an erasure or a rollback."""

import logging
import threading
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from toolkeep import GateRefused, ToolkeepError, Update
from toolkeep.progress import Listener, Progress

log = logging.getLogger(__name__)


class Report(NamedTuple):
    message: str
    update: Update | None = None


Work = Callable[[Listener], Report]


class _Stopped(BaseException):
    """Like Ctrl-C, it must pass every handler on its way out."""


class Job(logging.Handler):
    """It is also the handler that keeps the work's warnings for the page."""

    def __init__(self, kind: str, work: Work) -> None:
        super().__init__(logging.WARNING)
        self.kind, self._stopping = kind, False
        self._id = uuid.uuid4().hex
        self._progress = Progress("Starting", 0, 0)
        self._warnings: list[str] = []
        self._result: dict[str, Any] | None = None
        self.thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self.thread.start()

    @property
    def running(self) -> bool:
        return self._result is None

    @property
    def refused(self) -> bool:
        return self._result is not None and self._result["state"] == "refused"

    def stop(self) -> None:
        """It ends at its next report of progress."""
        self._stopping = True

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread.ident:
            self._warnings.append(record.getMessage())

    def _advance(self, progress: Progress) -> None:
        if self._stopping:
            raise _Stopped
        self._progress = progress

    def _run(self, work: Work) -> None:
        logging.getLogger("toolkeep").addHandler(self)
        try:
            self._result = self._outcome(work)
        finally:
            logging.getLogger("toolkeep").removeHandler(self)

    def _outcome(self, work: Work) -> dict[str, Any]:
        try:
            return _ended("done", *work(self._advance))
        except GateRefused as refusal:
            message = "The gate refused this update, and the store is unchanged."
            return _ended("refused", message, Update(0, changed=False, findings=refusal.findings))
        except _Stopped:
            return _ended("stopped", "It was stopped, and the store is unchanged.")
        except ToolkeepError as error:
            return _ended("failed", str(error))
        except Exception as error:  # Or the page would wait for ever.
            log.exception("%s failed: %r", self.kind, error)
            return _ended("failed", f"It failed with {error!r}. Your decisions are saved; try again.")

    def to_json(self) -> dict[str, Any]:
        state = self._result or {"state": "running", "progress": vars(self._progress)}
        return {"id": self._id, "kind": self.kind, "warnings": list(self._warnings), **state}


def _ended(state: str, message: str, update: Update | None = None) -> dict[str, Any]:
    findings = [finding.model_dump() for finding in update.findings] if update else []
    return {
        "state": state,
        "message": message,
        "findings": findings,
        "advice": update.advice if update else (),
    }
