"""Making a store, and choosing its engine and models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from toolkeep.engines import hub
from toolkeep.engines.generator.model.settings import DEFAULT_MODEL, Tuning
from toolkeep.engines.tagger.reader.folder import DEFAULT_READER, pin_reader
from toolkeep.errors import InputError, did_you_mean
from toolkeep.store import writer
from toolkeep.store.version import Base, Engine, Version
from toolkeep.tools.syntax import get_syntax
from toolkeep.workflows.plan import pinned

_EARLIER_ENCODER = "sentence-transformers/all-mpnet-base-v2"
"""The default before there was a reader. Any other was the user's choice, and stays."""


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


def blank() -> Version:
    """One that has learned nothing."""
    return Version(
        number=0,
        parent=None,
        action="init",
        created=writer.now(),
        engine="auto",
        base=Base(model=DEFAULT_MODEL, revision=""),
        syntax="hermes",
        tuning=Tuning().model_dump(),
        scores={},
    )


def equipped(
    version: Version,
    engine: str | None,
    reader: str | Path | None,
    encoder: str | Path | None,
    model: str | Path | None,
    syntax: str | None,
    tuning: Mapping[str, Any] | None,
) -> Version:
    """The version with these choices. What is not chosen stays as it is."""
    generator_only = bool(model or syntax or tuning)
    if engine is None and (encoder or reader):
        engine = "auto" if generator_only or version.engine == "generator" else version.engine
    engine = engine or ("generator" if generator_only else version.engine)
    if engine not in get_args(Engine):
        raise InputError(f'unknown engine "{engine}"{did_you_mean(engine, get_args(Engine))}')
    if engine == "generator" and (encoder or reader):
        raise InputError(
            "a reader or an encoder is the tagger's; leave it out, or use the engine auto or tagger"
        )
    if engine == "tagger" and generator_only:
        raise InputError("a model, syntax or tuning is the generator's; leave it out, or use the engine auto")
    version = version.but(
        engine=engine,
        syntax=get_syntax(syntax or version.syntax).name,
        tuning=Tuning.model_validate(version.tuning).changed(tuning or {}, "tuning").model_dump(),
        by_generator=[],
        in_generator=[],
    )
    if model or (engine == "generator" and not version.base.revision):
        version = version.but(base=pinned(model or version.base.model))
    if engine == "generator":
        return version.but(encoder=None, reader=None)
    if reader or (version.reader is None and version.encoder and version.encoder.model == _EARLIER_ENCODER):
        version = version.but(encoder=None)
    if reader or version.reader is None:
        version = version.but(reader=pin_reader(reader or DEFAULT_READER))
    return version.but(encoder=pinned(encoder, hub.ENCODER)) if encoder else version
