"""oneDNN's products against torch's default ones."""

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

pytestmark = pytest.mark.skipif(not products.available(torch.device("cpu")), reason="it is used on x86 only")


@pytest.fixture(autouse=True)
def narrow_layers_too(monkeypatch):
    monkeypatch.setattr(products, "_FEWEST_COLUMNS", 1)
    monkeypatch.setattr(products, "_FEWEST_ROWS", 1)


def load(folder, tuning=None, **runtime):
    model = LanguageModel.load(str(folder), tuning=tuning, runtime=Runtime(device="cpu", **runtime))
    encoder = Encoder(model.tokenizer, Hermes(), Catalog(), "request", model.max_length)
    return model, Task("lamp", [encoder.sample(row) for row in tiny.examples("lamp")])


def gradient(model, task):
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
def test_the_gradient_is_torchs(tiny_model, architecture, tuning, runtime):
    model, task = load(tiny_model(architecture), tuning, **runtime)
    train(model, task, strategies.create("sequential"), Recipe(steps=3))
    assert "forward" in vars(model.model.get_output_embeddings())
    ours = gradient(model, task)
    for module in model.model.modules():
        vars(module).pop("forward", None)
    assert ours.abs().max() > 1e-3
    torch.testing.assert_close(ours, gradient(model, task), rtol=1e-3, atol=1e-5)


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
