"""The threads that use the model, and the order in which waiting requests get it."""

import bisect
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from toolkeep.cores import cores
from toolkeep.data.example import Example
from toolkeep.engines.base import Query
from toolkeep.serve.deciding import Handled, decide
from toolkeep.serve.follower import Follower
from toolkeep.serve.metrics import Metrics
from toolkeep.serve.request import ChatRequest

if TYPE_CHECKING:
    from toolkeep.workflows.caller import Caller

GATHER_SECONDS = 0.03
LONG_CHARACTERS = 500
YIELD_SECONDS = 0.001
"""For each of its characters, a long request lets later ones pass for this long. So none waits for ever."""
WORKERS = min(max(cores(), 2), 4)
"""At least two, so that one is always left for short requests."""


@dataclass(frozen=True, eq=False)
class _Job:
    work: ChatRequest | Query
    """A request to answer, or a query that is only to be checked."""
    long: bool
    due: float
    future: Future[Any]

    @property
    def batches(self) -> bool:
        return isinstance(self.work, ChatRequest) and not self.long


class Scheduler:
    def __init__(self, follower: Follower, max_batch: int, metrics: Metrics) -> None:
        self._follower, self._max_batch, self._metrics = follower, max_batch, metrics
        self._changed = threading.Condition()
        self._waiting: list[_Job] = []
        self._long_running = False
        self._clients = 1

    def answer(self, request: ChatRequest) -> Future[Handled]:
        """Cancelling the future takes the request out of the queue."""
        if request.example is not None:
            return self._submit(request, request.example)
        future = Future[Handled]()
        future.set_result(replace(Handled.by(self._follower.caller), refusal=request.unreadable))
        return future

    def check(self, example: Example) -> Future[None]:
        """It ends in `InputError` if the model cannot read the example."""
        return self._submit(Query(example), example)

    def workers(self) -> list[Callable[[threading.Event], None]]:
        def run(stopping: threading.Event, first: bool) -> None:
            while not (stopping.is_set() and not self._waiting):
                self._work(first)

        return [partial(run, first=number == 0) for number in range(WORKERS)]

    def _submit(self, work: ChatRequest | Query, example: Example) -> Future[Any]:
        # A client's system message is the same in all its requests, and tells none from another.
        size = sum(len(turn.content) for turn in example.turns if turn.role != "system")
        long = size > LONG_CHARACTERS
        job = _Job(work, long, time.monotonic() + long * size * YIELD_SECONDS, Future())
        with self._changed:
            bisect.insort(self._waiting, job, key=lambda job: job.due)
            self._changed.notify_all()
        job.future.add_done_callback(self._drop)
        return job.future

    def _drop(self, future: Future[Any]) -> None:
        if future.cancelled():
            with self._changed:
                self._waiting = [job for job in self._waiting if job.future is not future]

    def _work(self, first: bool) -> None:
        with self._changed:
            caller = self._follower.caller
            # A model that takes one thread at a time always gets the same one, with its pool of helpers.
            jobs = self._take(caller.concurrent) if first or caller.concurrent else []
            if not jobs:
                self._changed.wait(0.1)
                return
        with self._follower.using(caller):
            results = self._run(caller, jobs)
        with self._changed:
            self._clients = len(jobs) + len(self._waiting)
            if jobs[0].long:
                self._long_running = False
                self._changed.notify_all()
        for job, result in zip(jobs, results, strict=True):
            if isinstance(result, Exception):
                job.future.set_exception(result)
            else:
                job.future.set_result(result)

    def _take(self, concurrent: bool) -> list[_Job]:
        """Long requests run one at a time and in no batch, since a batch ends with its slowest request."""
        if not concurrent and self._waiting and self._waiting[0].batches:
            # Clients that were just answered tend to ask again at once, so they are given a moment to.
            # Otherwise they split into groups that take turns. A lone client never waits.
            expected = min(self._clients, self._max_batch)
            self._changed.wait_for(lambda: len(self._waiting) >= expected, GATHER_SECONDS)
        ready = [job for job in self._waiting if not (job.long and self._long_running)]
        if ready and ready[0].batches and not concurrent:
            ready = [job for job in ready if job.batches][: self._max_batch]
        else:
            ready = ready[:1]
        self._waiting = [job for job in self._waiting if job not in ready]
        jobs = [job for job in ready if job.future.set_running_or_notify_cancel()]
        self._long_running |= any(job.long for job in jobs)
        return jobs

    def _run(self, caller: "Caller", jobs: list[_Job]) -> Sequence[Handled | Exception | None]:
        if isinstance(query := jobs[0].work, Query):
            try:
                caller.check(query)
            except Exception as error:
                return [error]
            return [None]
        self._metrics.batch.observe(len(jobs))
        return decide(caller, [job.work for job in jobs if isinstance(job.work, ChatRequest)])
