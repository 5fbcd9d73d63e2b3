"""The shape that all of an argument's examples share, such as five digits, as a regular expression."""

import re
from collections.abc import Iterable, Iterator

_RUN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
_FEWEST = 6
"""Different values that must agree."""
_SHORTEST, _LONGEST = 3, 100


def shape_of(values: Iterable[str]) -> str | None:
    """Only codes have one: they hold a digit and no space. It holds none of their letters or digits."""
    texts = set(values)
    if len(texts) < _FEWEST or not all(_is_code(text) for text in texts):
        return None
    # Round numbers are amounts, and the next may be of any length.
    if 2 * sum(text.isdecimal() and text.endswith("0") for text in texts) > len(texts):
        return None
    runs = [_RUN.findall(text) for text in texts]
    if len({tuple(map(_class, own)) for own in runs}) == 1:
        return "".join(_repeated(column) for column in zip(*runs, strict=True))
    lengths = {len(text) for text in texts}
    return rf"[\w-]{{{min(lengths)}}}" if len(lengths) == 1 and all(map(_is_plain, texts)) else None


def _is_code(text: str) -> bool:
    return _SHORTEST <= len(text) <= _LONGEST and bool(re.search(r"\d", text)) and not re.search(r"\s", text)


def _is_plain(text: str) -> bool:
    return bool(re.fullmatch(r"[\w-]+", text))


def _class(run: str) -> str:
    return r"\d" if run.isdecimal() else r"[^\W\d_]" if run.isalnum() else re.escape(run)


def _repeated(column: tuple[str, ...]) -> str:
    lengths = {len(run) for run in column}
    return _class(column[0]) + ("+" if len(lengths) > 1 else f"{{{min(lengths)}}}")


def fits(shape: str | None, text: str) -> bool:
    return shape is None or (bool(re.search(r"\d", text)) and bool(re.fullmatch(shape, text)))


def places(shape: str, text: str) -> Iterator[tuple[int, int]]:
    """Where a text has a code of this shape that is no part of a longer one."""
    for found in re.finditer(rf"(?<!\w)(?<!\w[-./]){shape}(?![-./]?\w)", text):
        if fits(shape, found[0]):
            yield found.span()


def describe(shape: str) -> str:
    if not is_digits(shape):
        return "of the shape that all the examples have"
    return "all digits" if shape.endswith("+") else f"{shape[3:-1]} digits"


def is_digits(shape: str | None) -> bool:
    return bool(shape and re.fullmatch(r"\\d(?:\+|\{\d+\})", shape))
