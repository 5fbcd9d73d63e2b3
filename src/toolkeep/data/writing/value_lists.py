"""The values that templates draw from, parted so that test rows get values that training never saw."""

import re
import string
from collections.abc import Iterable, Mapping
from random import Random
from typing import Any

from pydantic import ValidationError

from toolkeep.data.writing.template_file import Pattern, Span, explain
from toolkeep.errors import InputError, did_you_mean
from toolkeep.tools.json_text import canonical

MIN_TO_HOLD_OUT = 10
"""A shorter list is a set of choices, all of which have to be learned."""

_ALPHABETS = {"#": string.digits, "?": string.ascii_uppercase}


def _listed(given: Any, random: Random) -> list[Any]:
    if isinstance(given, list) and given:
        return given
    if not isinstance(given, dict):
        raise InputError("give a list that is not empty, {from = 1, to = 9} or {pattern = '??###'}")
    if "pattern" not in given:
        span = Span.model_validate(given)
        return list(range(span.first, span.last + 1))
    spec = Pattern.model_validate(given)
    shapes = [spec.pattern] if isinstance(spec.pattern, str) else spec.pattern
    drawn = (random.choice(shapes) for _ in range(spec.count))
    return ["".join(random.choice(_ALPHABETS.get(mark, mark)) for mark in shape) for shape in drawn]


def _meaning(entry: Any) -> Any:
    return entry["value"] if isinstance(entry, dict) and entry.keys() == {"say", "value"} else entry


class ValueLists:
    def __init__(self, values: Mapping[str, Any], seed: int, *, hold_out: bool) -> None:
        self._train: dict[str, list[Any]] = {}
        self._test: dict[str, list[Any]] = {}
        for name, given in values.items():
            # A generator for each list, so that editing one list leaves the others' parts as they were.
            random = Random(f"{seed} {name}")
            try:
                entries = list({canonical(entry): entry for entry in _listed(given, random)}.values())
            except (ValidationError, InputError) as error:
                cause = explain(error) if isinstance(error, ValidationError) else error
                raise InputError(f"values {name}: {cause}") from error
            meanings = list(dict.fromkeys(canonical(_meaning(entry)) for entry in entries))
            enough = hold_out and len(meanings) >= MIN_TO_HOLD_OUT
            held = set(random.sample(meanings, len(meanings) // 5)) if enough else set()
            self._train[name] = [entry for entry in entries if canonical(_meaning(entry)) not in held]
            self._test[name] = [entry for entry in entries if canonical(_meaning(entry)) in held] or entries

    def _list_of(self, variable: str) -> str:
        """`room2` is a second draw from the list `room`."""
        for name in (variable, re.sub(r"\d+$", "", variable)):
            if name in self._train:
                return name
        raise InputError(f"no list of values for {{{variable}}}{did_you_mean(variable, self._train)}")

    def is_held_out(self, placeholder: str) -> bool:
        name = self._list_of(placeholder.partition(".")[0])
        return self._test[name][0] is not self._train[name][0]

    def draw(
        self, placeholders: Iterable[str], random: Random, *, test: bool
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """For each placeholder, what a request says and what a call holds."""
        drawn: dict[str, Any] = {}
        said, meant = {}, {}
        for placeholder in placeholders:
            variable, _, key = placeholder.partition(".")
            if variable not in drawn:
                name = self._list_of(variable)
                taken = [_meaning(entry) for other, entry in drawn.items() if self._list_of(other) == name]
                entries = (self._test if test else self._train)[name]
                tries = (random.choice(entries) for _ in range(20))
                drawn[variable] = next((e for e in tries if _meaning(e) not in taken), entries[0])
            entry = drawn[variable]
            if key and not (isinstance(entry, dict) and key in entry):
                raise InputError(f'{{{placeholder}}} needs a "{key}" in every value of that list')
            meant[placeholder] = entry[key] if key else _meaning(entry)
            said[placeholder] = (
                entry["say"] if not key and _meaning(entry) is not entry else meant[placeholder]
            )
        return said, meant
