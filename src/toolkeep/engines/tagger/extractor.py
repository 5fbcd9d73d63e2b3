"""One tool's arguments as the reader is shown them, and their scores from the reader and the head together."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from toolkeep.engines.slots import Slot, Utterance, find_slots, slot_schema
from toolkeep.engines.tagger import network
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.head import Head, Profile
from toolkeep.engines.tagger.lexical import Lexicon, lexical
from toolkeep.engines.tagger.parsing import Parser
from toolkeep.engines.tagger.reader.inputs import MOST_CHOICES, Argument, Definition
from toolkeep.engines.tagger.wording import joints
from toolkeep.tools.json_text import canonical
from toolkeep.tools.tool import Tool

MOST_ARGUMENTS = 64
"""The reader is shown no more."""
_NEVER = -12.0
_REQUIRED, _ASKED, _ASKED_WITHOUT_READER = 1.0, 2.0, 6.0
"""Words are likelier to be an argument that a call must have, and more so one that was just asked for."""
_BARE = 2
"""The words of a reply that is nothing but a value."""
_JOINT_IN_AN_ITEM = -7.0
"""In a list that no example shows, "and" or a comma mostly parts two items."""
_APOSTROPHE = re.compile(r"(?<=\w)['\u2019](?=[^\W\d])")
"""Within a word, it neither begins nor ends a value."""
_EARLIER_DOUBT = 5.0
"""For an argument that no example gave to a head from before the reader."""


def listed(slot: Slot) -> tuple[Any, ...]:
    """The values that the reader chooses among, if the slot takes no others."""
    if slot.types == ("boolean",):
        return True, False
    texts = [isinstance(value, str) for value in slot.enum]
    mixed = (len(slot.types) > 1 and "string" in slot.types) and (all(texts) or not any(texts))
    return slot.enum if len(slot.enum) <= MOST_CHOICES and not mixed else ()


def with_listed(slot: Slot) -> Slot:
    known = set(map(canonical, slot.choices))
    new = [value for value in listed(slot) if canonical(value) not in known]
    return slot.model_copy(update={"choices": (*slot.choices, *new)}) if new else slot


def _kind(slot: Slot) -> str:
    if listed(slot):
        return "boolean" if slot.types == ("boolean",) else "enum"
    if numeric := [kind for kind in ("number", "integer") if kind in slot.types]:
        return numeric[0]
    kinds = {kind for kind, _ in slot.readers}
    return "date" if "date" in kinds else "time" if kinds & {"time", "datetime"} else "string"


class Extractor:
    """`tool` is the definition in force. The reader gets the words of the `learned` one, as the head is used to."""

    def __init__(self, tool: Tool, learned: Tool | None = None, profile: Profile | None = None) -> None:
        self.tool, self._profile = tool, profile
        defined = {slot.name: slot for slot in find_slots(tool, [])}

        def current(slot: Slot) -> Slot:
            now = defined.get(slot.name, slot)
            # A slot from before the reader knows no unit, and would take 68 Fahrenheit for 68 Celsius.
            alike = profile and profile.english is None and now.readers == slot.readers
            units = {"unit": now.unit, "shared": now.shared} if alike else {}
            return slot.model_copy(update={"enum": now.enum, "types": now.types} | units)

        own, unmarked = (profile.slots, profile.unmarked) if profile else ((), ())
        others = defined | {slot.name: current(slot) for slot in unmarked if slot.name in defined}
        self.read_from = 0 if profile and profile.english else len(own)
        """The number of the first slot that the reader scores."""
        taken = {slot.name for slot in own}
        slots = [*map(current, own), *(slot for name, slot in others.items() if name not in taken)]
        # Where the examples always spell a value out, other words are no paraphrase of a listed one.
        chosen = [n >= len(own) or (n >= self.read_from and listed(own[n])) for n in range(len(slots))]
        self.slots = [with_listed(slot) if fits else slot for slot, fits in zip(slots, chosen, strict=True)]
        worded = learned or tool
        arguments = tuple(
            Argument(
                slot.name,
                _kind(slot),
                str((slot_schema(worded, slot.name) or slot_schema(tool, slot.name)).get("description", "")),
                slot.name in worded.required,
                tuple(map(str, listed(slot))),
                slot.many,
            )
            for slot in self.slots[:MOST_ARGUMENTS]
        )
        self.definition = Definition(worded.name, worded.description, arguments)
        self.markers = np.cumsum([1, *(1 + len(one.choices) for one in arguments)]).tolist()[:-1]
        self.columns = network.columns(self.slots)
        places = {(one.slot, one.choice): 3 * len(slots) + at for at, one in enumerate(self.columns)}
        self.places = [part * len(slots) + number for part in range(3) for number in range(len(own))]
        self.places += [places[one.slot, one.choice] for one in network.columns(own)]
        """The column of `prior` for each of the head's outputs."""

    def prior(self, tags: Array) -> Array:
        """The reader's scores, in the form of a network's."""
        count = len(self.slots)
        out = np.zeros((len(tags), 3 * count + len(self.columns)), np.float32)
        for number, marker in enumerate(self.markers):
            begins, goes_on = tags[:, marker, 0], tags[:, marker, 1]
            spelled = self.slots[number].types != ("boolean",)
            out[:, number] = begins - goes_on if spelled else _NEVER
            out[:, 2 * count + number] = goes_on if spelled else _NEVER
        own = self._profile.slots if self._profile else ()
        for at, (number, _, choice) in enumerate(self.columns, 3 * count):
            slot = self.slots[number]
            shown = list(map(canonical, listed(slot))) if number < len(self.markers) else []
            if choice is not None and (key := canonical(slot.choices[choice])) in shown:
                out[:, at] = tags[:, self.markers[number] + 1 + shown.index(key), 2]
            elif shown or (number < len(own) and listed(own[number])):
                # A choice that was listed when the head learned, and is no longer, has lost the reader's vote.
                lost = choice is not None and slot.choices[choice] in listed(
                    own[number] if number < len(own) else slot
                )
                out[:, at] = _NEVER if lost or (shown and choice is None) else -3 * bool(shown)
        out[:, len(self.markers) : count] = _NEVER * (np.arange(len(self.markers), count) >= len(own))
        return out

    def parser(
        self,
        utterance: Utterance,
        prior: Array | None,
        head: Head | None = None,
        words: Array | None = None,
        asked: Collection[str] = (),
        barred: Collection[tuple[int, int, int | None]] = (),
        say: float = 1.0,
    ) -> Parser:
        """Without `prior`, only the head's slots are filled. `barred` has spans, and slots, that get no value."""
        count, names = len(self.slots), [slot.names(utterance, self.tool) for slot in self.slots]
        own = len(head.profile.slots) if head and "bias" in head.weights else 0
        shape = (len(utterance.words), 3 * count + len(self.columns))
        out = np.full(shape, _NEVER, np.float32) if prior is None else prior.copy()
        if prior is None and own:
            out[:, self.places] = 0
        shifts = np.array(
            [self._shift(slot, head, number >= own, say) for number, slot in enumerate(self.slots)]
        )
        owners = [one.slot for one in self.columns]
        out[:, :count] += shifts
        out[:, 3 * count :] += shifts[owners]
        for (start, end), one in utterance.named(utterance.all_names).items():
            # The "fan" of a listed "Ceiling Fan" chooses nothing, unless examples show that it does.
            unlearned = [
                n
                for n in range(own, count)
                if one.exact and one.names[0] not in names[n].own and listed(self.slots[n])
            ]
            out[
                start:end, [*unlearned, *(at for at, n in enumerate(owners, 3 * count) if n in unlearned)]
            ] = _NEVER
        for start, end in joints(utterance.words):
            out[start:end, [2 * count + n for n in range(own, count) if self.slots[n].many]] += (
                _JOINT_IN_AN_ITEM
            )
        lexicon = head.lexicon if head and own else Lexicon(0)
        found = lexical(utterance, self.slots, names, lexicon, min(self.read_from, own))
        scores = network.score(
            out, count, found, head.weights if head and own else None, words, self.places, say
        )
        for number in (number for number, slot in enumerate(self.slots) if slot.name in asked):
            bonus = _ASKED_WITHOUT_READER if prior is None or len(utterance.words) <= _BARE else _ASKED
            scores.spans[..., number] += bonus
            # A bare name answers the question, although another argument has the same list.
            for twin in (n for n, slot in enumerate(self.slots) if slot.name not in asked and slot.enum):
                if len(utterance.words) <= _BARE and self.slots[twin].enum == self.slots[number].enum:
                    scores.spans[..., twin], scores.choices[np.equal(owners, twin)] = -np.inf, _NEVER
        for at, (number, _, choice) in enumerate(self.columns):
            value = None if choice is None else self.slots[number].choices[choice]
            gone = names[number].closed and isinstance(value, str) and value not in names[number].own
            # A request that names a choice which is no longer listed must not get the nearest other one.
            if gone and (places := utterance.words.find(str(value))):
                scores.choices[at], scores.evidence[at] = -2 * _NEVER, places[0][0]
        first, lengths = np.arange(len(scores.spans))[:, None], np.arange(scores.spans.shape[1])
        for mark in _APOSTROPHE.finditer(utterance.words.text):
            _, after = utterance.words.span(*mark.span()) or (0, 0)
            if after and utterance.words.offsets[after - 1] == mark.span():
                scores.spans[(first == after - 1) | (first + lengths == after - 1)] = -np.inf
        for start, end, slot in barred:
            scores.spans[(first < end) & (first + lengths >= start)] = -np.inf
            if slot is not None:
                scores.spans[..., slot], scores.choices[np.equal(owners, slot)] = -np.inf, _NEVER
        return Parser(utterance, self.slots, names, scores)

    def _shift(self, slot: Slot, head: Head | None, unlearned: bool, say: float) -> float:
        if slot.name in self.tool.required:
            return _REQUIRED * (1 if unlearned else 1 - say)
        if head is None or not unlearned:
            return 0.0
        return -head.profile.doubts.get(slot.name, 0 if head.profile.english else _EARLIER_DOUBT)
