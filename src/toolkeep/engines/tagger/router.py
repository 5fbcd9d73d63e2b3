"""Which few tools are worth reading a request for, by their examples and by their descriptions.

The examples speak through a ridge regression, solved anew from all stored features at each update. It has a closed
form, so the order in which tools arrived does not matter, and so has each example's score under the router that
lacks it.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from toolkeep.config import Config
from toolkeep.data.example import NO_CALL, Example
from toolkeep.engines.tagger.files import Array, pack, unpack
from toolkeep.engines.tagger.pairwise import CLOSE, Pairwise, revised
from toolkeep.scoring.calibration import logistic

COUNTLESS = 10**6
"""A class's size where descriptions have no say: in a router from before they had any."""
RIVALS = 4
_DESCRIPTION_SHARPNESS = 14.0
_EXAMPLES_A_DESCRIPTION, _EXAMPLES_TO_DECLINE, _EXAMPLES_TO_YIELD = 3, 10, 2
"""With this many examples, the regression has half the say: on which tool, on no call, and on one not on offer."""
_UNTESTED, _WORTH_READING, _MOST_READ = 0.4, 0.04, 3
_NEAR, _NEAR_EDGE, _DESCRIBED = 0.72, 0.05, 0.2


class Routing(Config):
    classes: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """The tools with examples, also retired ones, whose requests must go to no other, and the class of no call."""
    sizes: list[int] | None = None
    sharpness: float = 1.0
    """What turns scores into chances."""
    duels: bool = False
    """Whether close scores get a second look."""
    settled: dict[str, int] = {}  # noqa: RUF012
    """In a router from before the reader: the number of each correction's class, by its `near_key`."""
    corrected: dict[str, str] = {}  # noqa: RUF012
    """The class of each correction, by its `meaning_key`."""
    described: list[str] = []  # noqa: RUF012
    """The text of each stored description."""


class Route(NamedTuple):
    shares: Mapping[str, float]
    """The likeliest classes' chances."""
    declined: float = 0.0
    """The cosine to the nearest example that needs no call."""


class Candidate(NamedTuple):
    name: str
    prior: float
    veto: float = 0.0
    """The chance that the request is like those of `vetoed_by`, which is no call or a tool that is not on offer."""
    vetoed_by: str = NO_CALL


@dataclass(frozen=True)
class Router:
    routing: Routing = field(default_factory=Routing)
    arrays: Mapping[str, Array] = field(default_factory=dict)
    """`weights`; and the meanings of the `descriptions`, and of the examples that are `declined`."""

    @classmethod
    def load(cls, path: Path) -> "Router":
        routing, arrays = unpack(path)
        return cls(Routing.model_validate_json(routing), {n: a.astype(np.float32) for n, a in arrays.items()})

    def encode(self) -> bytes:
        return pack(self.routing, {name: array.astype(np.float16) for name, array in self.arrays.items()})

    @cached_property
    def sizes(self) -> dict[str, int]:
        classes = self.routing.classes
        return dict(zip(classes, self.routing.sizes or [COUNTLESS] * len(classes), strict=True))

    @cached_property
    def descriptions(self) -> dict[str, Array]:
        return dict(zip(self.routing.described, self.arrays.get("descriptions", ()), strict=True))

    def correction(self, example: Example) -> str | None:
        """The class that this very request was corrected to."""
        routing = self.routing
        if routing.settled and (number := routing.settled.get(example.near_key)) is not None:
            return routing.classes[number]
        return routing.corrected.get(example.meaning_key) if routing.corrected else None

    def route(
        self, request: Array, offered: Container[str], pairwise: Callable[[str, str], Pairwise | None]
    ) -> Route:
        if not (classes := self.routing.classes):
            return Route({})
        request, weights = request.astype(np.float32), self.arrays["weights"]
        scores = request @ weights[:-1] + weights[-1]
        if self.routing.duels and len(pair := np.sort(np.argsort(-scores, kind="stable")[:2])) == 2:
            close = abs(scores[pair[0]] - scores[pair[1]]) < CLOSE
            if close and (held := pairwise(classes[pair[0]], classes[pair[1]])):
                scores[pair] = revised(scores[pair], held.verdicts(request))
        scores *= self.routing.sharpness
        chances, order = np.exp(scores - np.logaddexp.reduce(scores)), np.argsort(-scores, kind="stable")
        best = [*order[:RIVALS], *next(([at] for at in order if classes[at] in offered), ())]
        declined = self.arrays.get("declined", np.zeros((0, 0)))
        nearest = (declined @ request[: declined.shape[1]]).max(initial=0)
        return Route({classes[at]: float(chances[at]) for at in best}, float(nearest))


def _step(lead: float) -> float:
    return logistic(lead / _NEAR_EDGE)


def shortlist(
    route: Route,
    cosines: Array,
    names: Sequence[str],
    places: Mapping[str, int],
    sizes: Mapping[str, int],
) -> list[Candidate]:
    """Of the tools on offer, the likeliest first. The more examples, the less a description's cosine counts."""
    by_description = np.exp(_DESCRIPTION_SHARPNESS * cosines)
    by_description /= by_description.sum()
    learned = {name: share for name, share in route.shares.items() if name in places}
    total, priors = max(sum(learned.values()), 1e-9), {}
    near = np.argpartition(-by_description, min(_MOST_READ, len(names)) - 1)[:_MOST_READ].tolist()
    for name in dict.fromkeys([*learned, *(names[at] for at in sorted(near))]):
        size = sizes.get(name, 0)
        trust = size / (size + _EXAMPLES_A_DESCRIPTION)
        by_examples = max(learned.get(name, 0) / total, 1e-4) ** trust if size else _UNTESTED
        priors[name] = by_examples * max(float(by_description[places[name]]), 1e-9) ** (1 - trust)
    ranked = sorted(priors, key=lambda name: -priors[name])[:_MOST_READ]
    kept = [name for name in ranked if priors[name] >= _WORTH_READING * priors[ranked[0]]]
    absent = {name: share for name, share in route.shares.items() if name not in places}
    close = _step(route.declined - _NEAR)

    def candidate(name: str) -> Candidate:
        size = sizes.get(name, 0)
        declining, yielding = (size / (size + half) for half in (_EXAMPLES_TO_DECLINE, _EXAMPLES_TO_YIELD))
        # Examples all give values, so a bare "assign a ticket" looks like small talk, but for the description.
        declining *= _step(route.declined - float(cosines[places[name]]) + _DESCRIBED)
        vetoes = {n: s * (max(declining, close) if n == NO_CALL else yielding) for n, s in absent.items()}
        vetoed_by = max(vetoes, key=vetoes.__getitem__, default=NO_CALL)
        return Candidate(
            name, priors[name] / sum(map(priors.__getitem__, kept)), sum(vetoes.values()), vetoed_by
        )

    return list(map(candidate, kept))
