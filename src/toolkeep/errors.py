"""The errors that toolkeep raises on purpose. Each says where, what, and what to do."""

import difflib
import importlib.util
from collections.abc import Iterable
from types import ModuleType

_GENERATOR = ("torch", "transformers", "peft", "accelerate", "llguidance", "onnx")


class ToolkeepError(Exception):
    """Something failed that the input does not explain."""

    exit_status = 1


class InputError(ToolkeepError):
    """A file, an argument or a request is wrong. Nothing was changed."""

    exit_status = 2


class NoCases(InputError):
    """A version has no held-out cases to be scored on."""


class StoreError(ToolkeepError):
    """A store is damaged, busy or cannot be written."""


class Declined(ToolkeepError):
    """A call or an erasure needed a yes and got a no. Nothing was done."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message: the nearest choice, or all of them when they are few."""
    names = list(choices)
    if near := difflib.get_close_matches(word[:200], names, n=1):
        return f' (did you mean "{near[0]}"?)'
    return f" (choose from: {', '.join(names)})" if 0 < len(names) <= 15 else ""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise _absent(f'this needs the package "{module}"', extra) from error


def require_generator(purpose: str, extra: str = "generator") -> None:
    """Refuse at once if the generator's packages are not installed. Importing them would take seconds."""
    if absent := [name for name in _GENERATOR if importlib.util.find_spec(name) is None]:
        raise _absent(f'{purpose} needs the package "{absent[0]}"', extra)


def _absent(need: str, extra: str) -> InputError:
    return InputError(
        f'{need}: install toolkeep with its "{extra}" extra, as pip install ".[{extra}]" does in a clone'
    )
