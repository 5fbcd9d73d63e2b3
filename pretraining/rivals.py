"""Puts a value that is not meant into a request: one that is taken back, ruled out or mentioned in passing."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lessons import Lesson, edited
from notation import Mark, Text

Frames = Mapping[str, Sequence[str]]
_LONGEST = 25


def _others(lesson: Lesson, text: Text, mark: Mark) -> list[str]:
    """The words of the argument's other values."""
    said = text.words.lower()
    return [
        words
        for words, choice in lesson.values(mark.argument)
        if 0 < len(words) <= _LONGEST and words.lower() not in said and (not choice or choice != mark.choice)
    ]


def with_rival(rng: random.Random, frames: Frames, lesson: Lesson, text: Text) -> Text:
    names = [mark.argument for mark in text.marks]
    lists = {one.name for one in lesson.tool.arguments if one.many}
    options = [
        (mark, others)
        for mark in text.marks
        if mark.role == "value" and 0 < mark.end - mark.start <= _LONGEST
        if names.count(mark.argument) == 1 and mark.argument not in lists
        if (others := _others(lesson, text, mark))
    ]
    if not options or text.loose or not all(mark.end for mark in text.marks):
        return text
    mark, others = rng.choice(options)
    old, new = rng.choice(others), text.words[mark.start : mark.end]
    unmarked = replace(text, marks=tuple(one for one in text.marks if one is not mark))
    mistaken = edited(unmarked, mark.start, mark.end, old)
    numeric = {one.name for one in lesson.tool.arguments if one.kind in ("integer", "number")}
    alike = (one for one in text.marks if (one.argument in numeric) == (mark.argument in numeric))
    # A correction at the end is taken for the last value of its kind.
    clear = bool(mark.choice) or not any(one.start > mark.start and not one.choice for one in alike)
    kinds = {"correcting": 3, "retracting": 5 * clear, "ruling_out": 2, "ruled_out": 2, "restarting": 1}
    (kind,) = rng.choices(list(kinds), list(kinds.values()))
    before, _, after = rng.choice(frames[kind]).replace("{old}", old).partition("{new}")

    def end(text: Text) -> int:
        return max([len(text.words.rstrip(".?!")), *(one.end for one in text.marks)])

    def framed(text: Text, start: int, end: int) -> Text:
        own = replace(mark, start=start + len(before), end=start + len(before) + len(new))
        marks = (m for m in edited(text, start, end, before + new + after).marks)
        kept = (was if was.end <= start else now for was, now in zip(text.marks, marks, strict=True))
        words = text.words[:start] + before + new + after + text.words[end:]
        return Text(words, tuple(sorted((*kept, own), key=lambda one: one.start)))

    if kind == "correcting":
        return framed(unmarked, mark.start, mark.end)
    if kind == "retracting":
        return framed(mistaken, end(mistaken), len(mistaken.words))
    if kind == "ruled_out":
        return replace(text, words=text.words[: end(text)] + before)
    return edited(text, 0, 0, f"{mistaken.words[: end(mistaken)] * (kind == 'restarting')}{before} ")


def listed(rng: random.Random, frames: Frames, lesson: Lesson, text: Text, mark: Mark) -> str:
    """Words that name this value among others, or none if there are too few."""
    others = sorted(set(_others(lesson, text, mark)))
    if len(others) < 2:
        return ""
    *most, last = rng.sample([*rng.sample(others, 2), text.words[mark.start : mark.end]], 3)
    return rng.choice(frames["listing"]).replace("{all}", f"{', '.join(most)} and {last}") + " "
