"""Training a head's networks."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toolkeep.engines.slots import Slot
from toolkeep.engines.tagger import network
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.gradient import Batch, Shape, gradient
from toolkeep.engines.tagger.labels import Unit
from toolkeep.engines.tagger.lexical import EDGE_WEIGHTS, HINT_WEIGHTS, SEEN, SHAPES, Lexical
from toolkeep.engines.tagger.settings import TaggerSettings
from toolkeep.errors import ToolkeepError
from toolkeep.tools.json_text import canonical

_INPUT_DROPOUT, _HIDDEN_DROPOUT, _WORD_DROPOUT = 0.15, 0.25, 0.33
_SEEN_DROPOUT, _PHRASE_DROPOUT = 0.3, 0.15
"""The share of examples read without the earlier values, and without their readable phrases. A head that always
had those would overlook a new value, or drop a date that it cannot read."""
_CORRECTION_REPEATS = 4
_MOMENTUM, _SMOOTHING, _DECAY = 0.9, 0.99, 0.05
_EPSILON = 1e-3
"""Where the reader is right already, a smaller one lets tiny gradients move a head until it drowns it."""
_SPARE_LENGTH = 4
_BATCH_WORDS = 64
"""Samples that are longer than this make smaller batches."""


class Sample(NamedTuple):
    unit: Unit
    words: Array
    lexical: Lexical
    prior: Array


@dataclass
class Material:
    """A tool's examples as arrays, which all its networks share."""

    slots: Sequence[Slot]
    samples: Sequence[Sample]
    listed: Sequence[bool]
    """For each slot, whether the reader chooses among its values, spelled out or not."""

    def __post_init__(self) -> None:
        words = np.concatenate([sample.words for sample in self.samples]).astype(np.float32)
        spread = words.std(0)
        # The longer a head trains, the more it gains from leaning less on the encoder's many features.
        damping = max(1.0, len(self.samples) / 10) ** 0.2
        self.mean, self.spread = words.mean(0), damping * (spread + spread.mean()) / 2 + 1e-3
        self.words = [(sample.words - self.mean) / self.spread for sample in self.samples]
        ways = [way for sample in self.samples for way in sample.unit.ways]
        longest = _SPARE_LENGTH + max((end - start for way in ways for start, end, _ in way), default=0)
        self.columns = network.columns(self.slots)
        self.choices = np.array([self._choices(sample.unit) for sample in self.samples], np.float32)
        groups = np.array([column.group for column in self.columns])
        # The direct path from the features to the scores helps with few examples.
        self.shape = Shape(longest, (groups[:, None] == groups).astype(np.float32), min(1.0, 2 / damping**3))

    def _choices(self, unit: Unit) -> list[bool]:
        marked = {slot for _, _, slot in unit.ways[0] if not self.listed[slot]}
        chosen = [*unit.unsaid, *((slot, value) for slot, value in unit.said if self.listed[slot])]
        keys = {(slot, canonical(value)) for slot, value in chosen}
        return [
            slot in marked if choice is None else (slot, canonical(self.slots[slot].choices[choice])) in keys
            for slot, _, choice in self.columns
        ]

    def batch(self, numbers: Sequence[int]) -> Batch:
        own = [self.samples[number] for number in numbers]
        lengths = np.array([len(sample.words) for sample in own])

        def padded(rows: Sequence[Array]) -> Array:
            whole = np.zeros((len(own), lengths.max(), rows[0].shape[1]), np.float32)
            whole[np.arange(lengths.max()) < lengths[:, None]] = np.concatenate(rows)
            return whole

        owners = np.repeat(np.arange(len(own)), [len(sample.lexical.hints) for sample in own])
        hints = np.column_stack([owners, np.concatenate([sample.lexical.hints for sample in own])])
        fits, longest = hints[:, 2] < self.shape.longest, min(lengths.max(), self.shape.longest)
        ways = [sample.unit.ways for sample in own]
        places = np.full((len(own), max(map(len, ways)), max(len(one[0]) for one in ways)), -1)
        for at, number in itertools.product(*map(range, places.shape[:2])):
            for mark, (start, end, slot) in enumerate(ways[at][number % len(ways[at])]):
                places[at, number, mark] = (start * longest + end - start - 1) * len(self.slots) + slot
        return Batch(
            padded([self.words[number] for number in numbers]),
            padded([sample.lexical.marks for sample in own]),
            padded([sample.prior for sample in own]),
            lengths,
            hints[fits],
            np.concatenate([sample.lexical.strengths for sample in own])[fits],
            places,
            self.choices[list(numbers)],
        )


