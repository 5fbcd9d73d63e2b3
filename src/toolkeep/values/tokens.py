"""Text as comparable words that remember where they stood."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from toolkeep.values.words import Words

_ACCENTS = re.compile("[\u0300-\u036f]")
_QUOTES = str.maketrans("’‘`´“”", "''''\"\"")


class Token(NamedTuple):
    start: int
    end: int
    word: str


@lru_cache(maxsize=8192)
def fold(word: str) -> str:
    """A word without its case, accents and typographic variants."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", word.translate(_QUOTES).casefold()))


def tokens(text: str) -> list[Token]:
    """Hyphens and underscores count as spaces."""
    found = (Token(start, end, fold(text[start:end])) for start, end in Words(text).offsets)
    return [token for token in found if token.word not in ("", "-", "‐", "_")]
