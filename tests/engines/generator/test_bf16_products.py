"""Training with the wide layers' products rounded to bfloat16."""

import loaded
import pytest
import torch

from toolkeep.engines.generator.learning import strategies
from toolkeep.engines.generator.learning.objective import accumulate, target_logits
from toolkeep.engines.generator.learning.recipe import Recipe
from toolkeep.engines.generator.learning.trainer import train
from toolkeep.engines.generator.model import bf16_products, products
from toolkeep.engines.generator.model.resources import estimate
from toolkeep.engines.generator.model.settings import Tuning

pytestmark = pytest.mark.skipif(
    not bf16_products.available(torch.device("cpu")), reason="this processor has no bfloat16 products"
)


@pytest.fixture(autouse=True)
def narrow_layers_too(monkeypatch):
    monkeypatch.setattr(products, "_FEWEST_COLUMNS", 1)


def load(folder, tuning=None, **runtime):
    model = loaded.load(folder, tuning, device="cpu", **runtime)
    return model, loaded.task(model, "lamp")


def gradient(model, task):
    accumulate(model, [task.samples[::7]], lambda outputs: outputs[0].loss)
    return loaded.gradients(model)


def first_loss(model, task):
    return train(model, task, strategies.create("sequential"), Recipe(steps=1)).loss


@pytest.mark.parametrize(
    ("architecture", "tuning", "runtime"),
    [
        ("llama", Tuning(), {}),
        ("llama", Tuning(), {"activation_checkpointing": True}),
        ("llama", Tuning(method="full", top_layers=0.5), {}),
        ("opt", Tuning(), {"packing": False}),
        ("gpt2", Tuning(), {}),
        ("llama", Tuning(method="full"), {"activation_checkpointing": True}),
        ("opt", Tuning(method="full"), {"packing": False}),
        ("gpt2", Tuning(method="full"), {}),
    ],
)
def test_the_gradient_is_float32s_but_for_rounding(tiny_model, architecture, tuning, runtime):
    model, task = load(tiny_model(architecture), tuning, **runtime)
    train(model, task, strategies.create("sequential"), Recipe(steps=3))
    exact = gradient(model, task)
    with model.training_products():
        rounded = gradient(model, task)
    assert 1e-5 < (rounded - exact).norm() / exact.norm() < 0.1


def test_training_rounds_unless_float32_was_asked_for(tiny_model, monkeypatch):
    folder = tiny_model("llama")
    default, asked = first_loss(*load(folder)), first_loss(*load(folder, precision="fp32"))
    monkeypatch.setattr(bf16_products, "available", lambda device: False)
    assert asked == first_loss(*load(folder)) != default
    assert default == pytest.approx(asked, rel=0.01)


def test_answers_are_exact_again_after_a_run_that_was_interrupted(tiny_model):
    model, task = load(tiny_model("llama"))
    before, weights = target_logits(model, task.samples[:3]), model.weights()

    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(model, task, strategies.create("sequential"), Recipe(steps=3), progress=interrupt)
    model.load_weights(weights)
    torch.testing.assert_close(target_logits(model, task.samples[:3]), before, rtol=1e-5, atol=1e-6)


def test_a_large_model_gets_no_copies_and_the_estimate_knows(tiny_model, monkeypatch):
    folder = tiny_model("llama")
    model, task = load(folder)
    with_copies = estimate(model, 100)
    monkeypatch.setattr(bf16_products, "_MOST_WEIGHTS", 10)
    without = estimate(model, 100)
    assert without.bytes < with_copies.bytes and without.seconds > with_copies.seconds
    assert first_loss(model, task) == first_loss(*load(folder, precision="fp32"))
