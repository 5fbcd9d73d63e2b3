"""Teach a small language model new tools without its forgetting the old ones.

The names here are the public API. Each is imported on first use, so importing toolkeep does not import torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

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
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
