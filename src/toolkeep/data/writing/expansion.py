"""Examples from templates and lists of values, offline and repeatably."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.calls import read_calls
from toolkeep.data.reading.literals import STRING
from toolkeep.data.reading.validation import validated
from toolkeep.data.writing.template_file import Template, read_templates
from toolkeep.data.writing.templates import fill, placeholders
from toolkeep.data.writing.value_lists import MIN_TO_HOLD_OUT, ValueLists
from toolkeep.errors import InputError
from toolkeep.tools.call import Call, calls_key, describe
from toolkeep.tools.json_text import dumps
from toolkeep.tools.tool import Catalog

log = logging.getLogger(__name__)

_PATIENCE = 500
"""Repeats in a row after which a template counts as exhausted."""

_IN_CALL = re.compile(rf"({STRING})|\{{(\w+(?:\.\w+)?)\}}", re.DOTALL)


@dataclass(frozen=True)
class Expansion:
    """Each example's `origin` is the name of its template."""

    train: list[Example]
    test: list[Example]


def _fill_call(call: str, values: dict[str, object]) -> tuple[Call, ...]:
    """A bare placeholder keeps its value's type. One inside quotes becomes part of that text."""

    def replace(found: re.Match[str]) -> str:
        if found[1] is None:
            return dumps(values[found[2]])
        texts = {name: value if isinstance(value, str) else dumps(value) for name, value in values.items()}
        return fill(found[1], {name: dumps(t)[1:-1].replace("'", r"\u0027") for name, t in texts.items()})

    return read_calls(_IN_CALL.sub(replace, call))


def _in_call(call: str) -> list[str]:
    return [
        name for text, bare in _IN_CALL.findall(call) for name in ([bare] if bare else placeholders(text))
    ]


def _example(template: Template, name: str, lists: ValueLists, random: Random, *, test: bool) -> Example:
    wordings = [random.choice(exchange.requests) for exchange in template.history]
    wordings.append(random.choice((test and template.test_requests) or template.requests))
    exchanges = [*template.history, template]
    spoken = [p for text in (*wordings, *(e.reply for e in template.history)) for p in placeholders(text)]
    needed = [p for exchange in exchanges for p in _in_call(exchange.call)]
    variables = {placeholder.partition(".")[0] for placeholder in spoken}
    if unsaid := [p for p in needed if p.partition(".")[0] not in variables]:
        raise InputError(f'the call uses {{{unsaid[0]}}}, which "{wordings[-1]}" never says; add it there')
    said, meant = lists.draw([*spoken, *needed, *placeholders(template.reply)], random, test=test)
    turns: list[Turn] = []
    for wording, exchange in zip(wordings, exchanges, strict=True):
        turns.append(Turn("user", fill(wording, said)))
        turns.append(Turn("assistant", fill(exchange.reply, said), _fill_call(exchange.call, meant)))
    *history, request, reply = turns
    return Example(request.content, reply.calls, tuple(history), (), reply.content or None, True, name)


class _Expander:
    def __init__(self, lists: ValueLists, catalog: Catalog, seed: int) -> None:
        self.lists, self.catalog, self.seed = lists, catalog, seed
        self.seen: dict[str, Example] = {}

    def rows(self, template: Template, name: str, wanted: int, *, test: bool) -> Iterator[Example]:
        random = Random(f"{self.seed} {name} {test} {template.requests[0]}")
        made = repeats = 0
        while made < wanted and repeats < _PATIENCE:
            example = validated(_example(template, name, self.lists, random, test=test), self.catalog)
            earlier = self.seen.setdefault(example.near_key, example)
            if earlier is example:
                made, repeats = made + 1, 0
                yield example
                continue
            repeats += 1
            if earlier.request_key == example.request_key and calls_key(earlier.calls) != calls_key(
                example.calls
            ):
                raise InputError(
                    f'"{example.request}" is {describe(example.calls)} here, and {describe(earlier.calls)} '
                    f"in {earlier.origin}; reword one of them"
                )
        if made < wanted:
            kind = "test rows that are no near copies of others" if test else "different rows"
            log.warning("%s gives only %d of %d %s; add wordings or values", name, made, wanted, kind)
        used = (p for e in (*template.history, template) for text in e.requests for p in placeholders(text))
        if test and made and not template.test_requests and not any(map(self.lists.is_held_out, used)):
            message = "%s has no list of %d or more values, so its test rows hold no unseen value"
            log.warning(message, name, MIN_TO_HOLD_OUT)


def expand(
    path: str | Path,
    catalog: Catalog,
    *,
    count: int = 100,
    hold_out: bool = False,
    seed: int = 0,
    near_misses: int = 0,
) -> Expansion:
    """`count` rows for each template that names no count of its own, each checked against `catalog`.

    With `hold_out`, a fifth of each long list of values is kept for test rows.
    """
    if near_misses:
        raise InputError("--near-misses needs --teacher; with --templates, write a template without a call")
    file = read_templates(Path(path))
    try:
        expander = _Expander(ValueLists(file.values, seed, hold_out=hold_out), catalog, seed)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    result = Expansion([], [])
    # Training rows first: a template with few rows to give must not lose them all to the test.
    for test in (False, True) if hold_out else (False,):
        for number, template in enumerate(file.templates, 1):
            name = template.name or f"template {number}"
            wanted = count if template.count is None else template.count
            if test:
                wanted = -(-wanted // 10) if template.test_count is None else template.test_count
            try:
                (result.test if test else result.train).extend(
                    expander.rows(template, name, wanted, test=test)
                )
            except InputError as error:
                raise InputError(f"{path}: {name}: {error}") from error
    Random(seed).shuffle(result.train)
    return result
