"""An intent, and a request with its values in brackets: `wake me at [time : nine]`."""

import re

from toolkeep.data.reading.forms import Row, without
from toolkeep.data.reading.labels import LABEL_KEYS
from toolkeep.data.reading.marks import Mark, marked_row, pieces
from toolkeep.errors import InputError

KEYS = ("intent", "Intent", "INTENT")
_ANNOTATED = (
    "annot_utt",
    "annotated",
    "annotated_utterance",
    "annotated_text",
    "annotation",
    "sentence_annotation",
)
_PLAIN = ("utterance", "utt", "text", "sentence")
_MARK = re.compile(r"\[([^\[\]:]*):([^\[\]]*)\]")


def translate(row: Row) -> Row | None:
    row = {key.lower(): value for key, value in row.items()}  # A table's header may have capitals.
    key = next((key for key in _ANNOTATED + _PLAIN if isinstance(row.get(key), str)), None)
    if key is None:
        return None
    # Beside a plain text, any other key may hold the values.
    others = without(row, *KEYS, *_PLAIN, *LABEL_KEYS, "id", "")
    if key in _PLAIN and others and not _MARK.search(row[key]):
        return None
    parts = pieces(row[key], _MARK, lambda mark: Mark(mark[2].strip(), mark[1]))
    if any(isinstance(part, str) and ("[" in part or "]" in part) for part in parts):
        raise InputError(f'"{row[key][:80]}" has a bracket that is no mark; write a mark as [slot : words]')
    labels = {key: row[key] for key in LABEL_KEYS.intersection(row)}
    return labels | marked_row(row["intent"], parts)
