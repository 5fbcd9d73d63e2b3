"""What is kept of each example, so that an update need not encode or answer it again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from toolkeep.config import Config
from toolkeep.engines.tagger.files import (
    Array,
    pack,
    unpack,
)


class Case(NamedTuple):
    key: str
    request_key: str
    fold: int
    """The network that did not learn from it. A correction has -1, as all learn from it."""
    right: bool = False
    confidence: float = 1.0
    arguments: dict[str, Any] | None = None
    """That network's answer, if it was a wrong call."""
    problem: str | None = None
    fit: float = 5.0
    """The log odds that its tool fits it, by the reader and the other examples."""


class Index(Config):
    digest: str
    """Of the examples. While it stays the same, so do this file and the tool's head."""
    definition: str | None = None
    """A digest of the tool, if its head learned beside the reader, which reads descriptions."""
    cases: list[Case]
    """Those that the router learns from."""
    replies: dict[str, int] = {}  # noqa: RUF012 (pydantic copies it)
    """The fold of each that could not stand alone, by its key."""


@dataclass(frozen=True)
class Cases:
    index: Index
    requests: Array
    """The router's features."""
    folds: Mapping[str, Array] = field(default_factory=dict)
    """The networks that each lack some examples. They are kept where a case must be answered anew at each gate."""

    @classmethod
    def load(cls, path: Path) -> "Cases":
        notes, arrays = unpack(path)
        return cls(Index.model_validate_json(notes), arrays.pop("requests"), arrays)

    def encode(self) -> bytes:
        return pack(self.index, {"requests": self.requests, **self.folds})
