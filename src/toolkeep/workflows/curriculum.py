"""From a plan's rows to what the trainer takes: the new task, and the memory of earlier ones."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from toolkeep.data.example import Example
from toolkeep.data.splits import Row
from toolkeep.data.swap import Swapper
from toolkeep.errors import InputError
from toolkeep.learning.task import Task
from toolkeep.model.encoder import Encoder, Sample
from toolkeep.store.rows import Labels
from toolkeep.workflows.plan import Plan

_MEMORY = 4096
"""Earlier examples that one run can replay. They are drawn anew for each run, evenly from all tools."""
_WATCHED_NEW, _WATCHED_OLD = 40, 8
"""Held-out examples that a check reads. These caps make its cost independent of the catalog's size."""


def curriculum(plan: Plan, encoder: Encoder, *, joint: bool, seed: int) -> tuple[Task, Task]:
    """The task to learn, and all earlier ones as one. With `joint`, everything is the task."""
    labels, rng = Labels(plan.version), random.Random(f"{seed}/{plan.version.number}")

    def sample(row: Row, example: Example | None = None) -> Sample:
        return replace(encoder.sample(example or labels.example(row)), group=labels.groups(row)[0])

    def evenly(rows: Iterable[Row], most: int) -> list[Sample]:
        groups = defaultdict(list)
        for row in rows:
            groups[labels.groups(row)[0]].append(row)
        shuffled = [rng.sample(own, len(own)) for own in rng.sample(list(groups.values()), len(groups))]
        dealt = (row for turn in itertools.zip_longest(*shuffled) for row in turn if row)
        return [sample(row) for row in itertools.islice(dealt, most)]

    new: dict[str, list[Row]] = defaultdict(list)
    old: dict[str, list[Row]] = defaultdict(list)
    for row in plan.rows:
        taught = (joint and not row.built_in) or row.example.key in plan.taught
        (new if taught else old)[row.split].append(row)
    for row in new["gate"] + new["stop"]:
        sample(row)  # An example that is too long must stop the run now, not after training.

    learned, spare = _cap_declines(new["train"] + new["correction"], labels, rng)
    swapper = Swapper(
        map(labels.example, new["train"] + old["train"] * bool(new["correction"])), encoder.catalog
    )
    samples = [sample(row) for row in learned]

    def vary(rng: random.Random) -> list[Sample]:
        # A correction is about its own words, so it keeps them half of the time.
        return [
            plain if row.split == "correction" and rng.random() < 0.5 else variant(row, plain, rng)
            for row, plain in zip(learned, samples, strict=True)
        ]

    def variant(row: Row, plain: Sample, rng: random.Random) -> Sample:
        try:
            return sample(row, swapper.vary(labels.example(row), rng))
        except InputError:  # With a longer value it no longer fits the model.
            return plain

    one_call_each = all(len(row.example.calls) < 2 for row in plan.rows)
    task = Task(
        plan.version.action.partition(" ")[2] or "all tools",
        samples,
        held_out=evenly(new["stop"], _WATCHED_NEW) + evenly(old["stop"], _WATCHED_OLD) if new["stop"] else (),
        must_fit=[sample(row) for row in new["correction"] + old["correction"]],
        vary=vary,
        tail=len(encoder.tokens(encoder.syntax.closing)) if one_call_each else 0,
    )
    return task, Task("earlier tools", evenly(old["train"] + old["correction"] + spare, _MEMORY))


def _cap_declines(rows: Sequence[Row], labels: Labels, rng: random.Random) -> tuple[list[Row], list[Row]]:
    """Declining is learned quickly, so a large retired tool must not crowd out a new one. The rest is replayed."""
    declines = [row for row in rows if row.example.calls and not labels.example(row).calls]
    others = [row for row in rows if not row.example.calls or labels.example(row).calls]
    rng.shuffle(declines)
    most = max(len(others) // 2, 8) if others else len(declines)
    return others + declines[:most], declines[most:]
