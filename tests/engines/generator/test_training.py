"""The schedule, the strategies and the loop."""

import math
import random
from collections import Counter

import loaded
import pytest
import torch

from toolkeep import InputError, ToolkeepError
from toolkeep.engines.generator.learning import strategies
from toolkeep.engines.generator.learning.memory import Reservoir
from toolkeep.engines.generator.learning.muon import _orthogonal, _whitener
from toolkeep.engines.generator.learning.objective import Output
from toolkeep.engines.generator.learning.recipe import Recipe, StrategySettings
from toolkeep.engines.generator.learning.schedule import Check, Schedule
from toolkeep.engines.generator.learning.strategies.base import Step
from toolkeep.engines.generator.learning.task import Stream, Task
from toolkeep.engines.generator.learning.trainer import train
from toolkeep.engines.generator.model.allocation import explain_out_of_memory
from toolkeep.engines.generator.model.encoder import Sample
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.settings import Tuning


def samples(group, count):
    return [Sample((1, n), (2, 0), group) for n in range(count)]


def load(tiny_model, method="lora", **runtime):
    model = loaded.load(tiny_model("llama"), Tuning(method=method), **runtime)
    return model, [loaded.task(model, name) for name in ("lamp", "fan")]


def test_a_fixed_run_warms_up_and_decays_linearly():
    schedule = Schedule.plan(Recipe(epochs=2, warmup=0.2), steps_per_epoch=5)
    assert [schedule.rate(step) for step in range(10)] == [0.5, 1, *(n / 8 for n in range(8, 0, -1))]


def follow(probability, recipe, fits=True, least=0):
    schedule, step = Schedule.plan(recipe, 10, least), 0
    while schedule.end is None or step < schedule.end:
        step += 1
        if schedule.end is None and step >= schedule.next_check:
            p = probability(step)
            schedule.record(Check(step, -math.log(p), p, all_right=False, fits=fits), recipe, "they")
        schedule.limit(step, seconds=2.0 * step, recipe=recipe)
    return step, schedule.reason


def test_an_open_run_goes_on_while_it_improves_and_no_longer():
    quick, slow = (follow(lambda step, n=n: min(0.8, 0.01 + step / n), Recipe()) for n in (30, 300))
    assert quick[0] < 120 < 240 < slow[0] < 900
    assert "stopped improving" in slow[1]
    assert follow(lambda step: 0.5, Recipe(), fits=False)[0] > 200


def test_easy_held_out_rows_do_not_end_a_run_before_its_least_samples():
    assert follow(lambda step: 0.99, Recipe())[0] * 6 < 100
    assert 300 <= follow(lambda step: 0.99, Recipe(), least=300)[0] * 6 < 450


def test_a_time_budget_ends_the_run_in_time():
    assert follow(lambda step: step / 300, Recipe(time_budget=100)) == (50, "the time budget")


@pytest.mark.parametrize(("held", "named"), [(0, "training examples"), (4, "held-out examples")])
def test_the_reason_to_stop_names_the_examples_that_were_watched(tiny_model, held, named):
    model, (task, _) = load(tiny_model)
    task = Task("lamp", task.samples[held:], task.samples[:held])
    trained = train(model, task, strategies.create("sequential"), Recipe(learning_rate=3e-3))
    assert trained.reason.startswith(named)


def test_each_epoch_has_every_sample_once():
    stream = Stream(Task("t", samples("a", 10)), batch_size=4, seed=0)
    epochs = [[s for step in range(start, start + 3) for s in stream.batch(step)] for start in (0, 3)]
    assert Counter(epochs[0]) == Counter(epochs[1]) == Counter(samples("a", 10))
    assert epochs[0] != epochs[1]


def test_an_epoch_spreads_each_tool_evenly():
    stream = Stream(Task("t", samples("a", 90) + samples("b", 30)), batch_size=12, seed=0)
    assert [[s.group for s in stream.batch(step)].count("b") for step in range(10)] == [3] * 10


def test_the_reservoir_is_bounded_and_fair():
    kept = Counter()
    for seed in range(100):
        memory = Reservoir(20, seed)
        for group, count in (("a", 100), ("b", 300)):
            memory.offer(samples(group, count))
        assert len(memory.samples) == 20
        kept.update(sample.group for sample in memory.samples)
    assert kept["a"] / 2000 == pytest.approx(0.25, abs=0.04)


def test_replay_adds_a_second_batch_only_after_the_first_task():
    replay, new, step = strategies.create("replay"), samples("new", 8), Step(random.Random(0), 8, False)
    assert replay.batches(new, step) == [new]
    replay.finish_task(Task("old", samples("old", 50)), None)
    assert [[s.group for s in batch] for batch in replay.batches(new, step)] == [["new"] * 8, ["old"] * 8]


@pytest.mark.parametrize("tools", [2, 100])
def test_balanced_replay_costs_the_same_and_treats_tools_alike(tools):
    balanced, seen = strategies.create("balanced"), Counter()
    for tool in range(tools):
        balanced.finish_task(Task("t", samples(str(tool), 500 if tool else 3)), None)
    for number in range(2000):
        (batch,) = balanced.batches(samples("new", 8), Step(random.Random(number), 8, closing=number % 2))
        assert len(batch) == 12
        seen.update(sample.group for sample in batch)
    assert seen.pop("new") == 1000 * 8 + 1000 * 4
    assert seen["0"] == pytest.approx(seen.total() / tools, rel=0.25)


