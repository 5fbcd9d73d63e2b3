"""Marking what a model wrote. A call that is malformed, fails or runs too long is a miss, never a crash."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from toolkeep.data.example import Example
from toolkeep.errors import InputError, ToolkeepError
from toolkeep.paper.benchmark import Benchmark, Score
from toolkeep.tools.call import Call, calls_key
from toolkeep.tools.json_text import dumps
from toolkeep.tools.running import open_runner
from toolkeep.tools.syntax import get_syntax

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mark:
    right: dict[Score, bool]
    result: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Failure:
    reason: str


def mark_direct(rows: Sequence[Example], texts: Sequence[str]) -> list[Mark]:
    pairs = zip(rows, texts, strict=True)
    return [Mark({"answer": text.strip() == (row.answer or "").strip()}) for row, text in pairs]


def mark_calls(
    benchmark: Benchmark, rows: Sequence[Example], texts: Sequence[str], seconds: float
) -> list[Mark]:
    syntax, catalog = get_syntax(benchmark.syntax), benchmark.catalog
    replies: list[Sequence[Call] | Failure] = []
    for text in texts:
        try:
            calls = syntax.parse(text, catalog)
        except InputError as error:
            replies.append(Failure(str(error)))
        else:
            problem = next(filter(None, map(catalog.problem, calls)), None)
            replies.append(Failure(problem) if problem else calls)
    marks = []
    for row, reply, outcome in zip(rows, replies, execute(benchmark, replies, seconds), strict=True):
        right: dict[Score, bool] = {
            "call": not isinstance(reply, Failure) and calls_key(reply) == calls_key(row.calls)
        }
        if benchmark.runnable:
            right["answer"] = outcome == row.answer
            right["both"] = right["call"] and right["answer"]
        marks.append(
            Mark(right, problem=outcome.reason) if isinstance(outcome, Failure) else Mark(right, outcome)
        )
    return marks


def ceiling(benchmark: Benchmark, seconds: float) -> dict[str, float]:
    """Each task's accuracy when the right calls are run."""
    found = {}
    for task in benchmark.tasks if benchmark.runnable else ():
        outcomes = execute(benchmark, [row.calls for row in task.test], seconds)
        found[task.name] = sum(o == row.answer for o, row in zip(outcomes, task.test, strict=True)) / len(
            outcomes
        )
        if failed := [outcome for outcome in outcomes if isinstance(outcome, Failure)]:
            log.warning(
                "%s: %d of the right calls fail; the first: %s", task.name, len(failed), failed[0].reason
            )
    return found


def execute(
    benchmark: Benchmark, replies: Sequence[Sequence[Call] | Failure], seconds: float
) -> list[str | Failure | None]:
    """What each reply's calls return, one line each, or None where the benchmark runs no tools."""
    if not benchmark.runnable:
        return [reply if isinstance(reply, Failure) else None for reply in replies]
    calls = list(dict.fromkeys(call for reply in replies if not isinstance(reply, Failure) for call in reply))
    results = dict(zip(calls, _run(benchmark, calls, seconds), strict=True))

    def outcome(reply: Sequence[Call]) -> str | Failure:
        parts = [results[call] for call in sorted(reply, key=lambda call: call.key)]
        return next((part for part in parts if isinstance(part, Failure)), None) or "\n".join(map(str, parts))

    return [reply if isinstance(reply, Failure) else outcome(reply) for reply in replies]


def _run(benchmark: Benchmark, calls: list[Call], seconds: float) -> list[str | Failure]:
    if benchmark.run is not None:
        return _run_batch(benchmark.run, calls)
    results: list[str | Failure] = []
    catalog = benchmark.catalog
    can_interrupt = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if not can_interrupt:
        log.warning("tool calls have no time limit on Windows or outside the main thread")
    with open_runner(functions=benchmark.functions) as runner:
        for call in calls:
            try:
                with _time_limit(seconds if can_interrupt else None):
                    result = runner.run(call, catalog)
                results.append(result if isinstance(result, str) else dumps(result))
            except _TooLong:
                results.append(Failure(f"{call.name} ran for more than {seconds:g} seconds"))
            except ToolkeepError as error:
                results.append(Failure(str(error)))
    return results


def _run_batch(
    run: Callable[[Sequence[Call]], Sequence[str | None]], calls: list[Call]
) -> list[str | Failure]:
    """If a batch raises, halve it until the calls to blame stand alone."""
    try:
        return (
            [Failure("the tool failed") if result is None else result for result in run(calls)]
            if calls
            else []
        )
    except (ToolkeepError, MemoryError, OSError):
        raise  # The tool itself is missing or broken, which is no fault of the call.
    except Exception as error:
        if len(calls) == 1:
            return [Failure(f"the tool failed: {type(error).__name__}: {error}")]
    half = len(calls) // 2
    return _run_batch(run, calls[:half]) + _run_batch(run, calls[half:])


class _TooLong(BaseException):
    """Not an Exception, so that a tool's own `except Exception` cannot swallow it."""


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is None:
        yield
        return

    def interrupt(*_: object) -> None:
        raise _TooLong

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
