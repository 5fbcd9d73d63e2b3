"""A request as the words that a head marks. Values are cut from the request by these offsets, as typed."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache

import regex

Span = tuple[int, int]
"""A run of words: the first one's number, and the number after the last one's."""

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


@lru_cache(maxsize=4096)
def _class(character: str) -> str:
    if character.isspace():
        return "space"
    if unicodedata.category(character).startswith("M"):
        return "accent"
    if character.isdecimal():
        return "digit"
    spaced = character.isalpha() and not unicodedata.name(character, "").startswith(_UNSPACED)
    return "letter" if spaced else "alone"


@dataclass(frozen=True)
class Words:
    """Runs of letters, runs of digits, and each other character alone. So `5pm` and `25%` are two words."""

    text: str

    @cached_property
    def offsets(self) -> list[tuple[int, int]]:
        found: list[tuple[int, int]] = []
        before = "space"
        for at, character in enumerate(self.text):
            kind = _class(character)
            if (kind == "accent" and before != "space") or (kind == before and kind in ("letter", "digit")):
                found[-1] = (found[-1][0], at + 1)
                continue
            if kind != "space":
                found.append((at, at + 1))
            before = kind
        return found

    @cached_property
    def folded(self) -> list[str]:
        return [self.text[start:end].casefold() for start, end in self.offsets]

    @cached_property
    def _edges(self) -> tuple[dict[int, int], dict[int, int]]:
        numbered = list(enumerate(self.offsets))
        return {start: n for n, (start, _) in numbered}, {end: n + 1 for n, (_, end) in numbered}

    def __len__(self) -> int:
        return len(self.offsets)

    def characters(self, span: Span) -> tuple[int, int]:
        return self.offsets[span[0]][0], self.offsets[span[1] - 1][1]

    def cut(self, span: Span) -> str:
        return self.text[slice(*self.characters(span))]

    def span(self, start: int, end: int) -> Span | None:
        """The words that these characters are, if they are whole words."""
        starts, ends = self._edges
        return (starts[start], ends[end]) if start in starts and end in ends and start < end else None

    def find(self, value: str) -> list[Span]:
        """Where the value stands as whole words, in any letter case."""
        wanted, own = Words(value).folded, self.folded
        places = range(len(own) - len(wanted) + 1) if wanted else ()
        return [(at, at + len(wanted)) for at in places if own[at : at + len(wanted)] == wanted]


# A full stop after an initial, a title or a short number belongs to its sentence: "J. Smith", "3. März", "p.m.".
_SENTENCE_END = regex.compile(
    r"\n|(?<=[。！？])|(?<=[!?])\s|(?<=\.)(?<!(?:^|[^\w:-])(?:\p{L}|\d\d?|Dr|Mrs?|Ms|St|No|"
    r"Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\.)\s"
    r"|(?<=\d\.)\s(?=\p{Lu}\p{L}*:)"
)
_NAME_WORD = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\d+")


def name_words(name: str) -> list[str]:
    """The words of a name in a program, in lower case: `getHTTPStatus_v2` has get, http, status, v and 2."""
    return [word.lower() for word in _NAME_WORD.findall(name)]


def sentences(text: str) -> list[str]:
    """Each with its closing mark. The end of a line ends one too."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]
