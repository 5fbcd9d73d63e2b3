"""A change to a store, worked out before any model is loaded."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from toolkeep.data.example import Example
from toolkeep.data.splits import Row
from toolkeep.engines.assignment import arranged
from toolkeep.engines.auto import Fresh, reads_definitions
from toolkeep.engines.base import Lesson
from toolkeep.engines.method import Method
from toolkeep.store.rows import Labels
from toolkeep.store.store import Store
from toolkeep.store.version import Version
from toolkeep.tools.changes import Change


@dataclass
class Plan:
    parent: Version
    version: Version
    """The version to be, still without its weights and scores."""
    batches: list[list[Row]]
    """Its examples, file by file."""
    taught: set[str] = field(default_factory=set)
    """The `Example.key` of each row that this change is about. Other rows are memory."""
    changes: Mapping[str, Change] = field(default_factory=dict)
    displaced: list[Row] = field(default_factory=list)
    """Gate cases that the new examples give to another tool. They are scored one last time."""
    fresh: Fresh = Fresh.NOTHING
    left_out: list[tuple[Example, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.stored = [list(batch) for batch in self.batches]
        """The parent's examples."""

    @property
    def rows(self) -> Iterator[Row]:
        """The rows in use."""
        return (row for batch in self.batches for row in batch if row.aside is None)

    def edit(self, change: Callable[[Row], Row]) -> None:
        self.batches = [[row if row.aside else change(row) for row in batch] for batch in self.batches]

    def set_aside(self) -> Counter[str]:
        return Counter(row.aside for batch in self.batches for row in batch if row.aside)

    def forget(self, tools: Collection[str]) -> None:
        """Hold these tools to no earlier score."""
        latest, best = (
            {t: s for t, s in own.items() if t not in tools}
            for own in (self.version.latest, self.version.best)
        )
        self.version = self.version.but(latest=latest, best=best)

    def start_anew(self, part: Fresh) -> None:
        self.fresh = max(self.fresh, part)
        if part is Fresh.EVERYTHING or not reads_definitions(self.version):
            self.taught = {row.key for row in self.rows if not row.built_in}

    def files_of_examples(self) -> list[list[Row] | str]:
        """A batch that has not changed is given as its checksum."""
        same = zip(self.batches, self.stored, self.parent.examples, strict=False)
        kept = [
            c if len(now) == len(was) and all(a is b for a, b in zip(now, was, strict=True)) else now
            for now, was, c in same
        ]
        return [*kept, *self.batches[len(kept) :]]

    def taught_groups(self) -> set[str]:
        labels = Labels(self.version)
        rows = [row for row in self.rows if row.key in self.taught]
        tagged = {
            tool for row in rows if self.version.tagged(row.example.tools) for tool in row.example.tools
        }
        untested = {*self.version.catalog}.difference(self.parent.catalog).union(self.changes)
        return tagged.union(*map(labels.groups, rows), untested if reads_definitions(self.version) else ())

    def lesson(self, seed: int) -> Lesson:
        return Lesson(
            self.version, self.parent, [row for row in self.rows if row.split != "pin"], self.taught, seed
        )

    @property
    def needs_training(self) -> bool:
        lesson = self.lesson(0)
        if not reads_definitions(self.version):
            return any(row.split in ("train", "correction") and row.key in self.taught for row in lesson.rows)
        before = {row.key for batch in self.stored for row in batch if not row.aside and row.split != "pin"}
        keys = {row.key for row in lesson.rows}
        if keys and (keys != before or not keys.isdisjoint(self.taught)):
            return True
        # The reader reads definitions, so a new or reworded one changes answers too. So does another floor.
        now, was = (
            [(tool.to_openai(), tool.floor) for tool in own.catalog.values()]
            for own in (self.version, self.parent)
        )
        return bool(now or keys) and (bool(self.fresh) or now != was)

    def arrange(self, method: Method) -> None:
        """Settle which engine takes each tool, and say so."""
        if self.needs_training:
            self.version = arranged(self.lesson(method.seed), method, fresh=bool(self.fresh))


def start(store: Store, action: str) -> Plan:
    """A plan that changes nothing yet."""
    parent = store.with_record(store.current())
    number = max(store.head().versions) + 1
    version = parent.but(number=number, parent=parent.number, action=action, training={}, forced=False)
    return Plan(parent, version, [store.batch(checksum) for checksum in parent.examples])
