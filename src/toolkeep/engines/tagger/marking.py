"""The values that a clause gives a tool, those that it points at, and those in the words before it."""

import math
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from toolkeep.engines.base import Loose
from toolkeep.engines.interpretation import Given, Interpretation
from toolkeep.engines.slots import Slot, Utterance
from toolkeep.engines.tagger import arguments
from toolkeep.engines.tagger.backbone import Backbone
from toolkeep.engines.tagger.extractor import MOST_ARGUMENTS, Extractor
from toolkeep.engines.tagger.features import Features
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.fit import Read
from toolkeep.engines.tagger.reader.inputs import EXCLUDED, REFERENCE
from toolkeep.values.words import Span, Words

_POINTS, _SURELY_POINTS, _STATED = 0.4, 0.6, 2.0
_GOES_ON = re.compile(r"[-_/]\w")


def loose_words(utterance: Utterance, span: Span) -> Loose:
    start, end = utterance.words.characters(span)
    return Loose(utterance.words.cut(span), start + utterance.offset, end + utterance.offset)


def _pointing(slot: Slot, at: Loose) -> Given:
    problem = f'"{at.words}" does not say which {slot.name} is meant'
    return Given(slot.name, None, at.words, at.start, at.end, None, slot.many, problem, refers=True)


def marked(
    backbone: Backbone,
    first: Interpretation,
    read: Read,
    utterance: Utterance,
    features: Features,
    before: Utterance | None,
    asked: Collection[str],
) -> tuple[list[Interpretation], list[Span]]:
    """The calls that `first` comes to once the clause's words are marked, and their values' spans."""
    extractor, head, reading, *_ = read
    name, slots = extractor.tool.name, extractor.slots
    if head is None and len(slots) > MOST_ARGUMENTS:
        problem = f"{name} has more than {MOST_ARGUMENTS} arguments; split it, or teach it with examples"
        return [replace(first, problem=problem)], []
    prior, words = reading and extractor.prior(reading.tags), features.words
    if head and head.profile.english and reading:
        words = np.concatenate([words, reading.words], 1)
    references = _references(read, utterance, alone=before is None)
    say = head.say(features.meaning) if head and head.profile.english and reading else 1.0
    parser = extractor.parser(utterance, prior, head, words, asked, references, say)
    parses = parser.parses()
    excluded = reading.roles[:, EXCLUDED] if reading else np.zeros(len(words))
    found = arguments.arguments(parser, parses, prior, excluded)
    pointing = tuple(
        _pointing(slots[slot], loose_words(utterance, (start, end)))
        for start, end, slot in references
        if slot is not None
    )
    offered: tuple[Given, ...] = ()
    if (
        before
        and reading
        and (pointing or first.acts.get("affirms", 0) + first.acts.get("continues", 0) > 0.02)
    ):
        offered = offered_in(backbone, extractor, before, reading.before)
    chance = backbone.reader.card.calibration.confidence(math.log(max(found.chance, 1e-9)))
    chance = head.confidence(found.chance) if head and head.profile.slots else chance
    for start, end, slot in references:
        if reading and slot is not None:
            chance *= min(1.0, float(reading.roles[start:end, REFERENCE].max()) / _SURELY_POINTS) ** 1.5
    rivals = (
        (
            str(replace(first, values=tuple(arguments.given(parser, v) for v in p.values)).call),
            first.confidence * p.chance,
        )
        for p in parses[1:4]
        if not p.unread
    )
    why = replace(first.explanation, runners_up=(*first.explanation.runners_up, *rivals))
    first = replace(first, offered=offered, problem=found.problem, explanation=why)
    # The calls of one clause are right or wrong together, so the first has the chances of all.
    total = sum(first.acts.values())
    certain = replace(first, acts={act: own / total for act, own in first.acts.items()})
    calls = [replace(certain, values=values + pointing) for values in found.calls]
    return [replace(first, values=calls[0].values, chance=chance), *calls[1:]], parses[0].spans


def _references(read: Read, utterance: Utterance, *, alone: bool) -> list[tuple[int, int, int | None]]:
    """The spans that point at earlier values, each with its slot if that needs one."""
    (extractor, head, reading, *_), found = read, list[tuple[int, int, int | None]]()
    if reading is None:
        return found
    for start, end in arguments.runs(pointing := reading.roles[:, REFERENCE] > _POINTS):
        # In a title, or where "this" and "here" are values, such words point at nothing.
        seen = head and any(head.lexicon.word(w)[:-1].any() for w in utterance.words.folded[start:end])
        if head and seen and (alone or (start, end) in dict(head.lexicon.values(utterance.words))):
            continue
        begins = reading.tags[start:end, extractor.markers, 0].max(0)
        slot = int(begins.argmax())
        needed = not (alone and head) or extractor.slots[slot].name in extractor.tool.required
        tags = reading.tags[:, extractor.markers[slot]]
        # In "Order 17 is late, so cancel it", the request has the value itself.
        known = any(slot == other for *_, other in found) or tags[~pointing, 0].max(initial=0) > _STATED
        within = _GOES_ON.match(utterance.words.text, utterance.words.characters((start, end))[1])
        if begins[slot] > -2 and not within and not (end < len(tags) and tags[end, 1] > 2):
            found.append((start, end, slot if needed and not known else None))
    return found


def offered_in(backbone: Backbone, extractor: Extractor, text: Utterance, tags: Array) -> tuple[Given, ...]:
    if len(tags) != len(text.words):  # It was too long to stand before a request whole.
        tags = backbone.read(extractor.definition, text.words, None).tags
    prior = extractor.prior(tags)
    found = arguments.offers(extractor.parser(text, prior), prior) if extractor.slots else ()
    if not any(one.value == one.words and one.words.islower() for one in found):
        return found
    # "Shall I cancel it?" offers no value, and the reader tells such words only in a request.
    pointing = backbone.read(extractor.definition, text.words, Words("Done.")).roles[:, REFERENCE]
    spans = (text.words.span(one.start - text.offset, one.end - text.offset) or (0, 0) for one in found)
    return tuple(
        one for one, span in zip(found, spans, strict=True) if not (pointing[slice(*span)] > _POINTS).any()
    )
