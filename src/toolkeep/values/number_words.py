"""Numbers that are spelled out: by text2num in seven languages, and in Chinese characters."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache

from text_to_num import alpha2digit  # type: ignore[import-untyped]

from toolkeep.values.chart import Phrase
from toolkeep.values.languages import SPOKEN, chinese, german, spanish
from toolkeep.values.tokens import Token

# The words that may stand inside a number without being one.
_JOINERS = {
    "en": {"and", "point"},
    "de": {"und", "komma"},
    "es": {"y", "coma"},
    "fr": {"et", "virgule"},
    "it": {"e", "virgola"},
    "pt": {"e", "virgula"},
    "nl": {"en", "komma"},
}
_RESPELLINGS = {"de": german.RESPELLINGS, "es": spanish.RESPELLINGS}
_MOST_WORDS = 16
_WRITTEN = re.compile(r"(\d+(?:[.,]\d+)?)([^\d\s/]*)")
_DIGITS, _POWERS = "".join(chinese.DIGITS), "".join(chinese.POWERS)
# The digit after a word for "week" names a day, and the 千 of 千克 is "kilo".
# A point before tens, minutes or quarters is "o'clock".
_CHINESE = re.compile(
    rf"(?:(?<=[周週期拜])[一二三四五六])?+((?!零下)[{_DIGITS}十][{_DIGITS}{_POWERS}]{{0,30}}(?!(?<=千)[克瓦卡]))"
    rf"(?:[点點]([{_DIGITS}]{{1,9}}+)(?![十分刻]))?"
)


def spelled_numbers(text: str, found: Sequence[Token]) -> Iterator[Phrase]:
    """The longest numbers in words, in each language."""
    taken = dict.fromkeys(_JOINERS, 0)
    for at, token in enumerate(found):
        for language in _languages(text[token.start : token.end]):
            if token.start >= taken[language]:
                for phrase in _from(text, found[at : at + _MOST_WORDS], language):
                    taken[language] = max(taken[language], phrase.end)
                    yield phrase
    yield from _chinese(text)


@lru_cache(maxsize=8192)
def _languages(word: str) -> tuple[str, ...]:
    """Those in which the word is a number."""
    return tuple(code for code in _JOINERS if _read(word, code))


def _from(text: str, found: Sequence[Token], language: str) -> Iterator[Phrase]:
    words, ends = [], []
    for token in found:
        word = text[token.start : token.end]
        if language not in _languages(word) and token.word not in _JOINERS[language]:
            break
        words.append(word)
        ends.append(token.end)
    for count in range(len(words), 0, -1):
        if read := _read(" ".join(words[:count]), language):
            # A language without a table gives numbers only, or the Portuguese "um" would be an hour in "um 19 Uhr".
            tag = read[0] if language in SPOKEN else "count"
            yield Phrase(found[0].start, ends[count - 1], tag, read[1], frozenset([language]))
            # "A thirty second timer" is not the 32nd.
            if found[count - 1].word not in ("second", "segundo"):
                return


def _read(words: str, language: str) -> tuple[str, Decimal] | None:
    words = unicodedata.normalize("NFC", words.lower())
    if not words.replace(" ", "").isalpha():
        return None
    for typed, known in _RESPELLINGS.get(language, {}).items():
        words = words.replace(typed, known)
    if language == "de" and words.endswith("einhalb"):
        whole = _read(words.removesuffix("einhalb").removesuffix("und"), language)
        return whole and ("spelled", whole[1] + Decimal("0.5"))
    written = _WRITTEN.fullmatch(alpha2digit(words, language, 0))
    # "Zero one" is two digits.
    if written and re.match(r"0\d", written[1]):
        return None
    return written and ("ordinal" if written[2] else "spelled", Decimal(written[1].replace(",", ".")))


def _chinese(text: str) -> Iterator[Phrase]:
    languages = frozenset(["zh"])
    for found in _CHINESE.finditer(text):
        if (whole := _chinese_whole(found[1])) is not None:
            yield Phrase(*found.span(1), "spelled", Decimal(whole), languages)
            if found[2]:
                decimals = "".join(str(chinese.DIGITS[digit]) for digit in found[2])
                yield Phrase(
                    found.start(1), found.end(), "spelled", Decimal(f"{whole}.{decimals}"), languages
                )


def _chinese_whole(characters: str) -> int | None:
    if all(character in chinese.DIGITS for character in characters):
        # Years and codes are read digit by digit, but 两三 is "two or three".
        digits = "".join(str(chinese.DIGITS[character]) for character in characters)
        return None if len(digits) == 2 and digits[0] != "0" else int(digits)
    total = section = digit = 0
    # A last digit counts one place below the power before it: 两百五 is 250, and 两百零五 is 205.
    place = 1
    for character in characters:
        if character in chinese.DIGITS:
            if digit:
                return None
            digit = chinese.DIGITS[character]
            place = place if digit else 1
            continue
        power = chinese.POWERS[character]
        if power < 10**4:
            section += (digit or 1) * power
        elif power > total:
            total, section = (total + section + digit) * power, 0
        else:
            total, section = total + (section + digit) * power, 0
        digit, place = 0, power // 10
    return total + section + digit * place
