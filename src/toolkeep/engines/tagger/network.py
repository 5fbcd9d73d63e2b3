"""A head's network. Several of them are stacked, so that one pass runs them all for little more than one.

It scores every span of a request for every slot, as the sum of a score for its first word, its last word, each
of its words, its length and its hints. A choice is scored by the words that speak for it. The reader's scores have
the same form, and the network's are added to them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from toolkeep.engines.slots import Slot
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.lexical import HINT_WEIGHTS, Lexical

LENGTHS = 12
"""Longer spans share the last length's score."""
MARK_GAIN, DIRECT_GAIN, LENGTH_GAIN, HINT_GAIN, TRUST_GAIN = 4.0, 3.0, 3.0, 10.0, 2.0
"""Adam moves all weights alike, so without these the few small inputs would lag behind the encoder's."""
SPAN_BIAS = -2.0
_LONGEST_SPAN = 600
_PAST_LONGEST = 0.25
"""The cost of each word by which a span is longer than any that training scored."""

Weights = Mapping[str, Array]
"""All but `mean`, `spread` and `longest` have the members along their first axis."""


class Column(NamedTuple):
    """One option of a choice. The options of a group exclude one another, and each group may also take none."""

    slot: int
    group: int
    choice: int | None
    """None says that the request spells the value out."""


def columns(slots: Sequence[Slot]) -> list[Column]:
    found: list[Column] = []
    for number, slot in enumerate(slots):
        if slot.choices and not slot.many:
            found.append(Column(number, len(found), None))
        for choice in range(len(slot.choices)):
            found.append(Column(number, len(found) if slot.many else found[-1].group, choice))
    return found


class Scores(NamedTuple):
    spans: Array
    """By first word, length less one, and slot."""
    choices: Array
    evidence: Array
    """The word that speaks most for each choice."""


class Pass(NamedTuple):
    """By member, request and word. All but `out` is for the gradient."""

    out: Array
    """Each slot's score for a first word, then for a last, then for any; and then the columns'."""
    inputs: list[Array]
    """Of the layers near, far and out."""
    active: list[Array]
    kept: list[Array | float]


def _beside(hidden: Array) -> Array:
    wide = np.zeros((*hidden.shape[:-1], 3, hidden.shape[-1]), hidden.dtype)
    wide[..., 1:, 0, :], wide[..., 1, :], wide[..., :-1, 2, :] = (
        hidden[..., :-1, :],
        hidden,
        hidden[..., 1:, :],
    )
    return wide.reshape(*hidden.shape[:-1], -1)


def forward(
    w: Weights,
    words: Array,
    marks: Array,
    real: Array | float = 1.0,
    direct: float = 1.0,
    dropout: Callable[[tuple[int, ...]], Array | float] = lambda _: 1.0,
) -> Pass:
    """`words` and `marks` are by request and word, and `real` is 0 past a request's end."""
    (members, _, width), shape = w["bias"].shape, words.shape[:2]

    def reading(inputs: Array, name: str) -> Array:
        flat = inputs.reshape(-1, inputs.shape[-1]) @ w[name].reshape(-1, inputs.shape[-1]).T
        return flat.reshape(*shape, members, -1).transpose(2, 0, 1, 3)

    def layer(inputs: Array, name: str) -> Array:
        flat = inputs.reshape(members, -1, inputs.shape[-1]) @ w[name] + w[f"{name}_bias"]
        return np.asarray(flat.reshape(members, *shape, -1))

    read, marked = reading(words, "words"), reading(MARK_GAIN * marks, "marks")
    first = np.maximum(read[..., :width] + marked[..., :width] + w["bias"][:, None], 0) * real
    kept = [dropout(first.shape) for _ in range(3)]
    near = np.maximum(layer(near_inputs := _beside(first * kept[0]), "near"), 0) * real
    dropped = (second := first + near) * kept[1]
    whole = (dropped.max(2) @ w["whole"])[:, :, None]
    far = np.maximum(layer(far_inputs := _beside(dropped), "far") + whole, 0)
    out = layer(last := (second + far) * kept[2], "out")
    out += direct * read[..., width:] + DIRECT_GAIN * marked[..., width:]
    return Pass(out, [near_inputs, far_inputs, last], [first > 0, near > 0, far > 0], kept)


def span_scores(out: Array, by_length: Array) -> Array:
    """By first word, length less one, and slot, after any other axes. A span past the last word is impossible."""
    lengths, slots = by_length.shape[-2:]
    first, last, each = (out[..., part * slots : (part + 1) * slots] for part in range(3))
    sums = each.cumsum(-2)
    past = np.full((*out.shape[:-2], lengths - 1, slots), -np.inf, out.dtype)
    ends = sliding_window_view(np.concatenate([last + sums, past], -2), lengths, -2).swapaxes(-1, -2)
    return np.asarray((first - sums + each)[..., None, :] + ends + by_length[..., None, :, :])


def length_scores(w: Weights, lengths: int) -> Array:
    return np.asarray(LENGTH_GAIN * w["length"][:, np.arange(lengths).clip(max=LENGTHS - 1)] + SPAN_BIAS)


def score(
    prior: Array,
    slots: int,
    lexical: Lexical,
    w: Weights | None = None,
    words: Array | None = None,
    places: Sequence[int] = (),
    say: float = 1.0,
) -> Scores:
    """The reader's `prior`, corrected by the mean of a head's networks if there are any.

    Their slots are the first, and `places` has the column of `prior` for each of their outputs.
    `say` is the share of their correction that counts.
    """
    out, lengths = prior.copy(), min(len(prior), _LONGEST_SPAN)
    by_length, worth = np.zeros((lengths, slots), np.float32), np.tile(HINT_WEIGHTS, (slots, 1))
    if w is not None and words is not None:
        own = forward(w, ((words - w["mean"]) / w["spread"])[None], lexical.marks[None]).out.mean(0)[0]
        trust = 1 + TRUST_GAIN * w["trust"].mean(0) if "trust" in w else 0
        out[:, places] += say * (own + (trust - 1) * prior[:, places])
        past = (np.arange(lengths) + 1 - w["longest"]).clip(min=0)[:, None]
        by_length[:, : w["length"].shape[-1]] = say * (
            length_scores(w, lengths).mean(0) - _PAST_LONGEST * past
        )
        worth[: w["hints"].shape[1]] += say * HINT_GAIN * w["hints"].mean(0)
    spans, choices = span_scores(out, by_length), out[:, 3 * slots :]
    start, length, slot, kind = lexical.hints[fits := lexical.hints[:, 1] < lengths].T
    np.add.at(spans, (start, length, slot), worth[slot, kind] * lexical.strengths[fits])
    return Scores(spans, np.logaddexp.reduce(choices, 0), choices.argmax(0))
