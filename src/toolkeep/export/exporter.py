"""A store's version as files that other runtimes load."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from toolkeep.data.example import Example
from toolkeep.data.reading.faults import printable
from toolkeep.dialogue.conversation import Dialogue
from toolkeep.engines.auto import learner, sole_engine
from toolkeep.engines.base import Files, Query
from toolkeep.engines.method import Method
from toolkeep.errors import InputError, did_you_mean, require, require_generator
from toolkeep.export import verification
from toolkeep.export.card import model_card, tagger_card
from toolkeep.export.chat_templates import chat_template, modelfile
from toolkeep.export.destination import staged, write_manifest
from toolkeep.export.gguf_file import Precision, write_gguf
from toolkeep.export.gguf_vocabulary import adds_bos
from toolkeep.export.llama_server import find_llama_server
from toolkeep.export.onnx_folder import write_onnx
from toolkeep.export.verification import Calls, Scores
from toolkeep.progress import Listener, ignore
from toolkeep.store.store import Store
from toolkeep.tools.syntax import get_syntax
from toolkeep.workflows.refit import whole

if TYPE_CHECKING:
    from toolkeep.store.version import Version

log = logging.getLogger(__name__)

Format = Literal["hf", "gguf", "onnx"]

_FORMATS: dict[str, tuple[Format, ...]] = {"tagger": ("onnx",), "generator": ("hf", "gguf")}
"""Each engine's, the default first."""
_CARD_CASES = 64
_LOW_AGREEMENT = 0.9


@dataclass(frozen=True)
class Exported:
    """What was written. `weights` is the GGUF file, or the folder itself."""

    folder: Path
    weights: Path
    version: int
    scores: Scores | None
    format: Format


def export_model(
    store: str | Path,
    out: str | Path,
    *,
    format: Format | None = None,
    precision: Precision | None = None,
    version: int | None = None,
    verify: bool = False,
    progress: Listener = ignore,
) -> Exported:
    """Write what a version answers with, by default the current one, into the folder `out`.

    The tagger's format is `onnx`. The generator's is `hf`, or `gguf`, whose `precision` is q8_0 by default.
    `verify` scores a generator's files on every held-out case, in transformers or llama-server, and compares
    their calls with toolkeep's.
    """
    opened, out = Store(Path(store)), Path(out)
    chosen = whole(opened, version, progress=progress)
    format = _format(opened, chosen, format)
    _check(opened, chosen, format, precision, verify)
    name = opened.path.resolve().name
    precision = (precision or "q8_0") if format == "gguf" else None
    stem = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] or "model"
    weights, scores = f"{stem}-v{chosen.number}-{precision}.gguf" if precision else None, None
    with staged(out) as folder:
        tools = [tool.to_json() for tool in chosen.catalog.values()]
        _write(folder / "tools.json", json.dumps(tools, indent=2, ensure_ascii=False) + "\n")
        if format == "onnx":
            write_onnx(opened, chosen, folder)
            _write(folder / "README.md", tagger_card(name, chosen))
        else:
            own, held_out = opened.verified_files(chosen), opened.cases(chosen)
            _write_model(own, chosen, folder / (weights or ""), precision)
            if held_out and (verify or not weights):
                cases = held_out if verify else verification.spread(held_out, _CARD_CASES)
                scores = _score(own, chosen, folder / (weights or ""), cases, compare=verify)
            if weights:
                _write(folder / "Modelfile", modelfile(weights, chosen.context))
            _write(folder / "README.md", model_card(name, chosen, weights, scores, len(held_out)))
        facts = {"version": chosen.number, "format": format, "scores": scores and asdict(scores)}
        write_manifest(folder, facts)
    return Exported(out, out / (weights or ""), chosen.number, scores, format)


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")


def _format(store: Store, version: "Version", asked: Format | None) -> Format:
    if asked not in (None, *get_args(Format)):
        raise InputError(f'unknown format "{asked}"{did_you_mean(str(asked), get_args(Format))}')
    where, rebuild = f"{store.path}: version {version.number}", f"toolkeep rebuild {store.path} --engine"
    if not version.catalog:
        raise InputError(f"{where} knows no tools; teach it with: toolkeep learn {store.path} PATH")
    if (engine := sole_engine(version)) is None:
        theirs = printable(", ".join(name for name in version.catalog if not version.tagged([name])))
        raise InputError(
            f"{where} needs its generator for {theirs}, beside the tagger, and an export holds one engine. "
            f"First give every tool to the generator: {rebuild} generator"
        )
    if asked and asked not in _FORMATS[engine]:
        other = next(name for name, formats in _FORMATS.items() if asked in formats)
        raise InputError(
            f"{where} answers with the {engine}, and {asked} holds a {other}; leave --format out, "
            f"or first run: {rebuild} {other}"
        )
    return asked or _FORMATS[engine][0]


