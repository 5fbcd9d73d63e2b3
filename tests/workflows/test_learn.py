import json
import shutil

import pytest
import tiny
import torch

import toolkeep
from toolkeep import Call, Example, InputError, Tool, Turn
from toolkeep.engines.base import Query
from toolkeep.engines.generator.learning.strategies.base import Strategy
from toolkeep.store.store import Store

HALL = {"room": "hall"}


def verdicts(update):
    return {finding.tool: finding.verdict for finding in update.findings}


def snapshot(store):
    return {path: path.read_bytes() for path in store.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_new_tool_is_learned_and_old_ones_are_kept(store):
    update = tiny.teach(store, "door")
    assert verdicts(update) == {
        "lamp": "passed",
        "fan": "passed",
        "door": "new",
        "(no call)": "unchecked",
        "(small talk)": "passed",
    }
    assert toolkeep.evaluate(store).accuracy > 0.9
    caller = toolkeep.Caller(store)
    assert caller.call("lock the hall please").calls == (Call("door", HALL),)
    assert caller.run("light the hall please", {"lamp": lambda room: f"{room} lit"}) == ["hall lit"]
    assert caller.call("Good night!").calls == ()


def test_without_replay_the_old_tools_are_forgotten_and_the_gate_says_so(store):
    with pytest.raises(toolkeep.GateRefused, match="lamp, fan"):
        tiny.teach(store, "door", strategy="sequential", settings=tiny.SETTINGS | {"recipe.steps": 60})


@pytest.mark.parametrize(
    ("architecture", "syntax", "method"),
    [("gpt2", "compact", "full"), ("opt", "hermes", "full"), ("qwen3", "hermes", "lora")],
)
def test_other_architectures(tiny_model, tmp_path, architecture, syntax, method):
    toolkeep.init(tmp_path, model=tiny_model(architecture), syntax=syntax, tuning={"method": method})
    tiny.teach(tmp_path, "lamp")
    tiny.teach(tmp_path, "fan", strategy="replay")
    assert toolkeep.evaluate(tmp_path, examples=tiny.examples("lamp") + tiny.examples("fan")).accuracy > 0.9


def test_turns_several_calls_and_every_json_type(tiny_model, tmp_path):
    values = {
        "n": 2**53 + 1,
        "on": True,
        "x": -0.5,
        "none": None,
        "list": [1, "007"],
        "map": {"é": "</tool_call>"},
    }
    every = Tool("every", "", {"properties": {name: {} for name in values}})
    rows = [
        Example("all types <|endoftext|>", [Call("every", values)]),
        Example("both", [Call("lamp", HALL), Call("lamp", {"room": "attic"})]),
        *(
            Example("again", [Call("lamp", {"room": room})], [Turn("user", room), Turn("assistant", "Done")])
            for room in tiny.ROOMS[:2]
        ),
    ]
    toolkeep.init(tmp_path, model=tiny_model("llama"), tuning={"method": "full"})
    settings = tiny.SETTINGS | {"recipe.steps": 150}
    update = toolkeep.learn(tmp_path, tools=[every, tiny.LAMP], examples=rows, settings=settings)
    assert verdicts(update)["every"] == "unchecked"
    answers = toolkeep.Caller(tmp_path).answer([Query(row) for row in rows])
    assert [answer.calls for answer in answers] == [row.calls for row in rows]


def test_scoring_gives_the_answers_that_calling_gives(store):
    rows = [row for name in ("lamp", "fan", "door") for row in tiny.examples(name)[::7]]
    caller = toolkeep.Caller(store)
    outcomes = caller.score(rows).outcomes
    assert {outcome.right for outcome in outcomes} == {True, False}
    for outcome, answer in zip(outcomes, caller.answer([Query(row) for row in rows]), strict=True):
        assert (outcome.calls, outcome.confidence) == (
            answer.calls,
            pytest.approx(answer.confidence, abs=0.01),
        )


def test_offered_and_required_tools_and_the_floor(store):
    caller, request = toolkeep.Caller(store), Example("light the hall please")
    assert caller.answer([Query(request, frozenset(["fan"]))])[0].calls == ()
    forced = caller.answer([Query(request, frozenset([name]), required=True) for name in ("lamp", "fan")])
    assert (forced[0].calls[0].name, forced[1].calls, forced[1].withheld[0].name) == ("lamp", (), "fan")
    answer = caller.call(request.request)
    assert answer.calls
    assert toolkeep.Caller(store, floor=(answer.confidence + 1) / 2).call(request.request).calls == ()


def test_test_files_are_scored_and_never_trained_on(store, tmp_path):
    rows = tiny.examples("door")
    tiny.write(tmp_path / "door" / "train.jsonl", rows)
    tiny.write(tmp_path / "door" / "test.jsonl", rows[::8])
    update = toolkeep.learn(store, tmp_path / "door", tools=[tiny.DOOR], settings=tiny.SETTINGS)
    assert update.test.overall.total == 10
    assert toolkeep.evaluate(store, tmp_path / "door").overall == update.test.overall
    stored = {row.example.request for row in Store(store).rows(Store(store).current())}
    assert stored.isdisjoint(row.request for row in rows[::8])
    assert rows[1].request in stored


def test_the_same_examples_again_change_nothing(store):
    before = snapshot(store)
    assert not tiny.teach(store, "fan").changed
    assert snapshot(store) == before


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (Example("x", [Call("lmap", HALL)]), 'unknown tool "lmap" .did you mean "lamp"'),
        (Example("~ " * 600, [Call("lamp", HALL)]), "reads at most 512"),
        (Example("x", [Call("lamp", {"room": "~ " * 600})]), "reads at most 512"),
    ],
)
def test_bad_input_leaves_the_store_as_it_was(store, example, message):
    before = snapshot(store)
    with pytest.raises(InputError, match=message):
        toolkeep.learn(store, examples=[example])
    assert snapshot(store) == before


