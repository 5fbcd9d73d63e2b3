"""Holding the generator to its request. Where the examples always say an argument's value, so must a request."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import partial_ratio_alignment, ratio

from toolkeep.data.example import Example
from toolkeep.engines.base import Prediction, Query, Source
from toolkeep.engines.slots import Slot, Utterance, asked_at, find_slots, items, outermost, system_text
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Catalog, Tool
from toolkeep.values.names import nearest
from toolkeep.values.words import Span, Words

_EXAMPLES, _FEWEST, _ALWAYS = 200, 5, 0.98
_MISCOPIED = 75
"""How alike, in percent, a written text and some words of the request are when it is a slip in copying them."""
_SLACK = 6
"""Words by which each end of such a match may be out."""
_MENDED, _MADE_UP = 0.8, 0.4
"""What is left of the confidence when a value had to be replaced, and when there was none to put in its place."""


def _utterance(example: Example) -> Utterance:
    """The request first, so that its offsets hold, and then all else that was said."""
    turns = (turn for turn in (*example.history, *example.steps) if turn.role != "system")
    said = [example.request, *(" ".join([turn.content, *map(str, turn.calls)]) for turn in turns)]
    return Utterance("\n".join(said), system_text(example), asked_at(example))


class Grounding:
    def __init__(self, catalog: Catalog, examples: Iterable[Example]) -> None:
        self._catalog, self._slots = catalog, cache(self._always_said)
        self._examples: dict[str, list[tuple[Example, Call]]] = defaultdict(list)
        self._taught: dict[Call, list[Example]] = defaultdict(list)
        for example in examples:
            for call in example.calls:
                self._taught[call].append(example)
                self._examples[call.name].append((example, call))

    def _always_said(self, name: str) -> list[Slot]:
        tool, own = self._catalog[name], self._examples[name]
        pairs = [(_utterance(example), call) for example, call in own[:: len(own) // _EXAMPLES + 1]]

        def always(slot: Slot) -> bool:
            values = [
                (s, v)
                for s, call in pairs
                if slot.name in call.arguments
                for v in items(call.arguments[slot.name])
            ]
            said = sum(
                bool(slot.locate(utterance, value, slot.names(utterance, tool)))
                for utterance, value in values
            )
            return len(values) >= _FEWEST and said >= _ALWAYS * len(values) and not slot.choices

        return list(filter(always, find_slots(tool, pairs)))

    def _was_taught(self, call: Call, asked: Example) -> bool:
        """A correction may give a text that its request does not say. Its date would not stay right."""
        return any(example.near_key == asked.near_key for example in self._taught.get(call, ()))

    def check(self, prediction: Prediction, query: Query) -> Prediction:
        """Each such value is read from the words that it stands for. One that stands for none was made up."""
        if not prediction.calls:
            return prediction
        utterance, calls, sources, missing, mended = _utterance(query.example), [], [], {}, False
        for call in prediction.calls:
            tool, arguments = (
                query.definitions.get(call.name) or self._catalog[call.name],
                dict(call.arguments),
            )
            slots = [slot for slot in self._slots(call.name) if slot.name in arguments]
            slots = [slot for slot in slots if slot.readers or not self._was_taught(call, query.example)]
            places = {
                slot.name: [
                    slot.locate(utterance, value, slot.names(utterance, tool))
                    for value in items(arguments[slot.name])
                ]
                for slot in slots
            }
            taken = [spans[0] for own in places.values() for spans in own if spans]
            for slot in slots:
                values = []
                for value, spans in zip(items(arguments[slot.name]), places[slot.name], strict=True):
                    span = spans[0] if spans else _meant(utterance, slot, tool, value, taken)
                    readings = slot.read(utterance, span, slot.names(utterance, tool)) if span else []
                    if not span or not readings:
                        missing[slot.name] = (
                            f"the request gives no clear value for {slot.name} of {call.name}"
                        )
                        continue
                    if slot.readers or slot.shape:
                        found = slot.resolve(utterance, span, slot.names(utterance, tool))
                        if found.problem or found.rivals:
                            either = " or ".join(map(str, found.rivals))
                            missing[slot.name] = (
                                found.problem or f"{slot.name} of {call.name} may be {either}"
                            )
                            continue
                        if found.span != span and all(value != own for own, _ in found.values):
                            span, spans, readings = found.span, [], found.values
                    stands = any(value == reading for reading, _ in readings) or (
                        spans and not slot.names(utterance, tool).own
                    )
                    values.append(value if stands else max(readings, key=lambda reading: reading[1])[0])
                    mended |= not spans
                    if (where := utterance.words.characters(span))[1] <= len(query.example.request):
                        sources.append(Source(call.name, slot.name, utterance.words.cut(span), *where))
                if slot.name not in missing:
                    arguments[slot.name] = values if isinstance(arguments[slot.name], list) else values[0]
            calls.append(Call(call.name, arguments))
        return replace(
            prediction,
            calls=tuple(calls),
            confidence=prediction.confidence * (_MADE_UP if missing else _MENDED**mended),
            problem=next(iter(missing.values()), None),
            missing=tuple(missing),
            explanation=replace(prediction.explanation, sources=tuple(sources)),
        )


def _meant(utterance: Utterance, slot: Slot, tool: Tool, value: Any, taken: list[Span]) -> Span | None:
    """The words that a value which the request does not say was written for, if that is clear."""
    names = slot.names(utterance, tool)
    phrases = [span for kind, _ in slot.readers for span in utterance.mentions(kind)]
    named = utterance.named(names.own) if names.sure else {}
    if isinstance(value, str) and (
        alike := [s for s, one in named.items() if one.names == nearest(value, names.own)]
    ):
        return alike[0]
    free = [
        s for s in outermost([*phrases, *named]) if all(s[1] <= start or end <= s[0] for start, end in taken)
    ]
    # "A" reads as 1, but is seldom meant so.
    free = [span for span in free if utterance.words.cut(span).casefold() not in ("a", "an")]
    if len(free) == 1:
        return free[0]
    return _miscopied(utterance.words, value) if slot.case and isinstance(value, str) else None


def _miscopied(words: Words, value: str) -> Span | None:
    """The words that `value` is a faulty copy of."""
    match = partial_ratio_alignment(value, words.text, score_cutoff=_MISCOPIED)
    offsets = enumerate(words.offsets) if match else ()
    inside = [
        at for at, (start, end) in offsets if match and start < match.dest_end and match.dest_start < end
    ]
    if not inside:
        return None
    # The match is as long as the copy, so whatever that added or dropped has shifted its ends.
    starts, ends = (range(at - _SLACK, at + _SLACK + 1) for at in (inside[0], inside[-1] + 1))
    spans = [(start, end) for start, end in itertools.product(starts, ends) if 0 <= start < end <= len(words)]

    def apart(span: Span) -> tuple[int, float]:
        return Levenshtein.distance(value, text := words.cut(span)), -ratio(value, text)

    return min(spans, key=apart)
