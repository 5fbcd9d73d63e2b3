"""Refusal, change, retirement, corrections, rollback and rebuilding."""

import random

import pytest
import tiny

import toolkeep
from toolkeep import Call, Example, InputError
from toolkeep.engines.generator import curriculum as curricula
from toolkeep.engines.generator.weights import encoder_for, load_version
from toolkeep.store.store import Store

HALL = {"room": "hall"}
RENAMED = tiny.tool("lamp", "place")


def rows(store, version=None):
    return Store(store).rows(Store(store).version(version))


def called(store, name):
    outcomes = toolkeep.Caller(store).score(tiny.examples(name)).outcomes
    return [call.name for outcome in outcomes for call in outcome.calls]


@pytest.fixture
def trained_on(monkeypatch):
    """The text of every sample that training is given from now on."""
    seen, curriculum = [], curricula.curriculum

    def spy(plan, encoder, **options):
        tasks = curriculum(plan, encoder, **options)
        variants = [s for seed in range(3) for s in tasks[0].vary(random.Random(seed))]
        seen.extend(
            encoder.text(s.prompt + s.target) for s in (*tasks[0].samples, *variants, *tasks[1].samples)
        )
        return tasks

    monkeypatch.setattr(curricula, "curriculum", spy)
    return seen


def test_a_tool_that_takes_anothers_requests_is_refused_and_force_does_not_train_again(store, monkeypatch):
    theft = {"examples": tiny.examples("lamp", calling="door")}
    with pytest.raises(toolkeep.GateRefused) as refusal:
        tiny.teach(store, "door", **theft)
    (harmed,) = (finding for finding in refusal.value.findings if finding.verdict == "harmed")
    assert (harmed.tool, harmed.broken[0].actual[:5]) == ("lamp", "door(")
    assert toolkeep.status(store).version == 2

    monkeypatch.setattr("toolkeep.engines.generator.learning.trainer.train", None)
    assert tiny.teach(store, "door", force=True, **theft).version == 3
    assert toolkeep.status(store).history[-1].forced


def test_a_badly_learned_tool_is_promoted_with_a_warning(store, caplog):
    tiny.teach(store, "door", settings={"recipe.steps": 1})
    assert "under half of the held-out cases are right for door;" in caplog.text


def test_gate_cases_never_move_into_training(store, trained_on, caplog):
    cases = Store(store).cases(Store(store).current())
    toolkeep.learn(store, examples=[case for case in cases if case.calls][:1])
    assert "never trained on" in caplog.text
    toolkeep.rollback(store, 1)
    shouted = [Example(row.request.upper() + "!", row.calls) for row in tiny.examples("fan")[::2]]
    tiny.teach(store, "fan", examples=shouted + tiny.examples("fan")[::-1], seed=7, force=True)
    toolkeep.rebuild(store, settings={"recipe.steps": 1}, force=True)
    asked = {text.split("\n")[0].lower().rstrip("!") for text in trained_on}
    assert len(asked) > 100
    assert asked.isdisjoint(f"user: {case.request}".lower().rstrip("!") for case in cases)


def test_a_rename_migrates_stored_examples(store):
    dry = toolkeep.learn(store, tools=[RENAMED], renames=["lamp.room=place"], dry_run=True)
    assert (dry.changed, dry.differences["lamp"]) == (False, ["~ room is now place"])
    update = toolkeep.learn(store, tools=[RENAMED], renames=["lamp.room=place"], settings=tiny.SETTINGS)
    assert {finding.tool: finding.verdict for finding in update.findings}["lamp"] == "new"
    assert toolkeep.Caller(store).call("light the hall please").calls == (Call("lamp", {"place": "hall"}),)
    assert toolkeep.status(store).tools == ["lamp", "fan"]


def test_a_forgotten_rename_is_refused(tagged):
    before = Store(tagged).head()
    with pytest.raises(toolkeep.InputError, match=r"lamp would keep 0 of .*--rename lamp.room=place"):
        toolkeep.learn(tagged, tools=[RENAMED])
    assert Store(tagged).head() == before
    assert toolkeep.learn(tagged, tools=[RENAMED], force=True).changed


def test_examples_in_the_old_form_are_set_aside_and_never_replayed(store, trained_on):
    fresh = [Example(f"{row.request} ok", row.calls) for row in tiny.examples("lamp", argument="place")]
    tiny.teach(store, "lamp", tools=[RENAMED], examples=fresh)
    assert any('"lamp"' in text for text in trained_on)
    assert not any('"lamp"' in text and '"room"' in text for text in trained_on)
    assert [row.aside for row in rows(store) if row.aside] == ['lamp no longer has "room"'] * 80


