"""Which tool a clause is for, what it does to it, and with which values."""

import threading
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from toolkeep.data.example import NO_CALL, Example
from toolkeep.engines.base import Explanation, Loose, Query
from toolkeep.engines.interpretation import Act, Customs, Focus, Given, Interpretation, said_before
from toolkeep.engines.slots import Utterance, asked_at, system_text
from toolkeep.engines.tagger import arguments, fit, wording
from toolkeep.engines.tagger.backbone import Backbone, description, is_foreign
from toolkeep.engines.tagger.clauses import Clause, divide
from toolkeep.engines.tagger.extractor import Extractor
from toolkeep.engines.tagger.features import Features
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.fit import Read
from toolkeep.engines.tagger.head import Head
from toolkeep.engines.tagger.limits import check_text, unreadable
from toolkeep.engines.tagger.marking import loose_words, marked, offered_in
from toolkeep.engines.tagger.reader.inputs import DECLINES, LOOSE, NEAR_MISS
from toolkeep.engines.tagger.reader.model import Reading
from toolkeep.engines.tagger.router import COUNTLESS, Candidate, Route, Router, shortlist
from toolkeep.tools.tool import Catalog, Tool
from toolkeep.values.words import Span, Words

_ENGINE = "tagger"
_EXTRACTORS = 48
_SETTLED = 0.9
"""Past this chance, the tools that the assistant's words are about are not read too."""
_BY_JOINTS = -0.2
"""The log odds of a further request after a joining word, where the reader cannot tell."""


class Offer(NamedTuple):
    tools: Mapping[str, Tool]
    names: list[str]
    places: dict[str, int]
    meanings: Array | None


