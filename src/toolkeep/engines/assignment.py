"""Which engine takes a tool, and why. It needs no model."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from toolkeep.data.example import NO_CALL
from toolkeep.data.reading.faults import count, printable
from toolkeep.data.splits import Row
from toolkeep.engines.base import Lesson
from toolkeep.engines.generator.model.prompt import context_needed, has_turns
from toolkeep.engines.method import Method
from toolkeep.engines.tagger import labels
from toolkeep.errors import InputError, require_generator
from toolkeep.store.version import Version
from toolkeep.tools.tool import Catalog

log = logging.getLogger(__name__)

_SHOWN, _LISTED = 3, 12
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


def arranged(lesson: Lesson, method: Method, *, fresh: bool) -> Version:
    """The version with an engine for each tool that is taught, and with what the generator reads and learns.

    `fresh` is whether the generator starts anew.
    """
    version, rows = lesson.version, lesson.rows
    if version.engine != "generator":
        taught = {name for row in rows if row.key in lesson.taught for name in row.example.tools}
        found = assign(version.catalog.only(taught), rows, generator=version.engine == "auto")
        theirs = {*version.by_generator} - taught | {n for n, own in found.items() if own.engine != "tagger"}
        version = _divided(version, theirs, rows, fresh=fresh)
        _check(version, found, method)
        _announce(found)
        known = {*version.in_generator, NO_CALL}
        rows = [row for row in rows if version.in_generator and known.issuperset(row.example.tools)]
    version = version.but(context=context_needed(row.example for row in rows))
    unread = sum(has_turns(row.example) for row in rows if row.key in lesson.taught)
    if unread and version.context == "request":
        log.warning(
            "with only %s of a conversation, the generator does not learn to read earlier turns; give more",
            count(unread, "example"),
        )
    return version


def without(version: Version, tools: Iterable[str]) -> Version:
    """The version in which the generator no longer answers for these tools."""
    return version.but(by_generator=sorted({*version.by_generator}.difference(tools)))


def after_erasure(version: Version, rows: Sequence[Row]) -> Version:
    """The version in which a tool that the generator has nothing left to learn from is the tagger's."""
    left = {name for row in rows if row.split in ("train", "correction") for name in row.example.tools}
    if version.engine == "generator" or left.issuperset(version.by_generator):
        return version
    return _divided(version, left.intersection(version.by_generator), rows, fresh=False)


def _divided(version: Version, theirs: set[str], rows: Sequence[Row], *, fresh: bool) -> Version:
    theirs = theirs & version.catalog.keys()
    # It writes a reply whole, so it must know the tools that are called beside its own.
    known = {name for row in rows if not theirs.isdisjoint(names := _named(row)) for name in names}
    if theirs and not fresh:
        known.update(version.in_generator)
    tools = [e if e.name in known else e.model_copy(update={"unlearned": e.retired}) for e in version.tools]
    return version.but(by_generator=sorted(theirs), in_generator=sorted(known), tools=tools)


def _named(row: Row) -> set[str]:
    example = row.example
    return {call.name for call in (*example.calls, *(call for turn in example.steps for call in turn.calls))}


def _check(version: Version, found: Mapping[str, Assignment], method: Method) -> None:
    """All that can be refused before the tagger has learned anything."""
    for name, own in found.items():
        if own.engine == "generator":
            require_generator(f"{name} would go to {own}. That")
        elif own.total >= own.examples:
            raise InputError(
                f"{name} would go to {own}. Use an auto store: toolkeep rebuild DIR --engine auto"
            )
    if version.by_generator:
        require_generator(f"the generator, which answers for {printable(', '.join(version.by_generator))},")
    elif method.strategy:
        raise InputError(
            "a strategy is the generator's, and every tool here is the tagger's, which forgets none. Leave "
            "--strategy out, or use a store that was made with: toolkeep init DIR --engine generator"
        )
    elif method.settings.recipe.model_dump(exclude_defaults=True, exclude={"time_budget"}):
        log.warning("the settings under recipe are the generator's, and this update trains only the tagger")


def _announce(found: Mapping[str, Assignment]) -> None:
    plain = sum(not own.strays for own in found.values())
    if plain > _LISTED:
        log.info("%d tools go to the tagger, which can express all their examples.", plain)
    for name, own in found.items():
        if own.strays or plain <= _LISTED:
            level = logging.WARNING if own.strays and own.engine == "tagger" else logging.INFO
            log.log(level, "%s goes to %s.", name, own)
