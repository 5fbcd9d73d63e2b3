"""A change to a store, worked out before any model is loaded."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from toolkeep.data.example import NO_CALL, Example
from toolkeep.data.reading.faults import count
from toolkeep.data.splits import Row
from toolkeep.engines import hub
from toolkeep.engines.assignment import Assignment, assign
from toolkeep.engines.base import Lesson
from toolkeep.engines.generator.model.prompt import context_needed, has_turns
from toolkeep.errors import InputError
from toolkeep.store.rows import Labels
from toolkeep.store.store import Store
from toolkeep.store.version import Base, Version
from toolkeep.tools.changes import Change

log = logging.getLogger(__name__)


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
    fresh: set[str] = field(default_factory=set)
    """The engines that start anew, from their pretrained models."""
    assignments: Mapping[str, Assignment] = field(default_factory=dict)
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

    def start_anew(self, *engines: str) -> None:
        self.fresh.update(engines)
        if self.version.engine == "generator" or "tagger" in engines:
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
        return tagged.union(*map(labels.groups, rows), untested if self.version.engine != "generator" else ())

    def lesson(self, seed: int) -> Lesson:
        return Lesson(
            self.version, self.parent, [row for row in self.rows if row.split != "pin"], self.taught, seed
        )

    @property
    def needs_training(self) -> bool:
        lesson = self.lesson(0)
        if self.version.engine == "generator":
            return any(row.split in ("train", "correction") and row.key in self.taught for row in lesson.rows)
        before = {row.key for batch in self.stored for row in batch if not row.aside and row.split != "pin"}
        keys = {row.key for row in lesson.rows}
        if keys and (keys != before or not keys.isdisjoint(self.taught)):
            return True
        # The reader reads definitions, so a new or reworded one changes answers too.
        now, was = (
            [tool.to_openai() for tool in own.catalog.values()] for own in (self.version, self.parent)
        )
        return bool(now or keys) and (bool(self.fresh) or now != was)

    def arrange(self, *, whole_generator: bool = False) -> None:
        """Settle which engine takes each tool that is taught, and what the generator reads and learns."""
        version, rows = self.version, self.lesson(0).rows
        if version.engine != "generator":
            taught = {name for row in rows if row.key in self.taught for name in row.example.tools}
            self.assignments = assign(version.catalog.only(taught), rows, generator=version.engine == "auto")
            for name, own in self.assignments.items():
                if own.engine == "tagger" and own.total >= own.examples:
                    raise InputError(
                        f"{name} would go to {own}. Use an auto store: toolkeep rebuild DIR --engine auto"
                    )
            answered = {*version.by_generator} - taught | {
                n for n, a in self.assignments.items() if a.engine != "tagger"
            }
            answered &= version.catalog.keys()
            # It writes a reply whole, so it must know the tools that are called beside its own.
            known = {name for row in rows if not answered.isdisjoint(names := _named(row)) for name in names}
            if answered and "generator" not in self.fresh:
                known.update(version.in_generator)
            if whole_generator:
                known.update(version.catalog, version.in_generator)
            version = version.but(
                by_generator=sorted(answered),
                in_generator=sorted(known),
                tools=[
                    e if e.name in known else e.model_copy(update={"unlearned": e.retired})
                    for e in version.tools
                ],
            )
            rows = [row for row in rows if known and (known | {NO_CALL}).issuperset(row.example.tools)]
        self.version = version.but(context=context_needed(row.example for row in rows))
        unread = sum(has_turns(row.example) for row in rows if row.key in self.taught)
        if unread and self.version.context == "request":
            log.warning(
                "with only %s of a conversation, the generator does not learn to read earlier turns; give more",
                count(unread, "example"),
            )


def _named(row: Row) -> set[str]:
    example = row.example
    return {call.name for call in (*example.calls, *(call for turn in example.steps for call in turn.calls))}


def start(store: Store, action: str) -> Plan:
    """A plan that changes nothing yet."""
    parent = store.with_record(store.current())
    number = max(store.head().versions) + 1
    version = parent.but(number=number, parent=parent.number, action=action, training={}, forced=False)
    return Plan(parent, version, [store.batch(checksum) for checksum in parent.examples])


def pinned(model: object, kind: str = hub.CAUSAL) -> Base:
    name, revision = hub.pin(str(model), kind)
    if kind == hub.CAUSAL:
        hub.load_tokenizer(name, revision)
    return Base(model=name, revision=revision)
