"""Public data sets as lessons. `README.md` names the sources, and says where their files are expected."""

import gzip
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from lessons import ELSE, Lesson, Sample, some
from notation import Mark, Text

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
from toolkeep.values.kinds import mentions, spell
from toolkeep.values.words import Words

FORMAL = (
    "seal-tools",
    "nestools",
    "acebench",
    "api-bank",
    "toolalpaca",
    "rotbench",
    "nestful",
    "glaive-sample",
)
_NOW = datetime(2019, 3, 1)
_CONVERSATIONS = 3500
_WAITING = re.compile(r"\b(?:Once|After|If|When|Upon)\b|, (?:once|after|if|when)\b")
Json = dict[str, Any]


def _lines(folder: Path, name: str) -> list[Json]:
    with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _arguments(schema: Json, prefix: str = "") -> Iterator[Argument]:
    for name, own in schema.get("properties", {}).items():
        if own.get("properties") and not prefix:
            yield from _arguments(own, f"{name}.")
            continue
        item = own.get("items") or own
        kind = item.get("type") if item.get("type") in ("integer", "number", "boolean") else "string"
        kind = item["format"] if item.get("format") in ("date", "time") else kind
        choices = tuple(map(str, item.get("enum", ()))) if kind != "boolean" else ("true", "false")
        choices = choices if len(choices) <= MOST_CHOICES else ()
        kind = "enum" if choices and kind != "boolean" else kind
        required, many = name in schema.get("required", ()), own.get("type") == "array"
        yield Argument(prefix + name, kind, own.get("description") or "", required, choices, many)


def _definition(tool: Json) -> Definition:
    name = re.sub(r"__\d+$|^[A-Za-z]+_\d_", "", tool["name"])
    return Definition(name, tool["description"] or "", tuple(_arguments(tool["parameters"])))


def _flat(arguments: Json) -> Json:
    fields = {f"{n}.{k}": v for n, own in arguments.items() if isinstance(own, dict) for k, v in own.items()}
    return {name: value for name, value in arguments.items() if not isinstance(value, dict)} | fields


def _places(text: str, value: Any, argument: Argument, now: datetime = _NOW) -> list[tuple[int, int]]:
    """Where the text gives the value."""
    if isinstance(value, bool | dict | list | None):
        return []
    kind = "time" if re.fullmatch(r"\d\d:\d\d", str(value)) else argument.kind
    if kind in ("date", "time"):
        form = "HH:MM" if kind == "time" else "YYYY-MM-DD"
        read = [
            m
            for m in mentions(kind, text, now)
            if any(spell(kind, r.value, form) == value for r in m.readings)
        ]
    elif not isinstance(value, str) or (value.isdigit() and len(value) < 3):
        read = [m for m in mentions("number", text, now) if any(r.value == float(value) for r in m.readings)]
    else:
        read = []
    words = Words(text)
    found = [(m.start, m.end) for m in read] or [words.characters(span) for span in words.find(str(value))]
    whole = [(a, b) for a, b in found if not any(c <= a and b <= d and (a, b) != (c, d) for c, d in found)]
    lead = re.compile(r"(?:(?:on|at|for) )?", re.I)
    return [(lead.match(text, a).end() if read else a, b) for a, b in whole]


def _marked(
    text: str, values: Json, tool: Definition, spans: Json, now: datetime = _NOW
) -> tuple[Text, set[str]]:
    """The text with its marks, and the arguments whose words were not found in it for certain."""
    marks, unknown = [], set()
    for argument in (one for one in tool.arguments if one.name in values):
        value = values[argument.name]
        for item in value if isinstance(value, list) else [value]:
            choice = json.dumps(item) if isinstance(item, bool) else str(item)
            given = [tuple(spans[argument.name])] if argument.name in spans and item is value else []
            places = given or _places(text, item, argument, now)
            if len(places) == 1 and (choice in argument.choices or not argument.choices):
                marks.append(Mark(*places[0], argument.name, choice if argument.choices else None))
                continue
            unknown.add(argument.name)
            marks += [Mark(0, 0, argument.name, choice)] * (choice in argument.choices)
    clashing = {
        m.argument
        for a in marks
        for b in marks
        if a != b and a.start < b.end > b.start < a.end
        for m in (a, b)
    }
    return Text(text, tuple(mark for mark in marks if mark.argument not in clashing)), unknown | clashing


def _parts(row: Json) -> Iterator[tuple[Json, str, Json]]:
    """Each call with its own sentences, where the order of the values tells them."""
    text, spans = row["request"], row.get("call_spans") or [row["spans"]]
    if len(row["calls"]) == 1:
        yield row["calls"][0], text, spans[0]
        return
    starts = [0, *(found.end() for found in re.finditer(r"(?<=[^A-Z\s][.?!])\s+(?=[A-Z])", text))]
    firsts = [
        max(s for s in starts if s <= min(a for a, _ in own.values())) if own else None for own in spans
    ]
    edges = pairwise([0, *firsts[1:], len(text)])
    for call, own, (start, end) in zip(row["calls"], spans, edges, strict=False):
        if own and None not in (start, end) and all(start <= a and b <= end for a, b in own.values()):
            yield (
                call,
                text[start:end].rstrip(),
                {name: (a - start, b - start) for name, (a, b) in own.items()},
            )


