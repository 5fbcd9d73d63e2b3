"""Draws groups: one tool, reworded a little, with several requests that share its reading."""

import pickle
import random
import re
import string
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

import corpus
import notation
import rivals
from lessons import ELSE, Lesson, Sample, edited, joined, some, written
from notation import Text

from toolkeep.engines.tagger.reader.inputs import (
    AFFIRMS,
    ASKS,
    CONTINUES,
    NEAR_MISS,
    OTHER,
    Definition,
    spoken,
)

DATA = Path(__file__).parent / "data"
FRAMES = tomllib.loads((DATA / "frames.toml").read_text(encoding="utf-8"))
SHARES = {"written": 46, "formal": 32, "hammerbench": 8, "sgd": 4, "conversations": 5, "multidogo": 1}
SHARES |= {"clinc150": 3, "metatool": 1}
"""Of the groups. One of the formal sources' has a quarter of the requests of the others'."""
_JOINTS = ("and", "and", "and then", "then", "also", "and also", "plus", "oh and", "+", "", "", "")
_TWINS = (
    "{}_class",
    "{}_type",
    "{}_kind",
    "other_{}",
    "sub_{}",
    "{}_group",
    "extra_{}",
    "category",
    "variant",
)
_TIMELY = re.compile(
    r"time|date|day|when|hour|minute|delay|schedul|duration|period|start|until|due|repeat", re.I
)
_FREE = re.compile(
    r"text|message|body|note|query|comment|title|content|reason|descri|subject|label|task", re.I
)
Group = tuple[Definition, list[Sample]]


def public(folder: Path, cache: Path) -> dict[str, list[Lesson]]:
    if not cache.exists():
        sources = {name: corpus.requests(folder, name) for name in ("hammerbench", "sgd", "multidogo")}
        sources["formal"] = [lesson for name in corpus.FORMAL for lesson in corpus.requests(folder, name)]
        sources |= {name: corpus.intents(folder, name) for name in ("clinc150", "metatool")}
        sources["conversations"] = corpus.conversations(folder)
        cache.write_bytes(pickle.dumps(sources))
    return pickle.loads(cache.read_bytes())  # noqa: S301 (this run wrote it)


def catalogs(*, held_out: bool) -> list[notation.Catalog]:
    return [one for one in notation.read_all(DATA.glob("*.txt")) if one.held_out == held_out]


