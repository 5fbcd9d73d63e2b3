"""What a file's name or a row says of its use: held out for scoring, or a bad answer not to be learned."""

import re
from pathlib import Path
from typing import Any

_HELD_OUT = "test|testing|valid|validation|val|eval|evaluation|dev|held[-_ ]?out|hold[-_ ]?out"
_SPLIT = re.compile(rf"\s*({_HELD_OUT})\s*", re.IGNORECASE)
_FILE = re.compile(rf"({_HELD_OUT})(\.|-\d+-of-\d+)", re.IGNORECASE)
_WORD = re.compile(rf"(^|[^a-z])({_HELD_OUT})s?([^a-z]|$)", re.IGNORECASE)

_SPLIT_KEYS = frozenset(("split", "partition", "set", "subset", "metadata", "meta", "held_out", "holdout"))
_VERDICT_KEYS = frozenset(("label", "kto_tag", "train_on_turn", "train", "training", "loss"))
LABEL_KEYS = _SPLIT_KEYS | _VERDICT_KEYS


def is_test(path: Path) -> bool:
    return bool(_FILE.match(path.name))


def is_like_test(path: Path) -> bool:
    return not is_test(path) and bool(_WORD.search(path.name) or _SPLIT.fullmatch(path.parent.name))


def _says(value: Any, truth: bool) -> bool:
    """A table has only text."""
    return value is truth or (isinstance(value, str) and value.strip().lower() == str(truth).lower())


def is_held_out(row: dict[str, Any]) -> bool:
    for key in _SPLIT_KEYS.intersection(row):
        value = row[key]
        if (
            is_held_out(value)
            if isinstance(value, dict)
            else isinstance(value, str) and _SPLIT.fullmatch(value)
        ):
            return True
        if key in ("held_out", "holdout") and _says(value, True):
            return True
    return False


def is_rejected(part: dict[str, Any]) -> bool:
    """Whether a row or a message is marked as not to be learned. A label of 0 may be a class's number."""
    if _VERDICT_KEYS.isdisjoint(part):
        return False
    marks = ((key, part[key]) for key in _VERDICT_KEYS.intersection(part))
    return any(_says(value, False) or (key != "label" and value == 0) for key, value in marks)
