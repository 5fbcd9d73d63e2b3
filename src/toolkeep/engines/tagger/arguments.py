"""From the marks on a clause to its calls' arguments: one call, one for each of several values, or all but some."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from toolkeep.engines.interpretation import Given
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.network import columns
from toolkeep.engines.tagger.parsing import Parse, Parser, Value
from toolkeep.engines.tagger.wording import is_comma, joints
from toolkeep.tools.json_text import canonical
from toolkeep.values.words import Span, Words, name_words

_AGAIN, _AGAIN_IF_JOINED = 1.5, -1.5
"""The scores at which a second value for one argument counts."""
_LEFT_OUT, _MARKED = 0.6, 3.0
"""The confidence that an unused value can cost, and the score at which it costs half of that."""
_RARE = 4
"""Pretraining weighs an exception so many times over, which raises its odds by as much."""


class Arguments(NamedTuple):
    calls: list[tuple[Given, ...]]
    chance: float
    problem: str | None = None


def runs(chosen: Array) -> list[Span]:
    edges = np.diff(np.concatenate([[0], chosen.astype(int), [0]])).nonzero()[0].tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def given(parser: Parser, value: Value) -> Given:
    utterance, slot = parser.utterance, parser.slots[value.slot]
    words, (start, end) = utterance.words.cut(value.span), utterance.words.characters(value.span)
    problem = None
    if value.how == "unread":
        problem = value.problem or f'"{words}" is not one clear value for {slot.name}'
    start, end = start + utterance.offset, end + utterance.offset
    return Given(slot.name, value.value, words, start, end, None, slot.many, problem, value.rivals)


def arguments(parser: Parser, parses: Sequence[Parse], prior: Array | None, excluded: Array) -> Arguments:
    """`excluded` has each word's chance of standing after "all except"."""
    best, words = parses[0], parser.utterance.words

    def calls(rest: Sequence[Value], values: Sequence[Value] = ()) -> list[tuple[Given, ...]]:
        groups = [[one] for one in values] if values and not parser.slots[values[0].slot].many else [values]
        return [tuple(given(parser, v) for v in sorted([*rest, *own], key=lambda v: v[:2])) for own in groups]

    firsts = {value.slot: value for value in best.values}
    further = list(others(parser, best, prior, _AGAIN_IF_JOINED))
    seconds = [
        (value, score)
        for value, score in further
        if _joined(words, firsts[value.slot].span, value.span, score) is not None
    ]
    if not any(_joined(words, firsts[value.slot].span, value.span, score) for value, score in seconds):
        seconds = []
    if len({value.slot for value, _ in seconds}) > 1:
        return Arguments(
            calls(best.values), 0.5, "the request seems to ask for several calls; ask for one at a time"
        )
    values, chance = [*best.values, *(value for value, _ in seconds)], best.chance
    if seconds:
        # Each parse has only one of the values, and these parses are no rivals of one another.
        keys = {canonical([value.slot, value.value]) for value in values}
        alike = [p for p in parses if len(p.values) == len(best.values)]
        chance = sum(p.chance for p in alike if {canonical([v.slot, v.value]) for v in p.values} <= keys)
        chance *= math.prod(1 / (1 + math.exp(_AGAIN_IF_JOINED - score)) for _, score in seconds)
    # The reader marks no value that is taken back or ruled out, so the call may be leaving one out.
    spelled = (one for one in further if one not in seconds and one[0].how == "read")
    unused = max((score for _, score in spelled if prior is not None), default=-np.inf)
    chance *= 1 - _LEFT_OUT / (1 + math.exp(min(_MARKED - unused, 30)))
    doubts = [float(excluded[slice(*value.span)].max()) for value in values]
    chance *= math.prod((p if p > 0.5 else _RARE * (1 - p)) / (p + _RARE * (1 - p)) for p in doubts)
    left_out = {value.slot for value, doubt in zip(values, doubts, strict=True) if doubt > 0.5}
    if not left_out and not seconds:
        return Arguments(calls(values), chance)
    number = min(left_out) if left_out else seconds[0][0].slot
    rest, own = (
        [v for v in values if v.slot != number],
        sorted((v for v in values if v.slot == number), key=lambda v: v.span),
    )
    if left_out and not (len(left_out) == 1 and (own := _all_except(parser, own))):
        problem = "the request makes an exception, and it is not clear what remains; name what is meant"
        return Arguments(calls(rest), chance, problem)
    return Arguments(calls(rest, own), chance)


