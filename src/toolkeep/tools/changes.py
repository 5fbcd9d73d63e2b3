"""The difference between two schemas of one tool, and what it does to calls in the old form."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from toolkeep.errors import InputError, did_you_mean
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import canonical, dumps
from toolkeep.tools.schema_check import MAPS
from toolkeep.tools.tool import Catalog, Tool

_PROSE = ("description", "title", "examples", "$comment", "default", "deprecated", "$schema")


def _rules(schema: Any) -> Any:
    """A schema without its prose, and with its unordered lists sorted."""
    if isinstance(schema, list):
        return [_rules(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    rules: dict[str, Any] = {}
    for key, value in schema.items():
        if key in MAPS and isinstance(value, dict):
            rules[key] = {name: _rules(item) for name, item in value.items()}
        elif key in ("enum", "required") and isinstance(value, list):
            rules[key] = sorted(map(canonical, value))
        elif key not in _PROSE:
            rules[key] = value if key == "const" else _rules(value)
    return {key: value for key, value in rules.items() if value != [] or key != "required"}


def same_rules(one: Any, other: Any) -> bool:
    return canonical(_rules(one)) == canonical(_rules(other))


def _keyword(schema: Any, name: str, default: Any) -> Any:
    return schema.get(name, default) if isinstance(schema, dict) else default


def _likeness(a: Any, b: Any) -> float:
    """The share of words that two arguments' descriptions have in common."""
    first, second = (set(re.findall(r"\w{3,}", _keyword(s, "description", "").casefold())) for s in (a, b))
    return len(first & second) / max(1, len(first | second))


@dataclass(frozen=True)
class Change:
    """A tool's new definition. `renames` maps old argument names to new ones, all at once."""

    old: Tool
    new: Tool
    renames: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def matters(self) -> bool:
        """Whether calls are written or checked differently. New wording alone needs no training."""
        renamed = any(old != new for old, new in self.renames.items())
        reordered = list(self.old.properties) != list(self.new.properties)
        return renamed or reordered or not same_rules(self.old.strict_parameters, self.new.strict_parameters)

    @cached_property
    def _kept(self) -> list[str]:
        moved = {*self.renames, *self.renames.values()}
        return [name for name in self.old.properties if name in self.new.properties and name not in moved]

    @cached_property
    def removed(self) -> list[str]:
        return [name for name in self.old.properties if name not in self._kept and name not in self.renames]

    @cached_property
    def added(self) -> list[str]:
        return [n for n in self.new.properties if n not in self._kept and n not in self.renames.values()]

    @cached_property
    def doubtful(self) -> list[str]:
        """Names that stay, but may now mean what an argument that is gone meant."""
        old, new = self.old.properties, self.new.properties

        def suspect(name: str) -> bool:
            same = _likeness(old[name], new[name])
            other_rules = not same_rules(old[name], new[name])
            took_a_meaning = any(_likeness(old[gone], new[name]) > same for gone in self.removed)
            gave_its_meaning = any(_likeness(old[name], new[fresh]) > same for fresh in self.added)
            return took_a_meaning or gave_its_meaning or (other_rules and bool(self.removed))

        return [name for name in self._kept if suspect(name)]

    def migrate(self, call: Call, text: str = "") -> Call | str:
        """The call in the new form or, where that is not certain, the reason. `text` is what was asked."""
        for name in call.arguments:
            if name in self.removed:
                return f'{call.name} no longer has "{name}"'
            if name in self.doubtful:
                return f'"{name}" of {call.name} may have a new meaning'
        for name in self.added:
            for value in _keyword(self.new.properties[name], "enum", ()):
                if isinstance(value, str) and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.I):
                    return f'the request may give the new "{name}" of {call.name}'
        migrated = Call(call.name, {self.renames.get(name, name): v for name, v in call.arguments.items()})
        return f"it does not fit the new {call.name}" if self.new.problem(migrated.arguments) else migrated

    def lines(self) -> list[str]:
        """The difference, for a person."""
        old, new, tool = self.old.properties, self.new.properties, self.new.name
        lines = [f"~ {before} is now {after}" for before, after in self.renames.items() if before != after]
        lines += [f"- {name}" for name in self.removed]
        lines += [f"+ {name}" + " (required)" * (name in self.new.required) for name in self.added]
        for before, after in [*((name, name) for name in self._kept), *self.renames.items()]:
            if canonical(was := _rules(old[before])) != canonical(now := _rules(new[after])):
                lines.append(f"~ {after}: {_brief(was)} is now {_brief(now)}")
            if (before in self.old.required) != (after in self.new.required):
                lines.append(f"~ {after} is now {'required' if after in self.new.required else 'optional'}")
        lines += [
            f"? {name} may have a new meaning; if it has not, say so with --rename {tool}.{name}={name}"
            for name in self.doubtful
        ]
        if self.removed and self.added:
            lines.append(f"? If an argument was renamed, keep its examples with --rename {tool}.OLD=NEW")
        if self.matters and not lines:
            lines.append("~ its other rules or its arguments' order")
        if self.old.annotations != self.new.annotations:
            lines.append(f"~ its annotations are now {_brief(self.new.annotations)}")
        return lines or ["~ only its wording"]


def _brief(rules: Any) -> str:
    text = dumps(rules).replace('\\"', "")
    return text if len(text) <= 120 else text[:117] + "..."


def find_changes(old: Catalog, new: Catalog, renames: Iterable[str] = ()) -> dict[str, Change]:
    """The changes that `new` makes to tools of `old`. Each rename is `TOOL.OLD=NEW`."""
    known = [name for name in new if name in old]
    maps: dict[str, dict[str, str]] = {}
    for rename in renames:
        left, equals, after = rename.rpartition("=")
        # Both tools and arguments may have dots in their names.
        tool = max((name for name in known if left.startswith(name + ".")), key=len, default=None)
        if not equals or tool is None:
            hint = did_you_mean(left.rpartition(".")[0], known)
            raise InputError(
                f"--rename {rename}: write TOOL.OLD=NEW, for a known tool whose new schema is given{hint}"
            )
        before, own = left[len(tool) + 1 :], maps.setdefault(tool, {})
        for name, age, names in ((before, "old", old[tool].properties), (after, "new", new[tool].properties)):
            if name not in names:
                hint = did_you_mean(name, names)
                raise InputError(f'--rename {rename}: the {age} {tool} has no argument "{name}"{hint}')
        if old[tool] == new[tool].over(old[tool]):
            raise InputError(f"--rename {rename}: the store already has this schema of {tool}; leave it out")
        if before in own or after in own.values():
            raise InputError(f"--rename {rename}: another --rename has the same old or new name; keep one")
        own[before] = after
    changes = (Change(old[name], new[name].over(old[name]), maps.get(name, {})) for name in known)
    return {change.new.name: change for change in changes if change.matters or change.old != change.new}
