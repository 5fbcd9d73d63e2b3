"""How each argument gets its value from a request's words. It is found from the schema and the examples."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import Field

from toolkeep.config import Config
from toolkeep.data.example import Example
from toolkeep.tools.arguments import Allowed
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import canonical
from toolkeep.tools.tool import Tool
from toolkeep.values.kinds import Kind, Reading, declared, forms, mentions, spell
from toolkeep.values.names import Named, listed, named, nearest
from toolkeep.values.now import stated_now
from toolkeep.values.words import Span, Words, name_words

_CASES: dict[str, Callable[[str], str]] = {
    "typed": str,
    "lower": str.lower,
    "upper": str.upper,
    "title": str.title,
}
_CLOCK: tuple[Kind, ...] = ("date", "time", "datetime", "duration")
_NUMERIC_DURATIONS = ("minutes", "seconds", "hours", "days", "milliseconds")
_SAMPLE = 200
"""The examples from which an argument's kind is told."""
_LONGEST_NAME = 6
_TYPES = {bool: "boolean", int: "integer", float: "number"}
_AROUND = {
    "$ref",
    "anyOf",
    "oneOf",
    "allOf",
    "type",
    "enum",
    "const",
    "items",
    "minItems",
    "maxItems",
    "uniqueItems",
}
"""The keywords that lead to a value's schema, or that `slot_schema` merges."""


def system_text(example: Example) -> str:
    return "\n".join(turn.content for turn in example.history if turn.role == "system")


def asked_at(example: Example) -> datetime:
    return example.now or stated_now(system_text(example)) or datetime.now()


class Utterance:
    """A request with its context. What it mentions is worked out once, when first asked for."""

    def __init__(self, text: str, system: str, now: datetime, offset: int = 0) -> None:
        self.words, self.system, self.now = Words(text), system, now
        self.offset = offset
        """Where it begins in the whole request."""
        self._mentions: dict[Kind, dict[Span, tuple[Reading, ...]]] = {}
        self._named: dict[tuple[str, ...], dict[Span, Named]] = {}

    @classmethod
    def of(cls, example: Example) -> "Utterance":
        return cls(example.request, system_text(example), asked_at(example))

    def part(self, span: Span) -> "Utterance":
        start, _ = self.words.characters(span)
        return Utterance(self.words.cut(span), self.system, self.now, self.offset + start)

    @cached_property
    def lists(self) -> dict[str, tuple[str, ...]]:
        return listed(self.system) if self.system else {}

    @cached_property
    def all_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for names in self.lists.values() for name in names))

    @cached_property
    def nameless(self) -> Words | None:
        """The text with each listed name replaced by what its list is of, if it says any."""
        text = self.words.text
        for one in reversed(self.named(self.all_names).values()):
            if one.exact:
                heading = next(heading for heading, names in self.lists.items() if one.names[0] in names)
                kind = heading.rpartition(" ")[2].removesuffix("s") or "thing"
                text = text[: one.start] + kind + text[one.end :]
        return None if text == self.words.text else Words(text)

    def mentions(self, kind: Kind) -> dict[Span, tuple[Reading, ...]]:
        if kind not in self._mentions:
            found = mentions(kind, self.words.text, self.now)
            self._mentions[kind] = {s: m.readings for m in found if (s := self.words.span(m.start, m.end))}
        return self._mentions[kind]

    def named(self, names: tuple[str, ...]) -> dict[Span, Named]:
        if names not in self._named:
            found = named(self.words.text, names) if names else ()
            spans = {s: one for one in found if (s := self.words.span(one.start, one.end))}
            for span, one in self._reordered(names):
                if all(other[1] <= span[0] or span[1] <= other[0] or _inside(other, span) for other in spans):
                    spans = {other: own for other, own in spans.items() if not _inside(other, span)} | {
                        span: one
                    }
            self._named[names] = dict(sorted(spans.items()))
        return self._named[names]

    def _reordered(self, names: tuple[str, ...]) -> Iterator[tuple[Span, Named]]:
        """Names whose words all stand close together in another order: "the freezer in the kitchen"."""
        said = set(self.words.folded)
        for name in names:
            own = name.casefold().split()
            if len(own) > 1 and said.issuperset(own):
                for span in _naming(self, name, names):
                    between = self.words.folded[slice(*span)]
                    if set(between).issuperset(own) and between[: len(own)] != own and "and" not in between:
                        yield span, Named(*self.words.characters(span), (name,), False)


def _inside(inner: Span, outer: Span) -> bool:
    return inner != outer and outer[0] <= inner[0] and inner[1] <= outer[1]


class Names(NamedTuple):
    """The names that an argument takes in one utterance."""

    own: tuple[str, ...] = ()
    closed: bool = False
    """Whether it takes nothing else."""
    sure: bool = True
    """False if they are merely all that the system message lists, and may have nothing to do with it."""


