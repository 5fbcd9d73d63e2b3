"""Whether a newer tool has taken over requests that would otherwise be declined."""

import math
from collections import Counter
from collections.abc import Sequence

from toolkeep.data.example import Example, words
from toolkeep.data.small_talk import small_talk
from toolkeep.data.swap import copied

_SAMPLE = 300
_SAME_TOPIC = 0.7
_NEAR_COPY = 0.75


def _topic(examples: Sequence[Example]) -> Counter[str]:
    """How many requests use each word, apart from arguments' values and the everyday words of small talk."""
    everyday = {word for example in small_talk() for word in words(example.request)}
    uses: Counter[str] = Counter()
    for example in examples[:: len(examples) // _SAMPLE + 1]:
        values = {word for _, _, start, end in copied(example) for word in words(example.request[start:end])}
        uses.update(word for word in set(words(example.request)) - values - everyday if len(word) > 2)
    return uses


def takes_over(old: Sequence[Example], new: Sequence[Example]) -> bool:
    """Whether two tools are asked for in the same words, by the cosine of their counts."""
    before, after = _topic(old), _topic(new)
    shared = sum(uses * after[word] for word, uses in before.items())
    return shared > _SAME_TOPIC * math.hypot(*before.values()) * math.hypot(*after.values())


def near_copies(old: Sequence[str], new: Sequence[str]) -> list[bool]:
    """For each of a few old requests, whether a new one has nearly the same words."""
    others = {frozenset(words(text)) for text in new}
    return [
        any(len(own & other) >= _NEAR_COPY * len(own | other) for other in others)
        for own in (set(words(text)) for text in old)
    ]
