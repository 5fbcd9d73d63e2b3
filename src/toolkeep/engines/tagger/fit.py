"""The chance that a request is for a tool, from the reader's judgement, the tool's examples and its rivals."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from toolkeep.engines.interpretation import Act
from toolkeep.engines.slots import Utterance, outermost
from toolkeep.engines.tagger.extractor import Extractor
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.head import Head
from toolkeep.engines.tagger.reader import inputs
from toolkeep.engines.tagger.reader.model import Reading

Priors = Mapping[Act, float]
"""How likely each act is before the reader is asked. One that is left out cannot be."""

_ACTS: dict[Act, int] = {"asks": inputs.ASKS, "continues": inputs.CONTINUES, "affirms": inputs.AFFIRMS}
_ALONE: tuple[Act, ...] = ("asks",)
_SUREST = math.exp(6)
"""Past these odds the reader's certainty says nothing more, and would drown the router's."""
TYPICAL_COSINE = 0.45
"""It stands in where examples tell the subject."""
_LOOSE, _READABLE, _NEAR = 0.4, 1.3, 0.35
_UNOFFERED, _ON_SUBJECT = 0.05, 0.5
_UNREAD_REPLY = 9.0
"""The odds that a reply answers the question, where the reader cannot tell. It must still give a value."""


def shares(reading: Reading) -> Array:
    return np.asarray(np.exp(reading.acts.astype(np.float64) - np.logaddexp.reduce(reading.acts)))


def opposes(reading: Reading | None) -> bool:
    """Whether a text declines the tool or nearly misses it, as against being about something else."""
    return reading is not None and shares(reading)[[inputs.NEAR_MISS, inputs.DECLINES]].sum() > 0.25


class Read(NamedTuple):
    """A text beside one tool."""

    extractor: Extractor
    head: Head | None
    reading: Reading | None
    """None in a language that the reader lacks."""
    cosine: float = TYPICAL_COSINE
    """Between the text and the tool's description."""
    accounted: float = 0.0
    """What is added to the log odds, for what the reader cannot see: phrases that convert, and `remoteness`."""


def cues(read: Read, acts: Collection[Act] = _ALONE) -> Array:
    """What the log odds of a request are a weighted sum of. The reader's card has the weights."""
    assert read.reading is not None
    own, tags = shares(read.reading) + 1e-6, read.reading.tags
    against = own.sum() - sum(own[_ACTS[act]] for act in acts)
    loose = float(read.reading.roles[:, inputs.LOOSE].max().clip(0.01, 0.99))
    tops = [
        max(tags[:, marker, 0].max(), tags[:, marker + 1 : marker + 1 + len(one.choices), 2].max(initial=-9))
        for marker, one in zip(read.extractor.markers, read.extractor.definition.arguments, strict=True)
    ]
    return np.array(
        [
            np.clip(np.log(own[inputs.ASKS] / against), -9, 7),
            own[inputs.NEAR_MISS] / against,
            read.cosine - TYPICAL_COSINE,
            math.log(loose / (1 - loose)),
            np.clip(max(tops, default=0), -3, 3),
            1,
        ]
    )


def remoteness(read: Read) -> float:
    """How far from the description a text is that gives no value. The reader takes "okay" for any order."""
    return _NEAR - read.cosine if read.cosine < _NEAR and read.reading and cues(read)[4] <= 0 else 0.0


def accounted(extractor: Extractor, reading: Reading, utterance: Utterance) -> float:
    """The reader does not know that "half an hour" converts to minutes, and takes such a phrase for loose words."""
    inside = np.zeros(len(utterance.words), bool)
    for slot in (slot for slot in extractor.slots if slot.case is None):
        phrases = outermost(
            span for kind, _ in slot.readers if kind != "number" for span in utterance.mentions(kind)
        )
        if len(phrases) == 1 and phrases[0][1] - phrases[0][0] > 1:
            inside[slice(*phrases[0])] = True
    loose = reading.roles[:, inputs.LOOSE]
    if not inside.any() or loose[~inside].max(initial=0) > _LOOSE:
        return 0.0
    return _READABLE * (1 + 2 * float(loose[inside].max()))


def in_focus(priors: Priors, *, waiting: bool) -> dict[Act, float]:
    return {"asks": max(priors.get("asks", 0), 0.5), "continues": 1.0, "affirms": 1.0 if waiting else 0.3}


def spoken_of(priors: Priors, chance: float) -> dict[Act, float]:
    """For a tool that the assistant's last words are about, with this chance."""
    least: dict[Act, float] = {"asks": 0.4, "continues": 0.3, "affirms": 0.8}
    return {act: max(priors.get(act, 0), share * chance) for act, share in least.items()}


def odds(read: Read, weights: Sequence[float], meaning: Array, priors: Priors) -> dict[Act, float]:
    """Of each act against no call, times its prior."""
    head, reading = read.head, read.reading
    found: dict[Act, float] = {}
    if reading is not None:
        own = shares(reading)
        if head and not head.profile.english:
            # Its examples tell its subject better than a reader that was never checked on them.
            own[[inputs.ASKS, inputs.OTHER]] = own[inputs.ASKS] + own[inputs.OTHER], 0
        against = max(1 - sum(own[_ACTS[act]] for act in priors), 1e-6)
        found = {act: float(own[_ACTS[act]] / against) for act in priors}
        if head is None or head.profile.english:
            signs = cues(read, priors)
            found["asks"] = math.exp(signs @ weights + read.accounted)
    else:
        found["asks"] = _SUREST
        if priors.get("affirms") == 1:
            found["continues"] = _UNREAD_REPLY
    if head and head.profile.english:
        lift = head.lift(meaning, 1 - signs[1])
        # "Switch it back off" is unlike the examples, but takes its subject from the call before.
        points = reading and priors.get("continues") == 1 and reading.roles[:, inputs.REFERENCE].max() > 0.5
        found["asks"] *= math.exp(max(lift, _ON_SUBJECT) if points else lift)
    elif head:
        familiar = head.familiar(meaning)
        fits = familiar / (1 + 1 / max(found["asks"] * math.exp(head.bias), 1e-9))
        found["asks"] = fits / max(1 - fits, 1e-9)
    if head and not head.profile.customs.offered and "affirms" in found:
        found["affirms"] *= _UNOFFERED
    scale = min(1.0, _SUREST / max(sum(found.values()), 1e-9))
    return {act: priors[act] * own * scale for act, own in found.items()}


def chances(
    odds: Mapping[str, Priors], vetoes: Mapping[str, float], *, firm: bool = False
) -> dict[str, dict[Act, float]]:
    """For each tool, the chance of each act. With `firm`, one of them must be."""
    total = sum(sum(own.values()) for own in odds.values()) + (1e-30 if firm else 1)
    return {
        name: {
            act: one / total * (1 - vetoes.get(name, 0) * (act == "asks" and not firm))
            for act, one in own.items()
        }
        for name, own in odds.items()
    }