def outermost(spans: Sequence[Span]) -> list[Span]:
    kept, reach = [], 0
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        if span[1] > reach:
            kept.append(span)
            reach = span[1]
    return kept


def _digest(text: str) -> int:
    return zlib.crc32(text.casefold().encode(errors="replace"))


class Resolved(NamedTuple):
    """What some marked words give an argument."""

    span: Span
    """The whole phrase that they overlap."""
    values: list[tuple[Any, float]]
    """Each with its chance, the best first."""
    rivals: tuple[Any, ...] = ()
    """The competing values, where neither the words, the examples nor the context settle the reading."""
    problem: str | None = None


class Slot(Config):
    """One argument. It holds none of the requests' words, so that erasing an example leaves none behind."""

    name: str
    many: bool = False
    readers: tuple[tuple[Kind, str], ...] = ()
    """The kinds of phrase that it reads, each with the form in which it writes the value."""
    case: str | None = None
    """How it copies text, if it does."""
    headings: tuple[str, ...] | None = None
    """The lists of a system message that its values come from. None if no example had lists."""
    closed: bool = False
    known: tuple[int, ...] = ()
    """Digests of some of its values, by which a list of such values is recognised."""
    choices: tuple[Any, ...] = ()
    """Values that requests imply without saying them."""
    rules: dict[str, tuple[int, int]] = Field(default_factory=dict)
    """For each convention of reading, how often the examples followed it, and how often they could have."""
    types: tuple[str, ...] = ()
    """The JSON types that its schema gives one value."""
    enum: tuple[Any, ...] = ()

    def names(self, utterance: Utterance, tool: Tool) -> Names:
        if enum := tuple(value for value in Allowed.of(tool, self.name).enum if isinstance(value, str)):
            return Names(enum, True)
        if self.case is None or not utterance.lists or self.headings == ():
            return Names()
        if own := tuple(name for heading in self.headings or () for name in utterance.lists.get(heading, ())):
            return Names(own, self.closed)
        known, called = set(self.known), self.name.casefold()
        own = tuple(
            name
            for heading, names in utterance.lists.items()
            if (heading and heading.split()[-1].removesuffix("s") in called)
            or not known.isdisjoint(map(_digest, names))
            for name in names
        )
        return Names(own, self.closed) if own else Names(utterance.all_names, sure=False)

    def resolve(self, utterance: Utterance, span: Span, names: Names) -> Resolved:
        """What the whole phrase that these words overlap gives."""
        named = [utterance.named(names.own)] if names.sure else []
        for found in (*named, *(utterance.mentions(kind) for kind, _ in self.readers)):
            if near := [own for own in outermost(list(found)) if own[0] < span[1] and span[0] < own[1]]:
                span = max(near, key=lambda own: min(own[1], span[1]) - max(own[0], span[0]))
                break
        return Resolved(span, sorted(self.read(utterance, span, names), key=lambda pair: -pair[1]))

    def convert(self, value: Any, utterance: Utterance) -> Any | None:
        """A value from an earlier call or from a result, as this slot writes it. None if it cannot be one."""
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return value if isinstance(value, bool) and "boolean" in self.types else None
        said = Utterance(str(value), utterance.system, utterance.now)
        own = tuple(one for one in self.enum if isinstance(one, str))
        values = self.read(said, (0, len(said.words)), Names(own, bool(own))) if said.words else []
        return values[0][0] if values else None

    def read(self, utterance: Utterance, span: Span, names: Names) -> list[tuple[Any, float]]:
        """The values that these words can be, each with its chance. None is guessed where names are ambiguous."""
        if (one := utterance.named(names.own).get(span)) and (names.sure or one.exact):
            return [(one.names[0], 1.0)] if len(one.names) == 1 else []
        for kind, form in self.readers:
            if values := list(self._typed(utterance, span, kind, form)):
                weights = [self._weight(rule, rank) for rank, (_, rule) in enumerate(values)]
                return [(value, w / sum(weights)) for (value, _), w in zip(values, weights, strict=True)]
        text = utterance.words.cut(span)
        if names.closed or (names.own and names.sure and not self.headings):
            near = nearest(text, names.own)
            if near or names.closed:
                return [(near[0], 1.0)] if len(near) == 1 else []
        return [(_CASES[self.case](text), 1.0)] if self.case else []

    def _typed(self, utterance: Utterance, span: Span, kind: Kind, form: str) -> Iterator[tuple[Any, str]]:
        for value, rule in utterance.mentions(kind).get(span, ()):
            if (written := spell(kind, value, form)) is not None:
                yield written, rule

    def _weight(self, rule: str, rank: int) -> float:
        followed, offered = self.rules.get(rule, (0, 0))
        return (followed + (0.8 if rank == 0 else 0.2 / rank**2)) / (offered + 1)

    def locate(self, utterance: Utterance, value: Any, names: Names) -> list[Span]:
        """The places whose words give this value."""
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return []
        if spans := [span for span, one in utterance.named(names.own).items() if one.names == (value,)]:
            return spans
        for kind, form in self.readers:
            if spans := _stating(utterance, value, kind, form):
                return spans
        if not isinstance(value, str):
            return []
        if names.closed:
            return _naming(utterance, value, names.own)
        spans = utterance.words.find(value) if self.case else []
        return [span for span in spans if utterance.words.cut(span) == value] or spans


