"""Frozen, typed settings, and how a TOML file or a flag overrides them."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from toolkeep.errors import InputError, did_you_mean


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def changed(self, changes: Mapping[str, Any], where: str = "settings") -> Self:
        """A checked copy with these values. A key may be dotted, and a nested table changes only its own keys."""
        values = self.model_dump()
        _merge(values, changes)
        try:
            return self.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            if first["type"] == "extra_forbidden":
                hint = did_you_mean(name, _names(self.model_dump()))
                raise InputError(f'{where}: there is no setting "{name}"{hint}') from error
            raise InputError(f"{where}: {name} = {first['input']!r}: {first['msg']}") from error


C = TypeVar("C", bound=Config)


def override(config: C, file: Path | None = None, assignments: Iterable[str] = ()) -> C:
    """Apply `--config FILE`, then each `--set NAME=VALUE`. The value `none` clears a setting."""
    if file is not None:
        try:
            config = config.changed(tomllib.loads(file.read_text(encoding="utf-8-sig")), str(file))
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}; give the path of a TOML file") from error
        except ValueError as error:
            raise InputError(f"{file}: not valid UTF-8 TOML: {error}") from error
    changes = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write NAME=VALUE, such as recipe.batch_size=16")
        try:
            changes[name.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            changes[name.strip()] = text
    return config.changed(changes, "--set")


def _merge(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        head, _, rest = key.partition(".")
        if rest:
            value = {rest: value}
        if isinstance(value, Mapping) and isinstance(values.get(head), dict):
            _merge(values[head], value)
        else:
            values[head] = None if value == "none" else value


def _names(values: Mapping[str, Any]) -> list[str]:
    names = []
    for key, value in values.items():
        names += [f"{key}.{name}" for name in _names(value)] if isinstance(value, dict) else [key]
    return names
