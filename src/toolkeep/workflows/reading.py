"""What some words of a request give an argument, read as the tool's examples read theirs."""

from collections.abc import Iterable
from typing import Any

from toolkeep.data.example import Example
from toolkeep.engines.slots import Slot, Utterance, defined, find_slots, slot_schema
from toolkeep.errors import InputError, did_you_mean
from toolkeep.tools.tool import Tool
from toolkeep.values.kinds import has_zone

_SAMPLE = 200
"""Examples enough to tell an argument's habits, and few enough to do so while a person waits."""


class ValueReader:
    def __init__(self, tool: Tool, examples: Iterable[Example]) -> None:
        self._tool = tool
        self._calls = [(own, call) for own in examples for call in own.calls if call.name == tool.name]
        self._slots: dict[str, Slot] = {}

    def _slot(self, argument: str) -> Slot:
        if argument not in self._tool.properties:
            hint = did_you_mean(argument, self._tool.properties)
            raise InputError(f'{self._tool.name} has no argument "{argument}"{hint}')
        giving = [(example, call) for example, call in self._calls if argument in call.arguments]
        sample = [(Utterance.of(example), call) for example, call in giving[:: len(giving) // _SAMPLE + 1]]
        found = (slot for slot in find_slots(self._tool, sample) if slot.name == argument)
        return next(found, Slot(name=argument, case="typed"))

    def read(self, example: Example, start: int, end: int, argument: str) -> Any:
        if argument not in self._slots:
            self._slots[argument] = self._slot(argument)
        utterance, slot = Utterance.of(example), self._slots[argument]
        if (span := utterance.words.span(start, end)) is None:
            raise InputError(f"characters {start} to {end} are not whole words of the request; move them")
        found = slot.resolve(utterance, span, slot.names(utterance, self._tool))
        if not found.values:
            problem = found.problem or f'{argument}: "{utterance.words.cut(span)}" is not one clear value'
            raise InputError(f"{problem}; take other words, or give the value itself")
        return found.values[0][0]


def states_its_numbers(example: Example, tool: Tool) -> bool:
    """Whether the request says each number and time of day of its call, in the unit that the definition gives."""
    utterance = Utterance.of(example)

    def stated(name: str, value: Any) -> bool:
        if isinstance(value, dict):
            return all(stated(f"{name}.{key}", own) for key, own in value.items())
        if isinstance(value, list):
            return all(stated(name, own) for own in value)
        slot = defined(tool, name)
        if isinstance(value, bool) or slot.enum or value in (None, slot_schema(tool, name).get("default")):
            return True
        # The writer of an example knows neither the day on which it is read, nor the zone.
        dated = any(kind in ("date", "datetime") or has_zone(form) for kind, form in slot.readers)
        if dated or (isinstance(value, str) and slot.case):
            return True
        slot = slot if slot.readers else Slot(name=name, readers=(("number", "number"),))
        names = slot.names(utterance, tool)
        wholes = (slot.resolve(utterance, span, names) for span in slot.locate(utterance, value, names))
        return any(value == own for whole in wholes for own, _ in whole.values)

    return all(stated(*argument) for call in example.calls for argument in call.arguments.items())