def test_new_wording_needs_no_training(store):
    update = toolkeep.learn(store, tools=[toolkeep.Tool("lamp", "Lights.", tiny.LAMP.parameters)])
    assert (update.version, update.steps) == (3, 0)
    assert Store(store).current().catalog["lamp"].description == "Lights."


def test_a_retired_tool_is_never_called_and_its_requests_go_to_no_other(store):
    toolkeep.retire(store, "lamp")
    assert called(store, "lamp") == []
    assert called(store, "fan").count("fan") == 80
    assert (toolkeep.status(store).tools, toolkeep.status(store).not_unlearned) == (["fan"], ["lamp"])
    assert not toolkeep.learn(store, tools=[tiny.LAMP]).changed
    with pytest.raises(InputError, match='did you mean "fan"'):
        toolkeep.retire(store, "fann")


@pytest.mark.parametrize("when", ["now", "with the next tool"])
def test_the_weights_learn_to_decline_a_retired_tools_requests(store, when):
    from toolkeep.engines.generator.model.decoding import Decoder

    toolkeep.retire(store, "lamp", unlearn=when == "now", settings=tiny.SETTINGS)
    if when != "now":
        tiny.teach(store, "door")
    version = Store(store).current()
    model = load_version(Store(store).verified_files(version), version)
    decoded = Decoder(model, encoder_for(model, version)).decode_examples(
        tiny.examples("lamp"), constrained=False
    )
    assert version.not_unlearned == []
    assert sum(result.text == "" for result in decoded) >= 76


def test_a_newer_tool_takes_over_a_retired_ones_requests(store):
    toolkeep.retire(store, "lamp", taken_over=True)
    heirs = tiny.examples("lamp", calling="door")[::2]
    tiny.teach(store, "door", examples=heirs)
    assert called(store, "lamp").count("door") >= 72
    assert all(row.aside for row in rows(store) if row.example.tools == ("lamp",))


def test_corrections_are_cheap_and_checked_ever_after(store):
    fix = Example("too dark down there", [Call("lamp", {"room": "cellar"})])
    assert toolkeep.Caller(store).call(fix.request).calls != fix.calls
    assert toolkeep.learn(store, examples=[fix], settings=tiny.SETTINGS).steps < 60
    findings = {finding.tool: finding for finding in tiny.teach(store, "door").findings}
    assert (findings["(corrections)"].verdict, findings["(corrections)"].after.correct) == ("passed", 1)
    assert toolkeep.Caller(store).call(fix.request).calls == fix.calls


def test_rollback_moves_everything_together_and_keeps_newer_versions(store, trained_on):
    assert toolkeep.rollback(store) == 1
    assert (toolkeep.status(store).tools, "fan" in called(store, "fan")) == (["lamp"], False)
    assert tiny.teach(store, "door").version == 3
    assert not any('"fan"' in text for text in trained_on)
    assert toolkeep.rollback(store) == 1
    toolkeep.rollback(store, 2)
    assert called(store, "fan").count("fan") == 80
    with pytest.raises(InputError, match="no version 9"):
        toolkeep.rollback(store, 9)


def test_pruning_keeps_the_current_version_the_examples_and_the_history(store):
    toolkeep.retire(store, "fan")
    toolkeep.rollback(store, 1)
    assert toolkeep.prune(store, keep=1) == [2]
    # Version 3 was not trained, so it shares the weights of version 2.
    assert not list((store / "versions" / "0003").glob("*.safetensors"))
    assert list((store / "versions" / "0002").glob("*.safetensors"))
    assert toolkeep.status(store).history[2].scores["fan"].total == 8
    assert len(rows(store, 2)) > 160
    with pytest.raises(InputError, match="pruned"):
        toolkeep.rollback(store, 2)
    toolkeep.rollback(store, 3)
    assert called(store, "lamp").count("lamp") == 80
    toolkeep.rollback(store, 1)
    assert toolkeep.prune(store, keep=0) == [3]
    assert [path.parent.name for path in store.rglob("*.safetensors")] == ["0001"]


def test_rebuild_on_another_model_and_syntax(store, tiny_model):
    toolkeep.rebuild(
        store, model=tiny_model("gpt2"), syntax="compact", tuning={"method": "full"}, settings=tiny.SETTINGS
    )
    status = toolkeep.status(store)
    assert (status.version, status.syntax, status.model) == (3, "compact", str(tiny_model("gpt2")))
    assert toolkeep.Caller(store).call("cool the hall please").calls == (Call("fan", HALL),)


def test_small_talk_yields_to_a_tool_that_answers_it(store):
    jokes = [Example(f"Tell me a joke {please}", [Call("door", HALL)]) for please in tiny.PLEASE[1:]]
    tiny.teach(store, "door", examples=[*jokes, Example("make me laugh!", jokes[0].calls)], force=True)
    aside = {row.example.request for row in rows(store) if row.aside}
    assert "Make me laugh" in aside
    assert len(aside) <= 2
