"""A head's gradient, against torch's for the same loss written the slow and plain way."""

import numpy as np
import torch
from torch.nn import functional

from toolkeep import Call, Example, Tool
from toolkeep.data.splits import Row
from toolkeep.engines.tagger import labels, network
from toolkeep.engines.tagger.gradient import gradient
from toolkeep.engines.tagger.lexical import HINT_WEIGHTS, Lexicon, lexical
from toolkeep.engines.tagger.training import Material, Networks, Sample

TOOL = Tool("t", parameters={"type": "object", "properties": {name: {} for name in "abc"}})
EXAMPLES = [
    ("add 5 to e-mail list", {"a": 5, "b": "e-mail", "c": True}),
    ("put 7 in news, I said 7", {"a": 7, "b": "news"}),
    ("nothing", {}),
]


def word_scores(w, words, marks, direct):
    width = w["bias"].shape[-1]

    def beside(hidden):
        padded = functional.pad(hidden, (0, 0, 1, 1))
        return torch.cat([padded[:-2], hidden, padded[2:]], 1)

    read, marked = words @ w["words"].T, network.MARK_GAIN * marks @ w["marks"].T
    hidden = (read[:, :width] + marked[:, :width] + w["bias"]).relu()
    hidden = hidden + (beside(hidden) @ w["near"] + w["near_bias"]).relu()
    hidden = hidden + (beside(hidden) @ w["far"] + w["far_bias"] + hidden.amax(0) @ w["whole"]).relu()
    return (
        hidden @ w["out"] + w["out_bias"] + direct * read[:, width:] + network.DIRECT_GAIN * marked[:, width:]
    )


def loss(w, material, number):
    (unit, _, found, prior), slots = material.samples[number], len(material.slots)
    words, marks, prior = (torch.tensor(own).float() for own in (material.words[number], found.marks, prior))
    out = word_scores(w, words, marks, material.shape.direct) + (1 + network.TRUST_GAIN * w["trust"]) * prior
    worth = torch.tensor(HINT_WEIGHTS) + network.HINT_GAIN * w["hints"]

    def span(start, end, slot):
        score = out[start, slot] + out[end - 1, slots + slot] + out[start:end, 2 * slots + slot].sum()
        for hint, strength in zip(found.hints.tolist(), found.strengths.tolist(), strict=True):
            score = score + worth[slot, hint[3]] * strength * (hint[:3] == [start, end - start - 1, slot])
        return score + network.LENGTH_GAIN * w["length"][end - start - 1, slot] + network.SPAN_BIAS

    totals = [torch.zeros(())]
    for end in range(1, len(out) + 1):
        starts = range(max(0, end - material.shape.longest), end)
        ways = [totals[start] + span(start, end, slot) for start in starts for slot in range(slots)]
        totals.append(torch.stack([totals[-1], *ways]).logsumexp(0))
    right = torch.stack([sum((span(*mark) for mark in way), torch.zeros(())) for way in unit.ways])
    logits, wanted = out[:, 3 * slots :].logsumexp(0), torch.tensor(material.choices[number])
    among = logits.exp().sum().log1p() - wanted @ logits
    return (
        totals[-1] - right.logsumexp(0) + among + 0.5 * (functional.softplus(logits).sum() - wanted @ logits)
    )


def test_the_gradient_is_torchs():
    rows = [Row(Example(request, [Call("t", arguments)]), "train") for request, arguments in EXAMPLES]
    labelled, rng, lexicon = labels.label(TOOL, rows * 30), np.random.default_rng(0), Lexicon(3)
    lexicon.count(labelled.units[1].utterance.words, labelled.units[1].ways[0])
    samples = []
    for unit in labelled.units:
        names, length = (
            [slot.names(unit.utterance, TOOL) for slot in labelled.slots],
            len(unit.utterance.words),
        )
        found = lexical(unit.utterance, labelled.slots, names, lexicon, 0)
        samples.append(Sample(unit, rng.normal(size=(length, 8)), found, rng.normal(size=(length, 11))))
    assert len(samples[1].unit.ways) == 2
    material = Material(labelled.slots, samples, [False] * 3)
    weights = Networks(material, 2, 6, seed=0).weights
    for weight in weights.values():
        weight += rng.normal(0, 0.1, weight.shape)
    emphasis = rng.random((2, 3), np.float32)
    ours = gradient(weights, material.batch([0, 1, 2]), material.shape, emphasis, lambda _: 1.0)

    tensors = {name: torch.tensor(weight, requires_grad=True) for name, weight in weights.items()}
    for member, number in np.ndindex(2, 3):
        own = {name: tensor[member] for name, tensor in tensors.items()}
        (float(emphasis[member, number]) * loss(own, material, number)).backward()
    for name, tensor in tensors.items():
        assert tensor.grad.abs().max() > 0.01, name
        np.testing.assert_allclose(ours[name], tensor.grad, atol=2e-3, rtol=1e-3, err_msg=name)
