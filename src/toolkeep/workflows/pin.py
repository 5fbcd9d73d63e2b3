"""Pins: cases that the user declares must stay right."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from toolkeep.data.example import Example
from toolkeep.data.reading.faults import count
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.splits import Row
from toolkeep.errors import InputError
from toolkeep.progress import Listener, ignore
from toolkeep.scoring.gate import PINS, Standing
from toolkeep.store.rows import Labels
from toolkeep.store.store import Store
from toolkeep.store.writer import writer
from toolkeep.workflows.caller import Caller
from toolkeep.workflows.plan import start
from toolkeep.workflows.result import Update

log = logging.getLogger(__name__)


def pin(
    store: str | Path,
    *paths: str | Path,
    examples: Iterable[Example] = (),
    remove: bool = False,
    mapping: Mapping[str, str] | None = None,
    progress: Listener = ignore,
) -> Update:
    """Add these cases to the gate, as a new version: an update that breaks one is refused. None is trained on.

    The result's `test` has the current answers to all pins. One that is wrong is guarded once it becomes right.
    """
    opened = Store(store)
    with writer(opened) as changing:
        plan = start(opened, "unpin" if remove else "pin")
        inputs = read_inputs(
            paths, plan.parent.known, examples=examples, mapping=mapping, need_tools=not remove
        )
        given = {example.key: example for example in inputs.train + inputs.test}
        if not given:
            raise InputError("there is nothing to pin; name a file of examples")
        called = {call.name for example in given.values() for call in example.calls}
        if not remove and (unknown := called.difference(plan.parent.catalog)):
            raise InputError(
                f"{store} cannot call {', '.join(sorted(unknown))}; teach it first, with toolkeep learn"
            )
        before = {row.key for row in plan.rows if row.split == "pin"}
        # A request with other calls takes its pin's place.
        requests = {(example.request_key, example.system) for example in given.values()}
        plan.batches = [
            [
                row
                for row in batch
                if row.split != "pin" or (row.example.request_key, row.example.system) not in requests
            ]
            for batch in plan.batches
        ]
        if not remove:
            trained = {row.example.near_key for row in plan.rows if row.split != "pin"}
            if seen := sum(example.near_key in trained for example in given.values()):
                log.warning(
                    "%s already among the examples, and will prove little",
                    count(seen, "pinned request") + (" is" if seen == 1 else " are"),
                )
            plan.batches.append([Row(example, "pin") for example in given.values()])
        pins = [row for row in plan.rows if row.split == "pin"]
        scored = Caller(store).score(list(map(Labels(plan.version).example, pins)), progress)
        if {row.key for row in pins} == before:
            return Update(plan.parent.number, changed=False, test=scored)
        plan.forget([PINS])
        version, scores = (
            plan.version,
            {tool: own for tool, own in opened.scores(plan.parent).items() if tool != PINS},
        )
        if pins:
            now = Standing.of(version.number, PINS, {o.example.key: o for o in scored.outcomes})
            version = version.but(latest=version.latest | {PINS: now}, best=version.best | {PINS: now})
            scores[PINS] = now.tally
        action = (
            f"{version.action} {count(len(before.symmetric_difference(row.key for row in pins)), 'case')}"
        )
        changing.promote(version.but(action=action, scores=scores), {}, plan.files_of_examples())
    return Update(version.number, changed=True, test=scored)