@dataclass
class TaggerInterpreter:
    backbone: Backbone
    catalog: Catalog
    router: Router
    head: Callable[[str], Head | None]
    route: Callable[[Array, Container[str]], Route]
    theirs: Collection[str] = ()
    """The tools that another engine answers."""
    retired: Collection[str] = ()
    extractors: LRUCache[tuple[int, int], tuple[Extractor, object]] = field(
        default_factory=lambda: LRUCache(_EXTRACTORS)
    )
    lock: threading.Lock = field(default_factory=threading.Lock)
    _last_offer: tuple[object, object, Offer] | None = None

    def interpret(self, query: Query, focus: Focus) -> list[Interpretation]:
        example, offer = query.example, self.offer(query)
        check_text(example.request, example.origin)
        utterance = Utterance.of(example)
        if not len(utterance.words) or not offer.names:
            return [
                Interpretation(
                    explanation=Explanation(_ENGINE, reason="the request is empty, or no tool is on offer")
                )
            ]
        # The reader takes only the last of these words, so the rest need not even be split.
        said = said_before(example.history)[-4000:].encode(errors="replace").decode()
        before = Utterance(said, utterance.system, utterance.now) if said.strip() else None
        if (name := self.router.correction(example)) and (name in offer.tools or not query.required):
            if name not in offer.tools:
                return [Interpretation(explanation=Explanation(_ENGINE, reason=self._declined(name)))]
            only = Offer({name: offer.tools[name]}, [name], {name: 0}, None)
            return self._clause(utterance, only, before, focus, firm=True).calls
        whole = self._clause(utterance, offer, before, focus, forced=query.required)
        if name == NO_CALL:
            why = replace(whole.calls[0].explanation, unwanted=tuple(offer.names))
            return [replace(one, acts={"asks": 0.0}, explanation=why) for one in whole.calls]
        return divide(
            whole,
            lambda part, last, tools: self._clause(part, offer, last or before, tools if last else focus),
            firm=query.required,
        )

    def values(self, tool: Tool, text: str, example: Example) -> tuple[Given, ...]:
        utterance = Utterance(text, system_text(example), asked_at(example))
        if unreadable(text) or not len(utterance.words):
            return ()
        extractor = self.extractor(tool, self.head(tool.name))
        # It has learned to mark such a text where it stands before a request.
        return offered_in(
            self.backbone,
            extractor,
            utterance,
            self.backbone.read(extractor.definition, Words("ok"), utterance.words).before,
        )

    def convert(self, tool: Tool, argument: str, value: Any, example: Example) -> Given | None:
        slots = {slot.name: slot for slot in self.extractor(tool, self.head(tool.name)).slots}
        if argument not in slots:
            return None
        own = slots[argument].convert(value, Utterance("", system_text(example), asked_at(example)))
        return None if own is None else Given(argument, own, str(value), many=slots[argument].many)

    @cached_property
    def _all(self) -> Offer:
        return self._offer(dict(self.catalog))

    def offer(self, query: Query) -> Offer:
        if query.tools is None and not query.definitions:
            return self._all
        # A client offers the same tools with each request. The entry holds them, so that their ids stay theirs.
        key, last = (query.tools, tuple(map(id, query.definitions.values()))), self._last_offer
        if last is None or last[0] != key:
            tools = {**self.catalog, **query.definitions}
            on_offer = tools if query.tools is None else query.tools
            offer = self._offer(
                {n: tool for n, tool in tools.items() if n in on_offer and n not in self.retired}
            )
            self._last_offer = last = key, tools, offer
        return last[2]

    def _offer(self, tools: dict[str, Tool]) -> Offer:
        sizes, meanings = self.router.sizes, None
        if len(tools) > 1 and any(sizes.get(name, 0) < COUNTLESS for name in tools):
            worded = (self.catalog[name] if name in sizes else tool for name, tool in tools.items())
            meanings = np.array(list(map(self._meaning, worded)), np.float32)
        return Offer(tools, list(tools), {name: at for at, name in enumerate(tools)}, meanings)

    def _meaning(self, tool: Tool) -> Array:
        text, stored = description(tool), self.router.descriptions
        return stored[text] if text in stored else self.backbone.meaning(text)

    def extractor(self, tool: Tool, head: Head | None) -> Extractor:
        profile = head.profile if head else None
        with self.lock:
            # The entry holds both objects, so that no others can come to have their ids.
            if (key := (id(tool), id(profile))) not in self.extractors:
                learned = self.catalog[tool.name] if head else None
                self.extractors[key] = Extractor(tool, learned, profile), profile
            return self.extractors[key][0]

    def candidates(self, features: Features, offer: Offer) -> tuple[list[Candidate], Features]:
        def found(features: Features) -> tuple[list[Candidate], Features]:
            meaning = features.meaning.astype(np.float32)
            near = np.zeros(len(offer.names)) if offer.meanings is None else offer.meanings @ meaning
            route = self.route(features.request, offer.places)
            return shortlist(route, near, offer.names, offer.places, self.router.sizes), features

        def likeness(option: tuple[list[Candidate], Features]) -> float:
            first = option[0][0]
            head = self.head(first.name)
            return head.likeness(option[1].meaning) * (first.veto < 0.5) if head else 0.0

        if features.as_typed is None:
            return found(features)
        # A list may hold everyday words, without which the request says nothing.
        return max(found(features), found(features._replace(request=features.as_typed)), key=likeness)

    def read(self, tool: Tool, utterance: Utterance, meaning: Array, before: Utterance | None = None) -> Read:
        head = self.head(tool.name)
        extractor, english = self.extractor(tool, head), head.profile.english if head else True
        if english is None:
            plain = (word for word in utterance.words.folded[:60] if word.isalpha())
            suspected = self.backbone.encoder.vocabulary.multilingual
            english = not is_foreign(self.backbone.reader.vocabulary, plain, suspected=suspected)
        words, cosine = before.words if before else None, fit.TYPICAL_COSINE
        if head is None and self.backbone.shared:
            cosine = float(self._meaning(tool).astype(np.float32) @ meaning)
        elif head is None:  # The reader's card holds for the cosines of its own encoder.
            texts = Words(description(tool)), utterance.words
            first, second = (self.backbone.reader.encoder.encode(text).meaning for text in texts)
            cosine = float(first.astype(np.float32) @ second)
        reading = self.backbone.read(extractor.definition, utterance.words, words) if english else None
        accounted = fit.accounted(extractor, reading, utterance) if reading else 0.0
        read = Read(extractor, head, reading, cosine)
        far = 0.0 if head else self.backbone.reader.card.remoteness * fit.remoteness(read)
        return read._replace(accounted=accounted - far)

    def odds(self, tool: Tool, utterance: Utterance, meaning: Array) -> float:
        """That a lone request fits the tool."""
        read = self.read(tool, utterance, meaning)
        return fit.odds(read, self.backbone.reader.card.fit, meaning, {"asks": 1.0})["asks"]

    def _clause(
        self,
        utterance: Utterance,
        offer: Offer,
        before: Utterance | None,
        focus: Focus,
        *,
        firm: bool = False,
        forced: bool = False,
    ) -> Clause:
        """With `firm`, the tool is known to be asked for. With `forced`, one is chosen even if none is."""
        candidates, features = self.candidates(self.backbone.features(utterance), offer)
        priors: dict[str, dict[Act, float]] = {one.name: {"asks": one.prior} for one in candidates}
        for one in candidates if before else ():
            priors[one.name] |= {"continues": one.prior} if one.name in self.theirs else {}
        for name in (name for name in focus if name in offer.tools):
            if offer.tools[name].properties or focus[name] is not None or name in self.theirs:
                priors[name] = fit.in_focus(priors.get(name, {}), waiting=focus[name] is not None)
        reads: dict[str, Read] = {}

        def weigh(*, firm: bool = firm) -> dict[str, dict[Act, float]]:
            reads.update(
                {
                    n: self.read(offer.tools[n], utterance, features.meaning, before)
                    for n in priors
                    if n not in reads
                }
            )
            odds = {
                n: fit.odds(reads[n], self.backbone.reader.card.fit, features.meaning, priors[n])
                for n in priors
            }
            return fit.chances(odds, {one.name: one.veto for one in candidates}, firm=firm)

        chances = weigh()
        # A yes is to whatever the assistant offered, which is seldom the call that it has just made.
        sure = (
            sum(own.values()) - own.get("affirms", 0) * (focus.get(n) is None) for n, own in chances.items()
        )
        if before and not firm and max(sure) < _SETTLED:
            for one in self.candidates(self.backbone.features(before), offer)[0][:2]:
                priors[one.name] = fit.spoken_of(priors.get(one.name, {}), one.prior)
            chances = weigh()
        totals = {name: sum(own.values()) for name, own in chances.items()}
        name = max(totals, key=totals.__getitem__)
        asked = totals[name] >= 1 - sum(totals.values())
        vetoed = {one.name for one in candidates if one.veto > 0.5 and one.vetoed_by == NO_CALL}
        unwanted = tuple(n for n in reads if not asked and (n in vetoed or fit.opposes(reads[n].reading)))
        if forced and not asked:
            name = max(weigh(firm=True).items(), key=lambda pair: sum(pair[1].values()))[0]
            chances[name] = {"asks": chances[name]["asks"]}  # Force makes no reply a yes.
        others = tuple((other, chance) for other, chance in totals.items() if other != name)
        if asked or forced:
            first = Interpretation(
                offer.tools[name],
                chances[name],
                tokens=features.tokens,
                explanation=Explanation(_ENGINE, (), others, unwanted=unwanted),
            )
            return self._marked(
                first, reads[name], utterance, features, before, focus.get(name) or (), firm, forced
            )
        nearest = name if totals[name] > 0.05 else candidates[0].name
        reason, loose = self._why_not(nearest, reads[nearest], utterance, candidates[0])
        waiting = [reads[n].reading for n in focus if n in reads and focus[n] is not None]
        declines = max((fit.shares(reading)[DECLINES] for reading in waiting if reading), default=0.0)
        explanation = Explanation(
            _ENGINE, (), tuple(sorted(totals.items(), key=lambda pair: -pair[1])), reason, loose, unwanted
        )
        none = Interpretation(
            None,
            {"declines": declines},
            1 - sum(totals.values()),
            explanation=explanation,
            tokens=features.tokens,
        )
        return Clause(
            utterance, [none], _opens(reads[nearest].reading, utterance), read=bool(reads[nearest].reading)
        )

    def _declined(self, name: str) -> str:
        if name == NO_CALL:
            return "it is like the examples that need no call"
        return f"{name} is not on offer" if name in self.catalog else f"{name} is retired"

    def _why_not(
        self, name: str, read: Read, utterance: Utterance, routed: Candidate
    ) -> tuple[str, tuple[Loose, ...]]:
        if routed.veto > 0.5 and (routed.vetoed_by != NO_CALL or not read.reading):
            return self._declined(routed.vetoed_by), ()
        if read.reading is None or fit.shares(read.reading).argmax() != NEAR_MISS:
            return self._declined(NO_CALL) if routed.veto > 0.5 else "it asks for none of the tools", ()
        chances = read.reading.roles[:, LOOSE]
        loose = tuple(
            loose_words(utterance, span) for span in arguments.runs(chances > max(0.15, chances.max() / 2))
        )
        if not loose:
            return f"it is near to {name}, but does not ask for it", ()
        return f"{name} cannot account for " + " and ".join(f'"{one.words}"' for one in loose), loose

    def _marked(
        self,
        first: Interpretation,
        read: Read,
        utterance: Utterance,
        features: Features,
        before: Utterance | None,
        asked: Collection[str],
        firm: bool,
        forced: bool,
    ) -> Clause:
        (extractor, head, reading, *_), opens = read, _opens(read.reading, utterance)
        name, first = extractor.tool.name, replace(first, customs=head.profile.customs if head else Customs())
        if name in self.theirs or not extractor.slots:
            calls, spans = [replace(first, mine=name not in self.theirs)], list[Span]()
        else:
            calls, spans = marked(self.backbone, first, read, utterance, features, before, asked)
        if head and not firm and (reading is None or self.backbone.encoder.vocabulary.multilingual):
            found = wording.acts(utterance.words, spans)
            act = wording.near_miss(found, head.profile.acts, head.profile.examples)
            replies = first.acts.get("continues", 0) > 0.5
            if act or (reading is None and replies and wording.is_chatter(utterance.words)):
                why = Explanation(
                    _ENGINE,
                    reason=f"it is {act or 'small talk'}, unlike the examples of {name}",
                    unwanted=(name,),
                )
                none = Interpretation(None, {"declines": act == wording.REFUSAL}, 0.8, explanation=why)
                calls = [
                    replace(calls[0], acts={"asks": 1 - none.chance}, explanation=why) if forced else none
                ]
        return Clause(utterance, calls, opens, spans, read=bool(reading))


def _opens(reading: Reading | None, utterance: Utterance) -> Array:
    if reading:
        return reading.opens
    opens = np.full(len(utterance.words), -np.inf)
    opens[[end for _, end in wording.joints(utterance.words)]] = _BY_JOINTS
    return opens