@dataclass
class Sampler:
    sources: dict[str, list[Lesson]]
    rng: random.Random

    def __post_init__(self) -> None:
        self.sources["written"] = [lesson for one in catalogs(held_out=False) for lesson in written(one)]

    def _chance(self, share: float) -> bool:
        return self.rng.random() < share

    def group(self) -> Group:
        rng = self.rng
        (source,) = rng.choices(list(SHARES), list(SHARES.values()))
        lesson = rng.choice(self.sources[source])
        own = [self._varied(sample, lesson) for sample in some(rng, lesson.samples, 8)]
        others = some(rng, lesson.others, (len(own) + 1) // 2)
        if self._chance(0.5) or not others:
            far = rng.choice(rng.choice(self.sources[source if self._chance(0.5) else "written"]).samples)
            # Other sources have many tools that do the same.
            if far.acts == {ASKS} and (source in ("written", "formal") or not others):
                others.append(Sample.unlike(far, frozenset({OTHER})))
        if source == "written":
            others += self._made(lesson) + self._pointing(lesson) + self._astray(lesson)
        samples = [self._typed(self._padded(sample)) for sample in own + others]
        return self._reworded(lesson, samples)

    def _varied(self, sample: Sample, lesson: Lesson) -> Sample:
        """With other values, or after other words."""
        rng, text = self.rng, sample.request
        kinds = {one.name: one.kind for one in lesson.tool.arguments}
        for at in range(len(text.marks)):
            mark = text.marks[at]
            words = text.words[mark.start : mark.end]
            if mark.choice or mark.role != "value" or not self._chance(0.35):
                continue
            if any(map(str.isdigit, words)) and kinds[mark.argument] not in ("date", "time"):
                new = re.sub(r"[1-9]", lambda _: rng.choice("123456789"), words)
            else:
                new = rng.choice(_values(lesson, mark.argument) or [words])
            text = edited(text, mark.start, mark.end, new)
        if ASKS in sample.acts and sample.marks_known and len(text.words) < 90 and self._chance(0.2):
            text = text if sample.opens else rivals.with_rival(rng, FRAMES, lesson, text)
        sample = replace(sample, request=text)
        asking = [one.request for one in lesson.samples if one.acts == {ASKS} and one.marks_known]
        if sample.before is None and sample.acts <= {ASKS, NEAR_MISS} and self._chance(0.12):
            other = rng.choice(lesson.others or lesson.samples)
            before = other.before or other.request
            return replace(sample, before=Text(before.words), before_unknown=None)
        bare = [(mark.start, mark.end) for mark in text.marks] == [(0, len(text.words))]
        if bare and sample.acts == {CONTINUES} and self._chance(0.5):
            first, _, last = rng.choice(FRAMES["answering"]).partition("{}")
            return replace(sample, request=edited(replace(text, words=text.words + last), 0, 0, first))
        if sample.acts == {AFFIRMS} and not text.marks and self._chance(0.45):
            kind, acts = rng.choice([("agreeing", {AFFIRMS}), *[("hesitating", {OTHER})] * 2])
            return replace(sample, request=Text(rng.choice(FRAMES[kind])), acts=frozenset(acts))
        if (
            sample.before
            and sample.before.marks
            and "?" not in sample.before.words
            and asking
            and self._chance(0.3)
        ):
            # An assistant may say little or nothing of a call, which leaves the request for it.
            last = rng.choice(asking)
            ending = rng.choice(("", "", " Done.", " OK.", " Done!", " All set."))
            return replace(
                sample, before=replace(last, words=last.words + ending), before_unknown=frozenset()
            )
        return sample

    def _made(self, lesson: Lesson) -> list[Sample]:
        """A near miss of an order, or a message of two requests."""
        rng = self.rng
        plain = [
            s
            for s in lesson.samples
            if s.acts == {ASKS} and s.before is None and s.marks_known and len(s.request.words) < 70
        ]
        if not plain:
            return []
        first, made = rng.choice(plain).request, []
        if self._chance(0.45):
            theirs = [
                s.request
                for s in lesson.others
                if s.before is None and s.opens == () and len(s.request.words) < 60
            ]
            texts = [first.words, rng.choice([*theirs[:12], rng.choice(plain).request]).words]
            rng.shuffle(texts)
            joint = rng.choice(_JOINTS)
            ending = rng.choice(("", "", ",", ".")) if joint else rng.choice((".", ",", ",", ";", "", ""))
            second = f"{joint} {texts[1][0].lower()}{texts[1][1:]}".strip()
            second = second[0].upper() + second[1:] if ending == "." else second
            made.append(joined([texts[0].rstrip(".?!") + ending, second], frozenset({ASKS, NEAR_MISS})))
        verbs = {
            text.lower().partition(" ")[0] for text in (spoken(lesson.tool.name), lesson.tool.description)
        }
        reads = verbs & {
            "get",
            "list",
            "find",
            "search",
            "check",
            "show",
            "look",
            "lookup",
            "read",
            "calculate",
            "compute",
        }
        orders = [
            s.request
            for s in plain
            if s.request.words.lower().partition(" ")[0] in verbs
            and not re.search(r"[,.?!] ", s.request.words)
        ]
        about = " ".join(f"{one.name} {one.kind} {one.description}" for one in lesson.tool.arguments)
        if orders and lesson.strict and not reads and not _FREE.search(about) and self._chance(0.6):
            order = rng.choice(orders)
            kind = rng.choice(
                ["spoiling_before", "spoiling_after", *["delaying_after"] * (not _TIMELY.search(about))]
            )
            words, end = rng.choice(FRAMES[kind]), len(order.words.rstrip(".?!"))
            if kind.endswith("before"):
                text, loose = (
                    edited(edited(order, 0, 1, order.words[0].lower()), 0, 0, f"{words} "),
                    (0, len(words)),
                )
            else:
                text, loose = (
                    replace(order, words=f"{order.words[:end]} {words}"),
                    (end + 1, end + 1 + len(words)),
                )
            made += [
                Sample(replace(text, loose=(loose,)), frozenset({NEAR_MISS})),
                Sample(order, frozenset({ASKS})),
            ]
        return made

    def _astray(self, lesson: Lesson) -> list[Sample]:
        """Turns that go on with a conversation, but not with this tool. Without them, any reply fits any tool."""
        rng = self.rng
        found = some(rng, [s for s in lesson.others if s.before and s.acts == ELSE], 2)
        asking = [s.request for s in lesson.samples if s.acts == {ASKS} and s.marks_known and not s.before]
        theirs = [s for s in lesson.others if s.acts == ELSE and s.asks and len(s.request.words) < 60]
        said = [Text(s.before.words) for s in lesson.samples if s.before and s.marks_known]
        said += [Text(f"{text.words} Done.") for text in asking[:2]]
        if theirs and said and self._chance(0.7):
            found.append(replace(rng.choice(theirs), before=rng.choice(said)))
        return found

    def _pointing(self, lesson: Lesson) -> list[Sample]:
        """A request in which a value has become "that one", or "everything except" it."""
        rng, arguments = self.rng, {one.name: one for one in lesson.tool.arguments}
        options = [
            (sample.request, mark, found.start())
            for sample in lesson.samples
            if sample.acts == {ASKS} and sample.before is None and len(sample.request.words) < 60
            for mark in sample.request.marks
            if mark.role == "value" and arguments[mark.argument].kind in ("string", "enum", "integer")
            if not _FREE.search(mark.argument)
            and [m.argument for m in sample.request.marks].count(mark.argument) == 1
            for noun in ["|".join(map(re.escape, spoken(mark.argument).lower().split()))]
            if (
                found := re.search(
                    rf"(?i)\b(?:(?:the|my) (?:(?:{noun}) )?|(?:{noun}) )\Z",
                    sample.request.words[: mark.start],
                )
            )
            if re.match(r"\Z|[,.?!]| (?:to|for|on|off|in|at|from|please)\b", sample.request.words[mark.end :])
            if not any(found.start() < other.end <= mark.start for other in sample.request.marks)
        ]
        if not options or not self._chance(0.6):
            return []
        text, mark, start = rng.choice(options)
        at = text.marks.index(mark)

        def recast(text: Text, role: str, choice: str | None) -> Text:
            own = replace(text.marks[at], role=role, choice=choice)
            return replace(text, marks=(*text.marks[:at], own, *text.marks[at + 1 :]))

        among = "" if mark.choice else rivals.listed(rng, FRAMES, lesson, text, mark)
        if (len(arguments[mark.argument].choices) > 2 or among) and self._chance(0.2 if among else 0.5):
            text = edited(edited(text, start, start, f"{rng.choice(FRAMES['excepting'])} "), 0, 0, among)
            return [Sample(recast(text, "excluded", mark.choice), frozenset({ASKS}))]
        earlier = [
            t for s in lesson.samples if (t := s.before) and any(m.argument == mark.argument for m in t.marks)
        ]
        before = rng.choice(
            [t for t in earlier if "?" not in t.words] + [Text(rng.choice(FRAMES["finding"]))]
        )
        text = edited(
            edited(text, mark.start, mark.end, rng.choice(FRAMES["pointing"])), start, mark.start, ""
        )
        return [
            Sample(
                recast(text, "reference", None),
                frozenset({ASKS}),
                before,
                before_unknown=frozenset(),
            )
        ]

    def _padded(self, sample: Sample) -> Sample:
        text, opens = sample.request, sample.opens
        if sample.before is None and self._chance(0.1):
            words = self.rng.choice(FRAMES["padding_before"]) + " "
            text, opens = edited(text, 0, 0, words), opens and tuple(at + len(words) for at in opens)
        if sample.before is None and self._chance(0.1):
            words = self.rng.choice(FRAMES["padding_after"])
            stop = (
                "" if text.words[-1] in ".?!" else "." if words[0].isupper() else self.rng.choice(("", ","))
            )
            text = replace(text, words=f"{text.words}{stop} {words}")
        return replace(sample, request=text, opens=opens)

    def _typed(self, sample: Sample) -> Sample:
        """In lower case, without its last stop or an apostrophe, or with slips."""
        words = sample.request.words
        if self._chance(0.22) and len(words.lower()) == len(words):
            words = words.lower()
        elif self._chance(0.3) and len(words[0].upper()) == 1:
            words = words[0].upper() + words[1:]
        if self._chance(0.25) and all(mark.end < len(words) for mark in sample.request.marks):
            words = words[:-1] if words[-1] in ".?!" and len(words) > 1 else words + "."
        text = replace(sample.request, words=words)
        if sample.opens:
            return replace(sample, request=text)
        if self._chance(0.35) and (found := re.search(r"(?<=[A-Za-z])'(?=[a-z])", words)):
            text = edited(text, *found.span(), "")
        for _ in range(self.rng.randint(1, 3) * self._chance(0.13)):
            text = self._slipped(text)
        return replace(sample, request=text)

    def _slipped(self, text: Text) -> Text:
        """With two letters swapped, or one dropped, doubled or mistyped. The first word is often the verb."""
        if not (found := list(re.finditer(r"(?<=[A-Za-z])[a-z]{3,}", text.words))):
            return text
        start, end = (found[0] if self._chance(0.3) else self.rng.choice(found)).span()
        one, other = text.words[(at := self.rng.randrange(start, end - 1))], text.words[at + 1]
        typed = one + self.rng.choice(string.ascii_lowercase)
        slip = self.rng.choice((other + one, other + one, one, other, one + one + other, typed))
        return edited(text, at, at + 2, slip)

    def _reworded(self, lesson: Lesson, samples: list[Sample]) -> Group:
        """With other descriptions, none, or some that list values."""
        rng, tool = self.rng, lesson.tool
        variant = rng.choice(lesson.variants) if lesson.variants and self._chance(0.7) else {}
        tool = replace(tool, **{key: variant[key] for key in ("name", "description") if key in variant})
        used = {m.argument for s in samples for text in (s.request, s.before) if text for m in text.marks}
        used |= {name for sample in samples for name in sample.unknown}
        bare, examples, arguments = self._chance(0.2), self._chance(0.12), []
        for one in tool.arguments:
            if one.name not in used and not one.required and len(tool.arguments) > 6 and self._chance(0.6):
                continue
            description = (
                ""
                if bare
                else variant.get("arguments", {}).get(one.name, {}).get("description", one.description)
            )
            if examples and not one.choices:
                said = " ".join(sample.request.words.lower() for sample in samples)
                values = [v for v in _values(lesson, one.name) if v.lower() not in said or self._chance(0.15)]
                shown = ", ".join(rng.sample(values, min(len(values), rng.randint(1, 3))))
                description = (
                    f"{description.rstrip('.')}, e.g. {shown}".lstrip(", ") if shown else description
                )
            kind = "string" if one.kind in ("date", "time") and self._chance(0.4) else one.kind
            choices = tuple(rng.sample(one.choices, len(one.choices))) if kind == "enum" else one.choices
            required = one.required and self._chance(0.8)
            arguments.append(
                replace(one, description=description, kind=kind, choices=choices, required=required)
            )
        tool = replace(tool, arguments=tuple(arguments), description=tool.description * self._chance(0.93))
        if lesson.strict and self._chance(0.12):
            return self._narrowed(tool, samples)
        return self._parted(tool, samples) if self._chance(0.25) else (tool, samples)

    def _parted(self, tool: Definition, samples: list[Sample]) -> Group:
        """With one list of choices shared between two arguments. A word fills only the one that lists it."""
        texts = [text for sample in samples for text in (sample.request, sample.before) if text]
        unsure = {mark.argument for text in texts for mark in text.marks if not mark.choice}
        unsure |= {name for s in samples for name in s.unknown | (s.before_unknown or set())}
        options = [one for one in tool.arguments if len(one.choices) > 3 and one.name not in unsure]
        if not options:
            return tool, samples
        whole = self.rng.choice(options)
        name, cut = self.rng.choice(_TWINS).format(whole.name), self.rng.randint(2, len(whole.choices) - 2)
        if any(one.name == name for one in tool.arguments):
            return tool, samples
        arguments = [one for one in tool.arguments if one is not whole]
        twin = replace(whole, name=name, choices=whole.choices[cut:], required=False)
        arguments += [replace(whole, choices=whole.choices[:cut], required=False), twin]

        def moved(text: Text) -> Text:
            own = (m.argument == whole.name and m.choice in twin.choices for m in text.marks)
            marks = (replace(m, argument=name) if go else m for m, go in zip(text.marks, own, strict=True))
            return replace(text, marks=tuple(marks))

        return replace(tool, arguments=tuple(arguments)), [
            replace(s, request=moved(s.request), before=s.before and moved(s.before)) for s in samples
        ]

    def _narrowed(self, tool: Definition, samples: list[Sample]) -> Group:
        """Without one choice, date or time. The requests that give it become near misses."""
        marks = [
            m for s in samples if s.acts == {ASKS} for m in s.request.marks if m.end and m.role == "value"
        ]
        arguments = {one.name: one for one in tool.arguments}
        options = [
            m
            for m in marks
            if (len(arguments[m.argument].choices) > 2)
            or (arguments[m.argument].kind in ("date", "time") and not _TIMELY.search(tool.description))
        ]
        if not options:
            return tool, samples
        gone = self.rng.choice(options)
        left = tuple(choice for choice in arguments[gone.argument].choices if choice != gone.choice)
        arguments[gone.argument] = replace(arguments[gone.argument], choices=left)
        if not left:
            del arguments[gone.argument]
        kept = []
        for sample in samples:
            lost = [m for m in sample.request.marks if (m.argument, m.choice) == (gone.argument, gone.choice)]
            if sample.before and any(
                (m.argument, m.choice) == (gone.argument, gone.choice) for m in sample.before.marks
            ):
                continue
            if lost and (sample.acts - ELSE - {ASKS} or any(m.role != "value" for m in lost)):
                continue
            text = sample.request
            text = Text(
                text.words,
                tuple(m for m in text.marks if m not in lost),
                (*text.loose, *((m.start, m.end) for m in lost)),
            )
            kept.append(replace(sample, request=text, acts=frozenset({NEAR_MISS})) if lost else sample)
        return replace(tool, arguments=tuple(arguments.values())), kept


def _values(lesson: Lesson, argument: str) -> list[str]:
    return [words for words, _ in lesson.values(argument)]