def others(parser: Parser, parse: Parse, prior: Array | None, least: float) -> Iterator[tuple[Value, float]]:
    """Further values for the slots that have one and take no list.

    A head has seen only one value a slot, and would take any number for a second, so the reader judges.
    """
    count, taken = len(parser.slots), [value.span for value in parse.values]
    seen = {
        v.slot: {canonical(v.value)}
        for v in parse.values
        if v.how != "unread" and not parser.slots[v.slot].many
    }
    found: list[tuple[Value, float]] = []
    for (start, end, slot), score in parser.candidates(least - 3) if seen else ():
        if prior is not None:
            score = float(prior[start, slot] + prior[start:end, 2 * count + slot].sum())
        if slot in seen and score > least and not any(start < b and a < end for a, b in taken):
            span, values, rivals, _ = parser.read((start, end, slot))
            found += [(Value(slot, span, values[0][0], "read"), score)] if values and not rivals else []
    for at, (slot, _, choice) in enumerate(columns(parser.slots), 3 * count):
        if prior is not None and choice is not None and slot in seen and prior[:, at].max() > max(least, 1):
            word = int(prior[:, at].argmax())
            found.append(
                (
                    Value(slot, (word, word + 1), parser.slots[slot].choices[choice], "chosen"),
                    float(prior[word, at]),
                )
            )
    for value, score in sorted(found, key=lambda pair: (pair[0].how != "read", -pair[1])):
        start, end = value.span
        if canonical(value.value) not in seen[value.slot] and not any(
            start < b and a < end for a, b in taken
        ):
            seen[value.slot].add(canonical(value.value))
            taken.append(value.span)
            yield value, score


def _joined(words: Words, one: Span, other: Span, score: float) -> bool | None:
    """True if "and" or the like joins them, False if only commas do, and None if nothing does."""
    (_, left), (right, _) = sorted([one, other])
    between = [joint for joint in joints(words) if left <= joint[0] and joint[1] <= right]
    near = right - left - sum(end - start for start, end in between) <= 2
    if not between or (score < _AGAIN and not near):
        return None
    return any(
        words.folded[end - 1].isalpha() and not is_comma(words, (start, end)) for start, end in between
    )


def _all_except(parser: Parser, excluded: Sequence[Value]) -> list[Value]:
    """The other listed names. There are none if the request may mean only some of them: "all the lights"."""
    first, words = excluded[0], parser.utterance.words
    names = parser.names[first.slot]
    every = parser.slots[first.slot].enum or (names.own if names.sure else ())
    if any(value.how == "unread" or value.value not in every for value in excluded):
        return []
    marked = {at for value in excluded for at in range(*value.span)}
    plural = {word[:-1] for at, word in enumerate(words.folded) if at not in marked and word.endswith("s")}
    plural.difference_update(name_words(parser.slots[first.slot].name))
    kinds = [plural.intersection(Words(str(name)).folded) for name in every]
    if any(kinds) and not all(kinds):
        return []
    rest = [name for name in every if all(name != value.value for value in excluded)]
    # "Leave the front locked but unlock the garage" names another of them, and means no third.
    if len({bool(words.find(str(name))) for name in rest}) > 1:
        return []
    return [first._replace(value=name, how="chosen") for name in rest]


def offers(parser: Parser, prior: Array) -> tuple[Given, ...]:
    """Every value in a text, also several for one argument."""
    best = parser.parses()[0]
    values = [*best.values, *(value for value, _ in others(parser, best, prior, 0.0))]
    found = (given(parser, value) for value in sorted(values, key=lambda value: value.span))
    return tuple(one for one in found if not one.problem or one.rivals)
