"""oneDNN's products against torch's default ones."""

import loaded
import pytest
import torch
from transformers.pytorch_utils import Conv1D

from toolkeep.engines.generator.learning import strategies
from toolkeep.engines.generator.learning.muon import whiten
from toolkeep.engines.generator.learning.objective import accumulate
from toolkeep.engines.generator.learning.recipe import Recipe
from toolkeep.engines.generator.learning.trainer import train
from toolkeep.engines.generator.model import products
from toolkeep.engines.generator.model.settings import Tuning

pytestmark = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="it is used on x86 only"
)


@pytest.fixture(autouse=True)
def narrow_layers_too(monkeypatch):
    monkeypatch.setattr(products, "available", lambda device: True)
    monkeypatch.setattr(products, "_FEWEST_COLUMNS", 1)
    monkeypatch.setattr(products, "_FEWEST_ROWS", 1)


def load(folder, tuning=None, **runtime):
    model = loaded.load(folder, tuning, device="cpu", **runtime)
    return model, loaded.task(model, "lamp")


def gradient(model, task):
    accumulate(model, [task.samples[::7]], lambda outputs: outputs[0].loss)
    return loaded.gradients(model)


@pytest.mark.parametrize(
    ("architecture", "tuning", "runtime"),
    [
        ("llama", Tuning(), {}),
        ("llama", Tuning(), {"activation_checkpointing": True}),
        ("llama", Tuning(method="full", top_layers=0.5), {}),
        ("opt", Tuning(top_layers=0.5), {}),
        ("gpt2", Tuning(), {"packing": False}),
        ("gpt2", Tuning(method="full", top_layers=1.0), {}),
        ("opt", Tuning(method="full", top_layers=1.0), {"activation_checkpointing": True}),
    ],
)
def test_the_gradient_is_torchs(tiny_model, architecture, tuning, runtime):
    model, task = load(tiny_model(architecture), tuning, **runtime)
    train(model, task, strategies.create("sequential"), Recipe(steps=3))
    layers = {name: m for name, m in model.model.named_modules() if type(m) in (torch.nn.Linear, Conv1D)}
    assert layers and all(("forward" in vars(m)) != ("lora_" in name) for name, m in layers.items())
    ours = gradient(model, task)
    loaded.remove_kernels(model)
    assert ours.abs().max() > 1e-3
    torch.testing.assert_close(ours, gradient(model, task), rtol=1e-3, atol=1e-5)


def test_muon_whitens_the_same_inputs_whatever_computes_a_layer(tiny_model):
    found = []
    for ours in (True, False):
        model, task = load(tiny_model("llama"))
        if not ours:
            loaded.remove_kernels(model)
        whiteners = whiten(model, [task.samples[::7]])
        found.append([whiteners[weight] for name, weight in model.trainable().items() if "lora_A" in name])
        assert len({id(whitener) for whitener in found[-1]}) == 2 * 4
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)
