"""Which of a user's examples are trained on, and which are held out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from toolkeep.data.example import Example

MOST_CORRECTIONS = 12
"""So few examples, for tools that are known and unchanged, are taken to be corrections."""

Split = Literal["train", "stop", "gate", "correction", "pin"]
"""The generator ends its training by `stop` rows, and only scores `gate` rows. The tagger learns from both.
No engine learns from a `pin`."""

FEWEST_TO_HOLD_OUT = 20


@dataclass(frozen=True)
class Row:
    """An example as a store keeps it."""

    example: Example
    split: Split
    aside: str | None = None
    """Why it is no longer used, if it is not."""
    built_in: bool = False

    @property
    def key(self) -> str:
        return self.example.key


def held_out(total: int) -> dict[Split, int]:
    """How many of a tool's examples to hold out. The caps bound the cost of scoring."""
    if total < FEWEST_TO_HOLD_OUT:
        return {"gate": 0, "stop": 0}
    stop = 0 if total < 2 * FEWEST_TO_HOLD_OUT else min(max(round(0.06 * total), 4), 40)
    return {"gate": min(max(round(0.1 * total), 4), 48), "stop": stop}


def assign(examples: Sequence[Example], present: Iterable[Row], known: Mapping[str, Split]) -> list[Row]:
    """Split new examples, topping up each tool's held-out rows.

    `known` has the split of every request that was ever stored, by `near_key`. A request keeps its split, and
    near copies share one, so that no held-out case is ever trained on. The choice depends on neither the
    seed nor the order of the rows.
    """
    keys = [example.near_key for example in examples]
    counts: dict[str, Counter[Split]] = defaultdict(Counter)
    for row in present:
        if row.aside is None and not row.built_in and row.split != "pin":
            counts[row.example.tools[0]][row.split] += 1
    free: dict[str, set[str]] = defaultdict(set)
    for example, key in zip(examples, keys, strict=True):
        if key in known:
            counts[example.tools[0]][known[key]] += 1
        else:
            free[example.tools[0]].add(key)
    chosen: dict[str, Split] = {}
    for tool, own in free.items():
        # Most of a small addition must be trained on, or it would teach nothing.
        spare = sorted(own - chosen.keys())[: len(own) // 3]
        for split, wanted in held_out(counts[tool].total() + len(own)).items():
            take = max(0, wanted - counts[tool][split])
            chosen |= dict.fromkeys(spare[:take], split)
            spare = spare[take:]
    return [
        Row(example, known.get(key) or chosen.get(key, "train"))
        for example, key in zip(examples, keys, strict=True)
    ]
