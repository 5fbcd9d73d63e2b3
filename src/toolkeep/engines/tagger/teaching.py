"""One tool's lesson: its head, and for each example the answer of a head that did not learn from it."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from toolkeep.engines.base import Query
from toolkeep.engines.interpretation import Interpretation, prediction, said_before
from toolkeep.engines.tagger import fit, pairwise
from toolkeep.engines.tagger.backbone import Backbone, is_foreign
from toolkeep.engines.tagger.cases import Case
from toolkeep.engines.tagger.customs import customs
from toolkeep.engines.tagger.extractor import Extractor, listed, with_listed
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.head import Head, Profile, likeness
from toolkeep.engines.tagger.interpreter import TaggerInterpreter
from toolkeep.engines.tagger.labels import Labelled, Unit
from toolkeep.engines.tagger.lexical import Lexicon, lexical
from toolkeep.engines.tagger.reader.inputs import AFFIRMS, ASKS, CONTINUES
from toolkeep.engines.tagger.reader.model import Reading
from toolkeep.engines.tagger.router import Route, Router
from toolkeep.engines.tagger.settings import TaggerSettings
from toolkeep.engines.tagger.training import Material, Networks, Sample
from toolkeep.engines.tagger.wording import acts
from toolkeep.scoring.calibration import Calibration
from toolkeep.tools.tool import Catalog, Tool
from toolkeep.values.words import Words

UNRELATED = (
    *("Who painted that picture?", "How does a compass work", "tell me about volcanoes", "I lost my gloves"),
    *(
        "What is the meaning of this word?",
        "Please water the tomatoes.",
        "is it safe to eat acorns",
        "good idea",
    ),
)
"""Model-written requests that show how alike unrelated ones look to an encoder."""
_LEAST, _MOST, _ALONE = 0.04, 0.42, 0.3
"""The threshold's bounds, and its value for a lone example, between unrelated requests (0) and the same one (1).
Without the upper bound, examples from one template would shut out every other wording."""
_DEVIATIONS, _USUAL_DEVIATION = 3.3, 0.085
_FOLD_WIDTH, _FOLD_STEPS = 0.5, 0.7
_EXAMPLES_TO_DOUBT = 3
"""With so many examples that all lack an argument, the odds of its being given are halved."""


class Taught(NamedTuple):
    head: Head
    cases: list[Case]
    requests: list[Array]
    """The router's features for each case."""
    replies: dict[str, int]
    folds: dict[str, Array]
    steps: int = 0


