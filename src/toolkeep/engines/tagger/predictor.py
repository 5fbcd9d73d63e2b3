"""Answering with the tagger. It needs NumPy and ONNX Runtime, and never torch."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from toolkeep.data.example import NO_CALL, Example
from toolkeep.engines.base import Explanation, Files, Prediction, Query, Source
from toolkeep.engines.slots import Utterance
from toolkeep.engines.tagger.clauses import acts, is_chatter, near_miss
from toolkeep.engines.tagger.duel import Duel
from toolkeep.engines.tagger.features import Encoder, Features
from toolkeep.engines.tagger.files import (
    GRAPH,
    ROUTER,
    TOKENIZER,
    head_file,
)
from toolkeep.engines.tagger.head import Head
from toolkeep.engines.tagger.limits import check_text
from toolkeep.engines.tagger.parsing import Parse, Value
from toolkeep.engines.tagger.router import Router
from toolkeep.engines.tagger.takes import Take, divide
from toolkeep.progress import Listener, Progress
from toolkeep.tools.arguments import unmet, with_defaults
from toolkeep.tools.tool import Catalog, Tool

if TYPE_CHECKING:
    from toolkeep.scoring.outcome import Outcome

_LOADED_HEADS, _LOADED_DUELS = 32, 8
_CHUNK = 256
_MOST_REPLIES = 4
"""Turns in a row that may each add to an incomplete call."""
_REPLY_BONUS = 6.0
"""Words that answer a question about an argument are likelier to be that argument than any others."""
_SEVERAL = 0.9
"""The chance that a request was divided rightly."""


class Tagger:
    concurrent = True

    def __init__(self, files: Files, catalog: Catalog, by_generator: Collection[str] = ()) -> None:
        self.files, self.catalog, self._theirs = files, catalog, set(by_generator)
        self.router = Router.load(files[ROUTER])
        self._head = lru_cache(_LOADED_HEADS)(lambda name: Head.load(files[head_file(name)]))

        self._duel = lru_cache(_LOADED_DUELS)(self._new_duel)

    def _new_duel(self, first: str, second: str) -> Duel | None:
        both = first in self.catalog and second in self.catalog
        return Duel(self._head(first).examples, self._head(second).examples) if both else None

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.files[GRAPH], self.files[TOKENIZER])

    def check(self, query: Query) -> None:
        check_text(query.example.request, query.example.origin)

    def predict(self, queries: Sequence[Query], routes: Sequence[tuple[str, float]] = ()) -> list[Prediction]:
        """`routes` take the router's place, to show what one that lacked these requests would do."""
        for query in queries:
            self.check(query)
        scenes = [Utterance.of(query.example) for query in queries]
        features = self._encoder.read(scenes)
        return [
            replace(self._predict(query, scene, own, routes[at : at + 1]), prompt_tokens=own.tokens)
            for at, (query, scene, own) in enumerate(zip(queries, scenes, features, strict=True))
        ]

    def score(self, examples: Sequence[Example], progress: Listener) -> list[Prediction]:
        found: list[Prediction] = []
        for at in range(0, len(examples), _CHUNK):
            found += self.predict([Query(example) for example in examples[at : at + _CHUNK]])
            progress(Progress("Scoring", len(found), len(examples)))
        return found

    def recall(self, cases: Sequence[Example]) -> "list[Outcome | None]":
        from toolkeep.engines.tagger.recall import recall

        return recall(self, cases, self._theirs)

    def _predict(
        self, query: Query, scene: Utterance, features: Features, route: Sequence[tuple[str, float]]
    ) -> Prediction:
        if query.example.steps and not query.required:
            return Prediction(explanation=Explanation("tagger", reason="the request has had its calls"))
        notes = self.router.notes
        corrected = notes.settled.get(query.example.near_key) if notes.settled and not route else None
        if corrected is not None and not query.required:
            return self._join(
                [self._take(scene, features, query, [(notes.classes[corrected], 1.0)], firm=True)]
            )
        if query.required:
            offered = [name for name in self.catalog if query.tools is None or name in query.tools]
            route = self.router.ranked(features.request, self._duel, offered)
        whole = self._take(scene, features, query, route, firm=query.required)
        if (not whole.typical or self._lacks(whole, query)) and (completed := self._complete(whole, query)):
            return self._join([completed])
        takes = divide(whole, lambda scenes: self._takes(scenes, query))
        return self._join([whole] if query.required and len(takes) == 1 and not takes[0].problem else takes)

    def _takes(self, scenes: Sequence[Utterance], query: Query) -> list[Take]:
        features = self._encoder.read(scenes)
        return [self._take(scene, own, query) for scene, own in zip(scenes, features, strict=True)]

    def _definition(self, name: str, query: Query) -> Tool:
        return query.definitions.get(name) or self.catalog[name]

    def _take(
        self,
        scene: Utterance,
        features: Features,
        query: Query,
        ranked: Sequence[tuple[str, float]] = (),
        *,
        firm: bool = False,
    ) -> Take:
        """With `firm`, the first of `ranked` is called however unfamiliar the request is."""
        if not len(scene.words) or (firm and not ranked):
            return Take(scene, reason="the request is empty, or no tool on offer has examples")
        if features.as_typed is not None and not ranked:
            # A list may hold everyday words, without which the request says nothing.
            features = max(features, features._replace(request=features.as_typed), key=self._fit)
        ranked = ranked or self.router.ranked(features.request, self._duel)
        name, chance = ranked[0]
        if name not in self.catalog:
            reason = "it is like the examples that need no call" if name == NO_CALL else f"{name} is retired"
            return Take(scene, ranked, chance, reason=reason)
        head = self._head(name)
        like = head.likeness(features)
        familiar = head.notes.familiar(like)
        follows_up = name in self._theirs and any(turn.role == "user" for turn in query.example.history)
        if familiar < 0.5 and not firm and not follows_up:
            return Take(
                scene, ranked, head.notes.foreign(like), reason=f"it is unlike the examples of {name}"
            )
        take = Take(scene, ranked, familiar * chance, name, like=like, head=head)
        if name not in self._theirs:
            parser = head.parser(scene, features, self._definition(name, query))
            take = replace(take, parser=parser, parses=parser.parses())
        found = () if firm else acts(scene.words, take.parse.spans)
        if act := near_miss(found, self.catalog[name], head.notes.acts, head.notes.examples):
            return Take(
                scene, ranked, 0.8, reason=f"it is {act}, unlike the examples of {name}", near_miss=True
            )
        return take

    def _fit(self, features: Features) -> float:
        name, _ = self.router.ranked(features.request, self._duel)[0]
        return self._head(name).likeness(features) if name in self.catalog else 0.0

    def _lacks(self, take: Take, query: Query) -> set[str]:
        if take.tool is None or take.parser is None:
            return set()
        tool = self._definition(take.tool, query)
        unread = {take.parser.slots[value.slot].name for value in take.parse.unread}
        return unread | set(unmet(with_defaults(take.call(), tool), tool))

    def _complete(self, reply: Take, query: Query) -> Take | None:
        """The last request's call, if it lacked arguments and the turns since then give some."""
        said: list[Utterance] = []
        for turn in reversed(query.example.history):
            if turn.calls or turn.role == "tool" or len(said) == _MOST_REPLIES:
                break
            if turn.role == "user":
                check_text(turn.content, query.example.origin)
                said.append(Utterance(turn.content, reply.scene.system, reply.scene.now))
        if not said or any(act == "a refusal" for act in acts(reply.scene.words)):
            return None
        pending: Take | None = None
        filled: Take | None = None
        for take in [*self._takes(said[::-1], query), reply]:
            asking = pending if pending and self._lacks(pending, query) else None
            fresh = take.typical and not self._lacks(take, query)
            filled = self._fill(asking, take, query) if asking and not fresh else None
            pending = filled or take
        return filled

    def _fill(self, asking: Take, reply: Take, query: Query) -> Take | None:
        """The two turns are read as one request, in which only the reply may give what was lacking."""
        assert asking.head is not None and asking.tool is not None
        before, lacking, slots = asking.scene.words, self._lacks(asking, query), asking.head.slots
        scene = Utterance(f"{before.text} {reply.scene.words.text}", reply.scene.system, reply.scene.now)
        check_text(scene.words.text, query.example.origin)
        (features,) = self._encoder.encode([scene.words])
        parser = asking.head.parser(scene, features, self._definition(asking.tool, query))
        open_slots = [number for number, slot in enumerate(slots) if slot.name in lacking]
        spans = parser.scores.spans
        spans[: len(before)] = -math.inf
        spans[..., open_slots] += _REPLY_BONUS
        best = parser.parses()[0]
        # "Thanks" and "never mind" would do as any text.
        chatter = is_chatter(reply.scene.words)

        def answers(value: Value) -> bool:
            copied = value.value == scene.words.cut(value.span)
            return value.how != "unread" and value.span[0] >= len(before) and not (chatter and copied)

        new = [value for value in best.values if value.slot in open_slots and answers(value)]
        if not new:
            return None
        kept = [value for value in asking.parse.values if value.slot not in {value.slot for value in new}]
        parse = Parse((*kept, *new), best.chance * asking.parse.chance)
        return replace(
            asking,
            scene=Utterance(scene.words.text, scene.system, scene.now, -len(before.text) - 1),
            parser=parser,
            parses=[parse],
        )

    def _join(self, takes: Sequence[Take]) -> Prediction:
        first = takes[0]
        others = tuple((name, chance) for name, chance in first.ranked if name != first.tool)
        if len(takes) == 1 and first.tool is None:
            return Prediction((), first.chance, explanation=Explanation("tagger", (), others, first.reason))
        if any(take.tool is None for take in takes):
            return Prediction(
                (), 0.5, "one of the request's parts is for no tool; ask for one thing at a time"
            )
        calls = tuple(take.call() for take in takes)
        if any(take.parser is None for take in takes):
            return Prediction(calls, first.chance, mine=False)
        confidence = math.prod(take.confidence for take in takes) * _SEVERAL ** (len(takes) - 1)
        sources, unread = [], {}
        for take in takes:
            assert take.tool is not None and take.head is not None
            for (start, end), value in take.places().items():
                name, words = take.head.slots[value.slot].name, take.scene.words.cut(value.span)
                sources += [Source(take.tool, name, words, start, end)] * (start >= 0)
                if value.how == "unread":
                    unread[name] = f'"{words}" is not one clear value for {name} of {take.tool}'
        problem = next((take.problem for take in takes if take.problem), None) or next(
            iter(unread.values()), None
        )
        rivals = [(str(first.call(p)), first.chance * p.chance) for p in first.parses[1:4] if not p.unread]
        ranked = sorted([*rivals, *others], key=lambda pair: -pair[1])[:4] if len(takes) == 1 else []
        # Only the answer's chance is calibrated, so the others share what it leaves.
        room = min(1.0, (1 - confidence) / max(sum(chance for _, chance in ranked), 1e-9))
        runners_up = tuple((name, room * chance) for name, chance in ranked)
        reason = f"it asks for {len(takes)} calls" if len(takes) > 1 else None
        explanation = Explanation("tagger", tuple(sorted(sources, key=lambda s: s.start)), runners_up, reason)
        return Prediction(
            tuple(dict.fromkeys(calls)), confidence, problem, tuple(unread), explanation=explanation
        )
