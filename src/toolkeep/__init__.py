"""Teach a small language model new tools without its forgetting the old ones.

The names here are the public API. Each is imported on first use, so importing toolkeep does not import torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolkeep.bench.benchmark import Benchmark, BenchTask
    from toolkeep.bench.results import Run
    from toolkeep.bench.sweep import run_benchmark
    from toolkeep.data.checks import check
    from toolkeep.data.example import Example, Turn
    from toolkeep.errors import InputError, StoreError, ToolkeepError
    from toolkeep.export.exporter import export_model
    from toolkeep.learning.strategies.base import Strategy
    from toolkeep.report.page import write_report
    from toolkeep.scoring.outcome import Evaluation
    from toolkeep.serve.options import ServeOptions
    from toolkeep.serve.server import create_app, run_server
    from toolkeep.tools.call import Call
    from toolkeep.tools.tool import Tool
    from toolkeep.workflows.answer import Answer
    from toolkeep.workflows.caller import Caller
    from toolkeep.workflows.evaluate import evaluate
    from toolkeep.workflows.history import prune, rollback
    from toolkeep.workflows.init import init
    from toolkeep.workflows.learn import learn
    from toolkeep.workflows.rebuild import rebuild
    from toolkeep.workflows.result import GateRefused, Update
    from toolkeep.workflows.retire import retire
    from toolkeep.workflows.status import Status, status

__all__ = [
    "Answer",
    "BenchTask",
    "Benchmark",
    "Call",
    "Caller",
    "Evaluation",
    "Example",
    "GateRefused",
    "InputError",
    "Run",
    "ServeOptions",
    "Status",
    "StoreError",
    "Strategy",
    "Tool",
    "ToolkeepError",
    "Turn",
    "Update",
    "check",
    "create_app",
    "evaluate",
    "export_model",
    "init",
    "learn",
    "prune",
    "rebuild",
    "retire",
    "rollback",
    "run_benchmark",
    "run_server",
    "status",
    "write_report",
]

_HOMES = {
    "errors": ("ToolkeepError", "InputError", "StoreError"),
    "tools.tool": ("Tool",),
    "tools.call": ("Call",),
    "data.example": ("Example", "Turn"),
    "data.checks": ("check",),
    "scoring.outcome": ("Evaluation",),
    "workflows.init": ("init",),
    "workflows.learn": ("learn",),
    "workflows.retire": ("retire",),
    "workflows.rebuild": ("rebuild",),
    "workflows.history": ("rollback", "prune"),
    "workflows.status": ("status", "Status"),
    "workflows.evaluate": ("evaluate",),
    "workflows.caller": ("Caller",),
    "workflows.answer": ("Answer",),
    "workflows.result": ("Update", "GateRefused"),
    "learning.strategies.base": ("Strategy",),
    "bench.benchmark": ("Benchmark", "BenchTask"),
    "bench.sweep": ("run_benchmark",),
    "report.page": ("write_report",),
    "serve.server": ("run_server", "create_app"),
    "serve.options": ("ServeOptions",),
    "export.exporter": ("export_model",),
    "bench.results": ("Run",),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
