"""The CPU's own products against torch's."""

import math

import pytest
import tiny
import torch

from toolkeep.learning import strategies
from toolkeep.learning.muon import whiten
from toolkeep.learning.objective import accumulate
from toolkeep.learning.recipe import Recipe
from toolkeep.learning.task import Task
from toolkeep.learning.trainer import train
from toolkeep.model import products
from toolkeep.model.encoder import Encoder
from toolkeep.model.language_model import LanguageModel
from toolkeep.model.settings import Runtime, Tuning
from toolkeep.tools.syntax import Hermes
from toolkeep.tools.tool import Catalog


@pytest.fixture(autouse=True)
def narrow_layers_too(monkeypatch):
    monkeypatch.setattr(products, "_FEWEST_COLUMNS", 1)


def load(folder, tuning=None, **runtime):
    model = LanguageModel.load(str(folder), tuning=tuning, runtime=Runtime(device="cpu", **runtime))
    encoder = Encoder(model.tokenizer, Hermes(), Catalog(), "request", model.max_length)
    return model, Task("lamp", [encoder.sample(row) for row in tiny.examples("lamp")])


def gradient(model, task, negligible=0.0):
    with model.products.leaving_out(negligible):
        accumulate(model, [task.samples[::7]], lambda outputs: outputs[0].loss)
    found = torch.cat([weight.grad.flatten() for weight in model.trainable().values()])
    model.model.zero_grad()
    return found


@pytest.mark.parametrize(
    ("architecture", "tuning", "runtime"),
    [
        ("llama", Tuning(), {}),
        ("llama", Tuning(), {"activation_checkpointing": True}),
        ("llama", Tuning(method="full", top_layers=0.5), {}),
        ("opt", Tuning(top_layers=0.5), {}),
        ("gpt2", Tuning(), {"packing": False}),
    ],
)
def test_with_nothing_left_out_the_gradient_is_torchs(tiny_model, architecture, tuning, runtime):
    model, task = load(tiny_model(architecture), tuning, **runtime)
    train(model, task, strategies.create("sequential"), Recipe(steps=3))
    assert "forward" in vars(model.model.get_output_embeddings())
    ours = gradient(model, task)
    for module in model.model.modules():
        vars(module).pop("forward", None)
    assert ours.abs().max() > 1e-3
    torch.testing.assert_close(ours, gradient(model, task), rtol=1e-3, atol=1e-5)


def test_the_smallest_rows_are_left_out_up_to_their_share():
    rows = torch.tensor([[0.0, 3], [9, 0], [0, 0], [1, 0], [-3, 0]])  # Squares: 9, 81, 0, 1, 9.
    kept = {share: sorted(products.rows_that_matter(rows, share).tolist()) for share in (0.005, 0.05, 0.2)}
    assert kept == {0.005: [0, 1, 3, 4], 0.05: [0, 1, 4], 0.2: [1]}


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_gradient_that_is_not_finite_is_not_hidden(value):
    rows = torch.tensor([[1.0], [value]])
    assert not rows[products.rows_that_matter(rows, 0.1)].isfinite().all()


def test_leaving_out_changes_the_gradient_little_and_only_while_asked(tiny_model):
    model, task = load(tiny_model("llama"))
    train(model, task, strategies.create("sequential"), Recipe(steps=12, learning_rate=3e-3))
    exact, thinned = gradient(model, task), gradient(model, task, Recipe().negligible)
    assert 0.98 < torch.cosine_similarity(thinned, exact, dim=0) < 0.9999
    accumulate(model, [task.samples[::7]], lambda outputs: outputs[0].loss)
    assert torch.equal(torch.cat([w.grad.flatten() for w in model.trainable().values()]), exact)


def test_the_recipe_sets_what_is_left_out(tiny_model):
    losses = []
    for negligible in (0, 0, 0.05):
        model, task = load(tiny_model("llama"))
        recipe = Recipe(steps=3, negligible=negligible)
        losses.append(train(model, task, strategies.create("sequential"), recipe).loss)
    assert losses[0] == losses[1] != losses[2]


def test_muon_whitens_the_same_inputs_whatever_computes_a_layer(tiny_model):
    found = []
    for ours in (True, False):
        model, task = load(tiny_model("llama"))
        for module in () if ours else model.model.modules():
            vars(module).pop("forward", None)
        whiteners = whiten(model, [task.samples[::7]])
        found.append([whiteners[weight] for name, weight in model.trainable().items() if "lora_A" in name])
        assert len({id(whitener) for whitener in found[-1]}) == 2 * 4
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)
