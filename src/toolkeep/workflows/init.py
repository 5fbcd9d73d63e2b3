"""Making a store, and choosing its engine and models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolkeep.engines.models import blank, equipped
from toolkeep.store import writer


def init(
    store: str | Path,
    *,
    engine: str | None = None,
    reader: str | Path | None = None,
    encoder: str | Path | None = None,
    model: str | Path | None = None,
    syntax: str | None = None,
    tuning: Mapping[str, Any] | None = None,
) -> None:
    """Make an empty store. `reader` and `encoder` are the tagger's, and `model` is the generator's.

    The engine is `auto`, or `generator` if only settings of the generator are given. `tuning={"method": "full"}`
    trains all of its model.
    """
    writer.check_vacant(Path(store))
    writer.create(Path(store), equipped(blank(), engine, reader, encoder, model, syntax, tuning))
