"""What a version starts from: its engine, and that engine's pretrained models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from toolkeep.engines import hub
from toolkeep.engines.generator.model.settings import DEFAULT_MODEL, Tuning
from toolkeep.engines.tagger.reader.folder import DEFAULT_READER, pin_reader
from toolkeep.errors import InputError, did_you_mean, require_generator
from toolkeep.store import writer
from toolkeep.store.version import Base, Engine, Version
from toolkeep.tools.syntax import get_syntax

CONVERTING = "converting an encoder"
_EARLIER_ENCODER = "sentence-transformers/all-mpnet-base-v2"
"""The default before there was a reader. Any other was the user's choice, and stays."""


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
    earlier = version.reader is None and version.encoder and version.encoder.model == _EARLIER_ENCODER
    if (reader or earlier) and not encoder:
        version = version.but(encoder=None)
    if reader or version.reader is None:
        version = version.but(reader=pin_reader(reader or DEFAULT_READER))
    if encoder and (chosen := pinned(encoder, hub.ENCODER)) != version.encoder:
        require_generator(CONVERTING)
        return version.but(encoder=chosen)
    return version


def with_base(version: Version) -> Version:
    """The version with its generator's revision, which is looked up only once a tool needs that engine."""
    unpinned = version.in_generator and not version.base.revision
    return version.but(base=pinned(version.base.model)) if unpinned else version


def pinned(model: object, kind: str = hub.CAUSAL) -> Base:
    if kind == hub.CAUSAL:
        require_generator("the generator")
    name, revision = hub.pin(str(model), kind)
    if kind == hub.CAUSAL:
        hub.load_tokenizer(name, revision)
    return Base(model=name, revision=revision)
