"""`bench`: every combination of models, strategies, answer modes and seeds, each run once."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from toolkeep.config import Config, override
from toolkeep.engines import hub
from toolkeep.engines.generator.learning.strategies import create
from toolkeep.engines.generator.model.settings import DEFAULT_MODEL
from toolkeep.engines.tagger.reader.folder import DEFAULT_READER, pin_reader
from toolkeep.errors import InputError, did_you_mean, require_generator
from toolkeep.paper import sources
from toolkeep.paper.benchmark import Benchmark
from toolkeep.paper.folder import Cell, SweepFolder
from toolkeep.paper.results import Run
from toolkeep.paper.settings import PRESETS, Settings, check_preset
from toolkeep.progress import Listener, ignore
from toolkeep.store.version import Engine

MODELS = (DEFAULT_MODEL,)
STRATEGIES = ("sequential", "mixed", "replay")
ANSWERS = ("tools",)


def run_benchmark(
    benchmark: str | Path | Benchmark,
    out: str | Path,
    *,
    preset: str = "quick",
    engine: str = "generator",
    encoder: str | Path | None = None,
    models: Sequence[str] = MODELS,
    strategies: Sequence[str] = STRATEGIES,
    answers: Sequence[str] = ANSWERS,
    seeds: int = 1,
    first_seed: int = 0,
    data: str | Path | None = None,
    module: str | None = None,
    config: str | Path | None = None,
    overrides: Mapping[str, Any] | Iterable[str] = (),
    progress: Listener = ignore,
) -> list[Run]:
    """Run the cells that `out` still lacks, and return the finished ones of those asked for.

    `overrides` change the preset after the TOML file `config` has: a mapping, or `NAME=VALUE` texts.
    The engine `tagger` runs one cell for each seed, with `encoder`, and `auto` runs those beside the generator's.
    """
    require_generator("a benchmark", "paper")
    from toolkeep.engines.generator.model.processes import processes
    from toolkeep.paper.running import run_cells
    from toolkeep.paper.tagger_cell import READER, TAGGER

    check_preset(preset)
    if engine not in (engines := get_args(Engine)):
        raise InputError(f'unknown engine "{engine}"{did_you_mean(engine, engines)}')
    if encoder and engine == "generator":
        raise InputError("an encoder is the tagger's; add --engine tagger")
    models, strategies, answers = (_names(names) for names in (models, strategies, answers))
    for mode in set(answers) - {"tools", "direct"}:
        raise InputError(f'unknown answer mode "{mode}"{did_you_mean(mode, ("tools", "direct"))}')
    if not (models and strategies and answers and seeds > 0):
        raise InputError("a sweep needs at least one model, strategy, answer mode and seed")
    if first_seed < 0:
        raise InputError(f"the first seed is {first_seed}; seeds start at 0")
    if not isinstance(benchmark, Benchmark):
        benchmark = sources.load(str(benchmark), None if data is None else Path(data))
    benchmark.check()
    settings = PRESETS[preset](benchmark.name, len(benchmark.tasks))
    settings = override(settings, None if config is None else Path(config))
    if isinstance(overrides, Mapping):
        settings = settings.changed(overrides)
    else:
        settings = override(settings, None, overrides)
    settings.runtime.announce()
    if engine == TAGGER and (models, strategies, answers) != (list(MODELS), list(STRATEGIES), list(ANSWERS)):
        raise InputError(
            "models, strategies and direct answers are the generator's; run both with --engine auto"
        )
    for name in strategies:
        create(name, settings.strategy)
    pinned = dict(hub.pin(name) for name in models if engine != TAGGER)
    kinds: list[tuple[str, str, str, Config]] = [
        (model, mode, name, settings.strategy)
        for model, mode, name in itertools.product(pinned, answers, strategies)
    ]
    if engine != "generator":
        if processes().size > 1:
            raise InputError("the tagger trains in one process; run it without torchrun")
        name, pinned[name] = (
            hub.pin(str(encoder), hub.ENCODER) if encoder else (READER, pin_reader(DEFAULT_READER).revision)
        )
        kinds.insert(0, (name, "tools", TAGGER, settings.tagger))
    source = _prepare(benchmark, settings, answers, module)

    shared = {"benchmark": source.name, "data": source.digest(), "settings": settings.shared()}
    chosen = range(first_seed, first_seed + seeds)
    cells = [
        Cell.model_validate(
            {"model": model, "strategy": strategy, "answers": mode, "seed": seed, **shared}
            | {
                "cell_settings": {
                    "revision": pinned[model],
                    "strategy": own.model_dump(mode="json"),
                    "tools": source.tool_versions if mode == "tools" else {},
                }
            }
        )
        # Seeds go outermost, so that a sweep cut short still has every comparison.
        for seed, (model, mode, strategy, own) in itertools.product(chosen, kinds)
    ]
    return run_cells(cells, source, settings, preset, SweepFolder(Path(out)), progress)


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(map(str, names)))


def _prepare(
    benchmark: Benchmark, settings: Settings, answers: Sequence[str], module: str | None
) -> Benchmark:
    cut = sources.with_settings(benchmark, settings)
    if module is not None:
        cut = sources.with_module(cut, module, settings.call_seconds)
    if cut.name == "glue" and "tools" in answers and not cut.runnable:
        cut = sources.with_classifiers(cut, settings)
    if "direct" in answers and not cut.has_answers:
        raise InputError(
            f"{cut.name}: not every example has an answer to learn directly; use --answers tools, "
            "or give --module, so that the tools' results are the answers"
        )
    cut.check()
    return cut
