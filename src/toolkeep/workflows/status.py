"""What a store holds. This needs no torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolkeep.data.example import Example
from toolkeep.engines.auto import untested
from toolkeep.scoring.outcome import Tally
from toolkeep.store.rows import Labels
from toolkeep.store.store import Store, past_damage
from toolkeep.store.version import Outline


@dataclass(frozen=True)
class VersionSummary:
    version: int
    parent: int | None
    action: str
    created: str
    tools: list[str]
    scores: dict[str, Tally]
    """On the gate's cases, for each tool that was scored in full with this version's weights."""
    forced: bool
    pruned: bool


@dataclass(frozen=True)
class Status:
    version: int
    model: str
    revision: str
    syntax: str
    tools: list[str]
    retired: list[str]
    not_unlearned: list[str]
    """Retired tools that the weights still call, and so an export would."""
    history: list[VersionSummary]
    engine: str = "generator"
    encoder: str | None = None
    by_generator: list[str] = field(default_factory=list)
    """The tools that the generator answers beside a tagger."""
    reader: str | None = None
    models: str = ""
    """What the version starts from, in words."""
    untested: list[str] = field(default_factory=list)
    """The tools that no example calls, so that the gate has no case for them."""

    def to_json(self) -> dict[str, Any]:
        history = [
            vars(entry) | {"scores": {tool: tally.to_json() for tool, tally in entry.scores.items()}}
            for entry in self.history
        ]
        return vars(self) | {"history": history}


def status(store: str | Path) -> Status:
    """The current version and the history. Raises `StoreError` if a file of the current version is damaged."""
    opened = Store(store)
    head = opened.head()
    current = opened.version(head.current)
    opened.check(current)
    history = []
    for outline in opened.sound(Outline):
        scores = outline.scores or {}
        if outline.scores is None:
            with past_damage():
                scores = opened.scores(opened.version(outline.number))
        tools = [tool["name"] for tool in outline.tools if not tool["retired"]]
        own = (outline.number, outline.parent, outline.action, outline.created, tools, scores, outline.forced)
        history.append(VersionSummary(*own, pruned=outline.number in head.pruned))
    return Status(
        version=current.number,
        model=current.base.model,
        revision=current.base.revision,
        syntax=current.syntax,
        tools=list(current.catalog),
        retired=current.retired,
        not_unlearned=current.not_unlearned,
        history=history,
        engine=current.engine,
        encoder=current.encoder.model if current.encoder else None,
        by_generator=current.by_generator,
        reader=current.reader.model if current.reader else None,
        models=current.models,
        untested=untested(current),
    )


def stored_examples(store: str | Path, *, version: int | None = None, pins: bool = False) -> list[Example]:
    """The examples that a version uses, or else its pins. Those of a retired tool come without its calls.

    The built-in small talk is left out, and so are examples that were set aside.
    """
    opened = Store(store)
    chosen = opened.version(version)
    own = (row for row in opened.rows(chosen) if not row.aside and not row.built_in)
    labels = Labels(chosen)
    return [labels.example(row) for row in own if (row.split == "pin") == pins]