class Networks:
    def __init__(self, material: Material, members: int, width: int, seed: int) -> None:
        self._material, self._rng = material, np.random.default_rng(seed % 2**64)
        slots, marks = len(material.slots), material.samples[0].lexical.marks.shape[1]
        outputs = 3 * slots + len(material.columns)

        def drawn(*shape: int, inputs: float) -> Array:
            return self._rng.standard_normal((members, *shape), np.float32) * 0.6 / math.sqrt(inputs)

        def reading(inputs: int) -> Array:
            """Rows for the hidden layer, and then rows that lead straight to the scores."""
            return np.pad(drawn(width, inputs, inputs=inputs), ((0, 0), (0, outputs), (0, 0)))

        first = {
            "words": reading(len(material.mean)),
            "marks": reading(marks),
            "near": drawn(3 * width, width, inputs=3 * width),
            "far": drawn(3 * width, width, inputs=3 * width),
            "whole": drawn(width, width, inputs=4 * width),
            "out": drawn(width, outputs, inputs=4 * width),
            **{name: np.zeros((members, 1, width)) for name in ("bias", "near_bias", "far_bias")},
            **{name: np.zeros((members, 1, outputs)) for name in ("out_bias", "trust")},
            "length": np.zeros((members, network.LENGTHS, slots)),
            "hints": np.zeros((members, slots, len(HINT_WEIGHTS))),
        }
        # Before it has learned anything, a head gives the reader's scores where there are any.
        first["out_bias"][..., :slots] = -network.SPAN_BIAS * material.samples[0].prior.any()
        first["out_bias"][..., 3 * slots :] = [
            0 if material.listed[one.slot] else -3 for one in material.columns
        ]
        for part, cost in enumerate(EDGE_WEIGHTS):
            rows = slice(width + part * slots, width + (part + 1) * slots)
            edge = SHAPES - len(EDGE_WEIGHTS) + part
            first["marks"][:, rows, edge] = cost / network.MARK_GAIN / network.DIRECT_GAIN
        # All weights are views of one array, so that a step is a few operations on it.
        self._flat = np.concatenate(list(first.values()), None, dtype=np.float32)
        parts = np.split(self._flat, np.cumsum([weight.size for weight in first.values()]))
        self.weights = {
            name: part.reshape(w.shape) for (name, w), part in zip(first.items(), parts, strict=False)
        }
        self._masks: dict[float, Array] = {}

    def arrays(self, members: slice = slice(None)) -> dict[str, Array]:
        material, width = self._material, self.weights["bias"].shape[-1]
        own = {name: weight[members].copy() for name, weight in self.weights.items()}
        own["words"][:, width:] *= material.shape.direct
        own |= {
            "mean": material.mean,
            "spread": material.spread,
            "longest": np.array([material.shape.longest]),
        }
        return {name: array.astype(np.float16) for name, array in own.items()}

    def _kept(self, shape: tuple[int, ...], share: float = _HIDDEN_DROPOUT) -> Array:
        """Drawing a mask costs more than the layer that it is for, so one long mask is cut at random places."""
        size = math.prod(shape)
        if len(self._masks.get(share, ())) < 2 * size:
            self._masks[share] = (self._rng.random(4 * size, np.float32) > share) / np.float32(1 - share)
        at = int(self._rng.integers(size))
        return self._masks[share][at : at + size].reshape(shape)

    def _noisy(self, batch: Batch) -> Batch:
        kept = self._rng.random((*batch.words.shape[:2], 1)) > _WORD_DROPOUT
        seen, phrases = self._rng.random((2, len(kept))) > [[_SEEN_DROPOUT], [_PHRASE_DROPOUT]]
        edge = SHAPES + len(self._material.slots) + 1
        batch.marks[..., SHAPES:edge] *= seen[:, None, None] * kept
        batch.marks[..., edge:] *= phrases[:, None, None]
        owners = batch.hints[:, 0]
        strengths = batch.strengths * np.where(batch.hints[:, 4] == SEEN, seen[owners], phrases[owners])
        words = batch.words * self._kept(batch.words.shape, _INPUT_DROPOUT) * kept
        return batch._replace(words=words, strengths=strengths)

    def train(
        self,
        uses: Array,
        steps: int,
        settings: TaggerSettings,
        seconds: float,
        stepped: Callable[[float], None],
    ) -> int:
        """With AdamW. `uses` says which samples each member learns from. Returns the steps that it took."""
        material, began = self._material, time.monotonic()
        means, squares = np.zeros((2, len(self._flat)), np.float32)
        for step, numbers in enumerate(self._batches(settings.batch_size)):
            done = max(step / steps, (time.monotonic() - began) / seconds if step else 0)
            if done >= 1:
                break
            emphasis = (uses[:, numbers] / len(numbers)).astype(np.float32)
            with np.errstate(all="ignore"):
                found = gradient(
                    self.weights, self._noisy(material.batch(numbers)), material.shape, emphasis, self._kept
                )
                flat = np.concatenate([found[name] for name in self.weights], None)
                norm = float(flat @ flat) ** 0.5
            if not math.isfinite(norm):
                raise ToolkeepError(
                    "a head's loss is not finite, so nothing was kept; lower tagger.learning_rate"
                )
            flat *= min(1.0, 5 * len(uses) ** 0.5 / (norm + 1e-6))
            # Neither average is scaled by one less its decay, which the rate makes up for.
            means *= _MOMENTUM
            means += flat
            squares *= _SMOOTHING
            squares += np.square(flat, out=flat)
            rate = settings.learning_rate * min(10 * (done + 1 / steps), (1 - done) / 0.9)
            spread = math.sqrt((1 - _SMOOTHING ** (step + 1)) / (1 - _SMOOTHING))
            np.sqrt(squares, out=flat)
            flat += _EPSILON * spread
            np.divide(means, flat, out=flat)
            flat *= rate * spread * (1 - _MOMENTUM) / (1 - _MOMENTUM ** (step + 1))
            self._flat *= 1 - rate * _DECAY
            self._flat -= flat
            stepped(done)
        return step

    def _batches(self, size: int) -> Iterator[list[int]]:
        """Samples of like length go together, which spares padding."""
        samples = self._material.samples
        repeats = [_CORRECTION_REPEATS if sample.unit.row.split == "correction" else 1 for sample in samples]
        while True:
            order, batches = self._rng.permutation(np.repeat(np.arange(len(samples)), repeats)).tolist(), []
            for at in range(0, len(order), 4 * size):
                alike = sorted(order[at : at + 4 * size], key=lambda number: len(samples[number].words))
                crowded = len(alike) * len(samples[alike[-1]].words) / (size * _BATCH_WORDS)
                parts = min(len(alike), math.ceil(max(len(alike) / size, crowded)))
                edges = [len(alike) * part // parts for part in range(parts + 1)]
                batches += [alike[start:end] for start, end in itertools.pairwise(edges)]
            yield from (batches[at] for at in self._rng.permutation(len(batches)))
