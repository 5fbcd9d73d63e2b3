"""Numbers with a mistyped or misheard English word, of which the grammar reads only the rest."""

import re
from datetime import datetime
from functools import lru_cache

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from toolkeep.values.languages import english
from toolkeep.values.phrases import phrases
from toolkeep.values.tokens import Token, tokens

_WORDS, _ORDINARY = english.NUMBER_WORDS.split(), frozenset(english.LIKE_NUMBER_WORDS.split())
_JOINED = re.compile(f"({'|'.join(_WORDS)})({'|'.join(_WORDS)})")
_UNIT, _WORD = re.compile(rf"(?i) (?:{english.COUNTED_UNITS})\b"), re.compile(r" \w")
_LETTER_FOR_ZERO = re.compile(r"(?i)\b\d{1,20}o[\do]{0,20}\b(?!['’\"]| clock)")
_NEIGHBOURS = 3
_ANY_DAY = datetime(2000, 1, 1)


def mistyped(text: str) -> list[tuple[int, int]]:
    """The offsets of each number that would go on, or begin sooner, if one word were spelled right."""
    spans, found = [one.span() for one in _LETTER_FOR_ZERO.finditer(text)], tokens(text)
    for at, token in enumerate(found):
        if not (meant := _meant(text, token, first=at == 0)):
            continue
        near = found[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]
        before, after = text[near[0].start : token.start], text[token.end : near[-1].end]
        # A word that the grammar reads as it stands, such as "fourty" or "millón", is no slip.
        if not _around(before, text[token.start : token.end], after):
            reaches = [reach for word in meant for reach in _around(before, word, after)]
            spans += [(token.start - left, token.end + right) for left, right in reaches if left or right]
    return spans


def _around(before: str, word: str, after: str) -> list[tuple[int, int]]:
    """How far each number that has this word reaches to its left and to its right."""
    found = phrases("number", before + word + after, _ANY_DAY)
    reaches = ((len(before) - one.start, one.end - len(before + word)) for one in found)
    return [reach for reach in reaches if min(reach) >= 0]


def _meant(text: str, token: Token, first: bool) -> tuple[str, ...]:
    word = token.word
    if word in english.SOUND_ALIKES or word in _ORDINARY:
        # It means itself in "twenty for the kitchen", and cannot in "twenty for degrees". "Too" ends its clause.
        if not (_WORD if word == "too" else _UNIT).match(text, token.end):
            return ()
    elif not first and text[token.start : token.end].istitle():
        return ()
    return (english.SOUND_ALIKES[word],) if word in english.SOUND_ALIKES else _like(word)


@lru_cache(maxsize=8192)
def _like(word: str) -> tuple[str, ...]:
    if len(word) < 3 or word in _WORDS:
        return ()
    if joined := _JOINED.fullmatch(word):
        return (" ".join(joined.groups()),)
    near = extract(word, _WORDS, scorer=OSA.distance, score_cutoff=1, limit=None)
    # A slip is seldom in the first letter, where "night" and "eight" differ, unless it swaps two.
    return tuple(other for other, _, _ in near if other[0] == word[0] or sorted(other) == sorted(word))