@dataclass
class Teaching:
    """With `theirs`, another engine answers the tool, and the head only tells whether a request is for it."""

    tool: Tool
    labelled: Labelled
    backbone: Backbone
    settings: TaggerSettings
    seed: int
    theirs: bool = False

    def read(self, finished: Callable[[int], None]) -> None:
        units, backbone = self.labelled.units, self.backbone
        self.plain_words = [word for unit in units[:50] for word in _plain(unit)][:2000]
        suspected = backbone.encoder.vocabulary.multilingual
        english = not is_foreign(backbone.reader.vocabulary, self.plain_words, suspected=suspected)
        slots = (
            ()
            if self.theirs
            else tuple(map(with_listed, self.labelled.slots) if english else self.labelled.slots)
        )
        self._profile = Profile(
            slots=slots, unmarked=tuple(self.labelled.unmarked), english=english, examples=len(units), width=0
        )
        self._extractor = Extractor(self.tool, self.tool, self._profile)
        self._features, self._readings = [], list[Reading]()
        for unit in units:
            self._features.append(backbone.features(unit.utterance))
            if english:
                said = said_before(unit.row.example.history)[-4000:]
                before = Words(said) if said.strip() else None
                self._readings.append(backbone.read(self._extractor.definition, unit.utterance.words, before))
            finished(len(self._features))

    def teach(self, known: Mapping[str, int], seconds: float, stepped: Callable[[float], None]) -> Taught:
        """`known` has the folds that examples had before. Keeping them makes two versions' answers comparable."""
        units = self.labelled.units
        folds = np.array(
            [-1] * len(units) if self.theirs else _folds(units, known, self.settings.folds), np.int8
        )
        alone = [at for at in range(len(units)) if self._stands_alone(at)]
        profile, arrays = self._profiled(alone, folds)
        learned = [at for at, unit in enumerate(units) if unit.ways and len(unit.utterance.words)]
        networks: dict[str, Array] = {}
        steps = 0
        if profile.slots and learned:
            final, networks, steps = self._train(learned, folds[learned], seconds, stepped)
            arrays |= final
        cases, head = self._cases(Head(profile, arrays), networks, alone, folds)
        again = any(unit.row.example.follows or len(unit.row.example.calls) > 1 for unit in units)
        return Taught(
            head,
            cases,
            [self._features[at].request for at in alone],
            {units[at].key: int(folds[at]) for at in sorted({*range(len(units))}.difference(alone))},
            networks if again else {},
            steps,
        )

    def _stands_alone(self, at: int) -> bool:
        """The router must not learn that "yes" or "at five" is a request for this tool."""
        if not self.labelled.units[at].row.example.follows or self.theirs:
            return True
        own = fit.shares(self._readings[at]) if self._readings else None
        return own is not None and bool(own[ASKS] > own[CONTINUES] + own[AFFIRMS])

    def _profiled(self, alone: list[int], folds: Array) -> tuple[Profile, dict[str, Array]]:
        units, width = self.labelled.units, len(self._features[0].meaning)
        # Another engine's follow-ups teach the router, but would pass for requests that the reader misjudges.
        asking = [at for at in alone if not (self.theirs and units[at].row.example.follows)] or alone
        kept = [asking[at] for at in pairwise.kept(len(asking))]
        requests = np.array([own.request for own in self._features])
        arrays = {"examples": requests[kept], "folds": folds[kept]}
        if self._readings:
            reads = (fit.Read(self._extractor, None, self._readings[at]) for at in kept)
            fits = [fit.cues(read) @ self.backbone.reader.card.fit for read in reads]
            arrays["fits"] = np.array(fits, np.float16)
        found = (acts(unit.utterance.words, [m[:2] for way in unit.ways[:1] for m in way]) for unit in units)
        changes = {
            "width": width,
            "acts": dict(sorted(Counter(act for own in found for act in own).items())),
            "doubts": self._doubts(),
            "customs": customs(self.tool, [*self.labelled.slots, *self.labelled.unmarked], units),
        }
        bounds = self._bounds(requests[kept, :width].astype(np.float32)) if kept else {}
        return self._profile.model_copy(update=changes | bounds), arrays

    def _bounds(self, meanings: Array) -> dict[str, float]:
        """How like the examples a request must be."""
        unrelated = np.array([self.backbone.meaning(text) for text in UNRELATED], np.float32)
        far, threshold = float(likeness(unrelated @ meanings.T).mean()), _ALONE
        if len(meanings) > 1:
            near = (likeness(np.sort(meanings @ meanings.T)[:, :-1]) - far) / (1 - far)
            deviation = math.sqrt((len(near) * near.var() + 8 * _USUAL_DEVIATION**2) / (len(near) + 8))
            threshold = min(max(float(np.median(near)) - _DEVIATIONS * deviation, _LEAST), _MOST)
        return {"threshold": far + threshold * (1 - far), "edge": 0.025 * (1 - far)}

    def _doubts(self) -> dict[str, float]:
        """An argument that no example gives is rare, and must not take words that the examples leave alone."""
        units, extractor = self.labelled.units, self._extractor
        given = {slot.name for slot in (*self.labelled.slots, *self.labelled.unmarked)}
        free = [
            own.tags[[at for at in range(len(own.tags)) if not any(a <= at < b for a, b, _ in unit.ways[0])]]
            for unit, own in zip(units, self._readings, strict=False)
            if unit.ways
        ]
        doubts = {}
        for slot, marker in zip(extractor.slots, extractor.markers, strict=False):
            if slot.name not in given and self._readings:
                votes = slice(marker + 1, marker + 1 + len(listed(slot)))
                tops = [
                    max(tags[:, marker, 0].max(initial=-9), tags[:, votes, 2].max(initial=-9))
                    for tags in free
                ]
                rarity = math.log1p(len(units) / _EXAMPLES_TO_DOUBT)
                doubts[slot.name] = round(max(rarity, float(np.quantile(tops or [0], 0.98)) + 1), 2)
        return doubts

    def _lexicon(self, learned: Sequence[int]) -> Lexicon:
        lexicon = Lexicon(len(self._profile.slots))
        for unit in (self.labelled.units[at] for at in learned):
            lexicon.count(unit.utterance.words, unit.ways[0])
        return lexicon

    def _samples(self, learned: Sequence[int]) -> list[Sample]:
        """Each example sees the others' values, as a new request will, and never its own."""
        slots, lexicon, samples = self._profile.slots, self._lexicon(learned), []
        for at in learned:
            unit, words = self.labelled.units[at], self._features[at].words
            prior = np.zeros((len(words), len(self._extractor.places)), np.float32)
            if self._readings:
                words = np.concatenate([words, self._readings[at].words], 1)
                prior = self._extractor.prior(self._readings[at].tags)[:, self._extractor.places]
            lexicon.count(unit.utterance.words, unit.ways[0], -1)
            names = [slot.names(unit.utterance, self.tool) for slot in slots]
            found = lexical(unit.utterance, slots, names, lexicon, self._extractor.read_from)
            samples.append(Sample(unit, words, found, prior))
            lexicon.count(unit.utterance.words, unit.ways[0])
        return samples

    def _train(
        self, learned: list[int], folds: Array, seconds: float, stepped: Callable[[float], None]
    ) -> tuple[dict[str, Array], dict[str, Array], int]:
        """The networks that will answer, and then those that each lack a fold."""
        settings, slots, steps = self.settings, self._profile.slots, self.settings.steps(len(folds))
        material = Material(
            slots, self._samples(learned), [bool(self._readings and listed(s)) for s in slots]
        )
        final = Networks(material, settings.members, settings.width, self.seed)
        every = np.ones((settings.members, len(folds)))
        taken = final.train(every, steps, settings, seconds / 2, lambda done: stepped(done / 2))
        uses = np.arange(max(folds.max(), 0) + 1)[:, None] != folds
        others = Networks(material, len(uses), math.ceil(_FOLD_WIDTH * settings.width), self.seed + 1)
        others.train(
            uses, math.ceil(_FOLD_STEPS * steps), settings, seconds / 2, lambda done: stepped(0.5 + done / 2)
        )
        networks: dict[str, Array] = {}
        for fold, used in enumerate(uses):
            own = (
                others.arrays(slice(fold, fold + 1))
                | self._lexicon(np.array(learned)[used].tolist()).arrays()
            )
            networks |= {f"{fold}.{name}": array for name, array in own.items()}
        return final.arrays() | self._lexicon(learned).arrays(), networks, taken

    def _cases(
        self, head: Head, networks: Mapping[str, Array], alone: list[int], folds: Array
    ) -> tuple[list[Case], Head]:
        """Lone requests are answered as they will be live, but with no other tool. They calibrate the head."""
        units, catalog = self.labelled.units, Catalog([self.tool])
        cases = {at: Case(units[at].key, units[at].row.example.request_key, int(folds[at])) for at in alone}
        answers: dict[int, list[Interpretation]] = {}
        whole = TaggerInterpreter(self.backbone, catalog, Router(), lambda _: head, lambda *_: Route({}))
        for fold in sorted({*folds[folds >= 0].tolist()}):
            blind = replace(whole, head={self.tool.name: head.without(fold, networks)}.get)
            for at in (at for at in alone if folds[at] == fold and not units[at].row.example.follows):
                odds = blind.odds(self.tool, units[at].utterance, self._features[at].meaning)
                cases[at] = cases[at]._replace(fit=round(math.log(max(odds, 1e-9)), 2))
                if len(units[at].row.example.calls) == 1:
                    answers[at] = blind.interpret(Query(units[at].row.example), {})
        points = []
        for at, parts in answers.items():
            answer = prediction(parts).answer(Query(units[at].row.example), catalog)
            right = answer.calls == (units[at].call,)
            wrong = answer.calls[0].arguments if answer.calls and not right else None
            cases[at] = cases[at]._replace(right=right, arguments=wrong, problem=answer.problem)
            points += [(math.log(max(parts[0].chance, 1e-9)), right)] * bool(answer.calls)
        calibration = Calibration.fit(points) if head.profile.slots else Calibration()
        head = Head(head.profile.model_copy(update={"calibration": calibration}), head.arrays)
        for at, (first, *rest) in answers.items():
            if first.tool and head.profile.slots:
                first = replace(first, chance=head.confidence(first.chance))
            cases[at] = cases[at]._replace(confidence=round(prediction([first, *rest]).confidence, 4))
        return list(cases.values()), head


def _plain(unit: Unit) -> list[str]:
    marked = {at for way in unit.ways[:1] for start, end, _ in way for at in range(start, end)}
    return [
        word for at, word in enumerate(unit.utterance.words.folded) if word.isalpha() and at not in marked
    ]


def _folds(units: Sequence[Unit], known: Mapping[str, int], most: int) -> list[int]:
    """Near copies share a fold. A new example goes to the smallest."""
    near = [None if unit.row.split == "correction" else unit.row.example.near_key for unit in units]
    chosen = {
        key: known[u.key] for u, key in zip(units, near, strict=True) if 0 <= known.get(u.key, -1) < most
    }
    sizes = Counter(chosen.values())
    for key in sorted({key for key in near if key and key not in chosen}):
        chosen[key] = min(range(most), key=sizes.__getitem__)
        sizes[chosen[key]] += 1
    return [chosen[key] if key else -1 for key in near]
