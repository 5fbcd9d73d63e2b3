"""Bring back the examples that an earlier release set aside because it took two requests for one.

It ignored the system message, and every sign, operator, decimal mark and emoji.
"""

import logging
from dataclasses import replace

from toolkeep.data.example import Example, words
from toolkeep.data.reading.faults import count
from toolkeep.workflows.plan import Plan

log = logging.getLogger(__name__)

SUPERSEDED = "a newer example asks the same"
_LOOSELY_SUPERSEDED = "a newer example has the same request"


def bring_back(plan: Plan) -> None:
    """One whose newer example has been erased stays aside, since nothing shows that the two differed."""
    if not any(row.aside == _LOOSELY_SUPERSEDED for batch in plan.batches for row in batch):
        return
    newer, loosely_newer, restored, stale = set[object](), set[object](), 0, 0
    for batch in reversed(plan.batches):
        for at, row in enumerate(batch):
            example = row.example
            if row.aside != _LOOSELY_SUPERSEDED or _loose(example) not in loosely_newer:
                continue
            if example.meaning_key in newer:
                continue
            # What is set aside is not migrated when its tool changes.
            calls = (*example.calls, *(call for turn in example.turns for call in turn.calls))
            if any(map(plan.parent.known.problem, calls)):
                batch[at], stale = replace(row, aside="its tool changed while it was set aside"), stale + 1
                continue
            batch[at] = replace(row, example=replace(example, keyed_by_system=True), aside=None)
            plan.taught.add(batch[at].key)
            restored += 1
        examples = [row.example for row in batch if row.split != "pin"]
        newer.update(example.meaning_key for example in examples)
        loosely_newer.update(map(_loose, examples))
    if restored:
        log.info("Brought back %s that had been taken for another request.", count(restored, "example"))
    if stale:
        log.warning(
            "%s had been taken for another request, but no longer fit the tools", count(stale, "example")
        )


def _loose(example: Example) -> object:
    return tuple(tuple(words(t.content)) or t.content.strip() for t in example.turns if t.role != "system")
