"""Names that a system message or an enum lists, and where a request says them."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from toolkeep.values.languages import SPOKEN
from toolkeep.values.listings import entries
from toolkeep.values.number_words import spelled_numbers
from toolkeep.values.tokens import Token, tokens

_FILLERS = frozenset(word for module in SPOKEN.values() for word in module.FILLERS.split())
# Signs that tell names apart, as in "C++" and "C#".
_SIGNS = {"&": "and", "+": "+", "#": "#"}
# A shorter word is one slip away from too many others: "hall", "wall", "mall".
_SHORTEST_WITH_TYPO = 5


class Named(NamedTuple):
    """Where a text says a name. `names` has several entries only if it is ambiguous."""

    start: int
    end: int
    names: tuple[str, ...]
    exact: bool


@lru_cache(maxsize=64)
def listed(system: str) -> Mapping[str, tuple[str, ...]]:
    """The names that a system message lists, by their case-folded heading."""
    lists: dict[str, dict[str, None]] = {}
    for heading, name in entries(system):
        lists.setdefault(heading, {})[name] = None
    return {heading: tuple(names) for heading, names in lists.items()}


def _words(text: str) -> list[Token]:
    """Without punctuation, and with one spelling for "two" and "2", and for "second" and "2nd"."""
    found = tokens(text)
    numbers = {one.start: one for one in spelled_numbers(text, found) if "en" in one.languages}
    words: list[Token] = []
    for token in found:
        if words and token.start < words[-1].end:
            continue
        if number := numbers.get(token.start):
            words.append(Token(number.start, number.end, f"{number.value}{'th' * (number.tag == 'ordinal')}"))
        elif (
            token.word in ("st", "nd", "rd", "th")
            and words
            and words[-1].end == token.start
            and words[-1].word.isdigit()
        ):
            words[-1] = Token(words[-1].start, token.end, f"{words[-1].word}th")
        elif token.word[0].isalnum() or token.word in _SIGNS:
            words.append(token._replace(word=_SIGNS.get(token.word, token.word)))
    return words


def _joined(said: str, word: str) -> str:
    """Spacing does not matter, except between numbers."""
    return f"{said} {word}" if said[-1:].isdigit() and word[0].isdigit() else said + word


class _Index:
    def __init__(self, names: tuple[str, ...]) -> None:
        self.words = {name: [token.word for token in _words(name)] for name in names}
        self.spelled: dict[str, list[str]] = {}
        self.having: dict[str, set[str]] = {}
        for name, words in self.words.items():
            key = ""
            for word in words:
                key = _joined(key, word)
                self.having.setdefault(word, set()).add(name)
            self.spelled.setdefault(key, []).append(name)
        self._keys = sorted(self.spelled)
        self._long = [
            word
            for word in [*self.having, *self.spelled]
            if len(word) >= _SHORTEST_WITH_TYPO and word.isalpha()
        ]
        self.variants = lru_cache(maxsize=2048)(self._variants)

    def begins(self, said: str) -> bool:
        """Whether some name begins so."""
        at = bisect_left(self._keys, said)
        return at < len(self._keys) and self._keys[at].startswith(said)

    def _variants(self, word: str) -> tuple[str, ...]:
        """The listed words of which this may be the plural, the singular or a misspelling."""
        if not word.isalpha() or len(word) < 3:
            return ()
        forms = [word + "s", word + "es", word.removesuffix("s"), word.removesuffix("es")]
        forms += [word[:-3] + "y"] if word.endswith("ies") else []
        if len(word) >= _SHORTEST_WITH_TYPO - 1 and word not in self.having:
            near = extract(word, self._long, scorer=OSA.distance, score_cutoff=1, limit=None)
            # A slip is seldom in the first letter, where "light" and "night" differ.
            forms += [other for other, _, _ in near if other[0] == word[0]]
        return tuple(
            dict.fromkeys(
                form for form in forms if form != word and (form in self.having or form in self.spelled)
            )
        )


_index = lru_cache(maxsize=32)(_Index)


def named(text: str, names: Sequence[str]) -> list[Named]:
    """Where the text says a listed name, from left to right. The longest wins, and none overlap."""
    index, words = _index(tuple(names)), _words(text)
    found = [one for at in range(len(words)) for one in _starting(text, words, at, index)]
    kept: list[Named] = []
    taken: set[int] = set()
    for one in sorted(found, key=lambda one: (one.start - one.end, not one.exact, one.start)):
        if taken.isdisjoint(span := range(one.start, one.end)):
            taken.update(span)
            kept.append(one)
    return sorted(kept)


def _starting(text: str, words: list[Token], first: int, index: _Index) -> Iterator[Named]:
    # Each way to read the words so far, and how many of them it changed.
    ways = {"": 0}
    for at in range(first, len(words)):
        token = words[at]
        longer: dict[str, int] = {}
        for said, changes in ways.items():
            steps = [(token.word, 0), *((variant, 1) for variant in index.variants(token.word))]
            for word, cost in steps:
                if changes + cost <= 2 and index.begins(key := _joined(said, word)):
                    longer[key] = min(changes + cost, longer.get(key, 2))
        if not (ways := longer):
            return
        if whole := {key: changes for key, changes in ways.items() if key in index.spelled}:
            fewest = min(whole.values())
            names = [
                name for key, changes in whole.items() if changes == fewest for name in index.spelled[key]
            ]
            start = words[first].start
            # Of "Resume" and "Résumé", the one that is said to the letter.
            literal = [name for name in names if name == text[start : token.end]]
            possessive = text[token.end : token.end + 2].lower() in ("'s", "’s") and words[at + 1].word == "s"
            end = token.end + 2 if possessive else token.end
            yield Named(start, end, tuple(literal or names), not fewest and not possessive)


def nearest(words: str, names: Sequence[str]) -> tuple[str, ...]:
    """The listed names that these words can mean: said outright, in another order, or in part."""
    index = _index(tuple(names))
    said = [token for token in _words(words) if token.word not in _FILLERS]
    found = named(words, names)
    for one in found:
        if all(one.start <= token.start < one.end for token in said):
            return one.names
    if not said:
        return ()
    having = [
        {name for form in (token.word, *index.variants(token.word)) for name in index.having.get(form, ())}
        for token in said
    ]
    if partly := set.intersection(*having):
        fully = {
            name for name in partly if sum(word not in _FILLERS for word in index.words[name]) <= len(said)
        }
        return tuple(name for name in index.words if name in (fully or partly))
    # Other words may stand around a name, but no other number.
    numbers = [token for token in said if token.word[0].isdigit()]
    if all(any(one.start <= token.start < one.end for one in found) for token in numbers):
        return tuple(dict.fromkeys(name for one in found for name in one.names))
    return ()
