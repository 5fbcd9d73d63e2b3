"""Which engine takes a tool, and why. It needs no model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from toolkeep.data.reading.faults import count, printable
from toolkeep.data.splits import Row
from toolkeep.engines.tagger import labels
from toolkeep.tools.tool import Catalog

_SHOWN = 3
_DELIBERATE = (labels.NESTED, labels.CHAIN)
"""No one writes these by accident, as they may misspell a value."""


@dataclass(frozen=True)
class Assignment:
    engine: str
    examples: int
    strays: dict[str, list[str]]
    """Where the examples are that the tagger cannot express, by cause."""

    @property
    def total(self) -> int:
        return len({origin for origins in self.strays.values() for origin in origins})

    def __str__(self) -> str:
        if not self.strays:
            return f"the tagger, which can express each of its examples ({self.examples:,})"
        causes = "; ".join(
            f"{len(origins):,} with {cause} ({', '.join(origins[:_SHOWN])}{', ...' * (len(origins) > _SHOWN)})"
            for cause, origins in self.strays.items()
        )
        share = f"{self.total:,} of its {count(self.examples, 'example')}"
        if self.engine == "generator":
            return printable(f"the generator, since the tagger cannot express {share}: {causes}")
        return printable(
            f"the tagger, though it learns no arguments from {share}, which stay stored: {causes}"
        )


def assign(catalog: Catalog, rows: Iterable[Row], *, generator: bool = True) -> dict[str, Assignment]:
    """For each of these tools that has examples. A few strays are not worth a generator's minutes and gigabytes."""
    own = defaultdict(list)
    for row in rows:
        for name in row.example.tools:
            own[name].append(row)
    found = {}
    for name in (name for name in catalog if name in own):
        strays, examples = defaultdict(list), len(own[name])
        for example, cause in labels.label(catalog[name], own[name]).strays:
            strays[cause].append(example.origin or f'"{example.request[:60]}"')
        total = sum(map(len, strays.values()))
        deliberate = sum(len(strays.get(cause, ())) for cause in _DELIBERATE)
        needed = 2 * total > examples or total >= max(3, examples / 4) or deliberate >= max(5, examples / 20)
        found[name] = Assignment("generator" if needed and generator else "tagger", examples, dict(strays))
    return found