class Diverging(Strategy):
    def loss(self, outputs):
        return super().loss(outputs) * torch.nan


def test_a_nan_loss_never_passes_even_by_force(store, monkeypatch):
    monkeypatch.setattr(tiny, "Diverging", Diverging, raising=False)
    with pytest.raises(toolkeep.ToolkeepError, match="not finite"):
        tiny.teach(store, "door", strategy="tiny:Diverging", force=True)
    assert toolkeep.status(store).version == 2


def test_a_version_holds_only_an_adapter_that_peft_can_load(store, tiny_model):
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    from toolkeep.engines.generator.weights import load_version

    folder = store / "versions" / "0002"
    assert {p.name for p in folder.iterdir()} == {
        "adapter_config.json",
        "adapter_model.safetensors",
        "gate.json",
        "manifest.json",
    }
    theirs = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_model("llama")), folder)
    own = Store(store).verified_files(version := Store(store).current())
    ours, tokens = load_version(own, version).merged().cpu(), torch.arange(9)[None]
    torch.testing.assert_close(theirs(tokens).logits, ours(tokens).logits, atol=1e-3, rtol=1e-3)


def test_a_changed_base_model_is_noticed(tiny_model, tmp_path):
    model = shutil.copytree(tiny_model("llama"), tmp_path / "model")
    toolkeep.init(tmp_path / "store", model=model)
    shutil.copy(tiny_model("qwen3") / "model.safetensors", model)
    with pytest.raises(InputError, match="gone or has changed"):
        tiny.teach(tmp_path / "store", "lamp")


def test_a_new_store_declines_everything(tiny_model, tmp_path):
    toolkeep.init(tmp_path, model=tiny_model("llama"))
    assert toolkeep.Caller(tmp_path).call("Hello").calls == ()
    assert json.loads((tmp_path / "toolkeep.json").read_text())["format"] == 3


def test_every_public_name_resolves():
    assert all(getattr(toolkeep, name) for name in toolkeep.__all__)
