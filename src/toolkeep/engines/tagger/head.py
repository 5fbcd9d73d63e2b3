"""All that a tool's examples add to the reader, as one file. Nothing in it depends on another tool."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from toolkeep.config import Config
from toolkeep.engines.interpretation import Customs
from toolkeep.engines.slots import Slot
from toolkeep.engines.tagger.files import Array, pack, unpack
from toolkeep.engines.tagger.lexical import Lexicon
from toolkeep.scoring.calibration import Calibration, logistic

_NEIGHBOURS = 3
_SURE = 2.5
"""The log odds of fit that an example is lifted to, where the reader gives it less."""
_REACH, _FAR = 0.08, 0.35
"""How fast an example's say falls with its cosine, and the distance at which it equals the reader's."""
_PLAIN, _DOUBTED = 3.0, 0.25
"""The log odds of a plain request. All familiar requests are lifted until only this share of examples has less."""
_ON_SUBJECT, _UNFAMILIAR = 1.0, 4.0
_EXAMPLES_TO_LIFT, _EXAMPLES_TO_DOUBT = 2, 10
"""With so many examples, each has half of its effect."""
_READERS_EVIDENCE, _OWN_WORDING = 7.0, 25
"""The networks have half the say at four examples. For its own request, one example counts as many."""
_BOLDEST = 0.7
_EARLIER_LIFT = 2.0
"""For a head that has not seen how the reader judges its examples."""


def likeness(similarities: Array) -> Array:
    """The mean cosine to the few nearest examples, for each row."""
    return np.asarray(np.sort(similarities, -1)[..., -_NEIGHBOURS:].mean(-1))


class Profile(Config):
    slots: tuple[Slot, ...] = ()
    """Those that its networks score."""
    unmarked: tuple[Slot, ...] = ()
    """Those that examples give only in earlier turns. The reader scores them."""
    doubts: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    """For each argument that no example gives, how much is taken off the reader's scores."""
    english: bool | None = None
    """Whether it learned beside the reader. None for a head from before there was one."""
    threshold: float = 0.0
    """A request that is less like the examples than this is hardly for the tool."""
    typical: float = 0.0
    """Only heads from before the reader have it."""
    edge: float = 1.0
    """How gradually the chance that a request is familiar falls at the threshold."""
    acts: dict[str, int] = {}  # noqa: RUF012
    examples: int
    width: int
    """The encoder's."""
    calibration: Calibration = Calibration()
    customs: Customs = Customs()


class Head:
    """Besides its networks, it has some examples' features, the reader's `fits` for them, and their `folds`."""

    def __init__(self, profile: Profile, arrays: Mapping[str, Array]) -> None:
        self.profile, self.arrays = profile, arrays
        self.lexicon = Lexicon(len(profile.slots), arrays.get("lexicon_keys"), arrays.get("lexicon_counts"))
        self.weights = {name: array.astype(np.float32) for name, array in arrays.items()}
        self.examples = self.weights["examples"]
        self._meanings = self.examples[:, : profile.width]
        self._wanting, self.bias = np.zeros(len(self.examples)), _EARLIER_LIFT
        if (fits := self.weights.get("fits")) is not None:
            self._wanting, self.bias = (_SURE - fits).clip(min=0), 0.0
        if fits is not None and len(fits):
            self.bias = max(0.0, _PLAIN - float(np.quantile(fits, _DOUBTED)))

    @classmethod
    def load(cls, path: Path) -> "Head":
        profile, arrays = unpack(path)
        return cls(Profile.model_validate_json(profile), arrays)

    def encode(self) -> bytes:
        return pack(self.profile, self.arrays)

    def without(self, fold: int, networks: Mapping[str, Array]) -> "Head":
        """The head that did not learn from this fold. `networks` has the arrays of each, after its number."""
        if "folds" not in self.arrays:
            return self
        own = {
            name.partition(".")[2]: array for name, array in networks.items() if name.startswith(f"{fold}.")
        }
        kept = self.arrays["folds"] != fold
        rest = {name: self.arrays[name][kept] for name in ("examples", "fits") if name in self.arrays}
        return Head(self.profile, {**self.arrays, **own, **rest})

    def likeness(self, meaning: Array) -> float:
        return float(likeness(self._meanings @ meaning.astype(np.float32))) if len(self.examples) else 0.0

    def familiar(self, meaning: Array) -> float:
        """The chance that the request is on the subject of the examples."""
        if not len(self.examples):
            return 1.0
        return logistic((self.likeness(meaning) - self.profile.threshold) / self.profile.edge)

    def lift(self, meaning: Array, elsewhere: float) -> float:
        """What the examples add to the log odds of fit. `elsewhere` is the share of doubt about the subject."""
        near = self._nearness(meaning)
        nearby = float(near @ self._wanting / (near.sum() + math.exp(-_FAR / _REACH)))
        count, familiar = len(self.examples), self.familiar(meaning)
        lifted = (self.bias + _ON_SUBJECT * elsewhere) * familiar * count / (count + _EXAMPLES_TO_LIFT)
        return nearby + lifted - _UNFAMILIAR * (1 - familiar) * count / (count + _EXAMPLES_TO_DOUBT)

    def say(self, meaning: Array) -> float:
        """How much of the networks' correction counts. From a few examples they draw rules far too wide, such as
        that every number is minutes, so they overrule the reader only near those examples.
        """
        evidence = float(self.profile.examples + _OWN_WORDING * self._nearness(meaning).sum()) ** 1.5
        return float(evidence / (evidence + _READERS_EVIDENCE))

    def _nearness(self, meaning: Array) -> Array:
        return np.asarray(np.exp((self._meanings @ meaning.astype(np.float32) - 1) / _REACH))

    def confidence(self, chance: float) -> float:
        """Plain examples are nearly all right, and say little of two readings, so a gain is bounded."""
        return min(self.profile.calibration.confidence(math.log(max(chance, 1e-9))), float(chance**_BOLDEST))