def _stating(utterance: Utterance, value: Any, kind: Kind, form: str) -> list[Span]:
    found = utterance.mentions(kind)
    return outermost([s for s, own in found.items() if any(spell(kind, r.value, form) == value for r in own)])


def _naming(utterance: Utterance, name: str, names: Sequence[str]) -> list[Span]:
    """Where a name is said in part or in another order."""
    own = set(Words(name).folded)
    places = [at for at, word in enumerate(utterance.words.folded) if word in own or word[:-1] in own]
    spans = [(first, last + 1) for first in places for last in places if 0 <= last - first < _LONGEST_NAME]
    return outermost([span for span in spans if nearest(utterance.words.cut(span), names) == (name,)])


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _fields(tool: Tool, name: str) -> list[str]:
    """Those of an argument that is one object, and no list of them."""
    allowed = Allowed.of(tool, name)
    return [] if "array" in allowed.types else [f"{name}.{field}" for field in allowed.fields]


def flat(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments by the names of their slots: an object's fields stand alone, as `address.city`."""
    found = {}
    for name, value in arguments.items():
        dotted = {f"{name}.{key}": own for key, own in value.items()} if isinstance(value, dict) else {}
        found |= dotted if dotted and dotted.keys() <= set(_fields(tool, name)) else {name: value}
    return found


def nested(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `flat`."""
    outer = {field: name for name in tool.properties for field in _fields(tool, name)}
    found: dict[str, Any] = {}
    for name, value in arguments.items():
        if name in outer and name not in tool.properties:
            found[outer[name]] = found.get(outer[name], {}) | {name[len(outer[name]) + 1 :]: value}
        else:
            found[name] = value
    return found


def slot_schema(tool: Tool, name: str) -> dict[str, Any]:
    """The schema of one value, or of one item of a list, with references followed and alternatives merged."""
    allowed = Allowed.of(tool, name)
    # The outermost form comes first, and its description is the argument's own.
    schema = {
        key: value for form in reversed(allowed.forms) for key, value in form.items() if key not in _AROUND
    }
    if types := sorted(allowed.types - {"array", "null"}):
        schema["type"] = types[0] if len(types) == 1 else types
    if enum := [value for value in allowed.enum if value is not None]:
        schema["enum"] = enum
    return schema


def _fillable(tool: Tool, name: str) -> bool:
    allowed = Allowed.of(tool, name)
    lists = sum("items" in form for form in allowed.forms)
    if allowed.types & {"string", "integer", "number", "boolean"} or allowed.enum:
        return True
    return "object" not in allowed.types and not allowed.fields and lists < 2 and allowed.types != {"null"}


def find_slots(
    tool: Tool, examples: Sequence[tuple[Utterance, Call]], insist: Sequence[Call] = ()
) -> list[Slot]:
    """A slot for each argument that words can fill or that examples give. Those of `insist` can be chosen."""
    calls = [(utterance, flat(tool, call.arguments)) for utterance, call in examples]
    insisted = [flat(tool, call.arguments) for call in insist]
    given = {name for _, arguments in calls for name in arguments}
    defined = [own for name in tool.properties for own in (name, *_fields(tool, name))]
    order = [name for name in defined if name in given or _fillable(tool, name)]
    slots = []
    for name in [*dict.fromkeys(order), *sorted(given.difference(order))]:
        own = [(utterance, arguments[name]) for utterance, arguments in calls if name in arguments]
        values = [(utterance, item) for utterance, value in own for item in items(value)]
        sample = values[:: len(values) // _SAMPLE + 1]
        slot = _defined(tool, name)
        if own:
            slot = slot.model_copy(update={"many": any(isinstance(value, list) for _, value in own)})
        if any(value is not None for _, value in sample):
            slot = slot.model_copy(
                update={"case": None} | _reading(Allowed.of(tool, name), sample) | _listing(sample)
            )
        fixed = [item for arguments in insisted if name in arguments for item in items(arguments[name])]
        slots.append(Slot(**dict(slot) | _habits(slot, tool, values, fixed)))
    return slots


def _defined(tool: Tool, name: str) -> Slot:
    """The slot that the definition alone gives."""
    allowed, schema = Allowed.of(tool, name), slot_schema(tool, name)
    enum = schema.get("enum", ())
    types = allowed.types - {"array", "null"} or {_TYPES.get(type(value), "string") for value in enum or [""]}
    readers: list[tuple[Kind, str]] = []
    if types & {"integer", "number"}:
        words = name_words(f"{name} {schema.get('description', '')}")
        readers += [("duration", unit) for unit in _NUMERIC_DURATIONS if unit in words][:1]
        readers.append(("number", "number"))
    stated = declared(schema) if "string" in types and not enum else None
    return Slot(
        name=name,
        many="array" in allowed.types,
        readers=(stated,) if stated else tuple(readers),
        case="typed" if "string" in types and not stated else None,
        types=tuple(sorted(types)),
        enum=enum,
    )


def _reading(allowed: Allowed, values: Sequence[tuple[Utterance, Any]]) -> dict[str, Any]:
    """The kinds and forms that explain the most values."""
    texts = [(utterance, value) for utterance, value in values if isinstance(value, str)]
    numbers = [(utterance, value) for utterance, value in values if type(value) in (int, float)]

    def best(options: Sequence[tuple[Kind, str]], among: Sequence[tuple[Utterance, Any]]) -> tuple[int, Any]:
        counts = {o: sum(bool(_stating(utterance, value, *o)) for utterance, value in among) for o in options}
        return max(((count, option) for option, count in counts.items()), key=lambda pair: pair[0])

    readers: list[tuple[Kind, str]] = []
    if numbers:
        plain, _ = best([("number", "number")], numbers)
        timed, unit = best([("duration", form) for form in _NUMERIC_DURATIONS], numbers)
        # Read as a length of time, "2 hours" cannot become 2 minutes.
        readers += [unit] * (timed > 0.6 * plain) + [("number", "number")]
    if not texts:
        return {"readers": readers}
    stated = next(filter(None, map(declared, allowed.forms)), None)
    figures = [(utterance, value) for utterance, value in texts if any(map(str.isdigit, value))]
    options = [(kind, form) for kind in _CLOCK for form in forms(kind) if not stated or kind == stated[0]]
    timed, reader = best(options, figures if stated or 2 * len(figures) > len(texts) else ())
    copied = [
        (utterance.words.cut(span), value)
        for utterance, value in texts
        for span in utterance.words.find(value)[:1]
    ]
    if stated or timed >= max(len(copied), 0.5 * len(texts)):
        return {"readers": [*readers, reader if timed or not stated else stated]}
    counted, digits = best([("number", "digits")], figures)
    if counted and (allowed.enum or counted > len(copied)):
        readers.append(digits)
    # A value that is copied as typed fits several cases, and `max` keeps the first.
    case = max(_CASES, key=lambda name: sum(_CASES[name](text) == value for text, value in copied))
    return {"readers": readers, "case": case}


def _listing(values: Sequence[tuple[Utterance, Any]]) -> dict[str, Any]:
    texts = [(utterance, value) for utterance, value in values if isinstance(value, str)]
    known = {"known": sorted({_digest(value) for _, value in texts})}
    if not (offered := [(utterance, value) for utterance, value in texts if utterance.lists]):
        return known
    under = [
        [heading for heading, names in utterance.lists.items() if value in names]
        for utterance, value in offered
    ]
    uses = Counter(heading for headings in under for heading in headings)
    return known | {
        "headings": sorted(heading for heading, count in uses.items() if count >= 0.1 * len(offered)),
        "closed": sum(map(bool, under)) >= 0.9 * len(offered),
    }


def _habits(
    slot: Slot, tool: Tool, values: Sequence[tuple[Utterance, Any]], insisted: Sequence[Any]
) -> dict[str, Any]:
    """Which values go unsaid, and which readings of an ambiguous phrase the examples mean."""
    unsaid: dict[str, list[Any]] = {}
    followed, offered = Counter[str](), Counter[str]()
    for utterance, value in values:
        if not (spans := slot.locate(utterance, value, slot.names(utterance, tool))):
            unsaid.setdefault(canonical(value), []).append(value)
        for kind, form in slot.readers if spans else ():
            if len(readings := list(slot._typed(utterance, spans[0], kind, form))) > 1:
                offered.update(rule for _, rule in readings)
                followed.update(rule for written, rule in readings if written == value)
    fixed = set(map(canonical, [*Allowed.of(tool, slot.name).enum, True, False, None, *insisted]))
    # A date that recurs is a coincidence of when the examples were written, and no meaning of their words.
    dated = any(kind in ("date", "datetime") for kind, _ in slot.readers)
    choices = [
        same[0]
        for key, same in sorted(unsaid.items())
        if not isinstance(same[0], dict | list) and (key in fixed or (len(same) > 1 and not dated))
    ]
    return {
        "choices": tuple(choices),
        "rules": {rule: (followed[rule], offered[rule]) for rule in sorted(offered)},
    }
