"""All that the tagger knows of one tool, as one file. Nothing in it depends on another tool."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from toolkeep.config import Config
from toolkeep.engines.slots import Slot, Utterance
from toolkeep.engines.tagger import network
from toolkeep.engines.tagger.clues import Lexicon, clues
from toolkeep.engines.tagger.features import Features, unit
from toolkeep.engines.tagger.files import (
    Array,
    unpack,
)
from toolkeep.engines.tagger.parsing import Parser
from toolkeep.scoring.calibration import Calibration
from toolkeep.tools.tool import Tool

_NEIGHBOURS = 3


def likeness(similarities: Array) -> Array:
    """The mean cosine to the few nearest examples, for each row."""
    return np.asarray(np.sort(similarities, -1)[..., -_NEIGHBOURS:].mean(-1))


class Notes(Config):
    slots: tuple[Slot, ...] = ()
    threshold: float
    """A request that is less like the examples than this is not for the tool."""
    typical: float
    """Nine in ten examples are more like the others than this."""
    edge: float
    """How gradually the chance that a request is familiar falls at the threshold."""
    acts: dict[str, int]
    examples: int
    width: int
    """The encoder's."""
    calibration: Calibration = Calibration()

    def familiar(self, like: float) -> float:
        return 0.5 * (1 + math.tanh((like - self.threshold) / self.edge / 2))

    def foreign(self, like: float) -> float:
        """The chance that declining is right. It rises slowly, since good requests stray far from their kind."""
        return 1 - 0.5 * math.exp((like - self.threshold) / (5 * self.edge))


class Head:
    def __init__(self, notes: Notes, arrays: Mapping[str, Array]) -> None:
        self.notes, self.slots = notes, notes.slots
        self.lexicon = Lexicon(len(notes.slots), arrays.get("lexicon_keys"), arrays.get("lexicon_counts"))
        self._weights = {name: array.astype(np.float32) for name, array in arrays.items()}
        self.examples = self._weights["examples"]
        self._meanings = self.examples[:, : notes.width]
        self.centre = unit(self._meanings.mean(0))

    @classmethod
    def load(cls, path: Path) -> "Head":
        notes, arrays = unpack(path)
        return cls(Notes.model_validate_json(notes), arrays)

    def likeness(self, features: Features) -> float:
        return float(likeness(self._meanings @ features.meaning.astype(np.float32)))

    def parser(self, scene: Utterance, features: Features, tool: Tool) -> Parser:
        """`tool` is the definition in force, whose enums may differ from those that were learned."""
        names = [slot.names(scene, tool) for slot in self.slots]
        if self.slots:
            scores = network.score(
                self._weights, features.words, clues(scene, self.slots, names, self.lexicon)
            )
        else:
            scores = network.Scores(np.zeros((len(scene.words), 0, 0)), np.zeros(0), np.zeros(0))
        return Parser(scene, self.slots, names, scores)
