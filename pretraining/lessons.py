"""What the reader learns from: a tool, with requests that are for it and requests that are not."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from notation import Catalog, Row, Text

from toolkeep.engines.tagger.reader.inputs import (
    AFFIRMS,
    ASKS,
    CONTINUES,
    DECLINES,
    MOST_CHOICES,
    NEAR_MISS,
    OTHER,
    Argument,
    Definition,
)

ELSE = frozenset({OTHER, NEAR_MISS})
_ACTS = {
    "+": {ASKS},
    "-": {NEAR_MISS},
    "a": {CONTINUES},
    "y": {AFFIRMS},
    "n": {DECLINES},
    "x": {OTHER, DECLINES},
}


@dataclass(frozen=True)
class Sample:
    """Where the data does not tell a label, the sample allows all that it may be."""

    request: Text
    acts: frozenset[int]
    before: Text | None = None
    unknown: frozenset[str] = frozenset()
    """Arguments that unmarked words may give."""
    before_unknown: frozenset[str] | None = None
    """The same for the words before. None if nothing is known of them."""
    marks_known: bool = True
    opens: tuple[int, ...] | None = ()
    """The characters at which further requests begin."""
    asks: bool = False
    """Whether it asks for another tool."""

    @classmethod
    def unlike(cls, sample: "Sample", acts: frozenset[int] = ELSE) -> "Sample":
        """Another tool's sample, for a tool that it is not for."""
        before = sample.before and Text(sample.before.words)
        return cls(
            Text(sample.request.words),
            acts,
            before,
            marks_known=False,
            opens=sample.opens,
            asks=sample.acts == {ASKS},
        )


@dataclass
class Lesson:
    tool: Definition
    samples: list[Sample] = field(default_factory=list)
    others: list[Sample] = field(default_factory=list)
    """On its subject, and not for it."""
    variants: list[dict[str, Any]] = field(default_factory=list)
    """Other wordings of its names and descriptions."""
    strict: bool = False
    """Whether its requests say nothing that no argument takes, so that leaving one out makes a near miss."""

    def values(self, argument: str) -> list[tuple[str, str | None]]:
        """The words of each value that its first requests give the argument, with the choice that they mean."""
        return [
            (text.words[m.start : m.end], m.choice)
            for text in (sample.request for sample in self.samples[:60])
            for m in text.marks
            if m.argument == argument and m.end and m.role == "value"
        ]


def _sample(row: Row) -> Sample:
    return Sample(row.request, frozenset(_ACTS.get(row.sign, ELSE)), row.before, before_unknown=frozenset())


def _for_another(row: Row) -> Sample:
    """A no is a no to any tool, and a question may not tell which tool it is for."""
    before = row.before or Text("")
    asked = row.sign == "a" and not before.marks and len(before.words.split()) < 7
    acts = {DECLINES} if row.sign in "nx" else {CONTINUES} if asked else set()
    return Sample.unlike(_sample(row), ELSE | acts)


def joined(texts: Sequence[str], acts: frozenset[int]) -> Sample:
    opens = tuple(len(" ".join(texts[:at])) + 1 for at in range(1, len(texts)))
    return Sample(Text(" ".join(texts)), acts, marks_known=False, opens=opens)


def _several(catalog: Catalog, name: str) -> Iterator[Sample]:
    """A message of several requests is read whole, for its joints, and then clause by clause."""
    for rows in catalog.several:
        wanted = any(row.tool == name for row in rows)
        yield joined([row.request.words for row in rows], frozenset({ASKS, NEAR_MISS}) if wanted else ELSE)
        for last, row in zip([None, *rows], rows, strict=False):
            before = last and (last.request if last.tool == name else Text(last.request.words))
            acts = frozenset(_ACTS[row.sign] | ({CONTINUES} if last and last.tool == name else set()))
            sample = Sample(row.request, acts, before, opens=())
            yield sample if row.tool == name else Sample.unlike(sample)


def written(catalog: Catalog) -> list[Lesson]:
    lessons = []
    for name, tool in catalog.tools.items():
        arguments = tuple(Argument(**vars(one)) for one in tool.arguments.values())
        if any(len(one.choices) > MOST_CHOICES for one in arguments):
            continue
        lesson = Lesson(
            Definition(name, tool.description, arguments), strict=not catalog.name.startswith("knowledge")
        )
        lesson.samples = [_sample(row) for row in catalog.rows if row.tool == name]
        # What no tool serves is the hardest kind to tell from a request, and the scarcest.
        lesson.others = [
            _for_another(row) for row in catalog.rows if row.tool != name for _ in range(1 if row.tool else 3)
        ]
        for sample in _several(catalog, name):
            (lesson.others if sample.acts == ELSE else lesson.samples).append(sample)
        lessons += [lesson] * bool(lesson.samples)
    return lessons


def edited(text: Text, start: int, end: int, words: str) -> Text:
    """With these characters replaced. A mark or a loose span that holds them grows or shrinks with them."""

    def moved(first: int, last: int) -> tuple[int, int]:
        shift = len(words) - (end - start)
        if not last:
            return 0, 0
        return first + shift * (first >= end), last + shift * (last >= end and last > start)

    marks = tuple(
        replace(m, **dict(zip(("start", "end"), moved(m.start, m.end), strict=True))) for m in text.marks
    )
    return Text(
        text.words[:start] + words + text.words[end:], marks, tuple(moved(*span) for span in text.loose)
    )


def some(rng: random.Random, among: Sequence[Sample], count: int) -> list[Sample]:
    return rng.sample(among, min(count, len(among)))