def _check(store: Store, version: "Version", format: Format, precision: str | None, verify: bool) -> None:
    """All that can be refused before the model is loaded."""
    if precision and format != "gguf":
        raise InputError("a precision is for GGUF only; add --format gguf, or leave it out")
    if precision and precision not in (precisions := ("q8_0", "f16")):
        raise InputError(f'unknown precision "{precision}"{did_you_mean(precision, precisions)}')
    if format == "onnx":
        if verify:
            raise InputError(
                "--verify is for other runtimes, and an ONNX export runs toolkeep's own code; leave it out"
            )
        return
    require_generator("exporting a generator")
    where = f"{store.path}: version {version.number}"
    if version.not_unlearned:
        raise InputError(
            f"{where} still calls the retired {', '.join(version.not_unlearned)} in other runtimes, "
            f"which do not know that they are retired; first run: toolkeep retire {store.path} --unlearn"
        )
    if verify and not store.cases(version):
        raise InputError(f"{where} has no held-out cases to verify on; teach it more, or leave out --verify")
    if format == "gguf":
        if version.syntax != "hermes":
            raise InputError(
                f"{where} writes {version.syntax} calls, which no GGUF runtime parses; "
                f"use --format hf, or first run: toolkeep rebuild {store.path} --syntax hermes"
            )
        require("gguf", "gguf")
        if verify:
            find_llama_server()


def _write_model(own: Files, version: "Version", path: Path, precision: Precision | None) -> None:
    from toolkeep.engines.generator.model.settings import Runtime
    from toolkeep.engines.generator.weights import load_version
    from toolkeep.export.hf_folder import write_hf

    log.info("Writing version %d.", version.number)
    loaded = load_version(own, version, Runtime(device="cpu", precision="fp32"))
    model, tokenizer = loaded.merged(), loaded.tokenizer
    template = chat_template(version.syntax, version.catalog, version.context, bos=adds_bos(tokenizer))
    if precision:
        write_gguf(model, tokenizer, path, chat_template=template, precision=precision)
    else:
        _compare_prompts(tokenizer, template, version, loaded.max_length)
        write_hf(model, tokenizer, path, chat_template=template, syntax=version.syntax)


def _compare_prompts(tokenizer: Any, template: str, version: "Version", max_length: int) -> None:
    """Some tokenizers split a text differently when it follows a start token that is written out."""
    from toolkeep.engines.generator.model.encoder import Encoder

    example = Example("Hello")
    encoder = Encoder(tokenizer, get_syntax(version.syntax), version.catalog, version.context, max_length)
    messages = verification.conversation(example, version.catalog)
    theirs = tokenizer.apply_chat_template(messages, chat_template=template, return_dict=False)
    if tuple(theirs) != encoder.prompt(example):
        log.warning("the chat template gives other tokens than training did; see what it costs with --verify")


def _score(own: Files, version: "Version", path: Path, cases: Sequence[Example], *, compare: bool) -> Scores:
    log.info("Scoring the export on %d held-out cases.", len(cases))
    if path.is_dir():
        runtime, theirs = verification.in_transformers(path, cases, version.syntax, version.catalog)
    else:
        runtime, theirs = verification.in_llama_server(path, cases, version.catalog)
    scores = verification.score(runtime, cases, theirs, _own_calls(own, version, cases) if compare else None)
    if scores.same_as_toolkeep is not None and scores.same_as_toolkeep < _LOW_AGREEMENT * scores.cases:
        log.warning(
            "%s gives toolkeep's calls for only %d of %d cases; toolkeep serve keeps the scores of the store",
            *(runtime, scores.same_as_toolkeep, scores.cases),
        )
    return scores


def _own_calls(own: Files, version: "Version", cases: Sequence[Example]) -> list[Calls]:
    predictions = learner(version, Method(), Dialogue).load(own, version).score(cases, ignore)
    return [
        made.answer(Query(case), version.catalog).calls for made, case in zip(predictions, cases, strict=True)
    ]
