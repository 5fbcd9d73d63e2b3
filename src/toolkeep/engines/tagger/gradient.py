"""The loss of a head's networks, which is a semi-Markov CRF's, and its gradient. A test holds it to torch's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from toolkeep.engines.tagger import network
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.lexical import HINT_WEIGHTS
from toolkeep.engines.tagger.network import DIRECT_GAIN, MARK_GAIN, Weights

_IMPOSSIBLE = -1e4


class Batch(NamedTuple):
    """Each is by sample."""

    words: Array
    marks: Array
    prior: Array
    lengths: Array
    hints: Array
    """As in `Lexical`, after the sample's number."""
    strengths: Array
    ways: Array
    """Each right way of marking, as its spans' places in the sample's flattened scores, and then -1."""
    choices: Array
    """Which columns are right."""


class Shape(NamedTuple):
    longest: int
    grouping: Array
    """For each two columns, whether they exclude each other."""
    direct: float


def _add(whole: Array, places: tuple[Array, ...], parts: Array) -> None:
    """For each member. A place may come twice."""
    for own, part in zip(whole, parts, strict=True):
        np.add.at(own, places, part)


def gradient(
    w: Weights,
    batch: Batch,
    shape: Shape,
    emphasis: Array,
    dropout: Callable[[tuple[int, ...]], Array | float],
) -> dict[str, Array]:
    """Of the sum of the losses, each times its `emphasis`, which is by member and sample."""
    samples, words = batch.words.shape[:2]
    real = (np.arange(words) < batch.lengths[:, None])[..., None].astype(np.float32)
    done = network.forward(w, batch.words, batch.marks, real, shape.direct, dropout)
    out = done.out + (1 + network.TRUST_GAIN * w["trust"][:, None]) * batch.prior
    members, slots, lengths = len(out), w["length"].shape[-1], min(words, shape.longest)

    spans = network.span_scores(out, network.length_scores(w, lengths)[:, None])
    sample, start, length, slot, kind = batch.hints.T
    worth = (HINT_WEIGHTS + network.HINT_GAIN * w["hints"])[:, slot, kind]
    _add(spans, (sample, start, length, slot), worth * batch.strengths)
    spans[:, np.arange(words)[:, None] + np.arange(lengths) >= batch.lengths[:, None, None]] = _IMPOSSIBLE
    errors = _marginals(spans)
    _subtract_right(errors.reshape(members, samples, -1), spans.reshape(members, samples, -1), batch.ways)
    errors *= emphasis[:, :, None, None, None]

    found = {"hints": np.zeros_like(w["hints"]), "length": np.zeros_like(w["length"])}
    hinted = network.HINT_GAIN * errors[:, sample, start, length, slot] * batch.strengths
    _add(found["hints"], (slot, kind), hinted)
    buckets = np.arange(lengths).clip(max=network.LENGTHS - 1)
    _add(found["length"], (buckets,), network.LENGTH_GAIN * errors.sum((1, 2)))
    first, last = errors.sum(3), np.zeros((members, samples, words, slots), np.float32)
    for more in range(lengths):
        last[:, :, more:] += errors[:, :, : words - more, more]
    each = (first - last).cumsum(2) + last
    choices = _choices(out[..., 3 * slots :], real, batch.choices, shape.grouping) * emphasis[..., None, None]
    back = np.concatenate([first, last, each, choices], -1, dtype=np.float32)
    found["trust"] = network.TRUST_GAIN * (back * batch.prior).sum((1, 2))[:, None]
    return found | _backward(w, batch, done, back, shape.direct)


