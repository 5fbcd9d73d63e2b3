"""Running the cells that a sweep still lacks."""

import gc
import logging
import os
import platform
import re
import shutil
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from toolkeep.engines.generator.model.processes import processes
from toolkeep.paper import marking
from toolkeep.paper.benchmark import Benchmark
from toolkeep.paper.cell import CellRun
from toolkeep.paper.folder import RESULT, Cell, SweepFolder, write_json
from toolkeep.paper.results import Run
from toolkeep.paper.settings import Settings
from toolkeep.paper.tagger_cell import TAGGER, TaggerRun
from toolkeep.progress import Listener

log = logging.getLogger(__name__)

_LIBRARIES = ("toolkeep", "torch", "transformers", "tokenizers", "peft", "accelerate", "llguidance")


def run_cells(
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
