"""A version's manifest: all that the store knows about it besides its weights."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from toolkeep.config import Config
from toolkeep.data.example import Context
from toolkeep.scoring.calibration import Calibration
from toolkeep.scoring.gate import Standing
from toolkeep.scoring.outcome import Tally
from toolkeep.tools.syntax import SyntaxName
from toolkeep.tools.tool import Catalog, Tool

Engine = Literal["auto", "tagger", "generator"]


class Base(Config):
    model: str
    revision: str
    """Empty until a store that may never need its generator first trains one."""


class Entry(Config):
    """A tool in a version's catalog."""

    name: str
    description: str
    parameters: dict[str, Any]
    annotations: dict[str, Any] = Field(default_factory=dict, exclude_if=lambda given: not given)
    since: int
    """The version that first had it."""
    retired: bool = False
    unlearned: bool = False
    """Whether the weights have been trained since it was retired."""

    @property
    def tool(self) -> Tool:
        return Tool(self.name, self.description, self.parameters, self.annotations)


class Refit(Config):
    """How the files that a version lost to an erasure are to be trained again."""

    seed: int
    settings: dict[str, Any]


class Version(Config):
    number: int
    parent: int | None
    action: str
    created: str
    base: Base
    syntax: SyntaxName
    tuning: dict[str, Any]
    context: Context = "request"
    engine: Engine = "generator"
    encoder: Base | None = None
    """None is the reader's own."""
    reader: Base | None = Field(default=None, exclude_if=lambda given: given is None)
    """None in a version from before there were readers, and in one without a tagger."""
    by_generator: list[str] = Field(default_factory=list)
    """Beside a tagger: the tools that the generator answers."""
    in_generator: list[str] = Field(default_factory=list)
    """Beside a tagger: the tools that the generator was trained on."""
    tools: list[Entry] = Field(default_factory=list)
    examples: list[str] = Field(default_factory=list)
    """The checksums, and so the names, of its files of examples."""
    files: dict[str, str] = Field(default_factory=dict)
    """The checksum of each of its engines' files. A version that was never trained has none."""
    homes: dict[str, int] = Field(default_factory=dict)
    """For each file that it shares, the earlier version in whose folder it is."""
    record: tuple[int, str] | None = None
    """The home and the checksum of the file with `latest` and `best`. In format 1 they are in the manifest."""
    scores: dict[str, Tally] | None = None
    """Of the tools that were scored in full with its weights. Format 1 has none."""
    latest: dict[str, Standing] = Field(default_factory=dict)
    best: dict[str, Standing] = Field(default_factory=dict)
    calibration: Calibration = Calibration()
    training: dict[str, Any] = Field(default_factory=dict)
    """How it was trained, for the record."""
    forced: bool = False
    refit: Refit | None = Field(default=None, exclude_if=lambda given: given is None)
    """Set while it lacks files, and so cannot answer. The current version never does."""
    cleansed: bool = Field(default=False, exclude_if=lambda given: not given)
    """Whether its erasures took the weights too. Earlier releases rewrote a manifest, and left those."""

    @cached_property
    def catalog(self) -> Catalog:
        """The tools that can be called."""
        return Catalog(entry.tool for entry in self.tools if not entry.retired)

    @cached_property
    def known(self) -> Catalog:
        """Retired tools too."""
        return Catalog(entry.tool for entry in self.tools)

    @property
    def models(self) -> str:
        """What it starts from, in words."""
        own = [self.encoder.model] if self.encoder else []
        own += [f'the reader "{self.reader.model}"'] if self.reader else []
        return " and ".join(own) or self.base.model

    def tagged(self, tools: Iterable[str]) -> bool:
        """Whether the tagger answers examples that call these tools."""
        return self.engine != "generator" and not any(tool in self.by_generator for tool in tools)

    @property
    def retired(self) -> list[str]:
        return [entry.name for entry in self.tools if entry.retired]

    @property
    def not_unlearned(self) -> list[str]:
        """Retired tools that the weights still call."""
        return [entry.name for entry in self.tools if entry.retired and not entry.unlearned]

    def but(self, **changes: Any) -> "Version":
        """A copy with other fields. Unlike `model_copy`, it leaves the cached catalogs behind."""
        return Version(**{name: getattr(self, name) for name in Version.model_fields} | changes)


class _Named(TypedDict):
    name: str
    retired: bool


class Outline(BaseModel):
    """The part of a manifest that a history needs. A large store's hundred manifests are slow to read whole."""

    number: int
    parent: int | None
    action: str
    created: str
    forced: bool
    tools: list[_Named]
    examples: list[str]
    scores: dict[str, Tally] | None = None