def test_ewc_penalty_by_hand():
    class Model:
        def trainable(self):
            return {"w": torch.tensor([1.0, 3.0])}

    ewc = strategies.create("ewc", StrategySettings(ewc_strength=10))
    assert ewc.penalty(Model()) is None
    ewc.restore({"w": torch.tensor([[2.0, 0.5], [0.0, 1.0]])})
    assert ewc.penalty(Model()).item() == 10 / 2 * (2 * 1**2 + 0.5 * 2**2)


def test_der_loss_by_hand():
    der, (old,) = strategies.create("der", StrategySettings(der_strength=0.5)), samples("old", 1)
    der.logits[old] = (torch.tensor([[1.0, 3.0], [2.0, 0.0]]), torch.tensor([[0, 1], [2, 3]]))
    flat = Output([old], torch.zeros(2, 4), torch.tensor([2, 0]), tokens=2)
    assert der.loss([flat, flat]).item() == pytest.approx(2 * math.log(4) + 0.5 * (1 + 9 + 4 + 0) / 4)


@pytest.mark.parametrize("name", ["replay", "balanced", "ewc", "der"])
def test_a_restored_strategy_trains_the_same(tiny_model, name):
    model, (first, second) = load(tiny_model)
    original, restored = (
        strategies.create(name, StrategySettings(memory=9, ewc_examples=3)) for _ in range(2)
    )
    train(model, first, original, Recipe(steps=3))
    original.finish_task(first, model)
    restored.restore(original.state())
    weights, losses = model.weights(), []
    for strategy in (original, restored, strategies.create("sequential")):
        model.load_weights(weights)
        losses.append(train(model, second, strategy, Recipe(steps=3)).loss)
    assert losses[0] == losses[1] != losses[2]


def test_any_integer_is_a_seed(tiny_model):
    seeds = (0, 0, -1, 10**30, -(10**30))
    adapters = [LanguageModel.load(str(tiny_model()), seed=seed).weights() for seed in seeds]
    assert len({sum(map(torch.sum, adapter.values())).item() for adapter in adapters}) == 4


def test_an_unknown_strategy_gets_a_hint():
    with pytest.raises(InputError, match='did you mean "replay"'):
        strategies.create("reply")
    with pytest.raises(InputError, match="subclass"):
        strategies.create("pathlib:Path")


def test_muon_evens_out_directions_and_whitening_evens_out_inputs():
    torch.manual_seed(0)
    scales = torch.logspace(-1, 1, 8)
    values = torch.linalg.svdvals(_orthogonal(torch.randn(1, 32, 8) * scales))
    assert values.max() / values.min() < 2
    x = torch.randn(4000, 8) * scales.sqrt() @ torch.linalg.qr(torch.randn(8, 8))[0]
    white = x @ _whitener(x.T @ x).T
    assert white.square().mean().item() == pytest.approx(x.square().mean().item(), rel=0.01)
    assert torch.linalg.cond(white.T @ white) < 5 < 50 < torch.linalg.cond(x.T @ x)


@pytest.mark.parametrize("method", ["lora", "full"])
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_follows_float32(tiny_model, precision, method):
    losses = []
    for chosen in ("fp32", precision):
        model, (task, _) = load(tiny_model, method, precision=chosen)
        assert model.packs
        recipe = Recipe(steps=12, learning_rate=3e-3)
        losses.append(train(model, task, strategies.create("sequential"), recipe).loss)
        assert {weight.dtype for weight in model.trainable().values()} == {torch.float32}
    assert losses[1] == pytest.approx(losses[0], rel=0.25)
    assert losses[1] != losses[0]


def test_a_pass_is_bounded_however_large_the_batch(tiny_model, monkeypatch):
    model, (task, _) = load(tiny_model, pass_tokens=100)
    sizes = []
    model.model.register_forward_pre_hook(
        lambda _, a, k: sizes.append(k["attention_mask"].shape[-1]), with_kwargs=True
    )
    train(model, task, strategies.create("sequential"), Recipe(steps=1, batch_size=80, optimizer="adamw"))
    assert len(sizes) > 10
    assert max(sizes) <= 100 + max(map(len, task.samples))


def test_running_out_of_memory_names_the_settings():
    with pytest.raises(ToolkeepError, match=r"runtime\.pass_tokens"), explain_out_of_memory():
        torch.empty(2**58, dtype=torch.uint8)


def test_tensorboard_gets_each_steps_loss(tiny_model, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    model, (task, _) = load(tiny_model, log_with="tensorboard", log_dir=str(tmp_path))
    trained = train(model, task, strategies.create("sequential"), Recipe(steps=3))
    events = EventAccumulator(str(tmp_path / "lamp")).Reload().Scalars("loss")
    assert [event.step for event in events] == [1, 2, 3]
    assert events[-1].value == pytest.approx(trained.loss)
