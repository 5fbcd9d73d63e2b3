"""Model-written words: those that join clauses and, for languages that the reader lacks, those of near misses."""

import re
from collections.abc import Iterable, Mapping, Sequence

from toolkeep.values.words import Span, Words

_JOINTS = frozenset(
    ("and", "then", "also", "plus", "und", "dann", "außerdem", "danach", "y", "luego", "después", "también")
) | {"et", "puis", ";", "；", "并", "再"}
_PAIRS = frozenset(["然后", "并且", "还有", "同时"])
_STOPS = frozenset(".!?。！？")
_COMMAS = frozenset(",，")


def joints(words: Words) -> list[Span]:
    """Runs of words that join two clauses, such as ", and then"."""
    folded, offsets = words.folded, words.offsets
    found: list[Span] = []
    for at, word in enumerate(folded):
        spaced = not word.isascii() or at + 1 == len(folded) or offsets[at + 1][0] > offsets[at][1]
        # A full stop after a letter or two, or after a digit, is often no end: "Dr. No", "3. März".
        stop = word in _STOPS and (word != "." or len(folded[at - 1]) > 2 or folded[at - 1].isdigit())
        paired = word + "".join(folded[at + 1 : at + 2]) in _PAIRS or (at and folded[at - 1] + word in _PAIRS)
        if word in _JOINTS or paired or (spaced and (stop or word in _COMMAS)):
            found.append((found.pop()[0] if found and found[-1][1] == at else at, at + 1))
    return [(start, end) for start, end in found if start > 0 and end < len(folded)]


def is_comma(words: Words, joint: Span) -> bool:
    return _COMMAS.issuperset(words.folded[slice(*joint)])


def between(words: Words, cuts: Sequence[Span]) -> list[Span]:
    edges = [0, *(edge for cut in cuts for edge in cut), len(words)]
    return list(zip(edges[::2], edges[1::2], strict=True))


_OPENING = r"\A\W*(?:(?:no|ok|okay|bitte|nein|por favor|请)\W*)*"
_UNDO = r"lösch\w*|storn\w*|entfern\w*|cancela\w*|borra\w*|elimina\w*|anula\w*|quita\w*"
_CHANGE = r"verschieb\w*|umbenenn\w*|reprograma\w*|renombra\w*"
REFUSAL = "a refusal"
_ACTS = {
    REFUSAL: (
        rf"{_OPENING}(?:no (?!,)\w+(?:as|es|gas)\b|no (?:quiero|necesito)\b|不要|别(?!忘)|不用|不需要)"
        r"[^.!?;,]*(?:,[^.!?;]{0,16})?\W*\Z"
        r"|\A[^.!?;,]*\b(?:nicht|keine?n?)\b(?<!vergiss nicht)(?! vergessen| zu | so )[^.!?;,]*\W*\Z"
    ),
    "undoing": rf"\b(?:{_UNDO})\b|取消|删除|刪除|移除",
    "changing": rf"\b(?:{_CHANGE})\b|改签|推迟",
    "a question about what was done": rf"{_OPENING}(?:warum|habe? ich|hast du|por qué)\b|为什么",
    "a question": (
        rf"{_OPENING}(?:wann|wo|wer|welche\w*|wie|ist|sind|qué|cuándo|dónde|cuál|cuánt\w+|están?)\b[^.!?,;]*\W*\Z"
        r"|多少|几点|什么时候|是不是|了吗"
    ),
}
_PATTERNS = {act: re.compile(pattern) for act, pattern in _ACTS.items()}
_CHATTER = re.compile(
    r"(?:\W*(?:ok|okay|no|ja|sí|danke|nein|egal|gracias|nada|谢谢|算了)\b)+(?:\W+\w+){0,2}\W*"
)


def is_chatter(words: Words) -> bool:
    """Whether a reply is one of those that give no value, although they could pass for any text."""
    return len(words) < 12 and bool(_CHATTER.fullmatch(words.text.casefold()))


def acts(words: Words, values: Iterable[Span] = ()) -> list[str]:
    """What a request does, other than ask for a tool's action. The words of its values do not count."""
    text = words.text
    for span in sorted(values, reverse=True):
        start, end = words.characters(span)
        # A value that hides a refusal was marked wrongly, as the request's first words seldom are one.
        if span[0] > 3 or not _PATTERNS[REFUSAL].match(text.casefold()):
            text = f"{text[:start]}x{text[end:]}"
    # Only a short request is nothing but a question or a refusal, and this bounds the patterns' time.
    return [act for act, pattern in _PATTERNS.items() if len(text) < 400 and pattern.search(text.casefold())]


def near_miss(found: Iterable[str], seen: Mapping[str, int], examples: int) -> str | None:
    """The first of these acts that the tool's examples do not show."""
    return next((act for act in found if seen.get(act, 0) <= examples // 250), None)
