"""From a head's scores to arguments: the likeliest ways to mark a request, and what each of them gives."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from toolkeep.engines.slots import Names, Resolved, Slot, Utterance, outermost
from toolkeep.engines.tagger.labels import Mark
from toolkeep.engines.tagger.network import Scores, columns
from toolkeep.tools.json_text import canonical
from toolkeep.values.words import Span, name_words

_BEAM = 16
_DIVISIBLE = ("number", "duration")
_TEMPERATURE = 1.5
"""A head that fits its examples exactly is too sure of itself."""
_HOPELESS = 8.0
"""How far below the best a span or a way of marking may score, and still be weighed."""
_DISSENT = 0.05
"""What a marked span is still worth when the choice says that there is none, and the reverse."""


class Value(NamedTuple):
    slot: int
    span: Span
    value: Any
    how: str
    """`read` from its words, `chosen` because they imply it, or `unread`: they mean no one value of the slot."""
    problem: str | None = None
    rivals: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Parse:
    values: tuple[Value, ...] = ()
    chance: float = 1.0

    def arguments(self, slots: Sequence[Slot]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for number, _, value, how, *_ in sorted(self.values, key=lambda value: value[:2]):
            if how != "unread":
                name = slots[number].name
                found[name] = [*found.get(name, ()), value] if slots[number].many else value
        return found

    @property
    def unread(self) -> list[Value]:
        return [value for value in self.values if value.how == "unread"]

    @property
    def spans(self) -> list[Span]:
        return [value.span for value in self.values if value.how != "chosen"]


_Group = tuple[float, float, list[Parse]]
"""Choices that exclude one another: the chance of none, the chance of a span, and the choices."""


@dataclass
class Parser:
    utterance: Utterance
    slots: Sequence[Slot]
    names: Sequence[Names]
    scores: Scores
    _read: dict[Mark, Resolved] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """The longest phrase or name wins. A head whose examples all said "7" would mark half of "twenty-six"."""
        spans = self.scores.spans
        for number, (slot, names) in enumerate(zip(self.slots, self.names, strict=True)):
            wholes: list[tuple[Span, set[Span]]] = [
                (span, set())
                for span, one in self.utterance.named(names.own).items()
                if names.sure and one.exact
            ]
            for kind, _ in slot.readers if slot.case is None else ():
                found = self.utterance.mentions(kind)
                # The parts of "1 hour 5 minutes" may be arguments of their own.
                parts = {
                    s for own, _ in slot.readers if kind in _DIVISIBLE for s in self.utterance.mentions(own)
                }
                wholes += [(span, parts) for span in outermost(list(found))]
            for (start, end), parts in wholes:
                inside = [
                    (a, b - a - 1)
                    for a in range(start, end)
                    for b in range(a + 1, end + 1)
                    if (a, b) not in parts
                ]
                if inside and end - start <= spans.shape[1]:
                    rows, lengths = zip(*inside, strict=True)
                    best = max(spans[rows, lengths, number].max(), spans[start, end - start - 1, number])
                    spans[rows, lengths, number] = -np.inf
                    spans[start, end - start - 1, number] = best

    def read(self, mark: Mark) -> Resolved:
        if mark not in self._read:
            self._read[mark] = self.slots[mark[2]].resolve(self.utterance, mark[:2], self.names[mark[2]])
        return self._read[mark]

    def candidates(self, least: float) -> Iterator[tuple[Mark, float]]:
        """The likeliest spans that score above `least`, the best first.

        A long value's many near copies outscore any short value, so a slot's best from each word and to each
        word are kept too.
        """
        spans = self.scores.spans
        found = np.argwhere(spans > least)
        found = found[np.argsort(-spans[tuple(found.T)], kind="stable")]
        kept = np.arange(len(found)) < 32 + 4 * len(spans)
        for word in (found[:, 0], found[:, 0] + found[:, 1]):
            kept[np.unique(word * len(self.slots) + found[:, 2], return_index=True)[1]] = True
        for start, length, slot in found[kept].tolist():
            yield (start, start + length + 1, slot), float(spans[start, length, slot])

    def parses(self) -> list[Parse]:
        """Different arguments, the likeliest first. Ways of marking that give the same ones count as one."""
        ways, groups = self._ways(), self._groups()
        merged: dict[str, Parse] = {}
        decisions = cache(lambda number, marks: list(self._decisions(number, marks, groups.get(number, []))))
        for score, marks in ways:
            partial = [Parse((), math.exp((score - ways[0][0]) / _TEMPERATURE))]
            for number in sorted({*groups, *(mark[2] for mark in marks)}):
                for options in decisions(number, tuple(mark for mark in marks if mark[2] == number)):
                    grown = [
                        Parse(p.values + o.values, p.chance * o.chance) for p in partial for o in options
                    ]
                    partial = sorted(grown, key=lambda parse: -parse.chance)[:4]
            for parse in map(self._once, partial):
                key = canonical([parse.arguments(self.slots), sorted({value.slot for value in parse.unread})])
                known = merged.get(key)
                merged[key] = replace(known, chance=known.chance + parse.chance) if known else parse
        total = sum(parse.chance for parse in merged.values())
        ranked = sorted(merged.values(), key=lambda parse: -parse.chance)
        return [replace(parse, chance=parse.chance / total) for parse in ranked]

    def _once(self, parse: Parse) -> Parse:
        """Marks grow to whole phrases, and two may grow into one."""
        own = [v for v in parse.values if v.how != "unread" and not self.slots[v.slot].shared]
        for one, other in itertools.combinations(own, 2):
            if (
                one.span[0] < other.span[1]
                and other.span[0] < one.span[1]
                and not self._may_share(one, other)
            ):
                values = (v._replace(how="unread") if v is other else v for v in parse.values)
                return Parse(tuple(values), parse.chance * _DISSENT)
        return parse

    def _may_share(self, *values: Value) -> bool:
        """The parts of a time may, and a word may imply another argument's choice, but not from the same list."""
        if any(value.how == "chosen" for value in values):
            first, second = (self.slots[value.slot] for value in values)
            return first is second or not first.enum or first.enum != second.enum
        return all({"time", "date"}.intersection(dict(self.slots[value.slot].readers)) for value in values)

    def _ways(self) -> list[tuple[float, tuple[Mark, ...]]]:
        """A beam from left to right, in which spans do not overlap and only a list's slot comes twice."""
        starting = defaultdict(list)
        for mark, score in self.candidates(-_HOPELESS):
            starting[mark[0]].append((mark, score))
        length = len(self.utterance.words)
        beams: list[list[tuple[float, tuple[Mark, ...], int]]] = [[] for _ in range(length + 1)]
        beams[0].append((0.0, (), 0))
        for at in range(length):
            kept = heapq.nlargest(2 * _BEAM, beams[at])
            # A way may still catch up, where the best has spent a slot that later words need more.
            least = kept[0][0] - 1.5 * _HOPELESS
            for total, marks, used in kept:
                beams[at + 1].append((total, marks, used))
                for mark, score in starting[at]:
                    if total + score < least:
                        break
                    if self.slots[mark[2]].many or not used >> mark[2] & 1:
                        beams[mark[1]].append((total + score, (*marks, mark), used | 1 << mark[2]))
            beams[at].clear()
        best = heapq.nlargest(_BEAM, beams[length])
        return [(total, marks) for total, marks, _ in best if total > best[0][0] - _HOPELESS]

    def _groups(self) -> dict[int, list[_Group]]:
        members = defaultdict(list)
        for at, column in enumerate(columns(self.slots)):
            members[column.slot, column.group].append((at, column.choice))
        groups = defaultdict(list)
        for (slot, _), own in members.items():
            odds = np.exp(self.scores.choices[[at for at, _ in own]].clip(-30, 30) / _TEMPERATURE).tolist()
            total, spelled, choices = 1 + sum(odds), 0.0, []
            for (at, choice), odd in zip(own, odds, strict=True):
                if choice is None:
                    spelled = odd / total
                    continue
                word, value = int(self.scores.evidence[at]), self.slots[slot].choices[choice]
                names = self.names[slot]
                gone = names.closed and isinstance(value, str) and value not in names.own
                choices.append(
                    Parse(
                        (Value(slot, (word, word + 1), value, "unread" if gone else "chosen"),), odd / total
                    )
                )
            groups[slot].append((1 / total, spelled, choices))
        return groups

    def _decisions(self, number: int, marks: Sequence[Mark], groups: list[_Group]) -> Iterator[list[Parse]]:
        """The independent things left to decide once a slot's spans are marked, each with its options."""
        slot = self.slots[number]
        # Two marks within one phrase are one value.
        own = list({self.read(mark).span: self._readings(mark) for mark in marks}.values())
        if slot.many or not slot.choices:
            # Words that are no listed name may still be those that speak for a choice.
            votes = [choices[0].values[0].span[0] for none, _, choices in groups if none < 0.5]
            own = [o for o in own if not any(at in range(*v.span) for v in o[0].unread for at in votes)]
            yield from own
            said = [options[0].values[0].value for options in own]
            for none, _, choices in groups:
                if choices[0].values[0].value not in said:
                    yield [Parse((), none), *choices]
            return
        ((none, spelled, choices),) = groups
        if not own:
            yield [Parse((), none + _DISSENT * spelled), *choices]
        elif own[0][0].values[0].rivals:
            yield own[0]
        elif own[0][0].unread:
            others = [one for one in choices if self._is_another(own[0][0].values[0], one.values[0])]
            unread = spelled + _DISSENT * none + sum(choice.chance for choice in others)
            yield [replace(own[0][0], chance=unread), *(c for c in choices if c not in others)]
        else:
            agreeing = {canonical(choice.values[0].value): choice.chance for choice in choices}
            trust = [agreeing.get(canonical(o.values[0].value), 0) + spelled + _DISSENT for o in own[0]]
            yield [replace(o, chance=o.chance * share) for o, share in zip(own[0], trust, strict=True)]

    def _is_another(self, marked: Value, chosen: Value) -> bool:
        """The same noun after another word is another thing: a "garden shed" is not the listed "Tool Shed"."""
        said, name = self.utterance.words.folded[slice(*marked.span)], name_words(str(chosen.value))
        return len(said) > 1 and len(name) > 1 and said[-1] == name[-1] and said[-2] not in name

    def _readings(self, mark: Mark) -> list[Parse]:
        (span, values, rivals, problem), slot = self.read(mark), mark[2]
        if rivals or not values:
            return [Parse((Value(slot, span, None, "unread", problem, rivals),), 1.0 if rivals else _DISSENT)]
        share = _DISSENT if self._better_placed(span, slot, values[0][0]) else 1
        return [Parse((Value(slot, span, value, "read"),), chance * share) for value, chance in values]

    def _better_placed(self, span: Span, slot: int, value: Any) -> bool:
        """Beside an argument for minutes, "5 minutes" is seldom meant as 300 seconds."""
        if not self.slots[slot].shared or isinstance(value, str):
            return False
        numbers = self.utterance.mentions("number").items()
        said = {one.value for own, found in numbers if span[0] <= own[0] < span[1] for one in found}
        others = (self.read((*span, number)) for number, other in enumerate(self.slots) if other.shared)
        return value not in said and any(
            o.span == span and o.values and o.values[0][0] in said for o in others
        )
