"""`bench`: every combination of models, strategies, answer modes and seeds, each run once."""

import gc
import itertools
import logging
import os
import platform
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

import torch

from toolkeep.config import Config, override
from toolkeep.engines import hub
from toolkeep.engines.generator.learning.strategies import create
from toolkeep.engines.generator.model.processes import processes
from toolkeep.engines.generator.model.settings import DEFAULT_MODEL
from toolkeep.engines.tagger.reader.folder import DEFAULT_READER, reader_revision
from toolkeep.errors import InputError, did_you_mean
from toolkeep.paper import marking, sources
from toolkeep.paper.benchmark import Benchmark
from toolkeep.paper.cell import CellRun
from toolkeep.paper.folder import RESULT, Cell, SweepFolder, write_json
from toolkeep.paper.results import Run
from toolkeep.paper.settings import PRESETS, Settings, check_preset
from toolkeep.paper.tagger_cell import READER, TAGGER, TaggerRun
from toolkeep.progress import Listener, ignore
from toolkeep.store.version import Engine

log = logging.getLogger(__name__)

MODELS = (DEFAULT_MODEL,)
STRATEGIES = ("sequential", "mixed", "replay")
ANSWERS = ("tools",)

_LIBRARIES = ("toolkeep", "torch", "transformers", "tokenizers", "peft", "accelerate", "llguidance")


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
            hub.pin(str(encoder), hub.ENCODER) if encoder else (READER, reader_revision(DEFAULT_READER))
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
    return _run_cells(cells, source, settings, preset, SweepFolder(Path(out)), progress)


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


def _run_cells(
    cells: list[Cell],
    benchmark: Benchmark,
    settings: Settings,
    preset: str,
    folder: SweepFolder,
    progress: Listener,
) -> list[Run]:
    on_main = processes().on_main
    on_main(partial(folder.open, cells))
    for number, cell in enumerate(cells, 1):
        if not on_main(partial(folder.claim, cell)):
            continue
        try:
            log.info("Cell %d of %d: %s", number, len(cells), cell)
            direct, path = cell.answers == "direct", folder.path / cell.path
            ceiling = {} if direct else on_main(partial(marking.ceiling, benchmark, settings.call_seconds))
            if any(score < 1 for score in ceiling.values()):
                log.info("The tools' own accuracy: %s", ", ".join(f"{t} {x:.1%}" for t, x in ceiling.items()))
            run = Run.from_matrices(
                **(TaggerRun if cell.strategy == TAGGER else CellRun)(
                    cell, benchmark, settings, path, progress
                ).run(),
                **cell.model_dump(),
                headline="answer" if direct else benchmark.headline,
                ceiling=ceiling,
                train_rows={task.name: len(task.train) for task in benchmark.tasks},
                test_rows={task.name: len(task.test) for task in benchmark.tasks},
                preset=preset,
                environment=_environment(settings),
                cell=cell.path,
            )
            on_main(partial(write_json, path / RESULT, run.model_dump()))
            on_main(partial(shutil.rmtree, path / "learned"))
            on_main(folder.collect)
        finally:
            folder.release()
        gc.collect()  # A model has reference cycles, and the next must not be loaded beside it.
    on_main(folder.collect)
    runs = [run for run in on_main(lambda: [folder.result(cell) for cell in cells]) if run]
    if len(runs) < len(cells):
        log.warning(
            "other jobs were running %d of these cells, and add them as they finish", len(cells) - len(runs)
        )
    return runs


def _environment(settings: Settings) -> dict[str, Any]:
    device = "cpu" if settings.runtime.device == "cpu" else processes().device.type
    return {
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        "device": torch.cuda.get_device_name() if device == "cuda" else f"{device} ({platform.machine()})",
        "processor": _processor(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "processes": processes().size,
        "runtime": settings.runtime.model_dump(mode="json"),
        "checkpoint_seconds": settings.recipe.checkpoint_seconds,
    }


def _processor() -> str:
    """With the model's number, since virtual machines give several generations one name."""
    info = Path("/proc/cpuinfo")
    found = dict(re.findall(r"^(model(?: name)?)\s*: (.*)$", info.read_text() if info.exists() else "", re.M))
    return f"{found['model name']}, model {found['model']}" if len(found) == 2 else platform.processor()