def _marginals(spans: Array) -> Array:
    """Each span's chance. A way of marking is a path over the gaps between words, by spans and unmarked words."""
    words, lengths = spans.shape[2:4]
    top = spans.max(-1, keepdims=True)
    shares = np.exp(spans - top)
    totals = shares.sum(-1, keepdims=True)
    steps = (top + np.log(totals))[..., 0].astype(np.float64)
    ahead, behind = np.zeros((2, *spans.shape[:2], words + lengths + 1))
    ahead[..., 1:] = -np.inf
    for at in range(words):
        ahead[..., at + 1] = np.logaddexp(ahead[..., at + 1], ahead[..., at])
        reached = ahead[..., at + 1 : at + 1 + lengths]
        np.logaddexp(reached, ahead[..., at, None] + steps[:, :, at], out=reached)
    for at in reversed(range(words)):
        onward = np.logaddexp.reduce(steps[:, :, at] + behind[..., at + 1 : at + 1 + lengths], -1)
        behind[..., at] = np.logaddexp(onward, behind[..., at + 1])
    after = behind[..., np.arange(words)[:, None] + np.arange(lengths) + 1]
    chances = np.exp(ahead[..., :words, None] + steps + after - behind[..., :1, None]).astype(np.float32)
    return np.asarray(shares * (chances[..., None] / totals))


def _subtract_right(errors: Array, spans: Array, ways: Array) -> None:
    """Where a value stands twice, each way to mark it counts by how likely the network finds it."""
    sample, marked = np.arange(len(ways))[:, None, None], ways >= 0
    totals = np.where(marked, spans[:, sample, ways], 0).sum(-1)
    shares = np.exp(totals - np.logaddexp.reduce(totals, -1, keepdims=True))
    _add(errors, (sample, ways), -shares[..., None] * marked)


def _choices(votes: Array, real: Array, right: Array, grouping: Array) -> Array:
    votes = np.where(real > 0, votes, _IMPOSSIBLE)
    logits = np.logaddexp.reduce(votes, 2)
    odds = np.exp(logits.clip(max=30))
    # Each option must also stand alone, or a request without evidence would get the least unlikely one.
    errors = odds / (1 + odds @ grouping) - right + 0.5 * (odds / (1 + odds) - right)
    return np.asarray(errors[:, :, None] * np.exp(votes - logits[:, :, None]))


def _backward(w: Weights, batch: Batch, done: network.Pass, back: Array, direct: float) -> dict[str, Array]:
    (members, _, width), found = w["bias"].shape, {}

    def layer(errors: Array, inputs: Array, name: str) -> Array:
        flat = errors.reshape(members, -1, errors.shape[-1])
        found[name] = inputs.reshape(members, -1, inputs.shape[-1]).swapaxes(1, 2) @ flat
        found[f"{name}_bias"] = flat.sum(1, keepdims=True)
        return np.asarray((flat @ w[name].swapaxes(1, 2)).reshape(inputs.shape))

    def gathered(wide: Array) -> Array:
        middle = wide[..., width : 2 * width].copy()
        middle[:, :, :-1] += wide[:, :, 1:, :width]
        middle[:, :, 1:] += wide[:, :, :-1, 2 * width :]
        return middle

    hidden = layer(back, done.inputs[2], "out") * done.kept[2]
    far = hidden * done.active[2]
    dropped, whole = gathered(layer(far, done.inputs[1], "far")), far.sum(2)
    inputs = done.inputs[1][..., width : 2 * width]
    peaks = inputs.max(2)
    found["whole"] = peaks.swapaxes(1, 2) @ whole
    dropped += (inputs == peaks[:, :, None]) * (whole @ w["whole"].swapaxes(1, 2))[:, :, None]
    hidden += dropped * done.kept[1]
    hidden += gathered(layer(hidden * done.active[1], done.inputs[0], "near")) * done.kept[0]
    hidden *= done.active[0]
    found["bias"] = hidden.sum((1, 2))[:, None]
    for name, given, gain in (
        ("words", batch.words, direct),
        ("marks", MARK_GAIN * batch.marks, DIRECT_GAIN),
    ):
        errors = np.concatenate([hidden, gain * back], -1).reshape(members, -1, w[name].shape[1])
        found[name] = errors.swapaxes(1, 2) @ given.reshape(-1, given.shape[-1])
    return found