def requests(folder: Path, source: str) -> list[Lesson]:
    tools = {t["name"]: t for t in _lines(folder, f"{source}.tools") if not t.get("name_in_bfcl")}
    lessons = {
        name: Lesson(_definition(tool), variants=tool.get("variants", [])) for name, tool in tools.items()
    }
    for row in _lines(folder, f"{source}.rows"):
        own = []
        for call, words, spans in _parts(row) if row["calls"] else ():
            if (lesson := lessons.get(call["name"])) is None or len(words) > 420:
                continue
            text, unknown = _marked(words, _flat(call["arguments"]), lesson.tool, spans)
            unknown |= {*call.get("unverified", ()), *_flat(call.get("unverified", {}))}
            acts = {ASKS} if row["opening"] else {ASKS, CONTINUES, AFFIRMS}
            # Its labels name a conversation's subject, which a complaint or a question has too.
            acts |= {NEAR_MISS} if source == "multidogo" else set()
            # A step that waits for another's result would be a near miss by itself.
            acts |= {NEAR_MISS} if len(row["calls"]) > 1 and _WAITING.search(words) else set()
            opens = () if len(row["calls"]) == 1 and row["opening"] and source != "multidogo" else None
            before = Text(row["before"]) if row["before"] and len(row["before"]) < 300 else None
            lesson.samples.append(
                sample := Sample(text, frozenset(acts), before, frozenset(unknown), opens=opens)
            )
            own.append((lesson, sample))
        for lesson, _ in own:
            lesson.others += [Sample.unlike(sample) for other, sample in own if other is not lesson]
    families = defaultdict(list)
    for name, lesson in lessons.items():
        family = tools[name].get("service") or (name.rpartition(".")[0] if source == "hammerbench" else name)
        families[family].append(lesson)
    for family in families.values():
        for lesson in family:
            theirs = (sample for other in family if other is not lesson for sample in other.samples)
            lesson.others += [Sample.unlike(sample) for sample in theirs if sample.acts == {ASKS}]
    return [lesson for lesson in lessons.values() if lesson.samples]


def intents(folder: Path, source: str) -> list[Lesson]:
    """These tools have no arguments, so their requests may say more than they take. They teach the subject."""
    tools = {tool["name"]: tool for tool in _lines(folder, f"{source}.tools")}
    lessons = {name: Lesson(_definition(tool)) for name, tool in tools.items()}
    for row in _lines(folder, f"{source}.rows"):
        if len(row["calls"]) == 1 and len(row["request"]) < 140:
            sample = Sample(Text(row["request"]), frozenset({ASKS, NEAR_MISS}), marks_known=False, opens=None)
            lessons[row["calls"][0]["name"]].samples.append(sample)
    for name, lesson in lessons.items():
        rivals = (
            o for n, o in lessons.items() if n != name and tools[n].get("domain") == tools[name].get("domain")
        )
        theirs = [sample for other in rivals for sample in other.samples]
        lesson.others = [
            Sample.unlike(one, frozenset({OTHER})) for one in some(random.Random(name), theirs, 100)
        ]
    return [lesson for lesson in lessons.values() if lesson.samples]


def conversations(folder: Path) -> list[Lesson]:
    """These have no labels for their turns. What a turn was is told from the call that came next."""
    tools = _lines(folder, "sgd-dialogues.tools")
    lessons = {(tool["service"], tool["name"]): Lesson(_definition(tool)) for tool in tools}
    rows = [row for row in _lines(folder, "sgd-dialogues.rows") if len(row["services"]) == 1]
    for row in random.Random(0).sample(rows, min(len(rows), _CONVERSATIONS)):
        own = {name: lesson for (service, name), lesson in lessons.items() if service in row["services"]}
        _converse(row["messages"], own)
    return [lesson for lesson in lessons.values() if lesson.samples]


def _converse(messages: Sequence[Json], lessons: dict[str, Lesson]) -> None:
    now = datetime.fromisoformat(re.findall(r"\d{4}-\d\d-\d\d", messages[0]["content"])[0])
    calls = [(at, m["tool_calls"][0]["function"]) for at, m in enumerate(messages) if m.get("tool_calls")]
    for at, message in enumerate(messages):
        if message["role"] != "user" or at == 1:
            continue
        said, last = Text(message["content"]), Text(messages[at - 1]["content"])
        when, call = next(((n, call) for n, call in calls if n > at), (None, None))
        if call is None:
            # An offer of another time that is turned down may come with a yes to something else.
            for lesson in lessons.values():
                lesson.others.append(Sample(said, ELSE | {DECLINES}, last, marks_known=False, opens=None))
            continue
        lesson, values = lessons[call["name"]], json.loads(call["arguments"])
        (said, unknown), (last, unsaid) = (
            _marked(t.words, values, lesson.tool, {}, now) for t in (said, last)
        )
        said, last = (replace(t, marks=tuple(m for m in t.marks if m.end)) for t in (said, last))
        searches = re.match("find|get|search|lookup|check", call["name"])
        unknown |= {one.name for one in lesson.tool.arguments if one.choices}
        if not searches and when == at + 1:
            # A yes gives no value, unless one is found in it.
            lesson.samples.append(Sample(said, frozenset({AFFIRMS}), last, before_unknown=frozenset(unsaid)))
            for other in lessons.values():
                other.others += [Sample(said, ELSE, last, marks_known=False)] * (other is not lesson)
        elif said.marks:
            acts = frozenset(
                {ASKS, CONTINUES} | ({AFFIRMS} if re.match(r"y|sure|ok", said.words, re.I) else set())
            )
            lesson.samples.append(Sample(said, acts, last, frozenset(unknown), frozenset(values), opens=None))
        elif not searches and when > at + 1:
            acts = frozenset({OTHER, NEAR_MISS, DECLINES})
            for name, other in lessons.items():
                if name != call["name"] and any(n < at and made["name"] == name for n, made in calls):
                    other.others.append(Sample(said, acts, last, marks_known=False, opens=None))
            if last.marks:
                lesson.samples.append(
                    Sample(said, frozenset(range(6)), last, frozenset(values), frozenset(unsaid), opens=None)
                )
