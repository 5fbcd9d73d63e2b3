"""An engine that reads one turn at a time, made to follow a whole conversation."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cachetools import LRUCache

from toolkeep.data.example import Example, Turn
from toolkeep.dialogue import NO_CALL_REPLY
from toolkeep.dialogue.decision import decide
from toolkeep.dialogue.reply import Reply, Waiting
from toolkeep.engines.base import Answer, Explanation, Prediction, Query
from toolkeep.engines.interpretation import Follower, Interpreter, prediction
from toolkeep.engines.slots import asked_at
from toolkeep.progress import Listener, Progress
from toolkeep.scoring.outcome import Outcome

MOST_TURNS = 12
"""A request that has not had its call after so many of the user's turns has lapsed."""
_REMEMBERED_TURNS = 512


def continued(example: Example, answer: Answer, results: Sequence[str] = ()) -> tuple[Turn, ...]:
    """The conversation after an answer, where no one else writes the assistant's turns."""
    if not answer.calls:
        return (*example.turns, Turn("assistant", answer.question or NO_CALL_REPLY))
    done = zip(answer.calls, results or [""] * len(answer.calls), strict=True)
    return (
        *example.turns,
        Turn("assistant", "", answer.calls),
        *(Turn("tool", r, answers=c) for c, r in done),
    )


class Dialogue:
    concurrent = True

    def __init__(self, engine: Follower) -> None:
        self._engine = engine
        # A client sends the conversation again with each turn. Remembering its earlier turns changes no answer.
        self._after = LRUCache[object, tuple[Waiting, Any]](_REMEMBERED_TURNS)
        self._lock = threading.Lock()

    def check(self, query: Query) -> None:
        self._engine.check(query)

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        return list(map(self._predict, queries))

    def _predict(self, query: Query) -> Prediction:
        if not query.example.steps:
            return self._follow(query, self._engine.interpreter)
        if query.required:
            return prediction(self._engine.interpreter.interpret(query, {}))
        return Prediction(explanation=Explanation("tagger", reason="the request has had its calls"))

    def score(self, examples: Sequence[Example], progress: Listener) -> list[Prediction]:
        found: list[Prediction] = []
        for example in examples:
            found.append(self._predict(Query(example)))
            progress(Progress("Scoring", len(found), len(examples)))
        return found

    def recall(self, cases: Sequence[Example]) -> list[Outcome | None]:
        found = self._engine.recall(cases)
        for at, case in enumerate(cases):
            if case.follows and not case.steps:
                query = Query(case, policies=False)
                made = self._follow(query, self._engine.without(case), live=False)
                answer = decide(made, query, self._engine.interpreter.catalog, 0)
                found[at] = (
                    Outcome(case, answer.calls, answer.confidence, answer.problem) if made.mine else None
                )
        return found

    def _follow(self, query: Query, interpreter: Interpreter, *, live: bool = True) -> Prediction:
        """No head learns from a turn on the way to a call, so only the last needs the given `interpreter`."""
        example, history = query.example, query.example.history
        users = [at for at, turn in enumerate(history) if turn.role == "user"]
        called = max((at for at, turn in enumerate(history) if turn.calls), default=-1)
        since = [at for at in users if at > called]
        reply = next((turn.content for turn in history[called + 1 :] if turn.role == "assistant"), "")
        if "?" in reply:
            since = [at for at in users if at < called][-1:] + since
        digest, keys = hashlib.blake2b(), {}
        offer = (
            query.tools,
            tuple(map(id, query.definitions.values())),
            asked_at(example).isoformat(timespec="minutes"),
        )
        for at, turn in enumerate(example.turns):
            digest.update(repr(turn).encode(errors="surrogatepass"))
            keys[at] = digest.digest(), offer
        waiting: Waiting = ()
        for at in since[-MOST_TURNS:]:
            with self._lock:
                known = self._after.get(keys[at])
            if known is None:
                earlier = Example(
                    history[at].content, history=history[:at], origin=example.origin, now=example.now
                )
                waiting, _ = Reply(
                    self._engine.interpreter, replace(query, example=earlier, required=False), waiting
                ).take()
                self._remember(keys[at], waiting, query)
            waiting = known[0] if known else waiting
        waiting, made = Reply(interpreter, query, waiting).take()
        if live and not query.required:
            self._remember(keys[len(history)], waiting, query)
        return made

    def _remember(self, key: object, waiting: Waiting, query: Query) -> None:
        with self._lock:
            # It holds the definitions, so that no others can come to have their ids.
            self._after[key] = waiting, tuple(query.definitions.values())
