"""The tagger's answers to its own examples, from a router and a head that each lacked the one in question."""

from collections.abc import Container
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from toolkeep.data.example import NO_CALL, Example
from toolkeep.engines.base import Files, Query
from toolkeep.engines.interpretation import prediction
from toolkeep.engines.tagger.cases import Case, Cases
from toolkeep.engines.tagger.files import ROUTES, Array, cases_file, unpack
from toolkeep.engines.tagger.head import Head
from toolkeep.engines.tagger.interpreter import TaggerInterpreter
from toolkeep.engines.tagger.router import Route, Routing
from toolkeep.errors import InputError
from toolkeep.scoring.outcome import Outcome
from toolkeep.tools.call import Call

_SAME = 0.9
"""The cosine from which a clause is taken for one that the router learned, although it was cut otherwise."""


class _Routed(NamedTuple):
    tool: str
    case: Case
    number: int
    """Among all cases."""
    row: int
    """Among its class's."""


class Recall:
    def __init__(self, interpreter: TaggerInterpreter, files: Files) -> None:
        self._interpreter, self._routed, self._folds = (
            interpreter,
            dict[str, _Routed](),
            dict[tuple[str, str], int](),
        )
        """By the example's key. One of a retired tool is asked for without its call, so by its request's key."""
        self._cases = lru_cache(8)(lambda name: Cases.load(files[cases_file(name)]))
        self._head = lru_cache(32)(self._blind_head)
        self._names, self._routes = list[str](), dict[str, Array]()
        if ROUTES in files:
            routing, self._routes = unpack(files[ROUTES])
            self._names = Routing.model_validate_json(routing).classes
        number, classes = 0, interpreter.router.sizes
        for name in [
            *classes,
            *(n for n in interpreter.catalog if n not in classes and cases_file(n) in files),
        ]:
            if cases_file(name) not in files:
                raise InputError(
                    "examples were erased from this version, and with them its held-out answers; name a file"
                )
            index, active = self._cases(name).index, name in interpreter.catalog
            for row, case in enumerate(index.cases):
                self._routed[case.key if active or name == NO_CALL else case.request_key] = _Routed(
                    name, case, number, row
                )
                number += 1
            folds = {case.key: case.fold for case in index.cases} | index.replies if active else {}
            self._folds |= {(name, key.partition("/")[0]): fold for key, fold in folds.items()}

    def _blind_head(self, name: str, fold: int) -> Head | None:
        head = self._interpreter.head(name)
        return head.without(fold, self._cases(name).folds) if head and fold >= 0 else head

    def _units(self, example: Example) -> list[_Routed]:
        keys = (
            [f"{example.key}/{number}" for number in range(len(example.calls))]
            if len(example.calls) > 1
            else [example.key]
        )
        keys = keys if example.calls or example.key in self._routed else [example.request_key]
        return [self._routed[key] for key in keys if key in self._routed and self._routed[key].case.fold >= 0]

    def without(self, example: Example) -> TaggerInterpreter:
        live, units = self._interpreter, self._units(example)
        learned = [self._cases(unit.tool).requests[unit.row].astype(np.float32) for unit in units]

        def route(request: Array, offered: Container[str]) -> Route:
            # A request's features are three blocks of length 1.
            cosines = [float(own @ request) / 3 for own in learned]
            if max(cosines, default=0) < _SAME:
                return live.route(request, offered)
            at, routes = units[int(np.argmax(cosines))].number, self._routes
            if "rivals" not in routes:
                return Route({self._names[routes["choices"][at]]: float(routes["chances"][at])})
            names = [self._names[rival] for rival in routes["rivals"][at]]
            return Route(
                dict(zip(names, routes["shares"][at].tolist(), strict=True)), float(routes["declined"][at])
            )

        return replace(
            live, route=route, head=lambda name: self._head(name, self._folds.get((name, example.key), -1))
        )

    def outcome(self, example: Example) -> Outcome | None:
        """None for one that it did not learn from, for a correction, and for a conversation."""
        catalog, units = self._interpreter.catalog, self._units(example)
        if not units or example.follows:
            return None
        unit = units[0]
        to, chance = (
            self._names[self._routes["choices"][unit.number]],
            float(self._routes["chances"][unit.number]),
        )
        if to in self._interpreter.theirs and not example.calls:
            return None
        if len(example.calls) > 1 or (not example.calls and to in catalog):
            found = prediction(self.without(example).interpret(Query(example), {}))
            answer = found.answer(Query(example), catalog)
            return Outcome(example, answer.calls, answer.confidence, answer.problem) if found.mine else None
        if not example.calls:
            return Outcome(example, (), chance)
        if to != unit.tool:  # Only that tool's name is worked out.
            return Outcome(
                example, (Call(to),) * (to in catalog), chance, taken_by=to if to in catalog else NO_CALL
            )
        case = unit.case
        calls = example.calls if case.right else () if case.arguments is None else (Call(to, case.arguments),)
        return Outcome(example, calls, chance * case.confidence, case.problem)
