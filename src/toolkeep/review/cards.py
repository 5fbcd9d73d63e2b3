"""Requests and calls on their way to the page and back.

Each value travels as JSON text, and a list as a list of such texts, since JavaScript would round a long number.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from toolkeep import Answer, Call, Example, InputError, Tool
from toolkeep.data.reading.chat import from_chat, to_chat
from toolkeep.tools.arguments import unmet, with_nulls
from toolkeep.tools.call import describe
from toolkeep.tools.json_text import dumps, loads
from toolkeep.values.now import current, stated_now
from toolkeep.values.words import Words

Json = dict[str, Any]
Kind = Literal["pin", "decision", "example"]


class Label(NamedTuple):
    """What the person has said is right for a request: in a pin, a waiting decision or a stored example."""

    kind: Kind
    example: Example

    def to_json(self) -> Json:
        return {"kind": self.kind, "calls": drafts(self.example.calls)}


class Subject(BaseModel):
    """A request with its context. The page hands it back as it came."""

    row: str
    now: datetime | None

    @classmethod
    def of(cls, example: Example) -> "Subject":
        row = to_chat(Example(example.request, (), example.history, example.steps))
        return cls(row=dumps(row), now=dated(example).now)

    def example(self, calls: Iterable[Call] = ()) -> Example:
        return replace(from_chat(loads(self.row)), calls=tuple(calls), now=self.now)


class Draft(BaseModel):
    """A call as the page holds it, which may not be valid yet."""

    name: str
    arguments: dict[str, str | list[str]]

    def call(self, catalog: Mapping[str, Tool]) -> Call:
        call = Call(self.name, {name: _value(name, own) for name, own in self.arguments.items()})
        return with_nulls(call, catalog[self.name]) if self.name in catalog else call

    def check(self, catalog: Mapping[str, Tool]) -> Json:
        """What is wrong with it, and the arguments at fault."""
        if self.name not in catalog:
            return {"problem": f"the store has no tool {self.name}; choose another", "arguments": []}
        try:
            call, tool = self.call(catalog), catalog[self.name]
        except InputError as error:
            return {"problem": str(error), "arguments": []}
        if absent := [name for name in tool.required if name not in call.arguments]:
            return {"problem": f"{self.name} needs a value for {', '.join(absent)}", "arguments": absent}
        return {"problem": tool.problem(call.arguments), "arguments": unmet(call, tool)}


def _value(name: str, texts: str | list[str]) -> Any:
    try:
        return loads(texts) if isinstance(texts, str) else list(map(loads, texts))
    except InputError as error:
        raise InputError(f'the value of "{name}" cannot be read ({error}); type it again') from error


def drafts(calls: Iterable[Call]) -> list[Json]:
    def texts(value: Any) -> str | list[str]:
        return list(map(dumps, value)) if isinstance(value, list) else dumps(value)

    return [{"name": c.name, "arguments": {k: texts(v) for k, v in c.arguments.items()}} for c in calls]


def dated(example: Example) -> Example:
    """With its time settled, to the minute: a label such as tomorrow's date holds only for that time."""
    system = example.system
    now = example.now or (None if stated_now(system) else current(system).replace(tzinfo=None))
    return replace(example, now=now and now.replace(second=0, microsecond=0))


def context(example: Example) -> list[Json]:
    turns = (turn for turn in (*example.history, *example.steps) if turn.content or turn.calls)
    return [{"role": turn.role, "text": turn.content or describe(turn.calls)} for turn in turns]


def card(example: Example, labels: Mapping[str, Label], answer: Answer | None = None) -> Json:
    """A request as words that can be selected. Its calls are the answer's, or else the example's own."""
    words, label = Words(example.request), labels.get(example.meaning_key)
    ends = [0, *(end for _, end in words.offsets)]
    calls = answer.calls if answer else example.calls
    return {
        "key": example.meaning_key,
        "request": example.request,
        "words": [(words.text[a:b], words.text[b:c]) for a, (b, c) in zip(ends, words.offsets, strict=False)],
        "context": context(example),
        "origin": example.origin,
        "subject": Subject.of(example).model_dump(),
        "calls": drafts(calls),
        "marks": _sources(words, answer) if answer and answer.explanation.sources else _spelled(words, calls),
        "label": label and label.to_json() | {"marks": _spelled(words, label.example.calls)},
        "answer": answer and _verdict(words, answer),
        "suggested": drafts(example.calls) if answer and {*example.calls} - {*calls} else None,
        "generated": example.generated,
    }


def _sources(words: Words, answer: Answer) -> list[Json]:
    spans = ((own, words.span(own.start, own.end)) for own in answer.explanation.sources if own.turn is None)
    return [{"tool": own.tool, "argument": own.argument, "span": span} for own, span in spans if span]


def _spelled(words: Words, calls: Sequence[Call]) -> list[Json]:
    """Where the request spells a value out."""
    return [
        {"tool": call.name, "argument": name, "span": span}
        for call in calls
        for name, value in call.arguments.items()
        for item in (value if isinstance(value, list) else [value])
        for span in words.find(str(item))[:1]
    ]


def _verdict(words: Words, answer: Answer) -> Json:
    why = answer.explanation
    return {
        "confidence": answer.confidence,
        "problem": answer.problem,
        "reason": why.reason,
        "runners_up": why.runners_up,
        "question": answer.question,
        "held": drafts([answer.pending] if answer.pending else answer.withheld),
        "loose": list(filter(None, (words.span(own.start, own.end) for own in why.loose))),
        "carried": [(own.argument, own.words) for own in why.sources if own.turn is not None],
    }
