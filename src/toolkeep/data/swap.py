"""New examples from old: an argument's value, where the request spells it out, is swapped for another's.

A model that meets the same few requests again and again learns their values by heart. With the values swapped,
all that it can learn is to copy.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from toolkeep.data.example import Example
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Catalog

_SHARE = 0.6
"""The chance that a value is swapped."""
_BEGINS, _ENDS = re.compile(r"(?<![\w-])(?<!\d[.,:])"), re.compile(r"(?!\w|[.,:]\d)")


def _places(text: str, request: str) -> Iterator[tuple[int, int]]:
    """Where the text stands as whole words or a whole number."""
    start = -1
    while (start := request.find(text, start + 1)) >= 0:
        if _BEGINS.match(request, start) and _ENDS.match(request, start + len(text)):
            yield start, start + len(text)


def copied(example: Example) -> Iterator[tuple[int, str, int, int]]:
    """Each argument that stands once in the request and in no other: its call's number, name, start and end."""
    earlier = " ".join(turn.content for turn in (*example.history, *example.steps))
    found = []
    for number, call in enumerate(example.calls):
        for name, value in call.arguments.items():
            stated = type(value) in (str, int, float) and (text := str(value)).strip() and text not in earlier
            if stated and len(spans := list(_places(text, example.request))) == 1:
                found.append((number, name, *spans[0]))
    for item in found:
        if not any(other is not item and other[2] < item[3] and item[2] < other[3] for other in found):
            yield item


class Swapper:
    def __init__(self, examples: Iterable[Example], catalog: Catalog) -> None:
        self._catalog = catalog
        self._values: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for example in examples:
            for number, name, _, _ in copied(example):
                call = example.calls[number]
                self._values[call.name, name].append(call.arguments[name])

    def vary(self, example: Example, rng: random.Random) -> Example:
        request, calls = example.request, [Call(call.name, dict(call.arguments)) for call in example.calls]
        for number, name, start, end in sorted(copied(example), key=lambda item: -item[2]):
            if (values := self._values.get((calls[number].name, name))) and rng.random() < _SHARE:
                value = calls[number].arguments[name] = rng.choice(values)
                request = f"{request[:start]}{value}{request[end:]}"
        if request == example.request or any(map(self._catalog.problem, calls)):
            return example
        return replace(example, request=request, calls=tuple(calls), answer=None)
