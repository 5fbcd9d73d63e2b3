"""The lists of names in a system message, in prose, bullets, YAML or JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from toolkeep.values.words import sentences

Entry = tuple[str, str]
_BULLET = re.compile(r"(?:[-*•+]|\d{1,3}[.)])\s+(.*)")
_LABELLED = re.compile(r"([^:：]{1,80}?)[*_]{0,2}(?::[*_]{0,2}(?:\s+|$)|：)(.*)")
_PROSE = re.compile(r"(.{1,80}?)(?:\s(?:are|include|includes|sind|son)\s|有|包括)(.+)")
_LEAD_IN = re.compile(
    r"^(?:(?:the|your|these|here|are|following|available|known|die|los|las|verfügbaren?)\s+)+"
)
_TRAILER = re.compile(r"(?:\s+(?:are|is|include|available|sind|son|disponibles))+$")
_ITEM = re.compile(r"""(?:"[^"]{0,200}"|\([^()]{0,200}\)|[^,;，、；|])+""")
_LAST = re.compile(r"(?:^|\s)(?:and|or|und|oder|y|o)\s|和")
_NOTE = re.compile(r"\s[(\[][^()\[\]]*[)\]]$|\s[-–—]\s.*")
_NOT_A_LIST = re.compile(r"[:：]|^#|[.!?。]$")
_JSON_START = re.compile(r'\{\s*"|\[\s*["{]')
_MOST_WORDS = 10


def entries(system: str) -> Iterator[Entry]:
    """Each name with its heading, in order."""
    done = failures = 0
    decoder = json.JSONDecoder()
    for found in _JSON_START.finditer(system):
        if found.start() < done:
            continue
        try:
            value, end = decoder.raw_decode(system, found.start())
        except (ValueError, RecursionError):
            # Each failure may have read to the end of the text.
            if (failures := failures + 1) > 100:
                break
            continue
        before = system[done : found.start()]
        yield from _lines(before)
        yield from _json(
            value, _heading(before.rstrip().removesuffix("```json").rstrip().rpartition("\n")[2])
        )
        done = end
    yield from _lines(system[done:])


def _json(value: Any, heading: str) -> Iterator[Entry]:
    pending = [(value, heading)]
    while pending:
        value, heading = pending.pop()
        if isinstance(value, str):
            yield from _names(heading, [value], trim=False)
        elif isinstance(value, list):
            pending += [(item, heading) for item in reversed(value)]
        elif isinstance(value, dict):
            for key, item in reversed(value.items()):
                pending.append((item, _heading(key)))
                if key.casefold() == "name" and heading:
                    pending.append((item, heading))


def _lines(text: str) -> Iterator[Entry]:
    heading, announced = "", False
    for line in map(str.strip, text.splitlines()):
        if bullet := _BULLET.fullmatch(line):
            yield from _bullet(heading, bullet[1])
            announced = False
        elif announced and line and not _NOT_A_LIST.search(line):
            yield from _names(heading, _items(line))
        elif line:
            said = sentences(line)
            for sentence in said:
                yield from _sentence(sentence.removesuffix("。"))
            announced = line.startswith("#") or line.rstrip("*_").endswith((":", "："))
            # The keys of one YAML entry do not end the list that it is in.
            if announced or not _LABELLED.fullmatch(line):
                heading = _heading(said[-1])
        else:
            announced = False


def _bullet(heading: str, text: str) -> Iterator[Entry]:
    if not (labelled := _LABELLED.fullmatch(text)):
        yield from _names(heading, [text])
        return
    label, rest = labelled.groups()
    yield from _names(_heading(label), _items(rest))
    # In "- Porch Lamp: off" the label is the name. In "- name: Porch Lamp" it is a key.
    if label.casefold() == "name":
        yield from _names(heading, [rest])
    elif not label.islower():
        yield from _names(heading, [label])


def _sentence(sentence: str) -> Iterator[Entry]:
    if labelled := _LABELLED.fullmatch(sentence):
        yield from _names(_heading(labelled[1]), _items(labelled[2]))
    elif prose := _PROSE.fullmatch(sentence):
        heading, items = _heading(prose[1]), _items(prose[2], prose=True)
        if len(items) > 1 and heading not in ("you", "we", "they", "there"):
            yield from _names(heading, items)


def _heading(label: str) -> str:
    words = " ".join(label.strip(" \t#*_.:：=\"'").casefold().split())
    return _TRAILER.sub("", _LEAD_IN.sub("", words[-200:]))


def _items(text: str, prose: bool = False) -> list[str]:
    """Only the last item is parted at "and", so that "Salt and Pepper" can be one name."""
    sentence = prose or text.rstrip().endswith(".")
    items = [item.strip() for item in _ITEM.findall(text.strip().removesuffix(".").strip("[]"))]
    if items and (len(items) > 1 or sentence) and (last := _LAST.search(items[-1])):
        whole = items.pop()
        items += [whole[: last.start()], whole[last.end() :]]
        # Nothing tells whether "Devices: TV, Washer and Dryer" lists two names or three.
        if last.start() and not sentence:
            items.append(whole)
    return [item for item in items if item]


def _names(heading: str, items: list[str], trim: bool = True) -> Iterator[Entry]:
    for item in items:
        name = _NOTE.sub("", item[:400]).strip().strip("*`\"'“”") if trim else item
        if heading and any(map(str.isalnum, name)) and len(name.split()) <= _MOST_WORDS:
            yield heading, name
